//! Delivers one alert. Its errors never name a webhook's URL, which is a secret.

use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Request;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, USER_AGENT};
use http_body_util::{BodyExt, Full};
use lettre::transport::smtp::authentication::Credentials;
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::time::timeout;
use url::{Position, Url};

use super::message::Message;
use crate::config::{Destination, Format, Origin, Receiver};
use crate::monitor::report::text::plain;
use crate::proxy::client::{Client, ClientError, Timeouts, retry_after};

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// How much of a failed command's complaint is quoted.
const QUOTED_BYTES: u64 = 300;
/// A longer `Retry-After` is cut to this.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// The receiver will never take this alert, though it may take others.
    #[error("{0}")]
    Refused(String),
    /// The receiver objects either to this alert or to all, as with 403 or 404.
    #[error("{0}")]
    TurnedAway(String),
    /// The receiver takes no alert for now. It may have asked for a pause.
    #[error("{0}")]
    Unavailable(String, Duration),
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self::Unavailable(cause, Duration::ZERO)
    }
}

/// With the `dashboard`'s URL, the alert links to its incident.
pub(crate) async fn send(
    receiver: &Receiver,
    message: &Message,
    dashboard: Option<&Url>,
) -> Result<(), Failure> {
    let link = dashboard.map(|url| message.link(url));
    let body = || message.body(&receiver.format, link.as_deref()).map_err(Failure::Refused);
    let late = |_| Err("it did not answer within 30 s".to_owned().into());
    match (&receiver.destination, &receiver.format) {
        (Destination::Command { program, arguments }, _) => {
            let outcome = run(program, arguments, body()?).await;
            Ok(outcome.map_err(|cause| format!("{}: {cause}", program.display()))?)
        }
        (Destination::Url(url), Format::Mail(addresses)) => {
            let mail = message.mail(addresses, link.as_deref()).map_err(Failure::Refused)?;
            timeout(TIME_LIMIT, submit(url, mail)).await.unwrap_or_else(late)
        }
        (Destination::Url(url), _) => {
            timeout(TIME_LIMIT, post(url, body()?)).await.unwrap_or_else(late)
        }
    }
}

/// Hands a mail to an SMTP server. Only a server on this machine is spoken to without TLS.
async fn submit(url: &Url, mail: lettre::Message) -> Result<(), Failure> {
    type Smtp = AsyncSmtpTransport<Tokio1Executor>;
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_local =
        host.parse().map_or(host.eq_ignore_ascii_case("localhost"), |it: IpAddr| it.is_loopback());
    let builder = match url.scheme() {
        "smtps" => Smtp::relay(host),
        _ if is_local => Ok(Smtp::builder_dangerous(host)),
        _ => Smtp::starttls_relay(host),
    };
    let mut builder = builder.map_err(|cause| cause.to_string())?;
    if let Some(port) = url.port() {
        builder = builder.port(port);
    }
    if let Some((user, password)) = credentials(url) {
        builder = builder.credentials(Credentials::new(user, password));
    }
    builder.build::<Tokio1Executor>().send(mail).await.map(drop).map_err(|cause| {
        let text = plain(&cause.to_string()).into_owned();
        if cause.is_permanent() { Failure::TurnedAway(text) } else { text.into() }
    })
}

fn credentials(url: &Url) -> Option<(String, String)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let has_any = !url.username().is_empty() || url.password().is_some();
    has_any.then(|| (decoded(url.username()), decoded(url.password().unwrap_or_default())))
}

async fn post(url: &Url, json: Vec<u8>) -> Result<(), Failure> {
    let unusable = || "its URL cannot be asked for".to_owned();
    let server = url.origin().ascii_serialization().parse().map_err(|_| unusable())?;
    let client = Client::new(&Origin { idle_timeout: Duration::ZERO, ..Origin::at(server) });
    let mut request = Request::post(&url[Position::BeforePath..Position::AfterQuery])
        .header(HOST, &url[Position::BeforeHost..Position::AfterPort])
        .header(USER_AGENT, concat!("canonry/", env!("CARGO_PKG_VERSION")))
        .header(CONTENT_TYPE, "application/json")
        .header(CONTENT_LENGTH, json.len());
    if let Some((user, password)) = credentials(url) {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        request = request.header(AUTHORIZATION, format!("Basic {encoded}"));
    }
    let (head, body) = request.body(json).map_err(|_| unusable())?.into_parts();
    let body = Full::from(body).map_err(Into::into).boxed_unsync();
    let client = client.map_err(without_address)?;
    let response = client.send(&head, Some(body), Timeouts::uniform(TIME_LIMIT)).await;
    let response = response.map_err(without_address)?;
    let cause = format!("it answers {}", response.status());
    match response.status().as_u16() {
        200..300 => Ok(()),
        400 | 413 | 415 | 422 => Err(Failure::Refused(cause)),
        408 | 429 | 500.. => {
            let wait = retry_after(response.headers()).unwrap_or_default();
            Err(Failure::Unavailable(cause, wait.min(LONGEST_WAIT)))
        }
        _ => Err(Failure::TurnedAway(cause)),
    }
}

fn without_address(error: ClientError) -> String {
    match error {
        ClientError::Connect { cause, .. } => format!("cannot connect: {cause}"),
        ClientError::ConnectTimeout { .. } => "cannot connect in time".to_owned(),
        ClientError::Tls { .. } => {
            "TLS failed; is its certificate valid, and trusted on this machine?".to_owned()
        }
        _ => "it gave no usable answer".to_owned(),
    }
}

async fn run(program: &Path, arguments: &[String], body: Vec<u8>) -> io::Result<()> {
    let mut child = Command::new(program)
        .args(arguments)
        .env_remove("NOTIFY_SOCKET")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let (input, errors) = (child.stdin.take(), child.stderr.take());
    let mut said = Vec::new();
    let converse = async {
        let write = async move { input?.write_all(&body).await.ok() };
        let read = async {
            let mut errors = errors?;
            (&mut errors).take(QUOTED_BYTES).read_to_end(&mut said).await.ok()?;
            tokio::io::copy(&mut errors, &mut tokio::io::sink()).await.ok()
        };
        tokio::join!(write, read);
        std::future::pending().await
    };
    // The command decides when it is done: a process that it starts may keep its pipes open.
    let ended = tokio::select! {
        biased;
        never = converse => never,
        ended = timeout(TIME_LIMIT, child.wait()) => ended,
    };
    let ending = match ended {
        Ok(Ok(status)) if status.success() => return Ok(()),
        Ok(status) => status?.to_string(),
        Err(_) => "stopped after 30 s".to_owned(),
    };
    let said = String::from_utf8_lossy(&said);
    Err(io::Error::other(format!("{ending} {}", plain(said.trim())).trim_end()))
}

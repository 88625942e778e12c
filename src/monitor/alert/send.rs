//! Delivers one alert. Its errors never name a webhook's URL, which is a secret.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Request;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, USER_AGENT};
use http_body_util::BodyExt;
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::time::timeout;
use url::{Position, Url};

use super::message::Message;
use crate::config::{Destination, Origin};
use crate::monitor::report::text::plain;
use crate::proxy::client::{Client, ClientError, Timeouts};

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// How much of a failed command's complaint is quoted.
const QUOTED_BYTES: u64 = 300;

pub(crate) async fn send(destination: &Destination, message: &Message) -> Result<(), String> {
    match destination {
        Destination::Webhook(url) => {
            let posted = timeout(TIME_LIMIT, post(url, message.json())).await;
            posted.unwrap_or_else(|_| Err("it did not answer within 30 s".to_owned()))
        }
        Destination::Command { program, arguments } => {
            let outcome = run(program, arguments, message.text() + "\n").await;
            outcome.map_err(|cause| format!("{}: {cause}", program.display()))
        }
    }
}

async fn post(url: &Url, json: String) -> Result<(), String> {
    let unusable = || "its URL cannot be asked for".to_owned();
    let server = url.origin().ascii_serialization().parse().map_err(|_| unusable())?;
    let client = Client::new(&Origin { idle_timeout: Duration::ZERO, ..Origin::at(server) });
    let mut request = Request::post(&url[Position::BeforePath..Position::AfterQuery])
        .header(HOST, &url[Position::BeforeHost..Position::AfterPort])
        .header(USER_AGENT, concat!("canonry/", env!("CARGO_PKG_VERSION")))
        .header(CONTENT_TYPE, "application/json")
        .header(CONTENT_LENGTH, json.len());
    if !url.username().is_empty() || url.password().is_some() {
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let encoded = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair)));
        request = request.header(AUTHORIZATION, format!("Basic {encoded}"));
    }
    let (head, body) = request.body(json).map_err(|_| unusable())?.into_parts();
    let body = body.map_err(Into::into).boxed_unsync();
    let client = client.map_err(without_address)?;
    let response = client.send(&head, Some(body), Timeouts::uniform(TIME_LIMIT)).await;
    let status = response.map_err(without_address)?.status();
    if status.is_success() { Ok(()) } else { Err(format!("it answers {status}")) }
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

async fn run(program: &Path, arguments: &[String], text: String) -> io::Result<()> {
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
        let write = async move { input?.write_all(text.as_bytes()).await.ok() };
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

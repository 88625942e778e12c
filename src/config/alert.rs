//! `[[alert]]`: who is told when an incident opens or resolves.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use lettre::message::Mailbox;
use url::Url;

use super::secret::digest;
use crate::engine::finding::Severity;
use crate::engine::policy::Policy;
use crate::engine::policy::document::Document;
use crate::engine::policy::schema::tables;
use crate::engine::policy::values::{Age, BaseUrl, text_value};

/// In one file, and in all files together.
const MAX_RECEIVERS: usize = 16;
const MAX_IN_ALL: usize = 1000;
const SERVICES: [(&str, &str); 7] = [
    (".hooks.slack.com", "slack"),
    (".logic.azure.com", "teams"),
    (".api.powerplatform.com", "teams"),
    (".webhook.office.com", "teams"),
    (".discord.com", "discord"),
    (".discordapp.com", "discord"),
    (".chat.googleapis.com", "google-chat"),
];

tables! {
    /// One receiver of alerts. It has either `url` or `command`.
    struct AlertTable {
        /// A webhook, or a mail server as smtp://host or smtps://user:password@host.
        url: Option<String>,
        /// A program and its arguments. It gets each alert on standard input.
        command: Option<Vec<String>>,
        /// "json", "slack", "teams", "discord", "google-chat" or "mail". Default: by the URL, else "json".
        format: Option<String>,
        /// The recipients of a mail.
        to: Vec<String>,
        /// The sender of a mail. Default: canonry@ and the site's host.
        from: Option<String>,
        /// The URLs of the sites to tell of. Default: all, or the site of an included file.
        sites: Vec<String>,
        /// The least severity that is sent. Default: "high".
        severity: Option<Level>,
        /// How long an alert waits. What ends or returns meanwhile sends nothing. Default: "1m".
        delay: Option<Age>,
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Level(Severity);
text_value!(Level, "a severity in quotes, such as \"medium\"");

impl FromStr for Level {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let remedy = "use \"high\", \"medium\", \"low\" or \"info\"";
        Severity::from_name(text.trim())
            .map(Self)
            .ok_or(format!("{text:?} is not a severity; {remedy}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Receiver {
    /// Names the receiver's events in the database. It is a hash of the destination, so it does not
    /// reveal it.
    pub(crate) id: String,
    /// Names the receiver in messages, as in `alert[0]`.
    pub(crate) key: String,
    pub(crate) destination: Destination,
    pub(crate) format: Format,
    pub(crate) severity: Severity,
    pub(crate) delay: Duration,
    /// The origins of the sites that it is told of. Empty means all.
    pub(crate) sites: Vec<String>,
}

impl Receiver {
    pub(crate) fn wants(&self, site: &str) -> bool {
        self.sites.is_empty() || self.sites.iter().any(|it| it == site)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Json,
    Slack,
    Teams,
    Discord,
    GoogleChat,
    Mail(Addresses),
    /// The sentence alone, which a command gets by default.
    Text,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Addresses {
    pub(crate) from: Mailbox,
    /// It may be empty for a command, whose arguments then name the recipients.
    pub(crate) to: Vec<Mailbox>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Destination {
    /// A webhook or a mail server.
    Url(Url),
    Command {
        program: PathBuf,
        arguments: Vec<String>,
    },
}

impl Destination {
    fn is_mail_server(&self) -> bool {
        matches!(self, Self::Url(url) if url.scheme().starts_with("smtp"))
    }

    /// The format that a well-known service or program takes. `None` is the command's plain text.
    fn usual_format(&self) -> Option<&'static str> {
        let host = match self {
            _ if self.is_mail_server() => return Some("mail"),
            Self::Url(url) => format!(".{}", url.host_str().unwrap_or_default()),
            Self::Command { program, .. } => {
                return (program.ends_with("msmtp") || program.ends_with("sendmail"))
                    .then_some("mail");
            }
        };
        let known = SERVICES.iter().find(|(domain, _)| host.ends_with(domain));
        Some(known.map_or("json", |(_, format)| format))
    }
}

/// A webhook's URL is a secret.
impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Destination").finish_non_exhaustive()
    }
}

/// The file that some `[[alert]]` tables are in.
pub(super) struct AlertFile<'a> {
    pub(super) folder: &'a Path,
    /// The name and the site of an included file.
    pub(super) included: Option<(&'a str, &'a Policy)>,
    /// The sites that its tables may name.
    pub(super) sites: &'a [&'a Policy],
}

impl AlertFile<'_> {
    /// Adds a receiver for each sound table, and reports the faults of the others.
    pub(super) fn add(
        &self,
        tables: &[AlertTable],
        receivers: &mut Vec<Receiver>,
        document: &mut Document<'_>,
    ) {
        if tables.len() > MAX_RECEIVERS || receivers.len() + tables.len() > MAX_IN_ALL {
            let fault = "has more than 16 entries, or all files together more than 1,000";
            return document.error("alert", fault, "send to one service that passes alerts on");
        }
        let first = receivers.len();
        for (index, table) in tables.iter().enumerate() {
            let key = format!("alert[{index}]");
            let Some(destination) = destination(table, &key, self.folder, document) else {
                continue;
            };
            let checked =
                self.format(table, &destination).and_then(|it| Ok((it, self.sites(table)?)));
            let (format, sites) = match checked {
                Ok(checked) => checked,
                Err((field, fault, remedy)) => {
                    document.error(&format!("{key}.{field}"), fault, remedy);
                    continue;
                }
            };
            let twins =
                receivers[first..].iter().filter(|it| it.destination == destination).count();
            let written =
                table.url.iter().chain(table.command.iter().flatten()).map(String::as_str);
            let written = written.chain(self.included.map(|(_, site)| site.origin()));
            let id = digest(&written.fold(twins.to_string(), |all, part| all + "\n" + part));
            receivers.push(Receiver {
                id: id[..16].to_owned(),
                key: self.included.map_or(key.clone(), |(file, _)| format!("{key} of {file}")),
                destination,
                format,
                severity: table.severity.map_or(Severity::High, |level| level.0),
                delay: table.delay.map_or(Duration::from_secs(60), |age| age.0),
                sites,
            });
        }
    }

    fn format(&self, table: &AlertTable, destination: &Destination) -> Result<Format, Fault> {
        let name = table
            .format
            .as_deref()
            .map(|it| it.trim().to_ascii_lowercase().replace(['_', ' '], "-"));
        let has_addresses = !table.to.is_empty() || table.from.is_some();
        let is_command = matches!(destination, Destination::Command { .. });
        let usual =
            if has_addresses && is_command { Some("mail") } else { destination.usual_format() };
        let format = match name.as_deref().or(usual) {
            None => Format::Text,
            Some("json") => Format::Json,
            Some("slack") => Format::Slack,
            Some("teams") => Format::Teams,
            Some("discord") => Format::Discord,
            Some("google-chat") => Format::GoogleChat,
            Some("mail") => Format::Mail(self.addresses(table)?),
            Some(other) => {
                let remedy = "use json, slack, teams, discord, google-chat or mail";
                return Err(("format", format!("{other:?} is not a format"), remedy));
            }
        };
        let fault = |field, fault: &str, remedy| Err((field, fault.to_owned(), remedy));
        match (matches!(format, Format::Mail(_)), destination.is_mail_server()) {
            (true, true) if table.to.is_empty() => {
                fault("url", "has no recipient", "add `to = [\"me@example.com\"]`")
            }
            (true, false) if !is_command => {
                fault("format", "cannot be posted to a webhook", "use an smtp:// URL or a command")
            }
            (false, true) => {
                fault("format", "must be \"mail\" for a mail server", "remove this key")
            }
            (false, false) if has_addresses => {
                fault("to", "applies only to mail", "use an smtp:// URL, or remove `to` and `from`")
            }
            _ => Ok(format),
        }
    }

    fn addresses(&self, table: &AlertTable) -> Result<Addresses, Fault> {
        let parse = |field, text: &str| {
            let remedy = "write one such as \"me@example.com\"";
            text.trim()
                .parse()
                .map_err(|_| (field, format!("{text:?} is not an email address"), remedy))
        };
        let host = self.sites.first().map_or("localhost", |site| site.host());
        let usual = format!("canonry@{}", host.strip_prefix("www.").unwrap_or(host));
        let to = table.to.iter().map(|it| parse("to", it)).collect::<Result<_, _>>()?;
        Ok(Addresses { from: parse("from", table.from.as_ref().unwrap_or(&usual))?, to })
    }

    fn sites(&self, table: &AlertTable) -> Result<Vec<String>, Fault> {
        let find = |written: &String| {
            let host = written
                .parse()
                .map_or(written.trim().to_ascii_lowercase(), |url: BaseUrl| url.host);
            let site = self.sites.iter().find(|site| site.host() == host);
            let remedy = "write its `site.url`; an included file may name only its own site";
            let fault = || ("sites", format!("{written:?} is not one of the sites"), remedy);
            site.map(|site| site.origin().to_owned()).ok_or_else(fault)
        };
        match self.included {
            Some((_, site)) if table.sites.is_empty() => Ok(vec![site.origin().to_owned()]),
            _ => table.sites.iter().map(find).collect(),
        }
    }
}

/// A table's key, what is wrong with it, and the remedy.
type Fault = (&'static str, String, &'static str);

fn destination(
    table: &AlertTable,
    key: &str,
    folder: &Path,
    document: &mut Document<'_>,
) -> Option<Destination> {
    let (key, fault, remedy) = match (&table.url, table.command.as_deref()) {
        (Some(url), None) => match Url::parse(url.trim()) {
            Ok(url)
                if matches!(url.scheme(), "http" | "https" | "smtp" | "smtps")
                    && url.has_host() =>
            {
                return Some(Destination::Url(url));
            }
            _ => (
                format!("{key}.url"),
                "is not an http or https URL, nor an smtp or smtps one",
                "write the whole URL, and escape any @, / or # in a password",
            ),
        },
        (None, Some([program, arguments @ ..])) if !program.trim().is_empty() => {
            // A bare name is looked up on PATH.
            let program = if program.contains('/') { folder.join(program) } else { program.into() };
            return Some(Destination::Command { program, arguments: arguments.to_vec() });
        }
        (None, Some(_)) => (
            format!("{key}.command"),
            "names no program",
            "write one such as [\"msmtp\", \"me@example.com\"]",
        ),
        (None, None) if document.refused(key) => return None,
        (None, None) => (key.to_owned(), "has no receiver", "add `url` or `command`"),
        (Some(_), Some(_)) => {
            (key.to_owned(), "has both `url` and `command`", "give each its own [[alert]]")
        }
    };
    document.error(&key, fault, remedy);
    None
}

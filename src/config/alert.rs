//! `[[alert]]`: who is told when an incident opens or resolves.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use url::Url;

use super::secret::digest;
use crate::engine::finding::Severity;
use crate::engine::policy::document::Document;
use crate::engine::policy::schema::tables;
use crate::engine::policy::values::{Age, text_value};

const MAX_RECEIVERS: usize = 16;

tables! {
    /// One receiver of alerts. It has either `url` or `command`.
    struct AlertTable {
        /// Gets each alert as a JSON POST.
        url: Option<String>,
        /// A program and its arguments. It gets each alert's text on standard input.
        command: Option<Vec<String>>,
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
    pub(crate) severity: Severity,
    pub(crate) delay: Duration,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Destination {
    Webhook(Url),
    Command { program: PathBuf, arguments: Vec<String> },
}

/// A webhook's URL is a secret.
impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Destination").finish_non_exhaustive()
    }
}

pub(super) fn receivers(
    tables: &[AlertTable],
    folder: &Path,
    document: &mut Document<'_>,
) -> Vec<Receiver> {
    if tables.len() > MAX_RECEIVERS {
        document.error(
            "alert",
            "has more than 16 entries",
            "send to one service that passes alerts on",
        );
    }
    let mut receivers = Vec::<Receiver>::new();
    for (index, table) in tables.iter().enumerate() {
        let key = format!("alert[{index}]");
        let Some(destination) = destination(table, &key, folder, document) else { continue };
        let twins = receivers.iter().filter(|it| it.destination == destination).count();
        let written = table.url.iter().chain(table.command.iter().flatten());
        let id = digest(&written.fold(twins.to_string(), |all, part| all + "\n" + part));
        receivers.push(Receiver {
            id: id[..16].to_owned(),
            key,
            destination,
            severity: table.severity.map_or(Severity::High, |level| level.0),
            delay: table.delay.map_or(Duration::from_secs(60), |age| age.0),
        });
    }
    receivers
}

fn destination(
    table: &AlertTable,
    key: &str,
    folder: &Path,
    document: &mut Document<'_>,
) -> Option<Destination> {
    let (key, fault, remedy) = match (&table.url, table.command.as_deref()) {
        (Some(url), None) => match Url::parse(url.trim()) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => {
                return Some(Destination::Webhook(url));
            }
            _ => (
                format!("{key}.url"),
                "is not an http or https URL",
                "write the webhook's whole URL",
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

//! Troubles of canonry's own, which are told like incidents but have no pages: a certificate that
//! cannot be had, a reload that was refused, and a watched site that could not be checked.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;

use super::message::Message;
use crate::engine::finding::Severity;
use crate::monitor::store::{Change, Timestamp};

/// Starts the stored key of a refused reload. A certificate's key is its name, which has no space.
const CONFIG_KEY: &str = "CONFIG ";
const UNCHECKED_KEY: &str = "UNCHECKED ";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Certificate {
        name: String,
    },
    /// The site whose map was refused, or `None` if the whole reload was.
    Config {
        site: Option<String>,
    },
    /// A watched site that gives no answer, or only a firewall's.
    Unchecked {
        site: String,
    },
}

/// Each subject in trouble, with the end of a sentence that says what is wrong.
pub(crate) type Conditions = BTreeMap<Subject, String>;

impl Subject {
    fn key(&self) -> String {
        match self {
            Self::Certificate { name } => name.clone(),
            Self::Config { site } => format!("{CONFIG_KEY}{}", site.as_deref().unwrap_or_default()),
            Self::Unchecked { site } => format!("{UNCHECKED_KEY}{site}"),
        }
    }

    fn from_key(key: &str) -> Self {
        if let Some(site) = key.strip_prefix(UNCHECKED_KEY) {
            return Self::Unchecked { site: site.to_owned() };
        }
        match key.strip_prefix(CONFIG_KEY) {
            Some(site) => Self::Config { site: (!site.is_empty()).then(|| site.to_owned()) },
            None => Self::Certificate { name: key.to_owned() },
        }
    }

    /// `problem` is `None` once it is over. `main_site` stands in where no one site is concerned.
    fn message(
        &self,
        problem: Option<&str>,
        since: Timestamp,
        now: Timestamp,
        main_site: &str,
    ) -> Message {
        let (rule, site, culprit, what) = match self {
            Self::Certificate { name } => (
                "CERTIFICATE",
                format!("https://{name}"),
                Some(name),
                format!("The certificate for {name}"),
            ),
            Self::Config { site: Some(site) } => {
                ("CONFIG", site.clone(), None, format!("CONFIG: The redirect map of {site}"))
            }
            Self::Config { site: None } => {
                ("CONFIG", main_site.to_owned(), None, "CONFIG: canonry's configuration".to_owned())
            }
            Self::Unchecked { site } => ("UNCHECKED", site.clone(), None, site.clone()),
        };
        let text = match (self, problem) {
            (Self::Unchecked { .. }, Some(cause)) => {
                format!("canonry could not check {what}: {cause}.")
            }
            (Self::Unchecked { .. }, None) => format!("canonry can check {what} again."),
            _ => format!("{what} {}.", problem.unwrap_or("needs no more attention")),
        };
        let fields = json!({
            "event": if problem.is_some() { Change::Opened } else { Change::Resolved },
            "site": site, "rule": rule, "severity": Severity::High.name(), "culprit": culprit,
            "blame": null, "pages": 0, "examples": [],
            "opened_at": since, "resolved_at": problem.is_none().then_some(now),
        });
        Message::new(&site, text, fields)
    }
}

/// Since when each subject's state has differed from what a receiver was told.
#[derive(Default)]
pub(super) struct Untold(BTreeMap<Subject, Timestamp>);

impl Untold {
    /// The next change that has lasted for `delay`. It is entered in `told`, which has the key of each
    /// trouble that the receiver knows of, with its start.
    pub(super) fn next(
        &mut self,
        conditions: &Conditions,
        told: &mut BTreeMap<String, u64>,
        delay: Duration,
        main_site: &str,
    ) -> Option<Message> {
        let now = Timestamp::now();
        let subjects =
            conditions.keys().cloned().chain(told.keys().map(|key| Subject::from_key(key)));
        let changed =
            subjects.filter(|it| conditions.contains_key(it) != told.contains_key(&it.key()));
        self.0 = changed.map(|it| (it.clone(), self.0.get(&it).copied().unwrap_or(now))).collect();
        let (subject, &since) = self.0.iter().find(|(_, since)| now.since(**since) >= delay)?;
        let opened = told.remove(&subject.key()).map_or(since, Timestamp::from_millis);
        let problem = conditions.get(subject).map(String::as_str);
        if problem.is_some() {
            told.insert(subject.key(), since.millis());
        }
        Some(subject.message(problem, opened, now, main_site))
    }
}

//! What an alert says, as a sentence and as JSON.

use serde_json::{Value, json};

use crate::engine::finding::Severity;
use crate::monitor::report::text::{counted, plain};
use crate::monitor::store::{Change, Event, Incident, Timestamp};

/// How many incidents a summary's JSON lists, and how many its text names.
const LISTED: usize = 20;
const NAMED: usize = 3;

pub(crate) struct Message {
    /// One line.
    text: String,
    fields: Value,
}

impl Message {
    /// `returns` is how often the same cause has come back lately.
    pub(super) fn about(event: &Event, returns: u32) -> Self {
        let Incident { site, rule, severity, pages, .. } = &event.incident;
        let (cause, pages) = (describe(&event.incident), counted(*pages, "page"));
        let example =
            event.incident.examples.first().map_or(String::new(), |url| format!(", such as {url}"));
        let text = match (event.change, returns) {
            (Change::Opened, 0) => {
                format!("New on {site}, {rule} ({severity}) on {pages}{example} - {cause}.")
            }
            (Change::Opened, _) => format!(
                "Back again on {site}, {rule} ({severity}) on {pages}{example} - {cause}. \
                 If it comes and goes, purge the page cache."
            ),
            (Change::Resolved, _) => match event.incident.ended.filter(|it| !it.is_fix()) {
                Some(why) => format!("Ended on {site}, {rule} on {pages} - {cause}. It {why}."),
                None => format!("Fixed on {site}, {rule} on {pages} - {cause}."),
            },
        };
        Self { text, fields: fields(event) }
    }

    /// Stands for more events than anyone would read one by one.
    pub(super) fn summary(events: &[&Event]) -> Self {
        let mut events = events.to_vec();
        events.sort_by_key(|it| {
            std::cmp::Reverse((
                it.change == Change::Opened,
                it.incident.severity,
                it.incident.pages,
            ))
        });
        let opened = events.iter().filter(|it| it.change == Change::Opened).count();
        let resolved = events.len() - opened;
        let name = |it: &&Event| {
            format!("{} on {} ({})", it.incident.rule, it.incident.site, describe(&it.incident))
        };
        let text = format!(
            "In short order, {} opened and {resolved} resolved, among them {}. \
             Run canonry report --incidents --all for the list.",
            counted(opened as u64, "incident"),
            Vec::from_iter(events.iter().take(NAMED).map(name)).join("; "),
        );
        let incidents = Vec::from_iter(events.iter().take(LISTED).map(|it| fields(it)));
        let fields = json!({ "event": "summary", "opened": opened, "resolved": resolved, "incidents": incidents });
        Self { text, fields }
    }

    /// `problem` is `None` once the certificate is sound again.
    pub(super) fn certificate(
        name: &str,
        problem: Option<&str>,
        since: Timestamp,
        now: Timestamp,
    ) -> Self {
        let (text, event, resolved_at) = match problem {
            Some(problem) => {
                (format!("The certificate for {name} {problem}."), Change::Opened, None)
            }
            None => (
                format!("The certificate for {name} needs no more attention."),
                Change::Resolved,
                Some(now),
            ),
        };
        let fields = json!({
            "event": event, "site": format!("https://{name}"), "rule": "CERTIFICATE",
            "severity": Severity::High.name(), "culprit": name, "blame": null, "pages": 0, "examples": [],
            "opened_at": since, "resolved_at": resolved_at,
        });
        Self { text, fields }
    }

    pub(crate) fn test(site: &str) -> Self {
        let text =
            format!("This is a test of the alerts from canonry for {site}. Nothing is wrong.");
        Self { text, fields: json!({ "event": "test", "site": site }) }
    }

    pub(super) fn text(&self) -> String {
        plain(&self.text).into_owned()
    }

    pub(super) fn json(&self) -> String {
        let mut fields = self.fields.clone();
        fields["text"] = for_chat(&self.text()).into();
        fields.to_string()
    }
}

fn describe(incident: &Incident) -> String {
    let mut text = incident.message.trim_end_matches('.').to_owned();
    if let Some(culprit) = incident.culprit.as_ref().filter(|it| !text.contains(*it)) {
        text += &format!("; culprit: {culprit}");
    }
    if let Some(blame) = &incident.blame {
        text += &format!("; it comes from {blame}");
    }
    text
}

fn fields(event: &Event) -> Value {
    let mut fields = json!(event.incident);
    fields["event"] = json!(event.change);
    if event.change == Change::Opened {
        fields["resolved_at"] = Value::Null;
        fields["ended"] = Value::Null;
    }
    fields
}

/// The text quotes pages, and must not become a link, a mention or markup. Slack and Mattermost both
/// decode these entities, and neither shows the word joiner that breaks up the rest.
fn for_chat(text: &str) -> String {
    let escapes = [
        ("&", "&amp;"),
        ("<", "&lt;"),
        (">", "&gt;"),
        ("@", "@\u{2060}"),
        ("](", "]\u{2060}("),
        ("`", "'"),
    ];
    escapes.iter().fold(text.to_owned(), |text, (raw, escaped)| text.replace(raw, escaped))
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_and_mentions_stay_text() {
        assert_eq!(
            super::for_chat("<!channel> &amp; @all [a](https://b.test) `c`")
                .replace('\u{2060}', "|"),
            "&lt;!channel&gt; &amp;amp; @|all [a]|(https://b.test) 'c'"
        );
    }
}

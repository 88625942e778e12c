//! What an alert says, as a sentence and as JSON.

use std::sync::LazyLock;

use regex_automata::meta::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::digest;
use crate::engine::finding::Blame;
use crate::engine::rules::headline;
use crate::monitor::report::text::{brief, counted, plain};
use crate::monitor::store::{Change, Event, Incident, Timestamp};

/// How many incidents a summary's JSON lists, and how many its text names.
const LISTED: usize = 20;
const NAMED: usize = 3;

/// A longer URL or quotation is shortened in the text. The JSON has all of it.
const QUOTED_CHARACTERS: usize = 300;
/// U+2060 WORD JOINER, which is invisible, and keeps a chat from recognising what it is put into.
pub(super) const JOINER: char = '\u{2060}';

/// The host of a URL with `//` or `www.`, or of a bare one that has a path.
static HOST: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:[a-z]+:)?//[\w.@:-]+|\bwww\.[\w.-]+|(?:^|[^\w/.-])[\w-]+(?:\.[\w-]+)+/")
        .ok()
});

pub(crate) struct Message {
    /// The site that it is about. Only that site's URLs may become links.
    site: String,
    /// One line.
    text: String,
    pub(super) fields: Value,
    /// The incident that it is about, if it is about one.
    incident: Option<i64>,
}

impl Message {
    pub(super) fn new(site: &str, text: String, fields: Value) -> Self {
        Self { site: site.to_owned(), text, fields, incident: None }
    }

    /// `returns` is how often the same cause has come back lately.
    pub(super) fn about(event: &Event, returns: u32) -> Self {
        let Incident { site, rule, severity, .. } = &event.incident;
        let (loss, cause) = (loss(&event.incident), describe(&event.incident));
        let example = event.incident.examples.first();
        let example = example
            .map_or(String::new(), |url| format!(", such as {}", brief(url, QUOTED_CHARACTERS)));
        let details = format!("on {site}, {rule} ({severity}){example} - {cause}");
        let pages = counted(event.incident.pages, "page");
        let text = match (event.change, returns) {
            (Change::Opened, 0) => format!("{loss}. New {details}."),
            (Change::Opened, _) => {
                format!("{loss}. Back again {details}. If it comes and goes, purge the page cache.")
            }
            (Change::Grew, _) => format!("{loss}. Spreading {details}."),
            (Change::Resolved, _) => match event.incident.ended.filter(|it| !it.is_fix()) {
                Some(why) => format!("Ended on {site}, {rule} on {pages} - {cause}. It {why}."),
                None => format!("Fixed on {site}, {rule} on {pages} - {cause}."),
            },
        };
        Self { incident: Some(event.incident.id), ..Self::new(site, text, fields(event)) }
    }

    /// Stands for more events than anyone would read one by one.
    pub(super) fn summary(events: &[&Event]) -> Self {
        let mut events = events.to_vec();
        events.sort_by_key(|it| {
            std::cmp::Reverse((it.change != Change::Resolved, Gravity::of(it), it.incident.pages))
        });
        let opened = events.iter().filter(|it| it.change != Change::Resolved).count();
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
        Self::new(events.first().map_or("", |it| &it.incident.site), text, fields)
    }

    pub(crate) fn test(site: &str) -> Self {
        let text =
            format!("This is a test of the alerts from canonry for {site}. Nothing is wrong.");
        Self::new(site, text, json!({ "event": "test", "site": site }))
    }

    pub(super) fn text(&self) -> String {
        plain(&self.text).into_owned()
    }

    /// The text, with every URL broken up that is not on the site, so that it cannot become a link.
    pub(super) fn unlinked(&self) -> String {
        let (text, mut out, mut done) = (self.text(), String::new(), 0);
        for found in HOST.iter().flat_map(|host| host.find_iter(&text)) {
            let url = text[found.range()].trim_end_matches(['.', ':']);
            if url != self.site && Some(url) != self.site.rsplit('/').next() {
                out += &text[done..found.start()];
                out +=
                    &url.replace("//", &format!("/{JOINER}/")).replace('.', &format!("{JOINER}."));
                done = found.start() + url.len();
            }
        }
        out + &text[done..]
    }

    /// Where the dashboard shows more, given its own URL.
    pub(super) fn link(&self, dashboard: &url::Url) -> String {
        let page =
            self.incident.map_or(String::new(), |id| format!("findings?state=any&incident={id}"));
        format!("{}/{page}", dashboard.as_str().trim_end_matches('/'))
    }

    /// Differs from any other message's, also from an earlier one with the same words.
    pub(super) fn id(&self) -> String {
        digest(&format!("{} {}", Timestamp::now().millis(), self.fields))[..32].to_owned()
    }
}

/// How much an incident matters beside others. The fields are in the order of their weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Gravity {
    severity: u8,
    /// Whether it takes the whole site, or its home page, out of search.
    pub(super) is_site_wide: bool,
    /// The number of its pages, as a power of five.
    extent: u32,
}

impl Gravity {
    pub(super) fn of(event: &Event) -> Self {
        let Incident { site, rule, severity, pages, examples, .. } = &event.incident;
        let has_home = examples.iter().any(|url| url.strip_prefix(site.as_str()) == Some("/"));
        Self {
            severity: *severity as u8,
            is_site_wide: rule == "SITE-NOINDEX" || has_home,
            extent: pages.checked_ilog(5).unwrap_or(0),
        }
    }
}

/// What is lost, where, and who did it: "36 pages under /product/ turned noindex, by the plugin x".
fn loss(incident: &Incident) -> String {
    let verb = |one, many| if incident.pages == 1 { one } else { many };
    let what = match &*incident.rule {
        "NOINDEX-APPEARED" => " turned noindex".to_owned(),
        "PAGE-LOST" => " went missing".to_owned(),
        "PAGE-ERROR" => format!(" {} with a server error", verb("answers", "answer")),
        "ROBOTS-BLOCKED" => format!(" {} forbidden by robots.txt", verb("is", "are")),
        "CANONICAL-CHANGED" => format!(" now {} another URL as canonical", verb("names", "name")),
        rule => format!(": {}", headline(rule)),
    };
    let place = match &*incident.section {
        "" | "/" => String::new(),
        section => format!(" under {}", brief(section, QUOTED_CHARACTERS)),
    };
    let who = incident.blame.clone().map_or(String::new(), |blame| {
        let doubt = if blame.certain { "" } else { "probably " };
        format!(", {doubt}by {}", Blame { certain: true, file: None, ..blame })
    });
    format!("{}{place}{what}{who}", counted(incident.pages, "page"))
}

fn describe(incident: &Incident) -> String {
    let mut text = brief(incident.message.trim_end_matches('.'), 2 * QUOTED_CHARACTERS);
    if let Some(culprit) = incident.culprit.as_ref().filter(|it| !text.contains(*it)) {
        text += &format!("; culprit: {}", brief(culprit, QUOTED_CHARACTERS));
    }
    if let Some(blame) = &incident.blame {
        text += &format!("; it comes from {blame}");
    }
    text
}

fn fields(event: &Event) -> Value {
    let mut fields = json!(event.incident);
    fields["event"] = json!(event.change);
    if event.change != Change::Resolved {
        fields["resolved_at"] = Value::Null;
        fields["ended"] = Value::Null;
    }
    fields
}

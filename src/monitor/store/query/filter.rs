//! Which rows to read. SQL selects by the plain fields; text and ignoring are decided per row.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use rusqlite::ToSql;

use super::order::Order;
use crate::config::Ignores;
use crate::engine::finding::{RuleId, Severity};
use crate::engine::url::key;
use crate::engine::url::readable::readable_text;
use crate::monitor::store::database::Level;
use crate::monitor::store::identity::shorten;
use crate::monitor::store::timestamp::Timestamp;

/// The default selects everything that is open.
#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    /// Sites by their origin; none means all.
    pub(crate) sites: Vec<String>,
    /// None means all.
    pub(crate) rules: Vec<RuleId>,
    /// This severity and worse.
    pub(crate) severity: Option<Severity>,
    /// Last seen at this time or later. An incident must not have ended before it.
    pub(crate) since: Option<Timestamp>,
    /// First seen before this time.
    pub(crate) until: Option<Timestamp>,
    pub(crate) state: State,
    /// Text in a URL, the rule, the message, the culprit or the blame.
    pub(crate) search: Option<String>,
    pub(crate) culprit: Option<String>,
    pub(crate) page: Option<String>,
    pub(crate) incident: Option<i64>,
    /// Leave out the findings that only follow from another, and so count as no page of an incident.
    pub(crate) without_followers: bool,
    /// A crawler that asked for a URL that is not found.
    pub(crate) agent: Option<&'static str>,
    pub(crate) ignores: Ignores,
    /// Read the ignored findings in place of the others.
    pub(crate) ignored: bool,
    /// Only these URLs of the not-found list.
    pub(crate) urls: Option<HashSet<String>>,
    /// For redirects and URLs that are not found: their order, and how many to pass over.
    pub(crate) order: Option<Order>,
    pub(crate) skip: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum State {
    #[default]
    Open,
    Resolved,
    Any,
}

impl Filter {
    /// Whether it selects among findings by more than their site, time and state.
    pub(crate) fn narrows(&self) -> bool {
        let texts = [&self.search, &self.culprit, &self.page];
        !self.rules.is_empty()
            || self.severity.is_some()
            || self.incident.is_some()
            || texts.iter().any(|text| text.is_some())
    }

    /// Selects by site and time. `first` and `last` are SQL for when a row began and was last seen.
    pub(super) fn by_site_and_time(&self, site: &str, first: &str, last: &str) -> Clause {
        let mut clause = Clause::default();
        clause.any_of(site, self.sites.iter().cloned());
        clause.and_given(&format!("{last} >= ?"), self.since);
        clause.and_given(&format!("{first} < ?"), self.until);
        clause
    }

    /// Adds the conditions on the columns that `findings` and `incidents` share.
    pub(super) fn by_cause(&self, table: &str, clause: &mut Clause) {
        clause.any_of(&format!("{table}.rule"), self.rules.iter().map(|rule| rule.name()));
        clause.and_given(&format!("{table}.severity >= ?"), self.severity.map(Level));
        clause.and_given(&format!("{table}.culprit = ?"), self.culprit.clone());
        clause.and_given("incidents.id = ?", self.incident);
        match self.state {
            State::Open => clause.and(&format!("{table}.resolved_at IS NULL")),
            State::Resolved => clause.and(&format!("{table}.resolved_at IS NOT NULL")),
            State::Any => {}
        }
    }

    /// Selects from `findings`, joined with `pages` and `incidents`.
    pub(super) fn of_findings(&self) -> Clause {
        let mut clause =
            self.by_site_and_time("pages.site", "findings.first_seen", "findings.last_seen");
        self.by_cause("findings", &mut clause);
        clause.and_page(self.page.as_deref());
        if self.without_followers {
            clause.and("NOT follows");
        }
        clause
    }

    pub(super) fn searcher(&self) -> Search {
        Search::new(self.search.as_deref())
    }
}

/// The text to look for: as [`searchable`] spells it, and as typed.
pub(crate) struct Search(Option<(String, String)>);

impl Search {
    /// Without text, it finds everything.
    pub(crate) fn new(text: Option<&str>) -> Self {
        Self(text.map(|text| (searchable(text), text.to_lowercase())))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn finds<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> bool {
        let Some((folded, typed)) = &self.0 else { return true };
        // As typed, part of an escape or of Punycode is found, which `searchable` would have decoded.
        let is_found_as_typed = |text: &str| !is_plain(text) && text.to_lowercase().contains(typed);
        texts.into_iter().any(|text| searchable(text).contains(folded) || is_found_as_typed(text))
    }
}

/// Text as a person would type it: unescaped, in lower case, with spaces between a slug's words.
fn searchable(text: &str) -> String {
    if is_plain(text) {
        let fold = |byte: u8| {
            if matches!(byte, b'-' | b'_' | b'+') { b' ' } else { byte.to_ascii_lowercase() }
        };
        return String::from_utf8(text.bytes().map(fold).collect()).unwrap_or_default();
    }
    let text = if text.contains("xn--") { readable_text(text) } else { text.into() };
    percent_decode_str(&text).decode_utf8_lossy().to_lowercase().replace(['-', '_', '+'], " ")
}

/// Whether text has nothing to decode, as most of the million rows of a large map have not.
fn is_plain(text: &str) -> bool {
    text.is_ascii() && !text.contains('%') && !text.contains("xn--")
}

/// A `WHERE` clause and the values of its placeholders.
#[derive(Default)]
pub(super) struct Clause {
    pub(super) sql: String,
    pub(super) values: Vec<Box<dyn ToSql>>,
}

impl Clause {
    pub(super) fn and(&mut self, condition: &str) {
        self.sql += if self.sql.is_empty() { "WHERE " } else { " AND " };
        self.sql += condition;
    }

    /// Adds a condition with one placeholder, if there is a value for it.
    pub(super) fn and_given(&mut self, condition: &str, value: Option<impl ToSql + 'static>) {
        if let Some(value) = value {
            self.and(condition);
            self.values.push(Box::new(value));
        }
    }

    /// Requires a row of `pages` for this URL, if one is given. A masked URL may have several.
    pub(super) fn and_page(&mut self, url: Option<&str>) {
        if let Some(key) = url.map(|url| key(&shorten(url))) {
            self.and("(key = ? OR key > ? AND key < ?)");
            // `$` is the character after `#`, which begins a tag.
            for bound in ["", "#", "$"] {
                self.values.push(Box::new(format!("{key}{bound}")));
            }
        }
    }

    /// Requires `column` to be one of `values`, unless there are none.
    fn any_of(&mut self, column: &str, values: impl ExactSizeIterator<Item: ToSql + 'static>) {
        if values.len() > 0 {
            self.and(&format!("{column} IN ({})", vec!["?"; values.len()].join(", ")));
            self.values.extend(values.map(|value| Box::new(value) as Box<dyn ToSql>));
        }
    }
}

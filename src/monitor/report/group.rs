//! Groups incidents by rule, so that a thousand culprits of one rule do not bury the other rules.

use std::cmp::Reverse;

use super::text::{counted, sentence, shown};
use crate::engine::finding::{RuleId, Severity};
use crate::engine::rules::{headline, remedy_for};
use crate::monitor::store::Incident;

/// A culprit of up to this many bytes fits one line as a label.
const SHORT_CULPRIT: usize = 60;

/// What to do about a finding; empty for a rule that only a newer canonry knows.
pub(crate) fn remedy(rule: &str, culprit: Option<&str>, repaired: bool) -> &'static str {
    RuleId::from_name(rule).map_or("", |rule| remedy_for(rule, culprit, repaired))
}

pub(crate) fn remedy_of(incident: &Incident) -> &'static str {
    remedy(&incident.rule, incident.culprit.as_deref(), incident.repaired == incident.pages)
}

/// "36 pages under /product/". The section is left out if it says nothing.
pub(crate) fn extent(incident: &Incident) -> String {
    let (pages, section) = (counted(incident.pages, "page"), &incident.section);
    let is_telling = incident.pages > 1 && section != "/" && section.ends_with('/');
    if is_telling { format!("{pages} under {}", shown(section)) } else { pages }
}

/// The severity of the worst incident that is open.
pub(crate) fn worst_open(incidents: &[Incident]) -> Option<Severity> {
    incidents.iter().filter(|it| it.resolved_at.is_none()).map(|it| it.severity).max()
}

/// One rule's incidents that are all open, or have all ended.
pub(crate) struct Group {
    pub(crate) rule: String,
    pub(crate) severity: Severity,
    pub(crate) is_open: bool,
    pub(crate) incidents: u64,
    pub(crate) pages: u64,
    /// The first few incidents. The others are only counted.
    pub(crate) listed: Vec<Incident>,
}

impl Group {
    /// Open ones first, then the worst and the most widespread. Each lists up to `limit` incidents.
    pub(crate) fn all<'a>(
        incidents: impl IntoIterator<Item = &'a Incident>,
        limit: usize,
    ) -> Vec<Self> {
        Self::by_state(incidents, limit, |it| it.resolved_at.is_none())
    }

    /// The same, for a list that shows some incidents as open even if they have ended since.
    pub(super) fn by_state<'a>(
        incidents: impl IntoIterator<Item = &'a Incident>,
        limit: usize,
        is_open: fn(&Incident) -> bool,
    ) -> Vec<Self> {
        let mut groups: Vec<Self> = Vec::new();
        for incident in incidents {
            let (severity, is_open) = (incident.severity, is_open(incident));
            let is_own = |it: &Self| {
                (it.severity, it.is_open) == (severity, is_open) && it.rule == incident.rule
            };
            let group = match groups.iter().position(is_own) {
                Some(position) => &mut groups[position],
                None => {
                    let (rule, listed) = (incident.rule.clone(), Vec::new());
                    groups.push_mut(Self {
                        rule,
                        severity,
                        is_open,
                        incidents: 0,
                        pages: 0,
                        listed,
                    })
                }
            };
            group.incidents += 1;
            group.pages += incident.pages;
            if group.listed.len() < limit {
                group.listed.push(incident.clone());
            }
        }
        groups.sort_by_key(|it| Reverse((it.is_open, it.severity, it.pages)));
        groups
    }

    /// Whether all that are listed were seen to be fixed.
    pub(crate) fn is_fixed(&self) -> bool {
        self.listed.iter().all(|it| !it.lapsed)
    }

    pub(crate) fn headline(&self) -> String {
        sentence(headline(&self.rule))
    }

    /// "12 pages", or "12 pages, 3 incidents".
    pub(crate) fn extent(&self) -> String {
        match self.incidents {
            1 => counted(self.pages, "page"),
            many => format!("{}, {}", counted(self.pages, "page"), counted(many, "incident")),
        }
    }

    /// What is left out of [`listed`](Self::listed), in words.
    pub(crate) fn rest(&self) -> Option<String> {
        let incidents = self.incidents - self.listed.len() as u64;
        let pages = self.pages - self.listed.iter().map(|it| it.pages).sum::<u64>();
        let (more, pages) = (counted(incidents, "more incident"), counted(pages, "page"));
        (incidents > 0).then(|| format!("And {more}, on {pages}"))
    }

    /// The remedy of the most widespread incident.
    pub(crate) fn remedy(&self) -> &'static str {
        self.listed.first().map_or("", remedy_of)
    }

    /// Whether one remedy fits all that are listed.
    pub(crate) fn has_one_remedy(&self) -> bool {
        self.listed.iter().all(|it| remedy_of(it) == self.remedy())
    }

    /// An incident's culprit, unless that is long and its message quotes it.
    pub(crate) fn culprit<'a>(&self, incident: &'a Incident) -> Option<&'a str> {
        let is_quoted = |culprit| self.detail(incident).is_some_and(|it| it.contains(culprit));
        incident.culprit.as_deref().filter(|it| it.len() <= SHORT_CULPRIT || !is_quoted(*it))
    }

    /// An incident's message, unless that is the headline.
    pub(crate) fn detail<'a>(&self, incident: &'a Incident) -> Option<&'a str> {
        Some(incident.message.as_str()).filter(|it| *it != headline(&self.rule))
    }
}

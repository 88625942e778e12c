//! Reads incidents. Each is summed up from its findings; an ended one also has its sums stored.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};
use std::hash::Hash;

use super::filter::{Filter, State};
use super::findings::{FindingRow, Role};
use super::reader::{Reader, Result, count, masked_if_any};
use crate::engine::finding::{Blame, Severity};
use crate::engine::privacy::mask;
use crate::engine::rules::headline;
use crate::monitor::store::database::{Json, Level};
use crate::monitor::store::ending::Ending;
use crate::monitor::store::section::Section;
use crate::monitor::store::timestamp::Timestamp;

/// One cause on one site, from its first page to the resolving of its last.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Incident {
    #[serde(skip)]
    pub(crate) id: i64,
    pub(crate) site: String,
    pub(crate) rule: String,
    #[serde(serialize_with = "Severity::serialize_name")]
    pub(crate) severity: Severity,
    pub(crate) culprit: Option<String>,
    pub(crate) blame: Option<Blame>,
    /// How many pages have it now or, once it has ended, had it.
    pub(crate) pages: u64,
    /// Some of its pages, the most often seen first.
    pub(crate) examples: Vec<String>,
    pub(crate) opened_at: Timestamp,
    pub(crate) resolved_at: Option<Timestamp>,
    /// A message that is true of all its pages.
    pub(crate) message: String,
    /// Whether it ended without being seen fixed.
    pub(crate) lapsed: bool,
    pub(crate) ended: Option<Ending>,
    /// The longest path that all its pages start with.
    pub(crate) section: String,
    /// The rules of the findings that follow from it.
    pub(crate) also: Vec<String>,
    /// On how many of its pages canonry mends it.
    #[serde(skip)]
    pub(crate) repaired: u64,
    /// Why it is ignored, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
}

/// Some findings of one incident, such as its open ones.
#[derive(Default)]
struct Members {
    pages: u64,
    repaired: u64,
    /// Ranked by sightings, then by length. The worst is on top, to be dropped.
    examples: BinaryHeap<(Reverse<u64>, usize, String)>,
    /// The messages of the incident's own rule. Two are enough to know that they differ.
    messages: BTreeSet<String>,
    reason: Option<String>,
    resolved_at: Option<Timestamp>,
    section: Section,
    also: BTreeSet<String>,
}

impl Members {
    fn add(&mut self, row: FindingRow, examples: usize) {
        if row.role != Role::Head {
            self.also.insert(row.rule);
        } else if self.messages.len() < 2 {
            self.messages.insert(row.message);
        }
        if row.role == Role::Follower {
            return;
        } else if self.pages == 0 {
            self.reason = row.reason;
        }
        self.section.add(&row.page);
        self.pages += 1;
        self.resolved_at = self.resolved_at.max(row.resolved_at);
        self.repaired += u64::from(row.repaired);
        self.examples.push((Reverse(row.count), row.page.len(), row.page));
        if self.examples.len() > examples {
            self.examples.pop();
        }
    }

    /// Fills in the counts, examples and message of `incident` from these findings.
    fn sum_up(mut self, incident: Incident) -> Incident {
        let message = self.messages.pop_first().filter(|_| self.messages.is_empty());
        Incident {
            pages: self.pages,
            repaired: self.repaired,
            examples: self.examples.into_sorted_vec().into_iter().map(|(.., page)| page).collect(),
            section: self.section.path().to_owned(),
            also: self.also.into_iter().collect(),
            message: message.unwrap_or_else(|| headline(&incident.rule).to_owned()),
            reason: self.reason,
            ..incident
        }
    }
}

impl Incident {
    /// How many examples JSON and alerts give.
    pub(crate) const EXAMPLES: usize = 5;

    /// How many of its pages are not among the examples.
    pub(crate) fn unlisted(&self) -> u64 {
        self.pages.saturating_sub(self.examples.len() as u64)
    }
}

const INCIDENTS: &str = "
    SELECT id, site, rule, severity, nullif(culprit, ''), blame, pages, examples, opened_at,
        resolved_at, message, iif(resolved_at IS NULL, NULL, ending), also, span
    FROM incidents";

impl Reader {
    /// Open ones first, then the worst, the most widespread and the newest.
    pub(crate) fn incidents(&self, filter: &Filter, examples: usize) -> Result<Vec<Incident>> {
        let mut members =
            self.members(&Filter { since: None, ..filter.clone() }, examples, |row| {
                Some(row.resolved_at.is_none())
            })?;
        let mut clause =
            filter.by_site_and_time("site", "opened_at", "coalesce(resolved_at, 1 << 62)");
        filter.by_cause("incidents", &mut clause);
        let search = filter.searcher();
        let mut incidents = self.collect(INCIDENTS, clause, "", |row| {
            let mut it = read_incident(row)?;
            let is_open = it.resolved_at.is_none();
            match members.remove(&(Some(it.id), is_open)) {
                Some(found) if is_open || found.pages == it.pages || !search.is_empty() => {
                    return Ok(Some(found.sum_up(it)));
                }
                None if is_open => return Ok(None),
                // Some of its findings have since moved to a later incident, or were evicted.
                _ => {}
            }
            let blame = it.blame.as_ref().map(Blame::to_string);
            let texts = it.examples.iter().chain([&it.rule, &it.message]).chain(&it.culprit);
            let is_wanted = search.finds(texts.chain(&blame).map(String::as_str))
                && apply_ignores(&mut it, filter);
            it.examples.truncate(examples);
            Ok(is_wanted.then_some(it))
        })?;
        incidents.sort_by_key(|it| {
            Reverse((it.resolved_at.is_none(), it.severity, it.pages, it.opened_at, it.id))
        });
        Ok(incidents)
    }

    /// The open incidents that are fixed on some pages, each as if it had only those and had ended.
    pub(crate) fn partly_fixed(&self, filter: &Filter, examples: usize) -> Result<Vec<Incident>> {
        let resolved = Filter { state: State::Resolved, ..filter.clone() };
        let mut fixed =
            self.members(&resolved, examples, |row| row.ended?.is_fix().then_some(()))?;
        let open =
            self.incidents(&Filter { state: State::Open, search: None, ..filter.clone() }, 0)?;
        let part = |it: Incident| {
            let found = fixed.remove(&(Some(it.id), ()))?;
            Some(Incident {
                resolved_at: found.resolved_at,
                ended: Some(Ending::Fixed),
                ..found.sum_up(it)
            })
        };
        Ok(open.into_iter().filter_map(part).collect())
    }

    /// Rewinds incidents that were open at a past moment to the pages that they had then.
    pub(crate) fn as_of(
        &self,
        moment: Timestamp,
        incidents: Vec<Incident>,
        filter: &Filter,
        examples: usize,
    ) -> Result<Vec<Incident>> {
        let any = Filter { state: State::Any, since: None, ..filter.clone() };
        let mut members = self.members(&any, examples, |row| {
            Some(row.first_seen <= moment && row.resolved_at.is_none_or(|at| at > moment))
        })?;
        let then = |it: Incident| {
            let others = members.get(&(Some(it.id), false)).map_or(0, |others| others.pages);
            match members.remove(&(Some(it.id), true)) {
                Some(open) if it.resolved_at.is_none() || open.pages + others == it.pages => {
                    open.sum_up(it)
                }
                // Some of its findings have since moved to a later incident, or were evicted.
                _ => it,
            }
        };
        Ok(incidents.into_iter().map(then).collect())
    }

    /// The filter's findings, by their incident and by the class that `classify` gives them, if any.
    fn members<Class: Eq + Hash>(
        &self,
        filter: &Filter,
        examples: usize,
        classify: impl Fn(&FindingRow) -> Option<Class>,
    ) -> Result<HashMap<(Option<i64>, Class), Members>> {
        // An incident is chosen by its own rule and culprit, but has findings of others too.
        let filter = Filter {
            until: None,
            severity: None,
            rules: Vec::new(),
            culprit: None,
            ..filter.clone()
        };
        let mut all = HashMap::<_, Members>::new();
        let add = |row| {
            if let Some(class) = classify(&row) {
                all.entry((row.incident, class)).or_default().add(row, examples);
            }
        };
        // Only the reason for ignoring depends on the order, since the first finding gives it.
        if filter.ignored { self.scan(&filter, add) } else { self.scan_unsorted(&filter, add) }?;
        all.retain(|_, members| members.pages > 0);
        Ok(all)
    }
}

/// An incident with the sums that were stored when it ended.
fn read_incident(row: &rusqlite::Row) -> rusqlite::Result<Incident> {
    let (rule, Json::<Vec<String>>(examples)): (String, _) = (row.get(2)?, row.get(7)?);
    let ended: Option<Ending> = row.get(11)?;
    let (Json(also), Json::<Vec<String>>(span)) = (row.get(12)?, row.get(13)?);
    Ok(Incident {
        id: row.get(0)?,
        site: row.get(1)?,
        severity: row.get::<_, Level>(3)?.0,
        culprit: masked_if_any(row, 4)?,
        blame: row.get::<_, Option<Json<Blame>>>(5)?.map(|it| it.0),
        pages: count(row, 6)?,
        examples: examples.iter().map(|url| mask(url).into_owned()).collect(),
        opened_at: row.get(8)?,
        resolved_at: row.get(9)?,
        message: masked_if_any(row, 10)?.unwrap_or_else(|| headline(&rule).to_owned()),
        lapsed: ended.is_some_and(|it| !it.is_fix()),
        ended,
        section: mask(Section::of(span.iter().chain(&examples)).path()).into_owned(),
        also,
        repaired: 0,
        reason: None,
        rule,
    })
}

/// Keeps those examples of an ended incident that the filter wants, and returns whether any is left.
fn apply_ignores(incident: &mut Incident, filter: &Filter) -> bool {
    let reason =
        |page: &str| filter.ignores.reason(page, &incident.rule, incident.culprit.as_deref());
    let before = incident.examples.len();
    incident.examples.retain(|page| reason(page).is_some() == filter.ignored);
    incident.reason = incident.examples.first().and_then(|page| reason(page)).map(str::to_owned);
    incident.pages = incident.pages.saturating_sub((before - incident.examples.len()) as u64);
    !incident.examples.is_empty()
}

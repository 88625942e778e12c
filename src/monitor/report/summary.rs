//! Groups findings by rule and culprit, so that one fault on 400 pages is one entry of the table.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use super::text::{counted, number, times};
use crate::engine::finding::Severity;
use crate::engine::rules::headline;
use crate::monitor::store::{Filter, FindingRow, Reader, Role, State, StoreError, Timestamp};

/// How much a summary spells out. The rest is only counted, which bounds its memory.
#[derive(Clone, Copy)]
pub(crate) struct Depth {
    /// Culprits for each rule.
    pub(crate) causes: usize,
    /// Pages for each culprit.
    pub(crate) examples: usize,
}

pub(crate) struct Summary {
    pub(crate) pages_checked: u64,
    /// The worst first, then the most widespread.
    pub(crate) sections: Vec<Section>,
    /// How many findings there are of each severity, the least first.
    counts: [u64; Severity::ALL.len()],
    /// The severity of the worst finding that is still open.
    pub(crate) worst_open: Option<Severity>,
}

/// The findings of one rule at one severity.
pub(crate) struct Section {
    pub(crate) rule: String,
    pub(crate) severity: Severity,
    pub(crate) tally: Tally,
    /// The most widespread first.
    pub(crate) causes: Vec<Cause>,
}

/// The findings that share a rule, a culprit and their blame.
#[derive(Default)]
pub(crate) struct Cause {
    pub(crate) tally: Tally,
    /// The most seen first; never empty.
    pub(crate) examples: Vec<FindingRow>,
    /// The rules of the findings that follow from these, which are not listed themselves.
    pub(crate) also: BTreeSet<String>,
    has_several_messages: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) pages: u64,
    pub(crate) sightings: u64,
    pub(crate) repaired: u64,
    pub(crate) resolved: u64,
    /// How many of the resolved ones were seen to be fixed.
    fixed: u64,
    pub(crate) last_seen: Timestamp,
}

impl Summary {
    pub(crate) fn read(reader: &Reader, filter: &Filter, depth: Depth) -> Result<Self, StoreError> {
        let mut sections: Vec<Section> = Vec::new();
        let (mut counts, mut worst_open) = ([0; _], None);
        let mut followers = HashMap::<_, BTreeSet<_>>::new();
        reader.each(filter, |row| {
            counts[row.severity as usize] += 1;
            worst_open = worst_open.max(row.resolved_at.is_none().then_some(row.severity));
            // A filter may have left out the finding that this one follows from.
            if row.role == Role::Follower
                && !filter.narrows()
                && filter.state == State::Open
                && filter.since.or(filter.until).is_none()
            {
                followers.entry(row.incident).or_default().insert(row.rule);
                return Ok(());
            }
            let section = match sections.last_mut() {
                Some(last) if last.severity == row.severity && last.rule == row.rule => last,
                _ => sections.push_mut(Section::of(&row)),
            };
            section.add(row, depth);
            Ok::<_, StoreError>(())
        })?;
        sections.iter_mut().for_each(|section| section.keep_widest(depth.causes));
        sections.sort_by_key(|section| Reverse((section.severity, section.tally.pages)));
        for cause in sections.iter_mut().flat_map(|section| &mut section.causes) {
            cause.keep_best(depth);
            cause.also = cause
                .examples
                .iter()
                .filter_map(|it| followers.remove(&it.incident))
                .flatten()
                .collect();
        }
        Ok(Self { pages_checked: reader.pages_checked(filter)?, sections, counts, worst_open })
    }

    /// Each severity from the worst down, with its count.
    pub(crate) fn counts(&self) -> impl Iterator<Item = (Severity, u64)> {
        Severity::ALL.into_iter().rev().map(|severity| (severity, self.counts[severity as usize]))
    }

    pub(crate) fn total(&self) -> u64 {
        self.counts.iter().sum()
    }
}

impl Section {
    fn of(row: &FindingRow) -> Self {
        let (rule, severity) = (row.rule.clone(), row.severity);
        Self { rule, severity, tally: Tally::default(), causes: Vec::new() }
    }

    /// Rows of one culprit come together, so only the last cause can still grow.
    fn add(&mut self, row: FindingRow, depth: Depth) {
        self.tally.add(&row);
        let is_alike = |it: &FindingRow| {
            it.culprit == row.culprit
                && (it.blame == row.blame || it.blame.is_none() || row.blame.is_none())
        };
        let cause = match self.causes.last_mut() {
            Some(last) if last.examples.first().is_some_and(is_alike) => last,
            _ => {
                if self.causes.len() > depth.causes.saturating_mul(2) {
                    self.keep_widest(depth.causes);
                }
                self.causes.push_mut(Cause::default())
            }
        };
        cause.add(row, depth);
    }

    fn keep_widest(&mut self, causes: usize) {
        self.causes.sort_by_key(|cause| Reverse((cause.tally.pages, cause.tally.sightings)));
        self.causes.truncate(causes);
    }

    /// How many pages have a culprit that is not among [`causes`](Self::causes).
    pub(crate) fn unlisted(&self) -> u64 {
        self.tally.pages - self.causes.iter().map(|cause| cause.tally.pages).sum::<u64>()
    }
}

/// The most seen first, then the shortest.
fn rank(row: &FindingRow) -> (Reverse<u64>, usize, &str) {
    (Reverse(row.count), row.page.len(), &row.page)
}

impl Cause {
    /// Keeps the best example first. The others are sorted only now and then, which takes less time.
    fn add(&mut self, row: FindingRow, depth: Depth) {
        self.tally.add(&row);
        let best = self.examples.first();
        self.has_several_messages |= best.is_some_and(|it| it.message != row.message);
        let (is_best, last) = (best.is_some_and(|it| rank(&row) < rank(it)), self.examples.len());
        self.examples.push(row);
        if is_best {
            self.examples.swap(0, last);
        }
        if last > depth.examples.saturating_mul(2) {
            self.keep_best(depth);
        }
    }

    fn keep_best(&mut self, depth: Depth) {
        self.examples.sort_by(|one, other| rank(one).cmp(&rank(other)));
        self.examples.truncate(depth.examples.max(1));
    }

    pub(crate) fn culprit(&self) -> Option<&str> {
        self.examples.first()?.culprit.as_deref()
    }

    /// A message that is true of all its pages.
    pub(crate) fn message(&self) -> &str {
        match self.examples.first() {
            Some(row) if self.has_several_messages => headline(&row.rule),
            row => row.map_or("", |row| &row.message),
        }
    }

    /// How many pages are not among the examples.
    pub(crate) fn unlisted(&self) -> u64 {
        self.tally.pages - self.examples.len() as u64
    }
}

impl Tally {
    fn add(&mut self, row: &FindingRow) {
        self.pages += 1;
        self.sightings = self.sightings.saturating_add(row.count);
        self.repaired += u64::from(row.repaired);
        self.resolved += u64::from(row.resolved_at.is_some());
        self.fixed += u64::from(row.ended.is_some_and(|it| it.is_fix()));
        self.last_seen = self.last_seen.max(row.last_seen);
    }

    /// "400 pages, seen 1,203 times, 12 repaired".
    pub(crate) fn describe(&self) -> String {
        let seen = times(self.sightings);
        let mut text = format!("{}, seen {seen}", counted(self.pages, "page"));
        let ended = (self.resolved - self.fixed, "ended without a fix");
        for (part, state) in [(self.repaired, "repaired"), (self.fixed, "resolved"), ended] {
            match part {
                0 => {}
                _ if part == self.pages => text += &format!(", {state}"),
                _ => text += &format!(", {} {state}", number(part)),
            }
        }
        text
    }
}

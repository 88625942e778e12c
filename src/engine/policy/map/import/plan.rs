//! Decides what becomes of each rule, so that the same rule wins as on its server.
//!
//! A server takes the first rule that matches. A map tries its literal rows first, and has no row
//! for some rules. So a page's row is marked `ordered` where an earlier rule could match it, and a
//! rule without a row gets a `-` row wherever a later row would otherwise move its URLs.

use std::collections::HashMap;

use super::index::{PathIndex, StartIndex};
use super::rule::{Outcome, Rule, Source};
use crate::engine::policy::map::file::note::Note;

#[derive(Clone, Copy)]
pub(super) struct Fate {
    /// What the rule does once the earlier rules have taken their URLs. `None` if it is never
    /// reached.
    pub(super) outcome: Option<Outcome>,
    /// Whether it needs a `-` row, which keeps its URLs from the later rows.
    pub(super) needs_stop: bool,
    /// Whether it is a page that no earlier row can match.
    pub(super) is_alone: bool,
    /// Whether it is a page whose row must give way to the earlier rows.
    pub(super) is_ordered: bool,
    /// The first rule after which the server may skip all others up to this one.
    bypass: Option<usize>,
}

impl Fate {
    pub(super) fn moves(self) -> bool {
        self.outcome.and_then(Outcome::status).is_some()
    }
}

pub(super) fn make(rules: &[Rule]) -> (Vec<Fate>, Vec<Note>) {
    let mut planner = Planner {
        rules,
        index: PathIndex::new(rules),
        fates: Vec::with_capacity(rules.len()),
        pages_before: HashMap::new(),
        staying: StartIndex::default(),
        missing: StartIndex::default(),
        notes: Vec::new(),
    };
    (0..rules.len()).for_each(|id| planner.decide(id));
    planner.name_the_hindered();
    (planner.fates, planner.notes)
}

struct Planner<'a> {
    rules: &'a [Rule],
    index: PathIndex<'a>,
    /// Of the rules so far.
    fates: Vec<Fate>,
    /// For a rule that is still to come, the earlier pages that it may match.
    pages_before: HashMap<usize, Vec<usize>>,
    /// The folders and patterns so far that move nothing.
    staying: StartIndex,
    /// Those that move only missing pages.
    missing: StartIndex,
    notes: Vec<Note>,
}

impl Planner<'_> {
    fn decide(&mut self, id: usize) {
        let rules = self.rules;
        let rule = &rules[id];
        let mut rivals = self.rivals(id);
        rivals.retain(|&it| {
            self.fates[it].outcome.is_some() && rules[it].source.may_overlap(&rule.source)
        });
        let is_page = matches!(rule.source, Source::Page { .. });
        let is_alone = is_page && rivals.is_empty();
        rivals.retain(|&it| rules[it].may_match(&rule.source));
        let bypass = rivals.iter().copied().find(|&it| rules[it].may_pass_to(rule));
        rivals.retain(|&it| rules[it].competes_with(rule));

        let mut fate = Fate {
            outcome: Some(rule.outcome),
            needs_stop: false,
            is_alone,
            is_ordered: false,
            bypass,
        };
        if fate.moves() {
            fate.outcome = self.outcome_behind(rule, &mut rivals, bypass);
        }
        fate.is_ordered = is_page && if fate.moves() { !rivals.is_empty() } else { !is_alone };
        if fate.moves() {
            let is_for_missing = matches!(fate.outcome, Some(Outcome::MoveMissing(_)));
            for rival in rivals {
                self.fates[rival].needs_stop |= match self.fates[rival].outcome {
                    Some(Outcome::Move(_)) => false,
                    Some(Outcome::MoveMissing(_) | Outcome::KeepFiles) => !is_for_missing,
                    _ => true,
                };
            }
        }
        match fate.outcome {
            _ if is_page => {}
            None | Some(Outcome::Move(_)) => {}
            Some(Outcome::MoveMissing(_)) => self.missing.insert(&rule.source, id),
            Some(_) => self.staying.insert(&rule.source, id),
        }
        self.fates.push(fate);
    }

    /// The earlier rules that may matter to this one, in order. A pattern's row follows those of
    /// the earlier redirects anyway, so it need not be compared with them.
    fn rivals(&mut self, id: usize) -> Vec<usize> {
        let rule = &self.rules[id];
        let mut found = self.pages_before.remove(&id).unwrap_or_default();
        match &rule.source {
            Source::Page { path, .. } => {
                for other in self.index.candidates(path, rule.query.exact()) {
                    if other < id {
                        found.push(other);
                    } else if !matches!(self.rules[other].source, Source::Page { .. }) {
                        self.pages_before.entry(other).or_default().push(id);
                    }
                }
            }
            _ if rule.outcome.status().is_none() => found.clear(),
            source => {
                found.extend(self.staying.candidates(source));
                if matches!(rule.outcome, Outcome::Move(_)) {
                    found.extend(self.missing.candidates(source));
                }
                if let Source::Folder { folder, .. } = source {
                    found.extend(self.index.folders_of(folder).filter(|&other| other < id));
                }
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    /// What a redirect still does after its rivals have taken their URLs. Drops the rivals that no
    /// longer matter.
    fn outcome_behind(
        &mut self,
        rule: &Rule,
        rivals: &mut Vec<usize>,
        bypass: Option<usize>,
    ) -> Option<Outcome> {
        let (mut outcome, mut file_guard) = (rule.outcome, None);
        for &id in rivals.iter() {
            let rival = &self.rules[id];
            // If a rival's test cannot be decided for a page, it is assumed to pass, and the page
            // gets no row.
            let is_page = matches!(rule.source, Source::Page { .. });
            if !(rival.is_as_general_as(rule) && (is_page || rival.must_match(&rule.source))) {
                continue;
            }
            let is_certain = bypass.is_none_or(|it| id < it);
            match (if is_certain { self.fates[id].outcome? } else { Outcome::Unknown }, outcome) {
                (Outcome::KeepFiles, _) => {
                    outcome = Outcome::MoveMissing(outcome.status()?);
                    file_guard = file_guard.or(Some(rival.line));
                }
                (Outcome::Move(_), _) | (Outcome::MoveMissing(_), Outcome::MoveMissing(_)) => {
                    let text = format!("left out, since line {} always comes first", rival.line);
                    self.notes.push(Note::remark(rule.line, text));
                    return None;
                }
                (Outcome::Keep, _) if rival.must_match(&rule.source) => {
                    let text = format!("line {} takes its URLs first", rival.line);
                    self.notes.push(Note::lost(rule.line, text));
                    return None;
                }
                _ => {
                    let text = format!("line {} may take its URLs first", rival.line);
                    self.notes.push(Note::lost(rule.line, text));
                    return Some(Outcome::Unknown);
                }
            }
        }
        if let Some(line) = file_guard {
            let text = format!(
                "line {line} spares files that exist, so the row applies only where the origin answers 404 or 410"
            );
            self.notes.push(Note::partial(rule.line, text));
            rivals.retain(|&id| self.fates[id].outcome != Some(Outcome::KeepFiles));
        }
        Some(outcome)
    }

    /// Adds a note to each redirect that loses URLs to a `-` row, because that row is wider than
    /// its rule was.
    fn name_the_hindered(&mut self) {
        let (mut stops, mut index) = (Vec::<Stop<'_>>::new(), StartIndex::default());
        for (id, (rule, fate)) in self.rules.iter().zip(&self.fates).enumerate() {
            if fate.moves() {
                let mut candidates =
                    index.candidates(&rule.source).into_iter().map(|at| &stops[at]);
                if let Some(stop) = candidates.find(|stop| stop.hinders(rule, fate)) {
                    let line = self.rules[stop.owner].line;
                    let text =
                        format!("the URLs that line {line} may concern are left to the origin");
                    self.notes.push(Note::partial(rule.line, text));
                }
            }
            let is_exact = fate.outcome == Some(Outcome::Keep) && rule.tests.is_empty();
            let exceptions =
                rule.exceptions.iter().filter(|_| fate.moves()).map(|it| (&it.0, false));
            for (source, is_exact) in
                exceptions.chain(fate.needs_stop.then_some((&rule.source, is_exact)))
            {
                index.insert(source, stops.len());
                stops.push(Stop { source, owner: id, is_exact });
            }
        }
    }
}

/// A `-` row.
struct Stop<'a> {
    source: &'a Source,
    /// The rule that it is written for.
    owner: usize,
    /// Whether that rule surely keeps all the URLs of the row from the rules of its own stage.
    is_exact: bool,
}

impl Stop<'_> {
    /// Whether it may take a URL that the server would redirect by this later rule.
    fn hinders(&self, rule: &Rule, fate: &Fate) -> bool {
        let is_page = |source: &Source| matches!(source, Source::Page { .. });
        let is_tried_first = fate.is_ordered || !is_page(&rule.source) || is_page(self.source);
        let is_rightful = self.is_exact && fate.bypass.is_none_or(|it| self.owner < it);
        is_tried_first && !is_rightful && self.source.may_overlap(&rule.source)
    }
}

//! Chooses what "What to do" says, so that it prints on two sheets with the summary.

use super::group::{Group, remedy_of};
use super::review::is_problem;
use crate::monitor::store::Incident;

/// The room, in printed lines. Each text is short enough to take at most two.
const LINES: usize = 72;
const LINES_OF_A_RULE: usize = 3;
const LINES_OF_A_TEXT: usize = 2;
/// Fewer than would fit, so that the worst rules can also name their causes.
const MAX_RULES: usize = 20;
const MAX_CAUSES_OF_A_RULE: usize = 4;

pub(super) struct Remedies<'a> {
    pub(super) rules: Vec<Advice<'a>>,
    /// How many more rules have open problems.
    pub(super) unlisted: usize,
}

pub(super) struct Advice<'a> {
    pub(super) group: &'a Group,
    /// The most widespread causes, each with its remedy if that is not the rule's.
    pub(super) causes: Vec<(&'a Incident, Option<&'static str>)>,
}

impl<'a> Remedies<'a> {
    pub(super) fn of(groups: &'a [Group]) -> Self {
        let mut open = groups.iter().filter(|it| it.is_open && is_problem(it.severity));
        let advice = |group| Advice { group, causes: Vec::new() };
        let mut rules: Vec<_> = open.by_ref().take(MAX_RULES).map(advice).collect();
        let mut room = LINES - rules.len() * LINES_OF_A_RULE;
        // Every rule gets its first cause before any gets a second.
        for nth in 0..MAX_CAUSES_OF_A_RULE {
            for Advice { group, causes } in &mut rules {
                let named = |it: &&Incident| it.culprit.is_some() || it.blame.is_some();
                let Some(cause) = group.listed.iter().filter(named).nth(nth) else { continue };
                let remedy = Some(remedy_of(cause)).filter(|it| *it != group.remedy());
                let lines = LINES_OF_A_TEXT * (1 + usize::from(remedy.is_some()));
                if let Some(left) = room.checked_sub(lines) {
                    room = left;
                    causes.push((cause, remedy));
                }
            }
        }
        Self { rules, unlisted: open.count() }
    }
}

//! The `[[ignore]]` entries that hide exactly some findings.

use std::collections::BTreeMap;

use crate::config::edits::Dismissal;
use crate::monitor::store::{FindingRow, Incident, Role};

/// An incident on more pages than this is dismissed by its cause, and not page by page.
const MAX_URLS: u64 = 2000;

pub(super) fn is_wide(pages: u64) -> bool {
    pages > MAX_URLS
}

/// Which pages a dismissal covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    ThesePages,
    /// Also the pages that get the same fault later.
    Cause,
}

/// One entry for each rule and culprit among the findings, with its site.
pub(super) fn of_findings(
    rows: &[FindingRow],
    reach: Reach,
    reason: &str,
) -> Vec<(String, String)> {
    let mut causes = BTreeMap::<_, Vec<String>>::new();
    for row in rows {
        let urls = causes.entry((&*row.site, &*row.rule, row.culprit.as_deref())).or_default();
        // What only follows from the fault can have other causes, so it is dismissed page by page.
        let is_exact = reach == Reach::ThesePages || row.role == Role::Follower;
        urls.extend(is_exact.then(|| row.page.clone()));
    }
    let entry = |((site, rule, culprit), urls): ((&str, _, _), Vec<_>)| {
        (
            site.to_owned(),
            Dismissal { site, cause: Some((rule, culprit)), urls: &urls, reason }.lines(),
        )
    };
    causes.into_iter().map(entry).collect()
}

/// The lines to paste for one finding, where the dashboard cannot write them itself.
pub(super) fn finding_lines(row: &FindingRow) -> String {
    let (cause, urls) =
        (Some((&*row.rule, row.culprit.as_deref())), std::slice::from_ref(&row.page));
    Dismissal { site: &row.site, cause, urls, reason: "" }.lines()
}

/// The same for an incident. They name its pages if it has no more than its examples.
pub(super) fn incident_lines(incident: &Incident) -> String {
    let cause = Some((&*incident.rule, incident.culprit.as_deref()));
    let urls = if incident.unlisted() == 0 { &incident.examples[..] } else { &[] };
    Dismissal { site: &incident.site, cause, urls, reason: "" }.lines()
}

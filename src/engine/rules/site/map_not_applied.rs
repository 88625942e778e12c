//! A row of the redirect map that a watched site does not follow.

use super::route::{End, Route};
use crate::engine::finding::{Finding, RuleId};
use crate::engine::privacy::mask;
use crate::engine::url::key;

type Rule = crate::engine::rules::rule::Rule<fn(&TriedRow<'_>) -> Option<Finding>>;

/// A row, and where a request for its source has led.
pub(crate) struct TriedRow<'a> {
    /// Its file and line.
    pub(crate) place: &'a str,
    pub(crate) status: u16,
    /// Its target as written, and as the policy spells it. Empty for a row that says "gone".
    pub(crate) targets: &'a [String],
    pub(crate) is_for_missing: bool,
    pub(crate) route: &'a Route<'a>,
}

pub(crate) const RULE: Rule = Rule {
    id: RuleId::MAP_NOT_APPLIED,
    check,
    remedy: "Give the site's server the rules that `canonry export` prints, or change the row to say what the site does.",
};

fn check(row: &TriedRow<'_>) -> Option<Finding> {
    let TriedRow { place, status, targets, route, .. } = *row;
    let is_permanent = |status: u16| matches!(status, 301 | 308);
    let is_target = |url: &str| targets.iter().any(|target| key(target) == key(url));
    let fault = match (route.hops.first(), &route.end) {
        (None, End::Status(200)) if row.is_for_missing => return None,
        (None, End::Status(404 | 410)) if targets.is_empty() => return None,
        (None, End::Status(answer)) => format!("answers {answer}"),
        (None, _) => return None,
        (Some(_), _) if !route.hops.iter().any(|(_, to)| is_target(to)) => {
            format!("answers {}", route.describe())
        }
        (Some(_), End::Status(answer @ (404 | 410))) => {
            let message = format!("the row at {place} leads to a URL that answers {answer}");
            return Some(Finding::new(RuleId::MAP_TARGET_BROKEN, message).with_culprit(place));
        }
        (Some(&(first, _)), _) if is_permanent(first) == is_permanent(status) => return None,
        (Some((first, _)), _) => format!("redirects with {first}"),
    };
    let wanted = targets.first().map_or(status.to_string(), |to| format!("{status} to {to}"));
    let message = format!("this URL {fault}, but the row at {place} says {wanted}");
    Some(Finding::new(RULE.id, mask(&message)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_applied_if_its_source_leads_to_a_working_target() {
        const NEW: &str = "https://a.test/new";
        let (ignored, broken) = (Some(RULE.id), Some(RuleId::MAP_TARGET_BROKEN));
        for (hops, end, is_for_missing, rule) in [
            (vec![(301, NEW)], 200, false, None),
            (vec![(308, "https://a.test/old/"), (301, NEW)], 200, false, None),
            (vec![], 200, true, None),
            (vec![], 200, false, ignored),
            (vec![], 404, true, ignored),
            (vec![(302, NEW)], 200, false, ignored),
            (vec![(301, "https://a.test/")], 200, false, ignored),
            (vec![(301, NEW)], 404, false, broken),
        ] {
            let (end, referrers) = (End::Status(end), (Vec::new(), 0));
            let route = &Route { hops, end, in_sitemap: false, is_linked: false, referrers };
            let targets = &[NEW.to_owned()];
            let row = TriedRow { place: "map.csv:2", status: 301, targets, is_for_missing, route };
            assert_eq!(check(&row).map(|it| it.rule), rule, "{:?}", route.hops);
        }
    }
}

//! Redirects that never end, mostly because the origin undoes what the policy does.

use super::route::{End, Route, Rule};
use crate::engine::finding::{Finding, RuleId};
use crate::engine::policy::{Located, RowRef};
use crate::engine::privacy::mask;
use crate::engine::url::percent::same_but_for_hex_case;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::ORIGIN_REDIRECT_LOOP,
    check,
    remedy: "Make the origin's own address and slash settings agree with the policy, and have it trust X-Forwarded-Proto.",
};

fn check(route: &Route<'_>) -> Option<String> {
    (route.end == End::Circle).then(|| format!("redirects without end: {}", route.describe()))
}

/// The origin redirects `asked` to `next`, which the policy, or a row of its map, redirects back.
pub(crate) fn undone(asked: &Located, next: &Located, by_map: bool) -> Finding {
    let cause = if by_map {
        "the redirect map moves the origin's target here; remove that row, or the origin's own redirect"
    } else if asked.authority != next.authority {
        "the origin believes in another host; make its own address (in WordPress, WP_HOME) agree with `site.url`"
    } else if asked.path.ends_with('/') != next.path.ends_with('/') {
        "they disagree on the trailing slash; change `path.trailing_slash`, or add a rule for this path"
    } else if asked.path != next.path && same_but_for_hex_case(&asked.path, &next.path) {
        "they disagree on the case of escapes; set `path.hex_case = \"lower\"`"
    } else if asked.path != next.path {
        "they disagree on the path; change the `[path]` step, or add a rule for this path"
    } else if asked.query != next.query {
        "the origin wants a parameter that `query.remove` takes away"
    } else {
        "the origin believes in another scheme; make its own address agree with `site.url`"
    };
    let target = next.target().url();
    loop_finding(
        format!(
            "the origin redirects this page to {}, which the policy sends back: {cause}",
            mask(&target)
        ),
        cause,
    )
}

/// The origin redirects `url` to that same URL.
pub(crate) fn to_itself(url: &Located) -> Finding {
    let cause = if url.https {
        "it probably ignores X-Forwarded-Proto and takes the request for http; make it trust that header (in wp-config.php, set $_SERVER['HTTPS'] from it)"
    } else {
        "it probably does not see the Host header, or has a faulty rewrite rule"
    };
    loop_finding(
        format!("the origin redirects this page to itself, so visitors cannot reach it: {cause}"),
        cause,
    )
}

/// The redirect map would send a request round and round, starting at `row`.
pub(crate) fn in_map(row: &RowRef) -> Finding {
    let cause = format!("the redirect map loops from {row}");
    let message = format!(
        "{cause}, so this URL went to the origin unmoved; `canonry explain` shows the rows to mend"
    );
    loop_finding(message, &cause)
}

/// The remedy for a loop with this culprit, where the usual one does not fit.
pub(crate) fn remedy(culprit: &str) -> Option<&'static str> {
    culprit.contains("redirect map").then_some("Narrow or remove the row of the redirect map.")
}

fn loop_finding(message: String, cause: &str) -> Finding {
    let culprit = cause.split(';').next().map(str::to_owned);
    Finding { culprit, ..Finding::new(RuleId::ORIGIN_REDIRECT_LOOP, message) }
}

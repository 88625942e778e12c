//! The policy's own rules, as regular expressions: which URLs are exempt, and how paths are spelled.

use super::losses::Losses;
use super::pcre::{ANY_QUERY, Subject, glob, literal, with_parameter};
use crate::engine::policy::rules::{Rule, Settings};
use crate::engine::policy::schema::{Dotted, Scope};
use crate::engine::policy::{Policy, TrailingSlash};
use crate::engine::url::path::segments;

/// How many runs of repeated slashes are merged in one redirect.
const MERGED_RUNS: usize = 3;

/// One change to a path. Its expression matches path and query, and has two groups.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Edit {
    pub(super) regex: String,
    /// What is put between the two groups.
    pub(super) between: &'static str,
}

/// The edits that some set of URLs gets.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Spelling {
    pub(super) edits: Vec<Edit>,
    /// A server adds the slash to a real folder's URL, so removing it there would loop.
    pub(super) removes_slash: bool,
}

impl Spelling {
    pub(super) fn of(settings: Settings<'_>, losses: &mut Losses) -> Self {
        if !settings.redirects_all() {
            return Self::default();
        }
        if settings.lowercase() {
            losses.setting("path.lowercase", "these rules cannot change letter case");
        }
        if !settings.remove.is_empty() {
            losses.setting("query.remove", "parameters are passed on as they are");
        }
        let edit = |before: &str, dropped: &str, between| Edit {
            regex: format!("({before}){dropped}([?#].*|)$"),
            between,
        };
        let merge = Edit { regex: "([^?#]*?)//+(.*)$".to_owned(), between: "/" };
        let mut edits = vec![merge; if *settings.merge_slashes { MERGED_RUNS } else { 0 }];
        edits.extend(
            settings.index_files().map(|it| edit("[^?#]*/", &literal(it, Subject::Escaped), "")),
        );
        edits.extend(match (settings.trailing_slash(), settings.dotted) {
            (TrailingSlash::Add, Dotted::File) => Some(edit("[^?#]*/[^/.?#]+", "", "/")),
            (TrailingSlash::Add, Dotted::Page) => Some(edit("[^?#]*[^/?#]", "", "/")),
            (TrailingSlash::Remove, _) => Some(edit("[^?#]*[^/?#]", "/+", "")),
            (TrailingSlash::Keep, _) => None,
        });
        Self { edits, removes_slash: settings.trailing_slash() == TrailingSlash::Remove }
    }
}

/// The expressions, in any case and without `^`, for the URLs whose rule says `redirect = scope`.
pub(super) fn exempt(policy: &Policy, scope: Scope) -> Vec<String> {
    let rules = policy.0.rules.list().iter().filter(|it| it.scope() == Some(scope));
    rules.flat_map(expressions).collect()
}

/// The expressions for the URLs that a rule matches.
pub(super) fn expressions(rule: &Rule) -> Vec<String> {
    let query = match rule.params.is_empty() {
        true => ANY_QUERY.to_owned(),
        false => with_parameter(&rule.params) + ".*",
    };
    let segment = |it: &str| match it {
        "**" => "(?:/[^?]*)?".to_owned(),
        _ => format!("/+{}", glob(it, "[^/?]*")),
    };
    let paths =
        rule.paths.iter().map(|it| String::from_iter(segments(it.as_str()).map(segment)) + "/*");
    let any_path = rule.paths.is_empty().then(|| "[^?]*".to_owned());
    // After `**`, matching repeated slashes again would only take longer.
    paths
        .chain(any_path)
        .map(|path| path.replace(")?/+", ")?/").replace(")?/*", ")?") + &query)
        .collect()
}

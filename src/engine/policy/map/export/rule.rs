//! One entry of a list in which the first match wins.

use std::borrow::Cow;

use http::StatusCode;

use super::losses::Losses;
use crate::engine::policy::map::follow::sample;
use crate::engine::policy::map::table::{Kind, RowView};
use crate::engine::policy::schema::Scope;
use crate::engine::policy::{Policy, QueryMode};
use crate::engine::url::host::www_twin;
use crate::engine::url::{query, split_fragment};

#[derive(Clone)]
pub(super) struct Rule<'a> {
    pub(super) id: u32,
    /// The row that it is made for. It gives the host and `when`.
    pub(super) row: RowView<'a>,
    pub(super) source: Source,
    pub(super) ignores_case: bool,
    /// The parameters that a request must have, and what the rule does with any others.
    pub(super) params: String,
    pub(super) others: Others,
    pub(super) answer: Answer,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Source {
    /// A readable path. With `any_slash`, it also matches with the other trailing slash.
    Page { path: String, any_slash: bool },
    /// A regular expression in Rust's syntax.
    Pattern(String),
}

/// What a rule does with the parameters that it does not name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Others {
    Kept,
    Dropped,
    /// The rule matches only if there are none.
    Refused,
    /// The pattern sees them.
    InPattern,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Answer {
    /// `to` is a whole URL. A character beyond ASCII in it stands for a captured group.
    Move {
        status: StatusCode,
        to: String,
    },
    Gone(StatusCode),
    /// No later rule applies.
    Stay,
}

impl Rule<'_> {
    /// A readable path and a query that it matches.
    pub(super) fn example<'s>(&'s self, policy: &'s Policy) -> (Cow<'s, str>, &'s str) {
        match (&self.source, policy.0.map.as_deref()) {
            (Source::Page { path, .. }, _) => (path.into(), &self.params),
            (_, map) => map.map(|map| sample(map, self.id)).unwrap_or_default(),
        }
    }

    /// The alias that it is limited to, with its `www` twin. Empty if it applies on every host.
    pub(super) fn hosts(&self, policy: &Policy) -> Vec<String> {
        let names = [self.row.host.to_owned()].into_iter().chain(www_twin(self.row.host));
        names.filter(|it| it != policy.host() && policy.owns_host(it)).collect()
    }

    /// Whether a `redirect = "host"` rule covers its source, so that it must come before that rule.
    pub(super) fn is_exempt(&self, policy: &Policy) -> bool {
        let (path, query) = self.example(policy);
        *policy.settings(&path, Some(query)).scope != Scope::All
    }

    /// Whether it must leave alone the pages that the home page shows for a parameter, as in `/?s=a`.
    pub(super) fn spares_content(&self, policy: &Policy) -> bool {
        let content = policy.settings("/", None).content;
        let is_home = match &self.source {
            Source::Page { path, .. } => path == "/" && self.row.traits.kind == Kind::Literal,
            Source::Pattern(_) => (policy.0.map.as_ref().and_then(|map| map.pattern(self.id)))
                .is_some_and(|it| it.is_bounded && it.regex.is_match("/")),
        };
        is_home
            && matches!(self.others, Others::Kept | Others::Dropped)
            && !content.is_empty()
            && !query::pieces(&self.params).any(|it| content.contains(&query::name(it)))
    }
}

/// No other system can leave out just those parameters that the target has too.
pub(super) fn note_merge(rule: &Rule<'_>, losses: &mut Losses) {
    let merges = rule.row.traits.options.query == QueryMode::Merge && rule.others == Others::Kept;
    if merges && split_fragment(rule.row.to).0.contains('?') {
        losses.part(
            rule.id,
            "a visitor's parameter is passed on even if the target has one of that name",
        );
    }
}

/// The same path with or without its trailing slash. The home page has no other form.
pub(super) fn other_slash(path: &str) -> Option<String> {
    let other = path.strip_suffix('/').map_or_else(|| [path, "/"].concat(), str::to_owned);
    Some(other).filter(|it| !it.is_empty())
}

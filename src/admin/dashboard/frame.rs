//! What every page knows: the request's parameters, the sites and the time.

use url::form_urlencoded;

use crate::finding::{RuleId, Severity};
use crate::policy::Policy;
use crate::report::text::counted;
use crate::store::{Filter, State, Timestamp};

pub(super) const ICON: &str = include_str!("templates/icon.svg");

/// The navigation bar's paths and names.
pub(super) const SECTIONS: [(&str, &str); 4] = [
    ("", "Overview"),
    ("findings", "Findings"),
    ("redirects", "Redirects"),
    ("explain", "Explain"),
];

/// Far below the longest pattern that SQLite accepts, even once escaped.
const MAX_SEARCH_BYTES: usize = 2048;

pub(super) struct Frame<'a> {
    /// The request's path, without its slash.
    pub(super) path: &'a str,
    pub(super) params: &'a Params,
    pub(super) policies: &'a [Policy],
    pub(super) now: Timestamp,
}

impl Frame<'_> {
    pub(super) fn is_at(&self, path: &str) -> bool {
        self.path == path
    }

    /// The choices of site, as values and labels.
    pub(super) fn sites(&self) -> impl Iterator<Item = (&str, &str)> {
        let sites = self.policies.iter().map(|policy| (policy.origin(), policy.origin()));
        std::iter::once(("", "All sites")).chain(sites)
    }

    /// The sites being shown, in words.
    pub(super) fn scope(&self) -> String {
        match (self.params.get("site"), self.policies) {
            ("", [only]) => only.origin().to_owned(),
            ("", all) => counted(all.len() as u64, "site"),
            (chosen, _) => chosen.to_owned(),
        }
    }

    /// Whether every site being shown is in a dry run.
    pub(super) fn is_dry_run(&self) -> bool {
        let chosen = self.params.get("site");
        let shown = self.policies.iter().filter(|it| chosen.is_empty() || it.origin() == chosen);
        shown.map(Policy::is_dry_run).reduce(|all, this| all && this).unwrap_or(false)
    }
}

/// A request's query. An empty value is the same as none.
pub(super) struct Params(Vec<(String, String)>);

impl Params {
    pub(super) fn parse(query: &str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    pub(super) fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub(super) fn filter(&self) -> Filter {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let search = self.get("q").trim();
        Filter {
            sites: given(self.get("site")).into_iter().collect(),
            rules: RuleId::from_name(self.get("rule")).into_iter().collect(),
            severity: Severity::from_name(self.get("severity")),
            state: match self.get("state") {
                "resolved" => State::Resolved,
                "any" => State::Any,
                _ => State::Open,
            },
            search: given(&search[..search.floor_char_boundary(MAX_SEARCH_BYTES)]),
            culprit: given(self.get("culprit")),
            ..Filter::default()
        }
    }

    /// The link to a section, for the same site.
    pub(super) fn section(&self, path: &str) -> String {
        link(path, [("site", self.get("site"))])
    }

    /// The link to the findings of one rule, and of one culprit if given.
    pub(super) fn findings_of(&self, rule: &str, culprit: Option<&str>) -> String {
        let culprit = culprit.unwrap_or_default();
        link("findings", [("site", self.get("site")), ("rule", rule), ("culprit", culprit)])
    }

    /// The link to the same findings from another offset.
    pub(super) fn findings_from(&self, offset: u32) -> String {
        let others = self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let offset = offset.to_string();
        link("findings", others.filter(|&(name, _)| name != "from").chain([("from", &*offset)]))
    }
}

fn link<'a>(path: &str, params: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = params.into_iter().filter(|(_, value)| !value.is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish().as_str() {
        "" => format!("./{path}"),
        query => format!("./{path}?{query}"),
    }
}

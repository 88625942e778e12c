//! A request's parameters: the filter that they state, and links that keep them.

use url::form_urlencoded;

use crate::config::RuleName;
use crate::engine::finding::Severity;
use crate::monitor::report::choose_sites;
use crate::monitor::store::{Filter, Order, Settings, State, agent_named};

const MAX_SEARCH_BYTES: usize = 2048;
/// These say where in a list one is, what just happened, or what a form holds. A link to a changed list drops them.
const PASSING: &str = "from after before start checked skipped failed done \
    token back do confirmed row to status when query match";

/// A query or a form. An empty value is the same as none.
#[derive(Clone, Default)]
pub(super) struct Params(pub(super) Vec<(String, String)>);

impl Params {
    pub(super) fn parse(query: &[u8]) -> Self {
        Self(form_urlencoded::parse(query).into_owned().collect())
    }

    pub(super) fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub(super) fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Whether the parameter is there, even if it is empty.
    pub(super) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(key, _)| key == name)
    }

    /// The position of a list's first row that is shown.
    pub(super) fn start(&self) -> usize {
        self.get("start").parse().unwrap_or(0)
    }

    /// The screen to return to after an action, if it is one of the dashboard's.
    pub(super) fn back(&self) -> Option<&str> {
        let is_plain = |it: &str| it.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        Some(self.get("back")).filter(|it| it.starts_with("./") && is_plain(it))
    }

    fn given(&self, name: &str) -> Option<&str> {
        Some(self.get(name)).filter(|value| !value.trim().is_empty())
    }

    /// Refuses a value that it does not know, since a list that ignored it would mislead.
    pub(super) fn filter(
        &self,
        settings: &Settings,
        stored_sites: Vec<String>,
    ) -> Result<Filter, String> {
        let sites = settings.policies.keys().cloned().chain(stored_sites).collect();
        let severity = |name| {
            Severity::from_name(name).ok_or(format!("{name:?} is not info, low, medium or high"))
        };
        let incident =
            |id: &str| id.parse().map_err(|_| format!("{id:?} is not an incident's number"));
        let (state, ignored) = match self.get("state").to_ascii_lowercase().as_str() {
            "" | "open" => (State::Open, false),
            "resolved" => (State::Resolved, false),
            "any" => (State::Any, false),
            "ignored" => (State::Open, true),
            other => return Err(format!("{other:?} is not open, resolved, any or ignored")),
        };
        let search = self.given("q").map(str::trim);
        let rule = self.given("rule").map(str::parse).transpose()?;
        Ok(Filter {
            sites: choose_sites(&Vec::from_iter(self.given("site").map(str::to_owned)), sites)?,
            rules: rule.map(|RuleName(rule)| rule).into_iter().collect(),
            severity: self.given("severity").map(severity).transpose()?,
            state,
            search: search
                .map(|text| text[..text.floor_char_boundary(MAX_SEARCH_BYTES)].to_owned()),
            culprit: self.given("culprit").map(str::to_owned),
            incident: self.given("incident").map(incident).transpose()?,
            without_followers: self.get("only") == "pages",
            agent: self.given("agent").map(agent_named).transpose()?,
            ignores: settings.ignores.clone(),
            ignored,
            order: Order::named(self.get("sort")),
            ..Filter::default()
        })
    }

    /// The link to a screen, for the same site.
    pub(super) fn section(&self, path: &str) -> String {
        link(path, [("site", self.get("site"))])
    }

    /// The parameters that choose a list, apart from `name`.
    pub(super) fn apart_from(&self, name: &str) -> Vec<(&str, &str)> {
        let all = self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        all.filter(|(key, value)| {
            *key != name && !PASSING.split(' ').any(|it| it == *key) && !value.is_empty()
        })
        .collect()
    }

    /// The link to `path` with these parameters, and one set to `value`.
    pub(super) fn with(&self, path: &str, name: &str, value: &str) -> String {
        link(path, self.apart_from(name).into_iter().chain([(name, value)]))
    }

    /// The link to `path` with these parameters, and some of those that a link drops.
    pub(super) fn with_all(&self, path: &str, passing: &[(&str, &str)]) -> String {
        link(path, self.apart_from("").into_iter().chain(passing.iter().copied()))
    }
}

pub(super) fn link<'a>(path: &str, params: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = params.into_iter().filter(|(_, value)| !value.is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish().as_str() {
        "" => format!("./{path}"),
        query => format!("./{path}?{query}"),
    }
}

//! What every screen knows: the request's parameters, the sites and the time.

use super::params::Params;
use super::recheck;
use crate::config::Config;
use crate::engine::policy::Policy;
use crate::monitor::report::{View, text};
use crate::monitor::store::{Filter, Settings, State, Timestamp};

pub(super) const ICON: &str = include_str!("templates/icon.svg");

/// The navigation bar's paths and names.
pub(super) const SECTIONS: [(&str, &str); 5] = [
    ("", "Incidents"),
    ("findings", "Findings"),
    ("not-found", "Not found"),
    ("redirects", "Redirects"),
    ("explain", "Explain"),
];

pub(super) struct Frame<'a> {
    /// The request's path, without its slash.
    pub(super) path: &'a str,
    pub(super) params: &'a Params,
    /// What the parameters mean. The controls show this, so that they agree with the rows.
    pub(super) filter: Filter,
    pub(super) policies: Vec<Policy>,
    pub(super) settings: Settings,
    /// Why new findings are not being stored.
    pub(super) trouble: Option<String>,
    pub(super) view: View,
}

impl<'a> Frame<'a> {
    pub(super) fn new(
        config: &Config,
        path: &'a str,
        params: &'a Params,
        trouble: Option<String>,
    ) -> Self {
        Self {
            path,
            params,
            filter: Filter::default(),
            policies: config.sites.iter().map(|site| site.policy.clone()).collect(),
            settings: Settings::of(config),
            trouble,
            view: View { now: Timestamp::now(), is_live: true },
        }
    }

    pub(super) fn is_at(&self, path: &str) -> bool {
        self.path == path
    }

    /// The chosen site's origin, or nothing.
    pub(super) fn site(&self) -> &str {
        self.filter.sites.first().map_or("", String::as_str)
    }

    /// The choices of site, as values and labels. Empty if there is nothing to choose.
    pub(super) fn sites(&self) -> Vec<(String, String)> {
        let mut origins: Vec<_> = self.policies.iter().map(Policy::origin).collect();
        if !self.site().is_empty() && !origins.contains(&self.site()) {
            origins.push(self.site());
        }
        if origins.len() < 2 {
            return Vec::new();
        }
        let label = |origin: &str| text::shown(origin).trim_start_matches("https://").to_owned();
        let sites = origins.into_iter().map(|origin| (origin.to_owned(), label(origin)));
        [(String::new(), "All sites".to_owned())].into_iter().chain(sites).collect()
    }

    pub(super) fn states(&self) -> [(&str, &str); 4] {
        [("", "Open"), ("resolved", "Resolved"), ("any", "Any"), ("ignored", "Ignored")]
    }

    pub(super) fn state(&self) -> &str {
        match self.filter.state {
            _ if self.filter.ignored => "ignored",
            State::Open => "",
            State::Resolved => "resolved",
            State::Any => "any",
        }
    }

    /// The sites being shown, in words.
    pub(super) fn scope(&self) -> String {
        match (self.site(), &self.policies[..]) {
            ("", [only]) => text::shown(only.origin()),
            ("", all) => text::counted(all.len() as u64, "site"),
            (chosen, _) => text::shown(chosen),
        }
    }

    /// Whether every site being shown is in a dry run.
    pub(super) fn is_dry_run(&self) -> bool {
        let chosen = self.site();
        let shown = self.policies.iter().filter(|it| chosen.is_empty() || it.origin() == chosen);
        shown.map(Policy::is_dry_run).reduce(|all, this| all && this).unwrap_or(false)
    }

    /// What the search box in the bar keeps: on the findings, every other filter; elsewhere the site.
    pub(super) fn kept_by_search(&self) -> Vec<(&str, &str)> {
        let kept = self.params.apart_from("q").into_iter();
        kept.filter(|(name, _)| self.is_at("findings") || *name == "site").collect()
    }

    /// The link to this screen, for "Check again" to return to.
    pub(super) fn here(&self) -> String {
        self.params.with(self.path, "checked", "")
    }

    pub(super) fn form_token(&self) -> &str {
        recheck::token().unwrap_or_default()
    }

    /// What "Check again" has just done.
    pub(super) fn recheck_outcome(&self) -> Option<String> {
        recheck::outcome(self.params)
    }
}

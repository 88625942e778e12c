//! What every screen knows: the request's parameters, the sites and the time.

use std::path::Path;

use http::StatusCode;

use super::form;
use super::params::Params;
use super::recheck::{self, Progress};
use super::response::Refusal;
use crate::config::edits::{History, Record};
use crate::config::{Config, SiteConfig};
use crate::engine::policy::Policy;
use crate::monitor::report::{View, text};
use crate::monitor::store::{Filter, Reader, Settings, State, Timestamp};
use crate::proxy::Sites;

pub(super) const ICON: &str = include_str!("templates/icon.svg");

pub(super) const EDITS_ARE_OFF: &str =
    "the dashboard can only read; to let it make changes, set `edits` and a token under [admin]";

/// The navigation bar: each section's name, and the paths of its screens.
const SECTIONS: [(&str, &[&str]); 7] = [
    ("Incidents", &[""]),
    ("Findings", &["findings"]),
    ("Not found", &["not-found"]),
    ("Map", &["map", "moves", "import", "review"]),
    ("Redirects", &["redirects"]),
    ("History", &["history", "dismissed"]),
    ("Explain", &["explain"]),
];

pub(super) struct Frame<'a> {
    pub(super) proxy: &'a Sites,
    pub(super) config: &'a Config,
    /// The request's path, without its slash.
    pub(super) path: &'a str,
    pub(super) params: &'a Params,
    /// What the parameters mean. The controls show this, so that they agree with the rows.
    pub(super) filter: Filter,
    pub(super) settings: Settings,
    /// Why new findings are not being stored.
    pub(super) trouble: Option<String>,
    pub(super) view: View,
    pub(super) form_token: String,
}

impl<'a> Frame<'a> {
    pub(super) fn new(
        proxy: &'a Sites,
        path: &'a str,
        params: &'a Params,
        trouble: Option<String>,
    ) -> Self {
        let config = &proxy.config;
        Self {
            proxy,
            config,
            form_token: form::token(config).unwrap_or_default(),
            path,
            params,
            filter: Filter::default(),
            settings: Settings::of(config),
            trouble,
            view: View { now: Timestamp::now(), is_live: true },
        }
    }

    /// Works out the filter that the parameters state.
    pub(super) fn choose(&mut self, reader: &Reader) -> Result<(), Refusal> {
        let site = self.params.get("site");
        let is_known = site.is_empty() || self.settings.policies.contains_key(site);
        let stored = if is_known { Vec::new() } else { reader.sites()? };
        let filter = self.params.filter(&self.settings, stored);
        self.filter = filter.map_err(|cause| Refusal::new(StatusCode::BAD_REQUEST, cause))?;
        Ok(())
    }

    /// Each section's name and link, and whether this screen is in it.
    pub(super) fn sections(&self) -> impl Iterator<Item = (&'static str, String, bool)> {
        let shown = SECTIONS.into_iter().filter(|(name, _)| *name != "History" || self.can_edit());
        shown.map(|(name, paths)| (name, self.params.section(paths[0]), paths.contains(&self.path)))
    }

    pub(super) fn can_edit(&self) -> bool {
        self.config.takes_edits()
    }

    pub(super) fn edits_folder(&self) -> Result<&'a Path, Refusal> {
        let folder = self.config.edits.as_deref().filter(|_| self.can_edit());
        folder.ok_or_else(|| Refusal::new(StatusCode::FORBIDDEN, EDITS_ARE_OFF))
    }

    pub(super) fn shows(&self, origin: &str) -> bool {
        self.site().is_empty() || self.site() == origin
    }

    pub(super) fn shown_sites(&self) -> impl Iterator<Item = &'a SiteConfig> {
        self.config.sites.iter().filter(|site| self.shows(site.policy.origin()))
    }

    /// The site that a path alone is on: the chosen one, or else the first.
    pub(super) fn home(&self) -> &'a Policy {
        &self.shown_sites().next().unwrap_or(&self.config.sites[0]).policy
    }

    /// The site that is chosen, or the only one.
    pub(super) fn one_site(&self) -> Result<&'a SiteConfig, Refusal> {
        let mut sites = self.shown_sites();
        sites
            .next()
            .filter(|_| sites.next().is_none())
            .ok_or_else(|| Refusal::invalid("choose a site"))
    }

    /// The choices of site for a form that needs one.
    pub(super) fn single_sites(&self) -> Vec<(String, String)> {
        let mut sites = self.sites();
        sites.iter_mut().take(1).for_each(|(_, label)| *label = "Choose…".to_owned());
        sites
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
        let mut origins: Vec<_> = self.config.sites.iter().map(|it| it.policy.origin()).collect();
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
        match (self.site(), &self.config.sites[..]) {
            ("", [only]) => text::shown(only.policy.origin()),
            ("", all) => text::counted(all.len() as u64, "site"),
            (chosen, _) => text::shown(chosen),
        }
    }

    /// Whether every site being shown is in a dry run.
    pub(super) fn is_dry_run(&self) -> bool {
        let dry_runs = self.shown_sites().map(|site| site.policy.is_dry_run());
        self.config.is_proxy && dry_runs.reduce(|all, this| all && this).unwrap_or(false)
    }

    /// What the search box in the bar keeps: on the findings, every other filter; elsewhere the site.
    pub(super) fn kept_by_search(&self) -> Vec<(&str, &str)> {
        let kept = self.params.apart_from("q").into_iter();
        kept.filter(|(name, _)| self.is_at("findings") || *name == "site").collect()
    }

    /// The link to this screen and this page of its list, for an action to return to.
    pub(super) fn here(&self) -> String {
        let place = ["start", "after", "before"].map(|name| (name, self.params.get(name)));
        self.params.with_all(self.path, &place)
    }

    /// The link to this screen with one parameter changed.
    pub(super) fn link_with(&self, name: &str, value: &str) -> String {
        self.params.with(self.path, name, value)
    }

    /// The link that sorts the list by a column, or turns it round if it is so sorted.
    pub(super) fn sort_link(&self, column: &str) -> String {
        let turn = if self.params.get("sort") == column { "-" } else { "" };
        self.link_with("sort", &[turn, column].concat())
    }

    /// The value of `aria-sort` for a column. Counts and times start with the greatest.
    pub(super) fn sort_state(&self, column: &str) -> &'static str {
        let sort = self.params.get("sort");
        match (sort.trim_start_matches('-') == column, sort.starts_with('-') == (column == "url")) {
            (false, _) => "none",
            (true, true) => "descending",
            (true, false) => "ascending",
        }
    }

    /// The action that the browser has just come back from.
    pub(super) fn just_done(&self) -> Option<Record> {
        History(self.edits_folder().ok()?).record(self.params.get("done").parse().ok()?)
    }

    /// Why some files in the folder of edits are not in use.
    pub(super) fn faults(&self) -> impl Iterator<Item = &'a str> {
        self.shown_sites().filter_map(SiteConfig::edits_fault).take(5)
    }

    /// Whether one of the dashboard's own entries ignores a finding.
    pub(super) fn can_restore(&self, page: &str, rule: &str, culprit: Option<&str>) -> bool {
        let entry = self.config.ignores.of_finding(page, rule, culprit);
        self.can_edit() && entry.is_some_and(|it| it.lines.is_some())
    }

    /// What "Check again" has just done.
    pub(super) fn check(&self) -> Option<Progress> {
        recheck::progress(self.params)
    }
}

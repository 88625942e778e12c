//! What the store needs to know of the configuration.

use std::collections::{HashMap, HashSet};

use url::Url;

use crate::config::{Config, Ignores};
use crate::engine::finding::Severity;
use crate::engine::policy::{HtmlMode, Policy, Target, Verdict};
use crate::engine::privacy::is_masked;
use crate::engine::rules::site::Seen;
use crate::engine::url::key;

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    /// Each site's policy, by its origin.
    pub(crate) policies: HashMap<String, Policy>,
    pub(crate) ignores: Ignores,
    /// `findings.max_pages`. With `None`, no table has a cap.
    pub(crate) max_pages: Option<u64>,
    /// Each receiver's stable name, and the least severity that it wants. `None` keeps the stored
    /// receivers.
    pub(crate) receivers: Option<Vec<(String, Severity)>>,
    /// Whether each URL is asked for only once, as in `audit`. Every answer then counts at once.
    pub(crate) is_single_look: bool,
}

/// What a change of the settings has made out of date in the database.
pub(super) enum Outdated {
    /// The file is new to this process.
    Everything,
    /// The findings of these sites, and perhaps which findings are ignored.
    Part { sites: HashSet<String>, has_new_ignores: bool },
}

impl Outdated {
    pub(super) fn nothing() -> Self {
        Self::Part { sites: HashSet::new(), has_new_ignores: false }
    }

    /// Adds what differs. An edit in the dashboard leaves the policies of the other sites as they are.
    pub(super) fn add_changes(&mut self, old: &Settings, new: &Settings) {
        let Self::Part { sites, has_new_ignores } = self else { return };
        let has_changed = |site: &&String| {
            let both = old.policies.get(*site).zip(new.policies.get(*site));
            both.is_none_or(|(old, new)| !old.is_clone_of(new))
        };
        sites.extend(old.policies.keys().chain(new.policies.keys()).filter(has_changed).cloned());
        *has_new_ignores |= !old.ignores.has_entries_of(&new.ignores);
    }
}

impl Settings {
    pub(crate) fn of(config: &Config) -> Self {
        let policies = config.sites.iter().map(|site| &site.policy);
        Self {
            policies: policies.map(|policy| (policy.origin().to_owned(), policy.clone())).collect(),
            ignores: config.ignores.clone(),
            max_pages: Some(config.findings.max_pages),
            ..Self::default()
        }
    }

    /// With the receivers of alerts. Only a command that sends alerts sets those, because others may
    /// be run with another policy file.
    pub(crate) fn with_alerts(config: &Config) -> Self {
        let receivers = config.alerts.iter().map(|it| (it.id.clone(), it.severity));
        Self { receivers: Some(receivers.collect()), ..Self::of(config) }
    }

    /// The redirect, 404 or 410 that the policy of `site` has for one of its own URLs, also in a
    /// dry run. A redirect that changes only the case of escapes does not count.
    pub(super) fn policy_answer(&self, site: &str, url: &str) -> Option<Seen> {
        // An audit asks for every URL, and so knows what visitors really get.
        let policy = (!self.is_single_look).then(|| self.owner(site, url))??;
        let (status, location) = match policy.judge(Target::parse(url).ok()?) {
            Verdict::Redirect(it) => (it.status, Some(key(&it.location))),
            Verdict::Gone { status, .. } => (status, None),
            _ => return None,
        };
        let moves = location.as_ref().is_none_or(|to| *to != key(url));
        moves.then(|| Seen { status: status.as_u16(), location, ..Seen::default() })
    }

    /// The policy of `site`, if the URL is one of its own.
    pub(super) fn owner(&self, site: &str, url: &str) -> Option<&Policy> {
        self.policies.get(site).filter(|it| Url::parse(url).is_ok_and(|url| it.owns(&url)))
    }

    /// Whether the proxy answers for a URL that the origin does not have.
    pub(super) fn covers(&self, site: &str, url: &str) -> bool {
        let policy = self.owner(site, url).filter(|it| !it.is_dry_run());
        let fallback = || policy?.if_missing(Target::parse(url).ok()?);
        self.is_answered(site, url) || fallback().is_some()
    }

    /// Whether the visitors of `site` are redirected by learned moves.
    pub(super) fn applies_moves(&self, site: &str) -> bool {
        self.policies.get(site).is_some_and(Policy::applies_moves)
    }

    /// Whether the proxy answers a URL itself, so that the origin is not asked for it.
    pub(super) fn is_answered(&self, site: &str, url: &str) -> bool {
        self.policies.get(site).is_some_and(|it| !it.is_dry_run())
            && self.policy_answer(site, url).is_some()
    }

    /// Whether a URL that was not found has since been dealt with, so that it can leave the list.
    pub(super) fn covers_missing(&self, site: &str, url: &str) -> bool {
        let has_own_row = |policy: &Policy| {
            let fallback = Target::parse(url).ok().and_then(|target| policy.if_missing(target));
            !policy.is_dry_run() && fallback.is_some_and(|it| it.is_literal)
        };
        // A row that was copied from a masked URL matches the mask, but none of the real URLs.
        let is_copy = || {
            self.policies.get(site).is_some_and(|policy| {
                policy
                    .rows_taken(url)
                    .first()
                    .is_some_and(|&row| policy.row_texts(row).into_iter().take(3).any(is_masked))
            })
        };
        (self.is_answered(site, url) || self.policies.get(site).is_some_and(has_own_row))
            && !is_copy()
    }

    /// Whether the policy of `site` lets the proxy check this page.
    pub(super) fn is_checked(&self, site: &str, url: &str) -> bool {
        let known = self.policies.get(site).zip(Url::parse(url).ok());
        known.is_none_or(|(policy, url)| {
            policy.settings(url.path(), url.query()).html_mode() != HtmlMode::Off
        })
    }

    /// Whether a URL has a parameter that the policy of `site` knows to select content, as `?p=7`.
    pub(super) fn selects_content(&self, site: &str, url: &str) -> bool {
        self.policies.get(site).zip(Url::parse(url).ok()).is_some_and(|(policy, url)| {
            let settings = policy.settings(url.path(), url.query());
            url.query_pairs().any(|(name, _)| settings.is_content(&name))
        })
    }
}

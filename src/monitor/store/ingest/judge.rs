//! Applies the rules about several URLs to what is stored.

use rusqlite::{Result, params};

use super::findings::Open;
use super::pages::{STALE, Stored};
use super::transaction::{Ingest, Page};
use crate::engine::finding::Finding;
use crate::engine::privacy::is_masked;
use crate::engine::rules::site::{
    End, LISTED_NOINDEX, Relations, Route, Seen, hreflang_culprit, is_success, robots_unavailable,
};
use crate::engine::rules::{check_relations, check_route, check_target};
use crate::engine::url::query;
use crate::monitor::store::batch::Source;
use crate::monitor::store::timestamp::Timestamp;

/// How many pages are judged again when a URL that they name changes. The rest follow as served.
const MAX_DEPENDENTS: i64 = 5000;

#[derive(Default)]
struct Verdict {
    findings: Vec<Finding>,
    /// Culprits that cannot be judged now, as when a row was evicted. Their findings stand.
    unknown: Vec<String>,
}

impl Ingest<'_> {
    /// Brings a page's findings from stored facts up to date, counting `views` more of each.
    pub(super) fn judge(&mut self, page: &Page, views: i64) -> Result<()> {
        for (finding, is_new) in self.resolve_outdated(page)? {
            self.raise(page, finding, views.max(is_new.into()))?;
        }
        self.weigh(page.id)
    }

    /// The same, when only the policy has changed. A finding that still holds was not seen again.
    pub(super) fn judge_anew(&mut self, page: &Page) -> Result<()> {
        for (finding, _) in self.resolve_outdated(page)?.into_iter().filter(|(_, is_new)| *is_new) {
            self.raise(page, finding, 1)?;
        }
        self.weigh(page.id)
    }

    /// Returns the findings that hold, each with whether it is new.
    fn resolve_outdated(&mut self, page: &Page) -> Result<Vec<(Finding, bool)>> {
        let before = self.open(page, Source::Facts)?;
        let Verdict { mut findings, unknown } = self.verdict(page, &before)?;
        if !findings.is_empty() {
            // The page check raises CANONICAL-REDIRECTS too, and its finding says more.
            let own = self.open(page, Source::Page)?;
            findings.retain(|it| own.iter().all(|own| own.rule != it.rule.name()));
        }
        let ending = self.newly_gone.get(&page.id).copied().unwrap_or(self.ending);
        for open in &before {
            if !findings.iter().any(|it| open.is(it)) && !unknown.contains(&open.culprit) {
                self.resolve(open.id, ending)?;
            }
        }
        let with_news = |finding| {
            let is_new = !before.iter().any(|open| open.is(&finding));
            (finding, is_new)
        };
        Ok(findings.into_iter().map(with_news).collect())
    }

    fn raise(&mut self, page: &Page, finding: Finding, times: i64) -> Result<()> {
        self.store(page, &finding, Source::Facts, times, None)?;
        self.found.extend((times > 0).then(|| (page.url.clone(), finding, times.unsigned_abs())));
        Ok(())
    }

    /// Judges the pages that name this one as their canonical or as an alternate.
    pub(super) fn judge_dependents(&mut self, target: &Page) -> Result<()> {
        let clause = "id IN (SELECT id FROM pages WHERE canonical = ?1
                             UNION ALL SELECT page FROM alternates WHERE target = ?1 LIMIT ?2)
                      AND id <> ?3";
        let dependents =
            self.pages_where(clause, params![target.key, MAX_DEPENDENTS, target.id])?;
        dependents.iter().try_for_each(|page| self.judge(page, 0))
    }

    fn verdict(&self, page: &Page, open: &[Open]) -> Result<Verdict> {
        let mut verdict = Verdict::default();
        let Some(stored) = self.unmasked(&page.key)? else { return Ok(verdict) };
        let own = &stored.seen;
        if robots_unavailable::is_robots_txt(&page.site, &page.key) {
            verdict.findings.extend(robots_unavailable::check(own.status));
        }
        if let Some(target) = &own.canonical {
            let seen = match self.settings.policy_answer(&page.site, target) {
                None => (self.reliable(&page.site, target)?)
                    .filter(|it| !is_outdated_variant(&page.key, &stored, target, it))
                    .map(|it| it.seen),
                answer => answer,
            };
            match seen {
                Some(seen) => {
                    verdict.findings.extend(check_target(&page.key, own.noindex, target, &seen))
                }
                None => verdict.unknown.push(target.clone()),
            }
        }

        let mut alternates = Vec::new();
        let sql = "SELECT code, target, since FROM alternates WHERE page = ? ORDER BY code, target";
        for (code, target, since) in self.all::<(String, String, Timestamp)>(sql, [page.id])? {
            match self.answer_of(&page.site, &target, since)? {
                Some(seen) => alternates.push((code, target, seen)),
                None => verdict.unknown.push(hreflang_culprit(&code)),
            }
        }
        // A rule names one alternate. If a second breaks, the first must not pass for mended.
        alternates
            .sort_by_key(|(code, ..)| open.iter().all(|it| it.culprit != hreflang_culprit(code)));
        let sql = "SELECT since FROM listings WHERE target = ? ORDER BY since";
        let listed = match self.one(sql, [&page.key])? {
            Some((since,)) => {
                let seen = self.answer_of(&page.site, &page.key, since)?;
                verdict.unknown.extend(seen.is_none().then(|| LISTED_NOINDEX.to_owned()));
                seen
            }
            None => None,
        };
        verdict.findings.extend(check_relations(&Relations {
            key: &page.key,
            own,
            alternates,
            in_sitemap: listed.as_ref().is_some_and(|it| is_success(it.status)),
            turned_noindex: stored.noindex_since.is_some(),
        }));
        if let Some(Seen { status, location: Some(location), .. }) = &listed {
            verdict.findings.extend(check_route(&Route {
                hops: vec![(*status, location)],
                end: End::Unknown,
                in_sitemap: true,
                is_linked: false,
                referrers: (Vec::new(), 0),
            }));
        }
        Ok(verdict)
    }

    /// A masked reference does not say which of the URLs that look alike is meant.
    fn unmasked(&self, key: &str) -> Result<Option<Stored>> {
        if is_masked(key) { Ok(None) } else { self.stored(key) }
    }

    /// How a URL answers that has been named since `named_at`, by the policy or else by the origin.
    fn answer_of(&self, site: &str, url: &str, named_at: Timestamp) -> Result<Option<Seen>> {
        if let Some(seen) = self.settings.policy_answer(site, url) {
            return Ok(Some(seen));
        }
        let fresh = self.reliable(site, url)?.filter(|it| named_at.since(it.last_seen) <= STALE);
        Ok(fresh.map(|it| it.seen))
    }

    /// What is stored of a URL, if it is sure enough to judge a reference to that URL by.
    fn reliable(&self, site: &str, key: &str) -> Result<Option<Stored>> {
        let stored = self.unmasked(key)?.filter(|it| it.seen.status != 0);
        match &stored {
            Some(it) if it.seen.noindex && self.is_hidden_with_site(site, it)? => Ok(None),
            _ => Ok(stored),
        }
    }
}

/// Whether `key` is its target with a query, and was last seen before that turned `noindex`. The two
/// are one page, so both have turned.
fn is_outdated_variant(key: &str, own: &Stored, target_key: &str, target: &Stored) -> bool {
    query::split(key).0 == query::split(target_key).0
        && target.noindex_since.is_some_and(|at| at > own.last_seen)
}

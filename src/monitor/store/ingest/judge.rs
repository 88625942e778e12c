//! Applies the rules about several URLs to what is stored.

use rusqlite::{Result, params};

use super::findings::Open;
use super::pages::STALE;
use super::stored::Stored;
use super::transaction::{Ingest, Page};
use crate::engine::finding::{Finding, RuleId};
use crate::engine::privacy::is_masked;
use crate::engine::rules::site::{
    InMap, LISTED_NOINDEX, Past, Relations, Seen, hreflang_culprit, robots_unavailable,
};
use crate::engine::rules::{check_relations, check_target, culprit_of_target};
use crate::engine::url::{path_of, query};
use crate::monitor::store::activity::Source;
use crate::monitor::store::ending::Ending;
use crate::monitor::store::timestamp::Timestamp;

/// How many pages are judged again at once when a URL that they name changes. The others are judged
/// when they are next served.
const MAX_DEPENDENTS: i64 = 5000;

#[derive(Default)]
struct Verdict {
    findings: Vec<Finding>,
    /// The culprits that cannot be judged now, for example because a row was evicted. Their
    /// findings stay open.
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

    /// Like `judge`, after a change of policy. A finding that still holds is not counted as seen
    /// again.
    pub(super) fn judge_anew(&mut self, page: &Page) -> Result<()> {
        for (finding, _) in self.resolve_outdated(page)?.into_iter().filter(|(_, is_new)| *is_new) {
            self.raise(page, finding, 1)?;
        }
        self.weigh(page.id)
    }

    /// Returns the findings that hold, each with whether it is new.
    fn resolve_outdated(&mut self, page: &Page) -> Result<Vec<(Finding, bool)>> {
        let Some(stored) = self.stored(&page.key)? else { return Ok(Vec::new()) };
        let map = self.in_map(page, &stored)?;
        self.renumber_row(page, &map)?;
        let before = self.open(page, Source::Facts)?;
        let Verdict { mut findings, unknown } = self.verdict(page, &stored, map, &before)?;
        if !findings.is_empty() {
            // The page check raises CANONICAL-REDIRECTS too, and its finding says more.
            let own = self.open(page, Source::Page)?;
            findings.retain(|it| own.iter().all(|own| own.rule != it.rule.name()));
        }
        let ending = self.newly_gone.get(&page.id).copied().unwrap_or(self.ending);
        for open in &before {
            if !findings.iter().any(|it| open.is(it)) && !unknown.contains(&open.culprit) {
                // A redirect or a change of the map is just what mends these.
                let is_mended = match RuleId::from_name(&open.rule) {
                    Some(RuleId::PAGE_LOST) => stored.memory.known_since.is_some(),
                    Some(RuleId::MAP_TARGET_BROKEN | RuleId::MAP_HIDES_PAGE) => true,
                    _ => false,
                };
                self.resolve(open.id, if is_mended { Ending::Fixed } else { ending })?;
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

    /// Resolves `NOINDEX-APPEARED` on `page?ref=…` and the like, once the page itself is indexable
    /// again. Nobody may ever ask for them again, and they would keep the incident open.
    pub(super) fn show_variants_again(&mut self, page: &Page) -> Result<()> {
        // `@` is the character after `?`, so this range is every key that starts with `page?`.
        let clause = "key > ?1 || '?' AND key < ?1 || '@' AND noindex_since IS NOT NULL
                      AND known_since IS NULL AND last_seen < ?2";
        for variant in self.pages_where(clause, (&page.key, self.now))? {
            let sql = "UPDATE pages SET noindex = 0, noindex_since = NULL, checked_at = NULL WHERE id = ?";
            self.execute(sql, [variant.id])?;
            self.judge(&variant, 0)?;
        }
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

    fn verdict(&self, page: &Page, stored: &Stored, map: InMap, open: &[Open]) -> Result<Verdict> {
        let mut verdict = Verdict::default();
        // No later visit may be able to resolve a finding on a masked URL, but an audit needs none.
        if is_masked(&page.key) && !self.settings.is_single_look {
            return Ok(verdict);
        }
        let own = &stored.seen;
        if robots_unavailable::is_robots_txt(&page.site, &page.key) {
            verdict.findings.extend(robots_unavailable::check(own.status));
        }
        if let Some(target) = own.canonical.as_ref().filter(|_| stored.checked_at.is_some()) {
            let seen = match self.settings.policy_answer(&page.site, target) {
                None => (self.reliable(&page.site, target)?)
                    .filter(|it| !is_outdated_variant(&page.key, stored, target, it))
                    .map(|it| it.seen),
                answer => answer,
            };
            match seen {
                Some(seen) => {
                    verdict.findings.extend(check_target(&page.key, own.noindex, target, &seen))
                }
                None => verdict.unknown.push(culprit_of_target(&page.key, target)),
            }
        }

        let mut alternates = Vec::new();
        let sql = "SELECT code, target, since FROM alternates WHERE page = ? AND ? ORDER BY 1, 2";
        let links: Vec<(String, String, Timestamp)> =
            self.all(sql, (page.id, stored.checked_at.is_some()))?;
        for (code, target, since) in links {
            match self.answer_of(&page.site, &target, since)? {
                Some(seen) => alternates.push((code, target, seen)),
                None => verdict.unknown.push(hreflang_culprit(&code)),
            }
        }
        // A rule reports only the first faulty alternate. Those with an open finding go first, so
        // that a second fault does not make the first look fixed.
        alternates
            .sort_by_key(|(code, ..)| open.iter().all(|it| it.culprit != hreflang_culprit(code)));
        let sql = "SELECT since FROM listings WHERE target = ? AND NOT rewritten ORDER BY since";
        let listed_since = self.value(sql, [&page.key])?;
        let listed = match listed_since {
            Some(since) => {
                let seen = self.answer_of(&page.site, &page.key, since)?;
                verdict.unknown.extend(seen.is_none().then(|| LISTED_NOINDEX.to_owned()));
                seen
            }
            None => None,
        };
        let memory = &stored.memory;
        // The origin's page no longer matters once the policy answers for its URL.
        let is_at_risk = memory.lost_at.is_some() || memory.blocked_by.is_some();
        let is_known = memory.known_since.is_some()
            && !(is_at_risk && self.settings.is_answered(&page.site, &page.url));
        let past = match self.settings.is_single_look {
            true => Past {
                blocked_by: listed_since.and(memory.blocked_by.as_deref()),
                ..Past::default()
            },
            false => Past {
                is_known,
                turned_noindex: stored.noindex_since.is_some(),
                blocked_by: memory.blocked_by.as_deref().filter(|_| is_known && memory.was_allowed),
            },
        };
        verdict.findings.extend(check_relations(&Relations {
            key: page.untagged_key(),
            own,
            alternates,
            listed: listed.as_ref(),
            past,
            map,
        }));
        Ok(verdict)
    }

    /// How a URL answers, by the policy or else by the origin. An answer from long before
    /// `named_at`, when another URL began to name it, does not count.
    pub(super) fn answer_of(
        &self,
        site: &str,
        url: &str,
        named_at: Timestamp,
    ) -> Result<Option<Seen>> {
        if let Some(seen) = self.settings.policy_answer(site, url) {
            return Ok(Some(seen));
        }
        let fresh = self.reliable(site, url)?.filter(|it| named_at.since(it.last_seen) <= STALE);
        Ok(fresh.map(|it| it.seen))
    }

    /// What is stored of a URL, if it is sure enough to judge a reference to that URL by.
    fn reliable(&self, site: &str, key: &str) -> Result<Option<Stored>> {
        // A masked reference does not say which of the URLs that look alike is meant.
        let stored = self.stored(key)?.filter(|it| it.seen.status != 0 && !is_masked(key));
        match &stored {
            Some(it) if it.seen.noindex && self.is_hidden_with_site(site, it)? => Ok(None),
            _ => Ok(stored),
        }
    }
}

/// Whether `key` is a variant of its target, as `/a/?ref=1` and `/a/comment-page-2/` are of `/a/`, and
/// was last seen before the target was hidden or lost. Both are one page, so `key` has changed too.
fn is_outdated_variant(key: &str, own: &Stored, target_key: &str, target: &Stored) -> bool {
    let (address, target_address) = (query::split(key).0, query::split(target_key).0);
    let is_below = path_of(target_key) != "/"
        && address.starts_with(target_address)
        && target_address.ends_with('/');
    (address == target_address || is_below)
        && target.noindex_since.or(target.memory.lost_at).is_some_and(|at| at > own.last_seen)
}

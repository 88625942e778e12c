//! Finds what the redirect map has to do with a URL, for the rules about the map.

use rusqlite::Result;

use super::stored::Stored;
use super::transaction::{Ingest, Page};
use crate::engine::finding::RuleId;
use crate::engine::policy::{Policy, Reason, Target, Verdict};
use crate::engine::privacy::is_masked;
use crate::engine::rules::site::InMap;
use crate::engine::url::key;
use crate::monitor::store::query::Move;
use crate::monitor::store::timestamp::Timestamp;

/// How many of the origin's redirects are followed from a row's target.
const MAX_HOPS: usize = 5;
/// How many URLs get a finding for one broken target. Anyone can make up more, by adding a query.
const MAX_SOURCES: i64 = 20;

impl Ingest<'_> {
    pub(super) fn in_map(&self, page: &Page, stored: &Stored) -> Result<InMap> {
        let (site, url) = (&page.site, &page.url);
        let is_lost = stored.memory.lost_at.is_some();
        let moved = is_lost.then(|| Move::of(self.db, url)).transpose()?.flatten();
        let covers_it = moved.as_ref().is_some_and(|it| it.active)
            || (is_lost && self.settings.covers(site, url));
        let moved_to = moved.map(|it| it.to);
        let policy = self.settings.policies.get(site).filter(|it| it.map_len() > 0);
        let Some((policy, target)) = policy.zip(Target::parse(url).ok()) else {
            return Ok(InMap { covers_it, moved_to, ..InMap::default() });
        };
        let is_listed = self.exists("SELECT 1 FROM listings WHERE target = ?", [&page.key])?;
        let hidden_by = match is_listed.then(|| policy.judge(target)) {
            Some(Verdict::Loop(_)) | None => None,
            Some(verdict) => verdict.row().map(ToString::to_string),
        };
        Ok(InMap {
            covers_it,
            moved_to,
            hidden_by,
            leads_to: self.leads_to(page, stored, policy, target)?,
        })
    }

    /// The row that has redirected visitors from a URL, where it ends, and how that answers.
    fn leads_to(
        &self,
        page: &Page,
        stored: &Stored,
        policy: &Policy,
        target: Target<'_>,
    ) -> Result<Option<(String, String, u16)>> {
        let sql = "SELECT target, first_seen, reason FROM redirects
                   WHERE url = ? AND NOT dry_run AND map_row IS NOT NULL AND target IS NOT NULL";
        let used: Option<(String, Timestamp, String)> = match &stored.seen.location {
            Some(location) if self.settings.is_single_look => {
                Some((location.clone(), self.now, Reason::Fold.name().to_owned()))
            }
            _ => self.one(sql, [&page.url])?,
        };
        let Some((sent_to, since, reason)) = used else { return Ok(None) };
        let verdict = match policy.judge(target) {
            verdict if verdict.row().is_some() => verdict,
            verdict => policy.if_missing(target).map_or(verdict, Verdict::from),
        };
        let (Some(row), Verdict::Redirect(redirect)) = (verdict.row(), &verdict) else {
            return Ok(None);
        };
        // The row may have been changed since it was used. But only a request shows where the fold leads.
        let mut end = key(&redirect.location);
        if reason.contains(Reason::Fold.name()) && self.stored(&end)?.is_none() {
            end = sent_to;
        }
        for _ in 0..MAX_HOPS {
            let Some(seen) = self.answer_of(&page.site, &end, since)? else { break };
            if let Some(next) = seen.location {
                end = next;
                continue;
            }
            let is_meant = self.settings.is_single_look
                || !policy.fills_in_target(target)
                || self.stored(&end)?.is_some_and(|it| it.memory.known_since.is_some());
            return Ok(is_meant.then(|| (row.to_string(), end, seen.status)));
        }
        Ok(None)
    }

    /// Judges the URLs that rows have redirected to `target`, if that is broken or was.
    pub(super) fn judge_sources(&mut self, target: &str) -> Result<()> {
        let sql = "SELECT site, url FROM redirects
                   WHERE target = ?1 AND NOT dry_run AND map_row IS NOT NULL ORDER BY first_seen, id LIMIT ?2";
        for (site, url) in self.all::<(String, String)>(sql, (target, MAX_SOURCES))? {
            let mut page = Page { id: 0, key: key(&url), site, url };
            match self.stored(&page.key)? {
                Some(stored) => page.id = stored.id,
                None if self.needs_finding(&page)? => {
                    page = self.page_row(&page.site, &page.key, &page.url)?
                }
                None => continue,
            }
            self.execute(
                "UPDATE pages SET last_seen = ? WHERE id = ? AND status = 0",
                (self.now, page.id),
            )?;
            self.judge(&page, 0)?;
        }
        Ok(())
    }

    /// Whether a redirected URL that has no row yet leads to an error.
    fn needs_finding(&self, page: &Page) -> Result<bool> {
        let policy = self.settings.policies.get(&page.site).filter(|_| !is_masked(&page.url));
        let Some((policy, target)) = policy.zip(Target::parse(&page.url).ok()) else {
            return Ok(false);
        };
        let end = self.leads_to(page, &Stored::default(), policy, target)?;
        Ok(end.is_some_and(|(.., status)| status >= 400))
    }

    /// Keeps a finding and its incident open when their row has only moved to another line.
    pub(super) fn renumber_row(&self, page: &Page, map: &InMap) -> Result<()> {
        let target_row = map.leads_to.as_ref().map(|(row, ..)| row);
        for (rule, row) in [
            (RuleId::MAP_TARGET_BROKEN, target_row),
            (RuleId::MAP_HIDES_PAGE, map.hidden_by.as_ref()),
        ] {
            let Some(row) = row else { continue };
            let sql = "UPDATE OR REPLACE findings SET culprit = ?1
                       WHERE page = ?2 AND rule = ?3 AND culprit <> ?1 AND resolved_at IS NULL RETURNING incident";
            for (incident,) in self.all::<(Option<i64>,)>(sql, (row, page.id, rule.name()))? {
                let sql = "UPDATE incidents SET culprit = ? WHERE id = ? AND rule = ?";
                self.execute(sql, (row, incident, rule.name()))?;
            }
        }
        Ok(())
    }
}

//! Opens, counts and resolves findings.

use std::time::Duration;

use rusqlite::{Result, params};

use super::pages::Update;
use super::transaction::{Ingest, Page, Ungrouped};
use crate::engine::finding::Finding;
use crate::monitor::store::activity::{Sighting, Source, UrlActivity};
use crate::monitor::store::batch::{clip, culprit_of};
use crate::monitor::store::database::Level;
use crate::monitor::store::ending::Ending;
use crate::monitor::store::timestamp::Timestamp;

/// A loop and the page check of the same response may be written in different batches. So a check
/// resolves a loop only if it comes this much later.
pub(in crate::monitor::store) const SAME_RESPONSE: Duration = Duration::from_secs(10);

/// How many resolved findings of one rule are kept for a page.
const MAX_PAST_CULPRITS: i64 = 10;
const MAX_MESSAGE_BYTES: usize = 2048;
const MAX_EXCERPT_PART_BYTES: usize = 1024;

/// An open finding's row.
pub(super) struct Open {
    pub(super) id: i64,
    pub(super) rule: String,
    pub(super) culprit: String,
    last_seen: Timestamp,
}

impl Open {
    pub(super) fn is(&self, finding: &Finding) -> bool {
        self.rule == finding.rule.name() && self.culprit == culprit_of(finding)
    }
}

impl Ingest<'_> {
    pub(super) fn update_findings(
        &mut self,
        activity: &UrlActivity,
        update: &Update,
    ) -> Result<()> {
        let Update { page, is_new, is_gone, ending, .. } = update;
        let holds = |it: &Sighting| it.current && !(*is_gone && it.source == Source::Page);
        let is_confirmed =
            |open: &Open| activity.sightings.iter().any(|it| holds(it) && open.is(&it.finding));
        if !is_new && ((activity.is_checked && activity.declared.is_some()) || *is_gone) {
            for fixed in self.open(page, Source::Page)?.iter().filter(|it| !is_confirmed(it)) {
                let mut current = activity.sightings.iter().filter(|it| holds(it));
                if let Some(new) = current.find(|it| it.finding.rule.name() == fixed.rule)
                    && self.respell(page, fixed.id, &new.finding)?
                {
                    continue;
                }
                self.resolve(fixed.id, *ending)?;
                self.resolve_variants(page, fixed, *ending)?;
            }
        }
        if !is_new && activity.last_status().is_some_and(|status| status < 500) {
            let another_response = self.now.minus(SAME_RESPONSE).max(self.started);
            // A redirect that no longer loops is what the fix of a loop looks like.
            let ending =
                if matches!(ending, Ending::Gone(400..)) { *ending } else { Ending::Fixed };
            for open in self.open(page, Source::Exchange)? {
                if open.last_seen < another_response && !is_confirmed(&open) {
                    self.resolve(open.id, ending)?;
                }
            }
        }
        if activity.is_concluded {
            for fixed in self.open(page, Source::Crawl)?.iter().filter(|it| !is_confirmed(it)) {
                self.resolve(fixed.id, Ending::Fixed)?;
            }
        }
        for it in &activity.sightings {
            self.store(page, &it.finding, it.source, it.count, (!holds(it)).then_some(*ending))?;
        }
        Ok(())
    }

    pub(super) fn open(&self, page: &Page, source: Source) -> Result<Vec<Open>> {
        let sql = "SELECT id, rule, culprit, last_seen FROM findings
                   WHERE page = ? AND source = ? AND resolved_at IS NULL";
        let rows = self.all(sql, (page.id, source as u8))?.into_iter();
        Ok(rows
            .map(|(id, rule, culprit, last_seen)| Open { id, rule, culprit, last_seen })
            .collect())
    }

    pub(super) fn resolve(&mut self, finding: i64, ending: Ending) -> Result<()> {
        let sql = "UPDATE findings SET resolved_at = ?, ending = ? WHERE id = ? RETURNING incident";
        let row: Option<(Option<i64>,)> = self.one(sql, (self.now, ending, finding))?;
        self.may_have_ended.extend(row.and_then(|(incident,)| incident));
        Ok(())
    }

    /// Resolves the same fault on `page?ref=…` and the like, which nobody may ever ask for again.
    fn resolve_variants(&mut self, page: &Page, fixed: &Open, ending: Ending) -> Result<()> {
        // `@` is the character after `?`, so this range is every key that starts with `page?`.
        let sql =
            "SELECT findings.id, pages.id, url FROM pages CROSS JOIN findings ON page = pages.id
                   WHERE key > ?1 || '?' AND key < ?1 || '@' AND rule = ?2 AND culprit = ?3
                       AND source = 0 AND resolved_at IS NULL AND findings.last_seen < ?4";
        let variants: Vec<(i64, i64, String)> =
            self.all(sql, params![page.key, fixed.rule, fixed.culprit, self.now])?;
        for (finding, variant, url) in variants {
            if !self.settings.selects_content(&page.site, &url) {
                self.resolve(finding, ending)?;
                self.weigh(variant)?;
            }
        }
        Ok(())
    }

    /// Counts `count` more sightings of a finding, and leaves it open unless it has an `ending`.
    pub(super) fn store(
        &mut self,
        page: &Page,
        new: &Finding,
        source: Source,
        count: i64,
        ending: Option<Ending>,
    ) -> Result<()> {
        let (rule, culprit) = (new.rule.name(), culprit_of(new));
        let sql = "
            INSERT INTO findings (page, rule, severity, source, repaired, count, first_seen,
                last_seen, resolved_at, culprit, message, ending)
            VALUES (?1, ?2, ?3, ?4, ?5, max(?6, 1), ?7, ?7, ?8, ?9, ?10, ?11)
            ON CONFLICT DO UPDATE SET severity = ?3, source = ?4, repaired = ?5, count = count + ?6,
                last_seen = ?7, resolved_at = ?8, message = ?10, ending = ?11,
                incident = iif(resolved_at IS NULL, incident, NULL)
            RETURNING id, first_seen = ?7, incident";
        let values = params![
            page.id,
            rule,
            Level(new.severity),
            source as u8,
            new.repaired,
            count,
            self.now,
            ending.map(|_| self.now),
            culprit,
            clip(&new.message, MAX_MESSAGE_BYTES),
            ending.unwrap_or_default(),
        ];
        let (id, is_new, incident): (i64, bool, Option<i64>) =
            self.one(sql, values)?.unwrap_or_default();
        if let Some(incident) = incident {
            let sql = "UPDATE incidents SET severity = ?1 WHERE id = ?2 AND severity < ?1";
            if self.execute(sql, (Level(new.severity), incident))? > 0 {
                self.may_have_grown.insert(incident);
            }
            self.raise_if_wide(id)?;
            self.guess_blame(id, new.blame.as_ref())?;
            self.may_have_ended.extend(ending.map(|_| incident));
        } else {
            self.ungrouped.insert(id, Ungrouped { since: self.now, blame: new.blame.clone() });
        }
        if is_new {
            self.execute(
                "DELETE FROM findings WHERE id IN (
                     SELECT id FROM findings WHERE page = ? AND rule = ? AND resolved_at IS NOT NULL
                     ORDER BY resolved_at DESC, id DESC LIMIT -1 OFFSET ?)",
                params![page.id, rule, MAX_PAST_CULPRITS],
            )?;
        }
        self.store_excerpt(id, new)
    }

    fn store_excerpt(&self, id: i64, finding: &Finding) -> Result<()> {
        let Some(excerpt) = &finding.excerpt else {
            return self.execute("DELETE FROM excerpts WHERE finding = ?", [id]).map(drop);
        };
        let limit = MAX_EXCERPT_PART_BYTES;
        let skipped = excerpt.before.len().saturating_sub(limit);
        let lead = &excerpt.before[excerpt.before.ceil_char_boundary(skipped)..];
        let (marked, trail) = (clip(&excerpt.marked, limit), clip(&excerpt.after, limit));
        let sql = "INSERT OR REPLACE INTO excerpts VALUES (?, ?, ?, ?, ?)";
        self.execute(sql, params![id, lead, marked, trail, excerpt.line as i64]).map(drop)
    }
}

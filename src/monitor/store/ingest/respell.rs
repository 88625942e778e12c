//! Carries a migrated finding over to the way its culprit is spelled today.
//!
//! Format 1 kept more of a random id, and gave some rules no culprit. Without this step, the first
//! view after an upgrade would announce such a fault as fixed, and again as new.

use rusqlite::{Result, params};

use super::incidents::HAS_NO_OPEN_FINDING;
use super::transaction::{Ingest, Page};
use crate::engine::finding::Finding;
use crate::monitor::store::batch::culprit_of;
use crate::monitor::store::timestamp::Timestamp;

impl Ingest<'_> {
    /// Returns whether the stored finding `id` is `new` under an older spelling, and now has today's.
    pub(super) fn respell(&mut self, page: &Page, id: i64, new: &Finding) -> Result<bool> {
        let (rule, culprit) = (new.rule.name(), culprit_of(new));
        // Today's culprit has `*` for each random part, so it serves as a pattern.
        let sql = "SELECT incident, opened_at FROM findings JOIN incidents ON incidents.id = incident
                   WHERE findings.id = ?1 AND migrated AND findings.rule = ?2
                       AND (findings.culprit = '' OR findings.culprit GLOB ?3 OR findings.message = ?4)";
        let old: Option<(i64, Timestamp)> =
            self.one(sql, params![id, rule, culprit, new.message])?;
        let Some((old, since)) = old else { return Ok(false) };

        self.execute("UPDATE OR REPLACE findings SET culprit = ? WHERE id = ?", (culprit, id))?;
        let Some(member) = self.member(id)? else { return Ok(false) };
        let sql = "SELECT id FROM incidents
                   WHERE site = ? AND rule = ? AND culprit = ? AND ignored = ? AND resolved_at IS NULL";
        let incident = match self.value(sql, (&page.site, rule, culprit, member.is_ignored))? {
            Some(incident) => incident,
            None => self.open_incident(&member, since, None)?,
        };
        // Its receivers know of it already.
        let sql = "UPDATE incidents SET opened_at = min(opened_at, ?), told_severity = severity WHERE id = ?";
        self.execute(sql, (since, incident))?;
        self.join(&member, incident)?;

        // Once the old incident has no open page, its resolved ones follow too.
        let is_empty = format!("SELECT 1 FROM incidents WHERE id = ? AND {HAS_NO_OPEN_FINDING}");
        if self.db.prepare_cached(&is_empty)?.exists([old])? {
            self.execute("UPDATE findings SET incident = ? WHERE incident = ?", [incident, old])?;
            self.execute("DELETE FROM incidents WHERE id = ?", [old])?;
        }
        Ok(true)
    }
}

//! Opens and closes incidents, and writes those events to the outbox.

use rusqlite::{Result, params};

use super::transaction::Ingest;
use crate::engine::finding::{Blame, Severity};
use crate::monitor::store::database::{Json, Level};
use crate::monitor::store::timestamp::Timestamp;

pub(super) const HAS_NO_OPEN_FINDING: &str = "resolved_at IS NULL AND NOT EXISTS
    (SELECT 1 FROM findings WHERE incident = incidents.id AND resolved_at IS NULL)";

/// SQL for how most findings of an incident ended. In a tie it does not claim a fix.
pub(in crate::monitor::store) const USUAL_ENDING: &str = "coalesce((
    SELECT ending FROM findings WHERE incident = incidents.id
    GROUP BY ending ORDER BY count(*) DESC, ending DESC LIMIT 1), 0)";

impl Ingest<'_> {
    /// The open incident for a cause, which opens at `since` if there is none.
    pub(super) fn incident(
        &mut self,
        site: &str,
        rule: &str,
        culprit: &str,
        severity: Severity,
        is_ignored: bool,
        since: Timestamp,
    ) -> Result<i64> {
        let (id, before) =
            self.incident_quietly(site, rule, culprit, severity, is_ignored, since)?;
        if before.is_none_or(|before| before < severity) {
            self.post(id, false, before.map(Level))?;
        }
        Ok(id)
    }

    /// The same, with no event. It also returns the severity that the incident had, unless it is new.
    pub(super) fn incident_quietly(
        &mut self,
        site: &str,
        rule: &str,
        culprit: &str,
        severity: Severity,
        is_ignored: bool,
        since: Timestamp,
    ) -> Result<(i64, Option<Severity>)> {
        let sql = "SELECT id, severity FROM incidents INDEXED BY incidents_by_cause
                   WHERE site = ? AND rule = ? AND culprit = ? AND ignored = ? AND resolved_at IS NULL";
        if let Some((id, Level(known))) = self.one(sql, params![site, rule, culprit, is_ignored])? {
            if known < severity {
                let sql = "UPDATE incidents SET severity = ? WHERE id = ?";
                self.execute(sql, (Level(severity), id))?;
            }
            return Ok((id, Some(known)));
        }
        let sql = "INSERT INTO incidents (site, rule, culprit, severity, ignored, opened_at)
                   VALUES (?, ?, ?, ?, ?, ?)";
        self.execute(sql, params![site, rule, culprit, Level(severity), is_ignored, since])?;
        self.grew = true;
        Ok((self.db.last_insert_rowid(), None))
    }

    /// Writes an event for each receiver that wants the incident, and did not at severity `before`.
    fn post(&self, incident: i64, is_resolved: bool, before: Option<Level>) -> Result<()> {
        let sql = "INSERT INTO outbox (receiver, incident, resolved, at)
                   SELECT name, id, ?2, ?3 FROM incidents, receivers
                   WHERE id = ?1 AND NOT ignored AND receivers.severity <= incidents.severity
                       AND receivers.severity > coalesce(?4, 0)";
        self.execute(sql, params![incident, is_resolved, self.now, before]).map(drop)
    }

    /// The first guess stands until a trace replaces it.
    pub(super) fn guess_blame(&self, incident: i64, guess: &Blame) -> Result<()> {
        let sql = "UPDATE incidents SET blame = ? WHERE id = ? AND blame IS NULL";
        self.execute(sql, (Json(guess), incident)).map(drop)
    }

    /// Resolves the incidents that lost their last open finding. Each ends as most of its pages did.
    pub(super) fn close_ended_incidents(&mut self) -> Result<()> {
        let sql = format!(
            "UPDATE incidents SET resolved_at = ?, ending = {USUAL_ENDING}
             WHERE id = ? AND {HAS_NO_OPEN_FINDING}"
        );
        for incident in std::mem::take(&mut self.may_have_ended) {
            if self.execute(&sql, (self.now, incident))? > 0 {
                self.post(incident, true, None)?;
            }
        }
        Ok(())
    }

    /// Ends, with no event, the incidents whose findings were evicted, expired or set aside.
    pub(super) fn close_lapsed_incidents(&mut self) -> Result<()> {
        self.may_have_ended.clear();
        let sql =
            format!("UPDATE incidents SET resolved_at = ?, ending = 1 WHERE {HAS_NO_OPEN_FINDING}");
        if self.execute(&sql, [self.now])? > 0 {
            self.execute("DELETE FROM incidents WHERE resolved_at = ? AND pages = 0", [self.now])?;
        }
        Ok(())
    }
}

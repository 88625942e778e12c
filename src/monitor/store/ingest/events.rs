//! Writes the events that alerts are made from, once for each receiver that wants them.

use std::mem;

use rusqlite::{Result, params};

use super::transaction::Ingest;
use crate::engine::finding::Severity;
use crate::monitor::store::change::Change;
use crate::monitor::store::database::Level;

/// An incident that has this many times the pages of its last alert is told again.
const GROWTH: i64 = 10;

/// SQL for whether no receiver has been sent an incident's opening yet.
pub(super) const IS_UNTOLD: &str = "NOT EXISTS (
    SELECT 1 FROM receivers WHERE receivers.severity <= told_severity AND NOT EXISTS (
        SELECT 1 FROM outbox WHERE incident = incidents.id AND receiver = name AND change = 0))";

impl Ingest<'_> {
    /// Tells of the incidents that are new, have become more severe, or have grown tenfold.
    pub(super) fn post_growth(&mut self) -> Result<()> {
        for incident in mem::take(&mut self.may_have_grown) {
            let sql = "SELECT severity, told_severity, told_pages FROM incidents WHERE id = ?";
            let row: Option<(Level, i64, i64)> = self.one(sql, [incident])?;
            let Some((Level(severity), told_severity, told_pages)) = row else { continue };
            let has_turned_high = severity == Severity::High && told_severity < 4;
            if has_turned_high
                || (told_pages > 0 && self.has_pages(incident, told_pages * GROWTH)?)
            {
                // A receiver that still waits for an alert will read the new extent in that one.
                let is_told = "receivers.severity <= told_severity AND NOT EXISTS (
                    SELECT 1 FROM outbox WHERE incident = incidents.id AND receiver = name)";
                self.post(incident, Change::Grew, is_told)?;
            }
            self.post(incident, Change::Opened, "receivers.severity > told_severity")?;
            self.execute("UPDATE incidents SET told_severity = severity WHERE id = ?", [incident])?;
        }
        Ok(())
    }

    fn has_pages(&self, incident: i64, count: i64) -> Result<bool> {
        let sql =
            "SELECT 1 FROM findings WHERE incident = ? AND resolved_at IS NULL AND NOT follows
                   LIMIT 1 OFFSET ?";
        self.exists(sql, [incident, count - 1])
    }

    /// Writes an event for each receiver that wants the incident and meets `condition`.
    pub(super) fn post(&self, incident: i64, change: Change, condition: &str) -> Result<()> {
        let sql = format!(
            "INSERT INTO outbox (receiver, incident, change, at)
             SELECT name, id, ?2, ?3 FROM incidents, receivers
             WHERE id = ?1 AND NOT ignored AND receivers.severity <= incidents.severity AND {condition}"
        );
        self.execute(&sql, params![incident, change, self.now]).map(drop)
    }
}

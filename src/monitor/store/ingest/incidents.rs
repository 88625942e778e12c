//! Ends the incidents that have no open finding left.

use std::mem;

use rusqlite::Result;

use super::transaction::Ingest;
use crate::monitor::store::change::Change;

pub(super) const HAS_NO_OPEN_FINDING: &str = "resolved_at IS NULL AND NOT EXISTS
    (SELECT 1 FROM findings WHERE incident = incidents.id AND resolved_at IS NULL)";

/// SQL for how most pages of an incident ended. In a tie it does not claim a fix.
pub(in crate::monitor::store) const USUAL_ENDING: &str = "coalesce((
    SELECT ending FROM findings WHERE incident = incidents.id AND NOT follows
    GROUP BY ending ORDER BY count(*) DESC, ending DESC LIMIT 1), 0)";

impl Ingest<'_> {
    /// Resolves the incidents that lost their last open finding. Each ends as most of its pages did.
    pub(super) fn close_ended_incidents(&mut self) -> Result<()> {
        self.group_findings()?;
        let sql = format!(
            "UPDATE incidents SET resolved_at = ?, ending = {USUAL_ENDING}
             WHERE id = ? AND {HAS_NO_OPEN_FINDING}"
        );
        for incident in mem::take(&mut self.may_have_ended) {
            self.split_off_earlier_losses(incident)?;
            self.release_followers(incident)?;
            if self.execute(&sql, (self.now, incident))? > 0 {
                self.post(incident, Change::Resolved, "true")?;
            }
        }
        self.group_findings()
    }

    /// Ends, with no event, the incidents whose findings were evicted, expired or set aside. One that
    /// was fixed on most of its pages counts as fixed, and is told.
    pub(super) fn close_lapsed_incidents(&mut self) -> Result<()> {
        self.group_findings()?;
        let is_fixed = format!("SELECT 1 FROM incidents WHERE id = ? AND {USUAL_ENDING} = 0");
        for incident in mem::take(&mut self.may_have_ended) {
            if self.exists(&is_fixed, [incident])? {
                self.may_have_ended.insert(incident);
            }
        }
        self.close_ended_incidents()?;

        let sql = "SELECT id FROM incidents WHERE resolved_at IS NULL AND NOT EXISTS (
                       SELECT 1 FROM findings WHERE incident = incidents.id AND resolved_at IS NULL AND NOT follows)";
        for (incident,) in self.all(sql, [])? {
            self.release_followers(incident)?;
            let sql = "UPDATE incidents SET resolved_at = ?, ending = 1 WHERE id = ?";
            self.execute(sql, (self.now, incident))?;
            self.execute("DELETE FROM incidents WHERE id = ? AND pages = 0", [incident])?;
        }
        self.group_findings()
    }

    /// Findings that outlast their cause did not follow from it after all, and are grouped again.
    fn release_followers(&mut self, incident: i64) -> Result<()> {
        let sql =
            "SELECT 1 FROM findings WHERE incident = ? AND resolved_at IS NULL AND NOT follows";
        if !self.exists(sql, [incident])? {
            let sql = "SELECT id FROM findings WHERE incident = ? AND resolved_at IS NULL";
            for (finding,) in self.all(sql, [incident])? {
                self.regroup(finding, self.now, None)?;
            }
        }
        Ok(())
    }
}

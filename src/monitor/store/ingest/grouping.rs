//! Puts each new finding into an incident: that of its cause, that of an ongoing break, or a new one.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use rusqlite::{Result, params};

use super::causes::{EFFECTS, Member, QUIET};
use super::events::IS_UNTOLD;
use super::transaction::{Ingest, Ungrouped};
use crate::engine::finding::Blame;
use crate::engine::url::path_of;
use crate::monitor::store::database::{Json, Level};
use crate::monitor::store::section::Section;
use crate::monitor::store::timestamp::Timestamp;

/// An effect may be seen before its cause. For this long, its incident can still be merged.
const MERGE_TIME: Duration = Duration::from_secs(10 * 60);
/// How many recent findings are looked at when a possible cause appears.
const MAX_MERGED: i64 = 5000;

impl Ingest<'_> {
    /// Gives every finding an incident, settles how severe those are, and writes their events.
    pub(super) fn group_findings(&mut self) -> Result<()> {
        let mut members = Vec::new();
        for (id, ungrouped) in mem::take(&mut self.ungrouped) {
            members.extend(self.member(id)?.map(|member| (member, ungrouped)));
        }
        members.sort_by_key(|(member, _)| member.rank());
        // Each rank is done before the next, since what follows depends on its cause's severity.
        for rank in members.chunk_by(|(one, _), (other, _)| one.rank() == other.rank()) {
            for (member, ungrouped) in rank {
                let incident = match self.cause_of(member)? {
                    Some(incident) => incident,
                    None => self.own_incident(member, ungrouped.since)?,
                };
                self.join(member, incident)?;
                self.guess_blame(member.id, ungrouped.blame.as_ref())?;
            }
            self.assess_reach()?;
        }
        for site in mem::take(&mut self.has_new_cause) {
            self.merge_effects(&site)?;
        }
        self.assess_reach()?;
        self.post_growth()
    }

    /// Takes a finding out of its incident, to be grouped again.
    pub(super) fn regroup(
        &mut self,
        finding: i64,
        since: Timestamp,
        blame: Option<Blame>,
    ) -> Result<()> {
        self.execute("UPDATE findings SET incident = NULL, follows = 0 WHERE id = ?", [finding])?;
        self.ungrouped.insert(finding, Ungrouped { since, blame });
        Ok(())
    }

    /// The incident for a finding's own rule and culprit. A later break gets a new one.
    fn own_incident(&mut self, it: &Member, since: Timestamp) -> Result<i64> {
        let sql = "SELECT id, opened_at, joined_at, is_wide, surveyed, traced AND blame IS NOT NULL
                   FROM incidents INDEXED BY incidents_by_cause
                   WHERE site = ? AND rule = ? AND culprit = ? AND ignored = ? AND resolved_at IS NULL
                   ORDER BY id DESC";
        let latest: Option<(i64, Timestamp, Timestamp, bool, bool, bool)> =
            self.one(sql, params![it.page.site, it.rule, it.culprit, it.is_ignored])?;
        let Some((id, opened_at, joined_at, is_wide, is_surveyed, is_blamed)) = latest else {
            return self.open_incident(it, since, None);
        };
        let is_regression = it.regressed_after.is_some();
        let sound_at = it.regressed_after.or(self.checked_before.get(&it.page.id).copied());
        // If the survey found the old break to be narrow, then a page that it did not ask for was
        // most likely sound too.
        let is_later = sound_at > Some(opened_at) || (is_regression && is_surveyed && !is_wide);
        if is_later && self.now.since(joined_at) >= QUIET {
            self.open_incident(it, since, None)
        } else if is_later
            && is_regression
            && is_blamed
            && !(is_wide && self.is_in_section(it, id)?)
        {
            // Only a trace of its own can show whether the same plugin is to blame.
            self.open_incident(it, since, Some(id))
        } else {
            Ok(id)
        }
    }

    fn is_in_section(&self, it: &Member, incident: i64) -> Result<bool> {
        let sql = "SELECT min(url), max(url) FROM findings JOIN pages ON pages.id = page
                   WHERE incident = ? AND NOT follows";
        let (least, greatest): (Option<String>, Option<String>) =
            self.one(sql, [incident])?.unwrap_or_default();
        Ok(path_of(&it.page.url).starts_with(Section::of(least.iter().chain(&greatest)).path()))
    }

    pub(super) fn open_incident(
        &mut self,
        it: &Member,
        since: Timestamp,
        continues: Option<i64>,
    ) -> Result<i64> {
        let sql = "INSERT INTO incidents (site, rule, culprit, severity, ignored, opened_at, joined_at, continues)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        let Member { page, rule, culprit, severity, is_ignored, .. } = it;
        self.execute(
            sql,
            params![
                page.site,
                rule,
                culprit,
                Level(*severity),
                is_ignored,
                since,
                self.now,
                continues
            ],
        )?;
        self.grew = true;
        if it.rank() <= 2 {
            self.has_new_cause.insert(page.site.clone());
        }
        Ok(self.db.last_insert_rowid())
    }

    /// A finding counts as one of the incident's pages if it has the incident's rule or is a regression,
    /// unless that page is counted already. Any other only follows.
    pub(super) fn join(&mut self, it: &Member, incident: i64) -> Result<()> {
        let sql = "
            UPDATE findings SET incident = ?1, sound_at = ?2, follows = NOT (
                rule = (SELECT rule FROM incidents WHERE id = ?1) OR ?2 IS NOT NULL AND NOT EXISTS (
                    SELECT 1 FROM findings AS other WHERE other.page = findings.page
                        AND +other.incident = ?1 AND other.id <> ?3 AND NOT other.follows
                        AND +other.resolved_at IS NULL))
            WHERE id = ?3 RETURNING follows";
        let follows: Option<bool> = self.value(sql, (incident, it.sound_at, it.id))?;
        // A page that joins a narrow incident may be the first sign of a wide one, so look again.
        let sql =
            "UPDATE incidents SET severity = max(severity, ?), joined_at = iif(?, joined_at, ?),
                       surveyed = surveyed AND (is_wide OR ? IS NULL)
                   WHERE id = ?";
        self.execute(sql, (Level(it.severity), follows, self.now, it.sound_at, incident))?;
        self.raise_if_wide(it.id)?;
        self.may_have_grown.insert(incident);
        self.may_have_ended.extend((!it.is_open).then_some(incident));
        Ok(())
    }

    /// The first guess stands until a trace replaces it. A finding that only follows has no say.
    pub(super) fn guess_blame(&self, finding: i64, guess: Option<&Blame>) -> Result<()> {
        let sql = "UPDATE incidents SET blame = ? WHERE blame IS NULL
                       AND id = (SELECT incident FROM findings WHERE id = ? AND NOT follows)";
        guess.map_or(Ok(()), |guess| self.execute(sql, (Json(guess), finding)).map(drop))
    }

    /// Moves recent findings that nobody has been told of into the incident of their cause.
    fn merge_effects(&mut self, site: &str) -> Result<()> {
        let sql = format!(
            "SELECT findings.id, incident FROM incidents INDEXED BY incidents_by_end
             CROSS JOIN findings ON incident = incidents.id AND findings.resolved_at IS NULL
             WHERE incidents.resolved_at IS NULL AND site = ? AND opened_at >= ? AND NOT ignored
                 AND incidents.rule IN (SELECT value FROM json_each(?)) AND {IS_UNTOLD}
             ORDER BY follows, findings.id LIMIT ?"
        );
        let values =
            (site, self.now.minus(MERGE_TIME), Json(EFFECTS.map(|it| it.name())), MAX_MERGED);
        let mut heirs = BTreeMap::new();
        for (id, old) in self.all::<(i64, i64)>(&sql, values)? {
            let Some(member) = self.member(id)? else { continue };
            if let Some(incident) =
                self.cause_of(&member)?.filter(|it| *it != old && !heirs.contains_key(it))
            {
                self.join(&member, incident)?;
                heirs.insert(old, incident);
            }
        }
        for (old, heir) in heirs {
            let sql =
                "SELECT 1 FROM findings WHERE incident = ? AND resolved_at IS NULL AND NOT follows";
            if !self.exists(sql, [old])? {
                self.merge_incident(old, heir)?;
            }
        }
        Ok(())
    }

    /// Merges an incident that has just been traced into the one that it may continue, if the same
    /// plugin is to blame for both.
    pub(in crate::monitor::store) fn merge_if_continued(&mut self, incident: i64) -> Result<()> {
        let sql = format!(
            "SELECT continues FROM incidents WHERE id = ? AND resolved_at IS NULL AND {IS_UNTOLD}
                 AND EXISTS (SELECT 1 FROM incidents AS earlier
                     WHERE earlier.id = incidents.continues AND earlier.resolved_at IS NULL
                         AND earlier.blame ->> 'name' = incidents.blame ->> 'name')"
        );
        let Some(earlier) = self.value(&sql, [incident])? else { return Ok(()) };
        self.merge_incident(incident, earlier)?;
        self.group_findings()
    }

    /// Moves what is left of an incident to `heir`, and deletes it with its waiting events.
    fn merge_incident(&mut self, old: i64, heir: i64) -> Result<()> {
        let sql = "SELECT id FROM findings WHERE incident = ? ORDER BY follows, id";
        for (id,) in self.all(sql, [old])? {
            self.member(id)?.map(|member| self.join(&member, heir)).transpose()?;
        }
        self.execute("DELETE FROM incidents WHERE id = ?", [old]).map(drop)
    }
}

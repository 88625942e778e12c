//! Makes an incident of regressions `high` once it reaches far enough.
//!
//! One page that an editor deletes or hides should wake nobody, and a whole section should.

use rusqlite::Result;

use super::transaction::Ingest;
use crate::engine::finding::RuleId;
use crate::monitor::store::database::Level;
use crate::monitor::store::section::folders_above;

/// This many regressions are wide, wherever they are.
const MANY_PAGES: usize = 5;
/// A folder with this many regressions is lost, if it has no other known page.
const PAGES_OF_A_FOLDER: usize = 3;
/// How many of an incident's regressions are read to judge its reach.
const MAX_COMPARED: i64 = 50;

/// Each regression's site and key.
type Regressions = Vec<(String, String)>;

impl Ingest<'_> {
    pub(super) fn assess_reach(&mut self) -> Result<()> {
        for incident in self.may_have_grown.clone() {
            if !self.exists("SELECT 1 FROM incidents WHERE id = ? AND NOT is_wide", [incident])? {
                continue;
            }
            let pages = self.regressions(incident)?;
            if self.is_wide(&pages)? {
                self.execute(
                    "UPDATE incidents SET is_wide = 1, severity = 4 WHERE id = ?",
                    [incident],
                )?;
                let sql = "UPDATE findings SET severity = 4 WHERE incident = ? AND resolved_at IS NULL AND NOT follows";
                self.execute(sql, [incident])?;
                self.has_new_cause.extend(pages.into_iter().map(|(site, _)| site));
            }
        }
        Ok(())
    }

    /// The pages of a wide incident are `high` too, so that lists and exit statuses agree with alerts.
    pub(super) fn raise_if_wide(&self, finding: i64) -> Result<()> {
        let sql = "UPDATE findings SET severity = 4 WHERE id = ? AND NOT follows
                       AND (SELECT is_wide FROM incidents WHERE id = incident)";
        self.execute(sql, [finding]).map(drop)
    }

    /// Enough of an incident's open regressions to tell whether it is wide. The further parts of a
    /// post, such as `/guide/2/`, are left out, since an editor removes them all with one click.
    fn regressions(&self, incident: i64) -> Result<Regressions> {
        let sql = "SELECT DISTINCT site, key, identity FROM findings INDEXED BY regressions_by_incident
                   JOIN pages ON pages.id = page
                   WHERE incident = ? AND resolved_at IS NULL AND findings.sound_at IS NOT NULL LIMIT ?";
        let pages: Vec<(String, String, Option<String>)> =
            self.all(sql, (incident, MAX_COMPARED))?;
        let is_part = |(site, key, identity): &&(String, String, Option<String>)| {
            let is_whole = |whole: &String| {
                whole != key && key.starts_with(whole) && whole.len() > site.len() + 1
            };
            identity.is_some()
                && pages.iter().any(|(_, other, its)| its == identity && is_whole(other))
        };
        Ok(pages.iter().filter(|it| !is_part(it)).map(|it| (it.0.clone(), it.1.clone())).collect())
    }

    fn is_wide(&self, pages: &Regressions) -> Result<bool> {
        if pages.len() >= MANY_PAGES
            || pages.iter().any(|(site, key)| key.strip_prefix(site) == Some("/"))
        {
            return Ok(true);
        }
        for (site, key) in pages {
            for folder in folders_above(key).map(|path| format!("{site}{path}")) {
                let within = pages.iter().filter(|(_, key)| key.starts_with(&folder)).count();
                if within >= PAGES_OF_A_FOLDER && !self.has_sound_page(&folder)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether a known page below `folder` still can be indexed, as far as has been seen. The folder's
    /// own page does not count: a shop's list of products outlives the products.
    fn has_sound_page(&self, folder: &str) -> Result<bool> {
        // `0` is the character after `/`, so this range is every key below the folder.
        let end = format!("{}0", &folder[..folder.len() - 1]);
        let sql = "SELECT 1 FROM pages WHERE key > ?1 AND key < ?2 AND NOT instr(key, ?1 || '?')
                       AND known_since IS NOT NULL AND lost_at IS NULL AND blocked_by IS NULL";
        self.exists(sql, (folder, end))
    }

    /// Lets a wide incident end when only earlier, narrow losses are left in it.
    ///
    /// A page that an editor deleted shortly before a wide break is in the same incident, and stays
    /// broken after the fix. It is recognized by having broken while the fixed pages were still sound.
    pub(super) fn split_off_earlier_losses(&mut self, incident: i64) -> Result<()> {
        let left = self.regressions(incident)?;
        if left.is_empty() || self.is_wide(&left)? {
            return Ok(());
        }
        let sql = "
            WITH fixed AS (SELECT max(sound_at) AS sound_at, max(resolved_at) AS resolved_at
                           FROM findings WHERE incident = ?1 AND resolved_at IS NOT NULL)
            SELECT 1 FROM incidents, fixed WHERE id = ?1 AND is_wide AND fixed.sound_at IS NOT NULL
                AND NOT EXISTS (
                    SELECT 1 FROM findings JOIN pages ON pages.id = page
                    WHERE incident = ?1 AND findings.resolved_at IS NULL AND NOT follows
                        AND (lost_at IS NULL OR lost_at >= fixed.sound_at OR pages.last_seen < fixed.resolved_at))";
        if !self.exists(sql, [incident])? {
            return Ok(());
        }
        let sql =
            "SELECT id, rule, NOT follows FROM findings WHERE incident = ? AND resolved_at IS NULL";
        for (finding, rule, was_raised) in self.all::<(i64, String, bool)>(sql, [incident])? {
            if let Some(rule) = RuleId::from_name(&rule).filter(|_| was_raised) {
                let sql = "UPDATE findings SET severity = ? WHERE id = ?";
                self.execute(sql, (Level(rule.severity()), finding))?;
            }
            self.regroup(finding, self.now, None)?;
        }
        Ok(())
    }
}

//! Brings what is stored into line with a new configuration.

use rusqlite::{Result, params};

use super::transaction::{Ingest, Page};
use crate::engine::privacy::mask;
use crate::monitor::store::batch::Source;
use crate::monitor::store::database::{Json, Level};
use crate::monitor::store::ending::Ending;
use crate::monitor::store::identity::{Tagger, row_key};
use crate::monitor::store::timestamp::Timestamp;

impl Ingest<'_> {
    pub(in crate::monitor::store) fn reconfigure(&mut self, tagger: &Tagger) -> Result<()> {
        self.ending = Ending::Lapsed;
        self.subscribe()?;
        let has_open_finding = "id IN (SELECT page FROM findings WHERE resolved_at IS NULL)";
        for page in self.pages_where(has_open_finding, [])? {
            let (site, url) = (&page.site, &page.url);
            if !self.settings.is_checked(site, url)
                || self.settings.is_answered(site, url)
                || !self.mask_url(&page, tagger)?
            {
                self.forget_check(&page)?;
            }
        }
        // A new row of the map changes how a canonical's target, an alternate or a listed URL answers.
        let is_judged =
            "id IN (SELECT page FROM findings WHERE resolved_at IS NULL AND source = ?)";
        for page in self.pages_where(is_judged, [Source::Facts as u8])? {
            self.judge_anew(&page)?;
        }
        self.regroup_ignored()?;
        self.close_lapsed_incidents()
    }

    /// Masks a secret that an older canonry stored, since checks now come under the masked URL.
    /// False if another row has that URL already.
    fn mask_url(&self, page: &Page, tagger: &Tagger) -> Result<bool> {
        let url = mask(&page.url);
        let sql = "UPDATE OR IGNORE pages SET key = ?, url = ? WHERE id = ?";
        let key = || row_key(&url, Some(tagger.tag(&page.url)));
        Ok(url == page.url || self.execute(sql, (key(), &*url, page.id))? > 0)
    }

    /// Drops what was found on a page that no check will see again.
    fn forget_check(&mut self, page: &Page) -> Result<()> {
        self.execute("DELETE FROM alternates WHERE page = ?", [page.id])?;
        self.execute(
            "UPDATE pages SET canonical = NULL, noindex = 0, noindex_since = NULL,
                 knows_alternates = 0, checked_at = NULL WHERE id = ?",
            [page.id],
        )?;
        self.open(page, Source::Page)?
            .iter()
            .try_for_each(|it| self.resolve(it.id, Ending::Lapsed))?;
        self.weigh(page.id)
    }

    fn subscribe(&self) -> Result<()> {
        let Some(receivers) = &self.settings.receivers else { return Ok(()) };
        let names: Vec<_> = receivers.iter().map(|(name, _)| name).collect();
        let sql = "DELETE FROM receivers WHERE name NOT IN (SELECT value FROM json_each(?))";
        self.execute(sql, [Json(names)])?;
        let sql = "INSERT INTO receivers (name, severity) VALUES (?1, ?2)
                   ON CONFLICT DO UPDATE SET severity = ?2";
        receivers
            .iter()
            .try_for_each(|(name, least)| self.execute(sql, (name, Level(*least))).map(drop))
    }

    /// Moves each open finding that became ignored, or ceased to be, to an incident of its kind.
    fn regroup_ignored(&mut self) -> Result<()> {
        let sql = "
            SELECT findings.id, url, findings.rule, findings.culprit, ignored
            FROM findings JOIN pages ON pages.id = page JOIN incidents ON incidents.id = incident
            WHERE findings.resolved_at IS NULL ORDER BY findings.first_seen";
        let mut moving = Vec::new();
        let mut statement = self.db.prepare(sql)?;
        for row in statement.query_map([], |row| row.try_into())? {
            let (id, url, rule, culprit, was_ignored): (i64, String, String, String, bool) = row?;
            if self.settings.ignores.reason(&url, &rule, Some(&culprit)).is_some() != was_ignored {
                moving.push((id, rule, culprit, !was_ignored));
            }
        }
        for (id, rule, culprit, is_ignored) in moving {
            let sql = "SELECT site, findings.severity, max(first_seen, opened_at), blame
                       FROM findings JOIN incidents ON incidents.id = incident WHERE findings.id = ?";
            let row: Option<(String, Level, Timestamp, Option<String>)> = self.one(sql, [id])?;
            let Some((site, Level(severity), since, blame)) = row else { continue };
            let incident = self.incident(&site, &rule, &culprit, severity, is_ignored, since)?;
            self.execute("UPDATE findings SET incident = ? WHERE id = ?", [incident, id])?;
            let sql = "UPDATE incidents SET blame = coalesce(blame, ?) WHERE id = ?";
            self.execute(sql, params![blame, incident])?;
        }
        Ok(())
    }
}

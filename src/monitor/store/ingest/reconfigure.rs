//! Brings what is stored into line with a new configuration.

use std::collections::HashSet;

use rusqlite::Result;

use super::transaction::{Ingest, Page};
use crate::engine::privacy::mask;
use crate::monitor::store::activity::Source;
use crate::monitor::store::database::{Json, Level};
use crate::monitor::store::ending::Ending;
use crate::monitor::store::identity::{Tagger, row_key};
use crate::monitor::store::settings::Outdated;
use crate::monitor::store::timestamp::Timestamp;

impl Ingest<'_> {
    pub(in crate::monitor::store) fn reconfigure(
        &mut self,
        outdated: &Outdated,
        tagger: &Tagger,
    ) -> Result<()> {
        self.ending = Ending::Lapsed;
        self.subscribe()?;
        self.reconfigure_moves()?;
        let (sites, has_new_ignores) = match outdated {
            Outdated::Everything => (None, true),
            Outdated::Part { sites, has_new_ignores } => (Some(sites), *has_new_ignores),
        };
        if sites.is_none_or(|sites| !sites.is_empty()) {
            self.apply_policies(sites, tagger)?;
        }
        if has_new_ignores {
            self.regroup_ignored()?;
        }
        self.close_lapsed_incidents()
    }

    /// Judges the open findings of these sites, or else of all, by their policies.
    fn apply_policies(&mut self, sites: Option<&HashSet<String>>, tagger: &Tagger) -> Result<()> {
        for page in self.with_open_findings(sites, "true")? {
            let (site, url) = (&page.site, &page.url);
            if !self.settings.is_checked(site, url)
                || self.settings.is_answered(site, url)
                || !self.mask_url(&page, tagger)?
            {
                self.forget_check(&page)?;
            }
        }
        // A new row of the map changes how a canonical's target, an alternate or a listed URL answers.
        let judged =
            self.with_open_findings(sites, &format!("source = {}", Source::Facts as u8))?;
        judged.iter().try_for_each(|page| self.judge_anew(page))
    }

    /// The pages that have an open finding which meets `condition`.
    fn with_open_findings(
        &self,
        sites: Option<&HashSet<String>>,
        condition: &str,
    ) -> Result<Vec<Page>> {
        let open = format!("SELECT page FROM findings WHERE +resolved_at IS NULL AND {condition}");
        let Some(sites) = sites else { return self.pages_where(&format!("id IN ({open})"), []) };
        let clause = format!(
            "id IN (SELECT id FROM pages WHERE site IN (SELECT value FROM json_each(?)))
             AND EXISTS ({open} AND page = pages.id)"
        );
        self.pages_where(&clause, [Json(sites)])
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
                 knows_alternates = 0, checked_at = NULL, known_since = iif(?, known_since, NULL)
             WHERE id = ?",
            (self.settings.is_checked(&page.site, &page.url), page.id),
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
            WHERE findings.resolved_at IS NULL";
        let mut moving = Vec::new();
        let mut statement = self.db.prepare(sql)?;
        for row in statement.query_map([], |row| row.try_into())? {
            let (id, url, rule, culprit, was_ignored): (i64, String, String, String, bool) = row?;
            if self.settings.ignores.reason(&url, &rule, Some(&culprit)).is_some() != was_ignored {
                moving.push(id);
            }
        }
        for id in moving {
            let sql = "SELECT max(first_seen, opened_at), iif(follows, NULL, blame)
                       FROM findings JOIN incidents ON incidents.id = incident WHERE findings.id = ?";
            if let Some((since, blame)) = self.one::<(Timestamp, Option<Json<_>>)>(sql, [id])? {
                self.regroup(id, since, blame.map(|it| it.0))?;
            }
        }
        Ok(())
    }
}

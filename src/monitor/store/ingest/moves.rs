//! Keeps the table of moves, and judges the pages that they concern.

use rusqlite::{Result, params};

use super::transaction::{Ingest, Page};
use crate::engine::url::key;
use crate::monitor::store::database::Json;
use crate::monitor::store::ending::Ending;
use crate::monitor::store::moves::{Likeness, MoveBatch, MoveNews, Whereabouts};
use crate::monitor::store::timestamp::Timestamp;

/// Moves are not evicted. Beyond this many, a new one is applied but not kept.
const MAX_MOVES: i64 = 200_000;

impl Ingest<'_> {
    /// Comes before the batch, so that a page that was found at once is never reported as lost.
    pub(in crate::monitor::store) fn moves(&mut self, batch: &MoveBatch) -> Result<()> {
        self.ending = Ending::Fixed;
        for (from, news) in &batch.news {
            match news {
                MoveNews::Moved { site, sound_at, to } => self.moved(site, from, *sound_at, to)?,
                MoveNews::Edited(likeness) => self.describe(from, likeness)?,
                MoveNews::Vanished => {
                    self.execute("UPDATE moves SET is_ended = 1 WHERE key = ?", [from])?;
                }
                MoveNews::Refused(is_so) => {
                    self.execute("UPDATE moves SET is_refused = ? WHERE key = ?", (is_so, from))?;
                }
            }
            // A move also covers the URLs that hang on its own. `0` is the character after `/`.
            let clause = "(key = ?1 OR key > rtrim(?1, '/') || '/' AND key < rtrim(?1, '/') || '0')
                          AND +lost_at IS NOT NULL";
            for page in self.pages_where(clause, [from])? {
                self.judge(&page, 0)?;
            }
        }
        for (from, hits) in &batch.hits {
            self.execute("UPDATE moves SET count = count + ? WHERE key = ?", (hits, from))?;
        }
        Ok(())
    }

    fn moved(
        &mut self,
        site: &str,
        from: &str,
        sound_at: Timestamp,
        to: &Whereabouts,
    ) -> Result<()> {
        let target_key = key(&to.url);
        self.execute(
            "INSERT INTO moves (key, site, url, target, target_key, why, at, sound_at, is_applied)
             SELECT ?1, ?2, coalesce((SELECT url FROM pages WHERE key = ?1),
                 (SELECT target FROM moves WHERE target_key = ?1), ?1), ?3, ?4, ?5, ?6, ?7, ?8
             WHERE (SELECT count(*) FROM moves) < ?9 OR EXISTS (SELECT 1 FROM moves WHERE key = ?1)
             ON CONFLICT DO UPDATE SET target = ?3, target_key = ?4, why = ?5, at = ?6,
                 sound_at = ?7, is_ended = 0 WHERE NOT is_refused",
            params![
                from,
                site,
                to.url,
                target_key,
                to.why,
                self.now,
                sound_at,
                self.settings.applies_moves(site),
                MAX_MOVES,
            ],
        )?;
        // The page's earlier URLs follow it, so that each stays one hop away.
        let sql = "UPDATE moves SET target = ?2, target_key = ?3
                   WHERE target_key = ?1 AND key <> ?3 AND NOT is_ended AND NOT is_refused";
        self.execute(sql, (from, &to.url, &target_key))?;
        self.end_move(&target_key)?;
        self.newly_known.keys.extend([from.to_owned(), target_key]);
        self.describe(from, &to.likeness)
    }

    /// Notes what the page that was at `from` looks like now, under all of its old URLs.
    fn describe(&self, from: &str, likeness: &Likeness) -> Result<()> {
        let Likeness { title, identity, text } = likeness;
        let sql = "UPDATE moves SET title = ?, identity = ?, fingerprint = ?
                   WHERE target_key = (SELECT target_key FROM moves WHERE key = ?) AND NOT is_ended";
        self.execute(sql, (title, identity.as_ref().map(Json), text.to_bytes(), from)).map(drop)
    }

    /// A page has been seen at this URL, so no move from it holds.
    pub(super) fn end_move(&self, key: &str) -> Result<()> {
        self.execute("UPDATE moves SET is_ended = 1 WHERE key = ? AND NOT is_ended", [key])
            .map(drop)
    }

    /// A page has become known. It may be what a lost page has turned into.
    pub(super) fn note_newly_known(&mut self, page: &Page) -> Result<()> {
        let sql = "SELECT lost.site, lost.url FROM pages AS new
                   CROSS JOIN pages AS lost INDEXED BY lost_pages_by_title ON lost.title = new.title
                   WHERE new.id = ? AND lost.lost_at IS NOT NULL AND lost.site = new.site
                       AND lost.status IN (404, 410) AND lost.id <> new.id LIMIT 4";
        let leads = self.all::<(String, String)>(sql, [page.id])?;
        self.newly_known.leads.extend(leads);
        self.newly_known.keys.push(page.key.clone());
        Ok(())
    }

    /// Notes whose moves are applied, for readers that do not have the policy file.
    pub(super) fn reconfigure_moves(&self) -> Result<()> {
        let sites = self.settings.policies.keys();
        let applied: Vec<_> = sites.filter(|it| self.settings.applies_moves(it)).collect();
        let sql = "UPDATE moves SET is_applied = NOT is_applied
                   WHERE is_applied <> (site IN (SELECT value FROM json_each(?)))";
        self.execute(sql, [Json(applied)]).map(drop)
    }
}

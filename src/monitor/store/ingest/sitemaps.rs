//! Keeps the URLs that sitemaps list.

use rusqlite::{Result, params};

use super::transaction::Ingest;
use crate::engine::url::key;
use crate::monitor::store::batch::Sitemap;
use crate::monitor::store::ending::Ending;
use crate::monitor::store::identity::MAX_URL_BYTES;

impl Ingest<'_> {
    pub(super) fn update_listings(&mut self, sitemap: &Sitemap) -> Result<()> {
        let own = key(&sitemap.url);
        let mut room = self.room("listings", self.cap(), || {
            // `0` is the character after `/`, so this range is every key of the site.
            let sql =
                "SELECT count(*) FROM listings WHERE target >= ?1 || '/' AND target < ?1 || '0'";
            Ok(self.one(sql, [&sitemap.site])?.map_or(0, |(count,)| count))
        })?;
        // Marks what the sitemap listed before. What it lists again loses the mark.
        let mark = "UPDATE listings SET last_seen = 0 WHERE sitemap = ?";
        if sitemap.is_whole {
            self.execute(mark, [&own])?;
        }
        let listed = sitemap.listed.lines().map(|url| (url, false));
        let rewritten = sitemap.rewritten.lines().map(|url| (url, true));
        for (url, is_rewritten) in rewritten.chain(listed).filter(|it| it.0.len() <= MAX_URL_BYTES)
        {
            let target = key(url);
            let values = params![target, own, self.now, is_rewritten];
            let renew = "UPDATE listings SET last_seen = ?3, rewritten = ?4 WHERE target = ?1 AND sitemap = ?2";
            if self.execute(renew, values)? == 0 {
                if room <= 0 {
                    continue;
                }
                room -= self.execute("INSERT INTO listings VALUES (?1, ?2, ?3, ?3, ?4)", values)?
                    as i64;
            }
            // A URL that the policy redirects never reaches the origin, so it has no row yet.
            if self.settings.policy_answer(&sitemap.site, &target).is_some() {
                let page = self.page_row(&sitemap.site, &target, url)?;
                self.execute("UPDATE pages SET last_seen = ? WHERE id = ?", (self.now, page.id))?;
                self.judge(&page, 1)?;
            } else if self.settings.is_single_look {
                // The crawl may never ask for it, if robots.txt forbids that.
                let page = self.page_row(&sitemap.site, &target, url)?;
                self.note_robots(&page)?;
                self.judge(&page, 0)?;
            } else {
                // Only these rows can have a finding from being listed.
                let clause =
                    "key = ? AND (noindex OR canonical IS NOT NULL OR location IS NOT NULL)";
                self.pages_where(clause, [&target])?.iter().try_for_each(|it| self.judge(it, 0))?;
            }
        }
        self.unlist("sitemap = ? AND last_seen = 0", [&own])
    }

    /// Forgets what a sitemap listed, once the sitemap itself is gone. The findings on its URLs
    /// lapse, since nothing was fixed.
    pub(super) fn unlist_all(&mut self, sitemap: &str) -> Result<()> {
        let usual = std::mem::replace(&mut self.ending, Ending::Lapsed);
        self.unlist("sitemap = ?", [sitemap])?;
        self.ending = usual;
        Ok(())
    }

    /// Deletes the listings that a `WHERE` clause selects, and resolves their findings.
    pub(super) fn unlist(&mut self, clause: &str, params: impl rusqlite::Params) -> Result<()> {
        let sql = format!("DELETE FROM listings WHERE {clause} RETURNING target");
        for (target,) in self.all::<(String,)>(&sql, params)? {
            self.pages_where("key = ?", [target])?.iter().try_for_each(|it| self.judge(it, 0))?;
        }
        Ok(())
    }
}

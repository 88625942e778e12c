//! Keeps what robots.txt says to Googlebot, and which known pages it forbids.

use rusqlite::Result;

use super::transaction::{Ingest, Page};
use crate::engine::markup::robots::Robots;
use crate::monitor::store::batch::RobotsRules;

impl Ingest<'_> {
    /// Stores a site's rules, and returns the pages for which that changes something.
    pub(super) fn update_robots(
        &mut self,
        RobotsRules { site, lines, .. }: &RobotsRules,
    ) -> Result<Vec<Page>> {
        let robots = Robots::from_lines(lines);
        let sql = "INSERT INTO robots VALUES (?1, ?2) ON CONFLICT DO UPDATE SET rules = ?2 WHERE rules <> ?2";
        // A file that forbids the whole site is a SITE-NOINDEX, and needs no finding on every page.
        if !robots.allows_target("/") || self.execute(sql, (site, lines))? == 0 {
            return Ok(Vec::new());
        }
        self.robots.insert(site.clone(), Some(robots));
        let mut changed = Vec::new();
        for page in self.pages_where("site = ? AND known_since IS NOT NULL", [site])? {
            if self.note_robots(&page)? {
                changed.push(page);
            }
        }
        Ok(changed)
    }

    /// Stores whether robots.txt forbids a page. Returns whether that is news.
    pub(super) fn note_robots(&mut self, page: &Page) -> Result<bool> {
        let Some(robots) = self.robots_of(&page.site)? else { return Ok(false) };
        let target = page.url.strip_prefix(&page.site).unwrap_or_default();
        let line = robots.forbidding_line(target).map(str::to_owned);
        let sql =
            "UPDATE pages SET was_allowed = 1 WHERE id = ?1 AND ?2 IS NULL AND NOT was_allowed";
        self.execute(sql, (page.id, &line))?;
        let sql = "UPDATE pages SET blocked_by = ?2 WHERE id = ?1 AND blocked_by IS NOT ?2";
        Ok(self.execute(sql, (page.id, &line))? > 0)
    }

    /// `None` until the site's robots.txt has been seen.
    fn robots_of(&mut self, site: &str) -> Result<Option<&Robots>> {
        if !self.robots.contains_key(site) {
            let lines: Option<(String,)> =
                self.one("SELECT rules FROM robots WHERE site = ?", [site])?;
            self.robots.insert(site.to_owned(), lines.map(|(lines,)| Robots::from_lines(&lines)));
        }
        Ok(self.robots.get(site).and_then(Option::as_ref))
    }
}

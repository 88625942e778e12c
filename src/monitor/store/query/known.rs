//! Reads the pages that a site has, and those that it has lost.

use rusqlite::Params;

use super::reader::{Reader, Result, masked};
use crate::monitor::store::database::Json;

pub(crate) struct KnownPage {
    pub(crate) site: String,
    pub(crate) url: String,
    /// Empty if none is remembered.
    pub(crate) title: String,
}

impl Reader {
    /// The pages that were last seen indexable, or that a sitemap lists.
    pub(crate) fn known_pages(&self) -> Result<Vec<KnownPage>> {
        let sql = "SELECT site FROM not_found
                   UNION SELECT site FROM sizes WHERE list = 'pages' AND rows > 0";
        self.known_pages_on(self.rows(sql, [], |row| row.get(0))?)
    }

    pub(super) fn known_pages_on(&self, sites: Vec<String>) -> Result<Vec<KnownPage>> {
        self.pages_of(
            "SELECT site, url, coalesce(title, '') FROM pages
            WHERE views > 0 AND status = 200 AND NOT noindex AND canonical IS NULL
                AND id IN (SELECT id FROM pages WHERE site IN (SELECT value FROM json_each(?1)))
            UNION ALL SELECT DISTINCT value, target, '' FROM json_each(?1) CROSS JOIN listings
                ON target > value || '/' AND target < value || '0'
            WHERE NOT EXISTS (SELECT 1 FROM pages WHERE key = target AND (views > 0 OR status <> 200))",
            [Json(sites)],
        )
    }

    /// The missing URLs that were pages, or that the site or a search engine still refers to.
    pub(crate) fn lost_pages(&self) -> Result<Vec<KnownPage>> {
        self.pages_of(
            "SELECT site, url, coalesce((SELECT title FROM pages WHERE key = not_found.key), '')
             FROM not_found WHERE importance > 0 ORDER BY url",
            [],
        )
    }

    fn pages_of(&self, sql: &str, params: impl Params) -> Result<Vec<KnownPage>> {
        self.rows(sql, params, |row| {
            Ok(KnownPage { site: row.get(0)?, url: masked(row, 1)?, title: row.get(2)? })
        })
    }
}

//! What a watch keeps of its rounds, and the URLs that it asks for again.
//!
//! Like the rest of the [`Outbox`], every call blocks and leaves the file closed.

use std::collections::{HashMap, HashSet};

use rusqlite::params;

use super::error::StoreError;
use super::outbox::Outbox;
use super::query::Reader;
use super::survey::kind;
use super::timestamp::Timestamp;
use crate::engine::finding::RuleId;

type Result<T> = std::result::Result<T, StoreError>;

/// How the watch of one site stands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rounds {
    /// Whether the site has ever answered.
    pub(crate) was_reached: bool,
    /// When the last whole round began. It may not have finished.
    pub(crate) started_at: Option<Timestamp>,
    pub(crate) finished_at: Option<Timestamp>,
    pub(crate) next_at: Option<Timestamp>,
    /// How many URLs answered in the last finished round.
    pub(crate) urls: u32,
    /// Why the last key round could not check the home page.
    pub(crate) unreachable: Option<String>,
    /// Why the last whole round could not check the site, although its home page answers.
    pub(crate) unfinished: Option<String>,
    /// What is wrong with the site's certificate, as the end of a sentence.
    pub(crate) certificate: Option<String>,
}

impl Rounds {
    /// Why the site could not be checked.
    pub(crate) fn trouble(&self) -> Option<&str> {
        self.unreachable.as_deref().or(self.unfinished.as_deref())
    }
}

/// The URLs of a site that a whole round asks for, even if nothing names them any more.
#[derive(Default)]
pub(crate) struct Remembered {
    /// The known pages and the URLs with open findings, the longest unseen first.
    pub(crate) urls: Vec<String>,
    /// Those of them that were not sound when they were last seen.
    pub(crate) unsound: HashSet<String>,
    /// The URL and the culprit of each open `VARIANT-SERVED`.
    pub(crate) variants: Vec<(String, String)>,
}

impl Reader {
    /// The rounds of each site that has been watched.
    pub(crate) fn rounds(&self) -> Result<HashMap<String, Rounds>> {
        let sql = "SELECT site, was_reached, started_at, finished_at, next_at, urls, unreachable,
                       unfinished, certificate FROM rounds";
        let all = self.rows(sql, [], |row| {
            let rounds = Rounds {
                was_reached: row.get(1)?,
                started_at: row.get(2)?,
                finished_at: row.get(3)?,
                next_at: row.get(4)?,
                urls: row.get(5)?,
                unreachable: row.get(6)?,
                unfinished: row.get(7)?,
                certificate: row.get(8)?,
            };
            Ok((row.get(0)?, rounds))
        })?;
        Ok(all.into_iter().collect())
    }
}

impl Outbox {
    pub(crate) fn save_rounds(&self, sites: &[(String, Rounds)]) -> Result<()> {
        self.write(|db| {
            let sql = "INSERT OR REPLACE INTO rounds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
            let mut statement = db.prepare(sql)?;
            let save = |(site, it): &(String, Rounds)| {
                statement.execute(params![
                    site,
                    it.was_reached,
                    it.started_at,
                    it.finished_at,
                    it.next_at,
                    it.urls,
                    it.unreachable,
                    it.unfinished,
                    it.certificate,
                ])
            };
            sites.iter().map(save).sum()
        })
    }

    pub(crate) fn remembered(&self, site: &str) -> Result<Remembered> {
        let (reader, variant) = (self.reader()?, RuleId::VARIANT_SERVED.name());
        let sql = "SELECT url, known_since IS NULL OR lost_at IS NOT NULL FROM pages
                   WHERE site = ? AND (known_since IS NOT NULL OR EXISTS (
                       SELECT 1 FROM findings WHERE page = pages.id AND +resolved_at IS NULL AND +rule <> ?))
                   ORDER BY last_seen";
        let pages: Vec<(String, bool)> = reader.tuples(sql, (site, variant))?;
        let sql = "SELECT url, culprit FROM pages CROSS JOIN findings ON page = pages.id
                   WHERE site = ? AND rule = ? AND +resolved_at IS NULL";
        Ok(Remembered {
            unsound: pages.iter().filter(|it| it.1).map(|it| it.0.clone()).collect(),
            urls: pages.into_iter().map(|(url, _)| url).collect(),
            variants: reader.tuples(sql, (site, variant))?,
        })
    }

    /// The sound page of each kind that has gone unseen for longest. Asking for a page moves it to
    /// the end of the line, so all get their turn.
    pub(crate) fn one_of_each_kind(&self, site: &str) -> Result<Vec<String>> {
        let sql = "SELECT url, coalesce(identity, '') FROM pages
                   WHERE site = ?1 AND key <> ?1 || '/' AND known_since IS NOT NULL AND lost_at IS NULL
                   ORDER BY last_seen";
        let pages: Vec<(String, String)> = self.reader()?.tuples(sql, [site])?;
        let mut kinds = HashSet::new();
        let firsts = pages.iter().filter(|(url, identity)| kinds.insert(kind(url, identity)));
        Ok(firsts.map(|(url, _)| url.clone()).collect())
    }
}

//! Reads what helps to find a page that is no longer at its URL.

use rusqlite::{OptionalExtension, Row};

use super::reader::{Reader, Result};
use crate::engine::matching::Fingerprint;
use crate::engine::url::key;
use crate::monitor::store::database::Json;
use crate::monitor::store::moves::Likeness;
use crate::monitor::store::timestamp::Timestamp;

/// How many other pages show what all of a site's pages have in common.
const SAMPLE: i64 = 64;
/// A title that more pages have than this identifies none of them.
const MAX_NAMESAKES: usize = 1000;

/// What is remembered of the page that was at a URL.
pub(crate) struct Recollection {
    pub(crate) likeness: Likeness,
    /// When it was last seen sound there.
    pub(crate) sound_at: Timestamp,
    /// The target of its move, while that holds.
    pub(crate) moved_to: Option<String>,
}

/// A sound page with the title or the identity of a lost one.
pub(crate) struct Namesake {
    pub(crate) url: String,
    pub(crate) likeness: Likeness,
    /// Whether it was first seen after the lost page was last seen sound.
    pub(crate) is_new: bool,
}

impl Reader {
    /// `None` if no page is remembered, or if the owner has refused its move.
    pub(crate) fn recall(&self, url: &str) -> Result<Option<Recollection>> {
        // A move that holds describes its page best. Otherwise the latest description does.
        let sql = "
            SELECT title, identity, fingerprint, sound_at, target FROM (
                SELECT title, identity, fingerprint, sound_at, iif(is_ended, NULL, target) AS target, at
                FROM moves WHERE key = ?1
                UNION ALL SELECT title, identity, fingerprint, sound_at, NULL, sound_at
                FROM pages WHERE key = ?1 AND sound_at IS NOT NULL
                UNION ALL SELECT title, identity, fingerprint, at, NULL, 0
                FROM moves WHERE target_key = ?1 AND NOT is_refused)
            WHERE NOT EXISTS (SELECT 1 FROM moves WHERE key = ?1 AND is_refused)
            ORDER BY target IS NULL, at DESC";
        let read = |row: &Row| {
            Ok(Recollection {
                likeness: likeness(row)?,
                sound_at: row.get(3)?,
                moved_to: row.get(4)?,
            })
        };
        Ok(self.connection().query_row(sql, [key(url)], read).optional()?)
    }

    /// Some of the site's pages that show a WordPress object.
    pub(crate) fn sample(&self, site: &str) -> Result<Vec<Likeness>> {
        let sql = "SELECT title, identity, fingerprint FROM pages INDEXED BY pages_by_weight
                   WHERE site = ? AND identity IS NOT NULL ORDER BY weight DESC, last_seen DESC LIMIT ?";
        self.rows(sql, (site, SAMPLE), likeness)
    }

    /// All namesakes of a page, but only if one of them is new and they are not too many.
    pub(crate) fn namesakes(&self, site: &str, page: &Recollection) -> Result<Vec<Namesake>> {
        let select = "SELECT title, identity, fingerprint, url, known_since > ?4
                      FROM pages INDEXED BY pages_by_age
                      WHERE known_since > ?5 AND site = ?1 AND lost_at IS NULL
                          AND (title = ?2 OR identity = ?3)";
        let Likeness { title, identity, .. } = &page.likeness;
        let since = |at| (site, title, identity.as_ref().map(Json), page.sound_at, at);
        let mut statement = self.connection().prepare(select)?;
        if !statement.exists(since(page.sound_at))? {
            return Ok(Vec::new());
        }
        let rows = statement.query_map(since(Timestamp::default()), |row| {
            Ok(Namesake { likeness: likeness(row)?, url: row.get(3)?, is_new: row.get(4)? })
        })?;
        let all: Vec<_> = rows.take(MAX_NAMESAKES + 1).collect::<rusqlite::Result<_>>()?;
        Ok(if all.len() > MAX_NAMESAKES { Vec::new() } else { all })
    }
}

fn likeness(row: &Row) -> rusqlite::Result<Likeness> {
    Ok(Likeness {
        title: row.get(0)?,
        identity: row.get::<_, Option<Json<_>>>(1)?.map(|it| it.0),
        text: Fingerprint::from_bytes(&row.get::<_, Option<Vec<u8>>>(2)?.unwrap_or_default()),
    })
}

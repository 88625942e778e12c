//! What is stored of one URL.

use rusqlite::{OptionalExtension, Result};

use super::transaction::Ingest;
use crate::engine::rules::site::Seen;
use crate::monitor::store::timestamp::Timestamp;

#[derive(Clone, Default)]
pub(super) struct Stored {
    pub(super) id: i64,
    pub(super) seen: Seen,
    pub(super) last_seen: Timestamp,
    /// When it was last checked as a page.
    pub(super) checked_at: Option<Timestamp>,
    pub(super) noindex_since: Option<Timestamp>,
    pub(super) unsettled: Option<Streak>,
    pub(super) memory: Memory,
}

/// Answers in a row that may be temporary, such as 503s.
#[derive(Clone, Copy)]
pub(super) struct Streak {
    /// The status of the last one.
    pub(super) status: u16,
    pub(super) since: Timestamp,
    pub(super) times: u32,
    /// Whether the last one was a 503 with `Retry-After`.
    pub(super) has_grace: bool,
}

/// What is remembered of a page that was seen sound.
#[derive(Clone, Default)]
pub(super) struct Memory {
    /// `None` unless it is a known page.
    pub(super) known_since: Option<Timestamp>,
    pub(super) sound_at: Option<Timestamp>,
    /// Since when a known page has not been sound.
    pub(super) lost_at: Option<Timestamp>,
    pub(super) title: Option<String>,
    /// Whether robots.txt has allowed it at some time since it became known.
    pub(super) was_allowed: bool,
    pub(super) blocked_by: Option<String>,
}

impl Ingest<'_> {
    pub(super) fn stored(&self, key: &str) -> Result<Option<Stored>> {
        let sql = "SELECT id, status, location, canonical, noindex, knows_alternates, last_seen,
                       iif(views > 0, checked_at, NULL), noindex_since,
                       unsettled_status, unsettled_since, unsettled_count, unsettled_grace,
                       known_since, sound_at, lost_at, title, was_allowed, blocked_by
                   FROM pages WHERE key = ?";
        let read = |row: &rusqlite::Row| {
            let (id, times, has_grace) = (row.get(0)?, row.get(11)?, row.get(12)?);
            let links = "SELECT code, target FROM alternates WHERE page = ? ORDER BY code, target";
            let streak = Option::zip(row.get(9)?, row.get(10)?);
            Ok(Stored {
                id,
                seen: Seen {
                    status: row.get(1)?,
                    location: row.get(2)?,
                    canonical: row.get(3)?,
                    noindex: row.get(4)?,
                    alternates: row
                        .get::<_, bool>(5)?
                        .then(|| self.all(links, [id]))
                        .transpose()?,
                },
                last_seen: row.get(6)?,
                checked_at: row.get(7)?,
                noindex_since: row.get(8)?,
                unsettled: streak.map(|(status, since)| Streak { status, since, times, has_grace }),
                memory: Memory {
                    known_since: row.get(13)?,
                    sound_at: row.get(14)?,
                    lost_at: row.get(15)?,
                    title: row.get(16)?,
                    was_allowed: row.get(17)?,
                    blocked_by: row.get(18)?,
                },
            })
        };
        self.db.prepare_cached(sql)?.query_row([key], read).optional()
    }
}

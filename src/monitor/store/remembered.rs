//! Keeps in memory which URLs may have moved, and passes news of moves to the writer.

use std::hash::BuildHasher;
use std::mem;
use std::sync::{MutexGuard, PoisonError};

use rusqlite::Connection;

use super::moves::{MoveExchange, MoveNews, NewlyKnown};
use super::recorder::Recorder;
use super::shared::Shared;
use crate::engine::url::key;

/// The most news, counters and leads that may wait. What is dropped is learned again later.
const MAX_WAITING: usize = 4096;
/// Evicted pages stay in the set of remembered URLs, so it is read anew after this many additions.
const MAX_ADDED: usize = 100_000;

impl Shared {
    pub(super) fn moves(&self) -> MutexGuard<'_, MoveExchange> {
        self.moves.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds to the remembered URLs, or reads them all if that `is_due`.
    pub(super) fn remember(
        &self,
        new: NewlyKnown,
        db: &Connection,
        is_due: bool,
    ) -> rusqlite::Result<()> {
        let mut state = self.moves();
        state.added += new.keys.len();
        state.leads.extend(new.leads);
        state.leads.truncate(MAX_WAITING);
        if let Some(remembered) = &mut state.remembered {
            remembered.extend(new.keys.iter().map(|key| self.hasher.hash_one(key)));
        }
        if !is_due && state.added <= MAX_ADDED {
            return Ok(());
        }
        drop(state);
        let sql = "SELECT key FROM pages WHERE sound_at IS NOT NULL
                   UNION ALL SELECT key FROM moves UNION ALL SELECT target_key FROM moves";
        let hash = |row: &rusqlite::Row| Ok(self.hasher.hash_one(row.get::<_, String>(0)?));
        let all = db.prepare(sql)?.query_map([], hash)?.collect::<rusqlite::Result<_>>()?;
        let mut state = self.moves();
        (state.remembered, state.added) = (Some(all), 0);
        Ok(())
    }
}

impl Recorder {
    /// Whether a page was seen at this canonical URL. It reads no database, so it may be asked for
    /// every 404. In the first moments after a start, the answer is always yes.
    pub(crate) fn remembers(&self, url: &str) -> bool {
        let hash = self.shared.hasher.hash_one(key(url));
        let state = self.shared.moves();
        if state.refused.contains(&hash) {
            return false;
        }
        let is_stored = state.remembered.as_ref().map(|all| all.contains(&hash));
        drop(state);
        let is_about_to_be = || {
            let id = self.shared.id(url, None);
            self.shared.batch().urls.get(&id.hash).is_some_and(|it| it.views > 0)
        };
        is_stored.unwrap_or_else(|| self.trouble().is_none()) || is_about_to_be()
    }

    pub(crate) fn tell_of_move(&self, from: &str, news: MoveNews) {
        let from = key(from);
        let waiting = &mut self.shared.moves().waiting.news;
        if waiting.len() < MAX_WAITING {
            waiting.push((from, news));
            self.wake();
        }
    }

    /// A refused move is neither applied nor learned again, until the refusal is taken back.
    pub(crate) fn refuse_move(&self, from: &str, is_refused: bool) {
        self.tell_of_move(from, MoveNews::Refused(is_refused));
        let hash = self.shared.hasher.hash_one(key(from));
        let refused = &mut self.shared.moves().refused;
        if is_refused {
            refused.insert(hash);
        } else {
            refused.remove(&hash);
        }
    }

    /// Counts a visitor whom the move from this URL has redirected.
    pub(crate) fn count_move(&self, from: &str) {
        let from = key(from);
        let hits = &mut self.shared.moves().waiting.hits;
        if hits.len() < MAX_WAITING || hits.contains_key(&from) {
            *hits.entry(from).or_default() += 1;
        }
    }

    /// The site and URL of each lost page that is worth looking for again, because a page like it
    /// has appeared since the last call.
    pub(crate) fn take_leads(&self) -> Vec<(String, String)> {
        mem::take(&mut self.shared.moves().leads)
    }
}

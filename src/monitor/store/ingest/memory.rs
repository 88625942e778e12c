//! Remembers each page that was seen sound, and what has changed on it.
//!
//! A page is *sound* if it is an indexable 200 and its own canonical. It is *known* from then on,
//! until it has not been sound for [`LOST_LIFETIME`].

use std::time::Duration;

use rusqlite::{Result, params};
use serde_json::{Value, json};

use super::stored::{Memory, Stored};
use super::transaction::{Ingest, Page};
use crate::engine::privacy::is_masked;
use crate::engine::rules::site::target_of;
use crate::monitor::store::activity::{Declared, UrlActivity};
use crate::monitor::store::batch::clip;
use crate::monitor::store::database::Json;
use crate::monitor::store::history::{Entry, Field, History};
use crate::monitor::store::moves::MAX_TITLE_BYTES;

/// After this long, the loss of a page is taken to be meant.
const LOST_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

impl Ingest<'_> {
    /// Notes that a page was sound at some time in this batch. Its later answers are judged by that.
    pub(super) fn note_sound(&self, memory: &mut Memory, page: &Page, activity: &UrlActivity) {
        let is_sound = |(status, declared): (u16, Option<&Declared>)| {
            status == 200 && declared.is_some_and(|it| self.is_sound(page, it))
        };
        if activity.states().any(is_sound) {
            memory.known_since.get_or_insert(self.now);
            (memory.sound_at, memory.lost_at) = (Some(self.now), None);
        }
    }

    fn is_sound(&self, page: &Page, declared: &Declared) -> bool {
        // Anyone can make up a query. It counts if the page or the policy vouches for it.
        let is_real = !page.key.contains('?')
            || declared.canonical.is_some()
            || self.settings.selects_content(&page.site, &page.url);
        declared.is_page
            && !declared.noindex
            && target_of(&page.key, declared.canonical.as_deref()).is_none()
            && is_real
            && !is_masked(&page.key)
    }

    /// Stores the memory of a page, given its row before and after this batch.
    pub(super) fn remember(
        &mut self,
        page: &Page,
        activity: &UrlActivity,
        before: &Stored,
        after: &Stored,
    ) -> Result<()> {
        let Memory { known_since, sound_at, lost_at, .. } = after.memory;
        let is_lost = known_since.is_some() && !after.seen.is_indexable();
        if activity.fingerprint.is_some() && !is_lost {
            let sql = "UPDATE pages SET fingerprint = ? WHERE id = ?";
            self.execute(sql, (&activity.fingerprint, page.id))?;
        }
        if sound_at.is_none() {
            return Ok(());
        }
        let declared = activity.declared.as_ref();
        self.execute(
            "UPDATE pages SET known_since = ?, sound_at = ?, lost_at = ?,
                 title = coalesce(?, title), identity = coalesce(?, identity)
             WHERE id = ?",
            params![
                known_since,
                sound_at,
                is_lost.then(|| lost_at.unwrap_or(self.now)),
                declared.and_then(title_of),
                declared.and_then(|it| it.identity.as_ref()).map(Json),
                page.id,
            ],
        )?;
        if before.memory.known_since.is_none() && known_since.is_some() {
            self.note_robots(page)?;
            self.note_newly_known(page)?;
        }
        if declared.is_some() && sound_at == Some(self.now) && !is_lost {
            self.end_move(&page.key)?;
        }
        self.add_to_history(page, changes(page, activity, before, after.seen.status))
    }

    fn add_to_history(&self, page: &Page, changes: Vec<(Field, Value, Value)>) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let stored = self.one("SELECT changes FROM histories WHERE page = ?", [page.id])?;
        let (mut history,): (History,) = stored.unwrap_or_default();
        let dated = |(field, was, now)| -> Entry { (self.now.millis(), field, was, now) };
        history.0.extend(changes.into_iter().map(dated));
        let bytes =
            history.pack().map_err(|it| rusqlite::Error::ToSqlConversionFailure(it.into()))?;
        let sql = "INSERT OR REPLACE INTO histories VALUES (?, ?, ?)";
        self.execute(sql, (page.id, self.now, bytes)).map(drop)
    }

    /// Ends the findings on the pages that have been lost for too long. What they were is kept.
    pub(super) fn forget_lost_pages(&mut self) -> Result<()> {
        for page in self.pages_where("lost_at <= ?", [self.now.minus(LOST_LIFETIME)])? {
            let sql = "UPDATE pages SET known_since = NULL, lost_at = NULL WHERE id = ?";
            self.execute(sql, [page.id])?;
            self.judge(&page, 0)?;
        }
        Ok(())
    }
}

fn title_of(declared: &Declared) -> Option<&str> {
    declared.title.as_deref().map(|title| clip(title, MAX_TITLE_BYTES))
}

/// The fields that have a history. A value is null while it is not known.
fn fields(
    page: &Page,
    canonical: Option<&str>,
    noindex: bool,
    title: Option<&str>,
) -> [(Field, Value); 3] {
    let canonical = target_of(&page.key, canonical).unwrap_or_else(|| page.url.clone());
    [
        (Field::Canonical, json!(canonical)),
        (Field::Indexable, json!(!noindex)),
        (Field::Title, json!(title)),
    ]
}

/// Each field that changed in this batch, in order, with its old and its new value.
fn changes(
    page: &Page,
    activity: &UrlActivity,
    before: &Stored,
    status: u16,
) -> Vec<(Field, Value, Value)> {
    let of_status = |status: u16| (Field::Status, json!((status != 0).then_some(status)));
    let mut values = vec![of_status(before.seen.status)];
    if before.checked_at.is_some() {
        let Stored { seen, memory, .. } = before;
        values.extend(fields(
            page,
            seen.canonical.as_deref(),
            seen.noindex,
            memory.title.as_deref(),
        ));
    }
    let mut states = activity.states().peekable();
    while let Some((code, declared)) = states.next() {
        // The last status counts only if it was believed, as a redirect to the URL itself is not.
        if code == 200 || states.peek().is_some() {
            values.push(of_status(code));
        }
        if let Some(it) = declared.filter(|_| code == 200) {
            values.extend(fields(page, it.canonical.as_deref(), it.noindex, title_of(it)));
        }
    }
    values.push(of_status(status));

    let (mut last, mut changes) = ([const { None }; 4], Vec::new());
    for (field, now) in values.into_iter().filter(|(_, value)| !value.is_null()) {
        if let Some(was) = last[field as usize].replace(now.clone()).filter(|was| *was != now) {
            changes.push((field, was, now));
        }
    }
    changes
}

//! Keeps what each URL was last seen to be.

use std::time::Duration;

use rusqlite::{OptionalExtension, Result, params};

use super::transaction::{Ingest, Page};
use crate::engine::finding::RuleId;
use crate::engine::rules::ROBOTS_TXT;
use crate::engine::rules::site::{
    Seen, alternate_keys, has_persisted, is_gone, is_success, robots_unavailable, target_of,
};
use crate::engine::url::{key, location_key};
use crate::monitor::store::batch::{Status, UrlActivity};
use crate::monitor::store::ending::Ending;
use crate::monitor::store::identity::row_key;
use crate::monitor::store::timestamp::Timestamp;

/// How many hreflang links are kept in all, for each page that may be kept.
const ALTERNATES_PER_PAGE: i64 = 10;

/// A URL that was last seen this much before another began to name it may have changed since, as
/// when a translation is published. It is not judged until it is seen again.
pub(super) const STALE: Duration = Duration::from_secs(3600);

/// What is stored of one URL.
#[derive(Clone, Default)]
pub(super) struct Stored {
    pub(super) seen: Seen,
    pub(super) last_seen: Timestamp,
    pub(super) noindex_since: Option<Timestamp>,
    id: i64,
    pub(super) was_checked: bool,
    unsettled: Option<(u16, Timestamp, u32)>,
}

/// What one batch did to a page's row.
pub(super) struct Update {
    pub(super) page: Page,
    pub(super) is_new: bool,
    pub(super) may_affect_others: bool,
    /// The URL was removed or moved for good, so its page's findings no longer hold.
    pub(super) is_gone: bool,
    /// The ending to give the findings that no longer hold.
    pub(super) ending: Ending,
}

impl Ingest<'_> {
    pub(super) fn stored(&self, key: &str) -> Result<Option<Stored>> {
        let read = |row: &rusqlite::Row| {
            let streak = Option::zip(row.get("unsettled_status")?, row.get("unsettled_since")?);
            let (id, times) = (row.get("id")?, row.get("unsettled_count")?);
            let sql = "SELECT code, target FROM alternates WHERE page = ? ORDER BY code, target";
            let knows_alternates: bool = row.get("knows_alternates")?;
            Ok(Stored {
                id,
                seen: Seen {
                    status: row.get("status")?,
                    location: row.get("location")?,
                    canonical: row.get("canonical")?,
                    noindex: row.get("noindex")?,
                    alternates: knows_alternates.then(|| self.all(sql, [id])).transpose()?,
                },
                last_seen: row.get("last_seen")?,
                noindex_since: row.get("noindex_since")?,
                was_checked: row.get("was_checked")?,
                unsettled: streak.map(|(status, since)| (status, since, times)),
            })
        };
        let sql = "SELECT *, checked_at IS NOT NULL AND views > 0 AS was_checked
                   FROM pages WHERE key = ?";
        self.db.prepare_cached(sql)?.query_row([key], read).optional()
    }

    /// Whether a page's `noindex` may only be that of the whole site: it turned while the home page
    /// is `noindex`, or it has not been seen since the home page ceased to be. One switch changes
    /// every page at once, but traffic shows them one by one, and they would seem to disagree.
    pub(super) fn is_hidden_with_site(&self, site: &str, page: &Stored) -> Result<bool> {
        let sql = "SELECT 1 FROM incidents INDEXED BY incidents_by_cause
                   WHERE site = ? AND rule = ? AND culprit NOT IN (?, ?) AND NOT ignored
                       AND iif(resolved_at IS NULL, ?, resolved_at > ?)";
        let (rule, has_turned) = (RuleId::SITE_NOINDEX.name(), page.noindex_since.is_some());
        let values =
            (site, rule, ROBOTS_TXT, robots_unavailable::CULPRIT, has_turned, page.last_seen);
        self.db.prepare_cached(sql)?.exists(values)
    }

    /// The row for a key, added if there is none.
    pub(super) fn page_row(&mut self, site: &str, key: &str, url: &str) -> Result<Page> {
        let sql =
            "INSERT INTO pages (key, site, url, status, noindex, views, first_seen, last_seen)
                   VALUES (?1, ?2, ?3, 0, 0, 0, ?4, ?4) ON CONFLICT DO NOTHING";
        self.grew |= self.execute(sql, params![key, site, url, self.now])? > 0;
        self.pages_where("key = ?", [key])?.pop().ok_or(rusqlite::Error::QueryReturnedNoRows)
    }

    /// Updates a URL's row. Returns `None` if it needs none, because it works, is no page, and
    /// nothing names it.
    pub(super) fn update_page(&mut self, activity: &UrlActivity) -> Result<Option<Update>> {
        let key = row_key(&activity.url, activity.tag);
        if activity.tag.is_some() {
            self.adopt_shared_row(activity, &key)?;
        }
        let known = self.stored(&key)?;
        let is_new = known.is_none();
        let is_plain_success = activity.views == 0
            && activity.sightings.is_empty()
            && activity.last_status().is_none_or(is_success)
            && activity.firm.as_ref().is_none_or(|it| it.location.is_none());
        let needs_row = !is_plain_success || self.settings.is_single_look;
        if is_new && !needs_row && !self.is_named(&key)? {
            return Ok(None);
        }
        let page = match &known {
            Some(known) => {
                Page { id: known.id, key, site: activity.site.clone(), url: activity.url.clone() }
            }
            None => self.page_row(&activity.site, &key, &activity.url)?,
        };
        let before = known.unwrap_or_default();
        let mut after = before.clone();
        let is_gone = after.take_answers(&page, activity, self.now);
        if self.settings.is_single_look {
            after.believe(&page, activity);
        }
        after.take_declared(&page, activity, is_gone, self.now);
        if after.seen.alternates != before.seen.alternates {
            after.seen.alternates = self.replace_alternates(&page, &before.seen, &after.seen)?;
        }
        let ending = match &activity.firm {
            // A site without a robots.txt forbids nothing, so removing that file is a fix.
            Some(Status { code: 400.., .. })
                if robots_unavailable::is_robots_txt(&page.site, &page.key) =>
            {
                Ending::Fixed
            }
            Some(firm) if is_gone => Ending::Gone(firm.code),
            _ => Ending::Fixed,
        };
        if is_gone && before.seen.status != after.seen.status {
            self.newly_gone.insert(page.id, ending);
        }

        let Seen { status, location, canonical, noindex, alternates } = &after.seen;
        self.execute(
            "UPDATE pages SET status = ?, location = ?, canonical = ?, noindex = ?,
                 knows_alternates = ?, noindex_since = ?, unsettled_status = ?, unsettled_since = ?,
                 unsettled_count = ?, views = views + ?, checked_at = coalesce(?, checked_at),
                 last_seen = ?
             WHERE id = ?",
            params![
                status,
                location,
                canonical,
                noindex,
                alternates.is_some(),
                after.noindex_since,
                after.unsettled.map(|it| it.0),
                after.unsettled.map(|it| it.1),
                after.unsettled.map_or(0, |it| it.2),
                activity.views,
                (activity.declared.is_some() || is_gone).then_some(self.now),
                self.now,
                page.id,
            ],
        )?;
        let was_stale = self.now.since(before.last_seen) > STALE;
        let may_affect_others = was_stale
            || before.seen != after.seen
            || (before.seen.noindex && self.is_hidden_with_site(&page.site, &before)?);
        Ok(Some(Update { page, is_new, may_affect_others, is_gone, ending }))
    }

    /// Before format 3, masked URLs that look alike shared one row. The first of them that shows
    /// one of that row's open findings takes it over.
    fn adopt_shared_row(&self, activity: &UrlActivity, own_key: &str) -> Result<()> {
        let sql = "UPDATE OR IGNORE pages SET key = ? WHERE key = ? AND EXISTS (
                       SELECT 1 FROM findings WHERE page = pages.id AND rule = ? AND resolved_at IS NULL)";
        activity.sightings.iter().try_for_each(|it| {
            self.execute(sql, (own_key, key(&activity.url), it.finding.rule.name())).map(drop)
        })
    }

    /// Whether a redirect, a canonical or an hreflang link leads to this key.
    fn is_named(&self, key: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM redirects WHERE target = ?1
                   UNION ALL SELECT 1 FROM pages WHERE canonical = ?1
                   UNION ALL SELECT 1 FROM alternates WHERE target = ?1";
        self.db.prepare_cached(sql)?.exists([key])
    }

    /// Returns the links that are now stored: none, if there was no room for them all.
    fn replace_alternates(
        &mut self,
        page: &Page,
        before: &Seen,
        after: &Seen,
    ) -> Result<Option<Vec<(String, String)>>> {
        let old = before.alternates.as_deref().unwrap_or_default();
        let mut wanted = after.alternates.clone();
        let growth = wanted.as_ref().map_or(0, Vec::len) as i64 - old.len() as i64;
        if growth > 0 {
            let room = match self.room_for_alternates.get(&page.site) {
                Some(room) => *room,
                None => self.room("alternates", self.cap().saturating_mul(ALTERNATES_PER_PAGE), || {
                    let sql = "SELECT count(*) FROM pages JOIN alternates ON page = id WHERE site = ?";
                    Ok(self.one(sql, [&page.site])?.map_or(0, |(count,)| count))
                })?,
            };
            let left = if growth <= room { room - growth } else { room };
            self.room_for_alternates.insert(page.site.clone(), left);
            wanted = wanted.filter(|_| growth <= room);
        }
        let new = wanted.as_deref().unwrap_or_default();
        for (code, target) in old.iter().filter(|link| !new.contains(link)) {
            let sql = "DELETE FROM alternates WHERE page = ? AND code = ? AND target = ?";
            self.execute(sql, params![page.id, code, target])?;
        }
        for (code, target) in new.iter().filter(|link| !old.contains(link)) {
            let sql = "INSERT OR IGNORE INTO alternates VALUES (?, ?, ?, ?)";
            self.execute(sql, params![page.id, code, target, self.now])?;
        }
        Ok(wanted)
    }
}

impl Stored {
    /// Returns whether the URL is now gone.
    fn take_answers(&mut self, page: &Page, activity: &UrlActivity, now: Timestamp) -> bool {
        // A redirect to the same key changes only the hex case, or sets a cookie.
        let telling = |status: &Status| {
            let location = status.location.as_ref().map(|it| location_key(&page.url, it));
            (location.as_deref() != Some(page.untagged_key())).then_some((status.code, location))
        };
        let firm = activity.firm.as_ref().and_then(telling);
        let is_gone = firm.as_ref().is_some_and(|(code, _)| is_gone(*code));
        if let Some(answer) = firm {
            ((self.seen.status, self.seen.location), self.unsettled) = (answer, None);
        }
        if let Some((status, times)) = &activity.unsettled
            && let Some((code, location)) = telling(status)
        {
            let (_, since, earlier) = self.unsettled.unwrap_or((code, now, 0));
            let times = earlier.saturating_add(*times);
            self.unsettled = Some((code, since, times));
            // A page that worked may redirect only some visitors, by language or cart. A temporary
            // redirect of any other URL counts at once.
            let is_believed = code < 400 && !is_success(self.seen.status);
            if is_believed || has_persisted(times, now.since(since)) {
                (self.seen.status, self.seen.location) = (code, location);
            }
        }
        is_gone
    }

    /// Takes an answer that may be passing for the URL's status.
    fn believe(&mut self, page: &Page, activity: &UrlActivity) {
        if let Some((Status { code, location }, _)) = &activity.unsettled {
            self.seen.status = *code;
            self.seen.location = location.as_ref().map(|it| location_key(&page.url, it));
        }
    }

    fn take_declared(
        &mut self,
        page: &Page,
        activity: &UrlActivity,
        is_gone: bool,
        now: Timestamp,
    ) {
        let seen = &mut self.seen;
        if is_gone {
            // Its `noindex` stays, so that a hidden page that comes back is not NOINDEX-APPEARED.
            (seen.canonical, seen.alternates, self.noindex_since) = (None, None, None);
        } else if let Some(declared) = &activity.declared {
            let was_indexable = activity.was_indexable || (self.was_checked && !seen.noindex);
            self.noindex_since = match declared.noindex {
                true if was_indexable => Some(now),
                true => self.noindex_since,
                false => None,
            };
            seen.canonical = target_of(page.untagged_key(), declared.canonical.as_deref());
            seen.noindex = declared.noindex;
            seen.alternates = declared.alternates.as_deref().map(alternate_keys);
        }
    }
}

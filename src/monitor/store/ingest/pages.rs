//! Keeps what each URL was last seen to be.

use std::time::Duration;

use rusqlite::{Result, params};

use super::stored::Stored;
use super::transaction::{Ingest, Page};
use crate::engine::finding::RuleId;
use crate::engine::rules::site::{Seen, is_success, robots_unavailable};
use crate::engine::url::key;
use crate::monitor::store::activity::{Failure, Status, UrlActivity};
use crate::monitor::store::ending::Ending;
use crate::monitor::store::identity::row_key;

/// How many hreflang links are kept in all, for each page that may be kept.
const ALTERNATES_PER_PAGE: i64 = 10;

/// A URL that was last seen this much before another began to name it may have changed since, as
/// when a translation is published. It is not judged until it is seen again.
pub(super) const STALE: Duration = Duration::from_secs(3600);

/// What one batch did to a page's row.
pub(super) struct Update {
    pub(super) page: Page,
    pub(super) is_new: bool,
    pub(super) may_affect_others: bool,
    /// The URL was removed or moved for good, so its page's findings no longer hold.
    pub(super) is_gone: bool,
    /// The ending to give the findings that no longer hold.
    pub(super) ending: Ending,
    /// The page had turned `noindex`, and is now indexable again.
    pub(super) is_shown_again: bool,
    /// The wide incident in which the page was a regression before this batch.
    pub(super) regression: Option<i64>,
}

impl Ingest<'_> {
    /// Whether a page's `noindex` may only be that of the whole site: it turned while the home page
    /// is `noindex`, or it has not been seen since the home page ceased to be. One switch changes
    /// every page at once, but traffic shows them one by one, and they would seem to disagree.
    pub(super) fn is_hidden_with_site(&self, site: &str, page: &Stored) -> Result<bool> {
        let sql = "SELECT 1 FROM pages CROSS JOIN findings ON page = pages.id
                   LEFT JOIN incidents ON incidents.id = incident
                   WHERE key = ? || '/' AND findings.rule = ? AND ignored IS NOT 1
                       AND iif(findings.resolved_at IS NULL, ?, findings.resolved_at > ?)";
        let has_turned = page.noindex_since.is_some();
        self.exists(sql, (site, RuleId::SITE_NOINDEX.name(), has_turned, page.last_seen))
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
        let is_only_unreachable = activity.firm.is_none()
            && activity.unsettled.as_ref().is_some_and(|it| it.0.failure == Failure::Unreachable);
        let says_nothing = activity.views == 0
            && activity.sightings.is_empty()
            && activity.fingerprint.is_none()
            && (activity.last_status().is_none_or(is_success) || is_only_unreachable)
            && activity.firm.as_ref().is_none_or(|it| it.location.is_none());
        let needs_row = !says_nothing || self.settings.is_single_look;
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
        self.note_sound(&mut after.memory, &page, activity);
        let is_gone = self.take_answers(&mut after, &page, activity)?;
        self.take_declared(&mut after, &page, activity, is_gone);
        self.remember(&page, activity, &before, &after)?;
        self.checked_before.extend(before.checked_at.map(|at| (page.id, at)));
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
                 unsettled_count = ?, unsettled_grace = ?, views = views + ?, checked_at = coalesce(?, checked_at),
                 last_seen = ?
             WHERE id = ?",
            params![
                status,
                location,
                canonical,
                noindex,
                alternates.is_some(),
                after.noindex_since,
                after.unsettled.map(|it| it.status),
                after.unsettled.map(|it| it.since),
                after.unsettled.map_or(0, |it| it.times),
                after.unsettled.is_some_and(|it| it.has_grace),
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
        let sql = "SELECT incident FROM findings CROSS JOIN incidents ON incidents.id = incident
                   WHERE page = ? AND +findings.resolved_at IS NULL AND sound_at IS NOT NULL AND is_wide";
        let regression =
            before.memory.lost_at.map(|_| self.value(sql, [page.id])).transpose()?.flatten();
        let is_shown_again = before.noindex_since.is_some() && !after.seen.noindex;
        Ok(Some(Update {
            page,
            is_new,
            may_affect_others,
            is_gone,
            ending,
            is_shown_again,
            regression,
        }))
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

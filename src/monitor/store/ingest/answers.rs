//! Decides which of a URL's answers to believe, and takes in what its page declares.

use std::time::Duration;

use rusqlite::Result;

use super::stored::{Stored, Streak};
use super::transaction::{Ingest, Page};
use crate::engine::finding::RuleId;
use crate::engine::rules::site::{alternate_keys, has_persisted, is_gone, is_success, target_of};
use crate::engine::url::location_key;
use crate::monitor::store::activity::{Failure, Status, UrlActivity};

/// How long a 503 with `Retry-After` is taken for maintenance.
const GRACE: Duration = Duration::from_secs(10 * 60);
/// Such a 503 that comes this long after the URL's last answer is another spell of maintenance.
const ANOTHER_SPELL: Duration = Duration::from_secs(30 * 60);
/// For this long after a page has joined a `PAGE-ERROR` incident, the origin counts as failing.
const OUTAGE: Duration = Duration::from_secs(60);

impl Ingest<'_> {
    /// Returns whether the URL is now gone.
    pub(super) fn take_answers(
        &self,
        stored: &mut Stored,
        page: &Page,
        activity: &UrlActivity,
    ) -> Result<bool> {
        // A redirect to the same key changes only the hex case, or sets a cookie.
        let telling = |status: &Status| {
            let location = status.location.as_ref().map(|it| location_key(&page.url, it));
            (location.as_deref() != Some(page.untagged_key())).then_some((status.code, location))
        };
        let firm = activity.firm.as_ref().and_then(telling);
        let has_gone = firm.as_ref().is_some_and(|(code, _)| is_gone(*code));
        if let Some(answer) = firm {
            ((stored.seen.status, stored.seen.location), stored.unsettled) = (answer, None);
        }
        if let Some((answer, times)) = &activity.unsettled
            && let Some((status, location)) = telling(answer)
            && (answer.failure != Failure::Unreachable || stored.memory.known_since.is_some())
        {
            let has_grace = answer.failure == Failure::Announced;
            let is_fresh = has_grace && self.now.since(stored.last_seen) > ANOTHER_SPELL;
            let earlier = stored.unsettled.filter(|_| !is_fresh);
            let since = earlier.map_or(self.now, |it| it.since);
            let times = earlier.map_or(0, |it| it.times).saturating_add(*times);
            let streak = Streak { status, since, times, has_grace };
            if self.is_believed(streak, stored, &page.site)? {
                (stored.seen.status, stored.seen.location) = (status, location);
            }
            stored.unsettled = Some(streak);
        }
        Ok(has_gone)
    }

    fn is_believed(&self, streak: Streak, stored: &Stored, site: &str) -> Result<bool> {
        let (span, is_known) = (self.now.since(streak.since), stored.memory.known_since.is_some());
        Ok(match streak.status {
            _ if self.settings.is_single_look => true,
            // A page that worked may redirect only some visitors, by language or cart. A temporary
            // redirect of any other URL counts at once.
            ..400 if !is_success(stored.seen.status) => true,
            // An outage does not bring back a page that was deleted before it.
            500.. if is_known && is_gone(stored.seen.status) => false,
            _ if streak.has_grace => span >= GRACE,
            500.. if is_known && self.is_failing(site)? => true,
            _ => has_persisted(streak.times, span),
        })
    }

    /// Whether errors on other pages of the site have just been confirmed.
    fn is_failing(&self, site: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM incidents INDEXED BY incidents_by_cause
                   WHERE site = ? AND rule = ? AND resolved_at IS NULL AND joined_at >= ?";
        self.exists(sql, (site, RuleId::PAGE_ERROR.name(), self.now.minus(OUTAGE)))
    }

    pub(super) fn take_declared(
        &self,
        stored: &mut Stored,
        page: &Page,
        activity: &UrlActivity,
        is_gone: bool,
    ) {
        let seen = &mut stored.seen;
        if is_gone {
            // Its `noindex` stays, so that a hidden page that comes back is not NOINDEX-APPEARED.
            (seen.canonical, seen.alternates, stored.noindex_since) = (None, None, None);
        } else if let Some(declared) = &activity.declared {
            let was_indexable = (stored.checked_at.is_some() && !seen.noindex)
                || activity.states().any(|(_, declared)| declared.is_some_and(|it| !it.noindex));
            stored.noindex_since = match declared.noindex {
                true if was_indexable => Some(self.now),
                true => stored.noindex_since,
                false => None,
            };
            seen.canonical = target_of(page.untagged_key(), declared.canonical.as_deref());
            seen.noindex = declared.noindex;
            seen.alternates = declared.alternates.as_deref().map(alternate_keys);
        }
    }
}

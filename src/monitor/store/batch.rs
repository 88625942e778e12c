//! What traffic has shown since the last commit, summed up per URL within a fixed memory budget.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::activity::{Failure, KIB, Source, UrlActivity, budget, copy};
use super::agents::AGENTS;
use super::identity::{MAX_URL_BYTES, shorten};
use super::meter::{Account, Full, Meter};
use crate::engine::finding::{Finding, PageReport, Resource};
use crate::engine::policy::RowRef;
use crate::engine::rules::site::robots_unavailable::is_robots_txt;
use crate::engine::url::path_of;

/// How many referrers are counted for one URL.
pub(super) const MAX_REFERRERS: usize = 50;

const REDIRECT_BUDGET: usize = 512 * KIB;
/// It is doubled for URLs that the site links to or that a crawler asks for.
const NOT_FOUND_BUDGET: usize = 512 * KIB;
/// Smaller than the budget for pages, so that a flood of 404s cannot crowd pages out.
const ANSWER_BUDGET: usize = 768 * KIB;
const SITEMAP_BUDGET: usize = 4096 * KIB;
/// Further room for pages that have an open finding. After a fix each may be visited only once, so
/// a check that is dropped would leave its finding open.
const RESERVE: usize = 16 * KIB * KIB;
/// A batch whose URLs take this much is written without waiting for the next second.
const WORTH_WRITING: usize = 256 * KIB;
/// An entry's cost beyond its text, allowing for the slack of the table that holds it.
const OVERHEAD: usize = 320;

/// At most `limit` bytes of `text`.
pub(super) fn clip(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// A finding's culprit as it is stored: empty if there is none.
pub(super) fn culprit_of(finding: &Finding) -> &str {
    clip(finding.culprit().unwrap_or_default(), MAX_URL_BYTES)
}

/// One redirect that was sent, or that a dry run would have sent.
#[derive(Clone, Copy, Default)]
pub(crate) struct Redirect<'a> {
    pub(crate) from: &'a str,
    /// `None` where the map says that the page is gone, or a dry run would have refused the host.
    pub(crate) to: Option<&'a str>,
    pub(crate) status: u16,
    pub(crate) reason: &'a str,
    /// The file and line of the map's row.
    pub(crate) map_row: Option<&'a RowRef>,
    pub(crate) referrer: Option<&'a str>,
    pub(crate) dry_run: bool,
    /// Whether the request was a GET or a HEAD. Other methods may get another status and target.
    pub(crate) is_get: bool,
    /// Whether a pattern for missing pages caught the URL, which then stays in the not-found list.
    pub(crate) stays_missing: bool,
}

impl<'a> Redirect<'a> {
    /// The answer to a GET that has no referrer, and that no row of the map has a part in.
    pub(crate) fn new(from: &'a str, to: Option<&'a str>, status: u16, reason: &'a str) -> Self {
        Self { from, to, status, reason, is_get: true, ..Self::default() }
    }
}

/// What the recorder works out about a URL before it locks the batch.
#[derive(Clone, Copy, Default)]
pub(super) struct UrlId {
    pub(super) hash: u64,
    /// Tells a masked URL from others that look the same.
    pub(super) tag: Option<u64>,
    /// Whether the URL may have an open finding.
    pub(super) may_be_faulty: bool,
}

/// Entries are keyed by a keyed hash of their URL, which the recorder computes outside its lock.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) urls: HashMap<u64, UrlActivity>,
    pub(super) redirects: HashMap<u64, Redirected>,
    pub(super) not_found: HashMap<u64, Missed>,
    pub(super) sitemaps: HashMap<u64, Sitemap>,
    /// In the order in which they were seen.
    pub(super) robots: Vec<RobotsRules>,
    url_bytes: Meter,
    reserve_bytes: Meter,
    sitemap_bytes: Meter,
    pub(super) redirect_bytes: Meter,
    pub(super) not_found_bytes: Meter,
}

/// The requests for one URL, and where they came from.
#[derive(Default)]
pub(super) struct Hits {
    pub(super) count: i64,
    /// Each referrer, whether it is on the site itself, and its count.
    pub(super) referrers: Vec<(String, bool, i64)>,
    /// Whether there were more referrers than that.
    pub(super) has_more_referrers: bool,
}

pub(super) struct Redirected {
    pub(super) site: String,
    pub(super) from: String,
    pub(super) to: Option<String>,
    pub(super) status: u16,
    pub(super) reason: String,
    pub(super) map_row: Option<String>,
    pub(super) dry_run: bool,
    pub(super) is_get: bool,
    pub(super) stays_missing: bool,
    pub(super) hits: Hits,
}

/// A URL that the origin answered with 404 or 410.
#[derive(Default)]
pub(super) struct Missed {
    pub(super) site: String,
    pub(super) url: String,
    pub(super) tag: Option<u64>,
    pub(super) status: u16,
    pub(super) hits: Hits,
    /// Requests by each of [`AGENTS`].
    pub(super) agents: [u32; AGENTS.len()],
}

/// Who asked for a URL that was not found.
#[derive(Clone, Copy, Default)]
pub(super) struct Asker<'a> {
    /// The referrer, and whether it is a page of the site.
    pub(super) referrer: Option<(&'a str, bool)>,
    /// A position in [`AGENTS`].
    pub(super) agent: Option<usize>,
}

/// What a site's robots.txt says to Googlebot.
pub(super) struct RobotsRules {
    pub(super) site: String,
    pub(super) lines: String,
    /// How many URLs the batch had by then. Those were seen under the earlier rules.
    pub(super) order: usize,
}

#[derive(Default, Hash)]
pub(super) struct Sitemap {
    pub(super) site: String,
    pub(super) url: String,
    /// The URLs of the pages that it lists, one a line.
    pub(super) listed: String,
    /// The URLs that the origin listed, but that canonry replaced by another page's. One a line.
    pub(super) rewritten: String,
    /// False if this may not be all that it lists, so that a URL's absence means nothing.
    pub(super) is_whole: bool,
}

impl Sitemap {
    pub(super) fn of(site: &str, report: &PageReport) -> Self {
        let replaced = report.listed.iter().filter(|it| {
            let [listed, sent] =
                [&it.url, it.delivered()].map(|url| path_of(url).trim_end_matches('/'));
            !listed.eq_ignore_ascii_case(sent)
        });
        Self {
            site: site.to_owned(),
            url: shorten(&report.page).into_owned(),
            listed: report.listed.iter().flat_map(|it| [it.delivered(), "\n"]).collect(),
            rewritten: replaced.flat_map(|it| [&it.url, "\n"]).collect(),
            is_whole: report.findings.is_empty()
                && !report.lists_more
                // A variant or a masked URL shares its stored URL with other sitemaps.
                && !report.is_variant
                && report.unmasked.is_none(),
        }
    }

    fn size(&self) -> usize {
        8 * OVERHEAD + self.listed.len() + self.rewritten.len()
    }
}

impl Batch {
    pub(super) fn len(&self) -> usize {
        self.urls.len() + self.redirects.len() + self.not_found.len() + self.sitemaps.len()
    }

    pub(super) fn is_worth_writing(&self) -> bool {
        self.url_bytes.total() >= WORTH_WRITING || self.sitemap_bytes.total() >= SITEMAP_BUDGET / 4
    }

    pub(super) fn page(&mut self, id: UrlId, site: &str, report: &PageReport) -> Result<(), Full> {
        if let Some(lines) =
            report.robots_rules.as_ref().filter(|_| is_robots_txt(site, &report.page))
        {
            self.robots(site, lines)?;
        }
        let budget = budget(report.findings.iter().map(|it| it.severity).max());
        let (activity, used) = &mut self.activity(id, site, &report.page, budget)?;
        activity.views += i64::from(report.kind == Resource::Page);
        // A variant may differ from its page, so its check neither describes the page nor resolves
        // the page's findings.
        if !report.is_variant {
            activity.answered(200, None, used);
            if report.is_complete() {
                activity.declare(report, used)?;
                activity.is_checked = true;
                activity.forget(Source::Page);
            }
        }
        report.findings.iter().try_for_each(|finding| activity.sight(finding, Source::Page, used))
    }

    pub(super) fn target(&mut self, id: UrlId, site: &str, page: &PageReport) -> Result<(), Full> {
        let (activity, used) = &mut self.activity(id, site, &page.page, budget(None))?;
        activity.answered(200, None, used);
        if page.is_complete() { activity.declare(page, used) } else { Ok(()) }
    }

    pub(super) fn concluded(
        &mut self,
        id: UrlId,
        site: &str,
        url: &str,
        findings: &[Finding],
    ) -> Result<(), Full> {
        let (activity, used) = &mut self.activity(id, site, url, budget(None))?;
        activity.forget(Source::Crawl);
        findings.iter().try_for_each(|it| activity.sight(it, Source::Crawl, used))?;
        activity.is_concluded = true;
        Ok(())
    }

    pub(super) fn sitemap(&mut self, id: UrlId, sitemap: Sitemap) -> Result<(), Full> {
        let mut used = self.sitemap_bytes.account(&sitemap.site);
        used.refund(self.sitemaps.remove(&id.hash).map_or(0, |earlier| earlier.size()));
        used.admit(SITEMAP_BUDGET)?;
        used.charge(sitemap.size());
        self.sitemaps.insert(id.hash, sitemap);
        Ok(())
    }

    pub(super) fn finding(
        &mut self,
        id: UrlId,
        site: &str,
        page: &str,
        finding: &Finding,
    ) -> Result<(), Full> {
        let (activity, used) =
            &mut self.activity(id, site, page, budget(Some(finding.severity)))?;
        activity.sight(finding, Source::Exchange, used)
    }

    pub(super) fn answer(
        &mut self,
        id: UrlId,
        site: &str,
        url: &str,
        status: u16,
        location: Option<&str>,
    ) -> Result<(), Full> {
        // A site without a robots.txt forbids nothing.
        if matches!(status, 404 | 410) && is_robots_txt(site, url) {
            self.robots(site, "")?;
        }
        let (activity, used) = &mut self.activity(id, site, url, ANSWER_BUDGET)?;
        activity.answered(status, location, used);
        Ok(())
    }

    pub(super) fn failure(
        &mut self,
        id: UrlId,
        site: &str,
        url: &str,
        status: u16,
        failure: Failure,
    ) -> Result<(), Full> {
        let (activity, used) = &mut self.activity(id, site, url, ANSWER_BUDGET)?;
        activity.answered(status, None, used).failure = failure;
        Ok(())
    }

    pub(super) fn fingerprint(
        &mut self,
        id: UrlId,
        site: &str,
        url: &str,
        bytes: &[u8],
    ) -> Result<(), Full> {
        let (activity, used) = &mut self.activity(id, site, url, budget(None))?;
        activity.take_fingerprint(bytes, used);
        Ok(())
    }

    fn robots(&mut self, site: &str, lines: &str) -> Result<(), Full> {
        if self.robots.iter().rfind(|it| it.site == site).is_none_or(|it| it.lines != lines) {
            let mut used = self.sitemap_bytes.account(site);
            used.admit(SITEMAP_BUDGET)?;
            used.charge(8 * OVERHEAD + lines.len());
            let (site, lines) = (site.to_owned(), lines.to_owned());
            self.robots.push(RobotsRules { site, lines, order: self.urls.len() });
        }
        Ok(())
    }

    /// Counts a redirect if the batch has its URL already, and returns whether it has.
    pub(super) fn redirect_again(
        &mut self,
        id: u64,
        referrer: Option<&str>,
        is_internal: bool,
    ) -> bool {
        let Some(entry) = self.redirects.get_mut(&id) else { return false };
        let referrer = referrer.map(|url| (url, is_internal));
        entry.hits.add(referrer, &mut self.redirect_bytes.account(&entry.site), REDIRECT_BUDGET);
        true
    }

    /// Returns whether it is the batch's first redirect from that URL.
    pub(super) fn redirect(
        &mut self,
        id: u64,
        site: &str,
        new: &Redirect,
        is_internal: bool,
    ) -> Result<bool, Full> {
        let used = &mut self.redirect_bytes.account(site);
        let entry = match self.redirects.entry(id) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                used.admit(REDIRECT_BUDGET)?;
                used.charge(OVERHEAD);
                entry.insert(Redirected {
                    site: copy(site, used),
                    from: copy(new.from, used),
                    to: new.to.map(|to| copy(to, used)),
                    status: new.status,
                    reason: copy(new.reason, used),
                    map_row: new.map_row.map(|row| copy(&row.to_string(), used)),
                    dry_run: new.dry_run,
                    is_get: new.is_get,
                    stays_missing: new.stays_missing,
                    hits: Hits::default(),
                })
            }
        };
        entry.hits.add(new.referrer.map(|url| (url, is_internal)), used, REDIRECT_BUDGET);
        Ok(entry.hits.count == 1)
    }

    pub(super) fn not_found(
        &mut self,
        id: UrlId,
        site: &str,
        url: &str,
        status: u16,
        asker: Asker<'_>,
    ) -> Result<(), Full> {
        let matters = asker.agent.is_some() || asker.referrer.is_some_and(|(_, is_own)| is_own);
        let budget = NOT_FOUND_BUDGET << u8::from(matters);
        let used = &mut self.not_found_bytes.account(site);
        let entry = match self.not_found.entry(id.hash) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                used.admit(budget)?;
                used.charge(OVERHEAD);
                let (site, url) = (copy(site, used), copy(url, used));
                entry.insert(Missed { site, url, tag: id.tag, ..Missed::default() })
            }
        };
        entry.status = status;
        entry.hits.add(asker.referrer, used, budget);
        if let Some(count) = asker.agent.and_then(|agent| entry.agents.get_mut(agent)) {
            *count = count.saturating_add(1);
        }
        Ok(())
    }

    /// The entry for a URL, and the account to charge for what is added to it.
    fn activity(
        &mut self,
        id: UrlId,
        site: &str,
        url: &str,
        budget: usize,
    ) -> Result<(&mut UrlActivity, Account<'_>), Full> {
        let order = self.urls.len();
        let (entry, mut used) = (self.urls.entry(id.hash), self.url_bytes.account(site));
        let is_in_reserve = match &entry {
            Entry::Occupied(entry) => entry.get().is_in_reserve,
            Entry::Vacant(_) => id.may_be_faulty && !used.has_room(budget),
        };
        if is_in_reserve {
            used = self.reserve_bytes.account(site).with_least_budget(RESERVE);
        }
        let activity = match entry {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                used.admit(budget)?;
                used.charge(OVERHEAD);
                let (site, url, tag) = (copy(site, &mut used), copy(url, &mut used), id.tag);
                entry.insert(UrlActivity { site, url, tag, order, is_in_reserve, ..<_>::default() })
            }
        };
        Ok((activity, used))
    }
}

impl Hits {
    fn add(&mut self, referrer: Option<(&str, bool)>, used: &mut Account<'_>, budget: usize) {
        self.count += 1;
        let Some((url, is_own)) = referrer.filter(|(url, _)| !url.is_empty()) else { return };
        // Referrers from elsewhere leave room for the site's own.
        let (url, is_full) =
            (shorten(url), self.referrers.len() >= MAX_REFERRERS << u8::from(is_own));
        if let Some((.., count)) = self.referrers.iter_mut().find(|(known, ..)| *known == url) {
            *count += 1;
        } else if is_full || used.admit(budget).is_err() {
            self.has_more_referrers = true;
        } else {
            self.referrers.push((copy(&url, used), is_own, 1));
        }
    }
}

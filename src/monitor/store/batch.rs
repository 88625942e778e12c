//! What traffic has shown since the last commit, summed up per URL within a fixed memory budget.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::agents::AGENTS;
use super::identity::{MAX_URL_BYTES, shorten};
use super::meter::{Account, Full, Meter};
use crate::engine::finding::{Alternate, Finding, PageReport, Resource, Severity};
use crate::engine::policy::RowRef;
use crate::engine::rules::site::{REFRESH, is_gone, is_success};

/// How many referrers are counted for one URL.
pub(super) const MAX_REFERRERS: usize = 50;
/// A page with more hreflang links than this has none of them stored.
const MAX_ALTERNATES: usize = 100;
/// The most findings that one URL can gather in a batch. It matters when a culprit changes with
/// every view.
const MAX_SIGHTINGS: usize = 24;

const KIB: usize = 1024;
const REDIRECT_BUDGET: usize = 512 * KIB;
/// It is doubled for URLs that the site links to or that a crawler asks for.
const NOT_FOUND_BUDGET: usize = 512 * KIB;
/// Smaller than the budget for pages, so that a flood of 404s cannot crowd pages out.
const ANSWER_BUDGET: usize = 768 * KIB;
const SITEMAP_BUDGET: usize = 4096 * KIB;
/// Once the batch is this large, no finding is added even to a URL that is in it already.
const HARD_LIMIT: usize = 3072 * KIB;
/// Further room for pages that have an open finding. After a fix each may be visited only once, so
/// a check that is dropped would leave its finding open.
const RESERVE: usize = 16 * KIB * KIB;
/// A batch whose URLs take this much is written without waiting for the next second.
const WORTH_WRITING: usize = 256 * KIB;
/// An entry's cost beyond its text, allowing for the slack of the table that holds it.
const OVERHEAD: usize = 320;

/// How full the batch may be and still accept a finding of this severity, so that a flood of
/// minor findings leaves room for serious ones.
fn budget(severity: Option<Severity>) -> usize {
    match severity {
        None | Some(Severity::Info) => 1024 * KIB,
        Some(Severity::Low) => 1280 * KIB,
        Some(Severity::Medium) => 1536 * KIB,
        Some(Severity::High) => 2560 * KIB,
    }
}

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
    url_bytes: Meter,
    reserve_bytes: Meter,
    sitemap_bytes: Meter,
    pub(super) redirect_bytes: Meter,
    pub(super) not_found_bytes: Meter,
}

/// Everything that happened to one URL.
#[derive(Default)]
pub(super) struct UrlActivity {
    pub(super) site: String,
    pub(super) url: String,
    pub(super) tag: Option<u64>,
    /// Whether its memory comes out of the [`RESERVE`].
    is_in_reserve: bool,
    /// How often it was checked as a page.
    pub(super) views: i64,
    /// Its latest answer of a kind that is believed at once: a success, a permanent redirect, 404
    /// or 410.
    pub(super) firm: Option<Status>,
    /// Its latest answer that may be temporary, such as a 503, and how many of those came after
    /// `firm`.
    pub(super) unsettled: Option<(Status, u32)>,
    /// What the page said of itself in its latest complete check.
    pub(super) declared: Option<Declared>,
    pub(super) was_indexable: bool,
    /// Whether `sightings` has all the findings of a complete check.
    pub(super) is_checked: bool,
    /// Whether `sightings` has all that a whole crawl found.
    pub(super) is_concluded: bool,
    pub(super) sightings: Vec<Sighting>,
}

#[derive(Default)]
pub(super) struct Status {
    pub(super) code: u16,
    pub(super) location: Option<String>,
}

#[derive(Default)]
pub(super) struct Declared {
    pub(super) canonical: Option<String>,
    pub(super) noindex: bool,
    /// `None` if they are not kept, or it is no HTML page.
    pub(super) alternates: Option<Vec<Alternate>>,
}

pub(super) struct Sighting {
    pub(super) finding: Finding,
    pub(super) source: Source,
    pub(super) count: i64,
    /// False once a later check in this batch no longer found it.
    pub(super) current: bool,
}

/// Where a finding comes from, which decides what resolves it. The numbers are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Page = 0,
    /// The rules about several URLs, applied to what is stored of this URL and of those that it
    /// names.
    Facts = 1,
    Exchange = 2,
    /// The links and the content of all the pages in a crawl.
    Crawl = 3,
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

#[derive(Hash)]
pub(super) struct Sitemap {
    pub(super) site: String,
    pub(super) url: String,
    /// The URLs of the pages that it lists, one a line.
    pub(super) listed: String,
    /// False if this may not be all that it lists, so that a URL's absence means nothing.
    pub(super) is_whole: bool,
}

impl Sitemap {
    pub(super) fn of(site: &str, report: &PageReport) -> Self {
        Self {
            site: site.to_owned(),
            url: shorten(&report.page).into_owned(),
            listed: report.listed.iter().flat_map(|it| [it.delivered(), "\n"]).collect(),
            is_whole: report.findings.is_empty()
                && !report.lists_more
                // A variant or a masked URL shares its stored URL with other sitemaps.
                && !report.is_variant
                && report.unmasked.is_none(),
        }
    }

    fn size(&self) -> usize {
        8 * OVERHEAD + self.listed.len()
    }
}

impl Batch {
    pub(super) fn len(&self) -> usize {
        self.urls.len() + self.redirects.len() + self.not_found.len() + self.sitemaps.len()
    }

    pub(super) fn is_worth_writing(&self) -> bool {
        self.url_bytes.total() >= WORTH_WRITING
    }

    pub(super) fn page(&mut self, id: UrlId, site: &str, report: &PageReport) -> Result<(), Full> {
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
        let (activity, used) = &mut self.activity(id, site, url, ANSWER_BUDGET)?;
        activity.answered(status, location, used);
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
                entry.insert(UrlActivity {
                    site,
                    url,
                    tag,
                    is_in_reserve,
                    ..UrlActivity::default()
                })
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

impl UrlActivity {
    /// The status of its very last answer.
    pub(super) fn last_status(&self) -> Option<u16> {
        self.unsettled.as_ref().map(|(status, _)| status).or(self.firm.as_ref()).map(|it| it.code)
    }

    fn answered(&mut self, code: u16, location: Option<&str>, used: &mut Account<'_>) {
        let status = if is_success(code) || is_gone(code) {
            self.unsettled = None;
            self.firm.get_or_insert_default()
        } else {
            let (status, times) = self.unsettled.get_or_insert_default();
            *times = times.saturating_add(1);
            status
        };
        status.code = if is_success(code) { 200 } else { code };
        let redirects = code == REFRESH || (300..400).contains(&status.code);
        replace(&mut status.location, location.filter(|_| redirects), used);
    }

    fn declare(&mut self, report: &PageReport, used: &mut Account<'_>) -> Result<(), Full> {
        let declared = self.declared.get_or_insert_default();
        declared.noindex = report.noindex;
        replace(&mut declared.canonical, report.canonical.as_deref(), used);
        if declared.alternates.as_ref() != Some(&report.alternates) {
            let links = &report.alternates;
            let size =
                |it: &Alternate| size_of::<Alternate>() + it.lang.len() + 2 * it.to.url.len();
            let is_kept = report.kind == Resource::Page
                && links.len() <= MAX_ALTERNATES
                && links.iter().all(|link| size(link) <= 2 * MAX_URL_BYTES);
            if is_kept && !links.is_empty() && !used.has_room(HARD_LIMIT) {
                // Storing the check without its links would resolve the findings about them.
                self.declared = None;
                return Err(Full);
            }
            used.charge(if is_kept { links.iter().map(size).sum() } else { 0 });
            declared.alternates = is_kept.then(|| links.clone());
        }
        self.was_indexable |= !report.noindex;
        Ok(())
    }

    fn forget(&mut self, source: Source) {
        for sighting in self.sightings.iter_mut().filter(|it| it.source == source) {
            sighting.current = false;
        }
    }

    fn sight(
        &mut self,
        finding: &Finding,
        source: Source,
        used: &mut Account<'_>,
    ) -> Result<(), Full> {
        let has_room = used.has_room(budget(Some(finding.severity)));
        let is_full = self.sightings.len() >= MAX_SIGHTINGS;
        let is_same = |it: &&mut Sighting| {
            it.finding.rule == finding.rule
                && (it.finding.culprit == finding.culprit || (is_full && !it.current))
        };
        match self.sightings.iter_mut().find(is_same) {
            Some(known) => {
                known.count += 1;
                known.current = true;
                if has_room && known.finding != *finding {
                    used.refund(size_of_finding(&known.finding));
                    used.charge(size_of_finding(finding));
                    known.finding = finding.clone();
                }
            }
            None if is_full || !used.has_room(HARD_LIMIT) => {
                // A complete check that lacked this finding would resolve its stored row.
                self.declared = None;
                return Err(Full);
            }
            None => {
                used.charge(size_of_finding(finding));
                let finding = finding.clone();
                self.sightings.reserve_exact(1);
                self.sightings.push(Sighting { finding, source, count: 1, current: true });
            }
        }
        Ok(())
    }
}

fn size_of_finding(finding: &Finding) -> usize {
    let excerpt = finding.excerpt.as_ref();
    size_of::<Sighting>()
        + finding.message.len()
        + finding.culprit.as_ref().map_or(0, String::len)
        + excerpt.map_or(0, |it| it.before.len() + it.marked.len() + it.after.len())
}

fn copy(url: &str, used: &mut Account<'_>) -> String {
    let url = shorten(url);
    used.charge(url.len());
    url.into_owned()
}

/// Sets `slot`, without allocating when it already holds the value.
fn replace(slot: &mut Option<String>, url: Option<&str>, used: &mut Account<'_>) {
    let url: Option<Cow<'_, str>> = url.map(shorten);
    if slot.as_deref() != url.as_deref() {
        used.refund(slot.as_ref().map_or(0, String::len));
        *slot = url.map(|url| copy(&url, used));
    }
}

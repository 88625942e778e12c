//! Everything that happened to one URL since the last commit.

use std::borrow::Cow;

use super::identity::{MAX_URL_BYTES, shorten};
use super::meter::{Account, Full};
use crate::engine::finding::{Alternate, Finding, PageReport, Resource, Severity};
use crate::engine::identity::Identity;
use crate::engine::rules::site::{REFRESH, is_gone, is_success};

/// A page with more hreflang links than this has none of them stored.
const MAX_ALTERNATES: usize = 100;
/// The most findings that one URL can gather in a batch. It matters when a culprit changes with
/// every view.
const MAX_SIGHTINGS: usize = 24;
/// How many of a URL's earlier states are kept within one batch.
const MAX_EARLIER: usize = 24;
/// About what the two URLs of a page's identity take.
const IDENTITY_BYTES: usize = 128;

pub(super) const KIB: usize = 1024;
/// Once the batch is this large, no finding is added even to a URL that is in it already.
const HARD_LIMIT: usize = 3072 * KIB;

/// How full the batch may be and still accept a finding of this severity, so that a flood of
/// minor findings leaves room for serious ones.
pub(super) fn budget(severity: Option<Severity>) -> usize {
    match severity {
        None | Some(Severity::Info) => 1024 * KIB,
        Some(Severity::Low) => 1280 * KIB,
        Some(Severity::Medium) => 1536 * KIB,
        Some(Severity::High) => 2560 * KIB,
    }
}

#[derive(Default)]
pub(super) struct UrlActivity {
    pub(super) site: String,
    pub(super) url: String,
    pub(super) tag: Option<u64>,
    /// Whether its memory comes out of the batch's reserve.
    pub(super) is_in_reserve: bool,
    /// How many other URLs the batch had when this one came.
    pub(super) order: usize,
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
    /// The states that it had before `firm` and `declared`, the oldest first.
    pub(super) earlier: Vec<(u16, Option<Declared>)>,
    /// A fingerprint of its text.
    pub(super) fingerprint: Option<Vec<u8>>,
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
    pub(super) failure: Failure,
}

/// What more is known of an answer in the 500s.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Failure {
    #[default]
    Plain,
    /// A 503 with `Retry-After`, as during maintenance.
    Announced,
    /// The origin gave no answer, so the status is canonry's own.
    Unreachable,
}

#[derive(Clone, Default)]
pub(super) struct Declared {
    /// False for a sitemap and for robots.txt.
    pub(super) is_page: bool,
    pub(super) canonical: Option<String>,
    pub(super) noindex: bool,
    pub(super) title: Option<String>,
    pub(super) identity: Option<Identity>,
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

impl UrlActivity {
    /// The status of its very last answer.
    pub(super) fn last_status(&self) -> Option<u16> {
        self.unsettled.as_ref().map(|(status, _)| status).or(self.firm.as_ref()).map(|it| it.code)
    }

    /// Each firm status that it had in this batch, in order, with what it had declared by then.
    pub(super) fn states(&self) -> impl Iterator<Item = (u16, Option<&Declared>)> {
        let last = self.firm.as_ref().map(|it| (it.code, self.declared.as_ref()));
        self.earlier.iter().map(|(code, declared)| (*code, declared.as_ref())).chain(last)
    }

    /// Keeps the present state before it is replaced. Otherwise a page that is seen sound and then
    /// broken within one second would never have been known.
    fn keep_state(&mut self, used: &mut Account<'_>) {
        let Some(firm) = self.firm.as_ref().filter(|_| used.has_room(HARD_LIMIT)) else { return };
        let declared =
            self.declared.clone().map(|it| Declared { alternates: None, identity: None, ..it });
        if self.earlier.len() < MAX_EARLIER {
            let texts = declared.iter().flat_map(|it| it.canonical.iter().chain(&it.title));
            used.charge(size_of::<Declared>() + texts.map(String::len).sum::<usize>());
        } else {
            self.earlier.remove(1);
        }
        self.earlier.push((firm.code, declared));
    }

    pub(super) fn take_fingerprint(&mut self, bytes: &[u8], used: &mut Account<'_>) {
        used.refund(self.fingerprint.replace(bytes.to_vec()).map_or(0, |old| old.len()));
        used.charge(bytes.len());
    }

    pub(super) fn answered(
        &mut self,
        code: u16,
        location: Option<&str>,
        used: &mut Account<'_>,
    ) -> &mut Status {
        let code = if is_success(code) { 200 } else { code };
        let status = if is_success(code) || is_gone(code) {
            if self.firm.as_ref().is_some_and(|it| it.code != code) {
                self.keep_state(used);
            }
            self.unsettled = None;
            self.firm.get_or_insert_default()
        } else {
            let (status, times) = self.unsettled.get_or_insert_default();
            *times = times.saturating_add(1);
            status
        };
        (status.code, status.failure) = (code, Failure::Plain);
        let redirects = code == REFRESH || (300..400).contains(&status.code);
        replace(&mut status.location, location.filter(|_| redirects), used);
        status
    }

    pub(super) fn declare(
        &mut self,
        report: &PageReport,
        used: &mut Account<'_>,
    ) -> Result<(), Full> {
        let differs = |it: &Declared| {
            (it.noindex, &it.canonical, &it.title)
                != (report.noindex, &report.canonical, &report.title)
        };
        if self.declared.as_ref().is_some_and(differs) {
            self.keep_state(used);
        }
        if let Some(bytes) = &report.text_fingerprint {
            self.take_fingerprint(bytes, used);
        }
        let declared = self.declared.get_or_insert_default();
        (declared.is_page, declared.noindex) = (report.kind == Resource::Page, report.noindex);
        replace(&mut declared.title, report.title.as_deref(), used);
        if report.identity.is_some() && declared.identity != report.identity {
            used.charge(if declared.identity.is_none() { IDENTITY_BYTES } else { 0 });
            declared.identity.clone_from(&report.identity);
        }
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
        Ok(())
    }

    pub(super) fn forget(&mut self, source: Source) {
        for sighting in self.sightings.iter_mut().filter(|it| it.source == source) {
            sighting.current = false;
        }
    }

    pub(super) fn sight(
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

pub(super) fn copy(url: &str, used: &mut Account<'_>) -> String {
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

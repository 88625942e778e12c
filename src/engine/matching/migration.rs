//! Matches all pages of an old site with those of a new one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::boilerplate::{SiteNames, strip_text};
use super::evidence::{Evidence, Likeness, SAME_TEXT};
use super::folders;
use super::hosts::{Hosts, Place};
use super::index::{Index, Search};
use super::page::Page;
use super::phrases::Phrases;
use super::verdict::{Match, Reason};

/// A folder with this many lost pages shows whether its pages were moved or retired.
const LARGE_FOLDER: usize = 20;
/// From this ratio of lengths on, a new page holds one old text and is no merger of several.
const SAME_LENGTH: f32 = 0.75;
/// From this share of its phrases on, an old text was edited rather than replaced.
const SHARED_TEXT: f32 = 0.1;
/// From this [`Evidence::folder`] on, a page went the same way as its neighbours.
const FOLLOWED_FOLDER: f32 = 0.5;

pub(crate) struct Migration {
    pub(crate) old: Vec<Page>,
    pub(crate) new: Vec<Page>,
    /// One for each old page.
    pub(crate) matches: Vec<Match>,
    pub(super) hosts: Hosts,
}

/// The strongest claims that old pages have on one new page.
#[derive(Clone, Copy, Default)]
struct Claims {
    score: f32,
    phrases: f32,
}

impl Migration {
    /// The most pages on one side. Positions must fit in 24 bits.
    pub(crate) const MAX_PAGES: usize = 2_000_000;

    /// `progress` is called after each old page.
    pub(crate) fn new(mut old: Vec<Page>, mut new: Vec<Page>, mut progress: impl FnMut()) -> Self {
        let hosts = Hosts::of(&old, &new);
        keep_first_of_each(&mut new, |page| hosts.place(page.url()));
        let kept = kept_urls(&old, &new, &hosts);
        strip_text(&mut old);
        strip_text(&mut new);
        let (phrases, site_names) = (Phrases::new(&old, &new), SiteNames::of(&old));
        let index = Index::new(new);

        let mut claims = vec![Claims::default(); index.pages.len()];
        let mut candidates = Vec::with_capacity(old.len());
        for (at, (page, kept)) in old.iter().zip(&kept).enumerate() {
            let shares = phrases.shares(at);
            candidates.push(match kept.as_ref().and_then(|it| it.to) {
                Some(to) => {
                    let share = shares.iter().find(|it| it.0 as usize == to).map_or(0.0, |it| it.1);
                    claims[to] = Claims { score: f32::INFINITY, phrases: share };
                    Vec::new()
                }
                None => index.candidates(page, &site_names, Search::Everything(shares)),
            });
            progress();
        }
        let new = index.pages;
        folders::learn(&old, &new, &mut candidates);

        let judged = old.iter().zip(&candidates).zip(kept);
        let mut matches: Vec<_> = judged
            .map(|((page, all), kept)| kept.unwrap_or_else(|| Match::judge(page, &new, all)))
            .collect();
        let chosen = |(it, all): (&Match, &Vec<Evidence>)| {
            all.iter().find(|candidate| Some(candidate.page as usize) == it.to).copied()
        };
        let best: Vec<_> = matches.iter().zip(&candidates).map(chosen).collect();
        doubt_lookalikes(&mut matches, &best, claims);
        doubt_coincidences(&mut matches, &best, &old);
        doubt_plain_slugs(&mut matches, &best, &old, &new);
        // A guess can lead all others by far and still have no proof.
        matches.iter_mut().filter(|it| !it.is_sure).for_each(|it| it.confidence /= 2.0);
        Self { old, new, matches, hosts }
    }
}

fn keep_first_of_each(pages: &mut Vec<Page>, place: impl Fn(&Page) -> Place) {
    let mut seen = FxHashSet::default();
    pages.retain(|page| seen.insert(place(page)));
}

/// The match of each old page whose URL is on the new site too, perhaps in another spelling.
fn kept_urls(old: &[Page], new: &[Page], hosts: &Hosts) -> Vec<Option<Match>> {
    let (mut exact, mut loose) = (FxHashMap::default(), FxHashMap::default());
    for (at, page) in new.iter().enumerate() {
        let place = hosts.place(page.url());
        if page.is_target {
            loose.entry(place.loose()).and_modify(|only| *only = None).or_insert(Some(at));
        }
        exact.insert(place, at);
    }
    let kept = |page: &Page| {
        let place = hosts.place(page.url());
        match exact.get(&place) {
            Some(&to) => Some(Match::certain(to, Reason::Exists)),
            None => Some(Match::certain((*loose.get(&place.loose())?)?, Reason::Respelled)),
        }
    };
    old.iter().map(kept).collect()
}

/// A deleted page often resembles the successor of another one: it came from the same template, or
/// had the same slug in another folder. So a match is not sure where another old page fits better,
/// unless the new page has room for both texts.
fn doubt_lookalikes(matches: &mut [Match], best: &[Option<Evidence>], mut claims: Vec<Claims>) {
    for best in best.iter().flatten() {
        let claim = &mut claims[best.page as usize];
        claim.score = claim.score.max(best.score());
        claim.phrases = claim.phrases.max(best.phrases);
    }
    for (found, best) in matches.iter_mut().zip(best) {
        let Some(best) = best else { continue };
        let claim = claims[best.page as usize];
        let is_outdone = match found.reason {
            Reason::Text => {
                best.length >= SAME_LENGTH
                    && best.titles != Likeness::Same
                    && claim.phrases >= SAME_TEXT
                    && claim.phrases > best.phrases + 0.01
            }
            Reason::Merged => false,
            _ => claim.score > best.score() + 0.5,
        };
        found.is_sure &= !is_outdone;
    }
}

/// Where nearly all pages of a large folder were retired, the few that have a namesake far away
/// are likely to have it by chance, as a tag and an author may.
fn doubt_coincidences(matches: &mut [Match], best: &[Option<Evidence>], old: &[Page]) {
    let mut folders = FxHashMap::<&str, (usize, usize)>::default();
    for ((found, page), best) in matches.iter().zip(old).zip(best) {
        if best.is_some() || found.to.is_none() {
            let (lost, proven) = folders.entry(&page.address.folder).or_default();
            *lost += 1;
            *proven += usize::from(found.reason.is_proof());
        }
    }
    for ((found, page), best) in matches.iter_mut().zip(old).zip(best) {
        if let Some(&(lost, proven)) = folders.get(page.address.folder.as_str())
            && matches!(found.reason, Reason::Title | Reason::Slug)
            && best.is_some_and(|it| it.nearness < 0.5)
        {
            found.is_sure &= lost < LARGE_FOLDER || proven * 4 >= lost;
        }
    }
}

/// Slugs such as `overview` recur all over a site. So a slug that turns up in another folder is not
/// sure if the texts differ, or if it is one word and its old section is still there, unless other
/// pages of its folder went the same way.
fn doubt_plain_slugs(matches: &mut [Match], best: &[Option<Evidence>], old: &[Page], new: &[Page]) {
    let sections: FxHashSet<_> = new.iter().map(|page| page.address.folder.as_str()).collect();
    let is_section = |folder: &str| !folder.is_empty() && sections.contains(folder);
    for ((found, Page { address, .. }), best) in matches.iter_mut().zip(old).zip(best) {
        let Some(best) = best.filter(|_| found.reason == Reason::Slug) else { continue };
        let has_other_text = best.has_texts && best.phrases < SHARED_TEXT;
        let has_stayed = is_section(&address.folder) && !address.slug.contains(' ');
        let is_led = best.is_in_same_folder || best.folder >= FOLLOWED_FOLDER;
        let became_section = is_section(&format!("{}{}/", address.folder, address.slug));
        found.is_sure &= (is_led || !(has_other_text || has_stayed))
            && (best.is_in_same_folder || !became_section);
    }
}

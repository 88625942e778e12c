//! What a page says about its URL apart from its canonical: `og:url`, feed links, hreflang and
//! `refresh`. canonry weighs these before it tells a page that its own URL is the right one.

use url::Url;

use super::subject::{PAGINATION, Subject, Target, is_respelling};
use crate::engine::markup::html::Hint;
use crate::engine::url::query;

/// What stands before the number in `/news/page/2/`, in the languages that often translate it.
const PAGE_WORDS: [&str; 8] =
    ["page", "pagina", "seite", "strona", "side", "sida", "sivu", "sayfa"];

/// Why a page with no canonical is not given one that names itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Objection {
    /// It sends its visitors on at once, as a redirect does.
    Refresh,
    /// `html.inject_on` does not cover its URL.
    UnknownUrl,
    FeedLink,
    Hreflang,
    OgUrl,
}

impl Subject<'_> {
    pub(super) fn objection(&self) -> Option<Objection> {
        if self.refresh().is_some() {
            return Some(Objection::Refresh);
        }
        let own = self.context.own_url.as_deref()?;
        if !self.context.may_inject {
            Some(Objection::UnknownUrl)
        } else if self.feed_names_another_path() {
            Some(Objection::FeedLink)
        } else if self.hreflang_lacks_query(own) {
            Some(Objection::Hreflang)
        } else {
            let og_url = self.og_url_unless(own)?;
            let agrees = og_url.settled() == own || is_first_page_of(og_url.settled(), own);
            (!agrees).then_some(Objection::OgUrl)
        }
    }

    /// The page's `og:url`. Returns `None` if it is spelled just like `usual`, which saves parsing
    /// it.
    pub(super) fn og_url_unless(&self, usual: &str) -> Option<Target> {
        let hint = self.document.og_url.as_ref()?;
        let is_usual = self.document.source[hint.value.clone()] == *usual.as_bytes();
        self.hinted(Some(hint).filter(|_| !is_usual)?).filter(|it| it.is_known)
    }

    fn hinted(&self, hint: &Hint) -> Option<Target> {
        self.target(&self.document.attribute_text(hint.value.clone()), self.base().as_deref())
    }

    /// Where a `refresh` of no delay, in a header or a tag, leads, if that is another URL.
    pub(crate) fn refresh(&self) -> Option<Url> {
        let tag = self.document.refresh.as_ref();
        let tag = tag.map(|hint| self.document.attribute_text(hint.value.clone()));
        let content = self.context.header_refresh.as_deref().or(tag.as_deref())?.trim_ascii();
        let (delay, rest) = content.split_at(content.find([';', ',', ' '])?);
        let rest = rest.trim_start_matches([';', ',', ' ']);
        let named = rest.split_at_checked(3).filter(|(name, _)| name.eq_ignore_ascii_case("url"));
        let href = named.and_then(|(_, it)| it.trim_ascii().strip_prefix('=')).unwrap_or(rest);
        let href = href.trim_ascii().trim_matches(['"', '\'']);
        let target = self.target(href, self.base().as_deref())?;
        let is_immediate = delay.parse::<f32>().is_ok_and(|seconds| seconds < 1.0);
        let is_away = self.context.own_url.as_deref() != Some(target.settled());
        (is_immediate && is_away).then_some(target.url)
    }

    /// WordPress serves `/category/anything/news/` too, but links the feed of `/category/news/`.
    pub(super) fn feed_names_another_path(&self) -> bool {
        let Some((own, _)) = self.own_target() else { return false };
        let own = without_page_number(own);
        let (own_parent, own_name) = own.rsplit_once('/').unwrap_or_default();
        let mut is_contradicted = false;
        for feed in self.document.feeds.iter().filter_map(|hint| self.hinted(hint)) {
            let path = feed.url.path().trim_end_matches('/').trim_end_matches("/atom");
            let Some(page) = path.strip_suffix("/feed").filter(|_| feed.own.is_some()) else {
                continue;
            };
            if is_respelling(page, own) {
                return false;
            }
            // Every page links the feeds of the site and of its comments, which say nothing.
            let (parent, name) = page.rsplit_once('/').unwrap_or_default();
            let is_sibling = !parent.is_empty() && parent == own_parent;
            let is_namesake = !name.is_empty() && name.eq_ignore_ascii_case(own_name);
            is_contradicted |= name != "comments" && (is_namesake || is_sibling);
        }
        is_contradicted
    }

    /// Whether hreflang lists the page without its query, and not with it.
    fn hreflang_lacks_query(&self, own: &str) -> bool {
        let lists =
            |url| self.hreflangs.iter().flat_map(|it| &it.target).any(|it| it.settled() == url);
        let clean = query::split(own).0;
        !lists(own) && lists(clean) && !is_first_page_of(clean, own)
    }
}

/// Whether `later` is a further page of the series that starts at `first`.
pub(super) fn is_first_page_of(first: &str, later: &str) -> bool {
    is_first_of_series(first, later, without_page_number)
}

/// The same, also where `later` is a part of a long post, such as `/guide/3/`, or a page of its
/// comments. WordPress serves such URLs for any post, so only a page's own canonical can show that
/// they are real.
pub(super) fn is_start_of(first: &str, later: &str) -> bool {
    is_first_page_of(first, later) || is_first_of_series(first, later, without_part_number)
}

fn is_first_of_series(first: &str, later: &str, series_of: fn(&str) -> &str) -> bool {
    let ((first_path, first_query), (path, query)) = (query::split(first), query::split(later));
    let pieces = |query| query::pieces(Option::unwrap_or_default(query));
    let series = series_of(path);
    let has_number = series != path.trim_end_matches('/') || pieces(query).any(is_page_parameter);
    let others = || pieces(query).filter(|piece| !is_page_parameter(piece));
    has_number
        && is_respelling(first_path.trim_end_matches('/'), series)
        && others().count() == pieces(first_query).count()
        && others().zip(pieces(first_query)).all(|(one, other)| is_respelling(one, other))
}

/// Each Query Loop block of WordPress has a parameter of its own, such as `query-12-page`.
fn is_page_parameter(piece: &str) -> bool {
    let name = query::raw_name(piece);
    let block = name.strip_prefix("query-").and_then(|it| it.strip_suffix("-page"));
    PAGINATION.contains(&name)
        || ["cpage", "query-page"].contains(&name)
        || block.is_some_and(is_number)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `/guide/3/` and `/guide/comment-page-2/` both give `/guide`.
fn without_part_number(path: &str) -> &str {
    let path = path.trim_end_matches('/');
    let Some((post, last)) = path.rsplit_once('/') else { return path };
    // A longer number is an id, as in `/archives/123/`, and one after a year is a month or a day.
    let is_year = |it: &str| it.len() == 4 && is_number(it) && ["19", "20"].contains(&&it[..2]);
    let is_date = post.rsplit('/').take_while(|it| is_number(it)).any(is_year);
    let is_home = post.matches('/').count() <= "https://".matches('/').count();
    let is_part = last.len() <= 2 && is_number(last) && !last.starts_with('0');
    let is_comments = last.strip_prefix("comment-page-").is_some_and(is_number);
    if is_comments || (is_part && !is_date && !is_home) { post } else { path }
}

/// `/news/page/2/` and `/news/` both give `/news`.
pub(super) fn without_page_number(path: &str) -> &str {
    let path = path.trim_end_matches('/');
    let numbered = path.rsplit_once('/').filter(|(_, number)| is_number(number));
    let series = numbered.and_then(|(rest, _)| rest.rsplit_once('/'));
    series.filter(|(_, word)| PAGE_WORDS.contains(word)).map_or(path, |it| it.0)
}

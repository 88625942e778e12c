//! The rules about several URLs, fed from traffic.

use super::*;
use crate::engine::finding::{Alternate, Reference};

#[test]
fn a_page_follows_what_its_target_is_seen_to_do() {
    let store = Store::new();
    store.pages(&[naming("/a", "/ni%c3%b1o")]);
    assert_eq!(store.open(), [""; 0]);
    let target = "/ni%C3%B1o";

    store.answer(target, 404, None);
    assert_eq!(store.open(), ["/a CANONICAL-TARGET-BROKEN"]);
    store.answer(target, 301, Some("/new"));
    assert_eq!(store.open(), ["/a CANONICAL-REDIRECTS"]);
    assert!(store.rows(State::Open)[0].message.ends_with("to https://www.example.test/new"));
    store.pages(&[naming(target, "/third")]);
    assert_eq!(store.open(), ["/a CANONICAL-CHAIN"]);
    store.pages(&[PageReport { noindex: true, ..page(target, &[]) }]);
    assert_eq!(store.open(), ["/a CANONICAL-TARGET-BROKEN", "/ni%C3%B1o NOINDEX-APPEARED"]);
    store.pages(&[naming(target, target)]);
    store.answer(target, 301, Some("/ni%c3%b1o"));
    store.answer(target, 429, None);
    assert_eq!(store.open(), [""; 0]);
}

#[test]
fn a_target_finding_counts_views_and_ends_when_the_page_names_another() {
    let store = Store::new();
    store.answer("/gone", 404, None);
    store.pages(&[naming("/a", "/gone"), naming("/a", "/gone")]);
    assert_eq!(store.rows(State::Open)[0].count, 2);
    store.pages(&[naming("/a", "/unseen")]);
    assert_eq!(store.open(), [""; 0]);
}

#[test]
fn a_target_finding_is_announced_for_each_view() {
    let (store, (sender, announced)) = (Store::new(), std::sync::mpsc::channel());
    store.answer("/gone", 404, None);
    let announce = move |_: &str, it: &Finding, times| sender.send((it.rule, times)).unwrap();
    let capped = Settings { max_pages: Some(10), ..settings("") };
    let recorder = Recorder::start(&store.path, capped, Box::new(announce));
    (0..3).for_each(|_| recorder.page(SITE, &naming("/a", "/gone")));
    recorder.close();
    let broken = announced.try_iter().filter(|it| it.0 == RuleId::CANONICAL_TARGET_BROKEN);
    assert_eq!(broken.map(|it| it.1).sum::<u64>(), 3);
}

#[test]
fn the_page_checks_own_redirect_finding_wins() {
    let store = Store::new();
    let findings = page("/a", &[RuleId::CANONICAL_REDIRECTS]).findings;
    store.pages(&[PageReport { findings, ..naming("/a", "/b") }]);
    store.answer("/b", 301, Some("/b/"));
    assert_eq!(store.rows(State::Open)[0].message, "wrong");
}

#[test]
fn a_failure_that_may_pass_must_persist_first() {
    let store = Store::new();
    store.page_at(1, &naming("/a", "/t"));
    store.page_at(1, &page("/t", &[]));
    for (seconds, status) in [(2, 503), (20, 403), (21, 200), (22, 400), (23, 503), (24, 503)] {
        store.answer_at(seconds, "/t", status, None);
        assert_eq!(store.rows(State::Any), [], "{seconds}");
    }
    assert_eq!(store.reader().last_answer(&url("/t")).unwrap().unwrap().0, 503);
    store.answer_at(40, "/t", 503, None);
    assert_eq!(store.open(), ["/a CANONICAL-TARGET-BROKEN", "/t PAGE-ERROR"]);
    store.answer_at(41, "/t", 200, None);
    assert_eq!(store.open(), [""; 0]);
}

pub(super) fn reference(path: &str) -> Reference {
    Reference { url: url(path), redirect: None, repaired: false }
}

/// A page whose alternates are the given paths, each a language's root.
pub(super) fn translated(path: &str, alternates: &[&str]) -> PageReport {
    let link = |to: &&str| Alternate { lang: to.trim_matches('/').into(), to: reference(to) };
    PageReport { alternates: alternates.iter().map(link).collect(), ..page(path, &[]) }
}

pub(super) fn sitemap(listed: &[&str]) -> PageReport {
    let listed = listed.iter().map(|path| reference(path)).collect();
    PageReport { kind: Resource::Sitemap, listed, ..page("/sitemap.xml", &[]) }
}

pub(super) fn noindex(path: &str) -> PageReport {
    PageReport { noindex: true, ..page(path, &[]) }
}

#[test]
fn a_page_follows_what_its_alternates_are_seen_to_do() {
    let (store, both) = (
        Store { settings: settings("path.trailing_slash = 'add'"), ..Store::new() },
        ["/en/", "/es/"],
    );
    store.page_at(1, &translated("/en/", &both));
    assert_eq!(store.open(), [""; 0]);
    store.page_at(2, &translated("/es/", &["/es/"]));
    assert_eq!(store.open(), ["/en/ HREFLANG-NO-RETURN"]);
    let to_recheck = store.reader().to_recheck(&Filter::default()).unwrap();
    assert_eq!(to_recheck, both.map(|path| (SITE.to_owned(), url(path))));
    store.page_at(3, &translated("/es/", &both));
    // One visitor is sent on by language.
    store.answer_at(4, "/en/", 302, Some("/es/"));
    assert_eq!(store.open(), [""; 0]);
    store.answer_at(5, "/es/", 404, None);
    assert_eq!(store.open(), ["/en/ HREFLANG-TARGET", "/es/ PAGE-LOST"]);
    store.page_at(6, &translated("/en/", &["/en/", "/fr"]));
    assert!(store.rows(State::Open)[0].message.ends_with("(301) to https://www.example.test/fr/"));
}

#[test]
fn a_second_broken_alternate_does_not_make_the_first_look_mended() {
    let store = Store::new();
    store.page_at(1, &translated("/en/", &["/de/", "/es/"]));
    store.answer_at(2, "/es/", 404, None);
    store.answer_at(3, "/de/", 404, None);
    assert_eq!(store.rows(State::Resolved), []);
    store.page_at(4, &translated("/es/", &["/en/"]));
    assert_eq!(store.rows(State::Open)[0].culprit.as_deref(), Some("hreflang=\"de\""));
}

#[test]
fn what_a_url_was_long_before_it_was_named_does_not_count() {
    let store = Store::new();
    store.page_at(1, &page("/es/", &[]));
    store.page_at(10_000, &translated("/en/", &["/en/", "/es/"]));
    assert_eq!(store.open(), [""; 0]);
    store.page_at(10_001, &page("/es/", &[]));
    assert_eq!(store.open(), ["/en/ HREFLANG-NO-RETURN"]);
}

#[test]
fn links_between_pages_stay_within_their_caps() {
    let store = Store { max_pages: 5, ..Store::new() };
    let many = Vec::from_iter((0..30).map(|n| format!("/l{n}/")));
    let many = Vec::from_iter(many.iter().map(String::as_str));
    store.pages(&[translated("/l0/", &many), translated("/l1/", &many), sitemap(&many)]);
    let counts = "SELECT (SELECT count(*) FROM alternates), (SELECT count(*) FROM listings)";
    let stored = store.reader().connection().query_row(counts, [], |row| row.try_into());
    assert_eq!((stored.ok(), store.open()), (Some((30, 5)), Vec::new()));
}

#[test]
fn a_listed_url_is_judged_until_the_sitemap_drops_it() {
    let store = Store { settings: settings("path.trailing_slash = 'add'"), ..Store::new() };
    store.pages(&[noindex("/hidden/"), page("/fine/", &[])]);
    store.pages(&[sitemap(&["/hidden/", "/fine/", "/bare", "/moved/", "/copy/"])]);
    store.answer("/moved/", 301, Some("/fine/"));
    store.pages(&[naming("/copy/", "/fine/")]);
    let expected = [
        "/bare SITEMAP-REDIRECTS",
        "/copy/ SITEMAP-NOT-CANONICAL",
        "/hidden/ SITEMAP-NOT-CANONICAL",
        "/moved/ SITEMAP-REDIRECTS",
    ];
    assert_eq!(store.open(), expected);
    assert_eq!(store.reader().pages_checked(&Filter::default()).unwrap(), 3);
    store.pages(&[sitemap(&["/fine/", "/moved/"])]);
    assert_eq!(store.open(), ["/moved/ SITEMAP-REDIRECTS"]);
    store.answer("/sitemap.xml", 404, None);
    assert_eq!(store.open(), [""; 0]);
}

#[test]
fn only_a_whole_list_shows_that_a_url_is_no_longer_listed() {
    let store = Store::new();
    let second = |listed| PageReport { page: url("/second.xml"), ..sitemap(listed) };
    store.pages(&[noindex("/hidden/"), sitemap(&["/hidden/"])]);
    let not_the_whole = [
        PageReport { lists_more: true, ..sitemap(&["/fine/"]) },
        PageReport { is_variant: true, ..sitemap(&["/fine/"]) },
        second(&["/hidden/"]),
        second(&["/fine/"]),
    ];
    for report in not_the_whole {
        store.pages(&[report]);
        assert_eq!(store.open(), ["/hidden/ SITEMAP-NOT-CANONICAL"]);
    }
    store.pages(&[sitemap(&["/fine/"])]);
    assert_eq!(store.open(), [""; 0]);
}

#[test]
fn noindex_is_news_on_a_page_that_was_indexable_and_for_14_days() {
    let store = Store::new();
    store.page_at(1, &noindex("/cart"));
    store.page_at(1, &page("/a", &[]));
    store.page_at(2, &noindex("/cart"));
    store.page_at(2, &PageReport { is_variant: true, ..noindex("/a") });
    assert_eq!(store.open(), [""; 0]);
    store.page_at(3, &noindex("/a"));
    store.page_at(13 * 86_400, &noindex("/a"));
    assert_eq!(store.open(), ["/a NOINDEX-APPEARED"]);
    store.at(15 * 86_400, |_| {});
    store.page_at(16 * 86_400, &noindex("/a"));
    assert!(store.open().is_empty() && store.incidents()[0].lapsed);

    store.pages(&[page("/b", &[]), noindex("/b")]);
    assert_eq!(store.open(), ["/b NOINDEX-APPEARED"]);
    store.pages(&[page("/b", &[])]);
    assert_eq!(store.open(), [""; 0]);
}

#[test]
fn hiding_the_whole_site_and_showing_it_again_sets_no_page_against_another() {
    let (store, both) = (Store::new(), ["/en/", "/es/"]);
    let (en, es) = (translated("/en/", &both), translated("/es/", &both));
    let hidden = |report: &PageReport| PageReport { noindex: true, ..report.clone() };
    let views = [
        page("/", &[]),
        en.clone(),
        es.clone(),
        naming("/es/?ref=1", "/es/"),
        naming("/copy/", "/es/"),
        sitemap(&both),
        hidden(&page("/", &[RuleId::SITE_NOINDEX])),
        hidden(&es),
        page("/", &[]),
        en,
        naming("/copy/", "/es/"),
        sitemap(&both),
    ];
    (1..).zip(&views).for_each(|(second, view)| store.page_at(second, view));
    let expected = ["/ SITE-NOINDEX", "/es/ NOINDEX-APPEARED", "/ NOINDEX-APPEARED"];
    assert_eq!(names(&store.rows(State::Any)), expected);

    // This page is still hidden, now by itself. Its variant has not been seen since.
    store.page_at(20, &hidden(&es));
    let expected = [
        "/copy/ CANONICAL-TARGET-BROKEN",
        "/es/ NOINDEX-APPEARED",
        "/en/ HREFLANG-TARGET",
        "/es/ SITEMAP-NOT-CANONICAL",
    ];
    assert_eq!(store.open(), expected);
}

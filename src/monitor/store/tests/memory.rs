//! What is remembered of a page, and the rules that need it.

use serde_json::json;

use super::super::activity::Failure;
use super::relations::{noindex, sitemap};
use super::*;
use crate::engine::identity::Identity;
use crate::engine::page::robots_report;

const DAY: u64 = 86_400;

fn titled(path: &str, title: &str) -> PageReport {
    PageReport { title: Some(title.into()), ..page(path, &[]) }
}

pub(super) fn robots(lines: &str) -> PageReport {
    robots_report(&url("/robots.txt").parse().unwrap(), &format!("User-agent: *\n{lines}"))
}

impl Store {
    /// Each change's field, old value and new value, the oldest first.
    fn changes(&self) -> Vec<serde_json::Value> {
        let (changes, _) = self.reader().changes(&Filter::default(), usize::MAX).unwrap();
        changes.iter().rev().map(|it| json!([it.field, it.was, it.now])).collect()
    }

    fn fail_at(&self, seconds: u64, path: &str, status: u16, failure: Failure) {
        self.at(seconds, |batch| batch.failure(id(1), SITE, &url(path), status, failure).unwrap());
    }
}

#[test]
fn each_change_is_kept_whether_or_not_they_come_in_one_batch() {
    let views = [titled("/a", "One"), titled("/a", "Two"), noindex("/a"), naming("/a", "/b")];
    let expected = [
        json!(["title", "One", "Two"]),
        json!(["indexable", true, false]),
        json!(["canonical", url("/a"), url("/b")]),
        json!(["indexable", false, true]),
        json!(["status", 200, 404]),
    ];
    let (apart, together) = (Store::new(), Store::new());
    (1..).zip(&views).for_each(|(second, view)| apart.page_at(second, view));
    apart.answer_at(9, "/a", 404, None);
    together.at(1, |batch| {
        views.iter().for_each(|view| batch.page(id(1), SITE, view).unwrap());
        batch.answer(id(1), SITE, &url("/a"), 404, None).unwrap();
    });
    for store in [apart, together] {
        assert_eq!(
            (store.changes(), store.open()),
            (expected.to_vec(), vec!["/a PAGE-LOST".into()])
        );
    }
}

#[test]
fn a_page_keeps_its_last_20_changes_in_under_2_kb() {
    const PAGES: u64 = 200;
    let store = Store::new();
    store.at(1, |_| {});
    let empty = fs::metadata(&store.path).unwrap().len();
    for round in 0..25 {
        store.at(2 + round, |batch| {
            for n in 0..PAGES {
                let title =
                    format!("Blue shirt {n}, now {round} % off - The Example Clothing Company");
                let identity = Identity {
                    rest: Some(url(&format!("/wp-json/wp/v2/product/{n}"))),
                    shortlink: Some(url(&format!("/?p={n}"))),
                };
                let report = PageReport {
                    identity: Some(identity),
                    text_fingerprint: Some(vec![7; 256]),
                    ..titled(&format!("/product/a-blue-shirt-of-organic-cotton-{n}/"), &title)
                };
                batch.page(id(n), SITE, &report).unwrap();
            }
        });
    }
    assert_eq!(store.changes().len() as u64, 20 * PAGES);
    assert!(store.changes()[0][1].as_str().unwrap().contains("now 4 %"));
    let each = (fs::metadata(&store.path).unwrap().len() - empty) / PAGES;
    assert!(each < 2000, "{each} bytes a page");
}

#[test]
fn only_a_known_page_can_be_lost_and_only_for_30_days() {
    let store = Store::new();
    let others = [noindex("/hidden"), naming("/copy", "/b"), page("/b?made-up=1", &[])];
    others.iter().chain([&titled("/a", "A")]).for_each(|it| store.page_at(1, it));
    for path in ["/a", "/hidden", "/copy", "/b?made-up=1", "/never"] {
        store.answer_at(2, path, 404, None);
    }
    store.answer_at(29 * DAY, "/a", 410, None);
    assert_eq!(store.open(), ["/a PAGE-LOST"]);
    store.at(31 * DAY, |_| {});
    store.answer_at(32 * DAY, "/a", 404, None);
    assert_eq!((store.open().len(), store.incidents()[0].ended), (0, Some(Ending::Lapsed)));
    store.at(33 * DAY, |it| it.not_found(id(1), SITE, &url("/a"), 404, Asker::default()).unwrap());
    assert!(store.reader().lost_pages().unwrap().iter().any(|it| it.title == "A"));
}

#[test]
fn a_lost_page_is_fixed_by_its_return_or_by_a_redirect_but_not_by_an_outage() {
    for status in [200, 301] {
        let store = Store::new();
        store.page_at(1, &page("/a", &[]));
        store.answer_at(2, "/a", 404, None);
        (1..5).for_each(|n| store.answer_at(10 * n, "/a", 500, None));
        assert_eq!(store.open(), ["/a PAGE-LOST"]);
        store.answer_at(60, "/a", status, Some("/b"));
        assert_eq!(store.incidents()[0].ended, Some(Ending::Fixed));
    }
}

#[test]
fn an_error_counts_once_it_lasts_and_maintenance_gets_ten_minutes() {
    for (status, failure, is_due_at) in
        [(500, Failure::Plain, 20), (502, Failure::Unreachable, 20), (503, Failure::Announced, 610)]
    {
        let store = Store::new();
        store.page_at(1, &page("/a", &[]));
        for second in [10, 11, 12, is_due_at - 1] {
            store.fail_at(second, "/a", status, failure);
            store.fail_at(second, "/unknown", status, failure);
            assert_eq!(store.open(), [""; 0], "{status} at {second}");
        }
        let unconfirmed = Outbox::new(&store.path).unconfirmed(9).unwrap();
        assert_eq!(unconfirmed, [(SITE.to_owned(), url("/a"))]);
        store.fail_at(is_due_at, "/a", status, failure);
        assert_eq!(store.open(), ["/a PAGE-ERROR"]);
        store.page_at(700, &page("/a", &[]));
        assert_eq!(
            store.changes(),
            [json!(["status", 200, status]), json!(["status", status, 200])]
        );
        assert_eq!(store.open(), [""; 0]);
    }
}

#[test]
fn two_spells_of_maintenance_do_not_add_up() {
    let store = Store::new();
    store.page_at(1, &page("/a", &[]));
    [10, DAY, DAY + 60].iter().for_each(|&at| store.fail_at(at, "/a", 503, Failure::Announced));
    assert_eq!(store.open(), [""; 0]);
}

#[test]
fn robots_txt_blocks_only_a_page_that_it_once_allowed() {
    let store = Store::new();
    store.page_at(1, &page("/early/cart", &[]));
    store.pages(&[robots("Disallow: /*cart"), page("/cart", &[]), page("/shop/a", &[])]);
    assert_eq!(store.open(), [""; 0]);
    store.pages(&[robots("Disallow: /*cart\nUser-agent: Googlebot\ndisallow:/shop/ # why?")]);
    assert_eq!(store.open(), ["/shop/a ROBOTS-BLOCKED"]);
    assert_eq!(store.incidents()[0].culprit.as_deref(), Some("Disallow: /shop/"));
    let outbox = Outbox::new(&store.path);
    let incident = outbox.open_regressions(9).unwrap()[0].incident;
    assert_eq!(outbox.to_follow(incident, &store.settings.ignores).unwrap(), [url("/robots.txt")]);
    store.answer("/robots.txt", 404, None);
    assert_eq!(store.incidents()[0].ended, Some(Ending::Fixed));
}

/// A store whose site has this redirect map.
pub(super) fn with_map(store: &mut Store, rows: &str) {
    let file = store.path.with_file_name("moves.csv");
    fs::write(&file, format!("from,to,status,when\n{rows}")).unwrap();
    store.settings = settings(&format!("redirect.maps = [{:?}]", file.display().to_string()));
}

/// Has a visitor redirected by the map.
pub(super) fn use_row(store: &Store, path: &str) {
    let from = url(path);
    let verdict = store.policy().judge(crate::engine::policy::Target::parse(&from).unwrap());
    let crate::engine::policy::Verdict::Redirect(to) = &verdict else { panic!("{path} stays") };
    let sent =
        Redirect { map_row: verdict.row(), ..Redirect::new(&from, Some(&to.location), 301, "map") };
    store.record(|recorder| recorder.redirect(store.policy(), sent));
}

#[test]
fn a_row_that_covers_a_lost_page_fixes_it() {
    for row in ["/a,/b", "/a,,410", "/a,/b,302,missing"] {
        let mut store = Store::new();
        store.pages(&[page("/a", &[])]);
        store.answer("/a", 404, None);
        with_map(&mut store, row);
        store.record(|_| {});
        assert_eq!(store.incidents()[0].ended, Some(Ending::Fixed), "{row}");
    }
}

#[test]
fn a_used_row_with_a_broken_target_is_told_until_the_row_is_mended() {
    let mut store = Store::new();
    with_map(&mut store, "/old,/gone\n/unused,/gone\n/blog/*,/news/*");
    ["/old", "/blog/made-up"].iter().for_each(|path| use_row(&store, path));
    assert_eq!(Outbox::new(&store.path).unchecked_targets(9).unwrap().len(), 2);
    ["/gone", "/news/made-up"].iter().for_each(|path| store.answer(path, 404, None));
    assert_eq!(store.open(), ["/old MAP-TARGET-BROKEN"]);
    assert!(matches!(&store.events()[..], [opened] if opened.ends_with("moves.csv:2")));

    with_map(&mut store, "/first,/\n/old,/gone");
    store.record(|_| {});
    assert!(
        store.events().is_empty() && store.incidents()[0].culprit.as_ref().unwrap().ends_with(":3")
    );
    with_map(&mut store, "/old,/new");
    store.record(|_| {});
    assert!(matches!(&store.events()[..], [resolved] if resolved.starts_with("Resolved")));
}

#[test]
fn a_row_hides_a_page_that_the_origins_sitemap_lists() {
    for is_rewritten in [false, true] {
        let (mut store, mut listing) = (Store::new(), sitemap(&["/back", "/spare"]));
        with_map(&mut store, "/back,/new\n/spare,/new,302,missing");
        (listing.listed[0].redirect, listing.listed[0].repaired) =
            (Some(url("/new")), is_rewritten);
        store.pages(&[listing]);
        let [incident] = &store.incidents()[..] else { panic!("not one incident") };
        assert_eq!((&*incident.rule, incident.also.is_empty()), ("MAP-HIDES-PAGE", is_rewritten));
        store.pages(&[sitemap(&["/spare"])]);
        assert_eq!(store.open(), [""; 0]);
    }
}

#[test]
fn the_sound_pages_of_older_formats_are_known() {
    for bytes in [&include_bytes!("format-1.db")[..], include_bytes!("format-2.db")] {
        let store = Store::new();
        fs::write(&store.path, bytes).unwrap();
        let sql = "SELECT url, sound_at FROM pages WHERE known_since IS NOT NULL";
        let known = store.reader().connection().query_row(sql, [], |row| row.try_into());
        let (page, at): (String, Timestamp) = known.unwrap();
        store.answer_at(at.millis() / 1000 + 60, &page[SITE.len()..], 404, None);
        assert!(store.open().contains(&format!("{} PAGE-LOST", &page[SITE.len()..])));
    }
}

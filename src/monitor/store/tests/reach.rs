//! Severity by reach, one incident for one cause, and later breaks.

use super::memory::{robots, use_row, with_map};
use super::relations::{noindex, sitemap, translated};
use super::*;
use crate::engine::finding::Blame;

const HOUR: u64 = 3600;

fn paths(prefix: &str, numbers: std::ops::Range<u32>) -> Vec<String> {
    numbers.map(|n| format!("{prefix}{n}/")).collect()
}

fn sound(path: &str) -> PageReport {
    page(path, &[])
}

impl Store {
    fn all_at(&self, seconds: u64, paths: &[String], report: impl Fn(&str) -> PageReport) {
        self.at(seconds, |batch| {
            (0..).zip(paths).for_each(|(n, path)| batch.page(id(n), SITE, &report(path)).unwrap());
        });
    }

    /// Each open incident, as "RULE severity pages section also".
    fn causes(&self) -> Vec<String> {
        let open = self.reader().incidents(&self.filter(State::Open), 0).unwrap();
        let sum = |it: Incident| {
            format!("{} {} {} {} {}", it.rule, it.severity, it.pages, it.section, it.also.join("+"))
        };
        open.into_iter().map(|it| sum(it).trim_end().to_owned()).collect()
    }

    fn event_names(&self) -> Vec<String> {
        self.events().iter().map(|it| it.split(' ').next().unwrap().to_owned()).collect()
    }

    fn trace(&self, plugin: &str) {
        let outbox = Outbox::new(&self.path);
        let blame = Blame::in_file(&format!("wp-content/plugins/{plugin}/a.php"), None, true);
        let incident = outbox.untraced(&self.settings.ignores, 1).unwrap().remove(0);
        outbox.set_traced(incident.id, blame.as_ref()).unwrap();
    }
}

/// A store that knows the home page, ten posts, three products and two pages of a manual.
fn shop() -> Store {
    let store = Store::new();
    let all =
        [vec!["/".into()], paths("/post-", 0..10), paths("/product/", 0..3), paths("/docs/", 0..2)];
    store.all_at(1, &all.concat(), sound);
    store.page_at(1, &sound("/product/"));
    store
}

#[test]
fn the_home_page_five_pages_or_a_whole_folder_are_high() {
    for (lost, expected) in [
        (vec!["/".to_owned()], "high 1 /"),
        (paths("/post-", 0..4), "medium 4 /"),
        (paths("/post-", 0..5), "high 5 /"),
        (paths("/product/", 0..2), "medium 2 /product/"),
        (paths("/product/", 0..3), "high 3 /product/"),
        (paths("/docs/", 0..2), "medium 2 /docs/"),
    ] {
        let store = shop();
        lost.iter().for_each(|path| store.answer_at(2, path, 404, None));
        assert_eq!(store.causes(), [format!("PAGE-LOST {expected}")]);
        let is_high = expected.starts_with("high");
        assert!(
            store.rows(State::Open).iter().all(|it| (it.severity == Severity::High) == is_high)
        );
        store.all_at(3, &lost, sound);
        assert_eq!(store.event_names(), ["Opened", "Resolved"][..2 * usize::from(is_high)]);
    }
}

#[test]
fn pages_that_were_never_sound_are_no_regression() {
    let store = shop();
    store.all_at(2, &paths("/new-", 0..9), |path| PageReport {
        canonical: Some(url("/")),
        ..page(path, &[RuleId::CANONICAL_HOME])
    });
    assert_eq!(store.causes(), ["CANONICAL-HOME medium 9 /"]);
}

#[test]
fn what_follows_from_a_break_joins_its_incident() {
    let at_home = |path: &str| PageReport {
        canonical: Some(url("/")),
        ..page(path, &[RuleId::CANONICAL_HOME])
    };
    let at_shop = |path: &str| PageReport {
        canonical: Some(url("/product/")),
        ..page(path, &[RuleId::CANONICAL_OTHER_PAGE])
    };
    type Broken<'a> = &'a dyn Fn(&str) -> PageReport;
    let cases: [(Broken<'_>, _, _); 3] = [
        (&noindex, "NOINDEX-APPEARED", ""),
        (&at_home, "CANONICAL-HOME", "CANONICAL-CHANGED+"),
        (&at_shop, "CANONICAL-CHANGED", "CANONICAL-OTHER-PAGE+"),
    ];
    for (broken, head, own) in cases {
        let (mut store, products) = (shop(), paths("/product/", 0..3));
        store.settings.receivers = Some(vec![("chat".into(), Severity::Medium)]);
        store.page_at(2, &sitemap(&["/product/0/", "/product/1/"]));
        store.page_at(2, &translated("/product/0/", &["/es/"]));
        store.all_at(3, &products[..1], broken);
        store.all_at(4, &products, broken);
        store.page_at(5, &translated("/es/", &["/product/0/"]));
        let also = format!("{own}HREFLANG-TARGET+SITEMAP-NOT-CANONICAL");
        assert_eq!(store.causes(), [format!("{head} high 3 /product/ {also}")]);
        assert_eq!(store.event_names(), ["Opened"]);
        store.page_at(6, &translated("/product/0/", &["/es/"]));
        store.all_at(6, &products[1..], sound);
        assert_eq!(store.event_names(), ["Resolved"]);
        let ended = store.incidents().remove(0);
        assert_eq!((ended.pages, &*ended.section, ended.also.join("+")), (3, "/product/", also));
    }
}

#[test]
fn a_hidden_site_is_one_incident_whichever_page_shows_it_first() {
    let (store, posts) = (shop(), paths("/post-", 0..10));
    store.all_at(2, &posts[..6], noindex);
    store.page_at(3, &PageReport { noindex: true, ..page("/", &[RuleId::SITE_NOINDEX]) });
    store.all_at(4, &posts, noindex);
    assert_eq!(store.causes(), ["SITE-NOINDEX high 11 / NOINDEX-APPEARED"]);
    assert_eq!(store.event_names(), ["Opened"]);
    store.page_at(5, &sound("/"));
    store.all_at(6, &posts, sound);
    assert_eq!((store.event_names(), store.incidents().len()), (vec!["Resolved".into()], 1));
}

#[test]
fn an_outage_takes_in_robots_txt_and_the_rows_that_lead_into_it() {
    let mut store = Store::new();
    with_map(&mut store, "/old,/a");
    store.pages(&[sound("/"), sound("/a"), robots("")]);
    use_row(&store, "/old");
    for path in ["/robots.txt", "/a", "/"] {
        let answer = || Answer {
            url: "",
            status: 500,
            location: None,
            has_retry_after: false,
            visitor: None,
        };
        store.record(|it| {
            (0..20).for_each(|_| it.answer(store.policy(), Answer { url: &url(path), ..answer() }))
        });
    }
    assert_eq!(store.causes(), ["PAGE-ERROR high 2 / MAP-TARGET-BROKEN+SITE-NOINDEX"]);
    assert_eq!(store.event_names(), ["Opened"]);
}

#[test]
fn deleting_one_post_with_variants_tells_nobody() {
    let store = shop();
    store.page_at(2, &naming("/post-1/?ref=1", "/post-1/"));
    store.page_at(2, &naming("/post-1/comment-page-2/", "/post-1/"));
    store.answer_at(3, "/post-1/", 404, None);
    assert_eq!((store.open(), store.events()), (vec!["/post-1/ PAGE-LOST".into()], vec![]));
}

#[test]
fn a_finding_that_outlasts_its_cause_gets_an_incident_of_its_own() {
    let store = shop();
    store.page_at(2, &sitemap(&["/post-1/"]));
    store.page_at(3, &noindex("/post-1/"));
    store.at(15 * 24 * HOUR, |_| {});
    assert_eq!(store.causes(), ["SITEMAP-NOT-CANONICAL medium 1 /post-1/"]);
}

#[test]
fn a_break_after_a_quiet_hour_is_a_new_incident() {
    let faulty = |path: &str| blaming(path, "<img>");
    for broken in [&noindex as &dyn Fn(&str) -> PageReport, &faulty] {
        for (was_sound_since, at, incidents) in
            [(true, 2 * HOUR, 2), (true, 60, 1), (false, 2 * HOUR, 1)]
        {
            let (store, products) = (shop(), paths("/product/", 0..3));
            store.page_at(2, &broken("/post-0/"));
            store.all_at(3, &products[..if was_sound_since { 3 } else { 0 }], sound);
            store.all_at(at, &products, broken);
            assert_eq!(store.causes().len(), incidents, "{was_sound_since} {at}");
        }
    }
}

#[test]
fn a_break_within_the_hour_is_a_new_incident_if_its_blame_differs() {
    for (plugin, expected) in [
        (
            "tweaks",
            &["NOINDEX-APPEARED high 3 /product/", "NOINDEX-APPEARED medium 1 /post-0/"][..],
        ),
        ("seo", &["NOINDEX-APPEARED high 4 /"]),
    ] {
        let (store, products) = (shop(), paths("/product/", 0..3));
        store.page_at(2, &noindex("/post-0/"));
        store.trace("seo");
        store.all_at(3, &products, sound);
        store.all_at(4, &products, noindex);
        store.trace(plugin);
        assert_eq!(store.causes(), expected);
        assert_eq!(store.incidents()[0].blame.as_ref().unwrap().name, plugin);
        assert_eq!(store.event_names(), ["Opened"]);
    }
}

#[test]
fn a_post_that_was_deleted_just_before_does_not_keep_a_fixed_break_open() {
    let (store, products) = (shop(), paths("/product/", 0..3));
    store.answer_at(2, "/post-0/", 404, None);
    store.all_at(3, &products, sound);
    products.iter().for_each(|path| store.answer_at(4, path, 404, None));
    store.all_at(5, &products, sound);
    assert_eq!(store.event_names(), ["Opened"]);
    store.answer_at(6, "/post-0/", 404, None);
    assert_eq!(store.event_names(), ["Resolved"]);
    assert_eq!(store.causes(), ["PAGE-LOST medium 1 /post-0/"]);
}

#[test]
fn an_incident_that_was_told_is_told_again_when_it_turns_high_or_grows_tenfold() {
    let (mut store, posts) = (Store::new(), paths("/post-", 0..60));
    store.settings.receivers = Some(vec![("chat".into(), Severity::Medium)]);
    store.all_at(1, &posts, sound);
    let steps = [
        (2, Some("Opened")),
        (4, None),
        (5, Some("Grew")),
        (49, None),
        (50, Some("Grew")),
        (60, None),
    ];
    for (second, (pages, event)) in (2..).zip(steps) {
        store.all_at(second, &posts[..pages], noindex);
        assert_eq!(store.event_names(), Vec::from_iter(event), "{pages}");
    }
}

#[test]
fn a_survey_has_the_home_page_neighbours_and_each_kind_and_is_repeated_for_a_new_page() {
    let store = shop();
    store.all_at(1, &paths("/a-post-", 0..40), sound);
    let outbox = Outbox::new(&store.path);
    let waiting = || outbox.unsurveyed(&store.settings.ignores, 9).unwrap();
    store.answer_at(2, "/product/1/", 404, None);
    let (incident, urls) = (waiting()[0].incident, outbox.to_survey(&waiting()[0]).unwrap());
    assert!(urls.len() == 20 && !urls.contains(&url("/product/1/")));
    for path in ["/", "/product/0/", "/product/2/", "/docs/0/"] {
        assert!(urls.contains(&url(path)), "{path}");
    }
    outbox.set_surveyed(incident).unwrap();
    store.answer_at(3, "/product/1/", 404, None);
    assert!(waiting().is_empty());
    store.answer_at(4, "/docs/0/", 404, None);
    assert!(outbox.to_survey(&waiting()[0]).unwrap().contains(&url("/docs/1/")));
}

#[test]
fn merged_replicas_keep_what_follows_with_its_cause() {
    let (one, two) = (shop(), shop());
    one.page_at(2, &sitemap(&["/product/0/"]));
    one.all_at(3, &paths("/product/", 0..3), noindex);
    let mut merged = Reader::empty().unwrap();
    [&two, &one].iter().for_each(|store| merged.absorb(&store.path).unwrap());
    assert_eq!(merged.incidents(&Filter::default(), 5).unwrap(), one.incidents());
    assert_eq!(merged.changes(&Filter::default(), 9).unwrap().1, 3);
}

#[test]
fn the_parts_of_one_post_count_as_one_page() {
    for (is_one_post, expected) in [(true, Severity::Medium), (false, Severity::High)] {
        let (store, all) = (shop(), [vec!["/guide/".into()], paths("/guide/", 2..7)].concat());
        store.all_at(1, &all, |path| {
            let shortlink = Some(url(&format!("/?p={}", if is_one_post { "7" } else { path })));
            let identity = crate::engine::identity::Identity { rest: None, shortlink };
            PageReport { identity: Some(identity), ..sound(path) }
        });
        all.iter().for_each(|path| store.answer_at(2, path, 404, None));
        assert_eq!(store.incidents()[0].severity, expected);
    }
}

#[test]
fn a_variant_that_nobody_asks_for_again_does_not_keep_an_incident_open() {
    let store = shop();
    store.page_at(2, &naming("/post-1/?ref=1", "/post-1/"));
    ["/post-1/", "/post-1/?ref=1"].iter().for_each(|path| store.page_at(3, &noindex(path)));
    assert_eq!(store.open().len(), 2);
    store.page_at(4, &sound("/post-1/"));
    assert_eq!(store.causes(), [""; 0]);
}

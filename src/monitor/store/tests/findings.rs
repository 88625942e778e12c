//! Opening, resolving and evicting findings.

use super::*;

#[test]
fn one_row_counts_every_sighting_across_restarts() {
    let store = Store::new();
    let mut report = page("/a", &[HEAD]);
    report.findings[0].culprit = Some("<img>".into());
    store.pages(&[report.clone(), report.clone()]);
    let excerpt =
        Excerpt { before: "a".into(), marked: "<img>".into(), after: "b".into(), line: 7 };
    report.findings[0].excerpt = Some(excerpt.clone());
    report.findings[0].repaired = true;
    store.pages(&[report]);

    let [row] = &store.rows(State::Any)[..] else { panic!("not one row") };
    assert_eq!((row.count, row.repaired, row.culprit.as_deref()), (3, true, Some("<img>")));
    assert!(row.first_seen < row.last_seen);
    assert_eq!(store.reader().excerpt(row).unwrap(), Some(excerpt));
}

#[test]
fn a_check_resolves_what_it_no_longer_finds_and_a_relapse_reopens_it() {
    let store = Store::new();
    store.pages(&[page("/a", &[HEAD, MISSING]), page("/b", &[HEAD]), page("/b", &[])]);
    store.pages(&[page("/a", &[MISSING])]);
    assert_eq!(store.open(), ["/a CANONICAL-MISSING"]);
    assert_eq!(store.rows(State::Resolved).len(), 2);

    store.pages(&[page("/b", &[HEAD])]);
    assert_eq!(store.open(), ["/b META-OUTSIDE-HEAD", "/a CANONICAL-MISSING"]);
}

#[test]
fn neither_an_unfinished_check_nor_an_outage_resolves_but_removal_does() {
    let store = Store::new();
    store.pages(&[page("/a", &[HEAD])]);
    store.pages(&[page("/a", &[RuleId::PAGE_UNCHECKED])]);
    store.answer("/a", 503, None);
    assert_eq!(store.open(), ["/a META-OUTSIDE-HEAD", "/a PAGE-UNCHECKED"]);
    store.answer("/a", 410, None);
    assert_eq!(store.open(), ["/a PAGE-LOST"]);
}

#[test]
fn a_loop_outlives_the_check_of_its_own_response_only() {
    let store = Store::new();
    let finding = Finding::new(LOOP, "loops");
    let looping =
        |batch: &mut Batch| assert!(batch.finding(id(1), SITE, &url("/a"), &finding).is_ok());
    store.at(100, looping);
    store.page_at(101, &page("/a", &[]));
    assert_eq!(store.open(), ["/a ORIGIN-REDIRECT-LOOP"]);
    store.page_at(101 + SAME_RESPONSE.as_secs(), &page("/a", &[]));
    assert_eq!(store.open(), [""; 0]);

    store.at(200, looping);
    store.at(201 + UNSEEN_LIFETIME.as_secs(), |_| {});
    assert_eq!(names(&store.rows(State::Resolved)), ["/a ORIGIN-REDIRECT-LOOP"]);
}

#[test]
fn junk_neither_passes_the_cap_nor_pushes_out_real_findings() {
    let store = Store { max_pages: 20, ..Store::new() };
    store.pages(&[page("/real", &[HEAD])]);
    let flood = |shape: &str, rules: &[RuleId]| {
        store.pages(&Vec::from_iter((0..200).map(|n| page(&format!("{shape}{n}"), rules))));
    };
    flood("/junk-", &[MISSING]);
    flood("/real?junk=", &[HEAD]);
    flood("/clean-", &[]);
    assert_eq!(store.reader().pages_checked(&Filter::default()).unwrap(), 20);
    assert_eq!(store.open().len(), 20);
    assert!(store.open().contains(&"/real META-OUTSIDE-HEAD".to_owned()));
}

#[test]
fn a_flood_fills_the_batch_but_leaves_room_for_worse() {
    let mut batch = Batch::default();
    let refused_at =
        (0..100_000).find(|&n| batch.page(id(n), SITE, &page("/", &[MISSING])).is_err());
    assert!(refused_at.is_some_and(|n| n > 1000));
    assert!(batch.page(id(0), SITE, &page("/", &[MISSING])).is_ok());
    assert!(batch.page(id(u64::MAX), SITE, &page("/", &[HEAD])).is_ok());
    assert!((0..100_000).any(|n| batch.redirect(n, SITE, &redirect("/", None), false).is_err()));
}

#[test]
fn long_text_is_cut_between_characters() {
    let store = Store::new();
    let long = "日".repeat(5000);
    let mut report = page(&format!("/{long}"), &[HEAD]);
    report.findings[0].message.clone_from(&long);
    report.findings[0].excerpt =
        Some(Excerpt { before: long.clone(), marked: long.clone(), after: long, line: 0 });
    store.pages(&[report]);
    let row = &store.rows(State::Open)[0];
    assert!(row.page.len() <= MAX_URL_BYTES && row.message.len() <= 2048);
    assert_eq!(store.reader().excerpt(row).unwrap().unwrap().before.len(), 1023);
}

#[test]
fn rows_that_were_not_seen_for_long_expire() {
    let store = Store::new();
    store.page_at(1, &page("/old", &[HEAD]));
    store.page_at(2 + RETENTION.as_secs(), &page("/new", &[HEAD]));
    assert_eq!(store.open(), ["/new META-OUTSIDE-HEAD"]);
}

#[test]
fn filters_select_by_each_field_and_search_is_literal() {
    let store = Store::new();
    store.page_at(10, &page("/a_b", &[HEAD]));
    store.page_at(20, &page("/axb/ni%c3%b1o", &[MISSING]));
    let all = Filter::default;
    let search = |text: &str| Filter { search: Some(text.into()), ..all() };
    let cases = [
        (Filter { sites: vec![SITE.into()], ..all() }, 2),
        (Filter { sites: vec!["https://other.test".into()], ..all() }, 0),
        (Filter { rules: vec![MISSING, LOOP], ..all() }, 1),
        (Filter { severity: Some(Severity::Medium), ..all() }, 2),
        (Filter { severity: Some(Severity::High), ..all() }, 1),
        (Filter { since: Some(Timestamp::from_millis(15_000)), ..all() }, 1),
        (Filter { page: Some(url("/axb/niño")), ..all() }, 1),
        (search("A_B"), 1),
        (search("NIÑO"), 1),
        (search("a b"), 1),
        (Filter { until: Some(Timestamp::from_millis(15_000)), ..all() }, 1),
        (search("' OR 1 --"), 0),
    ];
    for (filter, expected) in cases {
        assert_eq!(rows(&store.reader(), &filter).unwrap().len(), expected, "{filter:?}");
    }
}

#[test]
fn a_fix_settles_the_pages_variants_but_not_other_pages_under_its_path() {
    let store = Store { settings: settings("query.content = ['p']"), ..Store::new() };
    for path in ["/a", "/a?ref=1", "/a?p=2", "/ab"] {
        store.page_at(1, &blaming(path, "<img>"));
    }
    store.page_at(1, &blaming("/a?print=1", "<div>"));
    store.page_at(2, &page("/a", &[]));
    let open = ["/a?p=2", "/a?print=1", "/ab"].map(|path| format!("{path} META-OUTSIDE-HEAD"));
    assert_eq!(store.open(), open);
}

#[test]
fn a_path_that_is_no_longer_checked_has_its_findings_resolved_without_an_alert() {
    let mut store = Store::new();
    store.pages(&[blaming("/old/a", "<img>"), page("/b", &[MISSING])]);
    store.events();
    store.settings = settings("[[rule]]\npaths = ['/old/**']\nhtml.mode = 'off'");
    store.record(|_| {});
    assert_eq!(store.open(), ["/b CANONICAL-MISSING"]);
    assert_eq!(store.events(), [""; 0]);
}

#[test]
fn a_culprit_that_changes_with_every_view_leaves_few_rows() {
    let store = Store::new();
    let views = Vec::from_iter((0..100).map(|n| blaming("/a", &format!("<div id={n}>"))));
    assert_eq!(store.record(|it| views.iter().for_each(|view| it.page(SITE, view))), 0);
    assert_eq!(store.rows(State::Open)[0].culprit.as_deref(), Some("<div id=99>"));
    assert!(store.rows(State::Any).len() <= 11);
}

//! URLs that look alike once they are masked or cut short.

use super::*;

const FIRST: &str = "/ticket/550e8400-e29b-41d4-a716-446655440000/";
const SECOND: &str = "/ticket/6ba7b810-9dad-11d1-80b4-00c04fd430c8/";

fn masked(path: &str, rules: &[RuleId]) -> PageReport {
    let report = page(path, rules);
    let (page, unmasked) = Unmasked::split(&report.page);
    PageReport { page, unmasked, ..report }
}

fn look_alikes() -> [(String, String); 4] {
    let long =
        |start: &str| ["a", "b"].map(|end| format!("{start}{}{end}", "word-".repeat(500))).into();
    [
        (FIRST.into(), SECOND.into()),
        ("/a?pin=4711".into(), "/a?pin=4712".into()),
        long("/"),
        long("/?q="),
    ]
}

#[test]
fn only_its_own_url_resolves_a_finding_also_after_a_restart() {
    for (broken, sound) in look_alikes() {
        let store = Store::new();
        store.pages(&[masked(&broken, &[HEAD]), masked(&sound, &[])]);
        store.pages(&[masked(&sound, &[])]);
        store.answer(&sound, 404, None);
        let [row] = &store.rows(State::Open)[..] else { panic!("{broken}: not one row") };
        assert!(row.page.contains("***") && row.page.len() <= MAX_URL_BYTES, "{}", row.page);
        let of_page = Filter { page: Some(row.page.clone()), ..Filter::default() };
        assert_eq!(rows(&store.reader(), &of_page).unwrap().len(), 1);

        store.pages(&[masked(&sound, &[HEAD])]);
        assert_eq!(store.open().len(), 2, "{broken}");
        store.pages(&[masked(&broken, &[])]);
        store.answer(&sound, 410, None);
        assert_eq!(store.open(), [""; 0]);
    }
}

#[test]
fn only_its_own_url_takes_a_row_off_the_not_found_list() {
    for (lost, sound) in look_alikes() {
        let store = Store::new();
        store.answer(&lost, 404, None);
        store.pages(&[masked(&sound, &[])]);
        assert_eq!(store.not_found(None).len(), 1, "{lost}");
        store.pages(&[masked(&lost, &[])]);
        assert_eq!(store.not_found(None), []);
    }
}

#[test]
fn the_database_alone_gives_no_way_to_test_a_guess_at_a_secret() {
    let keys = [Store::new(), Store::new()].map(|store| {
        let report = masked(FIRST, &[HEAD]);
        assert!(!format!("{report:?}").contains("550e8400"));
        store.pages(&[report]);
        assert!(!String::from_utf8_lossy(&fs::read(&store.path).unwrap()).contains("550e8400"));
        store
            .reader()
            .connection()
            .query_row("SELECT key FROM pages", [], |it| it.get::<_, String>(0))
            .unwrap()
    });
    assert_ne!(keys[0], keys[1]);
}

#[test]
fn a_finding_on_a_masked_url_lapses_and_lets_its_fixed_incident_end() {
    let store = Store::new();
    for path in ["/a", "/b", FIRST] {
        store.page_at(1, &masked(path, &[HEAD]));
    }
    ["/a", "/b"].iter().for_each(|path| store.page_at(2, &page(path, &[])));
    store.at(UNSEEN_LIFETIME.as_secs(), |_| {});
    assert_eq!((store.open().len(), store.events()), (1, vec!["Opened ".to_owned()]));
    store.at(2 + UNSEEN_LIFETIME.as_secs(), |_| {});
    assert_eq!(store.rows(State::Resolved)[2].ended, Some(Ending::Lapsed));
    assert_eq!(store.incidents()[0].ended, Some(Ending::Fixed));
    assert_eq!(store.events(), ["Resolved "]);
}

#[test]
fn a_row_that_format_2_shared_goes_to_the_url_that_has_its_finding() {
    let store = Store::new();
    store.pages(&[page("/ticket/***/", &[HEAD])]);
    store.pages(&[masked(SECOND, &[]), masked(FIRST, &[HEAD])]);
    assert_eq!(Vec::from_iter(store.rows(State::Open).iter().map(|it| it.count)), [2]);
    store.pages(&[masked(FIRST, &[])]);
    assert_eq!(store.open(), [""; 0]);
}

//! How findings and incidents end, and what they were before.

use super::*;

fn endings(store: &Store) -> Vec<Option<Ending>> {
    let rows = store.rows(State::Any).into_iter();
    rows.filter(|it| it.rule != "PAGE-LOST").map(|it| it.ended).collect()
}

/// The first incident of another rule than `PAGE-LOST`, which a removed page also raises.
fn incident(store: &Store) -> Incident {
    store.incidents().into_iter().find(|it| it.rule != "PAGE-LOST").unwrap()
}

#[test]
fn a_page_that_is_removed_or_moved_is_not_fixed() {
    for status in [404, 410, 301, 308] {
        for is_one_batch in [false, true] {
            let store = Store::new();
            let check = |batch: &mut Batch| batch.page(id(1), SITE, &page("/a", &[HEAD])).unwrap();
            if !is_one_batch {
                store.at(1, check);
            }
            store.at(2, |batch| {
                if is_one_batch {
                    check(batch);
                }
                batch.answer(id(1), SITE, &url("/a"), status, Some("/b")).unwrap();
            });
            let (incident, gone) = (incident(&store), Some(Ending::Gone(status)));
            assert_eq!(
                (endings(&store), incident.ended, incident.lapsed),
                (vec![gone], gone, true)
            );

            store.page_at(3, &page("/a", &[HEAD]));
            assert_eq!(endings(&store), [None]);
            store.page_at(4, &page("/a", &[]));
            assert_eq!(endings(&store), [Some(Ending::Fixed)]);
        }
    }
}

#[test]
fn a_finding_about_a_target_ends_with_its_page_too() {
    let store = Store::new();
    store.answer("/gone", 404, None);
    store.pages(&[naming("/a", "/gone"), naming("/b", "/gone")]);
    store.answer("/a", 404, None);
    store.pages(&[page("/b", &[])]);
    assert_eq!(endings(&store), [Some(Ending::Gone(404)), Some(Ending::Fixed)]);
}

#[test]
fn an_incident_ends_as_most_of_its_pages_did() {
    for (removed, expected) in [(1, Ending::Fixed), (2, Ending::Gone(404))] {
        let (store, paths) = (Store::new(), ["/a", "/b", "/c"]);
        store.pages(&paths.map(|path| page(path, &[HEAD])));
        paths[..removed].iter().for_each(|path| store.answer(path, 404, None));
        assert_eq!(store.reader().partly_fixed(&store.filter(State::Any), 5).unwrap(), []);
        paths[removed..].iter().for_each(|path| store.pages(&[page(path, &[])]));
        assert_eq!(incident(&store).ended, Some(expected));
    }
}

#[test]
fn merging_keeps_why_a_finding_ended() {
    let (one, two) = (Store::new(), Store::new());
    one.page_at(1, &page("/a", &[HEAD]));
    two.answer_at(2, "/a", 410, None);
    let mut merged = Reader::empty().unwrap();
    [&one, &two].iter().for_each(|store| merged.absorb(&store.path).unwrap());
    let (any, gone) = (one.filter(State::Any), Some(Ending::Gone(410)));
    assert_eq!(rows(&merged, &any).unwrap()[0].ended, gone);
    assert_eq!(merged.incidents(&any, 1).unwrap()[0].ended, gone);
}

#[test]
fn an_incident_can_be_read_with_the_pages_that_it_had_at_a_past_moment() {
    let store = Store::new();
    store.page_at(10, &page("/early", &[HEAD]));
    store.page_at(30, &page("/late", &[HEAD]));
    store.page_at(40, &page("/early", &[]));
    for _ in ["open", "ended"] {
        let (moment, any) = (Timestamp::from_millis(20_000), store.filter(State::Any));
        let then = store.reader().as_of(moment, store.incidents(), &any, 5).unwrap();
        assert_eq!((then[0].pages, &then[0].examples), (1, &vec![url("/early")]));
        store.page_at(50, &page("/late", &[]));
    }
}

#[test]
fn a_robots_txt_that_keeps_failing_shuts_crawlers_out_until_it_answers() {
    for recovery in [200, 404] {
        let store = Store::new();
        for (seconds, status) in [(1, 503), (2, 200), (20, 500), (21, 503), (22, 503)] {
            store.answer_at(seconds, "/robots.txt", status, None);
            store.answer_at(seconds, "/blog/robots.txt", 503, None);
            assert_eq!(store.rows(State::Any), [], "{seconds}");
        }
        store.answer_at(30, "/robots.txt", 503, None);
        assert_eq!(store.open(), ["/robots.txt SITE-NOINDEX"]);
        assert_eq!(store.events(), ["Opened robots.txt is unavailable"]);
        store.answer_at(31, "/robots.txt", recovery, None);
        assert_eq!(endings(&store), [Some(Ending::Fixed)]);
    }
}

//! Incidents, their events and ignoring.

use super::*;
use crate::engine::finding::Blame;

fn seconds(at: Timestamp) -> u64 {
    at.since(Timestamp::default()).as_secs()
}

/// Each incident's culprit, pages, opening and end.
fn history(store: &Store) -> Vec<(String, u64, u64, Option<u64>)> {
    let sum = |it: Incident| {
        (it.culprit.unwrap(), it.pages, seconds(it.opened_at), it.resolved_at.map(seconds))
    };
    store.incidents().into_iter().map(sum).collect()
}

#[test]
fn an_incident_lasts_from_its_first_page_to_its_last_and_alerts_twice() {
    let store = Store::new();
    store.page_at(1, &blaming("/a", "<img>"));
    store.page_at(2, &blaming("/b", "<img>"));
    store.page_at(3, &page("/a", &[]));
    assert_eq!(history(&store), [("<img>".into(), 1, 1, None)]);
    assert_eq!(store.events(), ["Opened <img>"]);
    store.page_at(4, &page("/b", &[]));
    assert_eq!(store.events(), ["Resolved <img>"]);
    store.page_at(5, &blaming("/a", "<img>"));
    assert_eq!(history(&store), [("<img>".into(), 1, 5, None), ("<img>".into(), 2, 1, Some(4))]);
    assert_eq!(store.incidents()[1].examples, [url("/a"), url("/b")]);

    let between = |since: u64, until: u64| {
        let [since, until] = [since, until].map(|it| Some(Timestamp::from_millis(it * 1000)));
        store
            .reader()
            .incidents(&Filter { since, until, ..store.filter(State::Any) }, 1)
            .unwrap()
            .len()
    };
    assert_eq!([between(0, 1), between(2, 3), between(4, 6), between(9, 10)], [0, 1, 2, 1]);
}

#[test]
fn a_new_culprit_on_the_same_page_is_a_new_incident() {
    let store = Store::new();
    store.page_at(1, &blaming("/a", "<img>"));
    store.page_at(2, &blaming("/a", "<img>"));
    store.page_at(3, &blaming("/a", "<div>"));
    assert_eq!(history(&store), [("<div>".into(), 1, 3, None), ("<img>".into(), 1, 1, Some(3))]);
    assert_eq!(store.rows(State::Open)[0].count, 1);
}

#[test]
fn an_incidents_message_is_true_of_all_its_pages() {
    let (store, mut other) = (Store::new(), blaming("/b", "<img>"));
    store.page_at(1, &blaming("/a", "<img>"));
    assert_eq!(store.incidents()[0].message, "wrong");
    other.findings[0].message = "otherwise wrong".into();
    store.page_at(1, &other);
    assert_eq!(store.incidents()[0].message, crate::engine::rules::headline(HEAD.name()));
}

#[test]
fn each_receiver_has_its_own_events_from_its_own_severity() {
    let (mut store, mut slight) = (Store::new(), blaming("/a", "<img>"));
    store.settings.receivers.as_mut().unwrap().push(("mail".into(), Severity::Low));
    slight.findings[0].severity = Severity::Low;
    store.page_at(1, &slight);
    assert_eq!(store.events(), [""; 0]);
    // Another process leaves the receivers as they are.
    store.settings.receivers = None;
    store.page_at(2, &blaming("/b", "<img>"));
    assert_eq!(store.events(), ["Opened <img>"]);

    let outbox = Outbox::new(&store.path);
    let pending = || outbox.pending("mail", &store.settings.ignores, 10).unwrap();
    let [event] = &pending()[..] else { panic!("not one event") };
    assert_eq!(seconds(event.at), 1);
    outbox.acknowledge("mail", &[event.id], Some("sent")).unwrap();
    assert_eq!((pending().len(), outbox.note("mail").unwrap()), (0, Some("sent".into())));
}

#[test]
fn eviction_and_expiry_send_nothing() {
    let store = Store { max_pages: 1, ..Store::new() };
    store.page_at(1, &blaming("/a", "<img>"));
    assert_eq!(store.events(), ["Opened <img>"]);
    store.page_at(2, &blaming("/b", "<div>"));
    assert_eq!(store.events(), ["Opened <div>"]);
    store.at(3 + RETENTION.as_secs(), |_| {});
    assert_eq!((store.events(), history(&store)), (Vec::new(), Vec::new()));
}

#[test]
fn a_trace_replaces_a_guess_on_the_incident_and_its_findings() {
    let (store, mut guessed) = (Store::new(), blaming("/a", "<img>"));
    let blame =
        |name, certain| Blame::in_file(&format!("wp-content/plugins/{name}/a.php"), None, certain);
    guessed.findings[0].blame = blame("near", false);
    store.page_at(1, &guessed);
    let outbox = Outbox::new(&store.path);
    let untraced = || outbox.untraced(&store.settings.ignores, 10).unwrap();
    assert_eq!(untraced()[0].blame, blame("near", false));
    outbox.set_traced(untraced()[0].id, blame("guilty", true).as_ref()).unwrap();
    store.page_at(2, &guessed);
    assert_eq!((untraced().len(), &store.rows(State::Open)[0].blame), (0, &blame("guilty", true)));
}

#[test]
fn ignored_pages_neither_open_an_incident_nor_keep_it_open() {
    let ignoring = settings("[[ignore]]\npaths = ['/partner/**']\nreason = 'agreed'");
    let store = Store { settings: ignoring, ..Store::new() };
    store.page_at(1, &blaming("/partner/a", "<img>"));
    assert_eq!((store.events(), history(&store)), (Vec::new(), Vec::new()));
    store.page_at(2, &blaming("/b", "<img>"));
    store.page_at(3, &page("/b", &[]));
    assert_eq!(store.events(), ["Opened <img>", "Resolved <img>"]);
    assert_eq!(history(&store), [("<img>".into(), 1, 2, Some(3))]);
    let ignored =
        rows(&store.reader(), &Filter { ignored: true, ..store.filter(State::Open) }).unwrap();
    assert_eq!((ignored.len(), ignored[0].reason.as_deref()), (1, Some("agreed")));
}

#[test]
fn ignoring_applies_at_once_to_what_was_stored_and_can_be_undone() {
    let mut store = Store::new();
    store.page_at(1, &blaming("/a", "<img>"));
    store.settings = settings("[[ignore]]\nculprit = 'img'");
    assert_eq!((store.open(), store.events(), history(&store)), Default::default());
    store.at(2, |_| {});
    assert_eq!((store.open(), store.events(), history(&store)), Default::default());
    store.settings = settings("");
    store.at(3, |_| {});
    assert_eq!(history(&store), [("<img>".into(), 1, 1, None)]);
    assert_eq!(store.events(), ["Opened <img>"]);
}

#[test]
fn a_command_can_wait_for_its_results_or_learn_why_they_are_not_stored() {
    let store = Store::new();
    let recorder = store.recorder();
    recorder.page(SITE, &page("/a", &[HEAD]));
    assert_eq!((recorder.flush(), store.open().len()), (Ok(()), 1));
    let lock = Connection::open(&store.path).unwrap();
    lock.execute_batch("BEGIN EXCLUSIVE").unwrap();
    recorder.page(SITE, &page("/b", &[HEAD]));
    assert!(recorder.flush().unwrap_err().contains("locked"));
}

#[test]
fn fixed_pages_can_be_listed_and_searched_before_and_after_the_end() {
    let (store, paths) = (Store::new(), Vec::from_iter((10..30).map(|n| format!("/{n}"))));
    store.pages(&Vec::from_iter(paths.iter().map(|path| blaming(path, "<img>"))));
    store.pages(&[page("/10", &[])]);
    let partly = store.reader().partly_fixed(&store.filter(State::Any), 5).unwrap();
    assert_eq!((&partly[0].examples, store.incidents()[0].pages), (&vec![url("/10")], 19));

    store.pages(&Vec::from_iter(paths.iter().map(|path| page(path, &[]))));
    let (reader, any) = (store.reader(), store.filter(State::Any));
    assert_eq!(reader.incidents(&any, 50).unwrap()[0].examples.len(), 20);
    let found = reader.incidents(&Filter { search: Some("/29".into()), ..any }, 5).unwrap();
    assert_eq!(found[0].examples, [url("/29")]);
}

//! The database as a file: foreign, locked, full, moved, old or one of several.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn a_file_that_is_not_ours_is_named_and_never_changed() {
    let sqlite = |sql: &str| {
        let store = Store::new();
        Connection::open(&store.path).unwrap().execute_batch(sql).unwrap();
        fs::read(&store.path).unwrap()
    };
    let damaged = {
        let store = Store::new();
        store.pages(&[page("/a", &[HEAD])]);
        let mut bytes = fs::read(&store.path).unwrap();
        bytes[4096..].fill(0xA5);
        bytes
    };
    let cases = [
        (b"x".to_vec(), "not a canonry"),
        (b"notes\n".repeat(1000), "not a canonry"),
        (sqlite("CREATE TABLE orders (id)"), "not a canonry"),
        (sqlite("PRAGMA application_id = 0x434E5259; PRAGMA user_version = 99"), "version 99"),
        (damaged, "damaged"),
    ];
    for (bytes, cause) in cases {
        let store = Store::new();
        fs::write(&store.path, &bytes).unwrap();
        assert_eq!(store.record(|it| it.page(SITE, &page("/a", &[HEAD]))), 1, "{cause}");
        let read = Reader::open(&store.path).and_then(|it| rows(&it, &Filter::default()));
        assert!(read.unwrap_err().to_string().contains(cause), "{cause}");
        assert!(fs::read(&store.path).unwrap() == bytes, "{cause}");
    }
}

/// A writer that the test steps by hand, and a way to give it a faulty page.
fn stepped(store: &Store) -> (Writer, Arc<Shared>, impl Fn(u64)) {
    let shared = Arc::new(Shared::default());
    let writer = Writer::new(&store.path, Arc::clone(&shared), Box::new(|_, _, _| {}));
    let pending = Arc::clone(&shared);
    let add = move |n| {
        assert!(pending.batch().page(id(n), SITE, &page(&format!("/{n}"), &[HEAD])).is_ok());
    };
    (writer, shared, add)
}

#[test]
fn findings_wait_out_a_lock_and_can_be_read_meanwhile() {
    let store = Store::new();
    let (mut writer, shared, add) = stepped(&store);
    add(1);
    writer.flush();
    let lock = Connection::open(&store.path).unwrap();
    lock.execute_batch("BEGIN EXCLUSIVE").unwrap();
    add(2);
    writer.flush();
    add(3);
    assert_eq!(store.open().len(), 1);

    drop(lock);
    writer.flush();
    assert_eq!((store.open().len(), shared.dropped.load(Relaxed)), (3, 0));
}

#[test]
fn findings_wait_out_a_full_disk() {
    let store = Store::new();
    let (mut writer, shared, add) = stepped(&store);
    writer.flush();
    // The limit lasts only as long as the connection, which a reader keeps open.
    let allow = |writer: &mut Writer, pages: u32| {
        writer.file.open().unwrap().pragma_update(None, "max_page_count", pages).unwrap();
    };
    let _reader = reading(&store);
    add(0);
    writer.flush();
    allow(&mut writer, 1);
    (1..100).for_each(add);
    writer.flush();
    assert_eq!(store.open().len(), 1);

    allow(&mut writer, 10_000);
    writer.flush();
    assert_eq!((store.open().len(), shared.dropped.load(Relaxed)), (100, 0));
}

#[test]
fn recording_resumes_once_a_foreign_file_is_moved_away() {
    let store = Store::new();
    fs::write(&store.path, "notes").unwrap();
    let (mut writer, shared, add) = stepped(&store);
    for n in 1..=2 {
        add(n);
        writer.flush();
    }
    fs::rename(&store.path, store.path.with_extension("old")).unwrap();
    add(3);
    writer.flush();
    assert_eq!((store.open().len(), shared.dropped.load(Relaxed)), (1, 2));
}

#[test]
fn a_deleted_database_is_started_afresh() {
    let store = Store::new();
    let (mut writer, _, add) = stepped(&store);
    add(1);
    writer.flush();
    fs::remove_file(&store.path).unwrap();
    add(2);
    writer.flush();
    assert_eq!(store.open(), ["/2 META-OUTSIDE-HEAD"]);
}

#[test]
fn replicas_merge_as_if_one_proxy_had_seen_it_all() {
    let (one, two) = (Store::new(), Store::new());
    one.page_at(10, &page("/both", &[HEAD]));
    two.page_at(20, &page("/both", &[HEAD]));
    one.page_at(10, &page("/mended", &[HEAD]));
    two.page_at(20, &page("/mended", &[]));
    one.page_at(10, &page("/relapsed", &[MISSING]));
    one.page_at(20, &page("/relapsed", &[]));
    two.page_at(30, &page("/relapsed", &[MISSING]));
    for store in [&one, &two] {
        let asker = Asker { referrer: None, agent: Some(0) };
        store.at(40, |batch| batch.not_found(id(1), SITE, &url("/lost"), 404, asker).unwrap());
        let redirect = redirect("/r", Some("https://other.test/"));
        store.at(40, |batch| assert!(batch.redirect(1, SITE, &redirect, false).is_ok()));
    }
    for order in [[&one, &two], [&two, &one]] {
        let mut merged = Reader::empty().unwrap();
        order.iter().for_each(|store| merged.absorb(&store.path).unwrap());
        let rows = rows(&merged, &Filter::default()).unwrap();
        assert_eq!(names(&rows), ["/both META-OUTSIDE-HEAD", "/relapsed CANONICAL-MISSING"]);
        let span = rows[0].last_seen.since(rows[0].first_seen);
        assert_eq!((rows[0].count, span), (2, Duration::from_secs(10)));
        let redirects = merged.redirects(&Filter::default(), false, 10).unwrap().0;
        assert_eq!((redirects[0].count, redirects[0].referrers[0].count), (2, 2));
        let lost = merged.not_found(&Filter::default(), &Settings::default(), 10).unwrap().0;
        assert_eq!((lost[0].count, lost[0].agents["googlebot"]), (2, 2));
        let incidents = merged.incidents(&one.filter(State::Any), 5).unwrap();
        let times = incidents.iter().map(|it| (it.opened_at, it.resolved_at.is_some()));
        let expected = [(10, false), (30, false), (10, true)];
        assert_eq!(
            Vec::from_iter(times),
            expected.map(|it| (Timestamp::from_millis(it.0 * 1000), it.1))
        );
    }
}

/// A reader in the middle of a report, which keeps the write-ahead log from being emptied.
fn reading(store: &Store) -> Reader {
    let reader = store.reader();
    reader.sites().unwrap();
    reader
}

fn stored_in(path: &Path) -> Vec<String> {
    let check = "PRAGMA integrity_check";
    let reader = Reader::open(path).unwrap();
    assert_eq!(
        reader.connection().query_row(check, [], |row| row.get::<_, String>(0)).unwrap(),
        "ok"
    );
    names(&rows(&reader, &Filter::default()).unwrap())
}

#[test]
fn a_live_database_that_is_moved_away_is_whole() {
    for is_being_read in [false, true] {
        let store = Store::new();
        let (mut writer, _, add) = stepped(&store);
        writer.flush();
        let reader = is_being_read.then(|| reading(&store));
        add(1);
        writer.flush();
        let moved = store.path.with_extension("old");
        fs::rename(&store.path, &moved).unwrap();
        add(2);
        writer.flush();
        drop(reader);
        writer.flush();
        assert_eq!(stored_in(&moved), ["/1 META-OUTSIDE-HEAD"]);
        assert_eq!(stored_in(&store.path), ["/2 META-OUTSIDE-HEAD"]);
    }
}

#[test]
fn a_backup_that_is_moved_over_the_live_database_is_whole() {
    for (is_being_read, is_link) in [(false, false), (true, false), (false, true), (true, true)] {
        let (store, backup) = (Store::new(), Store::new());
        let target = if is_link { link_to(&store, "target.db") } else { store.path.clone() };
        backup.pages(&[page("/saved", &[HEAD])]);
        let (mut writer, _, add) = stepped(&store);
        writer.flush();
        let _reader = is_being_read.then(|| reading(&store));
        (1..90).for_each(&add);
        writer.flush();
        fs::rename(&backup.path, target).unwrap();
        add(0);
        writer.flush();
        assert_eq!(stored_in(&store.path), ["/0 META-OUTSIDE-HEAD", "/saved META-OUTSIDE-HEAD"]);
    }
}

/// Makes the store's path a symbolic link to a file in the same folder, and returns that file.
fn link_to(store: &Store, name: &str) -> PathBuf {
    let link = store.path.with_extension("link");
    symlink(name, &link).unwrap();
    fs::rename(link, &store.path).unwrap();
    store.path.with_file_name(name)
}

#[test]
fn a_link_that_is_pointed_elsewhere_leaves_both_databases_whole() {
    let store = Store::new();
    let first = link_to(&store, "first.db");
    let (mut writer, _, add) = stepped(&store);
    writer.flush();
    let _reader = reading(&store);
    add(1);
    writer.flush();
    let second = link_to(&store, "second.db");
    add(2);
    writer.flush();
    assert_eq!(stored_in(&first), ["/1 META-OUTSIDE-HEAD"]);
    assert_eq!(stored_in(&second), ["/2 META-OUTSIDE-HEAD"]);
}

#[test]
fn a_reader_that_never_ends_cannot_make_the_log_fill_the_disk() {
    let store = Store::new();
    let (mut writer, shared, add) = stepped(&store);
    writer.file.max_log_bytes = 100_000;
    writer.flush();
    let reader = reading(&store);
    for n in 0..50 {
        add(n);
        writer.flush();
    }
    assert!(fs::metadata(database::beside(&store.path, "-wal")).unwrap().len() < 200_000);
    assert!(shared.control().trouble.as_ref().unwrap().contains("write-ahead log is full"));

    drop(reader);
    (0..2).for_each(|_| writer.flush());
    assert_eq!((store.open().len(), shared.control().trouble.clone()), (50, None));
}

/// `format-2.db` is as commit ad8b978 wrote it. `format-2.jsonl` is what that version's `report
/// --format json` prints for it with `--all`, `--all --incidents`, `--redirects` and `--not-found`.
#[test]
fn format_2_opens_whole() {
    use serde_json::{Value, json};

    /// Whether `now` has every field of `then`, with the same value.
    fn covers(now: &Value, then: &Value) -> bool {
        match (now, then) {
            (_, Value::Object(fields)) => fields.iter().all(|(name, it)| covers(&now[name], it)),
            (Value::Array(now), Value::Array(then)) => {
                now.len() == then.len() && now.iter().zip(then).all(|(now, then)| covers(now, then))
            }
            _ => now == then,
        }
    }

    let (mut store, bytes) = (Store::new(), include_bytes!("format-2.db"));
    store.settings.receivers = None;
    fs::write(&store.path, bytes).unwrap();
    let check = || {
        let lists = json!([
            store.rows(State::Any),
            store.incidents(),
            store.redirects(),
            store.not_found(None)
        ]);
        let now =
            Vec::from_iter(lists.as_array().unwrap().iter().flat_map(|it| it.as_array().unwrap()));
        let then = include_str!("format-2.jsonl").lines().map(|line| {
            let mut row: Value = serde_json::from_str(line).unwrap();
            // Format 2 took the deletion of this page for a fix.
            if row["examples"][0] == url("/deleted/") {
                (row["lapsed"], row["ended"]) = (true.into(), "answers 404".into());
            }
            row
        });
        let kept = then.inspect(|row| assert!(now.iter().any(|it| covers(it, row)), "{row}"));
        assert_eq!(kept.count(), now.len());

        let endings = Vec::from_iter(store.rows(State::Resolved).iter().map(|it| it.ended));
        assert_eq!(endings, [Some(Ending::Gone(404)), Some(Ending::Fixed)]);
        let waiting =
            Outbox::new(&store.path).pending("ea6ead84ccaf57f8", &store.settings.ignores, 9);
        let [event] = &waiting.unwrap()[..] else { panic!("not one event") };
        assert_eq!(event.incident.blame.as_ref().unwrap().name, "pixel");
        event.at.millis() / 1000
    };
    let written_at = check();
    assert!(fs::read(&store.path).unwrap() == bytes, "reading must not change the file");

    store.at(written_at + 60, |_| {});
    check();
    assert_eq!(stored_in(&store.path).len(), 5);
}

/// `format-1.db` is as canonry 0.1.0 wrote it, and `format-1.jsonl` is what that version's
/// `report --all --format json` prints for it.
#[test]
fn format_1_opens_whole_and_its_findings_become_incidents() {
    let (store, bytes) = (Store::new(), include_bytes!("format-1.db"));
    fs::write(&store.path, bytes).unwrap();
    let check = || {
        let (reader, rows) = (store.reader(), store.rows(State::Any));
        let now = Vec::from_iter(rows.iter().map(|row| serde_json::to_value(row).unwrap()));
        let then = include_str!("format-1.jsonl").lines().map(|line| {
            let mut row: serde_json::Value = serde_json::from_str(line).unwrap();
            row["blame"] = serde_json::Value::Null;
            row["ended"] = row["resolved_at"].as_str().map(|_| "fixed").into();
            row
        });
        assert_eq!(then.inspect(|row| assert!(now.contains(row), "{row}")).count(), now.len());
        let pixel = rows.iter().find(|row| row.page == url("/pixel-1/")).unwrap();
        assert_eq!(reader.excerpt(pixel).unwrap().unwrap().marked, "<img src=/p.gif>");

        let incidents = store.incidents();
        let sums = incidents.iter().map(|it| (&*it.rule, it.pages, it.resolved_at.is_some()));
        let expected = [
            (HEAD.name(), 2, false),
            ("CANONICAL-TARGET-BROKEN", 1, false),
            (MISSING.name(), 1, false),
            ("CANONICAL-OTHER-PAGE", 1, false),
            (MISSING.name(), 1, true),
        ];
        assert_eq!(Vec::from_iter(sums), expected);
        assert_eq!(incidents[0].opened_at, pixel.first_seen);
        assert_eq!(incidents[4].examples, [url("/missing-1/")]);
        let redirect = reader.redirects(&Filter::default(), false, 9).unwrap().0.remove(0);
        assert_eq!((redirect.count, redirect.target_status), (2, Some(200)));
        assert_eq!(redirect.referrers[0].last_seen, redirect.last_seen);
        let (lost, total) = reader.not_found(&Filter::default(), &store.settings, 9).unwrap();
        assert_eq!((&lost[0].url, total), (&url("/removed/"), 3));
        pixel.last_seen.since(Timestamp::default()).as_secs()
    };
    let written_at = check();
    assert!(fs::read(&store.path).unwrap() == bytes, "reading must not change the file");

    store.at(written_at + 60, |_| {});
    check();
    store.page_at(written_at + 61, &blaming("/pixel-1/", "<img src=\"/p.gif\">"));
    assert_eq!((store.events(), store.incidents().len()), (Vec::new(), 5));
}

#[test]
fn a_migrated_culprit_that_is_now_spelled_otherwise_keeps_its_incident() {
    let store = Store::new();
    fs::write(&store.path, include_bytes!("format-1.db")).unwrap();
    let before = store.incidents().remove(0);
    let later = before.opened_at.since(Timestamp::default()).as_secs() + 60;
    for path in ["/pixel-1/", "/pixel-2/"] {
        store.page_at(later, &blaming(path, "<img src=\"/*.gif\">"));
    }
    let after = store.incidents();
    assert_eq!((store.events(), after.len()), (Vec::new(), 5));
    assert_eq!((after[0].opened_at, after[0].pages), (before.opened_at, 2));

    store.page_at(later, &blaming("/pixel-1/", "<div>"));
    assert_eq!(store.events(), ["Opened <div>"]);
}

#[test]
fn a_secret_that_was_stored_unmasked_is_hidden_and_its_finding_can_be_resolved() {
    let store = Store::new();
    store.page_at(1, &blaming("/confirm/7d1e90b4c2aa4f6e8b35", &url("/7d1e90b4c2aa4f6e8b35")));
    let shown = format!("{:?} {:?}", store.rows(State::Open), store.incidents());
    assert!(shown.contains("/confirm/***") && !shown.contains("7d1e"), "{shown}");
    let (masked, unmasked) = Unmasked::split(&url("/confirm/7d1e90b4c2aa4f6e8b35"));
    store.page_at(2, &PageReport { page: masked, unmasked, ..PageReport::default() });
    assert_eq!(store.open(), [""; 0]);
}

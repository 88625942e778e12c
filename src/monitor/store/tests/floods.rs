//! What a flood may push out of a batch or of the store, and what it may not.

use super::*;

const OTHER: &str = "https://other.test";

/// Adds one record of a site to a batch, and returns whether there was room.
type Record<'a> = &'a dyn Fn(&mut Batch, u64, &str) -> bool;

fn elsewhere(path: &str) -> PageReport {
    PageReport { page: format!("{OTHER}{path}"), ..page(path, &[]) }
}

#[test]
fn one_sites_flood_leaves_another_its_share_of_a_batch() {
    let sitemap =
        |site: &str| Sitemap { listed: "x".repeat(10_000), ..Sitemap::of(site, &page("/", &[])) };
    let records: [Record<'_>; 5] = [
        &|batch, n, site| batch.page(id(n), site, &page("/", &[HEAD])).is_ok(),
        &|batch, n, site| batch.answer(id(n), site, "/", 404, None).is_ok(),
        &|batch, n, site| batch.not_found(id(n), site, "/", 404, Asker::default()).is_ok(),
        &|batch, n, site| batch.redirect(n, site, &redirect("/", None), false).is_ok(),
        &|batch, n, site| batch.sitemap(id(n), sitemap(site)).is_ok(),
    ];
    for record in records {
        let mut batch = Batch::default();
        let mut fill = |ids: std::ops::Range<u64>, site| {
            ids.take_while(|&n| record(&mut batch, n, site)).count()
        };
        let (flood, share) = (fill(0..100_000, SITE), fill(100_000..200_000, OTHER));
        assert!(flood < 100_000 && (flood / 2..flood).contains(&share), "{flood} {share}");
    }
}

#[test]
fn one_sites_flood_leaves_another_its_share_of_the_store() {
    let store = Store { max_pages: 100, ..Store::new() };
    store.at(1, |batch| {
        for n in 0..70 {
            let report = elsewhere(&format!("/{n}"));
            let lost = format!("{OTHER}/lost-{n}");
            batch.page(id(n), OTHER, &report).unwrap();
            batch.not_found(id(n), OTHER, &lost, 404, Asker::default()).unwrap();
            batch.redirect(n, OTHER, &redirect(&lost, None), false).unwrap();
        }
    });
    store.at(2, |batch| {
        for n in (0..300).chain(0..300) {
            let report = page(&format!("/{n}"), &[HEAD]);
            let lost = url(&format!("/lost-{n}"));
            batch.page(id(n), SITE, &report).unwrap();
            batch.not_found(id(n), SITE, &lost, 404, Asker::default()).unwrap();
            batch.redirect(n, SITE, &redirect(&lost, None), false).unwrap();
        }
    });
    let reader = store.reader();
    for site in [SITE, OTHER] {
        let filter = Filter { sites: vec![site.into()], ..Filter::default() };
        let kept = (
            reader.pages_checked(&filter).unwrap(),
            reader.not_found(&filter, &store.settings, 1000).unwrap().1,
            reader.redirects(&filter, false, 1000).unwrap().0.len(),
        );
        assert_eq!(kept, (50, 50, 50), "{site}");
    }
}

#[test]
fn one_sites_sitemap_leaves_another_its_share_of_the_listings() {
    let mut store = Store { max_pages: 10, ..Store::new() };
    store.settings.policies.insert(OTHER.into(), store.policy().clone());
    for site in [SITE, OTHER] {
        let listed = (0..30).map(|n| format!("{site}/{n}\n")).collect();
        let sitemap = Sitemap {
            site: site.into(),
            url: format!("{site}/map.xml"),
            listed,
            is_whole: true,
            ..Sitemap::default()
        };
        store.at(1, |batch| batch.sitemap(id(1), sitemap).unwrap());
    }
    let sql = "SELECT count(*), sum(target LIKE '%other.test%') FROM listings";
    assert_eq!(
        store.reader().connection().query_row(sql, [], |row| row.try_into()).ok(),
        Some((15, 5))
    );
}

#[test]
fn every_fix_is_stored_however_far_the_writer_is_behind() {
    let store = Store { max_pages: 100_000, ..Store::new() };
    let paths = Vec::from_iter((0..4000).map(|n| format!("/{}{n}", "long-".repeat(200))));
    let recorder = store.recorder();
    for chunk in paths.chunks(500) {
        chunk.iter().for_each(|path| recorder.page(SITE, &page(path, &[HEAD])));
        recorder.flush().unwrap();
    }
    assert_eq!(store.open().len(), paths.len());

    let lock = Connection::open(&store.path).unwrap();
    lock.execute_batch("BEGIN EXCLUSIVE").unwrap();
    paths.iter().for_each(|path| recorder.page(SITE, &page(path, &[])));
    drop(lock);
    recorder.close();
    assert_eq!((store.open().len(), recorder.dropped()), (0, 0));
}

#[test]
fn the_kept_sizes_follow_additions_and_evictions() {
    let store = Store { max_pages: 100, ..Store::new() };
    store.at(1, |batch| batch.page(id(0), OTHER, &elsewhere("/")).unwrap());
    store.pages(&Vec::from_iter((0..150).map(|n| page(&format!("/{n}"), &[]))));
    let db = Connection::open(&store.path).unwrap();
    let links = "INSERT INTO alternates SELECT id, 'de', key, 0 FROM pages";
    db.execute_batch(&format!("PRAGMA foreign_keys = ON; {links}")).unwrap();
    db.execute("DELETE FROM pages WHERE id IN (SELECT max(id) FROM pages)", []).unwrap();
    let text = |sql: &str| db.query_row(sql, [], |row| row.get::<_, String>(0)).unwrap();
    assert_eq!(
        text("SELECT group_concat(list || site || rows) FROM sizes WHERE rows > 0"),
        text(
            "SELECT group_concat(line) FROM (SELECT 'alternates' || count(*) AS line FROM alternates
             UNION ALL SELECT 'pages' || site || count(*) FROM pages GROUP BY site)"
        )
    );
}

#[test]
fn an_edit_outdates_only_what_it_has_changed() {
    let changes = |old: &Settings, new: &Settings| {
        let mut outdated = Outdated::nothing();
        outdated.add_changes(old, new);
        let Outdated::Part { sites, has_new_ignores } = outdated else { unreachable!() };
        (Vec::from_iter(sites), has_new_ignores)
    };
    let (old, other) = (settings(""), settings("[[ignore]]\npaths = ['/a']"));
    let dismissed = Settings { ignores: other.ignores.clone(), ..old.clone() };
    assert_eq!(changes(&old, &old.clone()), (vec![], false));
    assert_eq!(changes(&old, &dismissed), (vec![], true));
    assert_eq!(changes(&dismissed, &other), (vec![SITE.to_owned()], false));
    assert_eq!(changes(&old, &Settings::default()), (vec![SITE.to_owned()], false));
}

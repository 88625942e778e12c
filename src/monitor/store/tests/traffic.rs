//! The lists of redirects and of URLs that are not found.

use super::*;

const GOOGLEBOT: &str = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)";

impl Store {
    pub(super) fn redirects(&self) -> Vec<RedirectRow> {
        self.reader().redirects(&Filter::default(), false, 1000).unwrap().0
    }

    pub(super) fn not_found(&self, agent: Option<&'static str>) -> Vec<NotFound> {
        let filter = Filter { agent, ..Filter::default() };
        self.reader().not_found(&filter, &self.settings, 1000).unwrap().0
    }

    fn miss(&self, recorder: &Recorder, path: &str, visitor: Visitor<'_>) {
        let answer = Answer {
            url: &url(path),
            status: 404,
            location: None,
            has_retry_after: false,
            visitor: Some(visitor),
        };
        recorder.answer(self.policy(), answer);
    }
}

#[test]
fn redirects_keep_their_counts_and_prefer_the_sites_own_referrers() {
    let store = Store::new();
    let (from, own, policy) = (url("/a"), "http://example.test/menu", store.policy());
    store.record(|recorder| {
        for n in 0..60 {
            let referrer = format!("{SITE}.other.test/{}", n % 30);
            recorder.redirect(policy, redirect(&from, Some(&referrer)));
        }
        recorder.redirect(policy, Redirect { dry_run: true, to: None, ..redirect(&from, None) });
    });
    store.record(|recorder| {
        recorder.redirect(policy, redirect(&from, Some(own)));
        (0..300).for_each(|n| recorder.redirect(policy, redirect(&url(&format!("/{n}")), None)));
    });
    let rows = store.redirects();
    assert_eq!((rows.len(), rows[0].count, rows[0].referrers.len()), (100, 61, 31));
    let [first, second, ..] = &rows[0].referrers[..] else { panic!() };
    assert_eq!((&*first.url, first.internal, second.internal), (own, true, false));
    assert!(first.last_seen > second.last_seen);
}

#[test]
fn a_newcomer_with_steady_hits_enters_a_full_list() {
    let store = Store::new();
    let hit = |batch: &mut Batch, id, from: &str, referrer: &str| {
        batch.redirect(id, SITE, &redirect(from, Some(referrer)), false).map(drop).unwrap();
    };
    store.at(1, |batch| (0..500).for_each(|n| hit(batch, n % 100, &format!("/{}", n % 100), "")));
    store.at(1, |batch| {
        (0..5 * MAX_REFERRERS)
            .for_each(|n| hit(batch, 0, "/0", &format!("old-{}", n % MAX_REFERRERS)))
    });
    for second in 2..10 {
        store.at(second, |batch| {
            hit(batch, 0, "/0", "new");
            hit(batch, 1, "/new", "");
        });
    }
    let rows = store.redirects();
    assert_eq!((rows.len(), &*rows[1].from, rows[1].count), (100, "/new", 8));
    assert_eq!((&*rows[0].referrers[0].url, rows[0].referrers[0].count), ("new", 8));
    assert_eq!([0, 1, 2].map(|at| rows[at].at_least), [false, false, false]);
    assert!(store.reader().has_lost("redirects", &Filter::default()).unwrap());
}

#[test]
fn a_count_is_right_or_says_that_it_may_be_low() {
    let (store, mut sent) = (Store::new(), std::collections::HashMap::<String, u64>::new());
    let mut send = |batch: &mut Batch, n: u64, referrer: &str| {
        let from = format!("/{n}");
        batch.redirect(n, SITE, &redirect(&from, Some(referrer)), false).unwrap();
        [from, referrer.to_owned()].into_iter().for_each(|it| *sent.entry(it).or_default() += 1);
    };
    store.at(1, |batch| (0..60).for_each(|n| send(batch, 0, &format!("site-{}", n % 30))));
    let exact = store.redirects().remove(0);
    assert!(exact.referrers.iter().all(|it| (it.count, it.at_least) == (2, false)));
    assert!(!store.reader().has_lost("redirects", &Filter::default()).unwrap());

    for second in 2..8 {
        store.at(second, |batch| {
            (0..300).for_each(|n| send(batch, 0, &format!("site-{}", (n + second * 37) % 130)));
            (0..150).for_each(|n| send(batch, 1 + (n + second * 50) % 200, ""));
        });
    }
    let rows = store.redirects();
    let urls = Vec::from_iter(rows.iter().map(|it| (&it.from, it.count, it.at_least)));
    let referrers =
        Vec::from_iter(rows[0].referrers.iter().map(|it| (&it.url, it.count, it.at_least)));
    for list in [urls, referrers] {
        assert!(list.iter().any(|(url, count, _)| *count < sent[*url]));
        for (url, count, at_least) in list {
            assert!(count == sent[url] || (at_least && count < sent[url]), "{url}");
        }
    }
    assert!(!rows[0].at_least);
}

#[test]
fn a_redirect_has_the_status_that_most_of_its_requests_get() {
    let cases: [(&[u16], u16); 3] =
        [(&[301, 301, 308], 301), (&[308, 301], 301), (&[308, 308, 301], 308)];
    for (statuses, usual) in cases {
        for per_batch in [1, 3] {
            let store = Store::new();
            for batch in statuses.chunks(per_batch) {
                let sent = |&status: &u16| Redirect {
                    status,
                    is_get: status == 301,
                    ..redirect("/a", None)
                };
                store.record(|it| {
                    batch.iter().for_each(|status| it.redirect(store.policy(), sent(status)))
                });
            }
            let [row] = &store.redirects()[..] else { panic!("not one row") };
            assert_eq!((row.status, row.count), (usual, statuses.len() as u64), "{statuses:?}");
        }
    }
}

#[test]
fn click_ids_do_not_make_rows() {
    for (keys, expected) in [("", "/promo"), ("query.remove = ['fbclid']", "/promo?fbclid=*")] {
        let store = Store { settings: settings(keys), ..Store::new() };
        store.record(|recorder| {
            for n in 0..300 {
                recorder
                    .redirect(store.policy(), redirect(&url(&format!("/promo?fbclid={n}")), None));
                store.miss(recorder, &format!("/lost?fbclid={n}"), Visitor::default());
            }
        });
        let ([redirect], [lost]) = (&store.redirects()[..], &store.not_found(None)[..]) else {
            panic!()
        };
        assert_eq!((&redirect.from, redirect.count), (&url(expected), 300));
        assert_eq!((&lost.url, lost.count), (&url("/lost"), 300));
    }
}

#[test]
fn the_origins_own_redirects_are_listed_with_their_targets_status() {
    let store = Store::new();
    store.answer("/old", 301, Some("/new.pdf"));
    store.answer("/cart", 302, Some("/login"));
    let [row] = &store.redirects()[..] else { panic!("not one row") };
    assert_eq!(
        (&*row.reason, &row.to, row.target_status),
        ("origin", &Some(url("/new.pdf")), None)
    );
    for status in [200, 404] {
        store.answer("/new.pdf", status, None);
        assert_eq!(store.redirects()[0].target_status, Some(status));
    }
}

#[test]
fn successes_are_wanted_only_where_they_could_change_something() {
    let store = Store::new();
    store.record(|it| it.finding(SITE, &url("/login"), Finding::new(LOOP, "loops")));
    store.answer("/lost?a=1", 404, None);
    let recorder = store.recorder();
    recorder.flush().unwrap();
    let wanted = ["/login", "/lost", "/other"].map(|path| recorder.wants_answer(200, path));
    assert_eq!(wanted, [true, true, false]);
    assert_eq!([404, 429].map(|status| recorder.wants_answer(status, "/other")), [true, false]);
}

#[test]
fn what_matters_comes_first_and_outlasts_a_scanner() {
    let store = Store::new();
    store.pages(&[page("/was-a-page/", &[]), page("/hello-world/", &[])]);
    let (menu, nobody) = (url("/menu"), Visitor::default());
    store.record(|recorder| {
        store.miss(
            recorder,
            "/2019/hello-world.html",
            Visitor { user_agent: Some(GOOGLEBOT), ..nobody },
        );
        store.miss(recorder, "/linked", Visitor { referrer: Some(&menu), ..nobody });
        store.miss(recorder, "/was-a-page/", nobody);
    });
    store.record(|recorder| {
        for n in 0..3000 {
            let path = format!("/{}.php", n % 1500);
            store.miss(recorder, &path, Visitor { referrer: Some(&url(&path)), ..nobody });
        }
    });
    let rows = store.not_found(None);
    let first = ["/was-a-page/", "/linked", "/2019/hello-world.html"].map(url);
    assert_eq!((rows.len(), [0, 1, 2].map(|at| rows[at].url.clone())), (100, first));
    assert!(rows[1].referrers[0].internal && rows[3].reasons().is_empty());
    let [asked] = &store.not_found(Some("googlebot"))[..] else { panic!("not one row") };
    assert_eq!((asked.agents["googlebot"], &asked.suggestion), (1, &Some(url("/hello-world/"))));
}

#[test]
fn a_url_leaves_the_list_when_it_answers_again() {
    let store = Store::new();
    ["/page", "/file.pdf", "/moved", "/failing"]
        .iter()
        .for_each(|path| store.answer(path, 404, None));
    store.pages(&[page("/page", &[])]);
    store.answer("/file.pdf", 200, None);
    store.answer("/moved", 301, Some("/page"));
    store.answer("/failing", 503, None);
    assert_eq!(
        Vec::from_iter(store.not_found(None).into_iter().map(|it| it.url)),
        [url("/failing")]
    );
}

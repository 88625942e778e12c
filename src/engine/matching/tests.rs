use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::words::{fold, hash};
use super::*;

/// Text that no other seed shares a phrase with, in the given letters.
fn prose(seed: u32, words: u32, letters: &str, space: &str) -> String {
    let letters: Vec<_> = letters.chars().collect();
    let letter = |word, at| letters[hash([seed, word, at].into_iter()) as usize % letters.len()];
    let word = |word| (0..5).map(|at| letter(word, at)).collect::<String>();
    (0..words).map(word).collect::<Vec<_>>().join(space)
}

fn text(seed: u32, words: u32) -> String {
    prose(seed, words, "abcdefghiklmnoprstu", " ")
}

fn paths(urls: &str) -> Vec<Page> {
    urls.split_whitespace().map(|url| Page::new(url, "", "")).collect()
}

fn migrate(old: Vec<Page>, new: Vec<Page>) -> Migration {
    Migration::new(old, new, || {})
}

/// Each old page's target, if that is sure.
fn sure(migration: &Migration) -> Vec<Option<&str>> {
    let all = migration.matches.iter();
    all.map(|it| it.to.filter(|_| it.is_sure).map(|to| migration.new[to].url())).collect()
}

fn rows(old: &str, new: &str) -> Vec<String> {
    let map = migrate(paths(old), paths(new)).map().unwrap();
    map.rows.iter().chain(map.patterns.iter().map(|it| &it.0)).map(|it| it.join(",")).collect()
}

/// The template with each of six slugs in place of `@`.
fn six(template: &str) -> String {
    let slugs = ["apple", "birch", "cedar", "daisy", "elder", "ni%C3%B1o"];
    slugs.map(|slug| template.replace('@', slug) + " ").concat()
}

#[test]
fn words_are_folded_in_any_script() {
    for (text, folded) in [
        ("Über-Größe, ŁÓDŹ!", "uber grosse lodz"),
        ("u\u{308}ber", "uber"),
        ("Новости дня", "новости дня"),
        ("ＡＢＣ会社", "abc 会 社"),
        ("…", ""),
    ] {
        assert_eq!(fold(text), folded);
    }
}

#[test]
fn every_page_that_kept_its_title_or_its_text_is_found_and_no_deleted_one() {
    let scripts = [
        ("abcdefghiklmnoprstu", " "),
        ("абвгдежзиклмнопрсту", " "),
        ("的一是在不了有和人这中大为上个国我以要他时来用们生到作地于出就分对成会可主发年动", ""),
    ];
    for (letters, space) in scripts {
        let say = |seed, words| prose(seed, words, letters, space);
        let page = |url: String, site: u32, title, body| {
            let title = format!("{} | {}", say(title, 3), say(site, 2));
            Page::new(url, &title, &[say(site, 150), say(body, 60), say(site + 1, 80)].join(" "))
        };
        let old = (0..50).map(|n| page(format!("/old/{}.html", text(n, 1)), 900, n, 100 + n));
        let url = |n| format!("/{}/{}/", ["old", "a", "b"][n as usize % 7 % 3], text(200 + n, 1));
        // A third keeps only its title, and a third only its text. The last six are other pages.
        let new = (0..50).map(|n| {
            let (title, body) = (n % 3 == 1 || n >= 44, n % 3 == 2 || n >= 44);
            page(url(n), 950, n + 300 * u32::from(title), 100 + n + 400 * u32::from(body))
        });
        let migration = migrate(old.collect(), new.collect());
        let expected: Vec<_> = (0..50).map(|n| (n < 44).then(|| url(n))).collect();
        assert_eq!(sure(&migration), Vec::from_iter(expected.iter().map(Option::as_deref)));
    }
}

#[test]
fn merged_pages_all_match_the_page_that_took_them_in() {
    let old = (0..3).map(|n| Page::new(format!("/part-{n}"), "", &text(n, 50)));
    let whole = [text(0, 50), text(1, 50), text(2, 50)].join(" ");
    let new = vec![Page::new("/other", "", &text(9, 50)), Page::new("/guide", "", &whole)];
    assert_eq!(sure(&migrate(old.collect(), new)), [Some("/guide"); 3]);
}

#[test]
fn a_deleted_page_is_not_sent_to_its_lookalike() {
    let shirt =
        |url, colour| Page::new(url, colour, &format!("{} {colour} {}", text(1, 40), text(2, 40)));
    let others = || (10..20).map(|n| Page::new(format!("/{n}"), "", &text(n, 50)));
    let old = [shirt("/p1", "red"), shirt("/p2", "blue")].into_iter().chain(others());
    let new = [shirt("/shirt", "red")].into_iter().chain(others());
    assert_eq!(sure(&migrate(old.collect(), new.collect()))[..2], [Some("/shirt"), None]);
}

#[test]
fn urls_alone_are_sure_only_where_the_slug_leaves_no_doubt() {
    let new = "/uber-uns/ /en/contact/ /es/contact/ /report-2024/ /会社概要/ /team/ /kept/ /doc/ /";
    for (old, expected) in [
        ("/%C3%9Cber_uns.php", Some("/uber-uns/")),
        ("/a/%E4%BC%9A%E7%A4%BE%E6%A6%82%E8%A6%81.html", Some("/会社概要/")),
        ("https://old.test/kept/", Some("/kept/")),
        ("/Team/index.html", Some("/team/")),
        ("/index.php", Some("/")),
        ("/contact", None),
        ("/report-2023/", None),
        ("/doc.pdf", None),
    ] {
        assert_eq!(sure(&migrate(paths(old), paths(new))), [expected], "{old}");
    }
    assert_eq!(migrate(paths("/zzz"), paths(new)).matches[0].to, None);
}

#[test]
fn a_folder_that_moved_settles_a_slug_that_is_in_two() {
    let old = six("/docs/@") + "/docs/setup";
    let migration =
        migrate(paths(&old), paths(&("/shop/setup ".to_owned() + &six("/help/@") + "/help/setup")));
    assert_eq!(sure(&migration)[6], Some("/help/setup"));
}

#[test]
fn a_plain_slug_in_another_section_may_be_another_page() {
    let new = "/shop/overview /docs/setup /blog/first-post /press/blog";
    let migration = migrate(paths("/docs/overview /blog"), paths(new));
    assert_eq!(sure(&migration), [None, None]);
    assert_eq!(migration.matches[0].to, Some(0));
}

#[test]
fn a_pattern_replaces_many_rows() {
    for (old, new, pattern) in [
        ("/blog/@/", "/news/@/", "/blog/*,/news/*"),
        ("/@.html", "/@/", "/{slug}.html,/{slug}/"),
        ("/2019/05/@.html", "/posts/@/", r"^/\d+/\d+/([^/]*[^/\d][^/]*)\.html/?$,/posts/${1}/"),
    ] {
        assert_eq!(rows(&six(old), &six(new)), [pattern]);
    }
}

#[test]
fn no_pattern_catches_a_live_or_an_undecided_page() {
    let (old, new) = (six("/blog/@/"), six("/news/@/"));
    for (more_old, more_new) in [("", "/blog/zzz/"), ("", "/Blog/zzz"), ("/blog/qqq/", "")] {
        let rows = rows(&(old.clone() + more_old), &(new.clone() + more_new));
        assert!(rows.len() == 6 && rows[0] == "/blog/apple/,/news/apple/", "{rows:?}");
    }
    assert_eq!(rows(&old, &(new + "/blog/")), ["/blog/{slug}/,/news/{slug}/"]);
    assert_eq!(rows(&six("/@/"), &six("/news/@/")).len(), 6);
}

#[test]
fn no_row_hides_a_live_page_or_reads_as_a_pattern() {
    assert_eq!(rows("/a/shop /a/team", "/shop /team /a/shop?page=2"), ["/a/team,/team"]);
    assert_eq!(rows("/a/{team}", "/team"), ["/a/%7Bteam%7D,/team"]);
}

#[test]
fn a_typo_gets_the_same_suggestion_among_few_pages_and_among_many() {
    let url = |n| format!("/how-to-{}-at-home/", prose(n, 2, "abcdefghiklmnoprstu", "-"));
    for count in [10, 5000] {
        let index = Index::new((0..count).map(|n| Page::new(url(n), "", "")).collect());
        let meant = url(7);
        for at in 1..meant.len() - 2 {
            let (mut dropped, mut swapped) = (meant.clone(), meant.clone().into_bytes());
            dropped.remove(at);
            swapped.swap(at, at + 1);
            for typo in [dropped, String::from_utf8(swapped).unwrap()] {
                assert_eq!(index.suggest(&typo, ""), Some(meant.as_str()), "{typo}");
            }
        }
        assert_eq!(index.suggest(&url(9999), ""), None);
    }
}

#[test]
fn a_remembered_title_finds_a_renamed_page() {
    let page = |url, title| Page::new(url, &format!("{title} – Acme"), "");
    let index = Index::new(vec![
        page("/plans/", "Pricing"),
        page("/pricing-for-agencies/", "For agencies"),
    ]);
    assert_eq!(index.suggest("/prices-old/", "Pricing – Acme"), Some("/plans/"));
    assert_eq!(index.suggest("/prices-old/", ""), None);
}

#[test]
fn content_is_the_title_and_the_main_text() {
    for (html, title, text) in [
        (
            "<title>A &amp; B</title><nav>Menu</nav><p>One<p>two <script>x</script><footer>©",
            "A & B",
            "One two",
        ),
        (
            "<svg><title>Icon</title></svg><header><h1>Hi</h1></header>Out<main>In<i hidden>x</i></main>",
            "Hi",
            "In",
        ),
        ("<aside>Side</aside><article><header>By Ana</header>Story</article>", "", "By Ana Story"),
        ("", "", ""),
    ] {
        assert_eq!(Content::of(html), Content { title: title.into(), text: text.into() });
    }
}

#[test]
fn a_fingerprint_is_small_and_tells_how_alike_texts_are() {
    let whole = Fingerprint::of(&text(1, 1000));
    let similarity = |other: &str| whole.similarity(&Fingerprint::of(other));
    assert_eq!(similarity(&text(1, 1000).to_uppercase()), 1.0);
    assert!((0.35..0.65).contains(&similarity(&text(1, 500))));
    assert_eq!([similarity(&text(2, 1000)), similarity("")], [0.0; 2]);
    assert_eq!(whole.to_bytes().len(), 256);
    assert_eq!(Fingerprint::from_bytes(&whole.to_bytes()), whole);
    // Stored fingerprints must keep their meaning.
    assert_eq!(Fingerprint::of("Hello, wide world").to_bytes(), [214, 72, 68, 68]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_map_moves_every_sure_page_and_no_live_one(
        old in prop::collection::vec("(/(a|B|12|ñ)){0,2}/[c-j*{$]{1}(/|\\.html|\\?x=1)?", 1..60),
        new in prop::collection::vec("(/(a|k|12)){0,2}/[c-j]{1}(/|\\?x=1)?", 1..12),
    ) {
        let migration = migrate(paths(&old.join(" ")), paths(&new.join(" ")));
        let map = migration.map().unwrap();
        let rows = map.rows.iter().chain(map.patterns.iter().map(|it| &it.0));
        let site = crate::Policy::from_toml("site.url = 'https://a.test'").unwrap();
        let site = site.with_map("map", rows.map(|[from, to]| crate::MapRow::new(from, to))).unwrap();
        let ask = |path: &str| {
            let decision = site.decide(&http::Method::GET, &format!("https://a.test{path}"));
            decision.location().map(|it| it["https://a.test".len()..].to_owned())
        };
        for url in &new {
            prop_assert_eq!(ask(url), None);
        }
        for [from, to] in map.rows.iter().filter(|it| it[0].is_ascii()) {
            prop_assert_eq!(ask(from), Some(to.clone()));
        }
    }
}

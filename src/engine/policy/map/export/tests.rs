//! Real Apache and nginx run their exports in `tests/e2e/test_export.py`.

use http::Method;

use super::MissingPages::{Assumed, Checked};
use super::{System, export};
use crate::engine::policy::map::file as map_file;
use crate::engine::policy::map::file::foreign::{Tool, own};
use crate::engine::policy::map::import::{self, Format};
use crate::engine::policy::{MapBuilder, Policy, RowCells, RowOptions, Target, When};

const SITE: &str = "https://www.example.test";
const ROWS: &str = r#"from,to,status,when,query,match
/old,/new/
/año del niño,/year/#top
"/a,b(c)$""",/punctuation/?a=$x
/item.php?id=7&q=a+b,/product/
/first,/old,302
/gone,,410
/blog/keep,-
/blog/*,/news/*
/{year:digits}/{slug}.html,/{slug}/
/shop/{kind}/{name},/store/{name}/{kind}/
^/p/(?<id>\d+)$,/?p=${id}&cost=$$
/lost/*,/,302,missing
"#;
const URLS: &str = "/old /old/?x=%7E /a%C3%B1o%20del%20ni%C3%B1o?a /a,b(c)$%22 /item.php?q=a%20b&id=7 \
    /item.php?x=1&id=7&y=2&q=a+b /item.php?id=7 /first /gone /blog/keep /blog /blog/ /blog/a/b?c \
    /2019/hello.html /x/hello.html /shop/hats/red /p/7 /p/7/ /p/7?a=b /lost/a /ordinary \
    /blog/.well-known/a";

fn policy(keys: &str, rows: &str) -> Policy {
    let policy = Policy::from_toml(&format!("[site]\nurl = '{SITE}'\n{keys}")).unwrap();
    let mut builder = MapBuilder::new(&policy);
    builder.start_file("map");
    map_file::read(rows.as_bytes(), &mut builder).unwrap();
    let (policy, problems) = builder.finish();
    assert!(problems.iter().all(|it| !it.is_error), "{rows}{problems:?}");
    policy
}

/// The lines that are no comments, and the losses.
fn exported(keys: &str, rows: &str, system: System) -> (Vec<String>, Vec<String>) {
    let (text, losses) = export(&policy(keys, rows), &[], Checked, system);
    let lines = text.lines().filter(|it| !it.starts_with('#')).map(|it| it.replace(SITE, "@"));
    (lines.collect(), losses.iter().map(ToString::to_string).collect())
}

fn places(losses: &[String]) -> Vec<String> {
    losses.iter().map(|it| Vec::from_iter(it.split(": ").take(2)).join(" ")).collect()
}

fn answers(policy: &Policy) -> Vec<String> {
    let answer = |path: &str| {
        let url = [SITE, path].concat();
        let (now, later) =
            (policy.decide(&Method::GET, &url), policy.if_missing(Target::parse(&url).unwrap()));
        format!(
            "{path} {:?} {:?} {:?}",
            now.status(),
            now.location(),
            later.map(|it| (it.status, it.location))
        )
    };
    URLS.split_whitespace().map(answer).collect()
}

fn table(rows: &[RowCells]) -> String {
    let mut table = Vec::new();
    import::write_csv(rows, &mut table).unwrap();
    String::from_utf8(table).unwrap()
}

#[test]
fn an_unchanged_block_reads_back_as_the_same_map() {
    let original = policy("", ROWS);
    for system in [System::Htaccess, System::NginxHttp, System::Netlify] {
        let (text, _) = export(&original, &[], Checked, system);
        let (rows, rest) =
            own::split(&format!("before\n{text}\nafter").replace('\n', "\r\n  ")).unwrap();
        assert_eq!(answers(&policy("", &table(&rows))), answers(&original), "{system:?}");
        assert_eq!(Vec::from_iter(rest.split_whitespace()), ["before", "after"]);
        assert!(own::split(&text.replace("302", "301")).is_none());
    }
}

#[test]
fn the_plugins_file_imports_to_the_same_answers() {
    let original = policy("", ROWS);
    let (text, losses) = export(&original, &[], Checked, System::Redirection);
    assert_eq!(
        places(&Vec::from_iter(losses.iter().map(ToString::to_string))),
        ["site.url not exported", "map:4 partly exported", "map:12 partly exported"]
    );
    let (rows, notes) =
        import::convert("f", &text, Format::Export(Tool::of(&text).unwrap())).unwrap();
    assert!(notes.is_empty(), "{notes:?}");
    let escaped = policy("", &ROWS.replace("=$x", "=%24x").replace("=$$", "=%24"));
    assert_eq!(answers(&policy("", &table(&rows))), answers(&escaped), "{}", table(&rows));
}

#[test]
fn netlify() {
    let (lines, losses) =
        exported("aliases = ['example.test', '*.old.test']", ROWS, System::Netlify);
    let expected = [
        "/item.php id=7 q=a+b @/product/ 301!",
        "/old @/new/ 301!",
        "/a%C3%B1o%20del%20ni%C3%B1o @/year/#top 301!",
        "/a,b(c)$%22 @/punctuation/?a=$x 301!",
        "/first @/new/ 302!",
        "/gone /404.html 410!",
        "/blog/keep /blog/keep 200",
        "/blog/* @/news/:splat 301!",
        "/shop/:part1/:part2 @/store/:part2/:part1/ 301!",
        "http://www.example.test/* @/:splat 301!",
        "http://example.test/* @/:splat 301!",
        "https://example.test/* @/:splat 301!",
        "/lost/* @/ 302",
    ];
    assert_eq!(lines, expected);
    let named = [
        "site.aliases not exported",
        "map:4 partly exported",
        "map:5 partly exported",
        "map:10 not exported",
        "map:12 not exported",
    ];
    assert_eq!(places(&losses), named);
}

#[test]
fn cloudflare() {
    let rows = "/a,/b/\n\"/c,d\",/e?f,302\n/blog/*,/news/*\n/shop/*,/shop/\n/gone,,410\n/p?id=1,/q\n/{x}/y,/z";
    let (lines, losses) = exported("[path]\nmerge_slashes = true", rows, System::Cloudflare);
    let expected = [
        "www.example.test/a,@/b/,301,TRUE,FALSE,FALSE,FALSE",
        "www.example.test/a/,@/b/,301,TRUE,FALSE,FALSE,FALSE",
        "\"www.example.test/c,d\",@/e?f,302,FALSE,FALSE,FALSE,FALSE",
        "\"www.example.test/c,d/\",@/e?f,302,FALSE,FALSE,FALSE,FALSE",
        "www.example.test/blog,@/news,301,TRUE,FALSE,FALSE,FALSE",
        "www.example.test/shop,@/shop/,301,TRUE,FALSE,FALSE,FALSE",
        "www.example.test/blog/,@/news/,301,TRUE,FALSE,TRUE,TRUE",
        "http://www.example.test/,@/,301,TRUE,FALSE,TRUE,TRUE",
    ];
    assert_eq!(lines, expected);
    let lost = ["map:4", "map:5", "map:6", "map:7"].map(|it| format!("{it} not exported"));
    assert_eq!(places(&losses)[..2], ["path.merge_slashes not exported", "map:2 partly exported"]);
    assert_eq!(places(&losses)[2..], lost);
}

#[test]
fn cloudflare_gets_no_alias_that_would_loop() {
    let (lines, losses) =
        exported("aliases = ['*.example.test', '*.old.test']", "/a,/b", System::Cloudflare);
    assert!(lines.contains(&"old.test/,@/,301,TRUE,TRUE,TRUE,TRUE".to_owned()), "{lines:?}");
    assert!(
        !lines.iter().any(|it| it.starts_with("example.test"))
            && losses[0].contains("*.example.test")
    );
}

#[test]
fn extra_rows_follow_the_maps() {
    let options = RowOptions { when: When::Missing, ..RowOptions::default() };
    let row = RowCells { line: 3, from: "/was".into(), to: "/old".into(), status: None, options };
    let (policy, extra) = (policy("", "/old,/new"), [("learned".into(), row)]);
    let (text, _) = export(&policy, &extra, Checked, System::Netlify);
    assert!(text.contains(&format!("\n/was {SITE}/new 301\n")), "{text}");
    let (_, losses) = export(&policy, &extra, Checked, System::Htaccess);
    assert!(losses[0].to_string().starts_with("learned:3: not exported: /was: "), "{losses:?}");
    let (text, losses) = export(&policy, &extra, Assumed, System::Htaccess);
    assert!(
        losses.is_empty() && text.contains(&format!("\"^was/?$\" {SITE}/new [R=301,")),
        "{text}"
    );
}

#[test]
fn a_row_that_a_server_cannot_take_is_named() {
    let long = format!("/{},/b", "é".repeat(2000));
    let groups = "^/(a)(b)(c)(d)(e)(f)(g)(h)(i)(j)$,/${1}${2}${3}${4}${5}${6}${7}${8}${9}${10}/x";
    for row in [&*long, groups, r"^/a/\p{Han}+$,/b", "^/a$|b$,/c"] {
        for system in [System::Htaccess, System::NginxHttp] {
            let (lines, losses) = exported("", row, system);
            assert_eq!(places(&losses), ["map:1 not exported"], "{row}");
            assert!(lines.iter().all(|it| it.len() < 4000));
        }
    }
}

#[test]
fn a_system_without_303_gets_302_and_the_row_is_named() {
    for (system, written) in [(System::Netlify, "@/b/ 302!"), (System::Cloudflare, "@/b/,302,")] {
        let (lines, losses) = exported("", "/a,/b/,303", system);
        assert!(lines[0].contains(written), "{lines:?}");
        assert_eq!(places(&losses), ["map:1 partly exported"]);
    }
}

//! `match` on every kind of input.

use std::fs;
use std::path::Path;

use crate::support::site::{clean, configured, links, not_found, run};
use crate::support::{Origin, Proxy, Run, reply};

const MAP: &str = "from,to\n/p1.html,/about/\n/p2.html,/prices/\n";
const NEW: &str = "url,title\n/about/,Über uns\n/prices/,Preise\n/kept/,Bleibt\n";

fn matched(files: &[(&str, &str)], arguments: &str) -> Run {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| save(folder.path(), name, text));
    run(folder.path(), &format!("match {arguments}"))
}

fn save(folder: &Path, name: &str, text: &str) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn html(title: &str, body: &str) -> String {
    format!("<!doctype html><meta charset=utf-8><title>{title}</title><body>{body}")
}

#[test]
fn every_kind_of_file_gives_the_same_map() {
    let frog = "\u{FEFF}\"Internal - All\"\r\n\"Address\",\"Content Type\",\"Status Code\",\"Title 1\"\r\n\
        \"https://old.test/p1.html\",\"text/html\",\"200\",\"Über uns\"\r\n\
        \"https://old.test/a.png\",\"image/png\",\"200\",\"\"\r\n\
        \"https://old.test/p2.html\",\"text/html\",\"200\",\"Preise\"\r\n";
    let (first, second) = (
        r#"{"url":"/p1.html","title":"Über uns"}"#,
        r#"{"URL":"/p2.html","Title":"Preise","text":null}"#,
    );
    let (lines, array) = (format!("{first}\n\n{second}"), format!("[{first},\n{second}]"));
    let pages = [html("&Uuml;ber uns", ""), html("Preise", ""), html("Bleibt", "")];
    for old in [
        &[("old", frog)][..],
        &[("old", "Title;URL\nÜber uns;/p1.html\nPreise;/p2.html\nBleibt;/kept/")],
        &[("old", &lines)],
        &[("old", &array)],
        &[
            ("old/p1.html", &pages[0]),
            ("old/p2.html", &pages[1]),
            ("old/kept/index.html", &pages[2]),
        ],
    ] {
        let run = matched(&[old, &[("new.csv", NEW)]].concat(), "old new.csv");
        assert_eq!((run.stdout.as_str(), run.code), (MAP, 0), "{old:?}: {}", run.stderr);
    }
}

#[test]
fn json_has_each_old_url_as_it_was_given() {
    let sitemap = "<urlset><url><loc>https://old.test/a/Über-uns.html</loc></url>\
        <url><loc>https://old.test/kept/</loc></url><url><loc>https://old.test/zzz</loc></url></urlset>";
    let files = [("old.xml", sitemap), ("new.txt", "/%C3%BCber-uns/\n/kept/\n")];
    let rows = matched(&files, "old.xml new.txt --format json").json();
    let line = |it: &serde_json::Value| {
        format!("{} {} {} {}", it["from"], it["to"], it["sure"], it["why"])
    };
    let expected = [
        r#""https://old.test/a/Über-uns.html" "/%C3%BCber-uns/" true "same slug""#,
        r#""https://old.test/kept/" "/kept/" true "still exists""#,
        r#""https://old.test/zzz" null false "nothing similar""#,
    ];
    assert_eq!(Vec::from_iter(rows.iter().map(line)), expected);
    assert!(rows[0]["score"].as_f64().unwrap() > 0.9 && rows[0]["others"].is_array());
}

#[test]
fn the_map_passes_check_also_once_a_guess_is_picked() {
    let each =
        |folder: &str| ["a", "b", "c", "d", "e"].map(|it| format!("/{folder}/{it}\n")).concat();
    let (old, new) = (
        each("blog") + "/x,y.html\n/contact\n",
        each("news") + "/x,y/\n/en/contact\n/es/contact\n",
    );
    let map = matched(&[("old", &old), ("new", &new)], "old new").stdout;
    assert!(
        map.contains("\n/blog/*,/news/*\n") && map.contains("\n#/contact,/en/contact\n"),
        "{map}"
    );
    let folder = configured(&Origin::ok(), "redirect.maps = ['moves.csv']");
    save(folder.path(), "moves.csv", &map.replace("#/contact,/en", "/contact,/en"));
    let check = run(folder.path(), "check");
    assert!(check.code == 0 && !check.stderr.contains("moves.csv"), "{}", check.stderr);
    for (from, to) in [("/blog/c", "/news/c"), ("/x,y.html", "/x,y/"), ("/contact", "/en/contact")]
    {
        let decision = run(folder.path(), &format!("explain --format json {from}")).json();
        assert!(decision[0]["location"].as_str().unwrap().ends_with(to), "{decision:?}");
    }
}

#[test]
fn a_site_is_crawled_by_its_links_and_its_sitemap() {
    let origin = Origin::new(|request| {
        let page = |title, body: &str| reply(200, "content-type: text/html", html(title, body));
        let site = format!("http://{}", request.field("host").unwrap());
        match request.target() {
            "/" => page("Start", &links("/p1.html")),
            "/p1.html" => page("Über uns", ""),
            "/p2.html" => page("Preise", ""),
            "/sitemap.xml" => {
                reply(200, "", format!("<urlset><url><loc>{site}/p2.html</loc></url></urlset>"))
            }
            _ => not_found(),
        }
    });
    let (site, new) = (origin.url(), format!("{NEW}/,Start\n"));
    let list = format!("{site}/p1.html\n{site}/p2.html");
    let rows = |old: &str| {
        let run = matched(&[("new.csv", &new), ("list", &list)], &format!("{old} new.csv"));
        assert_eq!(run.code, 0, "{}", run.stderr);
        let mut rows =
            Vec::from_iter(run.stdout.lines().filter(|it| it.starts_with('/')).map(str::to_owned));
        rows.sort();
        rows
    };
    assert!(rows("list").is_empty() && origin.requests().is_empty());
    let both = ["/p1.html,/about/", "/p2.html,/prices/"];
    assert_eq!(rows(&site), both);
    assert_eq!(rows("--fetch list"), both);
    assert_eq!(rows(&format!("{site}/sitemap.xml")), both[1..]);
}

#[test]
fn a_findings_database_is_a_side() {
    let origin = Origin::new(|request| clean(request.target(), ""));
    let mut proxy = Proxy::start(&origin, "findings.database = 'canonry.db'");
    proxy.get("/2019/about.html");
    proxy.stop();
    save(proxy.folder(), "new.csv", NEW);
    let run = run(proxy.folder(), "match canonry.db new.csv");
    assert_eq!(run.stdout, "from,to\n/2019/about.html,/about/\n", "{}", run.stderr);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let closed = Origin::raw(|_| Ok(()));
    for (old, text, cause) in [
        ("old", "", "it is empty"),
        ("old", "name,title\nhome,Start", "a table needs a column"),
        ("old", r#"{"title":"Start"}"#, "line 1: it has no `url`"),
        ("old", "<urlset></urlset>", "it has no pages"),
        ("old", "PK\x03\x04", "save it as CSV"),
        ("missing", "", "cannot read missing"),
        (".", "", "no .html or .htm files"),
        (&closed.url(), "", "cannot read http://"),
    ] {
        let run = matched(&[("old", text), ("new.csv", NEW)], &format!("{old} new.csv"));
        assert!(
            run.code == 2 && run.stdout.is_empty() && run.stderr.contains(cause),
            "{}",
            run.stderr
        );
    }
    let run = matched(&[("old", "/about.html\nnonsense\n"), ("new.csv", NEW)], "old new.csv");
    assert!(run.code == 1 && run.stdout.contains("/about/") && run.stderr.contains("line 2"));
}

use http::Method;

use super::Tool;
use crate::engine::policy::map::file as map_file;
use crate::engine::policy::{MapBuilder, Policy, Target};

const SITE: &str = "https://www.example.test";

/// Each answer is the status unless 301, and the target. After `missing` it holds only for a page
/// that the origin lacks. `named` lists the lines that draw a warning.
#[track_caller]
fn assert_export(tool: Tool, file: &str, named: &[usize], cases: &[(&str, &str)]) {
    assert_eq!(Tool::of(file), Some(tool));
    let policy = Policy::from_toml(&format!("site.url = '{SITE}'")).unwrap();
    let mut builder = MapBuilder::new(&policy);
    builder.start_file("export");
    map_file::read(file.as_bytes(), &mut builder).unwrap();
    let (policy, problems) = builder.finish();
    assert!(problems.iter().all(|it| !it.is_error), "{problems:?}");
    assert_eq!(Vec::from_iter(problems.iter().map(|it| it.line)), named, "{problems:?}");
    for (path, expected) in cases {
        let url = format!("{SITE}{path}");
        let decision = policy.decide(&Method::GET, &url);
        let answer = match (decision.status(), policy.if_missing(Target::parse(&url).unwrap())) {
            (Some(status), _) => {
                format!("{} {}", status.as_u16(), decision.location().unwrap_or(""))
            }
            (None, Some(it)) => format!("missing {}", it.location.unwrap_or_default()),
            (None, None) => String::new(),
        };
        assert_eq!(answer.replace(SITE, "").replace("301 ", "").trim(), *expected, "{path}");
    }
}

#[test]
fn redirection_csv() {
    let file = r#"source,target,regex,code,type,hits,title,status
"^/tag/(.*)$","/topic/\1",1,301,"url",0,"","active"
"^/shop","/store",1,301,"url",0,"","active"
"\.htm$","/",1,301,"url",0,"","active"
"^/c/(.*)$","/codes/[upper]$1[/upper]",1,301,"url",0,"","active"
"/flyer/","/signup/?ref=print",0,301,"url",0,"","active"
"/tag/hidden","/never",0,301,"url",0,"","active"
"/c/x","/never",0,301,"url",0,"","active"
"/old/(.*)","/new/${1}0",1,302,"url",0,"","active"
"^/item\.php\?id=(\d+)$","/item/$1",1,301,"url",0,"","active"
"^/l/(?!keep)(.*)","/$1",1,301,"url",0,"","active"
"/l/x","/never",0,301,"url",0,"","active"
"/bad","nowhere",0,301,"url",0,"","active"
"^/blog/.*","/blog/",1,301,"url",0,"","active"
"/(.*)","/not-found/",1,301,"url",0,"","active"
"/after","/catch-all",0,301,"url",0,"","active"
"#;
    let cases = [
        ("/TAG/rust/?a=%7e", "/topic/rust/?a=%7e"),
        ("/tag/hidden", "/topic/hidden"),
        ("/shop/hats/", "/store/hats/"),
        ("/a/b.htm", "/a/b/"),
        ("/c/ab/", ""),
        ("/c/x", ""),
        ("/flyer?ref=web&b", "/signup/?ref=print&b"),
        ("/old/a", "302 /new/a0"),
        ("/x/old/a", "302 /x/new/a0"),
        ("/item.php?id=7", "/item/7"),
        ("/l/x", ""),
        ("/bad", ""),
        ("/blog/post/", "missing /blog/"),
        ("/about/", "missing /not-found/"),
        ("/not-found/", ""),
        ("/after", "/catch-all"),
    ];
    assert_export(Tool::Redirection, file, &[5, 11, 13, 14, 15], &cases);
}

#[test]
fn redirection_json() {
    let entries = [
        ("/(.*)", "/lost/", r#""match_type": "page", "regex": true, "position": 9"#, ""),
        ("/a", "/second", r#""position": 2"#, r#""flag_query": "ignore""#),
        ("/a", "/first", r#""position": 1"#, r#""flag_query": "exact""#),
        ("/pass", "/b?x=1", r#""position": 3"#, r#""flag_query": "pass""#),
        ("/Case/", "/c", r#""position": 4"#, r#""flag_case": false, "flag_trailing": false"#),
        ("/off", "/d", r#""enabled": false"#, ""),
        ("/group", "/d", r#""group_id": 2"#, ""),
        ("/in", "", r#""match_type": "login""#, ""),
        ("^/r/.*", "/r", r#""position": 5"#, r#""flag_regex": true, "flag_query": "pass""#),
    ];
    let entries = entries.map(|(url, to, more, flags)| {
        format!(
            r#"{{"url": "{url}", "match_data": {{"source": {{{flags}}}}}, "action_code": 301, "action_data": {{"url": "{to}"}}, {more}}}"#
        )
    });
    let groups = r#""groups": [{"id": 2, "enabled": false}]"#;
    let file = format!("{{{groups}, \"redirects\": [\n{}]}}", entries.join(",\n"));
    let cases = [
        ("/A/", "/first"),
        ("/a?q", "/second"),
        ("/pass?x=2&y", "/b?x=1&y"),
        ("/Case/", "/c"),
        ("/case/", "missing /lost/"),
        ("/Case", "missing /lost/"),
        ("/off", "missing /lost/"),
        ("/group", "missing /lost/"),
        ("/in", ""),
        ("/r/a?q", "/r?q"),
    ];
    assert_export(Tool::Redirection, &file, &[9], &cases);
    assert_eq!(Tool::Redirection.read("{\"redirects\": [\n{\"url\"").unwrap_err().line, 2);
}

#[test]
fn rank_math() {
    let file = r"id,source,matching,destination,type,category,status,ignore
1,/spring,exact,https://www.example.test/a/,301,,inactive,
2,summer,exact,https://www.example.test/b/,302,,active,
3,Fall/,exact,https://www.example.test/c/,301,,active,case
4,/forum,start,https://www.example.test/d/,301,,active,
5,.asp,end,https://www.example.test/e/,301,,active,
6,c++,contains,https://www.example.test/f/,301,,active,
7,^tag/(.*)$,regex,https://www.example.test/topic/$1/,301,,active,
8,news/(\d+),regex,https://other.test/$1,301,,active,
9,gone,exact,,410,,active,
10,law,exact,,451,,active,";
    let cases = [
        ("/spring", ""),
        ("/summer/?q", "302 /b/?q"),
        ("/Summer", ""),
        ("/fALL", "/c/"),
        ("/forum", "/d/"),
        ("/forum/t/1.asp", "/d/"),
        ("/a/forum", ""),
        ("/a/b.asp", "/e/"),
        ("/basp", ""),
        ("/a/c%2B%2B/b", "/f/"),
        ("/tag/rust", "/topic/rust/"),
        ("/tag/rust/", "/topic/rust/"),
        ("/tag/", ""),
        ("/news/7/x/", "https://other.test/7/x"),
        ("/gone/", "410"),
        ("/law", ""),
    ];
    assert_export(Tool::RankMath, file, &[11], &cases);
}

#[test]
fn yoast() {
    for header in ["Origin,Target,Type,Format\n", "Herkunft,Ziel,Typ,Format\n", ""] {
        let rows = r#""/tag/(.*)","/topic/$1","301","regex"
"/tag/own","/page","302","plain"
"old","new","301","plain"
"/gone","","410","plain""#;
        let cases = [
            ("/tag/rust", "/topic/rust"),
            ("/x/tag/rust?q", "/topic/rust?q"),
            ("/tag/own/", "302 /page"),
            ("/old/", "/new"),
            ("/gone", "410"),
        ];
        assert_export(Tool::Yoast, &format!("{header}{rows}"), &[], &cases);
    }
}

#[test]
fn nginx() {
    let entries = r#"# Moved
/faq.php /help/;
~^/p/(?<id>\d+)$   /post/$id; ~*\.ASP$ /asp/;
"/p/7" 'https://other.test/a;b';
"~^/y/(\d{4})/" /year/$10;
~^/h/ https://$host/;
~^/h/x /never;
"#;
    let mut cases = vec![
        ("/FAQ.php", "/help/"),
        ("/p/12", "/post/12"),
        ("/P/12", ""),
        ("/a.asp", "/asp/"),
        ("/p/7", "https://other.test/a;b"),
        ("/y/2019/a", "/year/20190"),
        ("/h/x", ""),
    ];
    assert_export(Tool::Nginx, entries, &[6], &cases);
    cases.push(("/faq.php?q", ""));
    let block = format!("map $request_uri $new {{ default \"\";\n{entries}}}");
    assert_export(Tool::Nginx, &block, &[7], &cases);
    let server =
        "map $uri $new { /a /b; }\nserver {\nif ($new) { return 302 $new; }\nreturn 301 /c; }";
    assert_export(Tool::Nginx, server, &[4], &[("/a?q", "302 /b")]);
    assert_eq!(Tool::Nginx.read("/a /b;\n/c /d\n/e /f;").unwrap_err().line, 2);
}

#[test]
fn a_plain_map_is_no_export() {
    for map in [
        "/a;/b;\n/c d;/e;\n",
        "/a /b\n",
        "source,target,type\n/a,/b,301",
        "",
        "/a; /b;\n",
        "from,to,status,query\n^/a,/b,301,regex",
        "/a,/b\n^/c,/d,301,regex",
    ] {
        assert_eq!(Tool::of(map), None, "{map}");
    }
}

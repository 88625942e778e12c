use std::fmt::Write;

use http::Method;

use super::{Format, Place, convert, write_csv};
use crate::engine::policy::map::file as map_file;
use crate::engine::policy::map::file::note::Kind;
use crate::engine::policy::{MapBuilder, Policy};

const SITE: &str = "https://www.example.test";
const APACHE: Format<'_> = Format::Htaccess(Place { folder: None, site: None });

/// Notes are `line!` for a lost redirect, `line~` for one that is partly lost, or `line?` for a remark.
#[track_caller]
fn import(format: Format<'_>, text: &str, notes: &[(&str, &str)]) -> String {
    let (rows, told) = convert("f", text, format).unwrap();
    let sign = |kind| match kind {
        Kind::Lost => '!',
        Kind::Partial => '~',
        Kind::Remark => '?',
    };
    let places: Vec<_> = told.iter().map(|it| format!("{}{}", it.line, sign(it.kind))).collect();
    assert_eq!(places, notes.iter().map(|it| it.0).collect::<Vec<_>>(), "{text}\n{told:?}");
    for (note, (_, words)) in told.iter().zip(notes) {
        assert!(note.text.contains(words), "{note:?}");
    }
    let mut table = Vec::new();
    write_csv(&rows, &mut table).unwrap();
    String::from_utf8(table).unwrap()
}

#[track_caller]
fn assert_import(format: Format<'_>, text: &str, rows: &[&str], notes: &[(&str, &str)]) {
    assert_eq!(import(format, text, notes).lines().skip(1).collect::<Vec<_>>(), rows, "{text}");
}

/// Each answer is a path and where the map sends it at once, or the path alone if it stays.
#[track_caller]
fn assert_answers(format: Format<'_>, text: &str, answers: &[&str], notes: &[(&str, &str)]) {
    let table = import(format, text, notes);
    let policy = format!("site.url = '{SITE}'\nredirect.maps_ignore_case = true");
    let policy = Policy::from_toml(&policy).unwrap();
    let mut builder = MapBuilder::new(&policy);
    builder.start_file("map");
    map_file::read(table.as_bytes(), &mut builder).unwrap();
    let (policy, problems) = builder.finish();
    assert!(problems.is_empty(), "{table}{problems:?}");
    for answer in answers {
        let (path, to) = answer.split_once(' ').map_or((*answer, None), |it| (it.0, Some(it.1)));
        let decision = policy.decide(&Method::GET, &[SITE, path].concat());
        let found = decision.location().map(|it| it.strip_prefix(SITE).unwrap_or(it));
        assert_eq!(found, to, "{path}\n{text}\n{table}");
    }
}

#[test]
fn redirect_is_a_prefix_and_temporary_by_default() {
    let text = "Redirect /a /b\nredirectpermanent /old.html https://x.test/new/\n\
        Redirect gone \"/two words/\"\nRedirect 301 /a/c /d\nRedirect 308 \\\n /e/ https://x.test";
    let rows = [
        "/a/*,/b/*,302,case",
        "/old.html,https://x.test/new/,301,case slash",
        "/old.html/*,https://x.test/new/*,301,case slash",
        "/two%20words/*,,410,case slash",
        "/e/,https://x.test,308,case slash",
        "/e/*,https://x.test/*,308,case slash",
    ];
    assert_import(APACHE, text, &rows, &[("4?", "line 1 always comes first")]);
}

#[test]
fn patterns_become_literal_rows_where_they_can() {
    let text = r"RedirectMatch 301 \.htm$ /
        RewriteRule ^(a|b)/?$ /new-$1 [R=301,L]
        RewriteRule ^/?p/(\w+)$ post/$12#x [NC,R,NE]
        RewriteRule ^c$ /one [R]
        RewriteRule ^c/(.*) https://%{HTTP_HOST}/two%{REQUEST_URI} [R]
        RewriteRule ^p/x$ /never [R]";
    let rows = [
        "/a,/new-a,301,case",
        "/b,/new-b,301,case",
        "^/(?i)p/([[:word:]]+)$,/post/${1}2#x,302,case slash",
        "/c,/one,302,case slash",
        "^/c/(.*).*,/two${0},302,case slash",
        r"^.*?\.htm$,/,301,case slash",
    ];
    assert_import(APACHE, text, &rows, &[("6?", "line 3")]);
    let text = "RedirectMatch ^(/a)$ https://x.test$1?u=http://y";
    assert_import(APACHE, text, &["/a,https://x.test/a?u=http://y,302,drop,case slash"], &[]);
}

#[test]
fn case_and_the_trailing_slash_count_as_in_apache() {
    let text = r"RewriteRule ^v/(\d+)$ /video/$1 [R,L]
        RewriteRule ^v/(\d+)/$ /list/$1 [R,L]
        RewriteRule ^a$ /b [R,L]
        RewriteRule ^loud$ /quiet [R,L,NC]
        RewriteRule (^|/)old$ /new [R,L]
        Redirect /f/ /g/";
    let answers =
        ["/v/5 /video/5", "/v/5/ /list/5", "/V/5", "/a/", "/A", "/LOUD /quiet", "/f", "/f/ /g/"];
    assert_answers(APACHE, text, &answers, &[]);
    assert_answers(APACHE, text, &["/old /new", "/x/old /new", "/xold"], &[]);
}

#[test]
fn a_file_in_a_folder_matches_below_it() {
    let text = "RewriteRule ^a$ b [R]\nRewriteBase /blog";
    assert_import(APACHE, text, &["/blog/a,/blog/b,302,case slash"], &[]);
    let root = Format::Htaccess(Place { folder: Some("/"), site: None });
    assert_import(root, text, &["/a,/blog/b,302,case slash"], &[]);
    let text = "RewriteBase /blog\nRedirect /x /y\nRedirect / https://x.test/";
    assert_answers(APACHE, text, &["/x", "/blog/a https://x.test/blog/a"], &[("2!", "outside")]);
}

#[test]
fn wordpress_own_block_hides_only_the_rewrite_rules_below_it() {
    let block = "<IfModule mod_rewrite.c>\nRewriteEngine On\nRewriteRule .* - [E=A:%{HTTP:B}]\n\
        RewriteRule ^index\\.php$ - [L]\nRewriteCond %{REQUEST_FILENAME} !-f\nRewriteRule . /index.php [L]\n</IfModule>\n";
    assert_import(APACHE, block, &[], &[]);
    let rules = "RewriteRule ^a$ /b [R=301,L]\nRewriteRule ^c/(.*) /d/$1 [R,L]\nRedirect /e /f\n";
    assert_answers(APACHE, &[rules, block].concat(), &["/a /b", "/c/x /d/x", "/e/x /f/x"], &[]);
    let notes = [("8!", "line 6 may take"), ("9!", "line 6 may take")];
    assert_answers(APACHE, &[block, rules].concat(), &["/a", "/c/x", "/e /f", "/e/x /f/x"], &notes);
}

#[test]
fn a_guard_keeps_its_urls_from_the_later_rules() {
    let shop = "RewriteRule ^shop/(.+)$ /store/$1 [R=301,L]";
    for (guard, kept) in [
        ("RewriteCond %{REQUEST_URI} \\.xml$\nRewriteRule .* - [L]", "/shop/feed.xml"),
        ("RewriteRule ^shop/cart$ cart.txt [L]", "/shop/cart"),
        ("RewriteRule ^shop/cart$ cart.txt", "/shop/cart"),
        ("RewriteRule ^shop/cart$ - [END]", "/shop/cart"),
        ("RewriteRule ^shop/cart$ /cart.txt [PT]", "/shop/cart"),
        ("RewriteRule \\.bak$ - [F]", "/shop/db.bak"),
        ("RewriteRule ^shop/help/ - [L]", "/shop/help/"),
        ("RewriteRule ^shop/help/ - [S=1]", "/shop/help/"),
        ("RewriteRule !^shop/help/ - [C]", "/shop/help/"),
        ("RewriteCond %{REQUEST_URI} !^/shop/help/", "/shop/help/"),
        ("RewriteCond %{QUERY_STRING} !preview", "/shop/help?preview=1"),
        ("RewriteCond %{QUERY_STRING} (^|&)a=1\nRewriteRule ^ - [F]", "/shop/help?b&a=1"),
    ] {
        let answers = [kept, "/shop/help /store/help", "/shop/a?ba=1 /store/a?ba=1"];
        assert_answers(APACHE, &format!("{guard}\n{shop}"), &answers, &[]);
    }
    let text = format!("RewriteRule !^shop/old - [L]\n{shop}\nRewriteRule ^shop/old$ /x [R,L]");
    assert_answers(APACHE, &text, &["/shop/cart"], &[("2~", "line 1"), ("3?", "line 2")]);
}

#[test]
fn a_rule_that_is_left_out_keeps_its_urls_from_the_later_rules() {
    let terms = "RewriteRule ^ns/(.+)$ /terms/$1 [R=301,L]";
    for (rule, cause) in [
        ("\nRewriteRule ^ns/core$ /x [R=300,L]", "300"),
        ("RewriteCond %{HTTP_ACCEPT} turtle\nRewriteRule ^ns/core$ /x [R,L]", "HTTP_ACCEPT"),
        ("\nRewriteRule ^ns/c(?!a) /x [R,L]", "look-around"),
        ("\nRewriteRule ^ns/core /ns/core/x%{REQUEST_URI} [R,L]", "loop"),
    ] {
        let notes = [("2!", cause), ("3~", "line 2")];
        assert_answers(
            APACHE,
            &format!("{rule}\n{terms}"),
            &["/ns/core", "/ns/a /terms/a"],
            &notes,
        );
    }
}

#[test]
fn a_guard_does_not_hide_a_url_from_mod_alias() {
    let guard = "RewriteRule ^a/keep - [L]\nRedirect /a/keep /c";
    assert_answers(APACHE, guard, &["/a/keep /c", "/a/keep/x /c/x"], &[]);
    let text = format!("{guard}\nRewriteRule ^a/(.*) /b/$1 [R,L]");
    assert_answers(APACHE, &text, &["/a/keep", "/a/x /b/x"], &[("2~", "line 3")]);
    // Apache would send the rewrite's query along.
    let text = "RewriteRule ^a$ index.php?p=1 [L]\nRedirect /a /c";
    assert_answers(APACHE, text, &["/a", "/a/x /c/x"], &[("2~", "line 1")]);
}

#[test]
fn a_test_for_files_makes_rows_for_missing_pages() {
    let rule = "RewriteRule ^img/(.+)$ https://cdn.test/$1 [R=301,L]";
    let row = "^/img/(.+)$,https://cdn.test/${1},301,missing,case slash";
    let guarded = format!("RewriteCond %{{REQUEST_FILENAME}} -s\nRewriteRule .* - [L]\n{rule}");
    assert_import(APACHE, &guarded, &[row], &[("3~", "line 2 spares files")]);
    let own = format!("RewriteCond %{{REQUEST_FILENAME}} !-f\n{rule}");
    assert_import(APACHE, &own, &[row], &[("2~", "spares files")]);
}

#[test]
fn the_query_is_tested_and_passed_on_as_in_apache() {
    let text = "RewriteCond %{QUERY_STRING} ^page=contact$\nRewriteRule ^view\\.asp$ /contact/ [R=301,QSD,L]";
    assert_import(APACHE, text, &["/view.asp?page=contact,/contact/,301,exact,case slash"], &[]);
    let text = r"RewriteCond %{QUERY_STRING} (?:^|&)id=(\d+)
        RewriteRule ^(item|post)\.php$ /$1/%1? [R,L]
        RewriteCond %{QUERY_STRING} ^a=1&b=2$
        RewriteRule ^p/([^/]+)$ /q/$1 [R,L]
        RewriteRule ^own$ /x?a=1 [R,L]
        RewriteRule ^both$ /x?a=1 [R,L,QSA]
        RewriteRule ^none$ /x? [R,L]
        RewriteRule ^item\.php$ /items [R,L]
        Redirect /alias /x?a=1";
    let answers = [
        "/item.php?x&id=7 /item/7",
        "/item.php?xid=7 /items?xid=7",
        "/p/c?a=1&b=2 /q/c?a=1&b=2",
        "/p/c?b=2&a=1",
        "/own?b /x?a=1",
        "/both?b /x?a=1&b",
        "/none?b /x",
        "/alias?b /x?a=1",
    ];
    assert_answers(APACHE, text, &answers, &[]);
}

#[test]
fn conditions_on_the_address_are_decided_for_the_site() {
    let text = r"RewriteCond %{HTTPS} off
        RewriteRule ^ https://%{HTTP_HOST}%{REQUEST_URI} [R=301,L]
        RewriteCond %{HTTP_USER_AGENT} badbot [NC]
        RewriteRule .* - [F]
        RewriteCond %{HTTP_HOST} ^(www\.)?example\.test$
        RewriteRule ^a$ /b [R,L]
        RewriteRule ^(a|c)$ /d [R,L]";
    let notes = [("2!", "site.url"), ("6!", "--site"), ("7~", "line 6")];
    assert_answers(APACHE, text, &["/a", "/c /d"], &notes);
    let site = SITE.parse().unwrap();
    let format = Format::Htaccess(Place { folder: None, site: Some(&site) });
    assert_answers(format, text, &["/a /b", "/c /d"], &notes[..1]);
}

#[test]
fn an_internal_rewrite_is_named_if_a_redirect_follows_it() {
    let text = "RewriteRule ^a$ b [L]\nRewriteRule ^z$ a [L]\nRewriteRule ^b$ /c [R,L]";
    assert_answers(APACHE, text, &["/a", "/b /c"], &[("1!", "line 3"), ("2!", "line 1")]);
}

#[test]
fn each_redirect_that_is_not_carried_over_is_named() {
    for (text, note) in [
        ("RewriteCond %{HTTPS} off\nRewriteRule ^ /b [R]", ("2!", "RewriteCond")),
        ("RewriteRule ^a x [C]\nRewriteRule ^y /b [R]", ("2!", "flag C or S")),
        ("<If true>\n<IfModule x>\nRedirect /a /b", ("3!", "section")),
        ("RewriteRule ^a /b [R]\nRewriteEngine off", ("1!", "is off")),
        ("RewriteRule ^/a /b [R]", ("1!", "without its first slash")),
        ("RewriteRule ^a\\?id=1$ /b [R]", ("1!", "path only")),
        ("RewriteRule ^(?!a) /b [R]", ("1!", "look-around")),
        ("RewriteRule a^b /b [R]", ("1!", "in the middle")),
        ("RewriteRule ^\\xC3 /b [R]", ("1!", "single bytes")),
        ("RewriteRule ^a /%{TIME} [R]", ("1!", "%{TIME}")),
        ("RewriteRule ^a /b%20c [R]", ("1!", "%2")),
        ("RewriteRule ^a https://x.test/", ("1!", "no flag R")),
        ("RewriteRule ^a$ /b [R]\nRewriteRule . /index.php [L]", ("1!", "no flag L")),
        ("RewriteRule ^(.*) https://$1.test/ [R]", ("1!", "choose the host")),
        ("Redirect 300 /a /b", ("1!", "no status 300")),
        ("Redirect 301 /a?id=1 /b", ("1!", "path only")),
        ("Redirect 301 /a%20b /b", ("1!", "unescaped")),
        ("Redirect 301 /a/* /b", ("1!", "no wildcards")),
        ("Redirect 301 /a b c", ("1!", "one target")),
        ("Redirect 301 /a /a/b", ("1!", "loop")),
        ("ErrorDocument 404 https://x.test/", ("1!", "origin's answer")),
    ] {
        assert_import(APACHE, text, &[], &[note]);
    }
}

#[test]
fn only_some_schemes_make_a_whole_url() {
    assert_answers(APACHE, "RewriteRule ^call$ tel:123 [R,L]", &["/call /tel:123"], &[]);
    let text = "RewriteRule ^jobs$ mailto:jobs@example.test [R,L]";
    assert_answers(APACHE, text, &["/jobs mailto:jobs@example.test"], &[]);
}

#[test]
fn a_page_is_compared_with_few_patterns() {
    let mut text = String::new();
    for n in 100..300 {
        writeln!(text, "RedirectMatch /old-{n}/(.*) /new/$1\nRedirect /page-{n} /x").unwrap();
    }
    let place = Place::default();
    let rules = super::htaccess::read(&text, place, &mut Vec::new()).unwrap();
    let index = super::index::PathIndex::new(&rules.list);
    assert_eq!(
        (index.candidates("/page-200", None).len(), index.candidates("/a/old-200/b", None).len()),
        (1, 1)
    );
}

#[test]
fn netlify() {
    let text = "# comment\n/home / # why\n/news/* /blog/:splat 302!\n/news/a /never\n\
        /:year/:slug.html /:slug?y=:year 308\n/store id=7 /seven\n/closed /sorry 404\n\
        /docs/* /v2/:splat/index\n/sale* /shop\n\
        http://new.test/* https://new.test/:splat 301!\n/año /year\n/home/ /again\n/p id=:id /post/:id\n/* / 301";
    let rows = [
        "/home,/,301,missing,,case",
        "/news/*,/blog/*,302,,,case",
        "/{year}/{slug}.html,/{slug}?y={year},308,missing,drop,case",
        "/store?id=7,/seven,301,missing,exact,case",
        "/closed,,404,missing,,case",
        "^/docs(?:/(.*))?$,/v2/${1}/index,301,missing,,case slash",
        "^/sale(.*)$,/shop,301,missing,,case slash",
        "/año,/year,301,missing,,case",
        r"^/p/?\?id=([^&]*)$,/post/${1},301,missing,regex,case slash",
        "/*,/,301,missing,,case",
    ];
    let notes = [("4?", "line 3"), ("10?", "scheme"), ("12?", "line 2")];
    assert_import(Format::Netlify, text, &rows, &notes);
    for (text, cause) in [
        ("/api/* https://api.test/:splat 200", "rewrite"),
        ("/* /404.html 404", "no page exists"),
        ("/ /anz 302 Country=au,nz", "Country=au,nz"),
        ("/store id=:id a=:a /blog/:id", "capture a parameter"),
        ("/a/*/b /c", "must come last"),
        ("/a /b 451", "451"),
        ("/a", "no target"),
        ("/a b", "does not start with a slash"),
    ] {
        assert_import(Format::Netlify, text, &[], &[("1!", cause)]);
    }
}

#[test]
fn in_netlify_the_first_rule_that_matches_wins() {
    let text = "/a/api/* /x 200\n/a/faq /help\n/a/* /b/:splat 301!";
    let notes = [("1!", "rewrite"), ("3~", "line 1")];
    assert_answers(Format::Netlify, text, &["/a/api/x", "/a/faq", "/a/c /b/c"], &notes);
    let text = "https://old.test/* https://new.test:8443/:splat 301!\n/a /b 301!";
    let rows = ["https://old.test/*,https://new.test:8443/*,301,case", "/a,/b,301,case ordered"];
    assert_import(Format::Netlify, text, &rows, &[]);
}

#[test]
fn see_other_is_carried_over() {
    let text = "Redirect seeother /a /b\nRewriteRule ^ns/(.+)$ /terms/$1 [R=303,L]";
    let rows = ["^/ns/(.+)$,/terms/${1},303,case slash", "/a/*,/b/*,303,case"];
    assert_import(APACHE, text, &rows, &[]);
}

#[test]
fn rules_for_one_page_compete_only_if_their_queries_agree() {
    let rule = |query: &str, to: &str| {
        format!("RewriteCond %{{QUERY_STRING}} ^{query}$\nRewriteRule ^view$ {to}? [R=301,L]\n")
    };
    let any = "RewriteRule ^view$ /any? [R=301,L]\n".to_owned();
    let text =
        [rule("id=1", "/a"), rule("id=2", "/b"), rule("id=2", "/c"), any, rule("id=3", "/d")];
    let answers = ["/view?id=1 /a", "/view?id=2 /b", "/view?id=3 /any"];
    assert_answers(APACHE, &text.concat(), &answers, &[("6?", "line 4"), ("9?", "line 7")]);
}

//! A culprit that names its page is one culprit.

use std::collections::BTreeSet;

use super::*;
use crate::engine::rules::culprit_of_target;

/// Each page's path, slug, name and id.
const PAGES: [(&str, &str, &str, u32); 8] = [
    ("/about/", "about", "About us", 2),
    ("/product/blue-shoes/", "blue-shoes", "Blue shoes", 1017),
    ("/2024/05/top-10-tips/", "top-10-tips", "Top 10 tips &amp; tricks", 33),
    ("/es/qu%C3%A9-es/", "qu%C3%A9-es", "¿Qué es?", 408),
    ("/news/page/2/", "news", "News", 5),
    ("/p7/", "p7", "A rather long name, which is well over the sixty characters of a quote", 61),
    ("/zh/guanyu/", "guanyu", "关于我们", 70),
    ("/p/4/", "4", "Fourth", 4),
];

fn culprits(template: &str) -> BTreeSet<String> {
    let culprit = |(path, slug, name, id): (&str, &str, &str, u32)| {
        let stray = template.replace("PATH", path).replace("SLUG", slug).replace("NAME", name);
        let stray = stray.replace("ID", &id.to_string());
        let html = page(&format!("{stray}\n<title>{name} &#8211; Example</title>"));
        run(html, &context(path), Verify).0.remove(0).culprit.unwrap()
    };
    PAGES.into_iter().map(culprit).collect()
}

#[test]
fn a_template_that_prints_its_pages_name_is_one_culprit() {
    for (template, expected) in [
        ("Rendering NAME now", "Rendering * now"),
        ("NAME &#8211; Example", "*"),
        ("debug: SLUG (ID)", "debug: * (*)"),
        ("cached https://www.example.testPATH", "cached https://www.example.test/*/"),
        ("<img src='/img/SLUG.png'>", "<img src=\"/img/*.png\">"),
        ("<img src='https://t.test/hitPATHp.gif'>", "<img src=\"https://t.test/hit/*/p.gif\">"),
        ("<div class='hero hero-SLUG'>", "<div class=\"hero hero-*\">"),
        (
            "<br />\n<b>Warning</b>: Undefined array key \"SLUG\" of ID in <b>/a.php</b> on line <b>4</b><br />",
            "Warning: Undefined array key \"*\" of * in /a.php on line 4",
        ),
        (
            "Notice: No image for NAME in /about/a.php on line 9",
            "Notice: No image for * in /about/a.php on line 9",
        ),
    ] {
        assert_eq!(culprits(template), [expected.to_owned()].into(), "{template}");
    }
}

#[test]
fn where_a_culprit_comes_from_is_kept_on_a_page_of_the_same_name() {
    for culprit in [
        "<img src=\"https://news.example.test/t.gif\">",
        "<img src=\"/wp-content/plugins/about/t.gif\">",
        "Notice: Argument #1 is deprecated since 6.7.0 in /news/a.php on line 2",
    ] {
        assert_eq!(culprits(culprit), [culprit.to_owned()].into());
    }
}

#[test]
fn targets_that_differ_only_by_their_page_are_one_culprit() {
    let culprits = |template: &str, with_home: bool| {
        let pages = PAGES.into_iter().chain(with_home.then_some(("/", "", "", 1)));
        let culprit = |(path, slug, _, id): (&str, &str, &str, u32)| {
            let target = template.replace("PATH", path).replace("SLUG", slug);
            let target = format!("https://a.test{}", target.replace("ID", &id.to_string()));
            culprit_of_target(&format!("https://a.test{path}"), &target)
                .replace("https://a.test", "")
        };
        Vec::from_iter(BTreeSet::from_iter(pages.map(culprit)))
    };
    assert_eq!(culprits("/stagingPATH", true), ["/staging/"]);
    assert_eq!(culprits("/gone/", true), ["/gone/"]);
    assert_eq!(culprits("/old/SLUG.html", false), ["/old/*.html"]);
    assert_eq!(culprits("PATHamp/", false), ["/*/amp/"]);
    assert_eq!(culprits("/?p=ID", true), ["/?p=*"]);
    assert_eq!(culprits("/gone-xID/", true).len(), PAGES.len() + 1);
}

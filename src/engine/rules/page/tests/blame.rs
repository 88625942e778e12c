//! Guessing who wrote a culprit.

use super::*;

#[test]
fn a_path_or_a_comment_at_the_culprit_gives_a_guess() {
    let script = "<script src='/wp-content/plugins/chat/a.js?ver=1'></script>";
    for (markup, guess) in [
        (
            "<br />\n<b>Notice</b>: x in <b>/srv/wp-content/themes/shop/header.php</b> on line <b>7</b>".to_owned(),
            Some("the theme shop (wp-content/themes/shop/header.php:7)"),
        ),
        (
            "Warning: x in C:\\www\\wp-content\\mu-plugins\\fix.php on line 2".into(),
            Some("the plugin fix (wp-content/mu-plugins/fix.php:2)"),
        ),
        ("Notice: x in /srv/wp-includes/a.php on line 9".into(), Some("WordPress itself (wp-includes/a.php:9)")),
        (format!("{script}Notice: x in /srv/app.php on line 9"), None),
        (format!("{script}<img src=/wp-content/plugins/pixel/p.gif>"), Some("the plugin pixel")),
        (format!("{script}\n<div>"), Some("the plugin chat")),
        (format!("<div></div>\n{script}"), Some("the plugin chat")),
        ("<!-- Begin Cookie Notice plugin v2.4 -->\n<div>".into(), Some("the plugin Cookie Notice")),
        ("<!-- / Yoast SEO plugin. -->\n<div>".into(), None),
        ("<!-- End Google Tag Manager --><div>".into(), None),
        (format!("{script}<meta name=a><div>"), None),
        ("<img src=/wp-content/uploads/p.gif>".into(), None),
    ] {
        let blame = first(page(&format!("{markup}{OWN}"))).blame.map(|it| it.to_string());
        assert_eq!(blame, guess.map(|it| format!("probably {it}")), "{markup}");
    }
}

#[test]
fn a_second_canonical_is_blamed_by_a_comment_alone() {
    let blame = |between: &str| first(page(&format!("{OWN}{between}{}", tag("/b/")))).blame;
    let comment =
        "<!-- This site is optimized with the Best SEO plugin v27 - https://seo.test/ -->";
    assert_eq!(blame(comment).unwrap().name, "Best SEO");
    assert_eq!(blame("<link rel=stylesheet href=/wp-content/plugins/chat/a.css>"), None);
}

#[test]
fn an_excerpt_knows_its_line() {
    assert_eq!(first(page(&format!("\r\n\r\n<div id=cc-22HSEp>{OWN}"))).excerpt.unwrap().line, 3);
}

use encoding_rs::{ISO_2022_JP, SHIFT_JIS, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1251, WINDOWS_1252};

use super::documents::chunks;
use super::{PROXY, feed, metadata, read};
use crate::engine::markup::html::CulpritKind::{Element, EndTag, Text};
use crate::engine::markup::html::facts::Shown;
use crate::engine::markup::html::fast::{Fast, Pause};
use crate::engine::markup::html::{Obstacle, Scope, Tracker, quoted};
use crate::engine::markup::splice::{Edit, Piece, Splice, growth};

const TAG: &str = "<link rel=canonical href=/a>";

fn kinds(tracker: &Tracker) -> Vec<&'static str> {
    metadata(tracker).into_iter().map(|it| it.0).collect()
}

#[test]
fn culprits_are_named() {
    for (before, kind, culprit) in [
        ("<head>", Element, "<img src='>'>"),
        ("<head></head>", Element, "<noscript>"),
        ("<title>t</title></div>", EndTag, "</BR >"),
        ("", EndTag, "</body>"),
        ("<head>", EndTag, "</html>"),
        ("<head> &#32;&#x9&NewLine;&Tab;", Text, "word "),
        ("<head>", Text, "&#320;"),
        ("<head>", Text, "&#;"),
        ("<head>", Text, "&Tab"),
        ("\u{feff}", Text, "\u{feff}"),
        ("<head>", Text, "\0"),
        ("<head>", Text, "\x0b"),
        ("<!-- a -->", Text, "< b"),
        ("<template><p></template>", Element, "<svg>"),
    ] {
        let html = format!("{before}{culprit}<!---->");
        for size in [1, 4, usize::MAX] {
            let tracker = feed(Tracker::new(PROXY, None), html.as_bytes(), &[size]);
            let found = tracker.document().culprit.clone().unwrap();
            assert_eq!((found.kind, &html[found.span.clone()]), (kind, culprit), "{html:?}");
            assert_eq!(found.span.start, before.len(), "{html:?}");
        }
    }
}

#[test]
fn new_tags_go_where_the_caret_is() {
    for case in [
        "<head><title>t</title>\n^</head>\n<body>",
        "<head>^</head><img>",
        "<head>\n^<body>",
        "^<br><!DOCTYPE html><head></head>",
        "\u{feff}^\u{feff}<html>",
        "\u{feff}^",
        "<!DOCTYPE html>^<!-- never closed",
        "<html>^<!DOCTYPE never closed",
        "<head><meta>^<title>never closed</head><body>",
        "<head>^<template><p>",
        "<head><template></template>^<link href=\"",
    ] {
        let tracker = read(case.replace('^', ""));
        assert_eq!(Some(tracker.document().insertion_point), case.find('^'), "{case:?}");
    }
}

#[test]
fn only_html_elements_count() {
    for (html, expected) in [
        ("<svg><title>a</title><link rel=canonical></svg>", &[][..]),
        ("<svg><g><title>a</title></g></svg><title>b</title>", &["title"]),
        (
            "<svg/><script><link rel=canonical></script><title><link rel=canonical></title>",
            &["title"],
        ),
        ("<svg a=b/><title>a</title>", &[]),
        ("<div><svg><g></div><style><title></style><link rel=canonical>", &["canonical"]),
        ("<svg><g></span><link rel=canonical>", &[]),
        ("<svg><g></p><link rel=canonical>", &["canonical"]),
        ("<svg><meta name=robots><link rel=canonical>", &["robots", "canonical"]),
        ("<svg><font><link rel=canonical><font size=1><title></title>", &["title"]),
        ("<svg><desc><svg><br><link rel=canonical></desc><title></title>", &["canonical"]),
        (
            "<svg><foreignObject><link rel=canonical></foreignObject><link rel=canonical>",
            &["canonical"],
        ),
        ("<svg><a><foreignObject><b></a></b><link rel=canonical>", &["canonical"]),
        ("<math><link rel=canonical><mtext><title></title>", &["title"]),
        ("<math><annotation-xml><title></title>", &[]),
        ("<math><annotation-xml encoding=TEXT/html><title></title>", &["title"]),
        ("<math><annotation-xml encoding=application/xhtml+xml><title></title>", &["title"]),
        ("<div><template></div><title>a</title></template><link rel=canonical>", &["canonical"]),
        ("<frameset><link rel=canonical>", &[]),
        ("x<frameset><link rel=canonical>", &["canonical"]),
        ("<link rel=alternate href=/feed><link hreflang=es><meta property=description>", &[]),
    ] {
        assert_eq!(kinds(&read(html)), expected, "{html}");
    }
}

#[test]
fn a_head_in_doubt_is_not_guessed_at() {
    for (content, is_doubtful) in [
        ("<svg><path/><title>a</title></svg>", false),
        ("<svg/>", false),
        ("<svg><g>", false),
        ("<table><col></table>", false),
        ("<col><title>", true),
        ("<col><script></script>", true),
        ("<col><svg>", true),
        ("<b><svg></b>", true),
        ("<svg></i>", true),
        ("<svg><desc><td>", true),
        ("<svg><svg/><g>", true),
        ("<math><svg><g>", true),
    ] {
        let tracker = read(format!("<head><template>{content}</template>{TAG}"));
        assert_eq!(
            tracker.document().obstacle(),
            is_doubtful.then_some(Obstacle::Ambiguous),
            "{content}"
        );
        let in_body = read(format!("<body><template>{content}</template>{TAG}"));
        assert_eq!(in_body.document().obstacle(), None, "{content}");
    }
}

#[test]
fn stranded_means_before_the_authors_body() {
    for (html, is_stranded) in [
        (format!("<img>{TAG}</head><body>"), true),
        (format!("<img></head>{TAG}<body>"), true),
        (format!("<img>{TAG}</head>"), true),
        (format!("<img></head>{TAG}</head>"), false),
        (format!("<img>{TAG}"), false),
        (format!("<body>{TAG}</head>"), false),
        (format!("{TAG}</head><body>"), false),
    ] {
        let tracker = read(&html);
        assert_eq!(
            tracker.document().is_stranded(&tracker.document().entries()[0]),
            is_stranded,
            "{html}"
        );
    }
}

#[test]
fn a_tag_is_removable_only_where_its_neighbours_stay_apart() {
    for (before, removable) in [
        ("<p>text ", true),
        ("<p>&amp;", true),
        ("<table></table></br>", true),
        ("<p><", false),
        ("<p>&am", false),
        ("<p>&#3", false),
        ("<p>\r", false),
        ("<pre>", false),
        ("<table><colgroup>", false),
        ("<svg><desc>", false),
        ("</body>", false),
    ] {
        for tag in [TAG, "<title>t</title>"] {
            assert_eq!(
                read(format!("{before}{tag}")).document().entries()[0].removable,
                removable,
                "{before:?}"
            );
        }
    }
    assert!(!read("<p><title>never closed").document().entries()[0].removable);
}

#[test]
fn fragments_and_json_are_not_whole_documents() {
    for (html, is_whole) in [
        ("<!doctype html>", true),
        ("<HTML>", true),
        ("Notice: x\n<head>", true),
        ("[notice] x<body>", true),
        ("", false),
        ("<div><title>t</title></div>", false),
        ("<template><body></template>", false),
        (" {\n \"html\": \"x<html>\"}", false),
        ("\u{feff}[{\"a\":\"x<body>\"}]", false),
        ("\"\\n<html>\"", false),
        ("callback('<html><body>')", false),
    ] {
        assert_eq!(read(html).document().is_whole(), is_whole, "{html:?}");
    }
    let mut stream = Tracker::new(PROXY, None);
    stream.push(format!("\u{feff}{}{{", " ".repeat(254)).as_bytes());
    assert!(!stream.is_settled());
    stream.push(b"\"a\"");
    assert!(stream.is_done());
}

#[test]
fn text_is_read_in_the_pages_charset() {
    for (declared, html, title) in [
        (None, &b"<title>\xc3\xb1\r\n\0&notit;</title>"[..], "ñ\n\u{fffd}¬it;"),
        (None, b"<title>\xf1</title>", "ñ"),
        (None, b"<title>\xf1</title><meta charset=' Windows-1251'><meta charset=utf-8>", "с"),
        (None, b"<meta http-equiv=Content-Type content='a; Charset = \"sjis\"'><title>\x93\xfa</title>", "日"),
        (None, b"<meta content='charset=sjis'><title>\xf1</title>", "ñ"),
        (None, b"<meta charset=utf-16><title>\xc3\xb1</title>", "ñ"),
        (None, b"<meta charset=x-user-defined><title>\xf1</title>", "ñ"),
        (Some(WINDOWS_1251), b"<meta charset=utf-8><title>\xf1</title>", "с"),
        (Some(SHIFT_JIS), b"\xef\xbb\xbf<title>\xc3\xb1</title>", "ñ"),
    ] {
        assert_eq!(metadata(&feed(Tracker::new(PROXY, declared), html, &[1]))[0].1, title);
    }
}

#[test]
fn charsets_that_hide_markup_are_obstacles() {
    for (declared, html, charset) in [
        (None, &b"\xff\xfe<\0p\0"[..], UTF_16LE),
        (Some(UTF_8), b"\xfe\xff\0<\0p", UTF_16BE),
        (None, b"<\0p\0", UTF_16LE),
        (None, b"\0<\0p", UTF_16BE),
        (Some(UTF_16LE), b"\n\0<\0", UTF_16LE),
        (None, b"<meta charset=iso-2022-jp>", ISO_2022_JP),
    ] {
        let tracker = feed(Tracker::new(PROXY, declared), html, &[1]);
        assert_eq!(tracker.document().obstacle(), Some(Obstacle::Charset(charset)));
    }
    assert_eq!(
        feed(Tracker::new(PROXY, Some(WINDOWS_1252)), b"\0<p>", &[1]).document().obstacle(),
        None
    );
}

#[test]
fn the_proxy_reads_past_the_body_tag_only_for_a_missing_canonical() {
    let mut tracker = Tracker::new(PROXY, None);
    tracker.push(format!("<head>{TAG}</head>\n<body").as_bytes());
    assert!(!tracker.is_settled());
    tracker.push(b"><meta name=robots>");
    assert!(tracker.is_done());
    assert_eq!(kinds(&tracker), ["canonical"]);

    let padding = "<li><main><link rel=icon>".repeat(100);
    for (body, expected) in [
        (
            format!("{padding}<title>t</title>{padding}<LiNk rel='c&#97;nonical'>{padding}"),
            &["title", "canonical"][..],
        ),
        (format!("{padding}<META name=robots>"), &["robots"]),
        (format!("{padding}<link title='{}' rel=canonical>", "x".repeat(2000)), &["canonical"]),
        (format!("<script>'<link a=\"'</script>{TAG}\">"), &["canonical"]),
        (format!("<script>'<link a=\"'</script>{TAG}"), &["canonical"]),
        (format!("<title>t</title><!-- {TAG} -->"), &[]),
    ] {
        for size in [1, 100, usize::MAX] {
            let tracker =
                feed(Tracker::new(PROXY, None), format!("<head><body>{body}").as_bytes(), &[size]);
            assert_eq!(kinds(&tracker), expected, "{body}");
        }
    }
}

#[test]
fn the_prefilter_finds_a_tag_at_any_offset_and_in_any_case() {
    for tag in [TAG, "<LINK rel=canonical>", "<meta name=robots>", "<META name=robots>"] {
        for offset in 0..140 {
            let html = format!("<body>{}{tag}{}", "x".repeat(offset), "x".repeat(200));
            assert_eq!(
                kinds(&feed(Tracker::new(PROXY, None), html.as_bytes(), &[usize::MAX])).len(),
                1,
                "{html}"
            );
        }
    }
}

#[test]
fn an_ordinary_head_stays_on_the_fast_path() {
    let head = format!(
        "<!DOCTYPE html>\n<head><!-- a --><title>t</title><script>a<b</script>{TAG}</head><body>"
    );
    let mut fast = Fast::default();
    let pause = std::iter::repeat_with(|| fast.step(head.as_bytes())).find_map(Result::err);
    assert_eq!((pause, fast.position()), (Some(Pause::NeedsInput), head.len()));
}

#[test]
fn limits_stop_the_reading() {
    let obstacle = |scope, html: &str| {
        feed(Tracker::new(scope, None), html.as_bytes(), &[1000]).document().obstacle()
    };
    let head = format!("<head><style>{}</style><body>", "x".repeat(5000));
    assert_eq!(obstacle(Scope::Head { limit: head.len() }, &format!("{head}more")), None);
    assert_eq!(
        obstacle(Scope::Head { limit: head.len() - 1 }, &head),
        Some(Obstacle::TooLong(head.len() - 1))
    );

    let long = format!("<body>{}", "x".repeat((2 << 20) - 6));
    assert_eq!(obstacle(PROXY, &long), None);
    assert_eq!(obstacle(PROXY, &format!("{long}x")), Some(Obstacle::TooLong(2 << 20)));

    for (within, over) in [
        (TAG.repeat(256), TAG.repeat(257)),
        (format!("<base href={}>", "a".repeat(2048)), format!("<base href={}>", "a".repeat(2049))),
        (
            format!("<p></p><a{} b='{}", " a".repeat(4096), " a".repeat(20_000)),
            format!("<p></p><a{}", " a".repeat(20_000)),
        ),
    ] {
        assert_eq!(
            (obstacle(PROXY, &within), obstacle(PROXY, &over)),
            (None, Some(Obstacle::TooComplex))
        );
    }
    assert_eq!(obstacle(PROXY, &"<title></title>".repeat(4096)), None);
    assert_eq!(obstacle(PROXY, &"<title></title>".repeat(4097)), Some(Obstacle::TooComplex));
    assert_eq!(
        obstacle(PROXY, &format!("<template>{}", "<b>".repeat(512))),
        Some(Obstacle::Ambiguous)
    );
    assert_eq!(obstacle(PROXY, &format!("<p>{}<body>", "<svg/>".repeat(300))), None);
}

#[test]
fn noscript_content_is_judged_as_without_scripting() {
    for (content, culprit) in [
        ("<link rel=stylesheet> <img src=p>", Some("<img src=p>")),
        ("Enable scripts", Some("Enable scripts")),
        ("\n<style>a{}</style><!-- c --><meta a=b>", None),
    ] {
        let html = format!("<head><noscript>{content}</noscript>{TAG}");
        let tracker = read(&html);
        let found = tracker.document().culprit_without_scripting(html.len());
        assert_eq!(found.map(|it| &html[it.span]), culprit);
        assert_eq!(tracker.document().culprit_without_scripting(6), None);
    }
}

#[test]
fn the_first_base_counts_and_links_are_collected_on_request() {
    let links = "<a href=a rel='x NoFollow'><area href='b&amp;c'><a name=d>";
    for (html, wants_links, base) in [
        (format!("<base target=t><base href=1><base href=2><body>{links}"), false, Some("1")),
        (format!("<body><base href=1>{links}"), false, None),
        (format!("<body><base href=1><base href=2>{links}"), true, Some("1")),
    ] {
        let mut tracker = Tracker::new(Scope::Everything, None);
        if wants_links {
            tracker.collect_anchors();
        }
        let tracker = feed(tracker, html.as_bytes(), &[9]);
        let document = tracker.document();
        assert_eq!(document.base.clone().map(|value| &html[value]), base);
        let expected = [("a".into(), true), ("b&c".into(), false)];
        assert_eq!(
            document.links().collect::<Vec<_>>(),
            expected[..if wants_links { 2 } else { 0 }]
        );
    }
}

#[test]
fn the_text_of_an_svg_is_shown_whichever_tokenizer_reads_it() {
    let svg = "<svg><title>Sales</title><g id='a>b'> <text>12</text><path/>%</g></svg>";
    for (body, shown) in
        [(format!("a{svg}b"), "aSales12%b"), (format!("<template>{svg}</template>b"), "b")]
    {
        let (html, fast) = (format!("<body>{body}"), || Tracker::new(Scope::Everything, None));
        let mut expected = Shown::default();
        expected.add(shown.as_bytes());
        for mut tracker in [fast(), fast().without_fast_path()] {
            tracker.collect_anchors();
            assert_eq!(feed(tracker, html.as_bytes(), &[9]).document().shown, expected, "{body}");
        }
    }
}

#[test]
fn values_are_quoted_as_ascii() {
    assert_eq!(quoted("a&\"<>' ~é\n"), "\"a&amp;&quot;&lt;&gt;' ~&#233;&#10;\"");
}

#[test]
fn splices_do_not_depend_on_chunking() {
    let edit = |range, text: &'static str| Edit { range, bytes: text.into() };
    let edits =
        vec![edit(0..0, "<"), edit(2..2, "+"), edit(2..5, ""), edit(5..6, "F"), edit(8..8, ">")];
    assert_eq!(growth(&edits), 0);
    for (edits, expected) in [(edits.clone(), "<ab+Fgh>"), (edits[..3].to_vec(), "<ab+fgh")] {
        for size in 1..=8 {
            let (mut splice, mut out) = (Splice::new(edits.clone()), Vec::new());
            for chunk in chunks(b"abcdefgh", &[size]) {
                splice.next_chunk(chunk.len(), |piece| match piece {
                    Piece::Kept(range) => out.extend(&chunk[range]),
                    Piece::New(bytes) => out.extend(bytes),
                });
            }
            assert_eq!(String::from_utf8(out).unwrap(), expected);
        }
    }
}

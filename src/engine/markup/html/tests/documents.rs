//! Random documents, made of the pieces that decide where a head ends.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

const METADATA: &[&str] = &[
    "<link rel=canonical href=https://www.example.test/a/>",
    "<link rel=\"canonical\" href=\"https://www.example.test/a/\" />",
    "<LINK HREF='/a/' REL='me Canonical'>",
    "<link rel=canonical href=http://example.test/a>",
    "<link rel=\"c&#97;nonical\" href=\"https://other.test/é?a=1&amp;b\">",
    "<link rel=canonical href=''>",
    "<link rel=canonical media=print href=/print/>",
    "<link rel=canonical media=all href=http://example.test/a>",
    "<link rel=canonical lang=en href=https://www.example.test/b/>",
    "<link rel=canonical href=www.example.test/a/>",
    "<link rel=alternate hreflang=es href=/es/>",
    "<meta name=robots content='max-snippet:5'>",
    "<meta name=Googlebot content=noindex>",
    "<meta content=\"a > b\r\n&copy=1\" name=description>",
    "<meta name=\"Robots\" content=\"all\" />",
    "<meta name=\"&#100;escription\" content=\"a\">",
    "<meta property=\"a\" content=\"all\" name=\"robots\">",
    "<title>A &amp; <b>B</title>",
    "<title></TITLE x='>'>",
];

/// What a head can hold without ending.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "\n", " ", "\r\n", "&#32;", "&#x0a", "&Tab;", "&#13;", "<!DOCTYPE html>", "<html lang=en>",
    "<head>", "</head>", "<meta charset=utf-8>", "<base href=/docs/>", "<link rel=icon href=a/>",
    "<meta a=b\"c d = 'e>' =f/ / g>", "<!-- <body> -->", "<!-->", "<!--->", "<!--!>--!>", "<!---->",
    "<!--[if IE]><div><![endif]-->", "<![if !IE]>", "<?xml ?>", "</>", "</ x>", "</p>",
    "</div a='>'>", "<script>a<b;'</scrip></scriptx><body>'</script>", "<bgsound>", "</template>",
    "<script><!--<script></script><p>--></script>", "<script><!a <!-</script\n>",
    "<style>a>b{}<!--</style/>", "<noscript><img src=p></noscript>", "<noframes><p></noframes>",
    "<link rel='stylesheet' href='a>b' rel=canonical>", "<link rel=\"preload\" as=\"font\" />",
    "<link rel=\"stylesheet\">", "<meta name=\"viewport\" content=\"a>b\">", "<script src=\"a\"></script>",
    "<meta property=\"og:type\" content=\"\" />", "<style id='a'>a{}</style>", "<script>a</SCRIPT>",
    "<script a='>' b=\"</script>\"></style></script>", "<!-- a > b -->",
    "<template><div>x<link rel=canonical href=/t></template>",
    "<template><template></head></template><body></br></template>",
    "<template><svg><title>t</title><path/></svg></template>",
];

#[rustfmt::skip]
const DISRUPTIVE: &[&str] = &[
    "<body>", "<BODY class=a>", "</body>", "</html>", "</br>", "<img src=p.gif>", "<div id=x>",
    "</div>", "<p>", "<br />", "<b>", "Array", "\u{feff}", "\u{a0}", "&nbsp;", "&", "&am", "p;",
    "&#3", "2;", "< ", "<3", "\r", "<pre>", "</pre>", "<table>", "<colgroup>", "<col>", "<td>",
    "</table>", "<iframe><title></iframe>", "<textarea></body></textarea>", "<my-element>",
    "<svg><title>Icon</title><link rel=canonical href=/s/ /></svg>", "<svg/>",
    "<math><mi>x</mi></math>",
];

/// Openings that swallow, or change the reading of, whatever follows.
#[rustfmt::skip]
const SOUP: &[&str] = &[
    "<template>", "<svg>", "</svg>", "<math>", "<mi>", "<foreignObject>", "<desc>", "<![CDATA[>",
    "]]>", "<script>", "</script>", "<title>", "</title>", "<style>", "<noscript>", "</noscript>",
    "<!--", "-->", "<select>", "</select>", "<plaintext>", "<xmp>", "<link href=\"", "\"", "'", ">",
    "<", "i>", "</", "<!", "<!doctype", "\0",
];

fn joined(piece: impl Strategy<Value = &'static str>, max: usize) -> impl Strategy<Value = String> {
    vec(piece, 0..max).prop_map(|pieces| pieces.concat())
}

/// A document whose every element a tree builder would read as this crate does.
pub(crate) fn untidy() -> impl Strategy<Value = String> {
    let head = joined(prop_oneof![1 => select(METADATA), 3 => select(HARMLESS)], 6);
    let rest = prop_oneof![3 => select(METADATA), 2 => select(HARMLESS), 3 => select(DISRUPTIVE)];
    (select(&["", "<html>", "\u{feff}"][..]), head, joined(rest, 12))
        .prop_map(|(a, b, c)| [a, &b, &c].concat())
}

/// Anything at all.
pub(crate) fn soup() -> impl Strategy<Value = String> {
    let piece = prop_oneof![3 => select(METADATA), 4 => select(HARMLESS), 2 => select(DISRUPTIVE), 3 => select(SOUP)];
    (select(&["", "<template>", "<html>"][..]), joined(piece, 16))
        .prop_map(|(start, rest)| [start, &rest].concat())
}

pub(crate) fn chunk_sizes() -> impl Strategy<Value = Vec<usize>> {
    vec(prop_oneof![1..4usize, 1..200usize], 1..5)
}

/// `bytes` in chunks whose sizes go round `sizes`.
pub(crate) fn chunks<'a>(
    mut bytes: &'a [u8],
    sizes: &'a [usize],
) -> impl Iterator<Item = &'a [u8]> {
    sizes.iter().cycle().map_while(move |&size| {
        bytes.split_off(..size.min(bytes.len())).filter(|it| !it.is_empty())
    })
}

/// The same cases on every run. `PROPTEST_CASES` asks for more of them.
pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

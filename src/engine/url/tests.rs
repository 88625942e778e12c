use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::host::{Authority, parents};
use super::percent::{self, HexCase};
use super::{normalize, path, query};

#[test]
fn paths_get_one_spelling() {
    for (sent, normal) in [
        ("/%41%7e%2d%5F%2E%30", "/A~-_.0"),
        ("/a%2fb%c3%A9", "/a%2Fb%C3%A9"),
        ("/é [x]\\", "/%C3%A9%20%5Bx%5D%5C"),
        ("/5%/%4/%zz/%", "/5%25/%254/%25zz/%25"),
        ("/%%34%31", "/%2541"),
        ("/it's;a=b,c:d@e", "/it's;a=b,c:d@e"),
        ("/a/./b/../../../c", "/c"),
        ("/a/b/..", "/a/"),
        ("/a/%2e", "/a/"),
        ("/a//../b", "/a/b"),
        ("/..", "/"),
        ("/.a/..b/...", "/.a/..b/..."),
    ] {
        assert_eq!(path::normalize(sent), normal);
    }
}

#[test]
fn what_is_normal_is_borrowed() {
    let is_borrowed = |text, case| {
        matches!(percent::normalize(text, &percent::PATH, case), std::borrow::Cow::Borrowed(_))
    };
    assert!(is_borrowed("/a%C3%A9/b", HexCase::Upper) && is_borrowed("/a%c3%a9/b", HexCase::Lower));
    assert!(
        !is_borrowed("/a%c3%A9/b", HexCase::Upper) && !is_borrowed("/a%c3%A9/b", HexCase::Lower)
    );
}

#[test]
fn hex_case_is_told_from_letter_case() {
    assert!(percent::same_but_for_hex_case("/%c3%aFa", "/%C3%Afa"));
    for (left, right) in
        [("/%c3a", "/%c3A"), ("/a", "/A"), ("/%az", "/%Az"), ("/%c3", "/%c4"), ("/a", "/ab")]
    {
        assert!(!percent::same_but_for_hex_case(left, right), "{left} {right}");
    }
    assert!(!path::has_capitals("/a%C3%AFa") && path::has_capitals("/%C3A"));
    assert_eq!(path::lowercase("/A%C3%AFB"), "/a%C3%AFb");
}

#[test]
fn dropping_parameters_keeps_the_rest_byte_for_byte() {
    let without_x = |sent| query::without(sent, |name| name == "x" || name.is_empty());
    assert_eq!(without_x("a=%7e&&x=1&%78&b+c").as_deref(), Some("a=%7e&&b+c"));
    assert_eq!(without_x("x=1&&").as_deref(), Some(""));
    assert_eq!(without_x("a=x&&xx"), None);
}

#[test]
fn authorities_are_read_strictly() {
    let longest = "a.".repeat(126) + "a";
    for (text, host, port, trailing_dot) in [
        ("Example.TEST:", "example.test", None, false),
        ("a_b.test.:080", "a_b.test", Some(80), true),
        ("BÜCHER.test", "xn--bcher-kva.test", None, false),
        ("[0:0::1]", "[::1]", None, false),
        ("[::1]:65535", "[::1]", Some(65535), false),
        (&longest, &longest, None, false),
    ] {
        assert_eq!(Authority::parse(text), Ok(Authority { host: host.into(), port, trailing_dot }));
    }
    let too_long = format!("a{longest}");
    for text in [
        "", ".", ".a", "a..", "a..b", "a:+1", "a:65536", "a:1:2", "u@a", "a b", "a/b", "a*b",
        "::1", "[x]", &too_long,
    ] {
        assert!(Authority::parse(text).is_err(), "{text}");
    }
    assert_eq!(parents("a.b.c").collect::<Vec<_>>(), ["b.c", "c"]);
}

#[test]
fn whole_urls_keep_their_meaning() {
    for (url, normal) in [
        (
            "HTTP://U:p@Example.test:80//a/%7e/?&b=%2c'&#%7e",
            "http://U:p@example.test//a/~/?&b=%2C%27&#%7e",
        ),
        ("https://example.test.\\a?", "https://example.test./a?"),
        ("mailto:A%7e@example.test", "mailto:A%7e@example.test"),
        ("file:///a%7e", "file:///a%7e"),
        ("tel:112", "tel:112"),
        ("com.example.app:open", "com.example.app:open"),
    ] {
        assert_eq!(normalize(url).unwrap(), normal);
    }
    assert_eq!(
        normalize("http://a b/").unwrap_err().to_string().split(':').next(),
        Some("not a URL")
    );
}

#[test]
fn a_host_and_port_is_not_taken_for_a_scheme() {
    for text in ["example.test:8080/a", "localhost:80"] {
        assert!(normalize(text).unwrap_err().to_string().contains("needs a scheme"), "{text}");
    }
}

#[cfg(feature = "cli")]
#[test]
fn the_readable_form_hides_nothing() {
    for (url, iri) in [
        (
            "https://xn--bcher-kva.test:8/ni%C3%B1o/%F0%90%8C%80?q=%C3%A9#%C3%A9",
            "https://bücher.test:8/niño/𐌀?q=é#é",
        ),
        (
            "https://a.test/%2F%20%E9%C3%E2%80%AE%C2%A0%C2%85",
            "https://a.test/%2F%20%E9%C3%E2%80%AE%C2%A0%C2%85",
        ),
        ("mailto:%C3%A9", "mailto:%C3%A9"),
    ] {
        assert_eq!(super::readable::readable(url), iri);
    }
}

fn parts_of(parts: &'static [&str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(parts), 0..7).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn skipping_the_parser_changes_nothing(
        host in parts_of(&["a", "a", "a", "b.test", ".", "-", "0x7f", "1", "xn--", "B", ":80", "@"]),
        rest in parts_of(&["/", "/", "/..", "/.", "%2e", "%2E", "%", "%7e", "c:", "a", "?", "#", "&", "'", "\\", " "]),
    ) {
        let url = format!("http://{host}/{rest}");
        let by_parser = super::parse(&url).map(|url| super::whole::normalize_url(&url));
        prop_assert_eq!(normalize(&url).ok(), by_parser.ok());
    }
}

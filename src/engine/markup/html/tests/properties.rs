use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::documents::{chunk_sizes, seeded, soup, untidy};
use super::oracle::Verdict;
use super::{PROXY, facts, feed, metadata, read};
use crate::engine::markup::html::{Scope, Tag, Tracker};

const PROBE: &str = "<link rel=alternate hreflang=x href=probe>";

fn probe_lands_in_head(html: &str, at: usize) -> bool {
    Verdict::of([&html[..at], PROBE, &html[at..]].concat()).in_head("hreflang").contains(&"probe")
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn metadata_is_where_html5ever_puts_it(html in untidy()) {
        let (mut found, mut expected) = (metadata(&read(&html)), Verdict::of(&html).metadata);
        // Tables move misplaced elements ahead of themselves.
        found.sort();
        expected.sort();
        prop_assert_eq!(found, expected);
    }

    #[test]
    fn the_head_ends_where_html5ever_says(html in soup()) {
        let tracker = read(&html);
        let document = tracker.document();
        if document.obstacle().is_some() {
            prop_assert!(html.contains("<template>"));
            return Ok(());
        }
        let (mut found, mut expected) = (metadata(&tracker), Verdict::of(&html).metadata);
        found.retain(|it| it.2);
        expected.retain(|it| it.2);
        prop_assert_eq!(found, expected);
        prop_assert!(probe_lands_in_head(&html, document.insertion_point));
        if let Some(culprit) = &document.culprit {
            prop_assert!(probe_lands_in_head(&html, culprit.span.start));
            prop_assert!(!probe_lands_in_head(&html, culprit.span.end));
        }
    }

    #[test]
    fn neither_chunking_nor_the_fast_path_changes_the_facts(
        html in prop_oneof![untidy(), soup()],
        sizes in chunk_sizes(),
        padding in select(&[0, 100][..]),
        scope in prop_oneof![Just(Scope::Everything), Just(PROXY)],
    ) {
        // Room behind the last tags lets the vector searches reach them.
        let html = html + &" ".repeat(padding);
        let read = |tracker, sizes: &[usize]| facts(&feed(tracker, html.as_bytes(), sizes));
        let new = || Tracker::new(scope, None);
        let reference = read(new().without_fast_path(), &[usize::MAX]);
        prop_assert_eq!(&read(new(), &[usize::MAX]), &reference);
        prop_assert_eq!(&read(new(), &sizes), &reference);
        prop_assert_eq!(&read(new().without_fast_path(), &sizes), &reference);
    }

    #[test]
    fn late_tags_are_those_that_html5ever_finds(body in untidy(), sizes in chunk_sizes()) {
        let html = format!("<html><body><meta name=robots>{body}");
        let mut found = metadata(&feed(Tracker::new(PROXY, None), html.as_bytes(), &sizes));
        let mut expected = Verdict::of(&html).metadata;
        found.sort();
        expected.sort();
        prop_assert_eq!(found, expected);
    }

    #[test]
    fn a_tag_ends_where_its_attributes_do(
        pieces in vec(select(&["a", "=", "\"", "'", " ", "\n", ">", "/", " a=\"b\"", " c='0123456789abcdef'"][..]), 0..14),
    ) {
        let tag = format!("{:16}<a{}", "", pieces.concat());
        let padded = format!("{tag}{}", "x".repeat(200));
        let by_bytes = (18..=tag.len()).find_map(|len| Tag::at(&tag.as_bytes()[..len], 16).end_of_any_form());
        prop_assert_eq!(Tag::at(padded.as_bytes(), 16).end(), by_bytes);
    }

    #[test]
    fn the_prefilter_misses_no_tag(body in soup(), padding in 0..200usize, sizes in chunk_sizes()) {
        let html = format!("<html><body>{}{body}{}", "x".repeat(padding), "y".repeat(padding));
        let read = |tracker, sizes: &[usize]| facts(&feed(tracker, html.as_bytes(), sizes));
        let new = || Tracker::new(PROXY, None);
        let reference = read(new().without_fast_path(), &[usize::MAX]);
        for sizes in [&sizes[..], &[padding + 13, usize::MAX], &[usize::MAX]] {
            prop_assert_eq!(&read(new(), sizes), &reference);
        }
    }
}

#[test]
fn a_long_body_is_searched_without_being_kept() {
    let filler =
        "<p>text\n<svg><title>Icon</title></svg><!-- <link rel=canonical> -->".repeat(20_000);
    let mut tracker = Tracker::new(PROXY, None);
    for chunk in
        format!("<head>\n<body>{filler}<link rel=canonical href=/a>").as_bytes().chunks(5000)
    {
        tracker.push(chunk);
        assert!(tracker.memory() < 110 << 10, "{}", tracker.memory());
    }
    tracker.finish();
    assert_eq!(metadata(&tracker), [("canonical", "/a".to_owned(), false)]);
    assert_eq!(tracker.document().line(tracker.document().entries()[0].span.start), 20_002);
}

#[test]
fn a_late_tag_is_found_across_two_chunks() {
    let (start, filler) = ("<head><body><p>", "<p>text".repeat(10_000));
    let late = "<LINK rel=canonical href=/a>";
    for (html, found) in [
        (format!("{start}{filler}"), 0),
        (format!("{start}{filler}{late}"), 1),
        (format!("{start}{late}{filler}"), 1),
    ] {
        for first in start.len()..start.len() + late.len() {
            let tracker = feed(Tracker::new(PROXY, None), html.as_bytes(), &[first, usize::MAX]);
            assert_eq!(metadata(&tracker).len(), found);
        }
    }
}

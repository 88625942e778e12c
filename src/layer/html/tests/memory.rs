//! The memory budget, and taking turns.

use std::collections::BTreeSet;

use super::*;
use crate::engine::budget::{Budget, DEFAULT_LIMIT};
use crate::engine::markup::coding::Coding;
use crate::engine::markup::coding::tests::{CODINGS, compress, compress_parts, decompress, prose};

fn within(budget: &Arc<Budget>, mode: &str, more: &str) -> Proxy {
    let proxy = Proxy::new(mode, more);
    Proxy { layer: proxy.layer.budget(Arc::clone(budget)), ..proxy }
}

#[test]
fn past_the_budget_a_page_goes_out_untouched_and_is_counted() {
    let html = BARE.replace("<title>", &format!("<style>{}</style><title>", " ".repeat(100_000)));
    for (name, coding) in CODINGS {
        for (limit, mode) in [
            (0, "verify"),
            (0, "inject"),
            (16 << 10, "inject"),
            (64 << 10, "verify"),
            (64 << 10, "repair"),
        ] {
            let (budget, encoded) = (Budget::new(limit), compress(coding, html.as_bytes()));
            let fields = [("content-encoding", name), ("etag", "\"v1\"")];
            let steps = encoded.chunks(encoded.len() * 9 / 10).map(data);
            let outcome = within(&budget, mode, "").fetch(page(&fields, steps));
            assert!(
                outcome.ended && outcome.body == encoded && outcome.reports.is_empty(),
                "{name} {mode} {limit}: {outcome:?}"
            );
            assert_eq!(
                (outcome.header("etag"), budget.pages_skipped(), budget.used()),
                (Some("\"v1\""), 1, 0)
            );
        }
    }
}

#[test]
fn an_edit_starts_only_with_room_for_its_codecs() {
    let encoded = compress(Coding::Brotli, BARE.as_bytes());
    for (limit, sent) in [(256 << 10, BARE), (1 << 20, &*tagged()), (8 << 20, &*tagged())] {
        let response = page(&[("content-encoding", "br")], [data(&encoded)]);
        let outcome = within(&Budget::new(limit), "inject", "").fetch(response);
        assert_eq!(decompress(Coding::Brotli, &outcome.body).0, sent.as_bytes());
    }
}

#[test]
fn a_page_is_rewritten_in_full_or_untouched_or_aborted() {
    let rewrite = |limit: usize, tag_len: usize, name, coding| {
        let link = |url| format!("<a href={url}><img src='{}'>", "x".repeat(tag_len)).repeat(3);
        let (before, after) = (tagged() + &link("/b"), tagged() + &link("/b/"));
        let (budget, encoded) = (Budget::new(limit), compress(coding, before.as_bytes()));
        let fields = [("content-encoding", name), ("etag", "\"v1\"")];
        let response = page(&fields, encoded.chunks(50_000).map(data));
        let outcome = within(&budget, "inject", "html.rewrite = ['links']").fetch(response);
        assert_eq!(budget.used(), 0);
        if outcome.error.is_some() {
            assert!(!outcome.ended && budget.pages_skipped() > 0);
            return "aborted";
        }
        let is_untouched = outcome.header("etag") == Some("\"v1\"");
        let expected = if is_untouched { before } else { after };
        assert!(decompress(coding, &outcome.body).0 == expected.as_bytes(), "{name} {limit}");
        if is_untouched { "untouched" } else { "rewritten" }
    };
    for (name, coding) in CODINGS {
        let limits = (0..48).map(|step| step << 18);
        let mut outcomes = Vec::from_iter(limits.map(|it| rewrite(it, 40_000, name, coding)));
        outcomes.dedup();
        assert_eq!(outcomes, ["untouched", "rewritten"], "{name}");
    }
    let outcomes = [300 << 10, 600 << 10, 8 << 20]
        .map(|limit| rewrite(limit, 400_000, "identity", Coding::Identity));
    assert_eq!(outcomes, ["untouched", "rewritten", "rewritten"]);
}

#[test]
fn a_chunk_that_decodes_to_much_is_worked_on_in_turns() {
    let html = format!("{BARE}{}", "<p>text</p>".repeat(100_000));
    for mode in ["verify", "repair"] {
        let response =
            page(&[("content-encoding", "br")], [data(compress(Coding::Brotli, html.as_bytes()))]);
        let outcome = Proxy::new(mode, "").fetch(response);
        assert!(outcome.ended && outcome.pauses >= 7, "{mode}: {}", outcome.pauses);
        assert_eq!(outcome.rules(), ["CANONICAL-MISSING"]);
    }
}

/// Fetches `count` copies of a page that are all under way at once: each stalls after the first
/// of its two `parts`, and goes on only when all have got that far.
fn fetch_together(proxy: &Proxy, count: usize, name: &str, parts: &[Vec<u8>]) -> Vec<Outcome> {
    let cx = &mut Context::from_waker(Waker::noop());
    let start = |_| {
        let steps = [data(&parts[0]), Step::Pause, Step::Pause, Step::Pause, data(&parts[1])];
        let origin = Origin(Some(page(&[("content-encoding", name)], steps)), Arc::default());
        let response = pin!(proxy.layer.layer(origin).call(get("/a/", &[]))).poll(cx);
        let Poll::Ready(Ok(response)) = response else { panic!("the head was held") };
        let (mut body, mut outcome) = (response.into_body(), Outcome::default());
        while let Poll::Ready(Some(frame)) = Pin::new(&mut body).poll_frame(cx) {
            outcome.body.extend(frame.unwrap().into_data().unwrap());
        }
        (body, outcome)
    };
    let started: Vec<_> = (0..count).map(start).collect();
    let finish = |(body, mut outcome): (_, Outcome)| {
        outcome.read(body, 100);
        outcome
    };
    started.into_iter().map(finish).collect()
}

#[test]
fn two_hundred_compressed_pages_are_edited_at_once_within_the_default_limit() {
    let text = prose(5000, 1).repeat(20);
    // One site among several may use three quarters of the limit.
    for (percent, more) in [(75, ""), (100, "html.rewrite = ['links']")] {
        for (name, coding) in [("br", Coding::Brotli), ("zstd", Coding::Zstd)] {
            let parts = compress_parts(coding, 6, &[&[BARE.as_bytes(), &text].concat(), b"end"]);
            let budget = Budget::new(DEFAULT_LIMIT).share(percent);
            let expected = ([tagged().as_bytes(), &text, b"end"].concat(), true);
            let outcomes = fetch_together(&within(&budget, "inject", more), 200, name, &parts);
            // Most bodies are equal, and need decoding only once.
            let bodies = BTreeSet::from_iter(outcomes.iter().map(|it| &it.body));
            assert!(bodies.iter().all(|it| decompress(coding, it) == expected), "{name} {more}");
            assert_eq!(budget.pages_skipped(), 0, "{name} {more}");
        }
    }
}

#[test]
fn an_edit_that_outgrows_the_budget_waits_its_turn() {
    let text = "<p>text</p>".repeat(150_000);
    for (name, coding) in [("br", Coding::Brotli), ("zstd", Coding::Zstd)] {
        let parts = compress_parts(coding, 6, &[BARE.as_bytes(), text.as_bytes()]);
        let budget = Budget::new(1 << 20);
        let mut proxy = within(&budget, "inject", "");
        let fetch = |proxy: &Proxy| fetch_together(proxy, 1, name, &parts).remove(0);
        assert!(decompress(coding, &fetch(&proxy).body) == ((tagged() + &text).into_bytes(), true));

        let mut other = budget.reserve(0).unwrap();
        assert!(other.overdraw(2 << 20) && other.resize(0));
        let waiting = fetch(&proxy);
        assert!(!waiting.ended && waiting.error.is_none(), "{name}");
        proxy.layer = proxy.layer.timer(|_| Box::pin(ready(())));
        assert!(fetch(&proxy).error.unwrap().to_string().contains("limits.memory"), "{name}");
        drop(other);
        assert!(fetch(&proxy).ended && budget.used() == 0, "{name}");
    }
}

#[test]
fn a_long_page_of_known_length_is_edited_only_with_room_for_all_of_it() {
    let html = [BARE.as_bytes(), &prose(1_000_000, 1)].concat();
    for (name, coding) in [("br", Coding::Brotli), ("zstd", Coding::Zstd)] {
        let encoded = compress_parts(coding, 1, &[BARE.as_bytes(), &html[BARE.len()..]]).concat();
        let length = encoded.len().to_string();
        let is_edited = |limit| {
            // Another edit is past the limit already, so this one cannot be.
            let budget = Budget::new(limit);
            let mut other = budget.reserve(0).unwrap();
            assert!(other.overdraw(2 * limit) && other.resize(0));
            let fields = [("content-encoding", name), ("content-length", &length)];
            let response = page(&fields, encoded.chunks(1000).map(data));
            let outcome = within(&budget, "inject", "").fetch(response);
            assert!(outcome.ended, "{name} {limit}");
            outcome.body != encoded
        };
        assert_eq!([1 << 20, 8 << 20].map(is_edited), [false, true], "{name}");
    }
}

//! The memory budget, and taking turns.

use super::*;
use crate::engine::budget::Budget;
use crate::engine::markup::coding::Coding;
use crate::engine::markup::coding::tests::{CODINGS, compress, decompress};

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
    for (limit, sent) in [(1 << 20, BARE), (8 << 20, &*tagged())] {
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
    assert_eq!(outcomes, ["untouched", "aborted", "rewritten"]);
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

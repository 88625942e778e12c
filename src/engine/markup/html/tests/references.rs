//! The verdicts of parse5 and Chromium in `../shared/head`, at many chunkings.

use serde_json::{Value, json};

use super::{feed, metadata};
use crate::engine::markup::html::{CulpritKind, Scope, Tracker};

const CHUNKINGS: [&[usize]; 7] = [&[usize::MAX], &[1], &[2], &[3], &[7], &[64], &[1, 40, 5]];

#[derive(Debug, Default)]
struct Score {
    cases: usize,
    unchecked: Vec<String>,
    body_differs: Vec<String>,
}

/// Fails on any disagreement about the head.
fn score(file: &str, sizes: &[usize]) -> Score {
    let path = format!("{}/../shared/head/{file}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let mut score = Score::default();
    for line in std::fs::read_to_string(path).unwrap().lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let html = case["html"].as_str().unwrap();
        let tracker =
            feed(Tracker::new(Scope::Everything, Some(encoding_rs::UTF_8)), html.as_bytes(), sizes);
        let document = tracker.document();
        score.cases += 1;
        if document.obstacle().is_some() {
            score.unchecked.push(html.to_owned());
            continue;
        }
        let closed_by = document.culprit.as_ref().map(|it| match it.kind {
            CulpritKind::Text => json!({"kind": it.kind, "name": null, "offset": null}),
            _ => json!({"kind": it.kind, "name": document.tag_name(it.span.start), "offset": it.span.start}),
        });
        assert_eq!(json!(closed_by), case["head_closed_by"], "{html:?} in chunks of {sizes:?}");
        let entry =
            |(kind, value, in_head)| json!({"kind": kind, "value": value, "in_head": in_head});
        let found: Vec<_> = metadata(&tracker).into_iter().map(entry).collect();
        let expected = case["metadata"].as_array().unwrap();
        let in_head = |all: &[Value]| {
            all.iter().filter(|it| it["in_head"] == true).cloned().collect::<Vec<_>>()
        };
        assert_eq!(in_head(&found), in_head(expected), "{html:?} in chunks of {sizes:?}");
        if found != *expected {
            score.body_differs.push(html.to_owned());
        }
    }
    score
}

#[test]
#[ignore = "needs ../shared"]
fn named_and_generated_cases_match_in_full() {
    for (file, sizes) in
        ["named", "generated"].into_iter().flat_map(|file| CHUNKINGS.map(|it| (file, it)))
    {
        let score = score(file, sizes);
        assert!(
            score.cases > 70 && score.unchecked.is_empty() && score.body_differs.is_empty(),
            "{score:#?}"
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn html5lib_cases_match_within_the_allowance() {
    for sizes in CHUNKINGS {
        let score = score("html5lib", sizes);
        assert!(score.cases > 700 && score.unchecked.len() * 100 <= score.cases, "{score:#?}");
        assert!(
            (score.body_differs.len() + score.unchecked.len()) * 20 <= score.cases,
            "{score:#?}"
        );
    }
}

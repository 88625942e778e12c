//! Small sites made of a few pages, for the tests that crawl, probe or report on one.

use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;

use super::{Origin, Run, SITE, canonry, reply};

/// A page with these parts. `head` comes before the canonical, unless that is empty.
pub(crate) fn page(head: &str, canonical: &str, body: &str) -> Vec<u8> {
    let tag = match canonical {
        "" => String::new(),
        url => format!("<link rel=canonical href='{url}'>"),
    };
    let html = format!("<!doctype html><html><head><title>T</title>{head}{tag}</head><body>{body}");
    reply(200, "content-type: text/html; charset=utf-8", html)
}

/// A faultless page at `path` on [`SITE`].
pub(crate) fn clean(path: &str, body: &str) -> Vec<u8> {
    page("", &format!("{SITE}{path}"), body)
}

pub(crate) fn links(urls: &str) -> String {
    urls.split_whitespace().map(|url| format!("<a href='{url}'>link</a>")).collect()
}

pub(crate) fn not_found() -> Vec<u8> {
    reply(404, "content-type: text/html", "<!doctype html><title>Not found</title>")
}

/// A folder whose `canonry.toml` puts [`SITE`] before `origin`, with further top-level `keys`.
pub(crate) fn configured(origin: &Origin, keys: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let site = format!("site.url = '{SITE}'\nsite.aliases = ['example.test']");
    let policy = format!("{site}\norigin.url = '{}'\n{keys}", origin.url());
    std::fs::write(folder.path().join("canonry.toml"), policy).unwrap();
    folder
}

/// Runs a command line whose arguments hold no spaces.
pub(crate) fn run(folder: &Path, line: &str) -> Run {
    canonry(folder, &line.split_whitespace().collect::<Vec<_>>(), "")
}

/// A JSON string's text, without [`SITE`].
pub(crate) fn short(value: &Value) -> String {
    value.as_str().unwrap().replace(SITE, "")
}

/// "/path RULE" for each row of `report`, or each finding of `audit`, sorted.
pub(crate) fn findings(run: &Run) -> Vec<String> {
    let mut names = Vec::new();
    for row in run.json() {
        let nested = row["findings"].as_array().map_or(std::slice::from_ref(&row), Vec::as_slice);
        names.extend(
            nested.iter().map(|it| format!("{} {}", short(&row["page"]), short(&it["rule"]))),
        );
    }
    names.sort();
    names
}

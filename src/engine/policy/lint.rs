//! Checks that involve several keys.

use super::document::Document;
use super::names::{Glob, Name};
use super::schema::{HtmlMode, HtmlTable, PolicyFile, QueryTable};
use super::values::YEAR;

/// Names that select content on most sites.
const USUALLY_CONTENT: [&str; 14] = [
    "id", "page", "p", "q", "s", "paged", "page_id", "cat", "category", "product", "search", "tag",
    "lang", "post",
];

pub(super) fn check(file: &PolicyFile, preset: &PolicyFile, document: &mut Document<'_>) {
    if file.site.url.is_none() {
        document.missing("site.url", "add `url = \"https://www.example.com\"` under [site]");
    }
    check_hsts(file, document);
    check_rewrite(file, document);

    let content = file.query.content.as_ref().or(preset.query.content.as_ref());
    let content = content.map_or(&[][..], Vec::as_slice);
    check_query("query", &file.query, content, document);
    for (index, rule) in file.rule.iter().enumerate() {
        let key = format!("rule[{index}]");
        if rule.paths.is_empty() && rule.params.is_empty() && !document.refused(&key) {
            let remedy = "add `paths` or `params`; `paths = [\"/**\"]` matches everything";
            document.error(&key, "matches nothing", remedy);
        }
        let content = rule.query.content.as_deref().unwrap_or(content);
        check_query(&format!("{key}.query"), &rule.query, content, document);
    }
}

fn check_hsts(file: &PolicyFile, document: &mut Document<'_>) {
    let Some(hsts) = &file.hsts else { return };
    if file.site.url.as_ref().is_some_and(|url| !url.https) {
        document.error("hsts", "needs an https site", "use https in `site.url`, or remove [hsts]");
    }
    if hsts.preload && (!hsts.include_subdomains || hsts.max_age.is_some_and(|age| age.0 < YEAR)) {
        let remedy = "set `include_subdomains = true` and a `max_age` of \"365d\" or more";
        document.error("hsts.preload", "the preload list would refuse this header", remedy);
    }
}

/// `html.rewrite` does nothing without a mode that edits, here or in a rule that may match too.
fn check_rewrite(file: &PolicyFile, document: &mut Document<'_>) {
    let edits = |html: &HtmlTable| matches!(html.mode, Some(HtmlMode::Inject | HtmlMode::Repair));
    if edits(&file.html) || file.rule.iter().any(|rule| edits(&rule.html)) {
        return;
    }
    let rules = file.rule.iter().enumerate().map(|(at, rule)| (format!("rule[{at}]."), &rule.html));
    for (prefix, html) in std::iter::once((String::new(), &file.html)).chain(rules) {
        if html.rewrite.as_ref().is_some_and(|kinds| !kinds.is_empty()) {
            let remedy = "set `html.mode` to \"inject\" or \"repair\"";
            document.error(&format!("{prefix}html.rewrite"), "needs a mode that edits", remedy);
        }
    }
}

/// Dropping a name that selects content would merge different pages into one.
fn check_query(table: &str, query: &QueryTable, content: &[Name], document: &mut Document<'_>) {
    for (list, entries) in [("remove", &query.remove), ("ignore", &query.ignore)] {
        let key = format!("{table}.{list}");
        for entry in entries.iter().flatten() {
            let globs: Vec<_> = entry.members().map(Glob::new_case_insensitive).collect();
            let catches = |name: &&str| globs.iter().any(|glob| glob.matches(name));
            let overlaps = |name: &&str| {
                catches(name) || entry.members().any(|member| Glob::new(name).matches(member))
            };
            // A name that is spelled out wins over a group.
            let is_exact = !entry.is_group() && !entry.as_str().contains('*');
            let entry = entry.as_str();
            let gives_way = |name: &&str| is_exact && Glob::new(name).matches(entry);
            let mut protected = content
                .iter()
                .flat_map(|it| it.members().filter(|name| !(it.is_group() && gives_way(name))));
            if let Some(name) = protected.find(overlaps) {
                let message = format!(
                    "{entry:?} catches `{name}`, which `query.content` says selects content"
                );
                let remedy = "list only names that never change the page, such as \"@tracking\"";
                document.error(&key, message, remedy);
            } else if let Some(name) = USUALLY_CONTENT.into_iter().find(catches) {
                let message = format!("{entry:?} catches `{name}`, which usually selects content");
                let remedy =
                    "different pages would share one URL; narrow the list unless that is meant";
                document.warn(&key, message, remedy);
            }
        }
    }
}

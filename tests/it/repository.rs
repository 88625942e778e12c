//! Keeps the documents, shipped files and module order true to the code.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::canonry;
use crate::support::tls::Authority;

/// A module may import only those before it.
const ORDER: &[&str] = &[
    "engine::url",
    "engine::privacy",
    "engine::input",
    "engine::policy",
    "engine::identity",
    "engine::finding",
    "engine::budget",
    "engine::recent",
    "engine::markup::robots",
    "engine::markup::splice",
    "engine::markup::coding",
    "engine::markup::html",
    "engine::markup::xml",
    "engine::markup::rewrite",
    "engine::matching",
    "engine::rules",
    "engine::page",
    "layer",
    "config",
    "proxy",
    "monitor::store",
    "monitor::report",
    "monitor::recheck",
    "monitor::lookout",
    "monitor::moves",
    "monitor::blame",
    "monitor::alert",
    "crawl::fetch",
    "crawl::audit",
    "crawl::probe",
    "crawl::watch",
    "server",
    "cli",
    "fuzzing",
];
const LAST_WITHOUT_IO: &str = "layer";

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub(crate) fn files(pattern: &str) -> Vec<(PathBuf, String)> {
    let paths =
        glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(root().to_str().unwrap())))
            .unwrap();
    paths
        .map(Result::unwrap)
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

#[test]
fn modules_import_in_one_direction_and_the_core_does_no_io() {
    let rank = |path: &str| ORDER.iter().position(|module| path.starts_with(module));
    for (path, text) in files("src/**/*.rs") {
        let module = path.strip_prefix(root().join("src")).unwrap().to_str().unwrap();
        let module = module.replace('/', "::");
        let only_lists_modules = !text.contains("crate::") && module.ends_with("mod.rs");
        if matches!(&*module, "lib.rs" | "main.rs")
            || module.contains("tests")
            || only_lists_modules
        {
            continue;
        }
        let own = rank(&module).unwrap_or_else(|| panic!("{module} has no place in the order"));
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for line in code.lines().filter(|line| !line.trim_start().starts_with("//")) {
            let used = line.split("crate::").skip(1).filter_map(rank);
            assert!(used.max().is_none_or(|used| used <= own), "{}: {line}", path.display());
            let does_io = ["tokio", "hyper", "std::fs", "Instant::now", "SystemTime"]
                .iter()
                .any(|word| line.contains(word));
            assert!(!does_io || Some(own) > rank(LAST_WITHOUT_IO), "{}: {line}", path.display());
        }
    }
}

/// Runs `check`, with a site, an origin and any file that the policy names made up for it.
fn assert_passes_check(name: &Path, policy: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mut file: toml::Table =
        policy.parse().unwrap_or_else(|error| panic!("{}: {error}", name.display()));
    for (table, url) in [("site", "https://www.example.com"), ("origin", "http://127.0.0.1:8080")] {
        file.entry(table)
            .or_insert(toml::Table::new().into())
            .as_table_mut()
            .unwrap()
            .entry("url")
            .or_insert(url.into());
    }
    Authority::new().issue(&folder.path().join("made-up"), &["www.example.com"]);
    fs::write(folder.path().join("token"), "a made-up token, long enough").unwrap();
    fs::write(folder.path().join("moves.csv"), "/old,/new").unwrap();
    file.iter_mut().for_each(|(key, value)| point_at_made_up_files(key, value));
    fs::write(folder.path().join("canonry.toml"), file.to_string()).unwrap();
    let run = canonry(folder.path(), &["check"], "");
    assert_eq!(run.code, 0, "{}:\n{policy}\n{}", name.display(), run.stderr);
}

fn point_at_made_up_files(key: &str, value: &mut toml::Value) {
    match (key, &mut *value) {
        (_, toml::Value::Table(table)) => {
            table.iter_mut().for_each(|(key, value)| point_at_made_up_files(key, value))
        }
        (_, toml::Value::Array(items)) => {
            items.iter_mut().for_each(|item| point_at_made_up_files(key, item))
        }
        ("cert" | "ca_file", _) => *value = "made-up.crt".into(),
        ("key", _) => *value = "made-up.key".into(),
        ("token_file", _) => *value = "token".into(),
        ("access", toml::Value::String(path)) if path.contains('/') => *value = "access.log".into(),
        _ => {}
    }
}

#[test]
fn every_shipped_policy_passes_check() {
    let policies = files("config/*.toml");
    assert_eq!(policies.len(), 3);
    for (path, text) in policies {
        assert_passes_check(&path, &text);
        // Keys that are commented out must be right too.
        assert_passes_check(&path, &text.replace("\n#~ ", "\n"));
    }
}

#[test]
fn every_policy_in_the_docs_passes_check() {
    let mut count = 0;
    for (path, text) in [files("README.md"), files("docs/*.md")].concat() {
        let blocks = text.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        for block in blocks.filter(|block| !block.contains("[dependencies]")) {
            assert_passes_check(&path, block);
            count += 1;
        }
    }
    assert!(count > 5);
}

#[test]
fn the_json_schema_is_current() {
    let committed = fs::read_to_string(root().join("config/canonry.schema.json")).unwrap();
    assert!(
        canonry(root(), &["generate", "schema"], "").stdout == committed,
        "run: canonry generate schema > config/canonry.schema.json"
    );
}

#[test]
fn every_key_is_in_the_reference_and_the_commented_file() {
    let schema: serde_json::Value =
        serde_json::from_str(&canonry(root(), &["generate", "schema"], "").stdout).unwrap();
    let tables = schema["definitions"]
        .as_object()
        .unwrap()
        .values()
        .filter_map(|table| table["properties"].as_object());
    let (reference, commented) =
        (files("docs/policy.md").remove(0).1, files("config/full.toml").remove(0).1);
    for key in tables.flat_map(|keys| keys.keys()) {
        assert!(
            reference.contains(&format!("{key}`")) || reference.contains(&format!("{key}]`")),
            "docs/policy.md lacks {key}"
        );
        assert!(
            commented.contains(&format!("{key} =")) || commented.contains(&format!("{key}]")),
            "config/full.toml lacks {key}"
        );
    }
}

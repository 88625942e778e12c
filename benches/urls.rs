//! What the URL engine costs per request: `cargo bench --bench urls`.

#![allow(clippy::unwrap_used, reason = "a benchmark that cannot be set up should stop")]

use canonry::Policy;
use divan::{Bencher, black_box};
use http::Method;

const URLS: [&str; 4] = [
    "https://www.example.com/2024/05/a-post/",
    "https://www.example.com/a-post/?utm_source=news&page=2",
    "http://example.com//a/../%7Eana/index.php",
    "https://bücher.example/año/",
];

fn main() {
    divan::main();
}

fn wordpress(rules: usize) -> Policy {
    let site = "site = { url = 'https://www.example.com', aliases = ['example.com'], preset = 'wordpress' }\n";
    let rules =
        (0..rules).map(|n| format!("[[rule]]\npaths = ['/section-{n}/**']\nredirect = 'host'\n"));
    Policy::from_toml(&(site.to_owned() + &rules.collect::<String>())).unwrap()
}

#[divan::bench(args = URLS)]
fn decide(bencher: Bencher<'_, '_>, url: &str) {
    let policy = wordpress(0);
    bencher.bench(|| policy.decide(&Method::GET, black_box(url)));
}

#[divan::bench(args = [10, 100, 1000])]
fn decide_among_rules(bencher: Bencher<'_, '_>, rules: usize) {
    let policy = wordpress(rules);
    bencher.bench(|| policy.decide(&Method::GET, black_box(URLS[0])));
}

#[divan::bench(args = URLS)]
fn normalize(url: &str) -> String {
    canonry::normalize(black_box(url)).unwrap()
}

//! What the tower layers cost per request: `cargo bench --bench pages`.
//!
//! `BENCH_PAGE=file.html` measures a page of your own, which should have no canonical tag.

#![allow(clippy::unwrap_used, reason = "a benchmark that cannot be set up should stop")]

mod sample;
mod serve;

use std::io::Write;

use bytes::Bytes;
use canonry::{HtmlLayer, MapRow, PageReport, Policy, RedirectLayer, SchemeSource};
use divan::Bencher;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, HeaderValue, Request};
use serve::{Chunks, Origin, serve};
use tower_layer::Layer;

const CODINGS: [&str; 4] = ["identity", "gzip", "br", "zstd"];
const HEAD: usize = 15_000;
const BODY: usize = 85_000;
/// A small page, a usual one and one ten times that.
const KILOBYTES: [usize; 3] = [10, 100, 1000];
/// About what one read from an origin brings.
const CHUNK: usize = 64 << 10;

fn main() {
    divan::main();
}

fn bare() -> String {
    std::env::var_os("BENCH_PAGE")
        .map_or_else(|| sample::page(HEAD, BODY), |path| std::fs::read_to_string(path).unwrap())
}

fn of_size(kilobytes: usize) -> String {
    sample::page(HEAD * kilobytes / 100, BODY * kilobytes / 100)
}

fn tagged(html: &str) -> String {
    html.replacen("</head>", &format!("{}</head>", sample::TAG), 1)
}

fn encode(coding: &str, html: &str) -> Vec<u8> {
    let mut out = Vec::new();
    let mut writer: Box<dyn Write> = match coding {
        "gzip" => Box::new(flate2::write::GzEncoder::new(&mut out, flate2::Compression::new(6))),
        "br" => Box::new(brotli::CompressorWriter::new(&mut out, 4096, 5, 22)),
        "zstd" => Box::new(zstd::Encoder::new(&mut out, 3).unwrap().auto_finish()),
        _ => Box::new(&mut out),
    };
    writer.write_all(html.as_bytes()).unwrap();
    drop(writer);
    out
}

fn measure(bencher: Bencher<'_, '_>, mode: &str, coding: &'static str, html: &str, size: usize) {
    measure_with(bencher, &policy(&format!("html.mode = '{mode}'")), coding, html, size);
}

fn policy(keys: &str) -> Policy {
    let site = "site = { url = 'https://www.example.test', aliases = ['example.test'] }";
    Policy::from_toml(&format!("{site}\n{keys}")).unwrap()
}

fn measure_with(
    bencher: Bencher<'_, '_>,
    policy: &Policy,
    coding: &'static str,
    html: &str,
    size: usize,
) {
    let layer = HtmlLayer::new(policy.clone(), |report: &PageReport| {
        assert!(report.findings().iter().all(|finding| finding.repaired()), "{report:?}");
    });
    let bytes = encode(coding, html);
    let headers = HeaderMap::from_iter([
        (CONTENT_TYPE, HeaderValue::from_static("text/html; charset=UTF-8")),
        (CONTENT_ENCODING, HeaderValue::from_static(coding)),
        (CONTENT_LENGTH, bytes.len().into()),
    ]);
    let mut service = layer.layer(Origin { headers, body: Chunks { bytes: bytes.into(), size } });
    bencher.bench_local(|| serve(&mut service, Request::get("/page/").body(()).unwrap()));
}

/// The cost of the harness, to subtract from the others.
#[divan::bench]
fn off(bencher: Bencher<'_, '_>) {
    measure(bencher, "off", "identity", &bare(), CHUNK);
}

#[divan::bench(args = CODINGS)]
fn verify(bencher: Bencher<'_, '_>, coding: &'static str) {
    measure(bencher, "verify", coding, &tagged(&bare()), CHUNK);
}

#[divan::bench(args = CODINGS)]
fn inject(bencher: Bencher<'_, '_>, coding: &'static str) {
    measure(bencher, "inject", coding, &bare(), CHUNK);
}

/// What it costs just to read a page: counting its lines.
#[divan::bench(args = KILOBYTES)]
fn by_size_read(bencher: Bencher<'_, '_>, kilobytes: usize) {
    let html = of_size(kilobytes);
    bencher.bench_local(|| divan::black_box(&html).lines().count());
}

#[divan::bench(args = KILOBYTES)]
fn by_size_verify(bencher: Bencher<'_, '_>, kilobytes: usize) {
    measure(bencher, "verify", "identity", &tagged(&of_size(kilobytes)), CHUNK);
}

#[divan::bench(args = KILOBYTES)]
fn by_size_inject(bencher: Bencher<'_, '_>, kilobytes: usize) {
    measure(bencher, "inject", "identity", &of_size(kilobytes), CHUNK);
}

#[divan::bench(args = KILOBYTES)]
fn by_size_rewrite(bencher: Bencher<'_, '_>, kilobytes: usize) {
    let policy = policy("html = { mode = 'inject', rewrite = ['meta', 'links', 'assets'] }");
    let html = of_size(kilobytes).replace("https://www.example.test", "http://example.test");
    measure_with(bencher, &policy, "identity", &html, CHUNK);
}

#[divan::bench(args = [10, 1000, 10_000])]
fn redirect_by_map_rows(bencher: Bencher<'_, '_>, rows: usize) {
    let map = (0..rows).map(|row| MapRow::new(format!("/old-{row}"), format!("/new-{row}/")));
    let layer = RedirectLayer::new(policy("").with_map("moves", map).unwrap(), SchemeSource::Http);
    let body = Chunks { bytes: Bytes::new(), size: CHUNK };
    let mut service = layer.layer(Origin { headers: HeaderMap::new(), body });
    bencher.bench_local(|| {
        let request = Request::get("http://example.test/old-7").body(()).unwrap();
        let response = serve(&mut service, request);
        assert_eq!(response.headers()[LOCATION], "https://www.example.test/new-7/");
    });
}

/// An image at the top of the head leaves all of it to lol_html.
#[divan::bench]
fn repair_broken_head(bencher: Bencher<'_, '_>) {
    let html = tagged(&bare()).replacen("<title>", "<img src=pixel.gif><title>", 1);
    measure(bencher, "repair", "identity", &html, CHUNK);
}

#[divan::bench(args = [7_500, 75_000, 750_000])]
fn verify_by_head_size(bencher: Bencher<'_, '_>, head: usize) {
    measure(bencher, "verify", "identity", &tagged(&sample::page(head, BODY)), CHUNK);
}

/// The worst chunking for the worst head: one long tag, 16 bytes at a time.
#[divan::bench(args = [7_500, 75_000, 750_000], sample_count = 10)]
fn verify_one_long_tag(bencher: Bencher<'_, '_>, len: usize) {
    let html = format!("<head><meta content='{}'></head><body>", "a>".repeat(len / 2));
    measure(bencher, "verify", "identity", &tagged(&html), 16);
}

//! What the HTML layer costs per page: `cargo bench --bench pages`.
//!
//! `BENCH_PAGE=file.html` measures a page of your own, which should have no canonical tag.

#![allow(clippy::unwrap_used, reason = "a benchmark that cannot be set up should stop")]

mod sample;
mod serve;

use std::io::Write;

use canonry::{HtmlLayer, PageReport, Policy};
use divan::Bencher;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Request};
use serve::{Chunks, Origin, serve};
use tower_layer::Layer;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CODINGS: [&str; 4] = ["identity", "gzip", "br", "zstd"];
const HEAD: usize = 15_000;
/// About what one read from an origin brings.
const CHUNK: usize = 64 << 10;

fn main() {
    divan::main();
}

fn bare() -> String {
    std::env::var_os("BENCH_PAGE")
        .map_or_else(|| sample::page(HEAD), |path| std::fs::read_to_string(path).unwrap())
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
    let policy = format!("site.url = 'https://www.example.test'\nhtml.mode = '{mode}'");
    let layer = HtmlLayer::new(Policy::from_toml(&policy).unwrap(), |report: &PageReport| {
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

/// An image at the top of the head leaves all of it to lol_html.
#[divan::bench]
fn repair_broken_head(bencher: Bencher<'_, '_>) {
    let html = tagged(&bare()).replacen("<title>", "<img src=pixel.gif><title>", 1);
    measure(bencher, "repair", "identity", &html, CHUNK);
}

#[divan::bench(args = [7_500, 75_000, 750_000])]
fn verify_by_head_size(bencher: Bencher<'_, '_>, head: usize) {
    measure(bencher, "verify", "identity", &tagged(&sample::page(head)), CHUNK);
}

/// The worst chunking for the worst head: one long tag, 16 bytes at a time.
#[divan::bench(args = [7_500, 75_000, 750_000], sample_count = 10)]
fn verify_one_long_tag(bencher: Bencher<'_, '_>, len: usize) {
    let html = format!("<head><meta content='{}'></head><body>", "a>".repeat(len / 2));
    measure(bencher, "verify", "identity", &tagged(&html), 16);
}

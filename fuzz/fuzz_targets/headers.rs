//! The header parsers of both layers. Each line of the input is a field: its first byte picks the
//! name, and the rest is the value.

#![no_main]

#[path = "../../benches/pages/serve.rs"]
mod serve;

use std::sync::LazyLock;

use canonry::{HtmlLayer, PageReport, Policy, RedirectLayer, SchemeSource};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, LOCATION};
use http::{HeaderMap, HeaderValue, Request};
use serve::{Chunks, Origin, serve};
use tower_layer::Layer;

#[rustfmt::skip]
const REQUEST: [&str; 13] = [
    "host", "forwarded", "x-forwarded-proto", "cookie", "accept", "accept-encoding", "connection",
    "upgrade", "if-none-match", "if-modified-since", "if-range", "range", "sec-fetch-dest",
];
#[rustfmt::skip]
const RESPONSE: [&str; 9] = [
    "content-type", "content-encoding", "link", "x-robots-tag", "etag", "last-modified", "vary",
    "cache-control", "content-disposition",
];
const PAGE: &str = "<!doctype html><title>é</title><body>";
const EDITED: &str = "<!doctype html><title>é</title><link rel=\"canonical\" href=\"https://www.example.test/a/\"><body>";

static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    let site = "site = { url = 'https://www.example.test', aliases = ['*.old.test'], login_cookies = ['user_*'] }";
    Policy::from_toml(&format!("{site}\nhtml = {{ mode = 'repair', link_header = true }}")).unwrap()
});

fn fetch(asked: HeaderMap, headers: HeaderMap) -> http::Response<Vec<u8>> {
    let origin = Origin { headers, body: Chunks { bytes: PAGE.into(), size: 16 } };
    let pages = HtmlLayer::new(POLICY.clone(), |report: &PageReport| {
        assert!(report.findings().iter().all(|it| !it.message().contains(char::is_control)));
    });
    let mut service = RedirectLayer::new(POLICY.clone(), SchemeSource::ForwardedHeaders)
        .layer(pages.layer(origin));
    let mut request = Request::get("/a/").body(()).unwrap();
    *request.headers_mut() = asked;
    serve(&mut service, request).map(|body| body.unwrap().concat())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut asked, mut answered) = (HeaderMap::new(), HeaderMap::new());
    for line in input.split(|&byte| byte == b'\n') {
        let [pick, value @ ..] = line else { continue };
        let Ok(value) = HeaderValue::from_bytes(value) else { continue };
        let index = usize::from(*pick) % (REQUEST.len() + RESPONSE.len());
        match REQUEST.get(index) {
            Some(&name) => asked.append(name, value),
            None => answered.append(RESPONSE[index - REQUEST.len()], value),
        };
    }
    asked.entry(HOST).or_insert(HeaderValue::from_static("www.example.test"));
    if !asked.contains_key("forwarded") {
        asked.entry("x-forwarded-proto").or_insert(HeaderValue::from_static("https"));
    }
    answered.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("text/html"));
    answered.insert(CONTENT_LENGTH, PAGE.len().into());

    let response = fetch(asked.clone(), answered.clone());
    match response.status().as_u16() {
        200 => {
            assert!(response.body() == PAGE.as_bytes() || response.body() == EDITED.as_bytes());
            assert_eq!(response.headers()[CONTENT_LENGTH], response.body().len().to_string());
            // A tag that went out must be understood when it comes back.
            if let Some(tag) = response.headers().get("etag") {
                asked.insert("if-none-match", tag.clone());
                assert!(matches!(fetch(asked, answered).status().as_u16(), 200 | 304));
            }
        }
        301 | 308 => assert_eq!(response.headers()[LOCATION], "https://www.example.test/a/"),
        304 => assert!(response.body().is_empty()),
        status => assert!(matches!(status, 400 | 421), "{status}"),
    }
});

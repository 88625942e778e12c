//! The whole stack, against an origin in memory.

use bytes::Bytes;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};

use super::headers::own_request;
use super::{LoopSeen, SiteBody, SiteService};
use crate::config::Limits;
use crate::engine::finding::PageReport;
use crate::engine::policy::{Policy, Reason, Verdict};
use crate::layer::{HtmlLayer, RawPage};
use crate::proxy::client::tests::{Asked, mock};

const PAGE: &str = "<!doctype html><title>T</title><p>Text";

fn site() -> (SiteService, Asked) {
    let policy = "site = { url = 'https://www.example.test', aliases = ['example.test'] }
        path.trailing_slash = 'add'
        redirect.fold = true
        html.mode = 'inject'";
    let policy = Policy::from_toml(policy).unwrap();
    let (client, asked) = mock(|request| {
        let response = match request.uri().path() {
            "/old/" => Response::builder().status(301).header("location", "/new"),
            "/stubborn/" => Response::builder().status(301).header("location", "/stubborn"),
            _ => Response::builder().header("content-type", "text/html"),
        };
        response.body(PAGE.to_owned()).unwrap()
    });
    let pages = HtmlLayer::new(policy.clone(), |_: &PageReport| {});
    (SiteService::new(&policy, client, Limits::default(), pages), asked)
}

fn get(url: &str) -> Request<String> {
    own_request(Method::GET, url).unwrap().map(|()| String::new())
}

async fn text(response: Response<SiteBody>) -> String {
    String::from_utf8(response.collect().await.unwrap().to_bytes().into()).unwrap()
}

#[tokio::test]
async fn the_verdict_and_the_response_name_the_same_folded_target() {
    let (site, _) = site();
    let (verdict, response) = site.call(get("http://example.test/old")).await;
    assert_eq!(response.unwrap().headers()["location"], "https://www.example.test/new/");
    assert_eq!(site.decide(&get("http://example.test/old").map(drop)).await, verdict);
    let Verdict::Redirect(redirect) = verdict else { panic!("{verdict:?}") };
    assert_eq!(redirect.location, "https://www.example.test/new/");
    assert!(redirect.reasons.as_str().contains(Reason::Fold.name()));
}

#[tokio::test]
async fn a_page_reached_through_a_loop_is_still_edited() {
    let response = site().0.call(get("https://www.example.test/stubborn/")).await.1.unwrap();
    assert!(response.extensions().get::<LoopSeen>().is_some());
    assert!(text(response).await.contains("href=\"https://www.example.test/stubborn/\""));
}

#[tokio::test]
async fn a_crawler_gets_the_page_as_the_origin_wrote_it() {
    let mut request = get("https://www.example.test/a/");
    request.extensions_mut().insert(RawPage);
    assert_eq!(text(site().0.call(request).await.1.unwrap()).await, PAGE);
}

#[tokio::test]
async fn any_body_is_forwarded_with_its_true_length() {
    let (site, asked) = site();
    let request = own_request(Method::POST, "https://www.example.test/form/").unwrap();
    site.call(request.map(|()| Full::new(Bytes::from("a=1")))).await.1.unwrap();
    let request = asked.lock().unwrap().remove(0);
    assert_eq!(request.headers()["content-length"], "3");
    assert_eq!(request.body(), "a=1");
}

#[tokio::test]
async fn a_part_of_a_page_is_asked_for_again_whole() {
    let policy =
        Policy::from_toml("site.url = 'https://www.example.test'\nhtml.mode = 'inject'").unwrap();
    let (client, _) = mock(|request| {
        let kind = if request.uri().path() == "/about" { "text/html" } else { "video/mp4" };
        let response = Response::builder().header("content-type", kind);
        match request.headers().get("range").map(|range| range == "bytes=0-3") {
            Some(true) => {
                response.status(206).header("content-range", "bytes 0-3/38").body(PAGE[..4].into())
            }
            Some(false) => response.status(416).body(String::new()),
            None => response.body(PAGE.to_owned()),
        }
        .unwrap()
    });
    let pages = HtmlLayer::new(policy.clone(), |_: &PageReport| {});
    let site = SiteService::new(&policy, client, Limits::default(), pages);
    for (path, range, status) in [
        ("/about", "0-3", 200),
        ("/about", "40-", 200),
        ("/video", "0-3", 206),
        ("/video", "40-", 416),
    ] {
        let mut request = get(&format!("https://www.example.test{path}"));
        request.headers_mut().insert("range", format!("bytes={range}").parse().unwrap());
        let response = site.call(request).await.1.unwrap();
        assert_eq!(response.status(), status, "{path} {range}");
        assert_eq!(text(response).await.contains("canonical"), status == 200);
    }
}

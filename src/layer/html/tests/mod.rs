//! The layer before a scripted origin, polled by hand: no runtime, socket or clock.

mod edits;
mod files;
mod headers;
mod memory;
mod streaming;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::future::{Ready, pending, ready};
use std::io;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body::{Body, Frame};
use tower_layer::Layer;
use tower_service::Service;

use super::body::BoxError;
use super::{HtmlBody, HtmlLayer};
use crate::engine::finding::PageReport;
use crate::engine::policy::{MapRow, Policy};

const SITE: &str = r#"
site.url = "https://www.example.test"
site.aliases = ["example.test"]
path.trailing_slash = "add"
"#;
const OWN: &str = r#"<link rel="canonical" href="https://www.example.test/a/">"#;
const BARE: &str = "<!DOCTYPE html><head><title>t</title></head><body><p>text</p></body>";

fn tagged() -> String {
    BARE.replace("</head>", &format!("{OWN}</head>"))
}

#[derive(Clone)]
enum Step {
    Data(Bytes),
    /// Nothing comes, once.
    Pause,
    /// Nothing ever comes again.
    Stall,
    Trailers(HeaderMap),
    Break,
}

fn data(bytes: impl AsRef<[u8]>) -> Step {
    Step::Data(Bytes::copy_from_slice(bytes.as_ref()))
}

struct Script(VecDeque<Step>);

impl Body for Script {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if matches!(self.0.front(), Some(Step::Stall)) {
            return Poll::Pending;
        }
        Poll::Ready(match self.0.pop_front() {
            Some(Step::Data(bytes)) => Some(Ok(Frame::data(bytes))),
            Some(Step::Trailers(fields)) => Some(Ok(Frame::trailers(fields))),
            Some(Step::Break) => Some(Err(io::ErrorKind::ConnectionReset.into())),
            Some(Step::Pause | Step::Stall) => return Poll::Pending,
            None => None,
        })
    }
}

type Fields<'a> = &'a [(&'static str, &'a str)];

fn header_map(fields: Fields<'_>) -> HeaderMap {
    fields.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

/// A 200 of type `text/html`, unless `fields` say otherwise.
fn page(fields: Fields<'_>, steps: impl IntoIterator<Item = Step>) -> Response<Script> {
    let mut response = Response::new(Script(steps.into_iter().collect()));
    *response.headers_mut() = header_map(fields);
    response.headers_mut().entry("content-type").or_insert("text/html".parse().unwrap());
    response
}

fn get(target: &str, fields: Fields<'_>) -> Request<()> {
    let mut request = Request::get(target).body(()).unwrap();
    *request.headers_mut() = header_map(fields);
    request
}

struct Origin(Option<Response<Script>>, Arc<Mutex<HeaderMap>>);

impl Service<Request<()>> for Origin {
    type Response = Response<Script>;
    type Error = Infallible;
    type Future = Ready<Result<Response<Script>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<()>) -> Self::Future {
        *self.1.lock().unwrap() = request.headers().clone();
        ready(Ok(self.0.take().unwrap()))
    }
}

struct Proxy {
    layer: HtmlLayer,
    reports: Arc<Mutex<Vec<PageReport>>>,
}

/// One exchange, read until the body ended or stalled.
#[derive(Debug, Default)]
struct Outcome {
    /// What the origin was sent.
    asked: HeaderMap,
    /// How often the body was not ready.
    pauses: usize,
    status: u16,
    headers: HeaderMap,
    size_hint: Option<u64>,
    body: Vec<u8>,
    trailers: Option<HeaderMap>,
    error: Option<BoxError>,
    ended: bool,
    reports: Vec<PageReport>,
}

impl Proxy {
    /// `html.hold_time` never passes.
    fn new(mode: &str, more: &str) -> Self {
        let policy = Policy::from_toml(&format!("{SITE}html.mode = '{mode}'\n{more}")).unwrap();
        Self::under(policy)
    }

    fn with_map(self, rows: &[MapRow<'_>]) -> Self {
        Self::under(self.layer.settings.policy.with_map("moves", rows.iter().cloned()).unwrap())
    }

    fn under(policy: Policy) -> Self {
        let reports = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&reports);
        let layer = HtmlLayer::new(policy, move |report: &PageReport| {
            sink.lock().unwrap().push(report.clone())
        });
        Self { layer: layer.timer(|_| Box::pin(pending())), reports }
    }

    fn fetch(&self, response: Response<Script>) -> Outcome {
        self.send(get("/a/", &[]), response)
    }

    fn send(&self, request: Request<()>, response: Response<Script>) -> Outcome {
        let polls = 2 * response.body().0.len() + 100;
        let (asked, cx) = (Arc::default(), &mut Context::from_waker(Waker::noop()));
        let mut future =
            pin!(self.layer.layer(Origin(Some(response), Arc::clone(&asked))).call(request));
        let mut outcome = Outcome { asked: asked.lock().unwrap().clone(), ..Outcome::default() };
        if let Some(Poll::Ready(Ok(response))) =
            (0..polls).map(|_| future.as_mut().poll(cx)).find(Poll::is_ready)
        {
            let (head, body) = response.into_parts();
            (outcome.status, outcome.headers) = (head.status.as_u16(), head.headers);
            outcome.read(body, polls);
        }
        outcome.reports = std::mem::take(&mut self.reports.lock().unwrap());
        outcome
    }
}

impl Outcome {
    /// Like hyper, it polls no further than the declared length.
    fn read(&mut self, body: HtmlBody<Script>, mut pauses: usize) {
        let (mut body, cx) = (pin!(body), &mut Context::from_waker(Waker::noop()));
        self.size_hint = body.size_hint().exact();
        let length = self.header("content-length").map(|it| it.parse::<usize>().unwrap());
        while !self.ended && pauses > 0 {
            match body.as_mut().poll_frame(cx) {
                Poll::Pending => (pauses, self.pauses) = (pauses - 1, self.pauses + 1),
                Poll::Ready(None) => self.ended = true,
                Poll::Ready(Some(Err(error))) => return self.error = Some(error),
                Poll::Ready(Some(Ok(frame))) => match frame.into_data() {
                    Ok(data) => self.body.extend_from_slice(&data),
                    Err(frame) => self.trailers = frame.into_trailers().ok(),
                },
            }
            self.ended |= length == Some(self.body.len()) || body.is_end_stream();
        }
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    fn text(&self) -> &str {
        assert!(self.ended, "{self:?}");
        str::from_utf8(&self.body).unwrap()
    }

    /// The rules of the one report.
    fn rules(&self) -> Vec<&'static str> {
        assert_eq!(self.reports.len(), 1);
        self.reports[0].findings().iter().map(|it| it.rule().name()).collect()
    }
}

#[test]
fn the_service_is_send_and_clone() {
    fn check<
        S: Service<Request<axum::body::Body>, Future: Send, Response: Send> + Clone + Send + Sync,
    >(
        _: S,
    ) {
    }
    check(Proxy::new("inject", "").layer.layer(axum::Router::<()>::new()));
}

//! The client against a server in memory.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use http::{HeaderMap, Method, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Incoming;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use super::{BoxBody, BoxError, Client, ClientError, Timeouts};
use crate::config::Origin;

/// The requests that a mock server has had, with their bodies.
pub(crate) type Asked = Arc<Mutex<Vec<Request<Bytes>>>>;

/// A client whose server is `respond`.
pub(crate) fn mock(
    respond: impl Fn(&Request<Bytes>) -> Response<String> + Send + Sync + 'static,
) -> (Client, Asked) {
    let client = Client::new(&Origin::at("http://origin.test".parse().unwrap())).unwrap();
    let (asked, respond) = (Asked::default(), Arc::new(respond));
    let log = Arc::clone(&asked);
    let service = service_fn(move |request: Request<Incoming>| {
        let (log, respond) = (Arc::clone(&log), Arc::clone(&respond));
        async move {
            let (head, body) = request.into_parts();
            let request = Request::from_parts(head, body.collect().await.unwrap().to_bytes());
            let response = respond(&request);
            log.lock().unwrap().push(request);
            Ok::<_, Infallible>(response)
        }
    });
    client.dial_with(move || {
        let (near, far) = tokio::io::duplex(1 << 16);
        tokio::spawn(Builder::new().serve_connection(TokioIo::new(far), service.clone()));
        near
    });
    (client, asked)
}

#[tokio::test]
async fn any_body_reaches_the_server_and_its_answer_comes_back() {
    let (client, _) = mock(|request| Response::new(format!("got {:?}", request.body())));
    let (head, ()) = Request::post("/").header("host", "a.test").body(()).unwrap().into_parts();
    let body = Full::new(Bytes::from("a=1")).map_err(BoxError::from).boxed_unsync();
    let response = client.send(&head, Some(body), Timeouts::uniform(Duration::from_secs(30))).await;
    assert_eq!(response.unwrap().collect().await.unwrap().to_bytes(), r#"got b"a=1""#);
}

const LONG: Duration = Duration::from_secs(30);

/// A client whose connections each hold `capacity` bytes, which is then the most that one read gives.
/// Also returns how many it has opened.
fn scripted<F: Future<Output = std::io::Result<()>> + Send + 'static>(
    capacity: usize,
    converse: impl Fn(DuplexStream) -> F + Send + Sync + 'static,
) -> (Client, Arc<AtomicUsize>) {
    let client = Client::new(&Origin::at("http://origin.test".parse().unwrap())).unwrap();
    let opened = Arc::<AtomicUsize>::default();
    let count = Arc::clone(&opened);
    client.dial_with(move || {
        count.fetch_add(1, Relaxed);
        let (near, far) = tokio::io::duplex(capacity);
        tokio::spawn(converse(far));
        near
    });
    (client, opened)
}

async fn read_head(socket: &mut DuplexStream) -> std::io::Result<Vec<u8>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(socket.read_u8().await?);
    }
    Ok(head)
}

/// Answers one request and closes.
async fn answer_once(mut socket: DuplexStream, response: Vec<u8>) -> std::io::Result<()> {
    read_head(&mut socket).await?;
    socket.write_all(&response).await
}

/// Status, the field `a`, body and trailers; `None` for any error.
type Outcome = Option<(u16, Option<Bytes>, Bytes, HeaderMap)>;

async fn outcome<B: http_body::Body>(response: Option<Response<B>>) -> Outcome {
    let (head, body) = response?.into_parts();
    let body = body.collect().await.ok()?;
    let trailers = body.trailers().cloned().unwrap_or_default();
    let field = head.headers.get("a").map(|it| Bytes::copy_from_slice(it.as_bytes()));
    Some((head.status.as_u16(), field, body.to_bytes(), trailers))
}

async fn ask(client: &Client, method: Method) -> Outcome {
    let (head, ()) = Request::builder().method(method).body(()).unwrap().into_parts();
    outcome(client.send(&head, None, Timeouts::uniform(LONG)).await.ok()).await
}

async fn by_canonry(response: &[u8], capacity: usize) -> Outcome {
    let response = response.to_vec();
    ask(&scripted(capacity, move |socket| answer_once(socket, response.clone())).0, Method::GET)
        .await
}

const CHUNKED: &str = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";

/// Responses, and the body of each that is sound.
fn responses() -> Vec<(String, Option<&'static str>)> {
    let chunks = [
        ("2\r\nok\r\n0\r\n\r\n", Some("ok")),
        (
            "1;a=\"b\"\r\no\r\n00A \r\nk and more\r\n0;c\r\nsum: 1\r\nsum: 2\r\n\r\n",
            Some("ok and more"),
        ),
        ("2\r\nok\r\n", None),
        ("2\r\nok\r\n0\r\n", None),
        ("2\r\nok\r\n\r\n\r\n", None),
        ("2\r\nokay\r\n0\r\n\r\n", None),
        ("2\nok\n0\n\n", None),
        ("2;a\nb\r\nok\r\n0\r\n\r\n", None),
        ("-2\r\nok\r\n0\r\n\r\n", None),
        ("10000000000000002\r\nok\r\n0\r\n\r\n", None),
    ];
    let others = [
        ("HTTP/1.1 200 OK\r\ncontent-length: 2\r\na: b\r\n\r\nok", Some("ok")),
        ("HTTP/1.1 200\nA : b\r\n\tc\nContent-Length: 2\n\nokay", Some("ok")),
        ("HTTP/1.1 200 OK\r\ncontent-length: 2, 2\r\ncontent-length: 2\r\n\r\nok", Some("ok")),
        ("HTTP/1.0 404 Gone fishing\r\n\r\nuntil the close", Some("until the close")),
        (
            "HTTP/1.1 103 Early\r\na: b\r\n\r\nHTTP/1.1 100 Go\r\n\r\nHTTP/1.1 200 OK\r\n\r\nok",
            Some("ok"),
        ),
        ("HTTP/1.1 304 Same\r\ncontent-length: 2\r\n\r\n", Some("")),
        ("HTTP/1.1 204 None\r\ntransfer-encoding: chunked\r\n\r\n", Some("")),
        (
            "HTTP/1.1 200 OK\r\ncontent-length: 9\r\ntransfer-encoding: Chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
            Some("ok"),
        ),
        ("HTTP/1.1 200 OK\r\ncontent-length: 3\r\n\r\nok", None),
        ("HTTP/1.1 200 OK\r\ncontent-length: 2\r\ncontent-length: 1\r\n\r\nok", None),
        ("HTTP/1.1 200 OK\r\ncontent-length: +2\r\n\r\nok", None),
        ("HTTP/1.1 200 OK\r\ncontent-length:\r\n\r\nok", None),
        ("HTTP/1.1 200 OK\r\ncontent-length: 18446744073709551618\r\n\r\nok", None),
        ("HTTP/1.0 200 OK\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n", None),
        ("HTTP/1.1 099 Low\r\n\r\n", None),
        ("HTTP/1.1 200 OK\r\nno colon\r\n\r\n", None),
        ("HTTP/1.1 200 OK\r\na: b", None),
        ("<html>", None),
    ];
    let chunks = chunks.into_iter().map(|(chunks, body)| (format!("{CHUNKED}{chunks}"), body));
    chunks.chain(others.map(|(response, body)| (response.to_owned(), body))).collect()
}

#[tokio::test]
async fn a_response_reads_the_same_in_pieces_of_any_size() {
    for (response, body) in responses() {
        let expected = by_canonry(response.as_bytes(), 1 << 16).await;
        assert_eq!(expected.as_ref().map(|it| &it.2[..]), body.map(str::as_bytes), "{response:?}");
        for capacity in 1..=response.len() {
            let outcome = by_canonry(response.as_bytes(), capacity).await;
            assert_eq!(outcome, expected, "{response:?} {capacity}");
        }
    }
}

#[tokio::test]
async fn a_response_is_left_with_one_true_length_or_none() {
    for (fields, lengths) in [
        ("content-length: 2", &["2"][..]),
        ("content-length: 2, 2\r\ncontent-length: 2", &["2"]),
        ("content-length: 2\r\ncontent-length: 3", &[]),
        ("content-length: 2\r\ntransfer-encoding: chunked", &[]),
    ] {
        let response = format!("HTTP/1.1 304 Same\r\n{fields}\r\n\r\n");
        let (client, _) = scripted(64, move |socket| answer_once(socket, response.clone().into()));
        let head = Request::new(()).into_parts().0;
        let response = client.send(&head, None, Timeouts::uniform(LONG)).await.unwrap();
        assert_eq!(Vec::from_iter(response.headers().get_all("content-length")), lengths);
    }
}

#[tokio::test]
async fn endless_framing_is_refused() {
    let long = "a".repeat(17_000);
    for chunks in [format!("2;{long}\r\nok\r\n0\r\n\r\n"), format!("0\r\na: {long}\r\n\r\n")] {
        for capacity in [1000, 1 << 16] {
            assert_eq!(by_canonry(format!("{CHUNKED}{chunks}").as_bytes(), capacity).await, None);
        }
    }
}

#[tokio::test]
async fn a_connection_is_used_again_only_after_a_clean_end() {
    for (method, response, connections) in [
        (Method::GET, "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok", 1),
        (Method::HEAD, "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n", 1),
        (Method::GET, "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n", 1),
        (Method::GET, "HTTP/1.0 200 OK\r\nconnection: Keep-Alive\r\ncontent-length: 0\r\n\r\n", 1),
        (Method::GET, "HTTP/1.0 200 OK\r\ncontent-length: 0\r\n\r\n", 2),
        (Method::GET, "HTTP/1.1 200 OK\r\nconnection: a, Close\r\ncontent-length: 0\r\n\r\n", 2),
        (Method::GET, "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nokHTTP/1.1 500 X\r\n\r\n", 2),
        (Method::HEAD, "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok", 2),
        (Method::HEAD, "HTTP/1.1 200 OK\r\ncontent-length: 2, 3\r\n\r\n", 2),
        (Method::GET, "HTTP/1.1 304 Same\r\ncontent-length: 2\r\n\r\n", 1),
        (Method::GET, "HTTP/1.1 204 None\r\ncontent-length: 0\r\n\r\n", 1),
        (Method::GET, "HTTP/1.1 204 None\r\ncontent-length: 2\r\n\r\n", 2),
        (Method::GET, "HTTP/1.1 204 None\r\ntransfer-encoding: chunked\r\n\r\n", 2),
        (Method::GET, "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\nmore", 2),
        (
            Method::GET,
            "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\ncontent-length: 5\r\n\r\n0\r\n\r\n",
            2,
        ),
    ] {
        let (client, opened) = scripted(1 << 16, move |mut socket| async move {
            loop {
                read_head(&mut socket).await?;
                socket.write_all(response.as_bytes()).await?;
            }
        });
        for _ in 0..2 {
            assert!(
                ask(&client, method.clone()).await.is_some_and(|it| it.0 < 500),
                "{response:?}"
            );
        }
        assert_eq!(opened.load(Relaxed), connections, "{response:?}");
    }
}

#[tokio::test]
async fn only_a_repeatable_request_is_sent_again_when_its_pooled_connection_closes() {
    for (method, is_repeated) in [(Method::GET, true), (Method::POST, false)] {
        let (client, _) = scripted(1 << 16, |mut socket| async move {
            read_head(&mut socket).await?;
            socket.write_all(b"HTTP/1.1 204 None\r\n\r\n").await?;
            read_head(&mut socket).await.map(drop)
        });
        ask(&client, Method::GET).await.unwrap();
        assert_eq!(ask(&client, method).await.is_some(), is_repeated);
    }
}

#[tokio::test]
async fn the_framing_of_a_request_comes_from_its_body_and_not_its_fields() {
    let sized = || Some(Full::from("hello").map_err(BoxError::from).boxed_unsync());
    let chunks = || -> Option<BoxBody> {
        let names = ["sum", "host", "unannounced"];
        let trailers = HeaderMap::from_iter(names.map(|it| (it.parse().unwrap(), 1.into())));
        let frames =
            [Frame::data("".into()), Frame::data("0123456789".into()), Frame::trailers(trailers)];
        Some(StreamBody::new(stream::iter(frames.map(Ok))).boxed_unsync())
    };
    for capacity in [1, 7, 1 << 16] {
        for (method, field, body, written) in [
            ("GET", ("a", "b"), None, "a: b\r\n\r\n"),
            ("GET", ("content-length", "7"), None, "content-length: 0\r\n\r\n"),
            ("POST", ("expect", "100-continue"), None, "content-length: 0\r\n\r\n"),
            ("GET", ("transfer-encoding", "chunked"), sized(), "content-length: 5\r\n\r\nhello"),
            (
                "PUT",
                ("trailer", "Sum, host"),
                chunks(),
                "trailer: Sum, host\r\ntransfer-encoding: chunked\r\n\r\nA\r\n0123456789\r\n0\r\nsum: 1\r\n\r\n",
            ),
        ] {
            let expected = format!("{method} /a?b HTTP/1.1\r\n{written}");
            let length = expected.len();
            let (client, _) = scripted(capacity, move |mut socket| async move {
                let mut request = vec![0; length];
                socket.read_exact(&mut request).await?;
                socket.write_all(&[b"HTTP/1.0 200 OK\r\n\r\n", &request[..]].concat()).await
            });
            let request = Request::builder().method(method).uri("/a?b").header(field.0, field.1);
            let head = request.body(()).unwrap().into_parts().0;
            let response = client.send(&head, body, Timeouts::uniform(LONG)).await;
            assert_eq!(outcome(response.ok()).await.unwrap().2, expected);
        }
    }
}

#[tokio::test]
async fn a_stall_is_blamed_on_the_side_that_causes_it() {
    let short = Duration::from_millis(10);
    let endless = stream::repeat_with(|| Ok(Frame::data(Bytes::from("data"))));
    for (body, timeouts, is_clients_fault) in [
        (
            StreamBody::new(stream::pending()).boxed_unsync(),
            Timeouts { upload: short, ..Timeouts::uniform(LONG) },
            true,
        ),
        (
            StreamBody::new(endless).boxed_unsync(),
            Timeouts { response: short, ..Timeouts::uniform(LONG) },
            false,
        ),
    ] {
        let (client, _) = scripted(1 << 16, |socket| async move {
            let _open = socket;
            std::future::pending().await
        });
        let head = Request::post("/").body(()).unwrap().into_parts().0;
        match client.send(&head, Some(body), timeouts).await.err().unwrap() {
            ClientError::UploadTimeout(_) => assert!(is_clients_fault),
            ClientError::ResponseTimeout(_) => assert!(!is_clients_fault),
            other => panic!("{other}"),
        }
    }
}

#[tokio::test]
async fn an_answer_to_a_refused_upload_is_not_lost() {
    let (client, _) =
        scripted(64, |socket| answer_once(socket, b"HTTP/1.1 413 Large\r\n\r\n".into()));
    let endless = stream::repeat_with(|| Ok(Frame::data(Bytes::from("data"))));
    let (head, body) =
        (Request::post("/").body(()).unwrap().into_parts().0, StreamBody::new(endless));
    let response = client.send(&head, Some(body.boxed_unsync()), Timeouts::uniform(LONG)).await;
    assert_eq!(response.unwrap().status(), 413);
}

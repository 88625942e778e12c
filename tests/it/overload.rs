//! The queue before the origin, clients that leave, and request bodies that trickle.

use std::process::Command;
use std::sync::mpsc;

use crate::support::{Message, Origin, PATIENCE, Proxy, Socket, reply};

pub(crate) const ADMIN: &str = "admin.listen = '127.0.0.1:0'";

/// Each whole request that reaches the origin, with the connection on which to answer it.
pub(crate) struct Arrivals(mpsc::Receiver<(Message, Socket)>);

impl Arrivals {
    pub(crate) fn origin() -> (Origin, Self) {
        let (sender, receiver) = mpsc::channel();
        let origin = Origin::raw(move |mut socket| {
            let request = socket.message()?;
            sender.send((request, socket)).map_err(|_| std::io::ErrorKind::BrokenPipe.into())
        });
        (origin, Self(receiver))
    }

    pub(crate) fn expect(&self, target: &str) -> Socket {
        let (request, socket) = self.0.recv_timeout(PATIENCE).unwrap();
        assert_eq!(request.target(), target);
        socket
    }
}

pub(crate) fn answer(mut socket: Socket) {
    socket.write(reply(200, "connection: close", "ok")).unwrap();
}

fn send(proxy: &Proxy, method: &str, path: &str) -> Socket {
    let (mut socket, body) = (proxy.connect(), if method == "POST" { "a=1" } else { "" });
    socket
        .write(Proxy::head(method, path, &format!("Content-Length: {}", body.len())) + body)
        .unwrap();
    socket
}

#[test]
fn requests_wait_in_order_across_workers_and_a_reload() {
    let (origin, arrivals) = Arrivals::origin();
    let policy = format!("{ADMIN}\norigin.max_requests = 1\nserver.workers = 3");
    let proxy = Proxy::start(&origin, &policy);
    let mut clients = vec![send(&proxy, "GET", "/0")];
    let mut at_origin = arrivals.expect("/0");
    for number in 1..4 {
        clients.push(send(&proxy, "GET", &format!("/{number}")));
        proxy.wait_for_metric("origin_queue_length", number);
        proxy.reload(&policy);
    }
    assert_eq!((proxy.metric("origin_requests"), origin.connections()), (Some(1), 1));
    for number in 1..4 {
        answer(at_origin);
        at_origin = arrivals.expect(&format!("/{number}"));
    }
    answer(at_origin);
    assert!(clients.iter_mut().all(|client| client.message().unwrap().text() == "ok"));
}

#[test]
fn a_request_that_waits_too_long_gets_503_and_a_body_in_transit_holds_no_place() {
    let (origin, arrivals) = Arrivals::origin();
    let policy =
        format!("{ADMIN}\norigin = {{ max_requests = 1, queue_timeout = '100ms' }}\nhsts = {{}}");
    let proxy = Proxy::start(&origin, &policy);
    let mut first = send(&proxy, "GET", "/first");
    let mut at_origin = arrivals.expect("/first");
    let refusal = proxy.get("/second");
    assert_eq!((refusal.status(), refusal.field("retry-after")), (503, Some("5")));
    assert!(refusal.field("strict-transport-security").is_some());
    assert_eq!(proxy.get("http://example.test/").status(), 301);
    assert_eq!(proxy.metric("origin_queue_refused_total"), Some(1));
    proxy.wait_for("message", "origin.queue_timeout");

    at_origin.write("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\npart").unwrap();
    first.head().unwrap();
    let _third = send(&proxy, "GET", "/third");
    arrivals.expect("/third");
}

#[test]
fn a_get_whose_client_leaves_gives_up_its_place_and_a_post_keeps_it() {
    let (origin, arrivals) = Arrivals::origin();
    let proxy = Proxy::start(&origin, &format!("{ADMIN}\norigin.max_requests = 1"));
    let first = send(&proxy, "GET", "/first");
    let mut at_origin = arrivals.expect("/first");
    let waiting = [send(&proxy, "GET", "/left"), send(&proxy, "POST", "/cron")];
    proxy.wait_for_metric("origin_queue_length", 2);
    drop(waiting);
    assert_eq!(proxy.wait_for("url", "/left")["status"], 499);
    assert_eq!(proxy.metric("origin_queue_length"), Some(1));

    drop(first);
    assert_eq!(at_origin.rest().unwrap(), b"", "the origin is told that the client has left");
    // The origin stays silent, and the place is freed all the same.
    let mut cron = arrivals.expect("/cron");
    cron.write("HTTP/1.1 200 OK\r\ncontent-length: 8000000\r\n\r\n").unwrap();
    cron.write(vec![b'.'; 8_000_000]).expect("the script can print to its end");
    proxy.wait_for_metric("connections", 0);
    assert_eq!(proxy.metric("requests_abandoned_total"), Some(2));
}

#[test]
fn a_client_that_leaves_a_silent_event_stream_is_noticed() {
    let (origin, arrivals) = Arrivals::origin();
    let proxy = Proxy::start(&origin, ADMIN);
    for method in ["GET", "POST"] {
        let mut client = send(&proxy, method, "/events");
        let mut at_origin = arrivals.expect("/events");
        at_origin.write("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n:\n\n").unwrap();
        client.head().and_then(|_| client.chunk()).unwrap();
        drop(client);
        assert_eq!(at_origin.rest().unwrap(), b"");
        proxy.wait_for_metric("connections", 0);
    }
}

#[test]
fn a_request_that_is_pipelined_behind_a_slow_one_is_kept() {
    let (origin, arrivals) = Arrivals::origin();
    let proxy = Proxy::start(&origin, "origin.response_timeout = '1s'");
    let mut client = send(&proxy, "GET", "/slow");
    let _silent = arrivals.expect("/slow");
    client.write(Proxy::head("GET", "/next", "")).unwrap();
    assert_eq!(client.message().unwrap().status(), 504);
    answer(arrivals.expect("/next"));
    assert_eq!(client.message().unwrap().text(), "ok");
}

#[test]
fn a_small_body_is_read_before_the_origin_is_asked() {
    let origin = Origin::new(|request| reply(200, "", &request.body));
    let proxy = Proxy::start(&origin, &format!("{ADMIN}\norigin.max_requests = 1"));
    let mut slow = proxy.connect();
    let head = Proxy::head("POST", "/form", "Content-Length: 8\nExpect: 100-continue");
    assert_eq!(slow.ask(head).status(), 100);
    slow.write("part").unwrap();
    proxy.wait_for_metric("memory_used_bytes", 4);
    assert_eq!(origin.connections(), 0);
    assert_eq!(proxy.get("/other").status(), 200);

    let response = slow.ask("rest");
    assert_eq!((&*response.text(), response.field("connection")), ("partrest", None));
    assert_eq!(origin.requests()[1].field("expect"), None);
    assert_eq!(proxy.metric("memory_used_bytes"), Some(0));
}

#[test]
fn past_either_limit_a_body_streams() {
    for (limit, unbuffered) in [("buffer_body = 7", 0), ("memory = 3", 1)] {
        let (origin, arrivals) = Arrivals::origin();
        let proxy = Proxy::start(&origin, &format!("{ADMIN}\nlimits.{limit}"));
        let mut slow = proxy.connect();
        slow.write(Proxy::head("POST", "/form", "Content-Length: 8") + "part").unwrap();
        proxy.wait_for_metric("origin_requests", 1);
        slow.write("rest").unwrap();
        assert_eq!(arrivals.0.recv_timeout(PATIENCE).unwrap().0.text(), "partrest");
        assert_eq!(proxy.metric("memory_bodies_unbuffered_total"), Some(unbuffered));
    }
}

#[test]
fn only_as_many_clients_are_admitted_as_there_are_descriptors_for() {
    let (origin, arrivals) = Arrivals::origin();
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -n 160; exec \"$0\" \"$@\"", env!("CARGO_BIN_EXE_canonry")]);
    let proxy = Proxy::start_by(limited, tempfile::tempdir().unwrap(), &origin.url(), ADMIN);
    assert_eq!(proxy.wait_for("message", "limit of 160 open files")["level"], "WARN");
    let room = proxy.metric("connections_limit").unwrap();
    assert!((40..80).contains(&room), "{room}");
    let admitted =
        Vec::from_iter((0..room).map(|_| (send(&proxy, "GET", "/"), arrivals.expect("/"))));
    assert_eq!(proxy.get("/").status(), 503);
    for (mut client, at_origin) in admitted {
        answer(at_origin);
        assert_eq!(client.message().unwrap().status(), 200);
    }
}

#[test]
fn uploads_that_wait_for_a_stuck_origin_leave_memory_for_pages() {
    let (origin, arrivals) = Arrivals::origin();
    let policy = format!("{ADMIN}\norigin.max_requests = 1\nlimits.memory = '64KiB'");
    let proxy = Proxy::start(&origin, &policy);
    let _stuck = (send(&proxy, "GET", "/stuck"), arrivals.expect("/stuck"));
    let upload = Proxy::head("POST", "/", "Content-Length: 4096") + &"x".repeat(4096);
    let mut clients = [(); 20].map(|()| proxy.connect());
    clients.iter_mut().for_each(|client| client.write(&upload).unwrap());
    proxy.wait_for_metric("origin_queue_length", 20);
    assert_eq!(proxy.metric("memory_used_bytes"), Some(16 << 10));
}

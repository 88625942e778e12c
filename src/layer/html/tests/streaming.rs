//! Holding, stalls, broken bodies and limits.

use super::*;
use crate::engine::markup::coding::Coding;
use crate::engine::markup::coding::tests::{CODINGS, compress, compress_parts, decompress, prose};

const OPEN_HEAD: &str = "<!DOCTYPE html><head><title>t</title>";

#[test]
fn verify_and_event_streams_never_wait() {
    for (mode, kind, start) in [
        ("verify", "text/html", OPEN_HEAD),
        ("repair", "text/event-stream", "data: 1\n\n"),
        ("repair", "text/html", "{\"a\""),
    ] {
        let outcome =
            Proxy::new(mode, "").fetch(page(&[("content-type", kind)], [data(start), Step::Stall]));
        assert_eq!(
            (&outcome.body[..], outcome.ended, outcome.reports.len()),
            (start.as_bytes(), false, 0)
        );
    }
}

#[test]
fn a_page_is_reported_as_soon_as_its_head_is_judged() {
    let outcome = Proxy::new("verify", "").fetch(page(&[], [data(tagged()), Step::Stall]));
    assert_eq!((outcome.ended, outcome.rules().len()), (false, 0));
}

#[test]
fn the_hold_lasts_until_the_body_tag_or_hold_time() {
    let mut proxy = Proxy::new("inject", "");
    assert_eq!(proxy.fetch(page(&[], [data(OPEN_HEAD), Step::Stall])).status, 0);

    proxy.layer = proxy.layer.timer(|_| Box::pin(ready(())));
    let outcome = proxy.fetch(page(&[], [data(OPEN_HEAD), Step::Pause, data("<body>")]));
    assert_eq!(
        (outcome.text(), outcome.rules()),
        (&*format!("{OPEN_HEAD}<body>"), vec!["PAGE-UNCHECKED"])
    );

    proxy.layer = proxy.layer.timer(|_| panic!("nothing waited"));
    assert_eq!(
        proxy.fetch(page(&[], [data(OPEN_HEAD), data("<body>"), Step::Pause])).text(),
        format!("{OPEN_HEAD}{OWN}<body>")
    );
}

#[test]
fn the_default_timer_needs_no_runtime() {
    struct Signal(std::sync::mpsc::Sender<()>);
    impl std::task::Wake for Signal {
        fn wake(self: Arc<Self>) {
            let _ = self.0.send(());
        }
    }
    let layer = HtmlLayer::new(
        Proxy::new("inject", "html.hold_time = '1ms'").layer.settings.policy,
        |_: &PageReport| {},
    );
    let origin = Origin(Some(page(&[], [data(OPEN_HEAD), Step::Stall])), Arc::default());
    let mut future = pin!(layer.layer(origin).call(get("/", &[])));
    let (wake, woken) = std::sync::mpsc::channel();
    let waker = Waker::from(Arc::new(Signal(wake)));
    while future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
        woken.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
    }
}

#[test]
fn what_the_origin_flushed_reaches_the_client_when_it_stalls() {
    for (name, coding) in CODINGS {
        let parts = compress_parts(coding, 6, &[BARE.as_bytes(), b"more", b"never sent"]);
        let steps = [data(&parts[0]), Step::Pause, data(&parts[1]), Step::Stall];
        let outcome = Proxy::new("inject", "").fetch(page(&[("content-encoding", name)], steps));
        assert_eq!(
            decompress(coding, &outcome.body).0,
            format!("{}more", tagged()).as_bytes(),
            "{name}"
        );
    }
}

#[test]
fn a_broken_body_never_ends_as_if_whole() {
    for (mode, start, sent) in
        [("verify", BARE, BARE), ("inject", OPEN_HEAD, OPEN_HEAD), ("inject", BARE, &tagged())]
    {
        let outcome = Proxy::new(mode, "").fetch(page(&[], [data(start), Step::Break]));
        assert_eq!(
            (&outcome.body[..], outcome.ended, outcome.reports.len()),
            (sent.as_bytes(), false, 0)
        );
        assert_eq!(
            outcome.error.unwrap().downcast_ref::<io::Error>().unwrap().kind(),
            io::ErrorKind::ConnectionReset
        );
    }
    let short =
        |html| Proxy::new("inject", "").fetch(page(&[("content-length", "999")], [data(html)]));
    assert!(short(OPEN_HEAD).reports.is_empty() && short(OPEN_HEAD).body == OPEN_HEAD.as_bytes());
    assert!(short(BARE).reports.is_empty() && short(BARE).error.is_some());
}

#[test]
fn bad_compression_aborts_an_edit_and_otherwise_goes_out_as_it_came() {
    for (name, coding) in &CODINGS[1..] {
        let parts = compress_parts(*coding, 6, &[OPEN_HEAD.as_bytes(), b"<body>", &prose(3000, 1)]);
        let fetch = |mode, pieces: &[&[u8]]| {
            Proxy::new(mode, "").fetch(page(&[("content-encoding", name)], pieces.iter().map(data)))
        };
        let corrupt = [&parts[0][..], &parts[1], &[0xff; 99]];
        for pieces in [&corrupt[..2], &corrupt] {
            let outcome = fetch("inject", pieces);
            assert!(outcome.error.is_some() && outcome.reports.is_empty(), "{name}");
            let outcome = fetch("verify", pieces);
            assert!(outcome.ended && outcome.body == pieces.concat(), "{name}");
            assert!(outcome.rules().contains(&"PAGE-UNCHECKED"), "{name}");
        }
        let outcome = fetch("inject", &corrupt[..1]);
        assert_eq!(
            (outcome.ended, &outcome.body, outcome.rules()),
            (true, &parts[0], vec!["PAGE-UNCHECKED"])
        );
    }
}

#[test]
fn an_endless_head_or_a_bomb_goes_out_untouched() {
    let proxy = Proxy::new("repair", "html.hold_bytes = '64KiB'");
    for opening in ["<meta content=\"", "<!--", "<script>", "<p><a href='", ""] {
        let html = format!("{OPEN_HEAD}{opening}{}", " ".repeat(100_000));
        for (name, coding) in CODINGS {
            let encoded = compress(coding, html.as_bytes());
            let steps = encoded.chunks(5000).map(data).chain([Step::Stall]);
            let outcome = proxy.fetch(page(&[("content-encoding", name)], steps));
            assert!(
                outcome.body == encoded && outcome.rules() == ["PAGE-UNCHECKED"],
                "{opening} {name}"
            );
        }
    }
    // Input that decodes to nothing counts too.
    let empty_blocks =
        [&compress(Coding::Gzip, b"")[..10], &[0, 0, 0, 0xff, 0xff].repeat(20_000)].concat();
    let outcome =
        proxy.fetch(page(&[("content-encoding", "gzip")], [data(&empty_blocks), Step::Stall]));
    assert!(outcome.body == empty_blocks && outcome.rules() == ["PAGE-UNCHECKED"]);
}

#[test]
fn a_long_page_is_edited_in_one_chunk_too() {
    let filler = "<p>text</p>".repeat(250_000);
    for (name, coding) in [CODINGS[0], CODINGS[1], CODINGS[4]] {
        let encoded = compress(coding, format!("{BARE}{filler}").as_bytes());
        let outcome = Proxy::new("inject", "html.hold_bytes = '1KiB'")
            .fetch(page(&[("content-encoding", name)], [data(encoded)]));
        assert!(
            decompress(coding, &outcome.body)
                == (format!("{}{filler}", tagged()).into_bytes(), true),
            "{name}"
        );
        assert_eq!(outcome.rules(), ["CANONICAL-MISSING", "PAGE-UNCHECKED"]);
    }
}

#[test]
fn a_visitors_page_is_reported_with_its_title_and_identity_but_no_fingerprint() {
    let html = tagged()
        .replace("<title>", "<link rel=shortlink href=https://www.example.test/?p=5><title>");
    let report = Proxy::new("verify", "").fetch(page(&[], [data(html)])).reports.remove(0);
    assert_eq!((report.title.as_deref(), report.text_fingerprint), (Some("t"), None));
    assert_eq!(report.identity.unwrap().id(), Some(5));
}

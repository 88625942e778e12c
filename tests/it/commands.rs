//! `check`, `explain`, `normalize`, `demo` and the flag form of `serve`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::json;
use tempfile::TempDir;

use crate::support::{Origin, Proxy, Run, Socket, canonry};

const POLICY: &str = "[site]\nurl = \"https://www.example.test\"\naliases = [\"bücher.test\"]\n\n[origin]\nurl = \"http://127.0.0.1:8080\"\n\n[path]\ntrailing_slash = \"add\"\n";

fn folder(policy: impl AsRef<[u8]>) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("canonry.toml"), policy).unwrap();
    folder
}

fn run(policy: &str, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Run {
    canonry(folder(policy).path(), arguments, stdin)
}

/// The same text as editors really save it.
fn as_saved(text: &str) -> [Vec<u8>; 5] {
    let utf16 =
        |text: String, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    [
        format!("\u{FEFF}{text}").into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        utf16(format!("\u{FEFF}{}", text.replace('\n', "\r\n")), u16::to_le_bytes),
        utf16(format!("\u{FEFF}{text}"), u16::to_be_bytes),
    ]
}

#[test]
fn check_reports_every_fault_with_its_place() {
    let policy = POLICY.replace("trailing_slash", "trailing_slsh")
        + "\n[server]\nlisten = [\"80\"]\n\n[admin]\nlisten = \"0.0.0.0:9090\"\n\n[tls]\ncert = \"absent.pem\"\nkey = \"absent.key\"\n";
    let run = run(&policy, &["check"], "");
    assert_eq!((run.code, &*run.stdout), (2, ""));
    insta::assert_snapshot!(run.stderr);
}

#[test]
fn check_warns_of_a_site_that_could_only_redirect() {
    let warned = run(POLICY, &["check"], "");
    assert_eq!((warned.code, warned.stderr.contains("server.trusted_proxies")), (0, true));
    let fine = run(&format!("{POLICY}[server]\ntrusted_proxies = ['::1']"), &["check"], "");
    assert_eq!(
        (fine.code, &*fine.stdout, &*fine.stderr),
        (0, "canonry.toml: ok, https://www.example.test\n", "")
    );
}

#[test]
fn check_refuses_what_serve_could_not_run() {
    for (policy, fault) in [
        ("site.url = 'http://a.test'".to_owned(), "origin.url: is required"),
        (format!("{POLICY}[server]\nlisten = ['0.0.0.0:8080']"), "is canonry's own listener"),
        (format!("{POLICY}[server]\nlisten_tls = ['127.0.0.1:443']"), "there is no certificate"),
        (format!("{POLICY}[server]\nlisten = []"), "nothing to listen on"),
        (format!("{POLICY}[server]\nworkers = 0"), "server.workers"),
        (format!("{POLICY}[log]\naccess = 'absent/access.log'"), "log.access"),
        (format!("{POLICY}[limits]\nurl_bytes = '1MiB'"), "limits.url_bytes: is out of range"),
        (format!("include = ['absent.toml']\n{POLICY}"), "does not exist"),
        (
            format!("include = ['other.toml']\n{POLICY}"),
            "xn--bcher-kva.test is already claimed by canonry.toml",
        ),
        (format!("include = ['other.toml']\n{POLICY}"), "an included file describes one site only"),
    ] {
        let folder = folder(policy);
        fs::write(
            folder.path().join("other.toml"),
            "site.url = 'http://BÜCHER.test'\norigin.url = 'http://a'\nlog.access = 'off'",
        )
        .unwrap();
        for command in ["check", "serve"] {
            let run = canonry(folder.path(), &[command], "");
            assert_eq!(
                (run.code, run.stderr.contains(fault)),
                (2, true),
                "{fault}: {}",
                run.stderr
            );
        }
    }
}

#[test]
fn a_policy_works_however_it_was_saved() {
    let explain = |policy| {
        canonry(folder(policy).path(), &["explain", "--format", "json", "http://bücher.test/a"], "")
    };
    let latin1_comment = [b"# caf\xe9\n", POLICY.as_bytes()].concat();
    for policy in as_saved(POLICY).into_iter().chain([latin1_comment]) {
        assert_eq!(explain(policy).json()[0]["location"], "https://www.example.test/a/");
    }
    let latin1_host = explain(POLICY.chars().map(|letter| letter as u8).collect());
    assert_eq!(
        (latin1_host.code, latin1_host.stderr.contains("canonry.toml:3: this line is not UTF-8")),
        (2, true)
    );
}

#[test]
fn a_file_that_is_no_text_is_told_why() {
    let unmarked: Vec<u8> = POLICY.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let policy = canonry(folder(&unmarked).path(), &["check"], "");
    let list = run("", &["normalize"], &unmarked);
    for (run, code) in [(policy, 2), (list, 1)] {
        assert_eq!(
            (run.code, run.stderr.contains("UTF-16 without a byte order mark")),
            (code, true)
        );
    }
}

#[test]
fn explain_takes_urls_as_typed_and_says_when_a_fold_may_follow() {
    let long = format!("/{}", "a".repeat(17_000));
    let policy = format!("{POLICY}[redirect]\nfold = true");
    let rows =
        run(&policy, &["explain", "--format", "json", "/a b/", "/a", "about", &long], "").json();
    let last_step = |at: usize| rows[at]["steps"].as_array().unwrap().last().unwrap().to_string();
    assert_eq!(rows[0]["canonical"], "https://www.example.test/a%20b/");
    assert!(last_step(1).contains("fold: may follow") && last_step(2).contains("slash: /about"));
    assert_eq!((&rows[0]["action"], &rows[3]["status"]), (&json!("pass"), &json!(414)));
}

#[test]
fn explain_shows_each_step() {
    let run = run(
        POLICY,
        &["explain"],
        "http://bücher.test/%7ea/./b?gclid=1\n\nhttps://www.example.test/\nhttps://other.test/\n",
    );
    assert_eq!(run.code, 0);
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn explain_has_fixed_json_and_counts_bad_lines() {
    let run = run(
        POLICY,
        &[
            "explain",
            "--format",
            "json",
            "--method",
            "post",
            "http://www.example.test/a",
            "nonsense",
        ],
        "",
    );
    let mut rows = run.json();
    rows[0]["steps"].take();
    let (location, canonical) = ("https://www.example.test/a", "https://www.example.test/a/");
    assert_eq!(
        rows[0],
        json!({"url": "http://www.example.test/a", "action": "redirect", "status": 308, "location": location, "canonical": canonical, "steps": null})
    );
    assert_eq!(
        (&rows[1]["action"], &rows[1]["status"], &rows[1]["canonical"]),
        (&json!("reject"), &json!(400), &json!(null))
    );
    assert_eq!((run.code, &*run.stderr), (1, "line 2: not an absolute http or https URL\n"));
}

#[test]
fn normalize_keeps_one_line_per_line() {
    let input =
        [&b"HTTP://A.test/%7e\n\nno url\n\xff\n"[..], &vec![b'a'; 2 << 20], b"\n  http://b.test  "]
            .concat();
    let run = run("", &["normalize"], input);
    assert_eq!((run.code, &*run.stdout), (1, "http://a.test/~\n\n\n\n\nhttp://b.test/\n"));
    let causes: Vec<_> =
        run.stderr.lines().map(|line| line.split([';', ':']).take(2).collect::<String>()).collect();
    assert_eq!(
        causes,
        [
            "line 3 not an absolute URL",
            "line 4 the line is not UTF-8",
            "line 5 the line is longer than 1 MiB"
        ]
    );
}

#[test]
fn normalize_tells_a_replacement_character_from_invalid_bytes() {
    let url = "http://a.test/\u{FFFD}?\u{FFFD}";
    let from_stdin = as_saved(url).into_iter().map(|input| run("", &["normalize"], input));
    for run in from_stdin.chain([run("", &["normalize", url], "")]) {
        assert_eq!((run.code, run.stdout.trim()), (0, "http://a.test/%EF%BF%BD?%EF%BF%BD"));
    }
    let lone_surrogate = "\u{FEFF}http://a.test/".encode_utf16().chain([0xD800]);
    let lone_surrogate = lone_surrogate.flat_map(u16::to_le_bytes).collect();
    for input in
        [b"http://a.test/\xef\xbf".to_vec(), b"http://a.test/\xf1o".to_vec(), lone_surrogate]
    {
        let run = run("", &["normalize"], input);
        assert_eq!((run.code, &*run.stdout, run.stderr.contains("not UTF-8")), (1, "\n", true));
    }
}

#[test]
fn normalize_has_options_and_reads_any_saved_list() {
    let list = "http://bücher.test/é?utm_source=x#f\nhttp://xn--bcher-kva.test/%c3%a9?gclid=1#f\n";
    for (options, output) in [
        (&["--strip-tracking", "--unique", "--unicode"][..], "http://bücher.test/é#f\n"),
        (&["--config", "canonry.toml", "--unique"], "https://www.example.test/%C3%A9/\n"),
    ] {
        for input in as_saved(list) {
            let run = run(POLICY, &[&["normalize"], options].concat(), input);
            assert_eq!((run.code, &*run.stdout), (0, output));
        }
    }
}

struct Running(Child, #[expect(dead_code, reason = "kept until the end")] TempDir);

impl Running {
    /// Starts the binary, and returns the address from its first `listening` line.
    fn start(arguments: &[&str]) -> (Self, std::net::SocketAddr) {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_canonry"));
        command.args(arguments).current_dir(&folder).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut running = Self(command.spawn().unwrap(), folder);
        let mut lines =
            BufReader::new(running.0.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let address =
            lines.find_map(|line| line.split_once("kind=http address=")?.1.parse().ok()).unwrap();
        (running, address)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn serve_takes_flags_in_place_of_a_file() {
    let origin = Origin::ok();
    let flags = format!(
        "serve --site https://www.example.test --origin {} --listen 127.0.0.1:0 --preset wordpress --trusted-proxy 127.0.0.1",
        origin.url()
    );
    let (_running, address) = Running::start(&flags.split(' ').collect::<Vec<_>>());
    let get = |url| Socket::connect(address).ask(Proxy::head("GET", url, ""));
    assert_eq!(
        get("http://example.test/post").outcome(),
        (301, Some("https://www.example.test/post/"))
    );
    assert_eq!(get("/post/").text(), "ok");
}

#[test]
fn every_url_that_the_demo_suggests_works() {
    let any = "127.0.0.1:0";
    let (mut running, _) = Running::start(&["demo", "--listen", any, "--admin", any]);
    let advice = BufReader::new(running.0.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.contains("Ctrl-C"))
        .collect::<Vec<_>>();
    let token = advice.iter().skip_while(|line| !line.contains("admin token")).nth(1).unwrap();
    let dashboard = advice.iter().rfind(|line| line.contains("http://")).unwrap();
    let signed_in = format!("Authorization: Bearer {}", token.trim());
    let answers: Vec<_> = advice
        .iter()
        .filter_map(|line| Some(line[line.find("http://")?..].trim_end_matches('\'').to_owned()))
        .map(|url| {
            Socket::connect(url.split('/').nth(2).unwrap().parse().unwrap()).ask(Proxy::head(
                "GET",
                &url,
                if url == dashboard.trim() { &signed_in } else { "" },
            ))
        })
        .collect();
    let statuses: Vec<_> = answers.iter().map(|it| it.status()).collect();
    assert_eq!(statuses, [200, 301, 301, 301, 410, 200, 200, 200, 200, 200]);
    let has_old_link = |at: usize| answers[at].text().contains("sourdough.html");
    assert_eq!([has_old_link(6), has_old_link(7)], [true, false]);
}

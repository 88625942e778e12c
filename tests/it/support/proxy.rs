use std::io::{BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex};

use serde_json::Value;
use tempfile::TempDir;
use toml::Table;

use super::{Message, Origin, PATIENCE, SITE, Socket};

const DEFAULTS: &str = r#"
site = { url = "https://www.example.test", aliases = ["example.test"] }
server = { listen = ["127.0.0.1:0"], trusted_proxies = ["127.0.0.1"], workers = 1 }
log.format = "json"
findings.database = "off"
"#;

/// `canonry serve`, killed when dropped.
pub(crate) struct Proxy {
    child: Child,
    /// The process that has taken over.
    successor: Mutex<Option<u64>>,
    folder: TempDir,
    origin: String,
    /// The lines of stderr and stdout.
    log: Arc<(Mutex<Vec<Value>>, Condvar)>,
}

impl Proxy {
    /// `policy` is laid over [`DEFAULTS`], key by key.
    pub(crate) fn start(origin: &Origin, policy: &str) -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), &origin.url(), policy)
    }

    pub(crate) fn start_in(folder: TempDir, origin: &str, policy: &str) -> Self {
        Self::start_by(Command::new(env!("CARGO_BIN_EXE_canonry")), folder, origin, policy)
    }

    /// `program` runs the binary, with the arguments that are added here.
    pub(crate) fn start_by(
        mut program: Command,
        folder: TempDir,
        origin: &str,
        policy: &str,
    ) -> Self {
        write_policy(folder.path(), origin, policy);
        let mut child = program
            .arg("serve")
            .current_dir(&folder)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let log = Arc::<(Mutex<Vec<Value>>, Condvar)>::default();
        let pipes: [Box<dyn Read + Send>; 2] =
            [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
        for pipe in pipes {
            let log = Arc::clone(&log);
            std::thread::spawn(move || {
                for line in BufReader::new(pipe).lines().map_while(Result::ok) {
                    log.0
                        .lock()
                        .unwrap()
                        .push(serde_json::from_str(&line).unwrap_or(Value::String(line)));
                    log.1.notify_all();
                }
            });
        }
        let proxy =
            Self { child, successor: Mutex::default(), folder, origin: origin.to_owned(), log };
        proxy.wait_for("message", "ready");
        proxy
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Of the `http`, `https` or `admin` listener.
    pub(crate) fn address(&self, kind: &str) -> SocketAddr {
        let line =
            self.wait_until(1, |line| line["message"] == "listening" && line["kind"] == kind);
        line["address"].as_str().unwrap().parse().unwrap()
    }

    pub(crate) fn connect(&self) -> Socket {
        Socket::connect(self.address("http"))
    }

    /// `url` is absolute or a path on the site. `fields` holds one header field a line.
    pub(crate) fn head(method: &str, url: &str, fields: &str) -> String {
        let url = if url.starts_with('/') { format!("{SITE}{url}") } else { url.to_owned() };
        let (scheme, rest) = url.split_once("://").unwrap();
        let (host, target) = rest.split_at(rest.find('/').unwrap());
        let fields: String = fields.lines().map(|line| format!("{line}\r\n")).collect();
        format!(
            "{method} {target} HTTP/1.1\r\nHost: {host}\r\nX-Forwarded-Proto: {scheme}\r\n{fields}\r\n"
        )
    }

    pub(crate) fn request(&self, method: &str, url: &str, fields: &str) -> Message {
        self.connect().ask(Self::head(method, url, fields))
    }

    pub(crate) fn get(&self, url: &str) -> Message {
        self.request("GET", url, "")
    }

    pub(crate) fn admin(&self, path: &str, fields: &str) -> Message {
        Socket::connect(self.address("admin")).ask(Self::head(
            "GET",
            &format!("http://localhost{path}"),
            fields,
        ))
    }

    /// One series, without `canonry_`. It needs the admin listener.
    pub(crate) fn metric(&self, series: &str) -> Option<i64> {
        let (text, name) = (self.admin("/metrics", "").text(), format!("canonry_{series} "));
        text.lines().find_map(|line| line.strip_prefix(&name)?.parse().ok())
    }

    pub(crate) fn wait_for_metric(&self, series: &str, value: i64) {
        super::eventually(&format!("{series} {value}"), || self.metric(series) == Some(value));
    }

    /// The first log line whose `field` contains `text`.
    pub(crate) fn wait_for(&self, field: &str, text: &str) -> Value {
        self.wait_until(1, |line| has(line, field, text))
    }

    /// The `nth` log line, from 1, that is wanted.
    pub(crate) fn wait_until(&self, nth: usize, wanted: impl Fn(&Value) -> bool) -> Value {
        let find = |lines: &[Value]| lines.iter().filter(|line| wanted(line)).nth(nth - 1).cloned();
        let (lines, changed) = &*self.log;
        let (lines, _) = changed
            .wait_timeout_while(lines.lock().unwrap(), PATIENCE, |lines| find(lines).is_none())
            .unwrap();
        find(&lines).unwrap_or_else(|| panic!("no such line in {lines:#?}"))
    }

    /// How many lines so far have `text` in `field`.
    pub(crate) fn count(&self, field: &str, text: &str) -> usize {
        self.log.0.lock().unwrap().iter().filter(|line| has(line, field, text)).count()
    }

    pub(crate) fn signal(&self, name: &str) {
        assert!(kill(name, self.successor.lock().unwrap().unwrap_or(self.child.id().into())));
    }

    /// Sends SIGUSR2, and returns the line that tells the outcome. Later signals go to the new process.
    pub(crate) fn upgrade(&self) -> Value {
        let is_outcome = |line: &Value| {
            has(line, "message", "handed over") || has(line, "message", "upgrade failed")
        };
        let before = self.log.0.lock().unwrap().iter().filter(|line| is_outcome(line)).count();
        self.signal("USR2");
        let outcome = self.wait_until(before + 1, is_outcome);
        if let Some(pid) = outcome["pid"].as_u64() {
            *self.successor.lock().unwrap() = Some(pid);
            self.wait_until(1, |line| line["message"] == "ready" && line["pid"] == pid);
        }
        outcome
    }

    /// Rewrites the policy, for the next reload or upgrade.
    pub(crate) fn edit(&self, policy: &str) {
        write_policy(self.folder(), &self.origin, policy);
    }

    /// Rewrites the policy, sends SIGHUP, and returns the line that tells the outcome.
    pub(crate) fn reload(&self, policy: &str) -> Value {
        let is_outcome =
            |line: &Value| line["message"].as_str().is_some_and(|it| it.starts_with("reload"));
        let before = self.log.0.lock().unwrap().iter().filter(|line| is_outcome(line)).count();
        self.edit(policy);
        self.signal("HUP");
        self.wait_until(before + 1, is_outcome)
    }

    /// Stops it with SIGTERM, after which its diagnostics are complete.
    pub(crate) fn stop(&mut self) {
        self.signal("TERM");
        self.wait();
    }

    pub(crate) fn wait(&mut self) {
        self.wait_for("message", "stopped");
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        if let Some(pid) = *self.successor.lock().unwrap() {
            kill("KILL", pid);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(crate) fn kill(signal: &str, pid: u64) -> bool {
    Command::new("sh").args(["-c", &format!("kill -{signal} {pid}")]).status().unwrap().success()
}

fn has(line: &Value, field: &str, text: &str) -> bool {
    line[field].as_str().is_some_and(|value| value.contains(text))
}

fn write_policy(folder: &Path, origin: &str, policy: &str) {
    let mut file: Table = format!("origin.url = {origin:?}\n{DEFAULTS}").parse().unwrap();
    for (name, value) in policy.parse::<Table>().unwrap() {
        match (file.get_mut(&name).and_then(|it| it.as_table_mut()), value) {
            (Some(table), toml::Value::Table(keys)) => table.extend(keys),
            (_, value) => drop(file.insert(name, value)),
        }
    }
    std::fs::write(folder.join("canonry.toml"), file.to_string()).unwrap();
}

//! The checked configuration, with every default filled in and every path resolved.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;

use super::alert::Receiver;
use super::diagnostic::{ConfigError, Diagnostic};
use super::edits::SiteEdits;
use super::ignore::Ignores;
use super::map_version::MapVersion;
use super::schema::{FindingsTable, LimitsTable, Listen, LogFormat, LogTable, ServerTable};
use super::watch::Watch;
use crate::engine::policy::values::{Address, Wait};
use crate::engine::policy::{HostIndex, Policy};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Everything must be in place, keys and tokens included.
    Serve,
    /// Like `Serve`, but nothing is proxied: a site needs no origin, and stays in a dry run.
    Watch,
    /// Only the policy matters, and the user may not be allowed to read secrets.
    Inspect,
    /// Like `Inspect`, and every site is taken to be past its dry run.
    Audit,
    /// Like `Inspect`, and the blame token is read.
    Plugin,
}

impl Purpose {
    /// Whether the configuration is to run, so that its secrets and its origin's files are needed.
    pub(super) fn runs(self) -> bool {
        matches!(self, Self::Serve | Self::Watch)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Config {
    /// Never empty. The main file's site, if it has one, is first.
    pub(crate) sites: Vec<SiteConfig>,
    pub(crate) hosts: Arc<HostIndex>,
    /// False under `canonry watch`, where no visitor passes through canonry.
    pub(crate) is_proxy: bool,
    pub(crate) server: Server,
    pub(crate) limits: Limits,
    pub(crate) access_log: LogTarget,
    pub(crate) log_format: LogFormat,
    pub(crate) findings: Findings,
    pub(crate) ignores: Ignores,
    pub(crate) admin: Option<Admin>,
    /// The folder `admin.edits`, which every command reads.
    pub(crate) edits: Option<PathBuf>,
    pub(crate) alerts: Vec<Receiver>,
    /// Where people reach the dashboard, for the links in alerts.
    pub(crate) dashboard_url: Option<url::Url>,
    /// Read only for serving, and for writing the WordPress plugin.
    pub(crate) blame_token: Option<String>,
    pub(crate) warnings: Vec<Diagnostic>,
    /// After a reload: each site that was left as it ran because its map is faulty, with the faults.
    pub(crate) refused_sites: Vec<(String, ConfigError)>,
}

impl Config {
    /// The site that answers a request for `host[:port]`. An unknown host also gets one, which then
    /// refuses it.
    pub(crate) fn site_for(&self, authority: &str) -> &SiteConfig {
        &self.sites[self.hosts.find(authority)]
    }

    /// The site that serves or redirects `url`.
    pub(crate) fn site_of(&self, url: &url::Url) -> Option<&SiteConfig> {
        let site = self.site_for(url.host_str()?);
        (site.policy.owns(url) || site.policy.redirects_unknown_hosts()).then_some(site)
    }

    /// The site to name to a receiver in a message that is about no site in particular.
    pub(crate) fn main_site_of<'a>(&'a self, receiver: &'a Receiver) -> &'a str {
        receiver.sites.first().map_or(self.site_for("").policy.origin(), String::as_str)
    }

    /// Whether the dashboard may change anything.
    pub(crate) fn takes_edits(&self) -> bool {
        self.edits.is_some() && self.admin.as_ref().is_some_and(|admin| admin.token.is_some())
    }

    /// Brings `ignores` up to date with the sites' edits.
    pub(super) fn gather_ignores(&mut self) {
        let edits = self.sites.iter().flat_map(|site| &site.edits);
        self.ignores = self.ignores.with_edits(edits.flat_map(|it| &it.entries));
    }

    /// Takes back the changes that a running process cannot make, and returns their keys.
    pub(crate) fn keep_fixed_parts_of(&mut self, running: &Self) -> Vec<&'static str> {
        fn keep<T: Clone + PartialEq>(new: &mut T, running: &T) -> bool {
            std::mem::replace(new, running.clone()) != *running
        }
        let listen = |config: &Self| config.admin.as_ref().map(|admin| admin.listen);
        // The token stays with its address, or else the listener that is still open would lose its
        // token.
        let admin_moved = listen(self) != listen(running) && keep(&mut self.admin, &running.admin);
        let changes = [
            ("server.listen", keep(&mut self.server.listen, &running.server.listen)),
            ("server.listen_tls", keep(&mut self.server.listen_tls, &running.server.listen_tls)),
            ("server.workers", keep(&mut self.server.workers, &running.server.workers)),
            ("log.format", keep(&mut self.log_format, &running.log_format)),
            ("findings.database", keep(&mut self.findings.database, &running.findings.database)),
            ("findings.max_pages", keep(&mut self.findings.max_pages, &running.findings.max_pages)),
            ("admin.listen", admin_moved),
        ];
        changes.into_iter().filter_map(|(key, changed)| changed.then_some(key)).collect()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct SiteConfig {
    pub(crate) policy: Policy,
    /// The files of the policy's redirect map.
    pub(crate) maps: Vec<PathBuf>,
    /// What those files looked like. It is only filled in for serving.
    pub(super) map_versions: HashMap<PathBuf, MapVersion>,
    /// What the dashboard keeps for the site. Its rows follow those of `maps`.
    pub(crate) edits: Option<SiteEdits>,
    /// It is always present when the configuration was loaded for serving.
    pub(crate) origin: Option<Origin>,
    /// `None` unless the site has rounds.
    pub(crate) watch: Option<Watch>,
    pub(crate) certificates: Vec<PemFiles>,
    pub(crate) acme: Option<Acme>,
}

impl SiteConfig {
    /// Why the site's files in `admin.edits` are not the ones that are running.
    pub(crate) fn edits_fault(&self) -> Option<&str> {
        self.edits.as_ref()?.fault.as_deref()
    }

    /// The canonical host, and the aliases that are no wildcard.
    pub(crate) fn exact_hosts(&self) -> impl Iterator<Item = &str> {
        let aliases = self.policy.aliases().iter().filter(|alias| !alias.wildcard);
        std::iter::once(self.policy.host()).chain(aliases.map(|alias| alias.name.as_str()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub(crate) address: Address,
    pub(crate) connect_timeout: Duration,
    pub(crate) idle_timeout: Duration,
    pub(crate) max_requests: usize,
    pub(crate) queue_timeout: Duration,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) server_name: Option<String>,
    pub(crate) via: bool,
    /// Whether it is a watched site's public address, and not a server in `[origin]`.
    pub(crate) is_public: bool,
}

impl Origin {
    /// Whether `url` has this server's own host and port.
    pub(crate) fn is_named_by(&self, url: &url::Url) -> bool {
        matches!(&self.address, Address::Tcp(own)
            if url.host_str() == Some(&own.host) && url.port_or_known_default() == Some(own.port))
    }

    /// A server at `address`, with the defaults.
    pub(crate) fn at(address: Address) -> Self {
        Self {
            address,
            connect_timeout: Duration::from_secs(5),
            // Just under the five seconds of Apache and Node.js.
            idle_timeout: Duration::from_secs(4),
            max_requests: 1024,
            queue_timeout: Duration::from_secs(30),
            ca_file: None,
            server_name: None,
            via: true,
            is_public: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PemFiles {
    pub(crate) cert: PathBuf,
    pub(crate) key: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Acme {
    pub(crate) email: Option<String>,
    pub(crate) directory: String,
    pub(crate) storage: PathBuf,
    pub(crate) ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Server {
    pub(crate) listen: Vec<SocketAddr>,
    pub(crate) listen_tls: Vec<SocketAddr>,
    pub(crate) trusted_proxies: Vec<IpNet>,
    pub(crate) proxy_protocol: bool,
    pub(crate) scheme_header: Option<http::HeaderName>,
    pub(crate) https_ports: Vec<u16>,
    pub(crate) workers: usize,
    pub(crate) drain_timeout: Duration,
}

impl Server {
    pub(super) fn new(table: &ServerTable) -> Self {
        let addresses = |list: &[Listen]| list.iter().map(|listen| listen.0).collect();
        let cpus = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            listen: table.listen.as_deref().map_or_else(|| vec![loopback(8000)], addresses),
            listen_tls: addresses(&table.listen_tls),
            trusted_proxies: table.trusted_proxies.iter().map(|network| network.0).collect(),
            proxy_protocol: table.proxy_protocol,
            scheme_header: table.scheme_header.clone().map(|name| name.0),
            https_ports: table.https_ports.clone().unwrap_or_else(|| vec![443]),
            workers: table.workers.map_or(cpus, |count| count.get() as usize),
            drain_timeout: seconds(table.drain_timeout, 30),
        }
    }

    pub(crate) fn trusts(&self, peer: IpAddr) -> bool {
        self.trusted_proxies.iter().any(|network| network.contains(&peer.to_canonical()))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) header_bytes: usize,
    pub(crate) header_count: usize,
    pub(crate) header_timeout: Duration,
    pub(crate) url_bytes: usize,
    pub(crate) connections: usize,
    pub(crate) h2_streams: u32,
    pub(crate) h2_resets: usize,
    pub(crate) handshake_timeout: Duration,
    pub(crate) body_timeout: Duration,
    pub(crate) idle_timeout: Duration,
    pub(crate) stream_timeout: Duration,
    pub(crate) memory: usize,
    pub(crate) buffer_body: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self::new(&LimitsTable::default())
    }
}

impl Limits {
    pub(super) fn new(table: &LimitsTable) -> Self {
        Self {
            header_bytes: table.header_bytes.map_or(64 << 10, |size| size.0),
            header_count: count(table.header_count, 100) as usize,
            header_timeout: seconds(table.header_timeout, 30),
            url_bytes: table.url_bytes.map_or(16 << 10, |size| size.0),
            connections: count(table.connections, 20_000) as usize,
            h2_streams: count(table.h2_streams, 128),
            h2_resets: count(table.h2_resets, 128) as usize,
            handshake_timeout: seconds(table.handshake_timeout, 10),
            body_timeout: seconds(table.body_timeout, 60),
            idle_timeout: seconds(table.idle_timeout, 75),
            stream_timeout: seconds(table.stream_timeout, 3600),
            memory: table.memory.map_or(crate::engine::budget::DEFAULT_LIMIT, |size| size.0),
            buffer_body: table.buffer_body.map_or(256 << 10, |size| size.0),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum LogTarget {
    Off,
    Stdout,
    Stderr,
    File(PathBuf),
}

impl LogTarget {
    pub(super) fn new(table: &LogTable, folder: &Path) -> Self {
        let text = table.access.as_deref().unwrap_or("stdout");
        match text.to_ascii_lowercase().as_str() {
            "off" => Self::Off,
            "stdout" => Self::Stdout,
            "stderr" => Self::Stderr,
            _ => Self::File(folder.join(text)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Findings {
    /// `None` when it is "off".
    pub(crate) database: Option<PathBuf>,
    pub(crate) private: bool,
    pub(crate) max_pages: u64,
}

impl Findings {
    pub(super) fn new(table: &FindingsTable, folder: &Path) -> Self {
        let database = table.database.as_deref().unwrap_or("canonry.db");
        Self {
            database: (!database.eq_ignore_ascii_case("off")).then(|| folder.join(database)),
            private: table.private,
            max_pages: count(table.max_pages, 100_000).into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Admin {
    pub(crate) listen: SocketAddr,
    pub(crate) token: Option<String>,
    /// The `token_file`, if it does not exist yet. `token` is then a new one, to be saved there.
    pub(crate) unsaved_token: Option<PathBuf>,
}

pub(super) fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

fn seconds(written: Option<Wait>, default: u64) -> Duration {
    written.map_or(Duration::from_secs(default), |wait| wait.0)
}

fn count(written: Option<NonZeroU32>, default: u32) -> u32 {
    written.map_or(default, NonZeroU32::get)
}

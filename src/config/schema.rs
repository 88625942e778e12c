//! The tables that only the program reads. Doc comments here become the editor's help.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::str::FromStr;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::alert::AlertTable;
use super::ignore::IgnoreTable;
use super::watch::WatchTable;
use crate::engine::policy::schema::{PolicyFile, choices, tables};
use crate::engine::policy::values::{Size, Wait, text_value};

/// Unknown tables are left for the policy's reader to report.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ProcessFile {
    /// More files, one site each, such as "sites/*.toml".
    pub(super) include: Vec<String>,
    pub(super) server: ServerTable,
    pub(super) limits: LimitsTable,
    pub(super) tls: TlsTable,
    pub(super) log: LogTable,
    pub(super) findings: FindingsTable,
    pub(super) admin: Option<AdminTable>,
    pub(super) alert: Vec<AlertTable>,
    pub(super) blame: BlameTable,
    pub(super) watch: Option<WatchTable>,
    pub(super) ignore: Vec<IgnoreTable>,
}

choices! {
    enum LogFormat { Text, Json }
}

tables! {
    /// Where canonry listens, and whom it believes.
    struct ServerTable {
        /// Addresses for plain HTTP. Default: `["127.0.0.1:8000"]`.
        listen: Option<Vec<Listen>>,
        /// Addresses for TLS.
        listen_tls: Vec<Listen>,
        /// Addresses or CIDR ranges whose forwarded headers count.
        trusted_proxies: Vec<Network>,
        /// Accept a PROXY protocol header from trusted proxies. Default: false.
        proxy_protocol: bool,
        /// A header in which trusted proxies state the scheme, such as "CloudFront-Forwarded-Proto". It is read before the usual two.
        scheme_header: Option<FieldName>,
        /// A trusted proxy that states no scheme means https on these ports: canonry's own, or the destination in a PROXY header. Default: `[443]`.
        https_ports: Option<Vec<u16>>,
        /// Threads that serve. Default: one per CPU.
        workers: Option<NonZeroU32>,
        /// How long requests may finish after SIGTERM or an upgrade. Default: "30s".
        drain_timeout: Option<Wait>,
    }

    /// What clients may cost.
    struct LimitsTable {
        /// A request's line and headers together. Default: "64KiB".
        header_bytes: Option<Size>,
        /// Header fields in a request. Default: 100.
        header_count: Option<NonZeroU32>,
        /// Time to send a request's headers. Default: "30s".
        header_timeout: Option<Wait>,
        /// A request's path and query. Default: "16KiB".
        url_bytes: Option<Size>,
        /// Open client connections. Default: 20000.
        connections: Option<NonZeroU32>,
        /// Concurrent requests on one HTTP/2 connection. Default: 128.
        h2_streams: Option<NonZeroU32>,
        /// Reset streams that one HTTP/2 connection may pile up. Default: 128.
        h2_resets: Option<NonZeroU32>,
        /// Time for the PROXY header and the TLS handshake. Default: "10s".
        handshake_timeout: Option<Wait>,
        /// How long a client may stall an upload or a download. Default: "60s".
        body_timeout: Option<Wait>,
        /// How long a connection is kept between requests. Keep it above a front balancer's. Default: "75s".
        idle_timeout: Option<Wait>,
        /// How long a WebSocket or an event stream may be silent. Default: "1h".
        stream_timeout: Option<Wait>,
        /// For all pages being checked or edited, and request bodies being buffered. Default: "256MiB".
        memory: Option<Memory>,
        /// A request body of a stated length up to this is read before the origin is asked. Default: "256KiB".
        buffer_body: Option<Memory>,
    }

    /// This site's certificates.
    struct TlsTable {
        /// A PEM file: the certificate, then its chain.
        cert: Option<PathBuf>,
        /// A PEM file with its private key.
        key: Option<PathBuf>,
        /// Further certificates, for aliases that `cert` does not name.
        more: Vec<PemTable>,
        acme: Option<AcmeTable>,
    }

    struct PemTable {
        cert: Option<PathBuf>,
        key: Option<PathBuf>,
    }

    /// Automatic certificates. Adding this table accepts the authority's terms of service.
    struct AcmeTable {
        /// The account's contact address. Let's Encrypt sends no expiry warnings to it.
        email: Option<String>,
        /// The authority's directory URL. Default: Let's Encrypt.
        directory: Option<String>,
        /// The folder for the account and certificates. Default: "acme".
        storage: Option<PathBuf>,
        /// A PEM file to trust for a private authority's directory.
        ca_file: Option<PathBuf>,
    }

    struct LogTable {
        /// "stdout" (default), "off", or a path.
        access: Option<String>,
        /// Default: "text".
        format: LogFormat,
    }

    /// Where findings are kept.
    struct FindingsTable {
        /// A path, or "off". Default: "canonry.db".
        database: Option<String>,
        /// Also record the pages of private requests, as on a staging site. Default: false.
        private: bool,
        /// The most pages that are kept. Default: 100000.
        max_pages: Option<NonZeroU32>,
    }

    /// Naming the plugin behind an incident. Off without a token.
    struct BlameTable {
        /// Shared with the plugin that `canonry generate wordpress-plugin` prints.
        token: Option<String>,
        /// A file that holds the token.
        token_file: Option<PathBuf>,
    }

    /// Health, metrics and the dashboard. Off without this table.
    struct AdminTable {
        /// Default: "127.0.0.1:9090". Any other than a loopback address needs a token.
        listen: Option<Listen>,
        /// Where people reach the dashboard. Alerts then link to their incident.
        url: Option<String>,
        /// Sent as a bearer token, or as the password in a browser.
        token: Option<String>,
        /// A file that holds the token. With `edits`, `serve` creates it if it is missing.
        token_file: Option<PathBuf>,
        /// A folder in which the dashboard keeps the redirects and dismissals that are made in it. It needs a token.
        edits: Option<PathBuf>,
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Listen(pub(crate) SocketAddr);
text_value!(Listen, "an address and port in quotes, such as \"0.0.0.0:80\"");

impl FromStr for Listen {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_ascii_lowercase().replacen("localhost:", "127.0.0.1:", 1).parse().map(Self).map_err(|_| {
            format!("{text:?} is not an IP address and port; write \"127.0.0.1:8000\", \"0.0.0.0:80\" or \"[::]:80\"")
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Network(pub(crate) IpNet);
text_value!(Network, "an address or range in quotes, such as \"10.0.0.0/8\"");

impl FromStr for Network {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let single = text.parse::<IpAddr>().map(|address| address.to_canonical().into());
        single.or_else(|_| text.parse()).map(Self).map_err(|_| {
            format!("{text:?} is not an address or range; write \"192.0.2.1\", \"10.0.0.0/8\" or \"2001:db8::/32\"")
        })
    }
}

/// Unlike a `Size`, it may be zero, or above 1 GiB.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory(pub(crate) usize);
text_value!(Memory, "a size, such as \"256MiB\"", { "type": ["string", "integer"] });

impl FromStr for Memory {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = text.parse::<bytesize::ByteSize>().ok();
        size.and_then(|size| size.as_u64().try_into().ok()).map(Self).ok_or_else(|| {
            format!("{text:?} is not a size; write bytes, or \"256KiB\" or \"256MiB\"")
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct FieldName(pub(crate) http::HeaderName);
text_value!(FieldName, "a header's name in quotes, such as \"CloudFront-Forwarded-Proto\"");

impl FromStr for FieldName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| {
            format!(
                "{text:?} is not a header's name; write one such as \"CloudFront-Forwarded-Proto\""
            )
        })
    }
}

/// The JSON Schema of a policy file.
pub(crate) fn json_schema() -> schemars::Schema {
    /// A canonry policy file.
    #[derive(JsonSchema)]
    #[schemars(title = "canonry", deny_unknown_fields)]
    #[expect(dead_code, reason = "only its shape is used")]
    struct File {
        #[schemars(flatten)]
        policy: PolicyFile,
        #[schemars(flatten)]
        process: ProcessFile,
    }
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<File>()
}

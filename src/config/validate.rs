//! Checks that involve several tables or files.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

use super::model::{Admin, Config, Limits, LogTarget, Server, SiteConfig, loopback};
use super::schema::AdminTable;
use super::secret;
use crate::engine::policy::document::Document;
use crate::engine::policy::values::Address;

const MAX_WORKERS: usize = 1024;

pub(super) fn server(server: &Server, admin: Option<&Admin>, document: &mut Document<'_>) {
    if server.listen.is_empty() && server.listen_tls.is_empty() && !document.refused("server") {
        let remedy = "add an address to `listen` or `listen_tls`";
        document.error("server.listen", "there is nothing to listen on", remedy);
    }
    let plain = server.listen.iter().map(|&address| ("server.listen", address));
    let tls = server.listen_tls.iter().map(|&address| ("server.listen_tls", address));
    let all: Vec<_> =
        plain.chain(tls).chain(admin.map(|admin| ("admin.listen", admin.listen))).collect();
    for (index, (key, address)) in all.iter().enumerate() {
        if address.port() != 0 && all[..index].iter().any(|(_, earlier)| earlier == address) {
            let remedy = "give each listener its own address";
            document.error(key, format!("{address} is listed twice"), remedy);
        }
    }
    if server.workers > MAX_WORKERS {
        document.error("server.workers", "is above 1024", "remove the key for one worker per CPU");
    }
    if server.proxy_protocol && server.trusted_proxies.is_empty() {
        let remedy = "list the balancer in `server.trusted_proxies`";
        document.error("server.proxy_protocol", "no peer is trusted to send the header", remedy);
    }
}

pub(super) fn limits(limits: &Limits, document: &mut Document<'_>) {
    // Outside these ranges, hyper's own limits would refuse a request first.
    for (key, value, range) in [
        ("limits.header_bytes", limits.header_bytes, 1 << 10..=1 << 20),
        ("limits.header_count", limits.header_count, 8..=10_000),
        ("limits.url_bytes", limits.url_bytes, 64..=65_534),
    ] {
        if !range.contains(&value) {
            let remedy = format!("use {} to {}", range.start(), range.end());
            document.error(key, "is out of range", remedy);
        }
    }
}

pub(super) fn access_log(target: &LogTarget, document: &mut Document<'_>) {
    let LogTarget::File(path) = target else { return };
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    if path.is_dir() || folder.is_some_and(|folder| !folder.is_dir()) {
        let message = format!("{} is not a file in an existing folder", path.display());
        document.error("log.access", message, "create the folder, or use \"stdout\" or \"off\"");
    }
}

pub(super) fn admin(table: &AdminTable, folder: &Path, document: &mut Document<'_>) -> Admin {
    let listen = table.listen.map_or(loopback(9090), |listen| listen.0);
    // A shipped policy can hold no secret, so the first `serve` makes the token that edits need.
    let file = table.token_file.as_ref().map(|file| folder.join(file));
    let unsaved_token = file.filter(|it| it.try_exists().is_ok_and(|exists| !exists));
    if unsaved_token.is_some()
        && table.edits.is_some()
        && table.token.is_none()
        && let token @ Some(_) = secret::random_token()
    {
        return Admin { listen, token, unsaved_token };
    }
    let token = secret::token("admin", (&table.token, &table.token_file), folder, document);
    if token == Ok(None) && !listen.ip().to_canonical().is_loopback() {
        let fault = "would show findings to the network without a token";
        document.error("admin.listen", fault, secret::remedy("admin"));
    }
    Admin { listen, token: token.ok().flatten(), unsaved_token: None }
}

pub(super) fn edits(
    table: &AdminTable,
    folder: &Path,
    document: &mut Document<'_>,
) -> Option<PathBuf> {
    let written = table.edits.as_ref()?;
    let path = folder.join(written);
    if table.token.is_none() && table.token_file.is_none() {
        let fault = "would let anyone who reaches the dashboard redirect the site";
        document.error("admin.edits", fault, secret::remedy("admin"));
    } else if written.as_os_str().is_empty() || (path.exists() && !path.is_dir()) {
        document.error("admin.edits", "is not a folder", "name one, such as \"edits\"");
    }
    Some(path)
}

pub(super) fn dashboard_url(table: &AdminTable, document: &mut Document<'_>) -> Option<url::Url> {
    let is_usable = |url: &url::Url| {
        let is_plain =
            url.password().is_none() && url.query().is_none() && url.fragment().is_none();
        matches!(url.scheme(), "http" | "https") && is_plain && url.as_str().len() <= 500
    };
    let url = table.url.as_ref()?.trim().parse().ok().filter(is_usable);
    if url.is_none() {
        let remedy = "write an http or https URL of up to 500 bytes, without a password or a query";
        document.error("admin.url", "is not the URL of a dashboard", remedy);
    }
    url
}

/// Checks that alerts and blame have a database, since only that knows of incidents.
pub(super) fn incidents(config: &Config, document: &mut Document<'_>) {
    if config.findings.database.is_none()
        && (!config.alerts.is_empty() || config.blame_token.is_some())
    {
        document.warn(
            "findings.database",
            "is off, so no incident is alerted or traced",
            "name a file",
        );
    } else if config.findings.database.is_none()
        && config.is_proxy
        && config.sites.iter().any(|site| site.watch.is_some())
    {
        document.warn("findings.database", "is off, so no round is run", "name a file");
    }
    if config.findings.database.is_none() && config.sites.iter().any(|it| it.policy.learns()) {
        document.warn("findings.database", "is off, so no move is learned", "name a file");
    }
}

/// Whether this site can be served by these listeners.
pub(super) fn reachable(site: &SiteConfig, server: &Server, document: &mut Document<'_>) {
    let has_tls = !server.listen_tls.is_empty();
    if site.policy.is_https() && !has_tls && server.trusted_proxies.is_empty() {
        let remedy =
            "set `server.listen_tls`, or list the proxy that ends TLS in `server.trusted_proxies`";
        document.warn(
            "site.url",
            "no request can count as https, so each would be redirected for ever",
            remedy,
        );
    }
    if !has_tls && (site.acme.is_some() || !site.certificates.is_empty()) {
        document.warn("tls", "no listener uses these certificates", "set `server.listen_tls`");
    }
    if site.acme.is_some() && server.listen.is_empty() {
        let remedy = "add port 80 to `server.listen`";
        document.error("tls.acme", "the authority's challenge comes over plain HTTP", remedy);
    }
    if let Some(Address::Tcp(url)) = site.origin.as_ref().map(|origin| &origin.address) {
        let host = url.host.replace("localhost", "127.0.0.1");
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>().ok();
        let is_origin = |own: &SocketAddr| {
            own.port() == url.port
                && ip.is_some_and(|ip| {
                    ip == own.ip() || (ip.is_loopback() && own.ip().is_unspecified())
                })
        };
        if server.listen.iter().chain(&server.listen_tls).any(is_origin) {
            let remedy = "move the origin to another port, such as 8080";
            document.error("origin.url", "is canonry's own listener", remedy);
        }
    }
}

/// The file that first claimed each host.
#[derive(Default)]
pub(super) struct Claims(HashMap<String, String>);

impl Claims {
    pub(super) fn add(&mut self, site: &SiteConfig, file: &str, document: &mut Document<'_>) {
        let aliases = site.policy.aliases().iter().map(|alias| ("site.aliases", alias.to_string()));
        for (key, host) in [("site.url", site.policy.host().to_owned())].into_iter().chain(aliases)
        {
            let owner = self.0.entry(host.clone()).or_insert_with(|| file.to_owned());
            if owner != file {
                let remedy = "give each host to one site";
                document.error(key, format!("{host} is already claimed by {owner}"), remedy);
            }
        }
    }
}

//! The way to a site that canonry watches but does not proxy.
//!
//! Rounds, rechecks and traces all take it, so together they keep to the site's rate.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use http::Response;
use http::header::HOST;
use http::request::Parts;
use url::Url;

use super::client::{Client, ClientError, OriginBody, Timeouts};
use super::headers::{X_FORWARDED_FOR, X_FORWARDED_HOST};
use super::manners::Manners;
use crate::config::Origin;
use crate::engine::policy::Policy;
use crate::engine::policy::values::{Address, BaseUrl};
use crate::layer::scheme::{X_FORWARDED_PROTO, forwarded_https};

/// A wildcard alias has any number of hosts. Clients are kept for this many.
const MAX_CLIENTS: usize = 16;

pub(super) struct Remote {
    manners: Arc<Manners>,
    /// For a site without `[origin]`: the clients of all its servers but the canonical one.
    others: Mutex<HashMap<String, Client>>,
}

impl Remote {
    pub(super) fn new(manners: Arc<Manners>) -> Self {
        Self { manners, others: Mutex::default() }
    }

    /// `main` is the client for the site's origin, or else for its canonical address.
    pub(super) async fn send(
        &self,
        policy: &Policy,
        main: &Client,
        head: &Parts,
        timeouts: Timeouts,
    ) -> Result<Response<OriginBody>, ClientError> {
        let (mut head, mut client) = (head.clone(), main.clone());
        // A server in `[origin]` gets every request, with forwarded headers. Otherwise each goes to
        // its URL's own server.
        if main.origin().is_public {
            let server = server_of(&head);
            for name in [&X_FORWARDED_FOR, &X_FORWARDED_HOST, &X_FORWARDED_PROTO] {
                head.headers.remove(name);
            }
            if server != policy.origin() {
                client = other_client(&self.others, policy, server)?;
            }
        }
        let sent = self.manners.send(head.uri.path(), || client.send(&head, None, timeouts)).await;
        // From outside, a dead server looks like a lost network, so neither counts against a page.
        sent.map_err(|cause| ClientError::NotChecked(cause.to_string()))
    }
}

/// The server at a public address, such as `https://www.example.com`.
pub(super) fn public_origin(server: &str) -> Result<Origin, ClientError> {
    let url: BaseUrl = server.parse().map_err(ClientError::NotChecked)?;
    let defaults = Origin::at(Address::Tcp(url));
    Ok(Origin { connect_timeout: Duration::from_secs(15), via: false, is_public: true, ..defaults })
}

/// Whether a URL is on one of the site's own public servers. Another port is another server.
pub(crate) fn is_public_url(policy: &Policy, url: &Url) -> bool {
    policy.owns(url) && Url::parse(policy.origin()).is_ok_and(|home| home.port() == url.port())
}

fn server_of(head: &Parts) -> String {
    let scheme = if forwarded_https(&head.headers).unwrap_or(false) { "https" } else { "http" };
    let host = head.headers.get(HOST).and_then(|host| host.to_str().ok());
    format!("{scheme}://{}", host.unwrap_or_default())
}

fn other_client(
    clients: &Mutex<HashMap<String, Client>>,
    policy: &Policy,
    server: String,
) -> Result<Client, ClientError> {
    if !Url::parse(&server).is_ok_and(|url| is_public_url(policy, &url)) {
        return Err(ClientError::NotChecked(format!("{server} is not a watched site")));
    }
    let mut clients = clients.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(client) = clients.get(&server) {
        return Ok(client.clone());
    }
    let client = Client::new(&public_origin(&server)?)?;
    if clients.len() < MAX_CLIENTS {
        clients.insert(server, client.clone());
    }
    Ok(client)
}

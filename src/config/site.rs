//! One site's policy, origin and certificates, from one file.

use std::path::{Path, PathBuf};

use super::model::{Acme, Origin, PemFiles, Purpose, SiteConfig};
use super::pem::{self, PemError};
use super::schema::{AcmeTable, TlsTable};
use crate::engine::policy::Policy;
use crate::engine::policy::document::Document;
use crate::engine::policy::schema::{OriginTable, PolicyFile};
use crate::engine::policy::values::Address;

pub(super) struct SiteReader<'r, 'a> {
    pub(super) document: &'r mut Document<'a>,
    pub(super) folder: &'r Path,
    pub(super) purpose: Purpose,
}

impl SiteReader<'_, '_> {
    pub(super) fn site(&mut self, mut file: PolicyFile, tls: &TlsTable) -> Option<SiteConfig> {
        file.redirect.dry_run &= self.purpose != Purpose::Audit;
        file.redirect.dry_run |= self.purpose == Purpose::Watch;
        let policy = Policy::compile(&file, self.document);
        let origin = self.origin(&file.origin);
        let (certificates, acme) = self.tls(tls);
        let maps = file.redirect.maps.iter().map(|path| self.folder.join(path)).collect();
        let (map_versions, edits, watch) = Default::default();
        Some(SiteConfig {
            policy: policy?,
            maps,
            map_versions,
            edits,
            origin,
            watch,
            certificates,
            acme,
        })
    }

    pub(super) fn tls(&mut self, table: &TlsTable) -> (Vec<PemFiles>, Option<Acme>) {
        if self.purpose == Purpose::Watch {
            return (Vec::new(), None);
        }
        let mut files = Vec::new();
        if table.cert.is_some() || table.key.is_some() {
            files.extend(self.pem_files("tls", [&table.cert, &table.key]));
        }
        for (index, more) in table.more.iter().enumerate() {
            files.extend(self.pem_files(&format!("tls.more[{index}]"), [&more.cert, &more.key]));
        }
        (files, table.acme.as_ref().map(|acme| self.acme(acme)))
    }

    fn origin(&mut self, table: &OriginTable) -> Option<Origin> {
        let Some(address) = table.url.clone() else {
            if self.purpose == Purpose::Serve {
                self.document
                    .missing("origin.url", "add `url = \"http://127.0.0.1:8080\"` under [origin]");
            }
            return None;
        };
        let is_https = matches!(&address, Address::Tcp(url) if url.https);
        for (key, is_set) in [
            ("origin.ca_file", table.ca_file.is_some()),
            ("origin.server_name", table.server_name.is_some()),
        ] {
            if is_set && !is_https {
                let remedy = "use https in `origin.url`, or remove this key";
                self.document.error(key, "only applies to an https origin", remedy);
            }
        }
        let defaults = Origin::at(match address {
            Address::Unix(path) => Address::Unix(self.folder.join(path)),
            tcp @ Address::Tcp(_) => tcp,
        });
        Some(Origin {
            connect_timeout: table.connect_timeout.map_or(defaults.connect_timeout, |wait| wait.0),
            idle_timeout: table.idle_timeout.map_or(defaults.idle_timeout, |age| age.0),
            max_requests: table.max_requests.map_or(defaults.max_requests, |it| it.get() as usize),
            queue_timeout: table.queue_timeout.map_or(defaults.queue_timeout, |wait| wait.0),
            ca_file: self.ca_file("origin.ca_file", table.ca_file.as_ref()),
            server_name: table.server_name.as_ref().map(|host| host.name.clone()),
            via: table.via.unwrap_or(defaults.via),
            is_public: false,
            address: defaults.address,
        })
    }

    fn pem_files(&mut self, table: &str, [cert, key]: [&Option<PathBuf>; 2]) -> Option<PemFiles> {
        let (Some(cert), Some(key)) = (cert, key) else {
            let absent = if cert.is_none() { "cert" } else { "key" };
            self.document.missing(&format!("{table}.{absent}"), "give both `cert` and `key`");
            return None;
        };
        let files = PemFiles { cert: self.folder.join(cert), key: self.folder.join(key) };
        if self.purpose == Purpose::Serve
            && let Err(error) = pem::certified_key(&files)
        {
            let (key, remedy) = match error {
                PemError::Certificate(_) => {
                    ("cert", "name a readable PEM file with the certificate, then its chain")
                }
                PemError::Key(_) => {
                    ("key", "name a readable PEM file with this certificate's private key")
                }
            };
            self.document.error(&format!("{table}.{key}"), error.to_string(), remedy);
        }
        Some(files)
    }

    fn acme(&mut self, table: &AcmeTable) -> Acme {
        let directory =
            table.directory.as_deref().unwrap_or(instant_acme::LetsEncrypt::Production.url());
        if !url::Url::parse(directory).is_ok_and(|url| url.scheme() == "https") {
            let remedy = "write the authority's directory URL, or remove the key for Let's Encrypt";
            self.document.error("tls.acme.directory", "is not an https URL", remedy);
        }
        let is_address = |email: &String| email.contains('@') && !email.contains([' ', ',', ':']);
        if !table.email.as_ref().is_none_or(is_address) {
            let remedy = "write one address, such as \"you@your-domain\"";
            self.document.error("tls.acme.email", "is not one email address", remedy);
        }
        if table.email.as_deref().is_some_and(is_placeholder) {
            self.document.warn(
                "tls.acme.email",
                "is an example address, which Let's Encrypt refuses",
                "write your own, or remove the key",
            );
        }
        Acme {
            email: table.email.clone(),
            directory: directory.to_owned(),
            storage: self.folder.join(table.storage.as_deref().unwrap_or("acme".as_ref())),
            ca_file: self.ca_file("tls.acme.ca_file", table.ca_file.as_ref()),
        }
    }

    fn ca_file(&mut self, key: &str, written: Option<&PathBuf>) -> Option<PathBuf> {
        let path = self.folder.join(written?);
        if self.purpose.runs()
            && let Err(error) = pem::roots(&path)
        {
            self.document.error(key, error.to_string(), "name a readable PEM file of certificates");
        }
        Some(path)
    }
}

/// Whether an email address is at one of the example domains of RFC 2606.
fn is_placeholder(email: &str) -> bool {
    let email = email.to_ascii_lowercase().replace('@', ".");
    [".example.com", ".example.net", ".example.org"].iter().any(|domain| email.ends_with(domain))
}

//! "Check again": the dashboard's one action, and what keeps other sites from taking it.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::header::{HOST, ORIGIN};
use http::{HeaderMap, StatusCode};
use subtle::ConstantTimeEq;

use super::params::Params;
use crate::config::Config;
use crate::monitor::recheck::Rechecked;
use crate::monitor::report::text::counted;
use crate::monitor::store::{Filter, Reader, Settings, StoreError};

/// The CSRF token in every form. Another site can make a browser post here, but cannot read a page to learn this.
static TOKEN: LazyLock<Option<String>> = LazyLock::new(|| {
    let mut bytes = [0; 24];
    rustls::crypto::aws_lc_rs::default_provider().secure_random.fill(&mut bytes).ok()?;
    Some(URL_SAFE_NO_PAD.encode(bytes))
});

pub(super) fn token() -> Option<&'static str> {
    TOKEN.as_deref()
}

/// Whether the browser says that another site made the request.
fn is_cross_site(headers: &HeaderMap) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin";
    }
    // Over plain http there is only `Origin`, which the dashboard's referrer policy makes "null".
    let origin = headers.get(ORIGIN).and_then(|it| it.to_str().ok()?.split_once("://"));
    origin.is_some_and(|(_, host)| headers.get(HOST).is_none_or(|own| own != host))
}

/// A posted form that is known to come from the dashboard.
pub(crate) struct Form(Params);

impl Form {
    pub(crate) fn verify(headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        let params = Params::parse(body);
        let has_token = token()?.as_bytes().ct_eq(params.get("token").as_bytes());
        (!is_cross_site(headers) && bool::from(has_token)).then_some(Self(params))
    }

    /// The sites and URLs to ask for. Blocks on the database.
    pub(crate) fn urls(
        &self,
        config: &Config,
    ) -> Result<Vec<(String, String)>, (StatusCode, String)> {
        let Some(database) = &config.findings.database else { return Ok(Vec::new()) };
        let unreadable = |error: StoreError| {
            (StatusCode::SERVICE_UNAVAILABLE, format!("cannot read the findings database: {error}"))
        };
        let reader = Reader::open_or_empty(database).map_err(unreadable)?;
        let filter = self.0.filter(&Settings::of(config), reader.sites().map_err(unreadable)?);
        let filter = filter.map_err(|cause| (StatusCode::BAD_REQUEST, cause))?;
        let pages = match self.0.get("url") {
            "" => vec![None],
            url => {
                let variants = reader.open_variants(&filter, url).map_err(unreadable)?;
                [url.to_owned()].into_iter().chain(variants).map(Some).collect()
            }
        };
        let mut urls = Vec::new();
        for page in pages {
            urls.extend(reader.to_recheck(&Filter { page, ..filter.clone() }).map_err(unreadable)?);
        }
        Ok(urls)
    }

    /// Where the browser goes next. `done` is `None` while the check goes on.
    pub(crate) fn return_link(&self, done: Option<Rechecked>) -> String {
        let back = self.0.get("back");
        let is_here = back.starts_with("./") && back.bytes().all(|byte| byte.is_ascii_graphic());
        let back = if is_here { back } else { "./" };
        let separator = if back.contains('?') { '&' } else { '?' };
        match done {
            Some(Rechecked { asked, skipped, failed }) => {
                let (checked, failed) = (asked - failed.len(), failed.len());
                format!("{back}{separator}checked={checked}&skipped={skipped}&failed={failed}")
            }
            None => format!("{back}{separator}checked=running"),
        }
    }
}

/// What a [return link](Form::return_link) says, in words.
pub(super) fn outcome(params: &Params) -> Option<String> {
    if params.get("checked") == "running" {
        return Some("A check is still running. Reload in a while to see its results.".to_owned());
    }
    let mut words =
        format!("Checked {} again.", counted(params.get("checked").parse().ok()?, "URL"));
    let others = [
        ("failed", "gave no answer"),
        ("skipped", "must wait for a visitor, since asking could spend a link or change something"),
    ];
    for (name, what) in others {
        if let Ok(count @ 1..) = params.get(name).parse() {
            words += &format!(" {} {what}.", counted(count, "URL"));
        }
    }
    Some(words)
}

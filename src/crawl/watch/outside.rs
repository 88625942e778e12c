//! Tries the policy on the site: other spellings of its URLs, and the rows of its map.

use std::collections::BTreeMap;

use url::Url;

use super::observer::is_safe;
use crate::crawl::fetch::RemoteSite;
use crate::crawl::fetch::site::Fetched;
use crate::engine::finding::Finding;
use crate::engine::policy::{LiteralRow, Policy, Target, Verdict};
use crate::engine::rules::site::{End, Route, TriedRow, Variant};
use crate::engine::rules::{check_route, check_row, check_variant};
use crate::engine::url::key_of;

const MAX_HOPS: usize = 10;
/// How many of a site's aliases are tried.
const MAX_ALIASES: usize = 5;

/// Another spelling of a page's URL.
pub(super) struct Spelling {
    pub(super) difference: String,
    /// The right URL. It is not known for a spelling that only an open finding names.
    pub(super) page: Option<Url>,
}

/// Where a request has led.
struct Followed {
    hops: Vec<(u16, Url)>,
    end: End,
    /// What the page at the end names as its canonical. `None` if the end is no page.
    canonical: Option<Option<Url>>,
}

/// The other scheme, the other hosts and the other slash of a sound page.
pub(super) fn spellings(policy: &Policy, page: &Url) -> BTreeMap<Url, Spelling> {
    let mut found = BTreeMap::new();
    let mut add = |url: Url, difference: String| {
        found.insert(url, Spelling { difference, page: Some(page.clone()) });
    };
    // A site on a port of its own has no plain HTTP server that could be guessed.
    let over_http = |url: &Url| {
        let mut plain =
            Some(url.clone()).filter(|it| it.scheme() == "https" && it.port().is_none())?;
        plain.set_scheme("http").ok().map(|()| plain)
    };
    if let Some(url) = over_http(page) {
        add(url, "http".to_owned());
    }
    for alias in policy.aliases().iter().filter(|it| !it.wildcard).take(MAX_ALIASES) {
        let mut url = page.clone();
        if url.set_host(Some(&alias.name)).is_ok() {
            for url in over_http(&url).into_iter().chain([url]) {
                add(url, format!("the host {}", alias.name));
            }
        }
    }
    if page.path() != "/" {
        let (mut url, path) = (page.clone(), page.path());
        url.set_path(&path.strip_suffix('/').map_or_else(|| format!("{path}/"), str::to_owned));
        add(url, "the other slash".to_owned());
    }
    found
}

/// What is wrong with a spelling, or `None` if it gave no answer that tells.
pub(super) async fn try_spelling(
    site: &RemoteSite,
    policy: &Policy,
    url: &Url,
    spelling: &Spelling,
) -> Option<Vec<Finding>> {
    let followed = follow(site, policy, url).await?;
    let mut findings = check_route(&followed.route());
    if let Some(canonical) = followed.canonical.as_ref().filter(|_| followed.hops.is_empty()) {
        findings.extend(check_variant(&Variant {
            url: url.as_str(),
            difference: &spelling.difference,
            page: spelling.page.as_ref().map(Url::as_str),
            canonical: canonical.as_ref().map(Url::as_str),
        }));
    }
    Some(findings)
}

/// What is wrong with a row, or `None` if its source gave no answer that tells.
pub(super) async fn try_row(
    site: &RemoteSite,
    policy: &Policy,
    from: &Url,
    row: &LiteralRow,
) -> Option<Vec<Finding>> {
    let mut targets = Vec::from_iter(row.to.clone());
    let verdict = policy.judge(Target::parse(from.as_str()).ok()?);
    if let Verdict::Redirect(redirect) = &verdict
        && verdict.row().is_some()
    {
        targets.push(redirect.location.to_string());
    }
    let followed = follow(site, policy, from).await?;
    let route = &followed.route();
    let mut findings = check_route(route);
    findings.extend(check_row(&TriedRow {
        place: &row.place.to_string(),
        status: row.status.as_u16(),
        targets: &targets,
        // So is a row whose two sides are the same page, which the policy does not redirect.
        is_for_missing: verdict.row().is_none(),
        route,
    }));
    Some(findings)
}

/// Follows redirects as far as they stay on the site.
async fn follow(site: &RemoteSite, policy: &Policy, start: &Url) -> Option<Followed> {
    let (mut hops, mut at) = (Vec::<(u16, Url)>::new(), start.clone());
    let (end, canonical) = loop {
        match site.visit(&at, false).await.ok()? {
            Fetched::Page(page) => break (End::Status(200), Some(page.canonical)),
            Fetched::Other(500..) => return None,
            Fetched::Other(status) => break (End::Status(status), None),
            Fetched::Redirect(status, to) => {
                let is_target = |url: &Url| key_of(url) == key_of(&to);
                let is_circle = is_target(start) || hops.iter().any(|(_, url)| is_target(url));
                hops.push((status, to.clone()));
                if is_circle || hops.len() > MAX_HOPS {
                    break (End::Circle, None);
                } else if !is_safe(policy, &to) {
                    break (End::Unknown, None);
                }
                at = to;
            }
        }
    };
    Some(Followed { hops, end, canonical })
}

impl Followed {
    fn route(&self) -> Route<'_> {
        let hops = self.hops.iter().map(|(status, to)| (*status, to.as_str())).collect();
        let referrers = (Vec::new(), 0);
        Route { hops, end: self.end, in_sitemap: false, is_linked: false, referrers }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_sites_own_servers_are_tried() {
        let tried = |site: &str, path: &str| {
            let text = format!("site = {{ url = '{site}', aliases = ['a.test', '*.old.test'] }}");
            let page = format!("{site}{path}").parse().unwrap();
            let urls = spellings(&Policy::from_toml(&text).unwrap(), &page).into_keys();
            urls.map(String::from).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(
            tried("https://www.a.test", "/p/"),
            "http://a.test/p/ http://www.a.test/p/ https://a.test/p/ https://www.a.test/p"
        );
        assert_eq!(tried("https://www.a.test:8443", "/"), "https://a.test:8443/");
    }
}

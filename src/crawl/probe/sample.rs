//! What the origin itself says to one request, reduced to what the probe compares.

use http::header::{CONTENT_TYPE, LINK, SET_COOKIE, VARY};
use http::{HeaderMap, StatusCode};
use url::Url;

use super::content::Content;
use crate::crawl::fetch::fetcher::{self, FetchError};
use crate::crawl::fetch::site::RemoteSite;
use crate::engine::page::Audit;
use crate::layer::scheme::list;
use crate::proxy::headers::cookie_name;

const MAX_BODY_BYTES: usize = 16 << 20;
/// The relation under which WordPress links to its API from every page.
const WORDPRESS_API: &str = "https://api.w.org/";

pub(super) struct Sample {
    pub(super) url: Url,
    pub(super) status: StatusCode,
    pub(super) location: Option<Url>,
    /// The names of the cookies that it sets.
    pub(super) cookies: Vec<String>,
    pub(super) vary: String,
    pub(super) is_page: bool,
    pub(super) is_wordpress: bool,
    pub(super) content: Content,
    pub(super) canonical: Option<Url>,
    /// The links that a crawler may follow.
    pub(super) links: Vec<Url>,
    /// Where WordPress says that its API is, which shows the address it believes in.
    pub(super) wordpress_api: Option<Url>,
}

impl Sample {
    pub(super) async fn ask(site: &RemoteSite, url: &Url) -> Result<Self, FetchError> {
        let fetcher = site.fetcher();
        let response = fetcher.collect(fetcher.get_from_origin(url).await?, MAX_BODY_BYTES).await?;
        let (status, headers, body) = (response.status(), response.headers(), response.body());
        let page = Audit::response(url, status, headers, None).map(|audit| {
            let mut audit = audit.with_links();
            audit.push(body);
            audit.finish()
        });
        let page = page.unwrap_or_default();
        let is_markup = headers.get(CONTENT_TYPE).is_none_or(|kind| {
            String::from_utf8_lossy(kind.as_bytes()).to_ascii_lowercase().contains("html")
        });
        let content = if is_markup { Content::of_html(body) } else { Content::of_text(body) };
        let wordpress_api = wordpress_api(headers);
        let is_wordpress_asset =
            |url: &String| url.contains("/wp-content/") || url.contains("/wp-includes/");
        let is_wordpress = wordpress_api.is_some()
            || headers.get("x-redirect-by").is_some_and(|by| by == "WordPress")
            || content.assets.iter().any(is_wordpress_asset);
        let cookies = headers.get_all(SET_COOKIE).iter().map(|it| cookie_name(it.as_bytes()));
        Ok(Self {
            is_wordpress,
            url: url.clone(),
            status,
            location: fetcher::location(url, &response),
            cookies: cookies.collect(),
            vary: Vec::from_iter(headers.get_all(VARY).iter().flat_map(list)).join(", "),
            is_page: page.is_page,
            content,
            canonical: page.canonical,
            links: page.links.into_iter().filter(|it| !it.nofollow).map(|it| it.url).collect(),
            wordpress_api,
        })
    }

    /// Whether the status reflects the server's state, and so says nothing of the URL.
    pub(super) fn is_inconclusive(&self) -> bool {
        self.status.is_server_error() || self.status == StatusCode::TOO_MANY_REQUESTS
    }

    /// "answers 404" or "redirects (301) to …".
    pub(super) fn describe(&self) -> String {
        match &self.location {
            Some(to) => format!("redirects ({}) to {to}", self.status.as_u16()),
            None => format!("answers {}", self.status.as_u16()),
        }
    }
}

fn wordpress_api(headers: &HeaderMap) -> Option<Url> {
    let fields = headers.get_all(LINK).iter().filter_map(|field| field.to_str().ok());
    let mut links = fields.flat_map(|field| field.split('<')).filter_map(|it| it.split_once('>'));
    links.find(|(_, parameters)| parameters.contains(WORDPRESS_API))?.0.parse().ok()
}

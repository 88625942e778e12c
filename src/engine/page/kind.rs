//! Tells pages, sitemaps, feeds and robots.txt from other files. Before the response it guesses
//! from the request, and afterwards it goes by the response's type.

use http::header::{ACCEPT, CONTENT_ENCODING, CONTENT_RANGE, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri};

use super::headers;
use crate::engine::markup::coding::Coding;
use crate::engine::policy::{Signal, Signals};

const SEC_FETCH_DEST: HeaderName = HeaderName::from_static("sec-fetch-dest");
const STATIC_PAGES: [&str; 2] = ["html", "htm"];
const SCRIPTS: [&str; 10] =
    ["php", "phtml", "shtml", "asp", "aspx", "jsp", "cfm", "cgi", "pl", "do"];
const XML_FILES: [&str; 3] = ["xml", "rss", "atom"];
const XML_TYPES: [&str; 5] = [
    "application/xml",
    "text/xml",
    "application/rss+xml",
    "application/atom+xml",
    "application/x-rss+xml",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Page,
    /// Its root element will tell whether it is a sitemap, a feed or neither.
    Xml,
    /// XML whose URL says that it is a sitemap.
    Sitemap,
    Robots,
}

impl Kind {
    pub(super) fn of(uri: &Uri, response: &HeaderMap) -> Option<Self> {
        if uri.path() == "/robots.txt" {
            Some(Self::Robots)
        } else if names_sitemap(uri) {
            // After a PHP warning the headers have gone out already, and say `text/html`.
            Some(Self::Sitemap)
        } else if headers::is_html(response) {
            Some(Self::Page)
        } else {
            has_type(response, &XML_TYPES).then_some(Self::Xml)
        }
    }

    /// Whether a mode that edits may change it, given the signals to rewrite.
    pub(super) fn is_editable(self, rewrite: Signals) -> bool {
        match self {
            Self::Page => true,
            Self::Xml | Self::Sitemap => {
                rewrite.has(Signal::Sitemaps) || rewrite.has(Signal::Feeds)
            }
            Self::Robots => rewrite.has(Signal::Sitemaps),
        }
    }

    /// The coding of its body, or `None` if that is unknown. A `sitemap.xml.gz` is gzip even
    /// without a `Content-Encoding`.
    pub(super) fn coding(self, uri: &Uri, response: &HeaderMap) -> Option<Coding> {
        let is_archive = self == Self::Sitemap
            && uri.path().ends_with(".gz")
            && !response.contains_key(CONTENT_ENCODING)
            && !headers::is_html(response);
        if is_archive { Coding::named(b"gzip") } else { Coding::of(response) }
    }
}

fn has_type(response: &HeaderMap, essences: &[&str]) -> bool {
    let value = response.get(CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
    let found = value.split(|&byte| byte == b';').next().unwrap_or_default();
    essences.iter().any(|it| found.trim_ascii().eq_ignore_ascii_case(it.as_bytes()))
}

/// `/sitemap.xml`, `/wp-sitemap-posts-1.xml`, `/sitemaps/a.xml.gz`, or WordPress's `/?sitemap=index`.
fn names_sitemap(uri: &Uri) -> bool {
    let path = uri.path().strip_suffix(".gz").unwrap_or(uri.path());
    (path.ends_with(".xml") && path.to_ascii_lowercase().contains("sitemap"))
        || (path == "/" && uri.query().is_some_and(|query| query.starts_with("sitemap=")))
}

/// Whether a request is for something that may be edited, as far as can be told before the response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Guess {
    Page,
    Either,
    File,
}

pub(super) fn guess(uri: &Uri, headers: &HeaderMap, rewrite: Signals) -> Guess {
    let path = uri.path();
    let name = path.rsplit('/').next().unwrap_or(path);
    let looks_like_one =
        |it: &&str| it.len() <= 5 && it.bytes().any(|byte| byte.is_ascii_alphabetic());
    let extension = name.rsplit_once('.').map(|(_, extension)| extension).filter(looks_like_one);
    let is_among = |known: &[&str]| {
        known.iter().any(|it| extension.is_some_and(|ext| ext.eq_ignore_ascii_case(it)))
    };
    let is_for =
        |it: &HeaderValue| ["document", "iframe", "frame", "empty"].iter().any(|use_| it == use_);
    let accepts = |kind| headers::lists(headers, ACCEPT, kind);
    let accepts_any = !headers.contains_key(ACCEPT) || accepts("*/*") || accepts("text/*");
    let rewrites_xml = Kind::Xml.is_editable(rewrite);
    if !headers.get(SEC_FETCH_DEST).is_none_or(is_for) {
        Guess::File
    } else if is_among(&STATIC_PAGES)
        || Kind::of(uri, &HeaderMap::new()).is_some_and(|it| it.is_editable(rewrite))
    {
        Guess::Page
    } else if rewrites_xml
        && (is_among(&XML_FILES)
            || (extension.is_none()
                && !accepts("text/html")
                && XML_TYPES.iter().any(|it| accepts(it))))
    {
        Guess::Either
    } else if extension.is_some() && !is_among(&SCRIPTS) {
        Guess::File
    } else if accepts("text/html") || (name.is_empty() && accepts_any) {
        Guess::Page
    } else if accepts_any {
        Guess::Either
    } else {
        Guess::File
    }
}

/// Marks a request that kept its `Range` because it did not look like a request for a page. If the
/// answer turns out to be part of a page, the proxy asks again for all of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WholeIfEditable(pub(super) Signals);

impl WholeIfEditable {
    /// Whether a response is, or is part of, something that may be edited. `None` if its headers
    /// do not tell, as with a 416 or a 206 of several ranges.
    pub(crate) fn applies(
        self,
        uri: &Uri,
        status: StatusCode,
        response: &HeaderMap,
    ) -> Option<bool> {
        let is_multipart =
            status == StatusCode::PARTIAL_CONTENT && !response.contains_key(CONTENT_RANGE);
        let is_editable = Kind::of(uri, response).is_some_and(|kind| kind.is_editable(self.0));
        (status != StatusCode::RANGE_NOT_SATISFIABLE && !is_multipart)
            .then(|| is_editable && headers::allow_edits(response))
    }
}

//! The dashboard: pages rendered on the server from embedded templates, with no script at all.
//!
//! Its links are relative, so it also works under a path prefix of another proxy.

mod explain;
mod findings;
mod frame;
mod ignoring;
mod overview;
mod page;
mod params;
mod recheck;
mod traffic;

use askama::Template;
use bytes::Bytes;
use http::header::{self, HeaderName, HeaderValue};
use http::{Response, StatusCode, Uri};

use self::explain::Explain;
use self::findings::Findings;
use self::frame::{Frame, ICON, SECTIONS};
use self::overview::Overview;
use self::page::Page;
use self::params::Params;
pub(super) use self::recheck::Form;
use self::traffic::{NotFoundList, RedirectList};
use crate::monitor::report::html::STYLES;
use crate::monitor::report::text;
use crate::monitor::store::{Reader, StoreError};
use crate::proxy::Sites;

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

#[derive(Template)]
#[template(path = "notice.html", config = "src/askama.toml")]
struct Notice<'a> {
    frame: &'a Frame<'a>,
    title: &'static str,
    detail: String,
}

/// Renders a screen from what is stored.
type Screen = fn(&Frame<'_>, &Reader) -> Result<Response<Bytes>, StoreError>;

/// Answers a GET for one of the dashboard's paths, and `None` for any other. Blocks on the database.
/// `trouble` is why new findings are not being stored.
pub(crate) fn respond(
    proxy: &Sites,
    trouble: Option<String>,
    uri: &Uri,
) -> Option<Response<Bytes>> {
    let params = Params::parse(uri.query().unwrap_or_default().as_bytes());
    let frame = Frame::new(&proxy.config, uri.path().strip_prefix('/')?, &params, trouble);
    let screen: Screen = match frame.path {
        "" => |frame, reader| Overview::read(frame, reader).map(ok),
        "findings" => |frame, reader| Findings::read(frame, reader).map(ok),
        "page" => |frame, reader| Page::read(frame, reader).map(ok),
        "not-found" => |frame, reader| NotFoundList::read(frame, reader).map(ok),
        "redirects" => |frame, reader| RedirectList::read(frame, reader).map(ok),
        "explain" => return Some(ok(Explain::new(&frame, proxy))),
        "dashboard.css" => {
            let styles = [STYLES, include_str!("templates/dashboard.css")].join("\n");
            return Some(response(StatusCode::OK, "text/css; charset=utf-8", styles));
        }
        "icon.svg" => return Some(response(StatusCode::OK, "image/svg+xml", ICON.to_owned())),
        _ => return None,
    };
    Some(stored(proxy, frame, screen))
}

/// Says why "Check again" failed.
pub(crate) fn not_checked(proxy: &Sites, status: StatusCode, detail: String) -> Response<Bytes> {
    let params = Params::parse(b"");
    let frame = &Frame::new(&proxy.config, "recheck", &params, None);
    html(status, &Notice { frame, title: "The check did not go through", detail })
}

/// A screen that shows what is stored, or the reason why it cannot.
fn stored(proxy: &Sites, mut frame: Frame<'_>, screen: Screen) -> Response<Bytes> {
    let Some(database) = &proxy.config.findings.database else {
        let detail = "Set findings.database to a file to keep them.".to_owned();
        return ok(Notice { frame: &frame, title: "Findings are not stored", detail });
    };
    let shown = Reader::open_or_empty(database).and_then(|reader| {
        let sites =
            if frame.params.get("site").is_empty() { Vec::new() } else { reader.sites()? };
        match frame.params.filter(&frame.settings, sites) {
            Ok(filter) => frame.filter = filter,
            Err(detail) => {
                let notice = Notice { frame: &frame, title: "This filter is not known", detail };
                return Ok(html(StatusCode::BAD_REQUEST, &notice));
            }
        }
        screen(&frame, &reader)
    });
    shown.unwrap_or_else(|error| {
        let title = "The findings database cannot be read";
        let detail = format!("The file is {}, and {error}.", database.display());
        html(StatusCode::SERVICE_UNAVAILABLE, &Notice { frame: &frame, title, detail })
    })
}

fn ok(page: impl Template) -> Response<Bytes> {
    html(StatusCode::OK, &page)
}

fn html(status: StatusCode, page: &impl Template) -> Response<Bytes> {
    match page.render() {
        Ok(text) => response(status, "text/html; charset=utf-8", text),
        Err(error) => response(StatusCode::INTERNAL_SERVER_ERROR, "text/plain", error.to_string()),
    }
}

fn response(status: StatusCode, content_type: &'static str, body: String) -> Response<Bytes> {
    let mut response = Response::new(Bytes::from(body));
    *response.status_mut() = status;
    let headers = HEADERS.into_iter().chain([(header::CONTENT_TYPE, content_type)]);
    response
        .headers_mut()
        .extend(headers.map(|(name, text)| (name, HeaderValue::from_static(text))));
    response
}

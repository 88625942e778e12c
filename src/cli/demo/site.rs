//! A small site with the faults that plugins and themes really cause.

use std::io;
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HOST, LOCATION};
use http::{Request, Response, Uri};
use http_body_util::Full;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;

const PIXEL: &str = r#"<img src="/pixel.gif?id=42" width="1" height="1" alt="">"#;
const BANNER: &str = r#"<div id="cookie-banner"></div>"#;
const OLD_LINK: &str = r#"<a href="/2019/05/sourdough.html">Our first recipe</a>"#;
const PHP_WARNING: &str = "<br />\n<b>Warning</b>:  Undefined variable $sku in <b>/var/www/wp-content/plugins/shop/shop.php</b> on line <b>88</b><br />\n";

/// A page that an editor renames right after its first visit: its old path and its new one.
pub(super) const RENAMED: [&str; 2] = ["/buns/", "/cinnamon-buns/"];
/// As in WordPress, this link leads to that page under whatever name it has.
const SHORTLINK: &str = "/?p=7";
static IS_RENAMED: AtomicBool = AtomicBool::new(false);

enum Fault {
    None,
    BeforeDoctype(&'static str),
    InHead(&'static str),
    /// The page names this URL in place of its own.
    Names(&'static str),
    NoTag,
    /// No fault: the page says which object it shows, as WordPress does.
    Shortlink,
    /// The page names this path as its Spanish version, which does not name it back.
    Translated(&'static str),
}

const PAGES: [(&str, &str, Fault); 13] = [
    ("/", "Home", Fault::None),
    ("/about/", "About: hreflang goes one way only", Fault::Translated("/es/about/")),
    ("/es/about/", "Quiénes somos", Fault::None),
    ("/blog/sourdough/", "Sourdough: a pixel ends the head", Fault::InHead(PIXEL)),
    ("/blog/rye/", "Rye: the same pixel", Fault::InHead(PIXEL)),
    ("/blog/focaccia/", "Focaccia: the same pixel", Fault::InHead(PIXEL)),
    ("/contact/", "Contact: a cookie banner ends the head", Fault::InHead(BANNER)),
    ("/shop/", "Shop: a PHP warning before the doctype", Fault::BeforeDoctype(PHP_WARNING)),
    ("/blog/", "Blog: no canonical", Fault::NoTag),
    (
        "/offers/",
        "Offers: names a staging host",
        Fault::Names("https://staging.example.test/offers/"),
    ),
    ("/menu/", "Menu: names a URL that redirects", Fault::Names("/menu")),
    ("/repaired/", "Repaired: the pixel again, mended on the way out", Fault::InHead(PIXEL)),
    ("/looping", "Looping: the origin takes the slash off again", Fault::None),
];

pub(super) fn paths() -> impl Iterator<Item = &'static str> {
    PAGES.iter().map(|(path, ..)| *path)
}

pub(super) async fn serve(listener: TcpListener) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        let socket = listener.accept().await?.0;
        let service = service_fn(|request: Request<_>| {
            let host = request.headers().get(HOST).and_then(|it| it.to_str().ok());
            let site = format!("http://{}", host.unwrap_or_default());
            std::future::ready(respond(request.uri(), &site))
        });
        tokio::spawn(Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}

fn respond(uri: &Uri, site: &str) -> http::Result<Response<Full<Bytes>>> {
    let (path, renamed) = (uri.path(), RENAMED[usize::from(IS_RENAMED.load(Ordering::Relaxed))]);
    IS_RENAMED.fetch_or(path == RENAMED[0], Ordering::Relaxed);
    let shortlink = Fault::Shortlink;
    let pages = PAGES.iter().map(|(path, title, fault)| (*path, *title, fault));
    let mut pages = pages.chain([(renamed, "Cinnamon buns", &shortlink)]);
    let moved = match path {
        _ if uri == SHORTLINK => Some(renamed),
        "/old-shop/" => Some("/shop/"),
        "/looping/" => Some("/looping"),
        _ => None,
    };
    let (response, page) = (Response::builder(), pages.find(|(known, ..)| *known == path));
    match (moved, page) {
        (Some(to), _) => response.status(301).header(LOCATION, to).body(Full::default()),
        (_, Some((path, title, fault))) => {
            let text = self::page(site, path, title, fault);
            response.header(CONTENT_TYPE, "text/html; charset=utf-8").body(text.into())
        }
        _ => response.status(404).body(Full::default()),
    }
}

fn page(site: &str, path: &str, title: &str, fault: &Fault) -> String {
    let url = &format!("{site}{}/", path.trim_end_matches('/'));
    let alternate = |code, href: &str| {
        format!("<link rel=\"alternate\" hreflang=\"{code}\" href=\"{href}\">\n")
    };
    let tag = |href: &str| format!("<link rel=\"canonical\" href=\"{href}\">\n");
    let (before, head) = match fault {
        Fault::None => ("", tag(url)),
        Fault::BeforeDoctype(text) => (*text, tag(url)),
        Fault::InHead(markup) => ("", format!("{markup}\n{}", tag(url))),
        Fault::Names(href) => ("", tag(href)),
        Fault::Shortlink => {
            ("", format!("{}<link rel=\"shortlink\" href=\"{site}{SHORTLINK}\">\n", tag(url)))
        }
        Fault::NoTag => ("", String::new()),
        Fault::Translated(path) => {
            ("", tag(url) + &alternate("en", url) + &alternate("es", &[site, path].concat()))
        }
    };
    let links: String = PAGES
        .iter()
        .map(|(path, title, _)| format!("<li><a href=\"{path}\">{title}</a>\n"))
        .collect();
    format!(
        "{before}<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<title>{title}</title>\n{head}</head>\n\
         <body>\n<h1>{title}</h1>\n<ul>\n{links}</ul>\n{OLD_LINK}\n</body>\n</html>\n"
    )
}

//! Leads each request to its screen or its action.

use std::sync::Arc;

use askama::Template;
use http::{Request, StatusCode, Uri};
use hyper::body::Incoming;
use tokio::sync::Semaphore;

use super::explain::Explain;
use super::findings::Findings;
use super::form::Form;
use super::frame::{Frame, ICON};
use super::overview::Overview;
use super::page::Page;
use super::params::Params;
use super::response::{Refusal, Reply, html, ok, reply};
use super::traffic::{NotFoundList, RedirectList};
use super::{actions, history, map, recheck};
use crate::monitor::report::html::STYLES;
use crate::monitor::report::text;
use crate::monitor::store::Reader;
use crate::proxy::Sites;
use crate::server::state::Shared;

/// Screens rendered at once, so that they cannot take the processor from visitors.
static RENDERS: Semaphore = Semaphore::const_new(2);
/// Forms held in memory at once.
static FORMS: Semaphore = Semaphore::const_new(4);
/// Edits take turns here, so that those that wait do not each hold a thread.
static EDITS: Semaphore = Semaphore::const_new(1);

#[derive(Template)]
#[template(path = "notice.html", config = "src/askama.toml")]
struct Notice<'a> {
    frame: &'a Frame<'a>,
    title: &'static str,
    detail: String,
}

/// The methods that a path allows.
pub(crate) fn methods(path: &str) -> &'static str {
    match path {
        "/recheck" | "/dismiss" | "/undo" => "POST",
        "/map" | "/moves" | "/not-found" | "/import" | "/review" => "GET, HEAD, POST",
        _ => "GET, HEAD",
    }
}

/// `None` for a path that is not the dashboard's.
pub(crate) async fn get(proxy: Arc<Shared>, uri: Uri) -> Option<Reply> {
    let path = match uri.path().strip_prefix('/')? {
        "dashboard.css" => {
            let styles = [STYLES, include_str!("templates/dashboard.css")].join("\n");
            return Some(reply(StatusCode::OK, "text/css; charset=utf-8", styles));
        }
        "icon.svg" => return Some(reply(StatusCode::OK, "image/svg+xml", ICON.to_owned())),
        path => path.to_owned(),
    };
    let screen = screen(&path)?;
    let render = move || {
        let params = Params::parse(uri.query().unwrap_or_default().as_bytes());
        let sites = proxy.sites();
        show(Frame::new(&sites, &path, &params, proxy.store_trouble()), screen)
    };
    Some(in_turn(&RENDERS, render).await)
}

pub(crate) async fn post(proxy: Arc<Shared>, request: Request<Incoming>) -> Reply {
    let (_permit, path) = (FORMS.acquire().await, request.uri().path()[1..].to_owned());
    let form = match Form::read(request, &proxy.sites().config).await {
        Ok(form) => form,
        Err(refusal) => return refused(&proxy.sites(), &path, &Params::default(), refusal),
    };
    if path == "recheck" {
        let outcome = recheck::start(Arc::clone(&proxy), &form).await;
        return outcome.unwrap_or_else(|it| refused(&proxy.sites(), &path, &form.fields, it));
    }
    let act = move || {
        let outcome = actions::perform(&proxy, &path, &form);
        outcome.unwrap_or_else(|it| refused(&proxy.sites(), &path, &form.fields, it))
    };
    in_turn(&EDITS, act).await
}

/// Runs work that blocks, once `turns` has room for it.
async fn in_turn(
    turns: &'static Semaphore,
    work: impl FnOnce() -> Reply + Send + 'static,
) -> Reply {
    let permit = turns.acquire().await;
    let work = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        work()
    });
    let failure = "the page could not be made\n".to_owned();
    work.await.unwrap_or_else(|_| reply(StatusCode::INTERNAL_SERVER_ERROR, "text/plain", failure))
}

#[derive(Clone, Copy)]
enum Screen {
    /// It shows what is stored, and so needs the findings database.
    Stored(Render),
    /// It shows the configuration, and does without the database if need be.
    Running(Render),
}

type Render = fn(&Frame<'_>, &Reader) -> Result<Reply, Refusal>;

fn screen(path: &str) -> Option<Screen> {
    use Screen::{Running, Stored};
    Some(match path {
        "" => Stored(|frame, reader| Ok(ok(Overview::read(frame, reader)?))),
        "findings" => Stored(|frame, reader| Ok(ok(Findings::read(frame, reader)?))),
        "page" => Stored(|frame, reader| Ok(ok(Page::read(frame, reader)?))),
        "not-found" => Stored(|frame, reader| Ok(ok(NotFoundList::read(frame, reader)?))),
        "redirects" => Stored(|frame, reader| Ok(ok(RedirectList::read(frame, reader)?))),
        "moves" => Stored(map::moves::show),
        "explain" => Running(|frame, _| Ok(ok(Explain::new(frame)))),
        "map" => Running(|frame, reader| map::screen::show(frame, reader, None)),
        "map.csv" => Running(map::screen::download),
        "import" => Running(map::import::show),
        "review" => Running(map::review::show),
        "history" => Running(|frame, _| history::actions(frame)),
        "dismissed" => Running(|frame, _| history::dismissed(frame)),
        _ => return None,
    })
}

/// A screen, or the reason why it cannot be shown.
fn show(mut frame: Frame<'_>, screen: Screen) -> Reply {
    let notice =
        |frame: &Frame<'_>, status, title, detail| html(status, &Notice { frame, title, detail });
    let (render, reader) = match (screen, &frame.config.findings.database) {
        (Screen::Stored(_), None) => {
            let detail = "Set findings.database to a file to keep them.".to_owned();
            return notice(&frame, StatusCode::OK, "Findings are not stored", detail);
        }
        (Screen::Stored(render), Some(database)) => match Reader::open_or_empty(database) {
            Ok(reader) => (render, Ok(reader)),
            Err(error) => {
                let title = "The findings database cannot be read";
                let detail = format!("The file is {}, and {error}.", database.display());
                return notice(&frame, StatusCode::SERVICE_UNAVAILABLE, title, detail);
            }
        },
        (Screen::Running(render), _) => (render, Reader::if_any(frame.config)),
    };
    let shown = reader.map_err(Refusal::from).and_then(|reader| {
        frame.choose(&reader)?;
        render(&frame, &reader)
    });
    shown.unwrap_or_else(|Refusal { status, cause }| {
        let is_filter = status == StatusCode::BAD_REQUEST;
        let title = if is_filter { "This filter is not known" } else { "This cannot be shown" };
        notice(&frame, status, title, cause)
    })
}

fn refused(sites: &Sites, path: &str, fields: &Params, refusal: Refusal) -> Reply {
    let title = match path {
        "recheck" => "The check did not go through",
        _ => "Nothing was changed",
    };
    let frame = &Frame::new(sites, path, fields, None);
    html(refusal.status, &Notice { frame, title, detail: refusal.cause })
}

//! The page that explains any URL with the running policies.

use askama::Template;
use http::Method;
use tokio::runtime::Handle;

use super::frame::{Frame, ICON};
use crate::engine::policy::{Action, Decision, Target, Trace, typed_url};
use crate::monitor::report::text;
use crate::proxy::Sites;
use crate::proxy::headers::own_request;

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

#[derive(Template)]
#[template(path = "explain.html", config = "src/askama.toml")]
pub(super) struct Explain<'a> {
    frame: &'a Frame<'a>,
    answer: Option<Explanation>,
}

struct Explanation {
    url: String,
    decision: Decision,
    trace: Trace,
}

impl<'a> Explain<'a> {
    pub(super) fn new(frame: &'a Frame<'a>) -> Self {
        let method = frame.params.get("method").parse().unwrap_or(Method::GET);
        let (home, typed) = (frame.home().origin(), frame.params.get("url").trim());
        Self { frame, answer: Explanation::of(frame.proxy, home, &method, typed) }
    }

    fn methods() -> impl Iterator<Item = (&'static str, &'static str)> {
        METHODS.into_iter().zip(METHODS)
    }

    fn example(&self) -> String {
        let host = self.frame.home().authority();
        format!("http://{host}/about?utm_source=news")
    }
}

impl Explanation {
    /// A path alone is on the site `home`.
    fn of(proxy: &Sites, home: &str, method: &Method, typed: &str) -> Option<Self> {
        let typed = Some(typed).filter(|it| !it.is_empty())?;
        let url = match typed_url(typed, home, proxy.config.limits.url_bytes, false) {
            Ok(url) => url,
            Err(refused) => {
                let (decision, trace) = refused.explain();
                return Some(Self { url: typed.to_owned(), decision, trace });
            }
        };
        let site = proxy.site_for(Target::parse(&url).ok()?.authority);
        let (mut decision, mut trace) = site.policy().explain(method, &url);
        if let Ok(request) = own_request(method.clone(), &url) {
            decision.fold(Handle::current().block_on(site.decide(&request)), &mut trace);
        }
        Some(Self { url, decision, trace })
    }

    /// The class that colours the verdict.
    fn tone(&self) -> &'static str {
        match self.decision.action() {
            Action::Pass => "good",
            Action::Redirect | Action::Gone => "low",
            Action::Reject => "high",
        }
    }
}

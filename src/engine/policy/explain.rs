//! Decisions about URLs given as text.

use http::{Method, StatusCode};

use super::compiled::Policy;
use super::decide::Verdict;
use super::request::{Ruling, Visit};
use super::target::Target;
use super::trace::{Reason, Recorder, Trace};
use super::typed::Refused;
use crate::engine::url::{Split, UrlError, rewrite};

/// What happens to a request.
///
/// ```
/// use canonry::{Action, Policy};
///
/// let policy = Policy::from_toml("site.url = 'https://example.com'")?;
/// assert_eq!(policy.decide(&http::Method::GET, "https://other.test/").action(), Action::Reject);
/// # Ok::<(), canonry::PolicyError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// It goes to the origin.
    Pass,
    /// It is sent to another URL.
    Redirect,
    /// It is refused: malformed, or for another host.
    Reject,
    /// The redirect map answers it with 404 or 410.
    Gone,
}

impl Action {
    /// `pass`, `redirect`, `reject` or `gone`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Redirect => "redirect",
            Self::Reject => "reject",
            Self::Gone => "gone",
        }
    }
}

/// A policy's answer to one request.
///
/// ```
/// let policy = canonry::Policy::from_toml("site.url = 'https://example.com'")?;
/// let decision = policy.decide(&http::Method::POST, "http://example.com/hook");
/// assert_eq!(decision.status(), Some(http::StatusCode::PERMANENT_REDIRECT));
/// assert_eq!(decision.location(), Some("https://example.com/hook"));
/// # Ok::<(), canonry::PolicyError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Decision {
    verdict: Verdict,
    canonical: Option<String>,
}

impl Decision {
    /// Whether the request is passed, redirected or refused.
    pub fn action(&self) -> Action {
        match self.verdict {
            Verdict::Pass | Verdict::Foreign | Verdict::Loop(_) => Action::Pass,
            Verdict::Gone { .. } => Action::Gone,
            Verdict::Redirect(_) => Action::Redirect,
            Verdict::Reject { .. } => Action::Reject,
        }
    }

    /// The status of a redirect, a refusal or a page that is gone.
    pub fn status(&self) -> Option<StatusCode> {
        match &self.verdict {
            Verdict::Pass | Verdict::Foreign | Verdict::Loop(_) => None,
            Verdict::Redirect(redirect) => Some(redirect.status),
            Verdict::Reject { status, .. } | Verdict::Gone { status, .. } => Some(*status),
        }
    }

    /// Where a redirect leads: absolute and ASCII.
    pub fn location(&self) -> Option<&str> {
        match &self.verdict {
            Verdict::Redirect(redirect) => Some(&redirect.location),
            _ => None,
        }
    }

    /// The page's canonical URL, unless the request is refused, gone, or leads to another site.
    pub fn canonical(&self) -> Option<&str> {
        self.canonical.as_deref()
    }

    /// Whether the proxy may ask the origin about the redirect's target.
    pub(crate) fn may_fold(&self) -> bool {
        matches!(&self.verdict, Verdict::Redirect(redirect) if redirect.may_fold)
    }

    /// Replaces the verdict with the proxy's own for the same request, if the fold has changed the
    /// target.
    pub(crate) fn fold(&mut self, served: Verdict, trace: &mut Trace) {
        let Verdict::Redirect(plain) = &self.verdict else { return };
        let end = match &served {
            Verdict::Redirect(folded) if plain.location != folded.location => {
                folded.location.clone()
            }
            Verdict::Gone { status, .. } => status.to_string(),
            _ => return,
        };
        Recorder(Some(trace)).change(Reason::Fold, &plain.location, end);
        (self.verdict, self.canonical) = (served, None);
    }
}

impl Refused {
    pub(crate) fn explain(&self) -> (Decision, Trace) {
        let (status, cause, mut trace) = (self.status, self.cause, Trace::default());
        Recorder(Some(&mut trace)).note("reject", cause);
        self.hint.iter().for_each(|hint| Recorder(Some(&mut trace)).note("hint", hint));
        (Decision { verdict: Verdict::Reject { status, cause }, canonical: None }, trace)
    }
}

impl Policy {
    /// Decides a request for an absolute URL, taking its bytes as a request line would carry them.
    /// See [`Policy`] for an example.
    pub fn decide(&self, method: &Method, url: &str) -> Decision {
        self.decide_traced(method, url, None)
    }

    /// Like [`decide`](Self::decide), and tells which step changed what. See [`Trace`] for an example.
    pub fn explain(&self, method: &Method, url: &str) -> (Decision, Trace) {
        let mut trace = Trace::default();
        (self.decide_traced(method, url, Some(&mut trace)), trace)
    }

    fn decide_traced(&self, method: &Method, url: &str, mut trace: Option<&mut Trace>) -> Decision {
        let is_navigation = Target::navigates(method);
        let target = Target::parse(url).map(|it| Target { is_navigation, ..it });
        let visit = Visit { method, target, is_cross_origin: false };
        let ruling = self.rule_on(&visit, trace.as_deref_mut());
        if trace.is_some() {
            self.note_outcome(&ruling, target.ok(), &mut Recorder(trace));
        }
        let canonical = match (&ruling.verdict, target) {
            (Verdict::Reject { .. } | Verdict::Foreign | Verdict::Gone { .. }, _) | (_, Err(_)) => {
                None
            }
            (Verdict::Redirect(it), _) if it.row.is_some() => self.canonical_of(&it.location),
            (_, Ok(target)) => Some(self.canonical(target.path, target.query)),
        };
        Decision {
            verdict: if ruling.is_passed { Verdict::Pass } else { ruling.verdict },
            canonical,
        }
    }

    /// Adds the last steps: a refusal's cause, a row that may follow, and what a dry run leaves out.
    fn note_outcome(&self, ruling: &Ruling, asked: Option<Target<'_>>, trace: &mut Recorder<'_>) {
        let served = match &ruling.verdict {
            Verdict::Pass => asked,
            Verdict::Redirect(it) => {
                Target::parse(&it.location).ok().filter(|it| it.authority == self.authority())
            }
            Verdict::Reject { cause, .. } => {
                trace.note("reject", cause);
                None
            }
            _ => None,
        };
        if let Some(next) =
            served.filter(|_| ruling.may_fall_back).and_then(|it| self.if_missing(it))
        {
            let (row, status) = (next.row, next.status.as_u16());
            let to = next.location.map(|it| format!(" {it}")).unwrap_or_default();
            let detail = "may follow; if the origin answers 404 or 410, the page is missing";
            trace.note("map", format_args!("{row}: {detail}, and the visitor gets {status}{to}"));
        }
        match &ruling.verdict {
            Verdict::Redirect(it) if ruling.is_passed => {
                trace.note("dry_run", format_args!("would redirect to {}", it.location));
            }
            Verdict::Reject { status, .. } | Verdict::Gone { status, .. } if ruling.is_passed => {
                trace.note("dry_run", format_args!("would answer {}", status.as_u16()));
            }
            _ => {}
        }
    }

    /// The canonical URL for one of the site's own URLs. Any other is only
    /// [normalized](crate::normalize).
    ///
    /// ```
    /// let policy = canonry::Policy::from_toml("site.url = 'https://example.com'")?;
    /// assert_eq!(policy.normalize("http://example.com/a?gclid=1#top")?, "https://example.com/a");
    /// assert_eq!(policy.normalize("http://other.test/a?gclid=1#top")?, "http://other.test/a?gclid=1#top");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn normalize(&self, url: &str) -> Result<String, UrlError> {
        rewrite(url, |parts| self.normalize_parts(parts))
    }

    pub(crate) fn normalize_parts(&self, url: Split<'_>) -> String {
        match url.web_host {
            Some(host) if self.owns_host(host.strip_suffix('.').unwrap_or(host)) => {
                self.canonical(url.path, url.query)
            }
            _ => url.normalized(),
        }
    }

    /// Whether a URL is on the canonical host or an alias.
    pub(crate) fn owns(&self, url: &url::Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        matches!(url.scheme(), "http" | "https")
            && self.owns_host(host.strip_suffix('.').unwrap_or(host))
    }
}

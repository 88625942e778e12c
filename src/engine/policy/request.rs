//! The whole verdict on a request. `explain`, the redirect layer and the proxy all get it here.

use http::{Method, StatusCode};

use super::compiled::Policy;
use super::decide::{Source, Verdict};
use super::target::Target;
use super::trace::{Recorder, Trace};

/// What the policy needs to know about a request.
pub(crate) struct Visit<'a> {
    pub(crate) method: &'a Method,
    /// The URL, or why it is malformed.
    pub(crate) target: Result<Target<'a>, &'static str>,
    /// Whether a script on another site made it.
    pub(crate) is_cross_origin: bool,
}

pub(crate) struct Ruling {
    /// In a dry run, this is what would have been done.
    pub(crate) verdict: Verdict,
    /// Whether the request goes to the origin, as most do in a dry run.
    pub(crate) is_passed: bool,
    /// Whether a row for missing pages or a learned move could apply, if the origin lacks the page.
    pub(crate) may_fall_back: bool,
}

impl Policy {
    pub(crate) fn rule_on(&self, visit: &Visit<'_>, trace: Option<&mut Trace>) -> Ruling {
        let trace = &mut Recorder(trace);
        let verdict = visit.target.map_or_else(Verdict::malformed, |mut target| {
            // `OPTIONS *` asks about the server, so only its host is judged.
            if target.path == "*" && visit.method == Method::OPTIONS {
                target.path = "/";
            }
            match self.resolve(target, Source::Request, trace) {
                Verdict::Redirect(_) if visit.is_cross_origin => {
                    self.resolve(target, Source::CrossOrigin, trace)
                }
                verdict => verdict,
            }
        });
        let is_passed = match verdict {
            Verdict::Pass | Verdict::Foreign | Verdict::Loop(_) => true,
            Verdict::Reject { status: StatusCode::BAD_REQUEST, .. } => false,
            _ => self.is_dry_run(),
        };
        let navigates = visit.target.is_ok_and(|it| it.is_navigation) && !visit.is_cross_origin;
        Ruling { verdict, is_passed, may_fall_back: navigates }
    }
}

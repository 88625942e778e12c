//! The probe's answers.

use url::Url;

use crate::crawl::fetch::FetchError;
use crate::engine::privacy::mask;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Ok,
    Same,
    Agrees,
    Unused,
    Unsure,
    /// No harm to the site, but worth the owner's attention.
    Warning,
    Conflict,
    Different,
    Exposed,
}

impl Verdict {
    /// A fixed word for programs, and a phrase for people.
    pub(crate) fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Ok => ("ok", "ok"),
            Self::Same => ("same", "the same page"),
            Self::Agrees => ("agrees", "a redirect that agrees"),
            Self::Unused => ("unused", "not in use"),
            Self::Unsure => ("unsure", "no clear answer"),
            Self::Warning => ("warning", "a warning"),
            Self::Conflict => ("conflict", "a conflict"),
            Self::Different => ("different", "different content"),
            Self::Exposed => ("exposed", "exposed"),
        }
    }

    pub(crate) fn is_unsafe(self) -> bool {
        self >= Self::Conflict
    }
}

/// One question and its answer. Its URLs are masked.
pub(crate) struct Check {
    pub(crate) url: String,
    /// Where the policy sends `url`.
    pub(crate) target: Option<String>,
    pub(crate) verdict: Verdict,
    pub(crate) detail: String,
}

impl Check {
    pub(super) fn new(url: &Url, verdict: Verdict, detail: impl AsRef<str>) -> Self {
        let (url, detail) = (mask(url.as_str()).into(), mask(detail.as_ref()).into());
        Self { url, target: None, verdict, detail }
    }

    pub(super) fn leading_to(self, target: Option<&Url>) -> Self {
        Self { target: target.map(|url| mask(url.as_str()).into()), ..self }
    }
}

/// A verdict and its reason, or why the origin could not be asked.
pub(super) type Judged = Result<(Verdict, String), FetchError>;

/// A firewall may hang up on an odd URL, so only an origin that is gone ends the probe.
pub(super) fn or_unsure(judged: Judged) -> Judged {
    match judged {
        Err(cause) if !cause.is_unreachable() => Ok((Verdict::Unsure, cause.to_string())),
        judged => judged,
    }
}

/// The checks of one step of the policy, or of one property of the origin.
pub(crate) struct Topic {
    pub(crate) name: String,
    pub(crate) checks: Vec<Check>,
    /// The lines to change, should a check be unsafe.
    pub(crate) fix: String,
}

impl Topic {
    /// The checks to spell out.
    pub(crate) fn faults(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.verdict >= Verdict::Warning)
    }

    pub(crate) fn is_unsafe(&self) -> bool {
        self.checks.iter().any(|check| check.verdict.is_unsafe())
    }
}

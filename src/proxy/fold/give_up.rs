//! Why a visitor got the plain redirect, although the policy folds.

/// It is also put in the response's extensions, where the metrics count it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GiveUp {
    SingleUse,
    Private,
    Cookie,
    Vary,
    Temporary,
    OtherSite,
    Loop,
    Error,
    Busy,
    Slow,
}

impl GiveUp {
    /// A fixed word for the metrics, and the cause for people.
    pub(crate) fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::SingleUse => (
                "single_use",
                "the URL could be single-use, or has a parameter that is not in redirect.fold_params",
            ),
            Self::Private => ("private", "the visitor is logged in"),
            Self::Cookie => ("cookie", "it involves a cookie that is not in redirect.fold_cookies"),
            Self::Vary => {
                ("vary", "its Vary header names more than the coding, language, agent and cookies")
            }
            Self::Temporary => ("temporary", "the origin's redirect is not permanent"),
            Self::OtherSite => ("other_site", "the origin's redirect leaves the site"),
            Self::Loop => ("loop", "the origin's redirects go in a circle"),
            Self::Error => ("error", "the origin fails or refuses a HEAD request without cookies"),
            Self::Busy => ("busy", "too many lookups are waiting"),
            Self::Slow => ("slow", "the origin takes longer than 1.5 s"),
        }
    }
}

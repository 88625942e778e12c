//! The flags in brackets at the end of a `RewriteRule` or `RewriteCond`.

use http::StatusCode;

use super::directive::{self, Directive};

const LONG_NAMES: [(&str, &str); 16] = [
    ("chain", "c"),
    ("cookie", "co"),
    ("forbidden", "f"),
    ("gone", "g"),
    ("last", "l"),
    ("next", "n"),
    ("nocase", "nc"),
    ("noescape", "ne"),
    ("ornext", "or"),
    ("passthrough", "pt"),
    ("proxy", "p"),
    ("qsappend", "qsa"),
    ("qsdiscard", "qsd"),
    ("qslast", "qsl"),
    ("redirect", "r"),
    ("skip", "s"),
];

/// Each flag's short name in lower case, and its value.
pub(super) struct Flags(Vec<(String, String)>);

impl Flags {
    pub(super) fn of(directive: &Directive) -> Self {
        // Apache refuses `[R=301, L]`, but its meaning is plain.
        let words = directive.words.get(2..).unwrap_or_default().concat();
        let list = words.trim_start_matches('[').split(']').next().unwrap_or_default();
        let flags = list.split(',').map(|flag| {
            let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
            let name = name.trim().to_ascii_lowercase();
            let short = LONG_NAMES.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
            (short.unwrap_or(name), value.trim().to_owned())
        });
        Self(flags.collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|it| it.0 == name).map(|it| it.1.as_str())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Whether Apache tries no further rule in this pass.
    pub(super) fn is_last(&self) -> bool {
        ["l", "end", "pt", "p", "n"].iter().any(|name| self.has(name))
    }

    pub(super) fn refuses(&self) -> bool {
        self.has("f") || self.get("r") == Some("403")
    }

    /// `None` without `R` or `G`.
    pub(super) fn status(&self) -> Option<Result<StatusCode, String>> {
        match self.get("r") {
            _ if self.has("g") => Some(Ok(StatusCode::GONE)),
            Some("") => Some(Ok(StatusCode::FOUND)),
            word => word.map(|it| {
                directive::status(it).unwrap_or_else(|| Err(format!("{it} is no status")))
            }),
        }
    }
}

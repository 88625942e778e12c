//! Brings a path and query to the form that the policy never changes again.
//!
//! This always ends. Rules ignore case and extra slashes, so no step can undo another; only a
//! dropped index file or parameter can bring other rules into play, and both shorten the URL.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::compiled::Policy;
use super::names::is_tracker;
use super::rules::{Matches, Settings};
use super::schema::{Dotted, OtherMethods, Scope, TrailingSlash};
use super::trace::{Reason, Reasons, Recorder};
use crate::engine::url::percent::{self, HexCase};
use crate::engine::url::{path, query};

/// Bounds the work on `/index.html/index.html/…`, which takes a round per segment.
const MAX_ROUNDS: usize = 128;

pub(super) struct Settled<'a> {
    pub(super) path: Cow<'a, str>,
    /// The surviving parameters, as sent.
    pub(super) query: Option<Cow<'a, str>>,
    /// The rules that match the URL as it was sent.
    pub(super) matches: Matches,
    pub(super) scope: Scope,
    pub(super) settings: Settings<'a>,
    pub(super) reasons: Reasons,
    /// False if [`MAX_ROUNDS`] were not enough.
    pub(super) is_final: bool,
}

impl Policy {
    pub(super) fn settle<'a>(
        &'a self,
        sent: &'a str,
        query: Option<&'a str>,
        trace: &mut Recorder<'_>,
    ) -> Settled<'a> {
        let escaped = percent::normalize(sent, &percent::PATH, HexCase::Upper);
        let resolved = path::without_dot_segments(&escaped);
        let rules = &self.0.rules;
        let matches = rules.matching(resolved.as_deref().unwrap_or(&escaped), query);
        let settings = rules.settings(&matches);
        let mut url = Settled {
            path: Cow::Borrowed(sent),
            query: query.map(Cow::Borrowed),
            matches,
            scope: *settings.scope,
            settings,
            reasons: Reasons::default(),
            is_final: false,
        };

        let mut only_hex_case = false;
        if let Cow::Owned(escaped) = escaped {
            only_hex_case = percent::same_but_for_hex_case(sent, &escaped);
            if only_hex_case {
                url.path = Cow::Owned(escaped);
            } else {
                url.change(Reason::Escapes, Some(escaped), trace);
            }
        }
        url.change(Reason::DotSegments, resolved, trace);

        for _ in 0..MAX_ROUNDS {
            url.is_final = !url.settings.redirects_all() || !url.take_site_steps(trace);
            if url.is_final {
                break;
            } else if url.reasons.contains(Reason::IndexFile) || url.reasons.contains(Reason::Query)
            {
                url.settings = rules.settings(&rules.matching(&url.path, url.query.as_deref()));
            }
        }

        if *url.settings.hex_case == HexCase::Lower {
            if let Cow::Owned(lower) = percent::normalize(&url.path, &percent::PATH, HexCase::Lower)
            {
                url.path = Cow::Owned(lower);
            }
        } else if only_hex_case {
            url.reasons.insert(Reason::Escapes);
            trace.note(Reason::Escapes.name(), "hex digits go to upper case");
        }
        url
    }

    /// How much of the URL may change: the narrower of what its rule and its method allow.
    pub(super) fn scope_for(
        &self,
        rule: Scope,
        is_navigation: bool,
        trace: &mut Recorder<'_>,
    ) -> Scope {
        if rule == Scope::Host {
            trace.note("rule", "redirect = \"host\": path and query stay as sent");
        }
        match self.0.other_methods {
            _ if is_navigation => rule,
            OtherMethods::All => rule,
            OtherMethods::Host => {
                trace.note("method", "other_methods = \"host\": path and query stay as sent");
                Scope::Host
            }
            OtherMethods::None => {
                trace.note("method", "other_methods = \"none\": never redirected");
                Scope::None
            }
        }
    }

    /// The canonical URL of the page at this path and query, as a request line carries them.
    ///
    /// ```
    /// let policy = canonry::Policy::from_toml("site.url = 'https://example.com'")?;
    /// assert_eq!(policy.canonical("/%7Ea", Some("id=1&utm_source=x")), "https://example.com/~a?id=1");
    /// # Ok::<(), canonry::PolicyError>(())
    /// ```
    pub fn canonical(&self, path: &str, query: Option<&str>) -> String {
        let mut path = Cow::Borrowed(path);
        if !path.starts_with('/') {
            path.to_mut().insert(0, '/');
        }
        let mut query = query.map(Cow::Borrowed);
        loop {
            let url = self.settle(&path, query.as_deref(), &mut Recorder(None));
            // Other rules may apply once an ignored parameter is gone, so settle again without it.
            let in_rule = |name: &str| self.0.rules.depend_on(name) && url.settings.ignores(name);
            let Some(kept) = query::without(url.query.as_deref().unwrap_or_default(), in_rule)
            else {
                return url.canonical(self.origin());
            };
            let kept = query::without(&kept, |name| url.settings.ignores(name)).unwrap_or(kept);
            (path, query) = (url.path.into_owned().into(), (!kept.is_empty()).then(|| kept.into()));
        }
    }

    /// Whether the URL has a parameter, other than a tracker, that its canonical URL lacks. The
    /// response to it, such as WordPress's `noindex` on `?replytocom=1`, may not be the clean URL's.
    pub(crate) fn is_variant(&self, path: &str, query: Option<&str>) -> bool {
        let Some(sent) = query else { return false };
        let settings = self.settings(path, query);
        let is_dropped = |name: &str| settings.ignores(name) || settings.removes(name);
        query::pieces(sent).map(query::name).any(|it| is_dropped(&it) && !is_tracker(&it))
    }

    /// The canonical URL of a redirect's target; `None` if that is on another site.
    pub(super) fn canonical_of(&self, location: &str) -> Option<String> {
        let target = location.strip_prefix(self.origin()).filter(|it| it.starts_with('/'))?;
        let (path, query) = query::split(target.split('#').next()?);
        Some(self.canonical(path, query))
    }
}

impl Settled<'_> {
    /// One round of steps under the current settings. True if any changed something.
    fn take_site_steps(&mut self, trace: &mut Recorder<'_>) -> bool {
        let settings = self.settings;
        self.change(Reason::MergeSlashes, merge_slashes(&self.path, settings), trace)
            | self.change(Reason::Lowercase, lowercase(&self.path, settings), trace)
            | self.change(Reason::IndexFile, strip_index(&self.path, settings), trace)
            | self.change(Reason::TrailingSlash, trailing_slash(&self.path, settings), trace)
            | self.remove_parameters(trace)
    }

    fn change(&mut self, reason: Reason, path: Option<String>, trace: &mut Recorder<'_>) -> bool {
        let Some(changed) = path else { return false };
        trace.change(reason, &self.path, &changed);
        self.reasons.insert(reason);
        self.path = Cow::Owned(changed);
        true
    }

    fn remove_parameters(&mut self, trace: &mut Recorder<'_>) -> bool {
        let kept = match self.query.as_deref() {
            None => None,
            Some("") => Some(String::new()),
            Some(_) if self.settings.remove.is_empty() => None,
            Some(sent) => query::without(sent, |name| self.settings.removes(name)),
        };
        let Some(kept) = kept else { return false };
        let sent = self.query.as_deref().unwrap_or_default();
        let mark = if kept.is_empty() { "no query" } else { "?" };
        trace.change(Reason::Query, format_args!("?{sent}"), format_args!("{mark}{kept}"));
        self.reasons.insert(Reason::Query);
        self.query = (!kept.is_empty()).then_some(Cow::Owned(kept));
        true
    }

    pub(super) fn canonical_pieces(&self) -> impl Iterator<Item = &str> {
        query::pieces(self.query.as_deref().unwrap_or_default())
            .filter(|piece| !self.settings.ignores(&query::name(piece)))
    }

    pub(super) fn canonical(&self, origin: &str) -> String {
        let mut pieces: SmallVec<[_; 8]> = self.canonical_pieces().map(query::normalize).collect();
        if *self.settings.sort {
            pieces.sort_by(|a, b| query::raw_name(a).cmp(query::raw_name(b)));
        }
        let mark = if pieces.is_empty() { "" } else { "?" };
        [origin, &self.path, mark, &pieces.join("&")].concat()
    }
}

fn is_file(path: &str, settings: Settings<'_>) -> bool {
    *settings.dotted == Dotted::File
        && path.bytes().rfind(|byte| matches!(byte, b'.' | b'/')) == Some(b'.')
}

fn merge_slashes(path: &str, settings: Settings<'_>) -> Option<String> {
    match settings.merge_slashes.then(|| path::merge_slashes(path))? {
        Cow::Owned(merged) => Some(merged),
        Cow::Borrowed(_) => None,
    }
}

fn lowercase(path: &str, settings: Settings<'_>) -> Option<String> {
    if !settings.lowercase() || !path::has_capitals(path) {
        return None;
    }
    let lower = path::lowercase(path);
    (!is_file(path, settings) || lower.ends_with(".html") || lower.ends_with(".htm"))
        .then_some(lower)
}

fn strip_index(path: &str, settings: Settings<'_>) -> Option<String> {
    let is_folder = |rest: &&str| rest.ends_with('/');
    settings
        .index_files()
        .find_map(|name| path.strip_suffix(name).filter(is_folder))
        .map(str::to_owned)
}

fn trailing_slash(path: &str, settings: Settings<'_>) -> Option<String> {
    match (settings.trailing_slash(), path.ends_with('/')) {
        (TrailingSlash::Add, false) if !is_file(path, settings) => Some([path, "/"].concat()),
        (TrailingSlash::Remove, true) if path != "/" => match path.trim_end_matches('/') {
            "" => Some("/".to_owned()),
            trimmed => Some(trimmed.to_owned()),
        },
        _ => None,
    }
}

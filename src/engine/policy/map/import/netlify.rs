//! Reads Netlify's `_redirects`: a source, perhaps parameters, a target, a status and conditions.

use std::rc::Rc;

use http::StatusCode;
use percent_encoding::percent_decode_str;

use super::pattern::Pattern;
use super::rule::{self, Outcome, Query, Rule, Rules, Source};
use crate::engine::policy::map::file::note::Note;
use crate::engine::url::split_origin;

pub(super) fn read(text: &str, notes: &mut Vec<Note>) -> Result<Rules, String> {
    let mut rules = Rules::default();
    for (line, text) in (1..).zip(text.lines()) {
        let words = text
            .split(|it: char| it.is_whitespace() || it == '\u{FEFF}')
            .filter(|it| !it.is_empty());
        let words: Vec<_> = words.take_while(|word| !word.starts_with('#')).collect();
        let Some((from, rest)) = words.split_first() else { continue };
        let found = Entry::read(from, rest).and_then(|entry| entry.rules(line, notes));
        match found {
            Ok(found) => found.into_iter().try_for_each(|rule| rules.push(rule))?,
            Err(cause) => notes.push(Note::lost(line, cause)),
        }
    }
    Ok(rules)
}

/// One line's words.
struct Entry<'a> {
    from: &'a str,
    /// The scheme and host of `from`, or empty.
    origin: &'a str,
    path: &'a str,
    params: &'a [&'a str],
    to: &'a str,
    code: &'a str,
    conditions: &'a [&'a str],
}

impl<'a> Entry<'a> {
    /// The error is why Netlify never applies it.
    fn read(from: &'a str, words: &'a [&'a str]) -> Result<Self, String> {
        let is_url = |word: &str| {
            word.starts_with('/') || word.starts_with("http://") || word.starts_with("https://")
        };
        if !is_url(from) {
            return Err("it does not start with a path or a URL".to_owned());
        }
        let (params, rest) =
            words.split_at(words.iter().take_while(|it| it.contains('=') && !is_url(it)).count());
        let (to, code, conditions) = match rest {
            [] => return Err("it has no target".to_owned()),
            [to, code, conditions @ ..] if !code.contains('=') => (*to, *code, conditions),
            [to, conditions @ ..] => (*to, "301", conditions),
        };
        let (origin, path) =
            split_origin(from).filter(|_| !from.starts_with('/')).unwrap_or(("", from));
        if path.contains(['?', '#']) {
            return Err("Netlify never matches it: a source is a path only".to_owned());
        }
        let path = if path.is_empty() { "/" } else { path };
        Ok(Self { from, origin, path, params, to, code, conditions })
    }

    fn is_pattern(&self) -> bool {
        self.path.contains('*') || self.path.contains("/:")
    }

    fn rules(&self, line: u32, notes: &mut Vec<Note>) -> Result<Vec<Rule>, String> {
        let without_scheme =
            |url: &str| url.split_once("://").map(|it| it.1.replace(":splat", "*"));
        if !self.origin.is_empty() && without_scheme(self.from) == without_scheme(self.to) {
            notes.push(Note::remark(line, "left out, since `site.url` sets the scheme"));
            return Ok(Vec::new());
        }
        let (outcome, (sources, query)) =
            match self.outcome().and_then(|it| Ok((it, self.sources()?))) {
                Ok(found) => found,
                // Netlify still takes these URLs, so the later rules must not get them.
                Err(cause) => {
                    let params = if self.captures_parameter() { &[] } else { self.params };
                    let sources = Self { params, to: "/", ..*self }.sources();
                    let sources = sources.or_else(|_| {
                        Self { origin: "", params: &[], to: "/", ..*self }.sources()
                    })?;
                    notes.push(Note::lost(line, cause));
                    (Outcome::Unknown, sources)
                }
            };
        let origin = self.origin.to_owned();
        let rule = |source| Rule {
            origin: origin.clone(),
            query: query.clone(),
            ..Rule::new(line, source, outcome)
        };
        Ok(sources.into_iter().map(rule).collect())
    }

    fn outcome(&self) -> Result<Outcome, String> {
        let code = self.code.trim_end_matches('!');
        if code == "200" {
            return Err("with status 200 it is a rewrite, not a redirect".to_owned());
        } else if let Some(condition) = self.conditions.first() {
            return Err(format!("it has the condition {condition}"));
        }
        // Without `!`, a rule gives way to any file that exists.
        match rule::status(code)? {
            status if self.code.ends_with('!') => Ok(Outcome::Move(status)),
            StatusCode::NOT_FOUND if self.is_pattern() => {
                Err("it picks the page to show where no page exists, which the origin must do"
                    .to_owned())
            }
            status => Ok(Outcome::MoveMissing(status)),
        }
    }

    fn captures_parameter(&self) -> bool {
        self.params.iter().any(|it| it.contains("=:"))
    }

    fn sources(&self) -> Result<(Vec<Source>, Query), String> {
        if self.captures_parameter() {
            return Ok((vec![self.with_captured_parameter()?], Query::InPattern));
        }
        let params = self.params.join("&");
        let sources = match self.is_pattern() {
            true => vec![pattern([self.origin, self.path, &params], self.to)?],
            false => pages(self.path, self.to),
        };
        // Netlify asks for exactly the named parameters, and passes others on only to a target without any.
        let query = match params.is_empty() {
            true if self.to.contains('?') => Query::Dropped,
            true => Query::Kept,
            false => Query::Exactly(params),
        };
        Ok((sources, query))
    }

    /// As in `/store id=:id /blog/:id`.
    fn with_captured_parameter(&self) -> Result<Source, String> {
        let only = match self.params {
            [only] if self.origin.is_empty() && !self.is_pattern() => only.split_once("=:"),
            _ => None,
        };
        let (parameter, name) = only.ok_or(
            "a row can capture a parameter only if it is the only one, after a fixed path",
        )?;
        let path = format!("^{}/?", literal(self.path.trim_end_matches('/')));
        let from = format!(r"{path}\?{}=([^&]*)$", literal(parameter));
        let to = fill(&self.to.replace('$', "$$"), &[name], |_| "${1}".to_owned());
        Ok(Source::Pattern { paths: Rc::new(Pattern::new(path + "$")?), from, to })
    }
}

/// Netlify ignores a trailing slash.
fn pages(path: &str, to: &str) -> Vec<Source> {
    let bare = percent_decode_str(path.trim_end_matches('/')).decode_utf8_lossy();
    let paths = [bare.to_string(), format!("{bare}/")].into_iter().filter(|it| !it.is_empty());
    paths.map(|path| Source::Page { path, to: to.to_owned() }).collect()
}

/// A row with names and a final `/*` if that can say it, and else a regular expression.
fn pattern([origin, path, query]: [&str; 3], to: &str) -> Result<Source, String> {
    let (fixed, has_splat) = path.strip_suffix('*').map_or((path, false), |it| (it, true));
    if fixed.contains('*') {
        return Err("Netlify never matches it: a * must come last".to_owned());
    }
    let (mut from, mut regex, mut names) = (String::from(origin), String::from("^"), Vec::new());
    for segment in fixed.split('/').filter(|it| !it.is_empty()) {
        match segment.strip_prefix(':').map(split_name).filter(|it| !it.0.is_empty()) {
            Some((name, rest)) => {
                from += &format!("/{{{name}}}{rest}");
                regex += &format!("/([^/]+){}", literal(rest));
                names.push(name);
            }
            None => {
                from += &format!("/{segment}");
                regex += &format!("/{}", literal(segment));
            }
        }
    }
    let (from_end, regex_end) = match (has_splat, fixed.ends_with('/')) {
        (false, _) => ("", "/?$"),
        (true, true) if regex == "^" => ("/*", "/(.*)$"),
        (true, true) => ("/*", "(?:/(.*))?$"),
        (true, false) => ("*", "(.*)$"),
    };
    (from, regex) = (from + from_end, regex + regex_end);
    names.extend(has_splat.then_some("splat"));

    let splat_is_last = to.split_once(":splat").is_none_or(|(_, rest)| {
        (rest.is_empty() || rest.starts_with(['?', '#'])) && !rest.contains(":splat")
    });
    let (from, to) = if from_end != "*" && (splat_is_last || !has_splat) {
        let mark = if query.is_empty() { "" } else { "?" };
        let own = |at: usize| {
            if has_splat && names[at] == "splat" {
                "*".to_owned()
            } else {
                format!("{{{}}}", names[at])
            }
        };
        ([&from, mark, query].concat(), fill(to, &names, own))
    } else if origin.is_empty() && query.is_empty() {
        (regex.clone(), fill(&to.replace('$', "$$"), &names, |at| format!("${{{}}}", at + 1)))
    } else {
        return Err(
            "it needs a regular expression, which cannot name a host or parameters".to_owned()
        );
    };
    Ok(Source::Pattern { paths: Rc::new(Pattern::new(regex)?), from, to })
}

fn literal(text: &str) -> String {
    regex_syntax::escape(&percent_decode_str(text).decode_utf8_lossy())
}

fn split_name(text: &str) -> (&str, &str) {
    let end = text.find(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    text.split_at(end.unwrap_or(text.len()))
}

/// Replaces each `:name` that is among `names`. `spell` gets its position there.
fn fill(to: &str, names: &[&str], spell: impl Fn(usize) -> String) -> String {
    let mut pieces = to.split(':');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |out, piece| {
        let (name, rest) = split_name(piece);
        match names.iter().position(|known| *known == name) {
            Some(at) => out + &spell(at) + rest,
            None => out + ":" + piece,
        }
    })
}

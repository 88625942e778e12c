//! An nginx `map` of redirects: its entries alone, or the block with the directive that uses it.
//!
//! nginx tries plain sources first, in any case, and then the regular expressions in order.

use http::StatusCode;

use super::regex::{self, Usage};
use super::rules::{Answer, Rule, pages_first};
use crate::engine::policy::map::file::columns::{SAMPLE_BYTES, is_url};
use crate::engine::policy::map::file::note::Note;
use crate::engine::policy::{Case, QueryMode, RowOptions, is_map_status};

const WITH_QUERY: &str = "$is_args$args";

/// Words, and the `;`, `{` or `}` after them. The end of the file gives a space.
struct Statement {
    line: u32,
    words: Vec<String>,
    end: char,
}

/// How the entries of one map are applied.
#[derive(Clone, Copy)]
struct Use {
    /// `None` where the file does not tell.
    status: Option<StatusCode>,
    query: QueryMode,
}

pub(super) fn is_map(text: &str) -> bool {
    let all = statements(&text[..text.floor_char_boundary(SAMPLE_BYTES)]);
    let is_entry = |it: &&Statement| match &it.words[..] {
        [source, target] => {
            it.end == ';'
                && source.starts_with(['/', '~'])
                && (is_url(target) || target.starts_with('$'))
        }
        _ => false,
    };
    all.iter().any(|it| it.map().is_some())
        || all.iter().filter(is_entry).count() * 2 >= all.len().max(1)
}

pub(super) fn read(text: &str) -> Result<Vec<Rule>, Note> {
    let all = statements(text);
    let variables: Vec<_> = all.iter().filter_map(|it| Some(it.map()?.1)).collect();
    // `None` outside a map of redirects.
    let mut current = variables.is_empty().then_some(Use { status: None, query: QueryMode::Keep });
    let mut rules = Vec::new();
    for statement in &all {
        let (line, words) = (statement.line, &statement.words);
        let is_redirect = || {
            let uses_map = |word: &String| variables.iter().any(|it| word.contains(it));
            statement.redirect().is_some() && !words.iter().any(uses_map)
        };
        match (statement.map(), current, &words[..], statement.end) {
            (Some((subject, variable)), ..) => {
                current = Use::of(subject, variable, &all)
                    .map_err(|it| rules.push(Rule::lost(line, it)))
                    .ok();
            }
            (_, _, [], '}') => current = None,
            (_, None, ..) if is_redirect() => {
                rules.push(Rule::lost(line, "it is no entry of a map"))
            }
            (_, None, ..) | (_, _, [], _) => {}
            (_, _, [word], ';') if word == "hostnames" || word == "volatile" => {}
            (_, Some(usage), [source, target], ';') => {
                rules.extend(entry(line, source, target, usage))
            }
            _ => {
                return Err(Note::lost(line, "an entry is a source, a target and a semicolon"));
            }
        }
    }
    Ok(pages_first(rules))
}

fn entry(line: u32, source: &str, target: &str, usage: Use) -> Option<Rule> {
    let is_empty = matches!(target, "" | "0");
    match source {
        "default" if is_empty => return None,
        "default" => return Some(Rule::lost(line, "a default would move every page")),
        "include" => return Some(Rule::lost(line, format!("{target} is another file"))),
        _ => {}
    }
    let (target, query) = match target.strip_suffix(WITH_QUERY) {
        Some(target) if usage.query == QueryMode::Drop => (target, QueryMode::Keep),
        other => (other.unwrap_or(target), usage.query),
    };
    let answer =
        |to| Ok(if is_empty { Answer::stay() } else { Answer { to, status: usage.status } });
    let options = RowOptions { query, case: Case::Any, exact_slash: true, ..RowOptions::default() };
    let Some(pattern) = source.strip_prefix('~') else {
        if !source.starts_with('/') {
            return Some(Rule::lost(line, "its source is no path"));
        }
        let answer = match target.contains('$') {
            true => Err("its target uses a variable".to_owned()),
            false => answer(target.to_owned()),
        };
        return Some(Rule::page(line, source, options, answer));
    };
    let (pattern, case) =
        pattern.strip_prefix('*').map_or((pattern, Case::Exact), |it| (it, Case::Any));
    let sees_query = query == QueryMode::Exact || pattern.contains("\\?");
    let query = if sees_query { QueryMode::Regex } else { query };
    let options = RowOptions { query, case, ..options };
    Some(regex::rule(line, pattern, Usage::ReplaceUrl, options, answer(braced(target))))
}

/// Writes each `$name` as `${name}`, and `$1` as `${1}`, since nginx reads only one digit.
fn braced(target: &str) -> String {
    let mut parts = target.split('$');
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let is_group = part.starts_with(|it: char| it.is_ascii_digit());
        match part.split_at(if is_group { 1 } else { part.bytes().take_while(is_name).count() }) {
            ("", rest) => out.extend(["$", rest]),
            (name, rest) => out.extend(["${", name, "}", rest]),
        }
    }
    out
}

impl Use {
    /// The error tells why the map is left out.
    fn of(subject: &str, variable: &str, all: &[Statement]) -> Result<Self, String> {
        let mut redirects = all.iter().filter_map(Statement::redirect);
        let redirect = redirects.find(|(target, ..)| target.contains(variable));
        let status = redirect.map(|it| it.1);
        let query = match (subject, redirect) {
            ("$request_uri", _) => QueryMode::Exact,
            ("$uri" | "$document_uri", Some((.., false))) => QueryMode::Drop,
            ("$uri" | "$document_uri", _) => QueryMode::Keep,
            _ => return Err(format!("this map depends on {subject}")),
        };
        let is_plain = |target: &str| {
            let own_site = ["$scheme://$host", "https://$host"];
            let path = own_site.iter().find_map(|it| target.strip_prefix(it)).unwrap_or(target);
            path.trim_end_matches(WITH_QUERY).trim_end_matches('?') == variable
        };
        match redirect {
            Some((target, ..)) if !is_plain(target) => Err(format!("this map is used as {target}")),
            Some((_, status, _)) if !is_map_status(status) => {
                Err(format!("a map has no status {}", status.as_u16()))
            }
            _ => Ok(Self { status, query }),
        }
    }
}

impl Statement {
    /// What a `map` block looks at, and the variable that it sets.
    fn map(&self) -> Option<(&str, &str)> {
        match &self.words[..] {
            [map, subject, variable] if map == "map" && self.end == '{' => {
                Some((subject, variable))
            }
            _ => None,
        }
    }

    /// The target and status of a `return` or `rewrite` that redirects, and whether it keeps the query.
    fn redirect(&self) -> Option<(&str, StatusCode, bool)> {
        match self.words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["return", code, target] if code.starts_with('3') => {
                Some((target, code.parse().ok()?, target.ends_with(WITH_QUERY)))
            }
            ["rewrite", _, target, "permanent"] => {
                Some((target, StatusCode::MOVED_PERMANENTLY, !target.ends_with('?')))
            }
            ["rewrite", _, target, "redirect"] => {
                Some((target, StatusCode::FOUND, !target.ends_with('?')))
            }
            _ => None,
        }
    }
}

fn statements(text: &str) -> Vec<Statement> {
    let (mut all, mut words) = (Vec::new(), Vec::new());
    let (mut rest, mut line, mut first_line) = (text, 1, 1);
    while let Some(letter) = rest.chars().next() {
        if words.is_empty() {
            first_line = line;
        }
        let length = match letter {
            '#' => rest.find('\n').unwrap_or(rest.len()),
            ';' | '{' | '}' => {
                let words = std::mem::take(&mut words);
                all.push(Statement { line: first_line, words, end: letter });
                1
            }
            _ if letter.is_whitespace() => letter.len_utf8(),
            _ => {
                let (text, length) = word(rest);
                words.push(text);
                length
            }
        };
        line += rest[..length].matches('\n').count() as u32;
        rest = &rest[length..];
    }
    all.extend((!words.is_empty()).then_some(Statement { line: first_line, words, end: ' ' }));
    all
}

/// The word that `text` starts with, without its quotes, and how many bytes it takes there.
fn word(text: &str) -> (String, usize) {
    let quote = text.chars().next().filter(|it| matches!(it, '"' | '\''));
    let (mut out, mut letters) =
        (String::new(), text.char_indices().skip(usize::from(quote.is_some())));
    while let Some((at, letter)) = letters.next() {
        let ends_word =
            letter.is_whitespace() || letter == ';' || (letter == '{' && !out.ends_with('$'));
        match letter {
            '\\' => match letters.next().map(|it| it.1) {
                Some(escaped @ ('"' | '\'' | '\\')) => out.push(escaped),
                other => out.extend(std::iter::once('\\').chain(other)),
            },
            _ if Some(letter) == quote => return (out, at + 1),
            _ if quote.is_none() && ends_word => return (out, at),
            _ => out.push(letter),
        }
    }
    (out, text.len())
}

//! Writes text and patterns as PCRE expressions on a path and query as the client sent them.
//!
//! Matching the escaped text means that captured text can go into a `Location` as it is. No
//! expression contains a space, a quote or a doubled backslash, so none needs further quoting.

use std::fmt::Write;

use percent_encoding::percent_decode_str;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::rule::Answer;
use crate::engine::policy::map::fill::{group_mark, marked_group};
use crate::engine::policy::names::NameSet;
use crate::engine::url::percent::escaped_byte;

pub(super) const ANY_QUERY: &str = r"(?:\?.*)?$";
/// A class with more characters beyond ASCII than this is not spelled out.
const MAX_LISTED: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    /// The server matches the escaped text, and can add the visitor's query to a target by itself.
    Escaped,
    /// The expression must match the unescaped text too, and must capture any query that travels on.
    Both,
}

/// The start of a query that has one of these names.
pub(super) fn with_parameter(names: &NameSet) -> String {
    let names = names.patterns().map(|name| glob(&name, "[^&=]*"));
    format!(r"\?(?:.*&)?(?:{})(?:[&=]|$)", Vec::from_iter(names).join("|"))
}

pub(super) fn glob(text: &str, wildcard: &str) -> String {
    Vec::from_iter(text.split('*').map(|it| literal(it, Subject::Escaped))).join(wildcard)
}

/// Translates a row's regular expression. Also gives its answer with the groups numbered as in the
/// result, and how many there are.
pub(super) fn pattern(
    text: &str,
    mut answer: Answer,
    sees_query: bool,
    subject: Subject,
) -> Result<(String, Answer, usize), &'static str> {
    let hir = regex_syntax::parse(text).or(Err("its pattern cannot be translated"))?;
    if !hir.properties().look_set_prefix().contains(Look::Start) {
        return Err("only a part of its pattern starts with ^");
    }
    let used = match &answer {
        Answer::Move { to, .. } => to.chars().filter_map(marked_group).collect(),
        _ => Vec::new(),
    };
    let mut writer = Writer { out: String::new(), subject, sees_query, used, written: Vec::new() };
    let (parts, is_closed) = match hir.kind() {
        HirKind::Concat(parts) => match parts.split_last() {
            Some((last, rest)) if *last == Hir::look(Look::End) => (rest, true),
            _ => (&parts[..], false),
        },
        _ => (std::slice::from_ref(&hir), false),
    };
    writer.group(0, |writer| parts.iter().try_for_each(|it| writer.write(it)))?;
    if !is_closed {
        writer.out.push_str(if sees_query { ".*" } else { "[^?]*" });
    }
    if let Answer::Move { to, .. } = &mut answer {
        let renumber = |letter: char| match marked_group(letter) {
            Some(group) => {
                writer.written.iter().position(|it| *it == group).map(|at| group_mark(at + 1))
            }
            None => Some(letter),
        };
        *to = to.chars().filter_map(renumber).collect();
    }
    Ok((writer.out, answer, writer.written.len()))
}

/// Matches a parameter however its characters are escaped.
pub(super) fn parameter(piece: &str, subject: Subject) -> String {
    let part = |text: &str| {
        let mut out = String::new();
        for chunk in Vec::from_iter(percent_decode_str(&text.replace('+', " "))).utf8_chunks() {
            for letter in chunk.valid().chars() {
                match letter {
                    ' ' => out += &format!(r"(?:\+|{})", character(' ', subject)),
                    '&' | '=' | '+' | '%' | '#' => out += &escapes(&[letter as u8], subject),
                    '/' | '?' => {
                        out += &format!("(?:[{letter}]|{})", escapes(&[letter as u8], subject))
                    }
                    _ => out += &character(letter, subject),
                }
            }
            out += &escapes(chunk.invalid(), subject);
        }
        out
    };
    match piece.split_once('=').unwrap_or((piece, "")) {
        (name, "") => part(name) + "=?",
        (name, value) => part(name) + "=" + &part(value),
    }
}

/// Matches a plain path, in which an escape such as `%2F` stands for itself.
pub(super) fn literal(text: &str, subject: Subject) -> String {
    let (mut out, mut rest) = (String::new(), text);
    while let Some(letter) = rest.chars().next() {
        let escaped = escaped_byte(rest.as_bytes());
        out += &escaped.map_or_else(|| character(letter, subject), |it| escapes(&[it], subject));
        rest = &rest[if escaped.is_some() { 3 } else { letter.len_utf8() }..];
    }
    out
}

/// Matches one character, escaped or not.
fn character(letter: char, subject: Subject) -> String {
    let escaped = || escapes(letter.to_string().as_bytes(), subject);
    match letter {
        '/' | '-' | '_' | '~' => letter.to_string(),
        '.' | '?' => format!(r"\{letter}"),
        '%' => r"\x25".to_owned(),
        _ if letter.is_ascii_alphanumeric() => letter.to_string(),
        _ if subject == Subject::Escaped && !letter.is_ascii_graphic() => escaped(),
        _ => format!("(?:{}|{})", plain(letter), escaped()),
    }
}

/// A character as it can stand in an expression or in a class, within any server's quoting.
pub(super) fn plain(letter: char) -> String {
    match letter {
        _ if letter.is_ascii_alphanumeric() || !letter.is_ascii() || "/_~,=:!".contains(letter) => {
            letter.to_string()
        }
        '.' | '?' | '*' | '+' | '(' | ')' | '[' | ']' | '|' | '^' | '-' => format!(r"\{letter}"),
        _ => format!(r"\x{:02X}", letter as u8),
    }
}

fn escapes(bytes: &[u8], subject: Subject) -> String {
    // The Redirection plugin unescapes its patterns, so it must not see a percent sign.
    let sign = if subject == Subject::Both { r"\x25" } else { "%" };
    let text: String = bytes.iter().map(|byte| format!("{sign}{byte:02X}")).collect();
    if text.contains(|it: char| it.is_ascii_uppercase()) { format!("(?i:{text})") } else { text }
}

struct Writer {
    out: String,
    subject: Subject,
    sees_query: bool,
    /// The row's groups that its target uses, and those that have been written, in order.
    used: Vec<usize>,
    written: Vec<usize>,
}

type Written = Result<(), &'static str>;

impl Writer {
    fn group(&mut self, number: usize, inside: impl FnOnce(&mut Self) -> Written) -> Written {
        if !self.used.contains(&number) {
            return inside(self);
        }
        self.written.push(number);
        self.wrapped("(", inside)
    }

    fn wrapped(&mut self, opening: &str, inside: impl FnOnce(&mut Self) -> Written) -> Written {
        self.out.push_str(opening);
        inside(self)?;
        self.out.push(')');
        Ok(())
    }

    fn write(&mut self, hir: &Hir) -> Written {
        match hir.kind() {
            HirKind::Empty | HirKind::Look(Look::Start) => {}
            HirKind::Look(Look::End) => {
                self.out.push_str(if self.sees_query { "$" } else { "(?![^?])" })
            }
            HirKind::Look(Look::WordUnicode | Look::WordAscii) => self.out.push_str(r"\b"),
            HirKind::Look(_) => {
                return Err("its pattern has an assertion that cannot be translated");
            }
            HirKind::Literal(text) => {
                self.out += &literal(&String::from_utf8_lossy(&text.0), self.subject)
            }
            HirKind::Class(class) => self.class(class)?,
            HirKind::Capture(group) => {
                self.group(group.index as usize, |it| it.write(&group.sub))?
            }
            HirKind::Concat(parts) => parts.iter().try_for_each(|it| self.write(it))?,
            HirKind::Alternation(choices) => self.wrapped("(?:", |this| {
                for (at, choice) in choices.iter().enumerate() {
                    this.out.push_str(if at == 0 { "" } else { "|" });
                    this.write(choice)?;
                }
                Ok(())
            })?,
            HirKind::Repetition(it) => {
                match it.sub.kind() {
                    HirKind::Class(class) => self.class(class)?,
                    HirKind::Literal(text) if *text.0 == *b"/" => self.out.push('/'),
                    _ => self.wrapped("(?:", |this| this.write(&it.sub))?,
                }
                let _ = match (it.min, it.max) {
                    (0, None) => write!(self.out, "*"),
                    (1, None) => write!(self.out, "+"),
                    (0, Some(1)) => write!(self.out, "?"),
                    (min, None) => write!(self.out, "{{{min},}}"),
                    (min, Some(max)) => write!(self.out, "{{{min},{max}}}"),
                };
                self.out.push_str(if it.greedy { "" } else { "?" });
            }
        }
        Ok(())
    }

    fn class(&mut self, class: &Class) -> Written {
        let ranges: Vec<_> = match class {
            Class::Unicode(it) => it.iter().map(|it| it.start()..=it.end()).collect(),
            Class::Bytes(it) => it.iter().map(|it| it.start().into()..=it.end().into()).collect(),
        };
        let has = |letter: char| {
            ranges.iter().any(|it| it.contains(&letter)) && (letter != '?' || self.sees_query)
        };
        let beyond = || ranges.iter().flat_map(|it| (*it.start()).max('\u{80}')..=*it.end());
        let is_wide = beyond().nth(MAX_LISTED).is_some();
        if is_wide && has('%') && has('é') {
            let missing = ascii_ranges(|it| !has(it) && it != '\n');
            self.out += &if missing.is_empty() { ".".to_owned() } else { format!("[^{missing}]") };
            return Ok(());
        }
        let mut choices = Vec::from_iter(
            Some(ascii_ranges(has)).filter(|it| !it.is_empty()).map(|it| format!("[{it}]")),
        );
        if has(' ') {
            choices.push(escapes(b" ", self.subject));
        }
        if !is_wide {
            choices.extend(beyond().map(|it| character(it, self.subject)));
        } else if has('é') && has('я') && has('日') {
            // `\w` and its like are taken to match every character beyond ASCII.
            choices.push(r"\x25[89A-Fa-f][0-9A-Fa-f]".to_owned());
            choices.extend((self.subject == Subject::Both).then(|| r"[^\x00-\x7F]".to_owned()));
        } else if !beyond().all(char::is_numeric) {
            return Err("its pattern has a class of Unicode characters that cannot be translated");
        }
        self.out += &match &choices[..] {
            [only] if only.starts_with('[') => only.clone(),
            [] => return Err("its pattern matches no path"),
            _ => format!("(?:{})", choices.join("|")),
        };
        Ok(())
    }
}

/// The inside of a class for the ASCII characters that pass `test`.
fn ascii_ranges(test: impl Fn(char) -> bool) -> String {
    let members: Vec<u8> = (0..128).filter(|&it| test(char::from(it))).collect();
    let spell = |run: &[u8]| match run {
        [first, _, .., last] => format!("{}-{}", plain((*first).into()), plain((*last).into())),
        _ => run.iter().map(|&it| plain(it.into())).collect(),
    };
    members.chunk_by(|a, b| a + 1 == *b).map(spell).collect()
}

//! Reads TOML into typed tables, and collects every fault with its place instead of stopping at the first.

use std::ops::Range;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::problem::Problem;

/// Limits the faults that are reported, since each costs another pass over the file.
const MAX_PROBLEMS: usize = 100;

pub(crate) struct Document<'a> {
    text: &'a str,
    /// What is left once faulty entries are taken out.
    root: DeValue<'a>,
    problems: Vec<Problem>,
    well_formed: bool,
}

impl<'a> Document<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        let (root, errors) = DeTable::parse_recoverable(text);
        let root = DeValue::Table(root.into_inner());
        let mut document =
            Self { text, root, problems: Vec::new(), well_formed: errors.is_empty() };
        for error in errors {
            let span = error.span().unwrap_or_default();
            let line = document.line_of(span.start);
            // One syntax error often causes more on its line, so only the first is kept.
            if document.problems.iter().all(|problem| problem.line != line) {
                let remedy = "write one `key = value` a line, each key once, with plain spaces and text in \"straight quotes\"";
                document.push(true, span, "", error.message(), remedy);
            }
        }
        document
    }

    /// Deserializes the file. Each entry that does not fit is recorded and left out.
    pub(crate) fn read<T: DeserializeOwned + Default>(&mut self) -> T {
        while self.problems.len() < MAX_PROBLEMS {
            let Some(table) = self.root.as_table() else { break };
            match T::deserialize(Deserializer::from(Spanned::new(0..0, table.clone()))) {
                Ok(value) => return value,
                Err(error) if self.record_and_remove(&error) => {}
                Err(_) => break,
            }
        }
        T::default()
    }

    /// Records an error and removes its cause. False if nothing could be removed.
    fn record_and_remove(&mut self, error: &toml::de::Error) -> bool {
        let span = error.span().unwrap_or_default();
        let complaint = Complaint::read(error.message());
        if let Some(choice) = complaint.same_but_for_case
            && let Some(value) = value_at(&mut self.root, &span)
        {
            *value = DeValue::String(choice.into());
            return true;
        }
        let key = remove_at(&mut self.root, &span);
        let removed = key.is_some();
        let line = self.line_of(span.start);
        let is_fallout = |problem: &Problem| problem.key.is_empty() && problem.line == line;
        if !self.problems.iter().any(is_fallout) {
            let key = key.as_deref().unwrap_or_default().trim_start_matches('.');
            self.push(true, span, key, &complaint.message, &complaint.remedy);
        }
        removed
    }

    pub(crate) fn error(&mut self, key: &str, message: impl ToString, remedy: impl ToString) {
        self.push(true, self.span_of(key), key, &message.to_string(), &remedy.to_string());
    }

    pub(crate) fn warn(&mut self, key: &str, message: impl ToString, remedy: impl ToString) {
        self.push(false, self.span_of(key), key, &message.to_string(), &remedy.to_string());
    }

    /// Reports a required key as absent, unless it is there and was refused.
    pub(crate) fn missing(&mut self, key: &str, remedy: &str) {
        if self.well_formed && !self.refused(key) {
            self.error(key, "is required", remedy);
        }
    }

    /// Whether an error was already recorded at, above or below `key`.
    pub(crate) fn refused(&self, key: &str) -> bool {
        let is_within = |inner: &str, outer: &str| {
            inner
                .strip_prefix(outer)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let mut errors = self.problems.iter().filter(|problem| problem.is_error);
        errors.any(|problem| is_within(key, &problem.key) || is_within(&problem.key, key))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn has(&self, table: &str) -> bool {
        self.root.get(table).is_some()
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.problems.iter().any(|problem| problem.is_error)
    }

    pub(crate) fn into_problems(mut self) -> Vec<Problem> {
        self.problems.sort_by_key(|problem| problem.span.start);
        self.problems
    }

    /// The place of `key`, or of the nearest table above it that the file has.
    fn span_of(&self, key: &str) -> Range<usize> {
        let (mut value, mut span) = (&self.root, 0..0);
        for part in key.split(['.', '[', ']']).filter(|part| !part.is_empty()) {
            let child = part.parse::<usize>().map_or_else(|_| value.get(part), |at| value.get(at));
            let Some(child) = child else { break };
            (value, span) = (child.get_ref(), child.span());
        }
        span
    }

    fn push(&mut self, is_error: bool, span: Range<usize>, key: &str, message: &str, remedy: &str) {
        if self.problems.len() < MAX_PROBLEMS || (is_error && !self.has_errors()) {
            let line = self.line_of(span.start);
            let [key, message, remedy] = [key, message, remedy].map(str::to_owned);
            self.problems.push(Problem { is_error, span, line, key, message, remedy });
        }
    }

    fn line_of(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
    }
}

fn value_at<'v, 'a>(
    parent: &'v mut DeValue<'a>,
    span: &Range<usize>,
) -> Option<&'v mut DeValue<'a>> {
    let search = |child: &'v mut Spanned<DeValue<'a>>| {
        if child.span() == *span { Some(child.get_mut()) } else { value_at(child.get_mut(), span) }
    };
    match parent {
        DeValue::Table(table) => table.iter_mut().map(|(_, child)| child).find_map(search),
        DeValue::Array(items) => items.iter_mut().find_map(search),
        _ => None,
    }
}

/// Removes the entry whose key or value has this span, and returns its dotted key.
fn remove_at(parent: &mut DeValue<'_>, span: &Range<usize>) -> Option<String> {
    match parent {
        DeValue::Table(table) => {
            let is_it = |(key, value): &(&Spanned<_>, &Spanned<_>)| {
                key.span() == *span || value.span() == *span
            };
            if let Some(key) = table.iter().find(is_it).map(|(key, _)| key.clone()) {
                table.remove(&key);
                return Some(format!(".{}", key.get_ref()));
            }
            table.iter_mut().find_map(|(key, value)| {
                Some(format!(".{}{}", key.get_ref(), remove_at(value.get_mut(), span)?))
            })
        }
        DeValue::Array(items) => {
            if items.iter().any(|item| item.span() == *span) {
                *items = items.iter().filter(|item| item.span() != *span).cloned().collect();
                return Some(String::new());
            }
            let mut items = items.iter_mut().enumerate();
            items.find_map(|(at, item)| Some(format!("[{at}]{}", remove_at(item.get_mut(), span)?)))
        }
        _ => None,
    }
}

/// A serde error, reworded for the person who edits the file.
struct Complaint {
    message: String,
    remedy: String,
    /// The valid choice that the value matches but for letter case.
    same_but_for_case: Option<String>,
}

impl Complaint {
    fn read(text: &str) -> Self {
        let plain = |message: &str, remedy: String| Self {
            message: message.to_owned(),
            remedy,
            same_but_for_case: None,
        };
        if let Some((given, valid)) = unknown(text, "unknown field `") {
            let remedy = match nearest(given, &valid) {
                Some(name) => format!("did you mean `{name}`?"),
                None => format!("this table takes `{}`", valid.join("`, `")),
            };
            plain("unknown key", remedy)
        } else if let Some((given, valid)) = unknown(text, "unknown variant `") {
            let same = valid.iter().find(|choice| choice.eq_ignore_ascii_case(given));
            Self {
                message: format!("{given:?} is not a choice"),
                remedy: format!("use \"{}\"", valid.join("\" or \"")),
                same_but_for_case: same.map(|choice| (*choice).to_owned()),
            }
        } else if let Some((message, remedy)) = text.rsplit_once("; ") {
            plain(message, remedy.to_owned())
        } else if let Some((message, expected)) = text.rsplit_once(", expected ") {
            let wanted = match expected {
                "a sequence" => {
                    "a list in square brackets, such as [\"one\", \"two\"]; rules start with [[rule]]"
                }
                "a boolean" => "true or false, without quotes",
                "a nonzero u32" => "a whole number above zero, without quotes",
                table if table.starts_with("struct ") => "a table with its own keys",
                other => other,
            };
            plain(message, format!("write {wanted}"))
        } else {
            plain("has the wrong type", "write one of the key's choices, in quotes".to_owned())
        }
    }
}

/// Splits "unknown field `x`, expected one of `a`, `b`".
fn unknown<'t>(text: &'t str, opening: &str) -> Option<(&'t str, Vec<&'t str>)> {
    let (given, valid) = text.strip_prefix(opening)?.rsplit_once("`, expected ")?;
    Some((given, valid.split('`').skip(1).step_by(2).collect()))
}

fn nearest<'t>(given: &str, valid: &[&'t str]) -> Option<&'t str> {
    let given = given.to_lowercase();
    let likeness = |name: &str| {
        strsim::jaro_winkler(&given, name).max(strsim::normalized_damerau_levenshtein(&given, name))
            + if strsim::damerau_levenshtein(&given, name) <= 1 { 1.0 } else { 0.0 }
    };
    let best = valid.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(best) > 0.7).then_some(best)
}

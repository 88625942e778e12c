//! A row's regular expression.

use std::sync::OnceLock;

use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::index::{self, AnyOf};
use super::regex::{self, Regex};

/// Keeps the sample of a pattern such as `a{9999}` short.
const MAX_SAMPLE: usize = 1024;

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    pub(super) regex: Regex,
    /// A path that it matches.
    pub(super) sample: String,
    /// Whether it matches only whole paths of a limited length, as `^/(index\.php)?$` does.
    pub(super) is_bounded: bool,
    /// What every match contains, for the index.
    pub(super) required: Vec<AnyOf>,
    pub(super) text: String,
    /// The same pattern with its case respected, compiled when two rows first compete.
    in_case: OnceLock<Option<Regex>>,
}

impl Pattern {
    pub(super) fn new(text: &str, ignore_case: bool) -> Result<Self, String> {
        let hir = regex::parse(text, ignore_case)?;
        let regex = Regex::of(&hir)?;
        let mut sample = String::new();
        write_sample(&hir, &mut sample);
        let facts = hir.properties();
        Ok(Self {
            regex,
            sample,
            is_bounded: facts.maximum_len().is_some()
                && facts.look_set_prefix().contains(Look::Start)
                && facts.look_set_suffix().contains(Look::End),
            required: index::required(&hir),
            text: text.to_owned(),
            in_case: OnceLock::new(),
        })
    }

    /// Whether it would match without ignoring case.
    pub(super) fn matches_in_case(&self, path: &str) -> bool {
        let regex = self.in_case.get_or_init(|| Regex::new(&self.text, false).ok());
        regex.as_ref().is_some_and(|it| it.is_match(path))
    }
}

fn write_sample(hir: &Hir, out: &mut String) {
    if out.len() > MAX_SAMPLE {
        return;
    }
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(text) => out.push_str(&String::from_utf8_lossy(&text.0)),
        HirKind::Class(class) => {
            let ranges: Vec<_> = match class {
                Class::Unicode(it) => it.iter().map(|it| it.start()..=it.end()).collect(),
                Class::Bytes(it) => {
                    it.iter().map(|it| it.start().into()..=it.end().into()).collect()
                }
            };
            // The letter depends on the place, so that two groups of one pattern differ.
            let letters = ('a'..='z').cycle().skip(out.len() % 26).take(26);
            let digits = ('1'..='9').cycle().skip(out.len() % 9).take(9);
            let slash = out.is_empty().then_some('/');
            let mut choices = slash.into_iter().chain(letters).chain(digits);
            let plain = choices.find(|letter| ranges.iter().any(|range| range.contains(letter)));
            out.extend(plain.or_else(|| Some(*ranges.last()?.start())));
        }
        HirKind::Repetition(it) => {
            let count = if it.max.is_none() { it.min.max(2) } else { it.min.max(1) };
            (0..count.min(MAX_SAMPLE as u32)).for_each(|_| write_sample(&it.sub, out));
        }
        HirKind::Capture(group) => write_sample(&group.sub, out),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write_sample(part, out)),
        HirKind::Alternation(choices) => {
            choices.iter().take(1).for_each(|it| write_sample(it, out))
        }
    }
}

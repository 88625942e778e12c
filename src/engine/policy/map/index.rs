//! Finds the few patterns that a path could match, by the fixed text that each requires.

use std::cmp::Reverse;
use std::collections::HashMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex_syntax::hir::{Class, Hir, HirKind};
use smallvec::SmallVec;

use super::spelling::{self, Param};

/// Above this many bytes of text, a slower and smaller index is used. The quickest takes up to 1
/// KiB per byte.
const MAX_QUICK_TEXT: usize = 32 << 10;
/// Several alternations in a row multiply, so they are joined only up to this many texts.
const MAX_JOINED: usize = 16;

/// Texts of which every match contains at least one.
pub(super) type AnyOf = Vec<String>;

/// What every match of a pattern contains, in lower case.
pub(super) fn required(hir: &Hir) -> Vec<AnyOf> {
    // A path is searched with its slashes merged, and with a slash before its query.
    let longest_part = |text: &String| {
        let parts = text.split("//").flat_map(|it| it.split('?'));
        let part = parts.max_by_key(|it| it.len()).unwrap_or_default();
        part.chars().flat_map(char::to_lowercase).collect()
    };
    let all = runs(hir).into_iter().map(|texts| texts.iter().map(longest_part).collect());
    all.filter(|texts| shortest(texts) > 1).collect()
}

/// The text that stands for a parameter, both in the index and in what is searched. No path has it.
pub(super) fn param_text((name, value): &Param<'_>) -> String {
    format!("\0{}={}\0", name.escape_ascii(), value.escape_ascii())
}

fn shortest(texts: &AnyOf) -> usize {
    texts.iter().map(String::len).min().unwrap_or(0)
}

/// Splits a pattern into stretches of fixed text. If there is only one, it lists all that the
/// pattern matches.
fn runs(hir: &Hir) -> Vec<AnyOf> {
    let mut runs = vec![vec![String::new()]];
    collect(hir, &mut runs);
    runs
}

/// Adds fixed text to the last of `found`, and starts a new run wherever a match may vary.
fn collect(hir: &Hir, found: &mut Vec<AnyOf>) {
    let fixed = match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => return,
        HirKind::Capture(group) => return collect(&group.sub, found),
        HirKind::Concat(parts) => return parts.iter().for_each(|it| collect(it, found)),
        HirKind::Literal(text) => str::from_utf8(&text.0).ok().map(|it| vec![it.to_owned()]),
        HirKind::Class(Class::Unicode(class)) => {
            // A letter whose case is ignored. `k` and `s` have a third form beyond ASCII.
            let letters = class.iter().flat_map(|range| range.start()..=range.end());
            match letters.take(4).collect::<Vec<_>>()[..] {
                [upper, lower] | [upper, lower, '\u{17F}' | '\u{212A}'] => {
                    upper.to_lowercase().eq([lower]).then(|| vec![lower.to_string()])
                }
                _ => None,
            }
        }
        HirKind::Alternation(choices) => {
            let choices: Vec<_> = choices.iter().map(runs).collect();
            let is_fixed = choices.iter().all(|it| it.len() == 1);
            let best = choices.into_iter().filter_map(|it| it.into_iter().max_by_key(shortest));
            let texts = best.flatten().collect();
            if is_fixed {
                Some(texts)
            } else {
                found.push(texts);
                None
            }
        }
        HirKind::Repetition(it) if it.min > 0 => {
            found.extend(runs(&it.sub));
            None
        }
        _ => None,
    };
    match (fixed, found.last_mut()) {
        (Some(fixed), Some(last)) if fixed.len() == 1 => {
            last.iter_mut().for_each(|it| it.push_str(&fixed[0]));
        }
        (Some(fixed), Some(last)) if last.len() * fixed.len() <= MAX_JOINED => {
            let joined = last.iter().flat_map(|start| fixed.iter().map(|it| start.clone() + it));
            *last = joined.collect();
        }
        (fixed, _) => found.push(fixed.unwrap_or_else(|| vec![String::new()])),
    }
}

/// Lists each pattern under the rarest texts that it requires.
#[derive(Debug, Default)]
pub(crate) struct PatternIndex {
    texts: Option<AhoCorasick>,
    /// For each of those texts, its rows.
    rows: Vec<Vec<u32>>,
    /// Rows that require no text, and are tried on every path.
    always: Vec<u32>,
}

impl PatternIndex {
    /// Takes each row with what it [`required`].
    pub(super) fn new(patterns: &[(u32, Vec<AnyOf>)]) -> Self {
        let mut uses = HashMap::<&str, usize>::new();
        for text in patterns.iter().flat_map(|(_, required)| required).flatten() {
            *uses.entry(text).or_default() += 1;
        }
        let rank = |texts: &&AnyOf| {
            (texts.iter().map(|it| uses.get(it.as_str())).max(), Reverse(shortest(texts)))
        };
        let (mut listed, mut always) = (HashMap::<&str, Vec<u32>>::new(), Vec::new());
        for (row, required) in patterns {
            match required.iter().min_by_key(rank) {
                Some(texts) => texts.iter().for_each(|it| listed.entry(it).or_default().push(*row)),
                None => always.push(*row),
            }
        }
        let (texts, rows): (Vec<_>, Vec<_>) = listed.into_iter().unzip();
        let is_small = texts.iter().map(|it| it.len()).sum::<usize>() <= MAX_QUICK_TEXT;
        let kind = if is_small { AhoCorasickKind::DFA } else { AhoCorasickKind::ContiguousNFA };
        match AhoCorasick::builder().kind(Some(kind)).build(texts) {
            Ok(texts) => Self { texts: (!rows.is_empty()).then_some(texts), rows, always },
            Err(_) => Self { always: patterns.iter().map(|it| it.0).collect(), ..Self::default() },
        }
    }

    /// An index of patterns on unescaped paths, each with its number.
    pub(crate) fn of<'a>(patterns: impl Iterator<Item = (u32, &'a Hir)>) -> Self {
        Self::new(&patterns.map(|(id, hir)| (id, required(hir))).collect::<Vec<_>>())
    }

    /// The numbers of the patterns that could match `path`, in order.
    pub(crate) fn for_path(&self, path: &str) -> SmallVec<[u32; 8]> {
        let mut found = SmallVec::new();
        self.candidates(&[&spelling::key(path, true), "/"].concat(), &mut found);
        found.sort_unstable();
        found.dedup();
        found
    }

    /// Adds the rows that could match `key`, which is in lower case, ends in a slash and has none
    /// repeated.
    pub(super) fn candidates(&self, key: &str, out: &mut SmallVec<[u32; 8]>) {
        let found = self.texts.iter().flat_map(|texts| texts.find_overlapping_iter(key));
        let mut found: SmallVec<[_; 8]> = found.map(|it| it.pattern().as_usize()).collect();
        found.sort_unstable();
        found.dedup();
        out.extend(
            found.into_iter().flat_map(|text| &self.rows[text]).chain(&self.always).copied(),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_inside_an_alternation_singles_out_its_row() {
        let shapes = [
            "^/shop/(old-N|former-N)$",
            "(?i)^/shop/(old-N|former-N)/?$",
            r"^/shop/(old-N-\d+|.*former-N)$",
            "^/shop/(a|bb)/(?:(old-N|x-N)|former-N)+$",
        ];
        for shape in shapes {
            let hir = |n: u32| regex_syntax::parse(&shape.replace('N', &n.to_string())).unwrap();
            let rows: Vec<_> = (100..300).map(|n| (n, required(&hir(n)))).collect();
            let mut found = SmallVec::new();
            PatternIndex::new(&rows).candidates("/shop/former-207/", &mut found);
            assert_eq!(found[..], [207], "{shape}");
        }
    }
}

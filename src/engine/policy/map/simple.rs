//! A fast path for the usual pattern: fixed text and repeated classes, anchored at the start.
//!
//! The regex engine needs several thousand instructions to find groups. This tries the same choices
//! in the same order, on ASCII paths, and leaves anything long or unusual to the engine.

use regex_automata::util::primitives::NonMaxUsize;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// Of one search. This also bounds the depth of its recursion.
const MAX_STEPS: u32 = 256;

/// Where each group starts and ends.
pub(super) type Slots = [Option<NonMaxUsize>];

#[derive(Debug)]
pub(super) struct Simple(Vec<Part>);

#[derive(Debug)]
enum Part {
    Text(Box<[u8]>),
    /// Between `min` and `max` of the ASCII letters whose bit is set.
    Run {
        letters: [u64; 2],
        min: u32,
        max: u32,
        is_greedy: bool,
    },
    /// Notes the position in this slot.
    Mark(usize),
    End,
}

impl Simple {
    pub(super) fn new(hir: &Hir) -> Option<Self> {
        let HirKind::Concat(all) = hir.kind() else { return None };
        let (_, rest) =
            all.split_first().filter(|it| *it.0.kind() == HirKind::Look(Look::Start))?;
        let mut parts = vec![Part::Mark(0)];
        rest.iter().try_for_each(|it| add(it, &mut parts))?;
        parts.push(Part::Mark(1));
        Some(Self(parts))
    }

    /// Whether it matches; `None` if the engine must tell.
    pub(super) fn search(&self, path: &str, slots: &mut Slots) -> Option<bool> {
        let mut search = Search { path: path.as_bytes(), slots, steps: MAX_STEPS };
        path.is_ascii().then(|| search.matches(&self.0, 0))?
    }
}

fn add(hir: &Hir, parts: &mut Vec<Part>) -> Option<()> {
    let part = match hir.kind() {
        HirKind::Literal(text) => Part::Text(text.0.clone()),
        HirKind::Look(Look::End) => Part::End,
        HirKind::Concat(all) => return all.iter().try_for_each(|it| add(it, parts)),
        HirKind::Capture(group) => {
            parts.push(Part::Mark(group.index as usize * 2));
            add(&group.sub, parts)?;
            Part::Mark(group.index as usize * 2 + 1)
        }
        HirKind::Repetition(it) => {
            let (min, max) = (it.min, it.max.unwrap_or(u32::MAX));
            Part::Run { letters: letters(&it.sub)?, min, max, is_greedy: it.greedy }
        }
        _ => Part::Run { letters: letters(hir)?, min: 1, max: 1, is_greedy: true },
    };
    parts.push(part);
    Some(())
}

/// `None` unless `hir` matches exactly one letter.
fn letters(hir: &Hir) -> Option<[u64; 2]> {
    let bits: u128 = match hir.kind() {
        HirKind::Literal(text) if text.0.len() == 1 => 1_u128.checked_shl(text.0[0].into())?,
        HirKind::Class(Class::Unicode(class)) => {
            let ascii =
                class.iter().flat_map(|it| u32::from(it.start())..=u32::from(it.end()).min(127));
            ascii.fold(0, |bits, letter| bits | 1 << letter)
        }
        _ => return None,
    };
    Some([bits as u64, (bits >> 64) as u64])
}

struct Search<'a> {
    path: &'a [u8],
    slots: &'a mut Slots,
    steps: u32,
}

impl Search<'_> {
    /// `None` when the steps run out.
    fn matches(&mut self, parts: &[Part], mut at: usize) -> Option<bool> {
        self.steps = self.steps.checked_sub(1)?;
        for (index, part) in parts.iter().enumerate() {
            let rest = &self.path[at..];
            match *part {
                Part::Text(ref text) if rest.first() == text.first() && rest.starts_with(text) => {
                    at += text.len()
                }
                Part::End if rest.is_empty() => {}
                Part::Text(_) | Part::End => return Some(false),
                Part::Mark(slot) => *self.slots.get_mut(slot)? = NonMaxUsize::new(at),
                Part::Run { letters, min, max, is_greedy } => {
                    let has =
                        |&&byte: &&u8| letters[usize::from(byte >> 6 & 1)] >> (byte & 63) & 1 == 1;
                    let (min, longest) =
                        (min as usize, rest.iter().take(max as usize).take_while(has).count());
                    if longest == min {
                        at += min;
                        continue;
                    }
                    for tried in min..=longest {
                        let length = if is_greedy { longest + min - tried } else { tried };
                        if self.matches(&parts[index + 1..], at + length)? {
                            return Some(true);
                        }
                    }
                    return Some(false);
                }
            }
        }
        Some(true)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;
    use regex_automata::Input;

    use super::Simple;
    use crate::engine::policy::compile_regex;

    const PIECES: &[&str] = &[
        "/",
        "a",
        "1",
        "/?",
        "([^/]+)",
        "([^/]+?)",
        "(.*)",
        r"(\d{1,2})",
        "(a(.))",
        "[ab]*?",
        r"\.",
        "(?i:a)",
        "$",
        "é?",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn it_finds_the_groups_that_the_engine_finds(pieces in vec(select(PIECES), 1..5), paths in vec("[/aAb1.]{0,7}", 40)) {
            let (hir, regex) = compile_regex(&format!("^{}", pieces.concat()), false).unwrap();
            let simple = Simple::new(&hir);
            prop_assert_eq!(simple.is_none(), pieces.contains(&"é?"));
            for path in paths {
                let mut slots = [(); 2].map(|()| vec![None; regex.captures_len() * 2]);
                let Some(found) = simple.as_ref().and_then(|it| it.search(&path, &mut slots[0])) else { continue };
                prop_assert_eq!(found, regex.search_slots(&Input::new(&path), &mut slots[1]).is_some());
                prop_assert!(!found || slots[0] == slots[1], "{}", path);
            }
        }
    }
}

//! A regular expression that is cheap to compile and to keep, since a map may have thousands.
//!
//! regex-automata's own `Regex` sets up a compiler for each expression, and keeps search buffers
//! for each. Here all expressions on one thread share both.

use std::cell::RefCell;

use regex_automata::Input;
use regex_automata::nfa::thompson::backtrack::{BoundedBacktracker, Cache};
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{Compiler, Config};
use regex_automata::util::captures::{Captures, GroupInfo};
use regex_automata::util::primitives::NonMaxUsize;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::Hir;

const MAX_SIZE: usize = 1 << 20;

thread_local! {
    static COMPILER: Compiler =
        Compiler::new().configure(Config::new().nfa_size_limit(Some(MAX_SIZE))).clone();
    static CACHE: RefCell<Option<Cache>> = const { RefCell::new(None) };
}

#[derive(Clone, Debug)]
pub(super) struct Regex(BoundedBacktracker);

/// The error is the cause in a few words.
pub(super) fn parse(text: &str, ignore_case: bool) -> Result<Hir, String> {
    let parsed = ParserBuilder::new().case_insensitive(ignore_case).build().parse(text);
    parsed.map_err(|error| match error {
        regex_syntax::Error::Parse(error) => error.kind().to_string(),
        regex_syntax::Error::Translate(error) => error.kind().to_string(),
        other => other.to_string(),
    })
}

impl Regex {
    /// The error is the cause in a few words.
    pub(super) fn new(text: &str, ignore_case: bool) -> Result<Self, String> {
        Self::of(&parse(text, ignore_case)?)
    }

    pub(super) fn of(hir: &Hir) -> Result<Self, String> {
        let nfa = COMPILER.with(|compiler| compiler.build_from_hir(hir).ok());
        let engine = nfa.and_then(|it| BoundedBacktracker::new_from_nfa(it).ok());
        engine.map(Self).ok_or_else(|| "compiled, it takes more than 1 MiB".to_owned())
    }

    /// Group 0, the whole match, is among them.
    pub(super) fn groups(&self) -> &GroupInfo {
        self.0.get_nfa().group_info()
    }

    pub(super) fn memory_usage(&self) -> usize {
        self.0.get_nfa().memory_usage()
    }

    pub(super) fn is_match(&self, text: &str) -> bool {
        self.search(text, &mut [])
    }

    pub(super) fn captures(&self, text: &str) -> Captures {
        let mut captures = Captures::all(self.groups().clone());
        let is_match = self.search(text, captures.slots_mut());
        captures.set_pattern(is_match.then(Default::default));
        captures
    }

    /// Whether it matches. `slots` gets the start and the end of each group.
    pub(super) fn search(&self, text: &str, slots: &mut [Option<NonMaxUsize>]) -> bool {
        let input = Input::new(text);
        let found = CACHE.with_borrow_mut(|cache| {
            let cache = cache.get_or_insert_with(|| self.0.create_cache());
            cache.reset(&self.0);
            self.0.try_search_slots(cache, &input, slots)
        });
        // The backtracker refuses a text that is too long for its memory. The slower engine takes any.
        let found = found.unwrap_or_else(|_| {
            let engine = PikeVM::new_from_nfa(self.0.get_nfa().clone()).ok()?;
            engine.search_slots(&mut engine.create_cache(), &input, slots)
        });
        found.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_of_any_length_is_searched() {
        let regex = Regex::new(r"^/(\w+)/(\d+)$", false).unwrap();
        for length in [1, 20_000] {
            let text = format!("/{}/42", "a".repeat(length));
            assert_eq!(regex.captures(&text).interpolate_string(&text, "$2"), "42");
            assert!(!regex.is_match(&(text + "x")));
        }
    }
}

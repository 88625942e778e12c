//! Names with `*`, the only wildcard.

use wildmatch::WildMatchPattern;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Glob {
    /// What comes before the first `*`, which rules out most names at once.
    prefix: String,
    pattern: WildMatchPattern<'*', '\0'>,
}

impl Glob {
    pub(super) fn new(text: &str, any_case: bool) -> Self {
        let compile =
            if any_case { WildMatchPattern::new_case_insensitive } else { WildMatchPattern::new };
        Self { prefix: text.split('*').next().unwrap_or(text).to_owned(), pattern: compile(text) }
    }

    /// One name that it matches.
    pub(super) fn example(&self) -> String {
        self.pattern.pattern().replace('*', "id")
    }

    /// Whether it has no wildcard, and is `name`.
    pub(super) fn is(&self, name: &str) -> bool {
        self.prefix == name && self.pattern.pattern_chars().len() == name.chars().count()
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        let start = name.as_bytes().get(..self.prefix.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(self.prefix.as_bytes()))
            && self.pattern.matches(name)
    }
}

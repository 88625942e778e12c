//! The warnings and notices that PHP prints into a response.

use std::fmt;

use super::ids;
use super::names::OwnNames;
use super::printable::value;
use crate::engine::finding::Blame;

const LEVELS: [&str; 7] =
    ["Warning", "Notice", "Deprecated", "Fatal error", "Parse error", "Strict Standards", "Error"];

pub(super) struct PhpMessage {
    what: String,
    file: String,
    line: String,
}

impl PhpMessage {
    /// The message that `source` starts with, with or without PHP's own markup.
    pub(super) fn starting(source: &str) -> Option<Self> {
        let mut text = String::new();
        for (index, piece) in source.split('<').enumerate() {
            text.push_str(if index == 0 {
                piece
            } else {
                piece.split_once('>').map_or("", |it| it.1)
            });
        }
        // Xdebug puts `( ! )` first.
        let text = text
            .trim_start_matches(|letter: char| letter.is_whitespace() || "(!)".contains(letter));
        let (level, _) = text.strip_prefix("PHP ").unwrap_or(text).split_once(':')?;
        let (message, rest) = text.split_once(" on line ").filter(|_| LEVELS.contains(&level))?;
        let line = rest.chars().take(10).take_while(char::is_ascii_digit).collect();
        let message = htmlize::unescape(message).split_whitespace().collect::<Vec<_>>().join(" ");
        let (what, file) = message.rsplit_once(" in ").unwrap_or((&message, "a file"));
        Some(Self { what: what.to_owned(), file: value(file), line })
    }

    /// The message in a form that is alike on all pages.
    pub(super) fn signature(&self, names: &OwnNames) -> String {
        // The level stays, even on a page that is called "Notice".
        let (level, rest) = self.what.split_once(':').unwrap_or((&self.what, ""));
        let what = format!("{level}:{}", ids::without_integers(&names.hide_in(rest)));
        Self { what, file: self.file.clone(), line: self.line.clone() }.to_string()
    }

    /// A guess, since the file that PHP names may have been called wrongly by another.
    pub(super) fn blame(&self) -> Option<Blame> {
        Blame::in_file(&self.file, self.line.parse().ok(), false)
    }
}

impl fmt::Display for PhpMessage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {} on line {}", value(&self.what), self.file, self.line)
    }
}

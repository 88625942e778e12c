//! Splits Apache's configuration into directives and their words.

use http::StatusCode;

use crate::engine::policy::map::import::rule;

pub(super) struct Directive {
    pub(super) line: u32,
    /// In lower case.
    pub(super) name: String,
    pub(super) words: Vec<String>,
    /// Whether it is inside a section such as `<If>` or `<Files>`.
    pub(super) is_conditional: bool,
}

pub(super) const CONDITIONAL: &str =
    "it is inside a section that applies only to some requests or servers";

pub(super) fn read(text: &str) -> Vec<Directive> {
    let (mut directives, mut lines) = (Vec::new(), (1..).zip(text.lines()));
    // For each open section, whether it or one around it is conditional.
    let mut sections = Vec::new();
    while let Some((line, first)) = lines.next() {
        let mut whole = first.to_owned();
        while whole.ends_with('\\') {
            whole.pop();
            let Some((_, next)) = lines.next() else { break };
            whole.push_str(next);
        }
        let whole = whole.trim_matches(|it: char| it.is_whitespace() || it == '\u{FEFF}');
        let (name, rest) = whole.split_once(char::is_whitespace).unwrap_or((whole, ""));
        let (name, is_conditional) = (name.to_ascii_lowercase(), sections.last() == Some(&true));
        if name.starts_with("</") {
            sections.pop();
        } else if name.starts_with('<') {
            sections.push(is_conditional || name != "<ifmodule" || rest.contains('!'));
        } else if name.starts_with(char::is_alphabetic) {
            let words = words(rest, name.starts_with("rewrite"));
            directives.push(Directive { line, name, words, is_conditional });
        }
    }
    directives
}

/// mod_rewrite has its own way with backslashes: one keeps a space in a word, and none is removed.
fn words(text: &str, is_rewrite: bool) -> Vec<String> {
    let (mut words, mut letters) = (Vec::new(), text.chars().peekable());
    while let Some(&first) = letters.peek() {
        if letters.next_if(|it| it.is_whitespace()).is_some() {
            continue;
        }
        let quote = letters.next_if(|_| matches!(first, '"' | '\''));
        let ends = |letter: char| quote.map_or(letter.is_ascii_whitespace(), |it| it == letter);
        let mut word = String::new();
        while let Some(letter) = letters.next().filter(|&it| !ends(it)) {
            let is_escaped = |&next: &char| match is_rewrite {
                true => next == ' ',
                false => next == '\\' || Some(next) == quote,
            };
            word.push(letters.next_if(|next| letter == '\\' && is_escaped(next)).unwrap_or(letter));
        }
        words.push(word);
    }
    words
}

/// Reads a number, or one of Apache's words for a status.
pub(super) fn status(word: &str) -> Option<Result<StatusCode, String>> {
    let code = match word.to_ascii_lowercase().as_str() {
        "permanent" => "301",
        "temp" => "302",
        "seeother" => "303",
        "gone" => "410",
        _ if word.starts_with(|it: char| it.is_ascii_digit()) => word,
        _ => return None,
    };
    Some(rule::status(code))
}

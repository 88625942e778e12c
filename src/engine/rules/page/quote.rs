//! Quotes from a page that are short, on one line, free of secrets and safe to print.

use std::ops::Range;

use super::ids;
use super::names::OwnNames;
use super::php::PhpMessage;
use super::printable::shorten;
pub(super) use super::printable::value;
use super::subject::Subject;
use crate::engine::finding::Excerpt;
use crate::engine::markup::html::{Culprit, CulpritKind, Document};
use crate::engine::privacy::mask;

const MAX_TEXT: usize = 60;
/// Characters of an excerpt on either side of the marked part, and within it.
const CONTEXT: usize = 120;
const MAX_MARKED: usize = 300;
/// How many bytes are read for a quote. The text is masked before it is shortened, since a secret
/// is recognized by the name in front of it.
const WINDOW: usize = 4096;
/// The attributes that tell which plugin wrote an element, best first.
const IDENTIFYING: [&str; 7] = ["id", "src", "href", "class", "name", "data-src", "action"];

/// What ended the head, in words.
pub(super) struct Cause {
    /// For the message.
    pub(super) phrase: String,
    /// The same on every page that has the same cause.
    pub(super) signature: String,
    pub(super) span: Range<usize>,
}

pub(super) fn cause(page: &Subject<'_>, culprit: &Culprit) -> Cause {
    let (document, span, names) = (page.document, culprit.span.clone(), page.own_names());
    if let Some((message, span)) = php_message(document, span.start) {
        let phrase = format!("the PHP message \"{message}\"");
        return Cause { phrase, signature: message.signature(&names), span };
    }
    let name = || shorten(&document.tag_name(span.start), MAX_TEXT);
    let (phrase, signature) = match culprit.kind {
        CulpritKind::Text => return text_cause(document, span, &names),
        CulpritKind::EndTag => (format!("</{}>", name()), format!("</{}>", name())),
        CulpritKind::Element => match identity(document, span.start) {
            Some((attribute, text)) => (
                format!("<{} {attribute}=\"{}\">", name(), value(&text)),
                format!(
                    "<{} {attribute}=\"{}\">",
                    name(),
                    value(&ids::generalize(attribute, &names.hide_in(&text)))
                ),
            ),
            None => (format!("<{}>", name()), format!("<{}>", name())),
        },
    };
    Cause { phrase, signature, span }
}

fn identity(document: Document<'_>, tag: usize) -> Option<(&'static str, String)> {
    IDENTIFYING.into_iter().find_map(|name| {
        let text = document.attribute_text(window(document, document.attribute(tag, name)?.value));
        (!text.trim_ascii().is_empty()).then(|| (name, text.into_owned()))
    })
}

fn text_cause(document: Document<'_>, span: Range<usize>, names: &OwnNames) -> Cause {
    let line = document.source[span.clone()].split(|byte| b"\r\n".contains(byte)).next();
    let span = span.start..span.start + line.unwrap_or_default().trim_ascii_end().len().max(1);
    let text = document.text(window(document, span.clone()));
    let invisible = match text.chars().next() {
        _ if document.source[span.start..].starts_with("\u{feff}".as_bytes()) => {
            Some("a stray byte order mark (BOM, U+FEFF)")
        }
        Some('\u{a0}') => Some("a no-break space (U+00A0)"),
        Some('\u{200b}') => Some("a zero-width space (U+200B)"),
        Some('\0') => Some("a NUL byte"),
        _ => None,
    };
    if let Some(name) = invisible {
        return Cause { phrase: name.to_owned(), signature: name.to_owned(), span };
    }
    let (quoted, signature) = stray_text(&text, names);
    Cause { phrase: format!("the text \"{quoted}\""), signature, span }
}

/// The start of some stray output, and a form of it that is alike on all pages.
pub(super) fn stray_text(text: &str, names: &OwnNames) -> (String, String) {
    let text = mask(text.trim_ascii());
    (shorten(&text, MAX_TEXT), shorten(&ids::without_numbers(&names.hide_in(&text)), MAX_TEXT))
}

/// The PHP message that starts at `start`, and its extent.
pub(super) fn php_message(
    document: Document<'_>,
    start: usize,
) -> Option<(PhpMessage, Range<usize>)> {
    let end = document.body.as_ref().map_or(document.source.len(), |body| body.start).max(start);
    let message = PhpMessage::starting(&document.text(window(document, start..end)))?;
    let bytes = &document.source[start..end];
    let found = memchr::memmem::find(bytes, b" on line ").unwrap_or(0);
    let len = found + bytes[found..].iter().take(32).take_while(|it| !b"\r\n".contains(it)).count();
    Some((message, start..start + len))
}

/// The source around `span`, as far as its own lines go.
pub(crate) fn excerpt(document: Document<'_>, span: Range<usize>) -> Excerpt {
    let source = document.source;
    let is_break = |byte: &u8| b"\r\n".contains(byte);
    let first = span.start.saturating_sub(WINDOW).max(document.start).min(span.start);
    let line_start = source[first..span.start].iter().rposition(is_break).map(|it| first + it + 1);
    // If the line starts further back than the window, begin at a tag, which is neither inside a
    // character nor inside a secret.
    let tag_start =
        || source[first..span.start].iter().position(|&it| it == b'<').map(|it| first + it);
    let start = line_start.or((first == document.start).then_some(first)).or_else(tag_start);
    // The proxy may have stopped reading at the body tag.
    let body_end = document.body.as_ref().map(|body| body.end).filter(|&end| end >= span.end);
    let rest = window(document, span.end..body_end.unwrap_or(source.len()));
    let end = source[rest.clone()].iter().position(is_break).map_or(rest.end, |it| span.end + it);

    let before = document.text(start.unwrap_or(span.start)..span.start);
    let mut before: Vec<_> = mask(before.trim_start()).chars().rev().take(CONTEXT + 1).collect();
    if let Some(cut) = before.get_mut(CONTEXT) {
        *cut = '…';
    }
    Excerpt {
        before: line_start.and_then(|at| comment_above(document, at)).unwrap_or_default()
            + &shorten(&before.into_iter().rev().collect::<String>(), CONTEXT + 1),
        marked: shorten(&mask(&document.text(window(document, span.clone()))), MAX_MARKED),
        after: shorten(&mask(&document.text(span.end..end)), CONTEXT),
        line: document.line(span.start),
    }
}

/// The line above, with its line break, if it is a comment: that often names the plugin. Other lines
/// stay out, since they may hold a visitor's tokens.
fn comment_above(document: Document<'_>, line_start: usize) -> Option<String> {
    let above = &document.source[..line_start];
    let above = above.strip_suffix(b"\n").unwrap_or(above);
    let above = above.strip_suffix(b"\r").unwrap_or(above);
    let start = memchr::memrchr2(b'\n', b'\r', above).map_or(0, |it| it + 1);
    let line = document.text(window(document, start..above.len()));
    let is_comment =
        line.trim().strip_prefix("<!--")?.strip_suffix("-->").is_some_and(|it| !it.contains('<'));
    is_comment.then(|| shorten(&mask(line.trim()), CONTEXT) + "\n")
}

/// The first [`WINDOW`] bytes of `range`, not ending inside a UTF-8 character.
fn window(document: Document<'_>, range: Range<usize>) -> Range<usize> {
    if range.len() <= WINDOW {
        return range;
    }
    let ends = (range.start + WINDOW - 3..=range.start + WINDOW).rev();
    let end = ends.into_iter().find(|&end| document.source[end] & 0xc0 != 0x80);
    range.start..end.unwrap_or(range.start + WINDOW)
}

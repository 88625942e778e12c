//! Guesses which plugin or theme wrote a culprit, from what stands in it or right beside it.

use std::ops::Range;

use memchr::{memchr, memmem, memrchr};

use super::printable::{shorten, value};
use super::quote::php_message;
use crate::engine::finding::{Blame, BlameKind, RuleId};
use crate::engine::markup::html::Document;

/// How much of a neighbouring tag or comment is read.
const REACH: usize = 1024;
const MAX_NAME: usize = 60;
/// Words of a comment that name nothing, in lower case.
const FILLER: [&str; 22] = [
    "begin",
    "start",
    "this",
    "site",
    "is",
    "optimized",
    "with",
    "the",
    "by",
    "added",
    "generated",
    "powered",
    "uses",
    "using",
    "code",
    "snippet",
    "plugin",
    "theme",
    "wordpress",
    "for",
    "of",
    "-",
];

/// `span` is what a finding of `rule` points at.
pub(crate) fn guess(document: Document<'_>, rule: RuleId, span: Range<usize>) -> Option<Blame> {
    let ends_head =
        [RuleId::META_OUTSIDE_HEAD, RuleId::HEAD_CLOSED_EARLY, RuleId::HEAD_NEEDS_SCRIPTING];
    let is_printed =
        [RuleId::CANONICAL_CONFLICT, RuleId::CANONICAL_DUPLICATE, RuleId::SITE_NOINDEX];
    let (before, after) = neighbours(document, &span);
    let own = document.text(span.start..span.end.min(span.start + REACH));
    let (before, after) = (document.text(before), document.text(after));
    if is_printed.contains(&rule) {
        // A stylesheet beside a metadata tag is only the next thing that WordPress printed.
        return by_comment(&before);
    } else if !ends_head.contains(&rule) {
        return None;
    }
    if let Some((message, _)) = php_message(document, span.start) {
        return message.blame();
    }
    by_path(&own)
        .or_else(|| by_comment(&before))
        .or_else(|| by_path(&before))
        .or_else(|| by_path(&after))
}

/// The tag or comment on each side, if only whitespace and end tags lie between.
fn neighbours(document: Document<'_>, span: &Range<usize>) -> (Range<usize>, Range<usize>) {
    let source = document.source;
    let first = span.start.saturating_sub(REACH);
    let mut above = source[first..span.start].trim_ascii_end();
    above = above.strip_suffix(b"</script>").unwrap_or(above);
    let opening = match above {
        [.., b'-', b'-', b'>'] => memmem::rfind(above, b"<!--"),
        [.., b'>'] => memrchr(b'<', above),
        _ => None,
    };
    let before = opening.map_or(0..0, |at| first + at..first + above.len());

    // The proxy may have stopped reading at the body tag.
    let end = document.body.as_ref().map_or(source.len(), |body| body.start);
    let mut below = &source[span.end..end.min(span.end + REACH).max(span.end)];
    let limit = span.end + below.len();
    while let [b'<', b'/', rest @ ..] = below.trim_ascii_start() {
        below = &rest[memchr(b'>', rest).map_or(rest.len(), |at| at + 1)..];
    }
    below = below.trim_ascii_start();
    let len = memchr(b'>', below).filter(|_| below.starts_with(b"<")).map_or(0, |at| at + 1);
    (before, limit - below.len()..limit - below.len() + len)
}

fn by_path(markup: &str) -> Option<Blame> {
    let path = &markup[markup.find("wp-content/")?..];
    let path = path.split(['"', '\'', '?', '#', '>', ')', ' ', '\n']).next()?;
    // The path is that of an asset, not of the code that printed the culprit.
    Blame::in_file(&value(path), None, false).map(|blame| Blame { file: None, ..blame })
}

/// From a comment that opens a block, such as `<!-- Begin Cookie Notice plugin v2.4 -->`.
fn by_comment(markup: &str) -> Option<Blame> {
    let text = markup.strip_prefix("<!--")?.strip_suffix("-->")?.trim_ascii();
    let lower = text.to_ascii_lowercase();
    let has = |word| lower.split(|it: char| !it.is_ascii_alphabetic()).any(|it| it == word);
    if text.starts_with(['/', '[']) || text.contains('<') || has("end") {
        return None;
    }
    if let Some(blame) = by_path(text) {
        return Some(blame);
    }
    let is_filler = |word: &&str| FILLER.contains(&&*word.trim_matches(':').to_ascii_lowercase());
    let is_version =
        |word: &&str| word.trim_start_matches('v').starts_with(|it: char| it.is_ascii_digit());
    let words = text.split_whitespace().skip_while(is_filler);
    let name: Vec<_> =
        words.take_while(|it| !is_filler(it) && !is_version(it) && !it.contains("//")).collect();
    let kind = if has("theme") { BlameKind::Theme } else { BlameKind::Plugin };
    // A longer run of words is a remark, not a name.
    let name = (1..=5).contains(&name.len()).then(|| shorten(&value(&name.join(" ")), MAX_NAME))?;
    Some(Blame { kind, name, file: None, line: None, certain: false })
}

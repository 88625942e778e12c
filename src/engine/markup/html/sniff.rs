//! What a page's first bytes and `<meta>` tags say about how to read it.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252, X_USER_DEFINED};

use super::tag::{Tag, skip};
use super::text::is_space;

/// How far [`looks_like_json`] looks.
pub(super) const JSON_PREFIX: usize = 256;

/// The charset that the first bytes prove, and the length of the byte order mark.
pub(super) fn evident_charset(source: &[u8]) -> Option<(&'static Encoding, usize)> {
    Encoding::for_bom(source).or(match source {
        [b'<', 0, ..] => Some((UTF_16LE, 0)),
        [0, b'<', _, ..] if source.get(2) == Some(&0) => Some((UTF_16BE, 0)),
        _ => None,
    })
}

/// Whether `text` starts as a JSON object, array or string does. Once this returns true for a
/// prefix, it does for the whole body.
pub(super) fn looks_like_json(text: &[u8]) -> bool {
    let mut signs = text.iter().take(JSON_PREFIX).filter(|&&byte| !is_space(byte));
    matches!(
        (signs.next(), signs.next()),
        (Some(b'{'), Some(b'"' | b'}'))
            | (Some(b'['), Some(b'{' | b'[' | b'"' | b']'))
            | (Some(b'"'), Some(b'<' | b'\\'))
    )
}

/// The charset that the `<meta>` tag at `start` declares.
pub(super) fn meta_charset(source: &[u8], start: usize) -> Option<&'static Encoding> {
    let attribute = |name| Tag::at(source, start).attribute(name).map(|it| &source[it.value]);
    let label = attribute("charset").or_else(|| {
        attribute("http-equiv").filter(|it| it.eq_ignore_ascii_case(b"content-type"))?;
        charset_parameter(attribute("content")?)
    })?;
    // A page whose tag could be read as ASCII is not UTF-16, whatever the tag says.
    Encoding::for_label(label).map(|charset| match charset {
        it if it == UTF_16LE || it == UTF_16BE => UTF_8,
        it if it == X_USER_DEFINED => WINDOWS_1252,
        it => it,
    })
}

fn charset_parameter(content: &[u8]) -> Option<&[u8]> {
    let name = content.windows(7).position(|it| it.eq_ignore_ascii_case(b"charset"))?;
    let rest = content[name + 7..].trim_ascii_start().strip_prefix(b"=")?;
    let is_padding = |byte| is_space(byte) || byte == b'"' || byte == b'\'';
    let start = skip(rest, 0, is_padding);
    Some(&rest[start..skip(rest, start, |byte| !is_padding(byte) && byte != b';')])
}

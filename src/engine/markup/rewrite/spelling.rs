//! Rewrites one URL as it is written in a document, with that document's escapes.
//!
//! The policy works on decoded text. Whatever it leaves alone, such as a parameter or the fragment,
//! gets its original bytes back here, so `&#038;` stays `&#038;`.

use std::borrow::Cow;

use encoding_rs::Encoding;
use url::Url;

use super::placeholder::may_be_template;
use crate::engine::markup::html::unescape;
use crate::engine::markup::xml::Link;
use crate::engine::policy::{Policy, Respell};
use crate::engine::url::bytes;

/// A longer URL is probably a `data:` URL, since no server would take it.
const MAX_URL: usize = 16 << 10;

/// How the text around a URL escapes it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Html,
    Xml,
    /// CDATA and robots.txt escape nothing.
    Plain,
}

/// What is needed to rewrite the URLs of one document.
pub(super) struct Urls {
    pub(super) policy: Policy,
    pub(super) base: Url,
    pub(super) charset: &'static Encoding,
}

/// A piece of a URL: the part before the query, one parameter, or the fragment.
struct Part<'a> {
    /// The separator before it (`?`, `&` or `#`), both decoded and as written. The first part has
    /// none.
    mark: Option<(char, &'a [u8])>,
    raw: &'a [u8],
}

impl Urls {
    /// The new bytes for a URL, if it changes.
    pub(super) fn rewrite(&self, raw: &[u8], syntax: Syntax, respell: Respell) -> Option<Vec<u8>> {
        if raw.len() > MAX_URL {
            return None;
        }
        // Most URLs need no decoding or escaping, before or after.
        if is_plain(raw)
            && let Ok(text) = str::from_utf8(raw)
        {
            let new = self.respelled(text, respell)?;
            if is_plain(new.as_bytes()) {
                return (new != text).then(|| new.into_bytes());
            }
        }
        let text = self.decode(raw, syntax);
        let new = self.respelled(&text, respell)?;
        let old_parts = self.parts(raw, syntax);
        let mut parts = &old_parts[..];
        let mut out = Vec::with_capacity(new.len());
        for Part { mark, raw: new } in self.parts(new.as_bytes(), Syntax::Plain) {
            let (mark, new) = (mark.map(|it| it.0), String::from_utf8_lossy(new));
            let is_same = |old: &Part<'_>| {
                let kind = |mark: Option<char>| mark.map(|it| it == '#');
                kind(old.mark.map(|it| it.0)) == kind(mark) && self.decode(old.raw, syntax) == new
            };
            let kept = parts.iter().position(is_same).map(|at| {
                let old = &parts[at];
                parts = &parts[at + 1..];
                old
            });
            match (mark, kept.and_then(|it| it.mark)) {
                (Some(mark), Some((old, written))) if mark == old => out.extend(written),
                (Some(mark), _) => Self::encode(mark.encode_utf8(&mut [0; 4]), syntax, &mut out),
                (None, _) => {}
            }
            match kept {
                Some(old) => out.extend(old.raw),
                None => self.encode_address(&new, old_parts[0].raw, syntax, &mut out),
            }
        }
        (out != raw).then_some(out)
    }

    /// What the policy makes of a decoded URL. In a template, only the scheme and the host may
    /// change.
    fn respelled(&self, text: &str, respell: Respell) -> Option<String> {
        let new = self.policy.final_url(text, &self.base, respell)?;
        if !may_be_template(text) {
            return Some(new);
        }
        let new = self.policy.final_url(text, &self.base, Respell::Origin)?;
        let keeps_the_rest = text.ends_with(new.strip_prefix(self.policy.origin())?);
        (names_host(text.as_bytes()) && keeps_the_rest).then_some(new)
    }

    /// Writes a part that has changed. If only its scheme and host did, the path keeps its bytes.
    fn encode_address(&self, new: &str, old: &[u8], syntax: Syntax, out: &mut Vec<u8>) {
        let (origin, path) = new
            .split_at(new.strip_prefix(self.policy.origin()).map_or(0, |it| new.len() - it.len()));
        let old_path = memchr::memchr_iter(b'/', old).nth(2).map(|at| &old[at..]);
        out.extend(origin.as_bytes());
        match old_path.filter(|old| !origin.is_empty() && self.decode(old, syntax) == path) {
            Some(old) => out.extend(old),
            None => Self::encode(path, syntax, out),
        }
    }

    pub(super) fn decode<'a>(&self, raw: &'a [u8], syntax: Syntax) -> Cow<'a, str> {
        let text = self.charset.decode_without_bom_handling(raw).0;
        match syntax {
            _ if !raw.iter().any(|byte| matches!(byte, b'&' | b'\r' | 0)) => text,
            Syntax::Html => unescape(text, htmlize::Context::Attribute),
            Syntax::Xml => Link::unescape(&text).into(),
            Syntax::Plain => text,
        }
    }

    /// Escapes what could end the URL in any kind of attribute or in text.
    fn encode(text: &str, syntax: Syntax, out: &mut Vec<u8>) {
        for &byte in text.as_bytes() {
            match byte {
                b'&' if syntax != Syntax::Plain => out.extend(b"&amp;"),
                b'\'' if syntax != Syntax::Plain => out.extend(b"&#39;"),
                b'"' | b'<' | b'>' | ..=b' ' | 0x7f.. => {
                    out.extend(percent_encoding::percent_encode_byte(byte).as_bytes());
                }
                _ => out.push(byte),
            }
        }
    }

    fn parts<'a>(&self, raw: &'a [u8], syntax: Syntax) -> smallvec::SmallVec<[Part<'a>; 4]> {
        let mut parts = smallvec::SmallVec::new();
        let (mut mark, mut start, mut at) = (None::<(char, &[u8])>, 0, 0);
        while let Some(found) = memchr::memchr3(b'?', b'&', b'#', &raw[at..]) {
            at += found;
            let (letter, len) = self.character_at(&raw[at..], syntax);
            let separates = matches!(
                (mark.map(|it| it.0), letter),
                (None, '?' | '#') | (Some('?' | '&'), '&' | '#')
            );
            if separates {
                parts.push(Part { mark, raw: &raw[start..at] });
                (mark, start) = (Some((letter, &raw[at..at + len])), at + len);
            }
            at += len;
        }
        parts.push(Part { mark, raw: &raw[start..] });
        parts
    }

    /// The character that `raw` starts with, and its length, which is more for a reference.
    fn character_at(&self, raw: &[u8], syntax: Syntax) -> (char, usize) {
        let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'#';
        let len = 1 + raw[1..].iter().take_while(is_name).count();
        if raw[0] == b'&' && raw.get(len) == Some(&b';') {
            let decoded = self.decode(&raw[..=len], syntax);
            if let Ok(letter) = decoded.parse() {
                return (letter, len + 1);
            }
        }
        (char::from(raw[0]), 1)
    }
}

/// Whether a URL starts with `http://`, `https://` or `//`.
pub(super) fn names_host(url: &[u8]) -> bool {
    let starts_with =
        |start: &&[u8]| url.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    [&b"https://"[..], b"http://", b"//"].iter().any(starts_with)
}

/// Whether a URL has only ASCII, and nothing that is escaped or needs to be.
fn is_plain(url: &[u8]) -> bool {
    bytes::all_in(
        url,
        [b'('..=b';', b'?'..=b'Z', b'a'..=b'z', b'='..=b'=', b'_'..=b'_', b'#'..=b'#'],
    )
}

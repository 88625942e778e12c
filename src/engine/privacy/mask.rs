//! Masks secrets: parameters by their name or value, and path segments by their look.

use std::borrow::Cow;
use std::fmt;

use percent_encoding::percent_decode_str;

use super::token::tokens;

const MASK: &str = "***";
/// A parameter is secret if its name contains one of these.
const FRAGMENTS: &[&str] =
    &["token", "nonce", "secret", "passw", "email", "sess", "signature", "credential"];
/// A parameter is also secret if one of these is a word in its name, as in `auth_code` but not
/// `author`.
const WORDS: &[&str] = &[
    "auth",
    "authorization",
    "code",
    "hash",
    "hmac",
    "jwt",
    "login",
    "mail",
    "otp",
    "pass",
    "phone",
    "pin",
    "pwd",
    "sid",
    "sig",
    "ticket",
    "uid",
    "csrf",
    "xsrf",
];
/// How many URLs deep, each escaped inside the last, a secret is looked for.
const MAX_NESTING: u8 = 3;

/// Masks what looks secret in a URL, or in any text that quotes URLs.
pub(crate) fn mask(text: &str) -> Cow<'_, str> {
    let text = mask_nested(text, MAX_NESTING);
    mask_segments(&text).map_or(text, Cow::Owned)
}

/// Whether [`mask`] has hidden part of a URL, which may then stand for several.
pub(crate) fn is_masked(url: &str) -> bool {
    url.contains(MASK)
}

/// A URL with its secrets, kept only to tell it from others that look the same when masked.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Unmasked(String);

impl Unmasked {
    /// Masks a URL, and keeps the original if that hid anything.
    pub(crate) fn split(url: &str) -> (String, Option<Self>) {
        let masked = mask(url);
        let original = (masked != url).then(|| Self(url.to_owned()));
        (masked.into_owned(), original)
    }

    pub(crate) fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Unmasked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

/// `None` if no path segment has a token.
fn mask_segments(text: &str) -> Option<String> {
    let (mut out, mut copied) = (String::new(), 0);
    for slash in memchr::memchr_iter(b'/', text.as_bytes()) {
        // A content network's host name looks random, but is no secret.
        let before = text[..slash].strip_suffix('/');
        if before.is_some_and(|it| it.is_empty() || it.ends_with([':', '"', '\'', '=', ' '])) {
            continue;
        }
        let rest = &text[slash + 1..];
        let end = rest.bytes().position(|byte| matches!(byte, b'/' | b'?') || ends_value(byte));
        for token in tokens(&rest[..end.unwrap_or(rest.len())]) {
            out.extend([&text[copied..slash + 1 + token.start], MASK]);
            copied = slash + 1 + token.end;
        }
    }
    (copied > 0).then(|| out + &text[copied..])
}

fn mask_nested(text: &str, depth: u8) -> Cow<'_, str> {
    let mut out = String::new();
    let (mut copied, mut at) = (0, 0);
    // `;` also covers `&amp;` in quoted markup.
    while let Some(separator) =
        text[at..].bytes().position(|byte| matches!(byte, b'?' | b'&' | b';' | b'#'))
    {
        at += separator + 1;
        let rest = &text[at..];
        let name_end =
            rest.bytes().position(|byte| matches!(byte, b'=' | b'?' | b';') || ends_value(byte));
        let Some(name_end) = name_end.filter(|&end| rest[end..].starts_with('=')) else { continue };
        let value = &rest[name_end + 1..];
        let named_secret = is_secret_name(&rest[..name_end]);
        // A harmless value may hold further unescaped parameters, which the loop checks next.
        let end = value
            .bytes()
            .position(|byte| ends_value(byte) || (!named_secret && matches!(byte, b'?' | b';')));
        let value = &value[..end.unwrap_or(value.len())];
        at += name_end + 1;
        let is_token = || !is_campaign(&rest[..name_end]) && tokens(value).next().is_some();
        if !value.is_empty() && (named_secret || is_token() || holds_secret(value, depth)) {
            out.extend([&text[copied..at], MASK]);
            at += value.len();
            copied = at;
        }
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(out + &text[copied..]) }
}

fn ends_value(byte: u8) -> bool {
    matches!(byte, b'&' | b'#' | b'"' | b'<' | b'>' | b'`') || byte.is_ascii_whitespace()
}

fn is_secret_name(raw: &str) -> bool {
    if raw.len() < 3 {
        return false;
    }
    let name = percent_decode_str(raw).decode_utf8_lossy().to_ascii_lowercase();
    FRAGMENTS.iter().any(|fragment| name.contains(fragment))
        || name
            .split(|letter: char| !letter.is_ascii_alphabetic())
            .any(|word| word.ends_with("key") || WORDS.contains(&word))
}

/// Click ids look random, but open nothing, and owners look for them in their logs.
fn is_campaign(name: &str) -> bool {
    name.starts_with("utm_") || name.ends_with("clid") || name.ends_with("braid")
}

/// Whether a value is an email address, or an escaped URL with a secret of its own.
fn holds_secret(raw: &str, depth: u8) -> bool {
    if !raw.contains(['%', '@']) {
        return false;
    }
    let value = percent_decode_str(raw).decode_utf8_lossy();
    let is_address = value.split_once('@').is_some_and(|(user, domain)| {
        !user.is_empty() && domain.contains('.') && !value.contains('/')
    });
    is_address || (depth > 0 && matches!(mask_nested(&value, depth - 1), Cow::Owned(_)))
}

#[cfg(test)]
mod tests {
    use super::mask;

    #[test]
    fn secrets_are_masked() {
        for (text, masked) in [
            ("/r?action=rp&key=abc&login=bob", "/r?action=rp&key=***&login=***"),
            ("/?_wpnonce=1a&p=2#top", "/?_wpnonce=***&p=2#top"),
            ("/?X-Amz-Signature=f00&apiKey=k", "/?X-Amz-Signature=***&apiKey=***"),
            ("/?t%6Fken=a;b?c", "/?t%6Fken=***"),
            ("/#access_token=abc", "/#access_token=***"),
            ("/?order=wc_order_Ab3dEf6hIj9kL&uid=7", "/?order=***&uid=***"),
            ("/?t=7d1e90b4c2aa4f6e8b35&next=%2Fc%2F7d1e90b4c2aa4f6e8b35", "/?t=***&next=***"),
            (
                "see https://a.test/confirm/7d1e90b4c2aa4f6e8b35/?a",
                "see https://a.test/confirm/***/?a",
            ),
            ("/a//7d1e90b4c2aa4f6e8b35.pdf", "/a//***.pdf"),
            ("/?to=a%40b.test", "/?to=***"),
            ("/?next=%2Fo%3Fkey%3Dk&a=1", "/?next=***&a=1"),
            ("/?next=/o?sig=k", "/?next=/o?sig=***"),
            ("<img src=\"/p?id=4&amp;email=x\"> é", "<img src=\"/p?id=4&amp;email=***\"> é"),
        ] {
            assert_eq!(mask(text), masked);
        }
    }

    #[test]
    fn ordinary_parameters_stay() {
        for text in [
            "/?author=1&keyword=a&design=b",
            "/?key=&p=é",
            "/key=1",
            "/?u=%2Fa%3Fp%3D1",
            "?",
            "/?order=desc&gclid=Cj0KCQjw7Z2xBhD3ARIsAJq9",
            "https://d1a2b3c4e5f6g7h8.cloudfront.net/a-long-but-ordinary-slug-of-2024/",
        ] {
            assert_eq!(mask(text), text);
        }
    }
}

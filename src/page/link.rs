//! The `Link` header (RFC 8288).

use http::HeaderMap;
use http::header::LINK;

/// The targets of the links that declare this resource's canonical URL.
pub(super) fn canonicals(headers: &HeaderMap) -> Vec<String> {
    let mut found = Vec::new();
    for value in headers.get_all(LINK) {
        let mut rest = value.as_bytes();
        while let Some(open) = rest.iter().position(|&byte| byte == b'<') {
            let Some(len) = rest[open..].iter().position(|&byte| byte == b'>') else { break };
            let target = &rest[open + 1..open + len];
            rest = &rest[open + len + 1..];
            if is_canonical(&mut rest) {
                found.push(String::from_utf8_lossy(target).into_owned());
            }
        }
    }
    found
}

/// Takes one link's parameters from the front of `rest`.
fn is_canonical(rest: &mut &[u8]) -> bool {
    let (mut rel, mut has_anchor) = (None, false);
    while let Some((name, value)) = super::headers::next_parameter(rest) {
        if name.eq_ignore_ascii_case(b"rel") {
            rel.get_or_insert(value);
        }
        // An anchor makes the link speak of some other resource.
        has_anchor |= name.eq_ignore_ascii_case(b"anchor") && !value.is_empty();
    }
    let mut relations = rel.unwrap_or_default().split(u8::is_ascii_whitespace);
    !has_anchor && relations.any(|it| it.eq_ignore_ascii_case(b"canonical"))
}

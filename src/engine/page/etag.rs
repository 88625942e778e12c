//! Entity tags for edited pages.
//!
//! An edited page depends on the origin's bytes and on the policy, so its tag holds both: the
//! origin's validator, and then a mark with the policy's fingerprint. Taking the mark off gives
//! back what the origin sent, so canonry need not remember anything to answer a conditional
//! request.

use std::time::{Duration, UNIX_EPOCH};

use http::header::{ETAG, LAST_MODIFIED};
use http::{HeaderMap, HeaderValue};

use crate::engine::policy::Policy;

const MARK: &str = "-canonry";
/// The last second that an HTTP date can express.
const END_OF_9999: u64 = 253_402_300_799;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct EntityTag<'a> {
    weak: bool,
    /// Without the quotes.
    pub(super) opaque: &'a [u8],
}

/// The origin's own validator, recovered from a marked tag.
pub(super) enum Validator {
    Tag(Vec<u8>),
    Date(String),
}

impl<'a> EntityTag<'a> {
    /// The tags in a header value, up to the first thing that is not one.
    pub(super) fn list(value: &'a HeaderValue) -> impl Iterator<Item = Self> {
        let mut rest = value.as_bytes();
        std::iter::from_fn(move || {
            let start = rest.iter().position(|byte| !b", \t".contains(byte))?;
            let strong = rest[start..].strip_prefix(b"W/");
            let quoted = strong.unwrap_or(&rest[start..]).strip_prefix(b"\"")?;
            let len = quoted.iter().position(|&byte| byte == b'"')?;
            rest = &quoted[len + 1..];
            Some(Self { weak: strong.is_some(), opaque: &quoted[..len] })
        })
    }

    pub(super) fn of(headers: &'a HeaderMap) -> Option<Self> {
        Self::list(headers.get(ETAG)?).next()
    }

    /// Whether some policy, now or earlier, gave this tag to an edited page.
    pub(super) fn is_marked(self) -> bool {
        memchr::memmem::find(self.opaque, MARK.as_bytes()).is_some()
    }

    pub(super) fn to_header(self) -> Option<HeaderValue> {
        HeaderValue::from_bytes(&spell(self.weak, &[self.opaque])).ok()
    }

    /// What the origin sent, if the tag has this mark.
    pub(super) fn unmarked(self, mark: Mark) -> Option<Validator> {
        let (&kind, rest) = self.opaque.split_last()?;
        let original = rest.strip_suffix(mark.text().as_bytes())?;
        match kind {
            b's' | b'w' => Some(Validator::Tag(spell(kind == b'w', &[original]))),
            b'd' => {
                let seconds = str::from_utf8(original).ok()?.parse().ok();
                let time =
                    UNIX_EPOCH + Duration::from_secs(seconds.filter(|&it| it <= END_OF_9999)?);
                Some(Validator::Date(httpdate::fmt_http_date(time)))
            }
            _ => None,
        }
    }
}

/// Replaces the origin's validators with one marked tag. A date alone could not carry the mark, and
/// would let a 304 hide a change of policy.
pub(super) fn mark_validators(headers: &mut HeaderMap, mark: Mark) {
    let marked = |original: &[u8], kind: &[u8]| {
        HeaderValue::from_bytes(&spell(true, &[original, mark.text().as_bytes(), kind])).ok()
    };
    let tag = match EntityTag::of(headers) {
        Some(tag) => marked(tag.opaque, if tag.weak { b"w" } else { b"s" }),
        None => seconds(headers.get(LAST_MODIFIED))
            .and_then(|it| marked(it.to_string().as_bytes(), b"d")),
    };
    headers.remove(LAST_MODIFIED);
    match tag {
        Some(tag) => headers.insert(ETAG, tag),
        None => headers.remove(ETAG),
    };
}

/// An HTTP date, in seconds since 1970.
pub(super) fn seconds(date: Option<&HeaderValue>) -> Option<u64> {
    let time = httpdate::parse_http_date(date?.to_str().ok()?).ok()?;
    Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs())
}

/// Stands for everything that an edit depends on besides the origin's bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark(u64);

impl Mark {
    /// `circumstances` are the facts about a request that change the edit under one policy. The
    /// version counts too, since another release may edit the same page differently.
    pub(super) fn new(policy: &Policy, circumstances: [bool; 2]) -> Self {
        let mix = |hash: u64, byte: u8| hash.rotate_left(8) ^ u64::from(byte);
        let bytes = env!("CARGO_PKG_VERSION").bytes().chain(circumstances.map(u8::from));
        Self(bytes.fold(policy.fingerprint(), mix))
    }

    fn text(self) -> String {
        format!("{MARK}{:016x}", self.0)
    }
}

fn spell(weak: bool, opaque: &[&[u8]]) -> Vec<u8> {
    [if weak { &b"W/\""[..] } else { b"\"" }, &opaque.concat(), b"\""].concat()
}

//! Recognizes slips: values of `href` that a browser would resolve, but that no author meant as a
//! relative URL.

use crate::engine::markup::html::has_placeholder;
use crate::engine::url::address_of;

/// What a script or template prints for a variable that is not set.
const UNSET: [&str; 7] = ["undefined", "null", "None", "false", "NaN", "Array", "[object Object]"];
/// Endings that make a first segment with a dot a file, not a host.
const FILES: [&str; 10] = ["html", "htm", "php", "asp", "aspx", "jsp", "cgi", "pl", "cfm", "do"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slip {
    /// `{{ page.url }}` or `undefined`.
    Placeholder,
    /// `www.example.com/a/` on that site.
    OwnHostWithoutScheme,
    HostWithoutScheme,
    /// `https//example.com/`, a URL in stray quotes, or one URL pasted after another.
    Garbled,
}

pub(super) fn slip(href: &str, is_own_host: impl Fn(&str) -> bool) -> Option<Slip> {
    let href = href.trim_ascii();
    if has_placeholder(href) || UNSET.contains(&href) {
        return Some(Slip::Placeholder);
    }
    let address = address_of(href);
    let (first, rest) = address.split_once('/').unwrap_or((address, ""));
    if first.eq_ignore_ascii_case("https:") || first.eq_ignore_ascii_case("http:") {
        let (host, path) = rest.trim_start_matches('/').split_once('/')?;
        let inner = path.strip_prefix("https://").or(path.strip_prefix("http://"));
        let repeats_host = inner.and_then(|it| it.split('/').next()).is_some_and(&is_own_host);
        return (repeats_host || host.ends_with("http:") || host.ends_with("https:"))
            .then_some(Slip::Garbled);
    }
    let first = first.to_ascii_lowercase();
    let starts_with_letter = first.starts_with(|letter: char| letter.is_ascii_alphabetic());
    let lacks_colon = matches!(&*first, "http" | "https") && rest.starts_with('/');
    if lacks_colon || (first.ends_with(':') && !starts_with_letter) {
        return Some(Slip::Garbled);
    }
    let (name, ending) = first.rsplit_once('.')?;
    let is_domain = !name.is_empty()
        && ending.len() > 1
        && ending.bytes().all(|byte| byte.is_ascii_alphabetic())
        && !FILES.contains(&ending);
    if is_own_host(&first) {
        Some(Slip::OwnHostWithoutScheme)
    } else {
        let is_host = is_domain && (first.starts_with("www.") || address.contains('/'));
        is_host.then_some(Slip::HostWithoutScheme)
    }
}

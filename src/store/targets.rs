//! The rules about a canonical's target, which need to know how that URL answered.
//!
//! The store and the crawler both judge with this code, so they cannot disagree.

use url::Url;

use crate::finding::{Finding, PageReport, RuleId};
use crate::normalize::normalize_url;

/// The spelling under which a URL is looked up: normalized, and without its fragment.
pub(crate) fn key(url: &str) -> String {
    Url::parse(url).map_or_else(|_| url.to_owned(), |url| key_of(&url))
}

/// The key of where a `Location` sent for `url` leads.
pub(crate) fn location_key(url: &str, location: &str) -> String {
    let joined = Url::parse(url).and_then(|base| base.join(location));
    joined.map_or_else(|_| location.to_owned(), |url| key_of(&url))
}

pub(crate) fn key_of(url: &Url) -> String {
    let mut key = normalize_url(url);
    key.truncate(key.find('#').unwrap_or(key.len()));
    key
}

/// Whether a status says something about the URL, and not only about one client's request.
pub(crate) fn is_telling(status: u16) -> bool {
    status >= 200 && !matches!(status, 406 | 408 | 412 | 416 | 429 | 431)
}

/// Whether a status means that the URL works. A 304 stands for the 200 that the client has.
pub(crate) fn is_success(status: u16) -> bool {
    matches!(status, 200..300 | 304)
}

/// Whether a page was read far enough for the absence of a finding to mean something.
pub(crate) fn is_complete(report: &PageReport) -> bool {
    report.findings.iter().all(|it| it.rule != RuleId::PAGE_UNCHECKED)
}

/// What one URL was last seen to be. Its URLs are [`key`]s.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Seen {
    pub(crate) status: u16,
    pub(crate) location: Option<String>,
    /// The URL that it declares canonical, unless that is itself.
    pub(crate) canonical: Option<String>,
    pub(crate) noindex: bool,
}

/// The key of the other URL that the page with key `page` declares canonical.
pub(crate) fn target_of(page: &str, canonical: Option<&str>) -> Option<String> {
    canonical.map(key).filter(|target| target != page)
}

/// What is wrong with `page` naming `target` as its canonical, given how the target answered.
pub(crate) fn judge(page: &str, target: &str, seen: &Seen) -> Option<Finding> {
    let status = seen.status;
    let (rule, fault) = match (&seen.location, &seen.canonical) {
        _ if status >= 400 => (RuleId::CANONICAL_TARGET_BROKEN, format!("answers {status}")),
        (Some(location), _) => {
            (RuleId::CANONICAL_REDIRECTS, format!("redirects ({status}) to {location}"))
        }
        _ if !is_success(status) => return None,
        _ if seen.noindex => (RuleId::CANONICAL_TARGET_BROKEN, "is noindex".to_owned()),
        (_, Some(next)) if next == page => {
            (RuleId::CANONICAL_CHAIN, "names this page as its own canonical".to_owned())
        }
        (_, Some(next)) => (RuleId::CANONICAL_CHAIN, format!("names {next} as its own canonical")),
        _ => return None,
    };
    let mut finding = Finding::new(rule, format!("the canonical names {target}, which {fault}"));
    finding.culprit = Some(target.to_owned());
    Some(finding)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = "https://a.test/page";
    const TARGET: &str = "https://a.test/target";

    #[test]
    fn each_rule_fires_on_its_own_kind_of_target() {
        let status = |status| Seen { status, ..Seen::default() };
        let naming = |url: &str| Seen { canonical: Some(url.into()), ..status(200) };
        let broken = Some(RuleId::CANONICAL_TARGET_BROKEN);
        let cases = [
            ("healthy", status(200), None),
            ("not found", status(404), broken),
            ("failing", status(503), broken),
            ("noindex", Seen { noindex: true, ..naming("https://a.test/third") }, broken),
            ("a 300 that leads nowhere", status(300), None),
            (
                "redirect",
                Seen { location: Some(PAGE.into()), ..status(302) },
                Some(RuleId::CANONICAL_REDIRECTS),
            ),
            ("chain", naming("https://a.test/third"), Some(RuleId::CANONICAL_CHAIN)),
            ("circle", naming(PAGE), Some(RuleId::CANONICAL_CHAIN)),
        ];
        for (name, seen, rule) in cases {
            assert_eq!(judge(PAGE, TARGET, &seen).map(|it| it.rule), rule, "{name}");
        }
    }

    #[test]
    fn hex_case_and_fragments_do_not_make_another_target() {
        let page = key("https://a.test/ni%C3%B1o/");
        assert_eq!(target_of(&page, Some("https://A.test/ni%c3%b1o/#top")), None);
        assert_eq!(target_of(&page, Some(TARGET)).as_deref(), Some(TARGET));
    }
}

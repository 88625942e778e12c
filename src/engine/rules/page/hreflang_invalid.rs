//! An hreflang whose code Google does not accept, or whose code names two URLs.
//!
//! Google ignores such a link, so visitors may be shown the page in the wrong language.

use std::collections::HashMap;

use super::language;
use super::prelude::*;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::HREFLANG_INVALID,
    check,
    remedy: "Give each code once, as an ISO 639-1 language with an optional hyphen and ISO 3166-1 country: en, en-GB, es-ES.",
};

fn check(page: &Subject<'_>, _: &Plan) -> Option<Diagnosis> {
    let mut named = HashMap::new();
    page.hreflangs.iter().find_map(|link| {
        let code = link.code.trim_ascii();
        let fault = if !code.eq_ignore_ascii_case("x-default") && !language::is_code(code) {
            "is not a code that Google accepts".to_owned()
        } else {
            let url = link.target.as_ref()?.settled();
            let first = *named.entry(code.to_ascii_lowercase()).or_insert(url);
            let both = || format!("names both {} and {}", quote::value(first), quote::value(url));
            (first != url).then(both)?
        };
        let culprit = format!("hreflang=\"{}\"", quote::value(code));
        let span = link.entry.map(|entry| entry.span.clone());
        Some(
            Diagnosis { span, ..Diagnosis::new(RULE.id, format!("{culprit} {fault}")) }
                .blaming(culprit),
        )
    })
}

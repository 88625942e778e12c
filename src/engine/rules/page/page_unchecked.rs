//! A page that could not be read far enough. Without a finding, it would be taken for a clean page.

use super::prelude::*;
use super::subject::Unchecked;
use crate::engine::markup::html::Obstacle;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::PAGE_UNCHECKED,
    check,
    remedy: "Raise html.hold_bytes or html.hold_time, or serve the page in UTF-8 with gzip, br or zstd.",
};

fn check(page: &Subject<'_>, _: &Plan) -> Option<Diagnosis> {
    let cause = match page.unchecked.as_ref()? {
        Unchecked::Obstacle(Obstacle::TooLong(limit)) if page.document.body.is_some() => {
            format!("only its first {limit} bytes are read")
        }
        Unchecked::Obstacle(Obstacle::TooLong(limit)) => {
            format!("no <body> tag within the limit of {limit} bytes (html.hold_bytes)")
        }
        Unchecked::Obstacle(Obstacle::TooComplex) => {
            "its markup is over a limit on size or count".into()
        }
        Unchecked::Obstacle(Obstacle::Ambiguous) => {
            "broken SVG, MathML or table markup in a <template> leaves the head's end in doubt"
                .into()
        }
        Unchecked::Obstacle(Obstacle::Charset(charset)) => {
            format!("its charset, {}, is not compatible with ASCII", charset.name())
        }
        Unchecked::UnknownCoding => "its Content-Encoding is not one that can be read".into(),
        Unchecked::Undecodable(complaint) => complaint.clone(),
        Unchecked::HeldTooMuch => "no <body> tag within html.hold_bytes".into(),
        Unchecked::HeldTooLong => "no <body> tag within html.hold_time".into(),
    };
    Some(Diagnosis::new(RULE.id, format!("the page was not fully checked: {cause}")).blaming(cause))
}

//! A sitemap that is not well-formed XML. A search engine stops reading at the fault.
//!
//! The usual cause is a PHP warning, or a blank line in a PHP file, printed before the XML.

use super::names::OwnNames;
use super::php::PhpMessage;
use super::quote;
use crate::engine::finding::{Finding, RuleId, Severity};
use crate::engine::markup::xml::{Fault, Flaw, Reader};
use crate::engine::rules::rule::Rule;

pub(crate) const RULE: Rule<fn(&Reader) -> Option<Finding>> = Rule {
    id: RuleId::SITEMAP_INVALID,
    check,
    remedy: "Mend the code that prints the stray output or the broken XML, and turn off display_errors and WP_DEBUG_DISPLAY.",
};

/// `reader` has read a file that is meant as a sitemap, as far as it could.
fn check(reader: &Reader) -> Option<Finding> {
    let Fault { flaw, line } = reader.outline.fault.as_ref()?;
    let (mut severity, mut blame) = (RULE.id.severity(), None);
    let (what, culprit) = match flaw {
        Flaw::Stray(output) => {
            let output = String::from_utf8_lossy(output);
            match PhpMessage::starting(&output) {
                Some(message) => {
                    blame = message.blame();
                    (
                        format!("the PHP message \"{message}\""),
                        message.signature(&OwnNames::default()),
                    )
                }
                // With neither a root nor a PHP message, it is some other file.
                None if reader.outline.format.is_none() => return None,
                None => {
                    let (quoted, signature) = quote::stray_text(&output, &OwnNames::default());
                    (format!("the stray output \"{quoted}\""), signature)
                }
            }
        }
        _ if reader.outline.format.is_none() => return None,
        Flaw::LeadingSpace => {
            // Google reads on, though XML forbids it and browsers show an error.
            severity = Severity::Low;
            let what = "whitespace before the XML declaration";
            (what.to_owned(), what.to_owned())
        }
        Flaw::Ampersand(text) => {
            let text = String::from_utf8_lossy(text);
            (format!("\"{text}\", whose & is not written as &amp;"), "an unescaped &".to_owned())
        }
        Flaw::Broken(cause) => {
            (format!("an error: {}", quote::value(cause)), "broken XML".to_owned())
        }
    };
    let message = format!("the sitemap is not well-formed: line {line} has {what}");
    Some(Finding { severity, blame, culprit: Some(culprit), ..Finding::new(RULE.id, message) })
}

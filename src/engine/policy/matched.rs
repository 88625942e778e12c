//! The rules that match a request are found once, and travel with it through the layers.

use http::{Extensions, Uri};

use super::compiled::Policy;
use super::rules::{Matches, Settings};

/// A request extension. A layer with another policy, or one that sees a rewritten URI, ignores it.
#[derive(Clone, Debug)]
pub(crate) struct Matched {
    fingerprint: u64,
    uri: Uri,
    rules: Matches,
}

impl Policy {
    pub(crate) fn matched(&self, uri: &Uri, rules: &Matches) -> Matched {
        Matched { fingerprint: self.fingerprint(), uri: uri.clone(), rules: rules.clone() }
    }

    /// The settings for a request.
    pub(crate) fn settings_for(&self, uri: &Uri, extensions: &Extensions) -> Settings<'_> {
        match extensions.get::<Matched>() {
            Some(it) if it.fingerprint == self.fingerprint() && it.uri == *uri => {
                self.0.rules.settings(&it.rules)
            }
            _ => self.settings(uri.path(), uri.query()),
        }
    }
}

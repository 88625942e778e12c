//! What a page can be recognized by, apart from its URL.

use std::borrow::Cow;

use super::printable;
use super::subject::Subject;
use crate::engine::identity::Identity;
use crate::engine::markup::html::{Hint, Kind};

/// A title is cut to this many words before it is made printable, which shortens it further.
const MAX_WORDS: usize = 200;

impl Subject<'_> {
    /// The text of the first `<title>`, unless that is empty.
    pub(crate) fn title(&self) -> Option<String> {
        let entry = self.document.entries().iter().find(|it| it.kind == Kind::Title)?;
        let text = self.document.value(entry);
        let words: Vec<_> = text.split_ascii_whitespace().take(MAX_WORDS).collect();
        (!words.is_empty()).then(|| printable::value(&words.join(" ")))
    }

    /// The `Link` headers come first. The head has the same links, which matters behind a page cache
    /// that drops headers.
    pub(crate) fn identity(&self) -> Option<Identity> {
        let (headers, document) = (&self.context.links, self.document);
        let href = |hint: &Hint| document.attribute_text(hint.value.clone());
        let alternates = headers.other_alternates.iter().map(Cow::from);
        let shortlinks = headers.shortlink.iter().map(Cow::from);
        Identity::of(
            alternates.chain(document.json_alternates.iter().map(href)),
            shortlinks.chain(document.shortlink.iter().map(href)),
        )
    }
}

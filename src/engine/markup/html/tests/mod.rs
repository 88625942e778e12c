pub(crate) mod documents;
pub(crate) mod oracle;
mod properties;
#[cfg(feature = "cli")]
mod references;
mod tables;

use super::facts::Facts;
use super::{Scope, Tracker};

const PROXY: Scope = Scope::Head { limit: 1 << 20 };

/// Feeds `html` in chunks whose sizes go round `sizes`.
fn feed(mut tracker: Tracker, html: &[u8], sizes: &[usize]) -> Tracker {
    documents::chunks(html, sizes).for_each(|chunk| tracker.push(chunk));
    tracker.finish();
    tracker
}

fn read(html: impl AsRef<[u8]>) -> Tracker {
    feed(Tracker::new(Scope::Everything, None), html.as_ref(), &[usize::MAX])
}

fn facts(tracker: &Tracker) -> Facts {
    (*tracker.document()).clone()
}

/// The kind, value and placement of each metadata element.
fn metadata(tracker: &Tracker) -> Vec<oracle::Metadata> {
    let document = tracker.document();
    document
        .entries()
        .iter()
        .map(|it| (it.kind.name(), document.value(it).into_owned(), it.in_head))
        .collect()
}

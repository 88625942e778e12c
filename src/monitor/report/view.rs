//! What differs between the dashboard and the file, for the markup that they share.

use super::text::ago;
use crate::monitor::store::Timestamp;

#[derive(Clone, Copy)]
pub(crate) struct View {
    pub(crate) now: Timestamp,
    /// The dashboard links to its other screens and tells times by their age. A file is read later,
    /// so it gives dates.
    pub(crate) is_live: bool,
}

impl View {
    pub(crate) fn when(&self, at: &Timestamp) -> String {
        if self.is_live { ago(self.now.since(*at)) } else { at.minute() }
    }
}

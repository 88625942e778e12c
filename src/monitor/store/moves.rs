//! What requests and the writer tell each other about moved pages.

use std::collections::{HashMap, HashSet};

use super::batch::clip;
use super::timestamp::Timestamp;
use crate::engine::finding::PageReport;
use crate::engine::identity::Identity;
use crate::engine::matching::Fingerprint;

pub(super) const MAX_TITLE_BYTES: usize = 256;

/// What a page is recognized by, apart from its URL.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Likeness {
    pub(crate) title: Option<String>,
    pub(crate) identity: Option<Identity>,
    /// Empty if it was not taken.
    pub(crate) text: Fingerprint,
}

impl Likeness {
    pub(crate) fn of(report: PageReport) -> Self {
        Self {
            title: report.title.map(|it| clip(&it, MAX_TITLE_BYTES).to_owned()),
            identity: report.identity,
            text: Fingerprint::from_bytes(&report.text_fingerprint.unwrap_or_default()),
        }
    }
}

/// Where a page is now.
#[derive(Clone, Debug)]
pub(crate) struct Whereabouts {
    pub(crate) url: String,
    /// `identity` or `content`.
    pub(crate) why: &'static str,
    pub(crate) likeness: Likeness,
}

/// Something that was found out about the page that was at a URL.
pub(crate) enum MoveNews {
    Moved {
        site: String,
        /// When it was last seen sound at the old URL.
        sound_at: Timestamp,
        to: Whereabouts,
    },
    /// It has been edited at its new URL.
    Edited(Likeness),
    /// It is no longer at its new URL either.
    Vanished,
    Refused(bool),
}

/// What waits for the writer, by the key of the old URL.
#[derive(Default)]
pub(super) struct MoveBatch {
    pub(super) news: Vec<(String, MoveNews)>,
    pub(super) hits: HashMap<String, i64>,
}

impl MoveBatch {
    pub(super) fn is_empty(&self) -> bool {
        self.news.is_empty() && self.hits.is_empty()
    }
}

/// What one write has found out.
#[derive(Default)]
pub(super) struct NewlyKnown {
    pub(super) keys: Vec<String>,
    /// The site and URL of each lost page that one of the new pages resembles.
    pub(super) leads: Vec<(String, String)>,
}

#[derive(Default)]
pub(super) struct MoveExchange {
    /// The hashed keys of the URLs that may have moved. `None` until the database has been read.
    pub(super) remembered: Option<HashSet<u64>>,
    pub(super) added: usize,
    /// Those refused since the start, so that no answer from before a refusal is used again.
    pub(super) refused: HashSet<u64>,
    pub(super) waiting: MoveBatch,
    pub(super) leads: Vec<(String, String)>,
}

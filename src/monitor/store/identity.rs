//! Keeps URLs apart that would look alike once they are masked or cut short.
//!
//! If two pages shared a row, a visit to the sound one would resolve the other's findings.

use std::borrow::Cow;
use std::fs;
use std::io;
use std::path::Path;

use aws_lc_rs::{digest, hmac, rand};

use super::database;
use crate::config::save_secret;
use crate::engine::privacy::mask;
use crate::engine::url::key;

/// Longer URLs are stored cut short.
pub(super) const MAX_URL_BYTES: usize = 2048;
/// The room that a shortened URL keeps for its mark and checksum, and for a mask that is longer
/// than what it hides.
const CHECKSUM_BYTES: usize = 32;
const SECRET_BYTES: usize = 32;

/// A URL that fits the store. One that is too long is cut, and ends in `***&` and a checksum of the
/// whole. Like any masked URL, it is then never asked for.
pub(super) fn shorten(url: &str) -> Cow<'_, str> {
    if url.len() <= MAX_URL_BYTES {
        return url.into();
    }
    let whole = key(url);
    let checksum = number(digest::digest(&digest::SHA256, whole.as_bytes()).as_ref());
    let start = mask(&whole[..whole.floor_char_boundary(MAX_URL_BYTES - CHECKSUM_BYTES)]);
    // The checksum is decimal, because a hexadecimal one would be masked as a token.
    format!("{}***&{checksum}", start.trim_end_matches('*')).into()
}

/// What is equal for a URL and for the `page` of its findings, once they are read from the store.
pub(crate) fn shown_key(url: &str) -> String {
    key(&mask(&shorten(url)))
}

/// The key of a URL's row. `tag` is given for a masked URL.
pub(super) fn row_key(url: &str, tag: Option<u64>) -> String {
    tag.map_or_else(|| key(url), |tag| format!("{}#{tag}", key(url)))
}

/// Gives each masked URL a tag that depends on what the mask hides.
///
/// A short secret, such as a PIN, could be guessed from a plain hash. So the tag is an HMAC, and
/// its key is kept in a file of its own, which a copy of the database does not include.
pub(super) struct Tagger(hmac::Key);

impl Tagger {
    /// Reads the key beside a database, or makes it.
    pub(super) fn of(database: &Path) -> Self {
        let path = database::beside(database, "-key");
        let mut fresh = [0; SECRET_BYTES];
        let filled = rand::fill(&mut fresh).map_err(io::Error::other);
        let secret = filled.and_then(|()| read_or_create(&path, &fresh)).unwrap_or_else(|error| {
            let path = path.display();
            tracing::warn!(%path, "masked URLs will not be recognized after a restart: {error}");
            fresh.to_vec()
        });
        Self(hmac::Key::new(hmac::HMAC_SHA256, &secret))
    }

    pub(super) fn tag(&self, unmasked: &str) -> u64 {
        number(hmac::sign(&self.0, key(unmasked).as_bytes()).as_ref())
    }
}

impl Default for Tagger {
    /// For a store that holds no masked URL.
    fn default() -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, &[]))
    }
}

fn read_or_create(path: &Path, fresh: &[u8]) -> io::Result<Vec<u8>> {
    if let Some(folder) = path.parent().filter(|_| !path.exists()) {
        fs::create_dir_all(folder)?;
        // Another process may have been first, and then its key is read below.
        save_secret(path, fresh)
            .or_else(|cause| if path.exists() { Ok(()) } else { Err(cause) })?;
    }
    fs::read(path)
}

fn number(hash: &[u8]) -> u64 {
    hash.first_chunk().map_or(0, |start| u64::from_be_bytes(*start))
}

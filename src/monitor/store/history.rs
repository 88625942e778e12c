//! A page's last changes, and the compact form in which they are stored.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_CHANGES: usize = 20;
/// Older changes go early if 20 do not fit, so that a page stays under 2 KB on disk.
const MAX_BYTES: usize = 900;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Field {
    Status,
    Canonical,
    Indexable,
    Title,
}

/// When it changed, in milliseconds since 1970; what changed; the old value; the new value.
pub(super) type Entry = (u64, Field, Value, Value);

/// The oldest change comes first. A page's titles and URLs resemble each other, so they deflate well.
#[derive(Default)]
pub(super) struct History(pub(super) Vec<Entry>);

impl History {
    /// The bytes to store, which leave out the changes that are too old.
    pub(super) fn pack(&self) -> io::Result<Vec<u8>> {
        let mut kept = &self.0[self.0.len().saturating_sub(MAX_CHANGES)..];
        loop {
            let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(&serde_json::to_vec(kept)?)?;
            let bytes = encoder.finish()?;
            if bytes.len() <= MAX_BYTES || kept.len() <= 1 {
                return Ok(bytes);
            }
            kept = &kept[1..];
        }
    }
}

impl FromSql for History {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let mut json = Vec::new();
        DeflateDecoder::new(value.as_blob()?)
            .read_to_end(&mut json)
            .map_err(FromSqlError::other)?;
        serde_json::from_slice(&json).map(Self).map_err(FromSqlError::other)
    }
}

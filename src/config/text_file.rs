//! Reads a small text file, such as a policy, a certificate or a token.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::engine::input;

pub(crate) fn read(path: &Path) -> io::Result<String> {
    read_up_to(path, 4 << 20, "it is larger than 4 MiB")
}

pub(super) fn read_up_to(path: &Path, limit: usize, too_large: &str) -> io::Result<String> {
    let text = input::decode(&bytes_up_to(File::open(path)?, limit, too_large)?);
    input::check(&text).map(|()| text).map_err(io::Error::other)
}

/// All of `source`. Past `limit` bytes, it fails with the message `too_large`.
pub(crate) fn bytes_up_to(source: impl Read, limit: usize, too_large: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if length > limit { Err(io::Error::other(too_large)) } else { Ok(bytes) }
}

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

//! Small text files, however an editor saved them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

const MAX_BYTES: u64 = 4 << 20;

pub(super) fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than 4 MiB"));
    }
    Ok(decode(&bytes))
}

/// UTF-8 or UTF-16, with any line ending. Bytes that do not decode become U+FFFD, which is harmless
/// in a comment.
pub(crate) fn decode(bytes: &[u8]) -> String {
    // `decode` lets a byte order mark overrule this guess.
    let guess = match bytes[..] {
        [0, 1..=255, ..] => UTF_16BE,
        [1..=255, 0, ..] => UTF_16LE,
        _ => UTF_8,
    };
    let text = guess.decode(bytes).0;
    text.trim_start_matches('\u{FEFF}')
        .trim_end_matches('\u{1A}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

/// The number of the first line that lost a character outside a comment.
pub(super) fn garbled_line(text: &str) -> Option<usize> {
    let is_garbled =
        |line: &str| line.split('#').next().is_some_and(|code| code.contains('\u{FFFD}'));
    text.lines().position(is_garbled).map(|index| index + 1)
}

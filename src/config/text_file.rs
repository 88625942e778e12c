//! Reads a small text file, such as a policy, a certificate or a token.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::engine::input;

const MAX_BYTES: u64 = 4 << 20;

pub(crate) fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than 4 MiB"));
    }
    let text = input::decode(&bytes);
    input::check(&text).map(|()| text).map_err(io::Error::other)
}

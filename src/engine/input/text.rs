//! Bytes become text here: UTF-8, unless a byte order mark says UTF-16. Nothing is guessed.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Yields UTF-8 without the byte order mark. Bytes that do not decode become U+FFFD.
pub(crate) fn utf8(source: impl Read) -> impl Read {
    let mut builder = DecodeReaderBytesBuilder::new();
    builder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(source)
}

/// The whole text, with `\n` for every kind of line ending.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    text.trim_end_matches('\u{1A}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Tells why decoded bytes are no text, and what to do about it.
pub(crate) fn check(text: &str) -> Result<(), &'static str> {
    if text.starts_with("PK\x03\x04") {
        Err("it is a spreadsheet or ZIP archive, not text; save it as CSV")
    } else if text.contains('\0') {
        Err("it is binary, or UTF-16 without a byte order mark; save it as UTF-8")
    } else {
        Ok(())
    }
}

/// Turns every kind of line ending into `\n` as the text streams.
pub(crate) struct LineFeeds<R> {
    text: R,
    after_return: bool,
    pub(super) has_ended: bool,
}

impl<R> LineFeeds<R> {
    pub(crate) fn new(text: R) -> Self {
        Self { text, after_return: false, has_ended: false }
    }
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (count, mut kept) = (self.text.read(buffer)?, 0);
            self.has_ended = count == 0;
            if !self.after_return && !buffer[..count].contains(&b'\r') {
                return Ok(count);
            }
            for at in 0..count {
                let byte = buffer[at];
                if !(std::mem::replace(&mut self.after_return, byte == b'\r') && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
            }
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_is_cut_inside_a_letter_keeps_the_rest() {
        for length in [1, 100, 8191] {
            let start = "a".repeat(length);
            let bytes = [start.as_bytes(), &"я".as_bytes()[..1]].concat();
            assert_eq!(decode(&bytes), start + "\u{FFFD}");
        }
    }
}

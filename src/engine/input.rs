//! Bytes become text here: UTF-8, unless a byte order mark says UTF-16. Nothing is guessed.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Yields UTF-8 without the byte order mark. Bytes that do not decode become U+FFFD.
pub(crate) fn utf8(source: impl Read) -> impl Read {
    let mut builder = DecodeReaderBytesBuilder::new();
    builder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(source)
}

/// The whole text, with `\n` for every kind of line ending.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    // Reading from memory cannot fail.
    let _ = utf8(bytes).read_to_string(&mut text);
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

/// A table's cell without the space around it, or the quotes that a space before them hid from the CSV reader.
pub(crate) fn cell(text: &str) -> &str {
    let is_blank =
        |it: char| it.is_whitespace() || matches!(it, '\u{FEFF}' | '\u{200B}' | '\u{1A}');
    let text = text.trim_matches(is_blank);
    let unquoted = ['"', '\''].into_iter().find_map(|it| text.strip_prefix(it)?.strip_suffix(it));
    unquoted.map_or(text, str::trim)
}

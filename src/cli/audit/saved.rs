//! A page as it was saved, in whatever charset.

use std::io::{self, Read};

use anyhow::ensure;
use encoding_rs::{Encoding, ISO_2022_JP, UTF_8, UTF_16BE, UTF_16LE};

use crate::config::text_file::bytes_up_to;
use crate::engine::markup::html::{Scope, Tracker};
use crate::engine::markup::splice::{Edit, Splice};

const MAX_FILE: usize = 64 << 20;
/// The charsets in which markup is not ASCII.
const CONVERTED: [&Encoding; 3] = [UTF_16LE, UTF_16BE, ISO_2022_JP];

pub(crate) struct Saved {
    bytes: Vec<u8>,
    converted: Option<Converted>,
}

struct Converted {
    charset: &'static Encoding,
    /// The length of the file's own byte order mark.
    mark: usize,
    text: String,
}

impl Saved {
    pub(crate) fn read(source: impl Read) -> io::Result<Self> {
        let bytes = bytes_up_to(source, MAX_FILE, "it is larger than 64 MiB")?;
        let refuse = |cause| Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        match bytes[..] {
            [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [b'P', b'K', 3, 4, ..] => {
                return refuse("it is compressed; unpack it first");
            }
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
                return refuse("it is UTF-32, which browsers do not read; save it as UTF-8");
            }
            [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..] => {
                return refuse(
                    "it is binary, or UTF-16 without a byte order mark; save it as UTF-8",
                );
            }
            _ => {}
        }
        let declared = Encoding::for_bom(&bytes).or_else(|| Some((declared_charset(&bytes)?, 0)));
        let Some((charset, mark)) = declared.filter(|(it, _)| CONVERTED.contains(it)) else {
            return Ok(Self { bytes, converted: None });
        };
        let text = charset.decode_without_bom_handling(&bytes[mark..]).0.into_owned();
        // The HTML reader strips one byte order mark. Adding one keeps a second mark in the file
        // visible as the stray character that it is.
        let text = format!("\u{feff}{text}");
        Ok(Self { bytes, converted: Some(Converted { charset, mark, text }) })
    }

    /// The page in a charset that is compatible with ASCII.
    pub(crate) fn markup(&self) -> &[u8] {
        self.converted.as_ref().map_or(&self.bytes, |it| it.text.as_bytes())
    }

    /// The charset of [`markup`](Self::markup), if the page's own tag no longer tells.
    pub(crate) fn charset(&self) -> Option<&'static Encoding> {
        self.converted.as_ref().map(|_| UTF_8)
    }

    /// Where an offset of [`markup`](Self::markup) is in the file.
    pub(super) fn offset_in_file(&self, offset: usize) -> usize {
        let Some(converted) = &self.converted else { return offset };
        let before = converted.text.get('\u{feff}'.len_utf8()..offset).unwrap_or_default();
        converted.mark + converted.encode(before).len()
    }

    /// The file with edits to [`markup`](Self::markup) applied, still in its own charset.
    pub(super) fn edited(&self, mut edits: Vec<Edit>) -> anyhow::Result<Vec<u8>> {
        if let Some(converted) = &self.converted {
            ensure!(
                edits.is_empty() || converted.charset != ISO_2022_JP,
                "--fix cannot edit a file in ISO-2022-JP; save it as UTF-8"
            );
            for Edit { range, bytes } in &mut edits {
                *range = self.offset_in_file(range.start)..self.offset_in_file(range.end);
                *bytes = converted.encode(&String::from_utf8_lossy(bytes)).into();
            }
        }
        Ok(Splice::apply(edits, &self.bytes))
    }
}

impl Converted {
    fn encode(&self, text: &str) -> Vec<u8> {
        match self.charset {
            it if it == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            it if it == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            it => it.encode(text).0.into_owned(),
        }
    }
}

/// The charset that a `<meta>` tag names, within the first 1,024 bytes that browsers search.
fn declared_charset(bytes: &[u8]) -> Option<&'static Encoding> {
    let mut tracker = Tracker::new(Scope::Head { limit: 1024 }, None);
    tracker.push(&bytes[..bytes.len().min(1024)]);
    tracker.document().charset.map(|(charset, _)| charset)
}

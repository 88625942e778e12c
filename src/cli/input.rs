//! Reads URLs from the arguments or from stdin, one line at a time.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, StdoutLock, Write};
use std::path::Path;

use encoding_rs::{Decoder, DecoderResult, UTF_8};

use super::exit::{self, Exit};
use crate::engine::input::{self, LineFeeds};

/// Far above the longest URL that a server takes.
const MAX_LINE: usize = 1 << 20;
const BUFFER: usize = 64 << 10;

pub(super) type Output = BufWriter<StdoutLock<'static>>;
/// A trimmed line, or why it cannot be read.
pub(super) type Line<'a> = Result<&'a str, &'static str>;

/// Yields UTF-8 as [`input::utf8`] does, but with the byte 0xFF for what does not decode. So a
/// line with invalid bytes can be told from one that really holds U+FFFD.
struct Decoded<R> {
    source: R,
    /// Gone at the end of the input.
    decoder: Option<Decoder>,
}

impl<R: BufRead> Read for Decoded<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let (room, mut written) = (out.len().saturating_sub(1), 0);
        while let Some(decoder) = self.decoder.as_mut().filter(|_| written == 0) {
            let bytes = self.source.fill_buf()?;
            let is_last = bytes.is_empty();
            let (result, read, len) =
                decoder.decode_to_utf8_without_replacement(bytes, &mut out[..room], is_last);
            self.source.consume(read);
            written = len;
            match result {
                DecoderResult::Malformed(..) => (out[len], written) = (0xFF, len + 1),
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                DecoderResult::InputEmpty => {}
                DecoderResult::OutputFull => break,
            }
        }
        Ok(written)
    }
}

fn text(line: &[u8]) -> Line<'_> {
    if line.len() > MAX_LINE {
        return Err("the line is longer than 1 MiB");
    }
    let line = str::from_utf8(line).or(Err("the line is not UTF-8; save the list as UTF-8"))?;
    input::check(line)?;
    // Files that were joined have a byte order mark wherever one of them starts.
    Ok(line.trim_matches(|letter: char| {
        letter.is_whitespace() || matches!(letter, '\u{FEFF}' | '\u{1A}')
    }))
}

/// Calls `handle` with each argument, or else with each line of stdin. If `handle` returns a fault,
/// that is printed on stderr with the line's number.
pub(super) fn each_url(
    arguments: &[OsString],
    mut handle: impl FnMut(Line<'_>, &mut Output) -> io::Result<Option<String>>,
) -> anyhow::Result<Exit> {
    let mut out = BufWriter::with_capacity(BUFFER, io::stdout().lock());
    let (mut exit, mut number) = (Exit::Clean, 0_u64);
    let mut step = |line: Line<'_>, out: &mut Output| {
        number += 1;
        if let Some(cause) = handle(line, out)? {
            exit = Exit::Findings;
            exit::tell(format_args!("line {number}: {cause}"));
        }
        io::Result::Ok(())
    };
    if arguments.is_empty() || arguments == ["-"] {
        let stdin = Decoded { source: io::stdin().lock(), decoder: Some(UTF_8.new_decoder()) };
        let (mut reader, mut line) =
            (BufReader::with_capacity(BUFFER, LineFeeds::new(stdin)), Vec::new());
        while reader.by_ref().take(MAX_LINE as u64 + 1).read_until(b'\n', &mut line)? > 0 {
            if line.pop_if(|last| *last == b'\n').is_none() && line.len() > MAX_LINE {
                reader.skip_until(b'\n')?;
            }
            step(text(&line), &mut out)?;
            line.clear();
            // The next line may have to be waited for.
            if reader.buffer().is_empty() {
                out.flush()?;
            }
        }
    } else {
        for argument in arguments {
            step(text(argument.as_encoded_bytes()), &mut out)?;
        }
    }
    out.flush()?;
    Ok(exit)
}

/// A file, or standard input for `-`.
pub(super) fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

//! Tells a map that was saved whole from one that was emptied or is still being written.
//!
//! A file that is cut off is usually still a valid map, so only a comparison with the version that
//! is running can show it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::stamp::Stamp;
use crate::engine::input;

/// How long a file that looks unfinished must stay unchanged before it is read.
const QUIET_TIME: Duration = Duration::from_secs(2);
/// A smaller file is written in one step, so no reader sees a part of it.
const ONE_WRITE: u64 = 4096;

pub(super) const STILL_WRITTEN: &str = "it is still being written";

/// What a map's file looked like when it was read.
#[derive(Clone, Debug)]
pub(crate) struct MapVersion {
    stamp: Stamp,
    modified: SystemTime,
    /// A checksum of each line that is not blank.
    lines: Arc<[u32]>,
    ends_with_line_break: bool,
}

impl MapVersion {
    pub(super) fn read(path: &Path) -> io::Result<Self> {
        let file = fs::metadata(path)?;
        let (stamp, modified) = (Stamp::new(&file), file.modified()?);
        let mut text = BufReader::new(input::utf8(File::open(path)?));
        let (mut line, mut lines, mut ends_with_line_break) = (Vec::new(), Vec::new(), true);
        while text.read_until(b'\n', &mut line)? > 0 {
            if !line.trim_ascii().is_empty() {
                lines.push(crc32fast::hash(line.trim_ascii()));
                ends_with_line_break = matches!(line.last(), Some(b'\n' | b'\r'));
            }
            line.clear();
        }
        Ok(Self { stamp, modified, lines: lines.into(), ends_with_line_break })
    }

    /// Reads the version that is to replace this one. If it looks unfinished, its writer gets until
    /// `deadline` to finish it. The error says why the file must not be used.
    pub(super) fn successor(&self, path: &Path, deadline: Instant) -> io::Result<Self> {
        let new = loop {
            let new = Self::read(path)?;
            let age = new.modified.elapsed().unwrap_or_default();
            if !new.may_be_unfinished(self) || age >= QUIET_TIME {
                break new;
            } else if Instant::now() >= deadline {
                return Err(io::Error::other(STILL_WRITTEN));
            }
            std::thread::sleep(QUIET_TIME - age);
            if new.is_current(path) {
                break new;
            }
        };
        new.damage(self).map_or(Ok(new.clone()), |cause| Err(io::Error::other(cause)))
    }

    /// Whether the file has not changed since this version was read.
    pub(super) fn is_current(&self, path: &Path) -> bool {
        Stamp::of(path).is_ok_and(|stamp| stamp == Some(self.stamp))
    }

    fn may_be_unfinished(&self, running: &Self) -> bool {
        let stops_in_a_line = !self.ends_with_line_break && self.stamp.bytes >= ONE_WRITE;
        self.lines.len() < running.lines.len() || (stops_in_a_line && self.lines != running.lines)
    }

    fn damage(&self, running: &Self) -> Option<&'static str> {
        let Some((last, earlier)) = self.lines.split_last() else {
            let cause = "it is empty; to remove every row, leave the header `from,to` in it";
            return (!running.lines.is_empty()).then_some(cause);
        };
        let has_stopped_early = !self.ends_with_line_break
            && self.lines.len() < running.lines.len()
            && !running.lines.contains(last);
        let starts_alike = !earlier.is_empty() && running.lines.starts_with(earlier);
        let lost_its_ending = running.ends_with_line_break && self.stamp.bytes >= ONE_WRITE;
        (has_stopped_early && (starts_alike || lost_its_ending)).then_some(
            "it has lost rows and stops in the middle of a line; if it is whole, end it with a line break",
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> MapVersion {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        MapVersion::read(file.path()).unwrap()
    }

    #[test]
    fn only_an_emptied_or_cut_off_file_is_damaged() {
        let rows = |to: &str| String::from_iter((0..900).map(|n| format!("/old-{n},/{to}/{n}/\n")));
        let (large, small) = (rows("a"), "from,to\n/a,/one\n/b,/two\n/c,/three\n");
        let cases = [
            ("emptied", small, "", true),
            ("only a byte order mark and blank lines", small, "\u{FEFF}\r\n \n", true),
            ("it was empty before", "", "", false),
            ("a header alone", small, "from,to", false),
            ("cut in a target", small, "from,to\n/a,/one\n/b,/tw", true),
            ("cut, and it had no last line break", small.trim(), "from,to\n/a,/o", true),
            ("the last rows were deleted", small, "from,to\n/a,/one", false),
            ("a small map was replaced", small, "/x,/y", false),
            ("the last row was changed", small, "from,to\n/a,/one\n/b,/two\n/c,/th", false),
            ("a changed large map is cut", &large, &rows("b")[..5001], true),
            ("a changed large map is whole", &large, rows("b").trim_end().to_owned().leak(), false),
        ];
        for (name, running, new, is_damaged) in cases {
            assert_eq!(version(new).damage(&version(running)).is_some(), is_damaged, "{name}");
        }
    }
}

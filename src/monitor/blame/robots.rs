//! Finds who put a `Disallow` line into the robots.txt that WordPress makes.

use super::marks::{Traced, is_wordpress, probably};
use crate::engine::finding::Blame;
use crate::engine::markup::robots::{Key, record};
use crate::engine::rules::ROBOTS_TXT;

impl Traced {
    /// `culprit` is the line. If it is only the file's name, the line is the one that forbids `/`.
    pub(super) fn robots_line(&self, culprit: &str) -> Option<Blame> {
        let path = if culprit == ROBOTS_TXT { b"/" } else { forbidden(culprit.as_bytes())? };
        let (mut offsets, mut offset) = (Vec::new(), 0);
        for line in self.page.split_inclusive(|byte| b"\r\n".contains(byte)) {
            offsets.extend((forbidden(line) == Some(path)).then_some(offset));
            offset += line.len();
        }
        let printer = self.printed(*offsets.first()?).filter(|it| !is_wordpress(it));
        let note = self.marks_of("robots").find(|it| it.data(0).and_then(forbidden) == Some(path));
        let blame = note.and_then(|it| it.blame.clone()).or(printer)?;
        // The same line may also stand in a group for another crawler, where it does no harm.
        Some(if offsets.len() == 1 { blame } else { probably(blame) })
    }
}

/// The path that a line forbids.
fn forbidden(line: &[u8]) -> Option<&[u8]> {
    record(line).filter(|(key, _)| *key == Key::Disallow).map(|(_, path)| &line[path])
}

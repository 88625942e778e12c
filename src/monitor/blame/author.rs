//! Decides who made a tag or a text in a traced page.
//!
//! The code that printed it is certain only if it is a plugin's or a theme's, the piece is still as
//! it was printed, and no other plugin put it there by a filter. WordPress itself mostly prints what
//! others give it.

use std::ops::Range;

use memchr::{memchr, memmem};

use super::marks::{Mark, Traced, is_wordpress, probably};
use crate::engine::finding::Blame;

/// How much of a piece the plugin notes. See `journal.php`.
const MAX_PIECE: usize = 300;

impl Traced {
    /// Who made the tag or text that starts at `offset`.
    pub(super) fn author(&self, offset: usize) -> Option<Blame> {
        let (printer, piece) = (self.printed(offset), self.piece_at(offset)?);
        let plugin = printer.clone().filter(|it| !is_wordpress(it));
        if !self.is_as_printed(piece.clone()) {
            // A buffer that minifies the page changes a tag, but did not put it there.
            let name = self.page[piece].split(|it| b" \t\r\n>".contains(it)).next()?;
            let was_printed = self.copy_at(offset).is_some_and(|copy| contains(copy, name));
            let plugin = plugin.filter(|_| was_printed);
            return plugin.or_else(|| self.named("buffer")).or(printer).map(probably);
        }
        let scope = self.scope_at(offset);
        let noted = |kind| self.noted(kind, &self.page[piece.clone()], scope);
        let is_stranger =
            |it: &(Blame, usize)| plugin.as_ref().is_none_or(|own| own.name != it.0.name);
        if let Some((adder, added_in)) = noted("added").filter(is_stranger) {
            // Outside the callback that printed it, the same markup may have been meant for elsewhere.
            return Some(Blame { certain: added_in == scope && scope % 2 == 1, ..adder });
        }
        match noted("altered").filter(is_stranger) {
            Some((alterer, _)) => Some(probably(plugin.unwrap_or(alterer))),
            None => plugin.or(printer.map(probably)),
        }
    }

    /// The tag that starts at `offset`, or the text up to the next tag or mark.
    pub(super) fn piece_at(&self, offset: usize) -> Option<Range<usize>> {
        let rest = self.page.get(offset..)?;
        let len = if rest.starts_with(b"<") {
            memchr(b'>', rest).map_or(rest.len(), |at| at + 1)
        } else {
            let to_mark = self.around(offset).1.first().map_or(rest.len(), |it| it.offset - offset);
            memchr(b'<', &rest[..to_mark]).unwrap_or(to_mark)
        };
        Some(offset..offset + len)
    }

    /// Whether no output buffer has inserted or changed these bytes. A tag may be printed in parts.
    pub(super) fn is_as_printed(&self, piece: Range<usize>) -> bool {
        let ahead = self.around(piece.start).1;
        let has_copies = self.marks.iter().any(|mark| mark.data(0).is_some());
        if !has_copies || ahead.iter().any(|mark| mark.kind == "before") {
            return true;
        }
        let cuts = ahead.iter().map(|mark| mark.offset).take_while(|&at| at < piece.end);
        let mut start = piece.start;
        cuts.chain([piece.end]).all(|end| {
            let part = std::mem::replace(&mut start, end)..end;
            self.copy_at(part.start).is_some_and(|copy| contains(copy, &self.page[part]))
        })
    }

    /// The output that `offset` is in, as it was when it was printed.
    fn copy_at(&self, offset: usize) -> Option<&[u8]> {
        let (passed, ahead) = self.around(offset);
        match passed.last()? {
            mark if mark.kind == "echo" => mark.data(0),
            mark if mark.kind == "begin" => ahead.iter().find(|it| it.kind == "end")?.data(0),
            _ => None,
        }
    }

    /// Counts the starts and ends of `wp_head` callbacks before `offset`, as the plugin does.
    fn scope_at(&self, offset: usize) -> usize {
        self.around(offset).0.iter().filter(|it| matches!(&*it.kind, "begin" | "end")).count()
    }

    /// Of the journal's notes of this `kind` about `piece`, finds the latest one from `scope` or
    /// before. Returns who it names, and its scope. Among nested callbacks, the innermost is noted
    /// first and wins.
    fn noted(&self, kind: &str, piece: &[u8], scope: usize) -> Option<(Blame, usize)> {
        let piece = piece.trim_ascii();
        let is_piece = |mark: &&Mark| mark.data(1) == Some(&piece[..piece.len().min(MAX_PIECE)]);
        let notes = self.marks_of(kind).filter(is_piece);
        let notes =
            notes.filter_map(|mark| Some((mark.blame.clone()?, mark.text(0).parse().ok()?)));
        notes.rev().filter(|(_, at)| *at <= scope).max_by_key(|(_, at)| *at)
    }
}

fn contains(haystack: &[u8], needle: &[u8]) -> bool {
    memmem::find(haystack, needle).is_some()
}

//! Takes the plugin's marks out of a traced page, and remembers where each stood.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::memmem;
use percent_encoding::percent_decode_str;

use crate::engine::finding::{Blame, BlameKind};

/// A page as a visitor would get it, and who printed each part.
pub(super) struct Traced {
    pub(super) page: Vec<u8>,
    pub(super) marks: Vec<Mark>,
}

pub(super) struct Mark {
    /// Where the mark stood, as an offset in [`Traced::page`].
    pub(super) offset: usize,
    /// See `plugin.php` and `journal.php`.
    pub(super) kind: String,
    pub(super) blame: Option<Blame>,
    data: Vec<Vec<u8>>,
}

impl Mark {
    fn parse(text: &str, offset: usize) -> Option<Self> {
        let mut fields = text.split(' ');
        let (kind, line, file) = (fields.next()?, fields.next()?, fields.next()?);
        let blame = owner(&percent_decode_str(file).decode_utf8_lossy(), line.parse().ok());
        Some(Self {
            offset,
            kind: kind.trim_end_matches('?').to_owned(),
            blame: blame.map(|it| Blame { certain: !kind.ends_with('?'), ..it }),
            data: fields.map(|field| STANDARD.decode(field).unwrap_or_default()).collect(),
        })
    }

    pub(super) fn data(&self, index: usize) -> Option<&[u8]> {
        self.data.get(index).map(Vec::as_slice)
    }

    /// The same as text, and empty if it is missing.
    pub(super) fn text(&self, index: usize) -> &str {
        self.data(index).and_then(|it| str::from_utf8(it).ok()).unwrap_or_default()
    }
}

impl Traced {
    /// Only marks with this request's `id` count, so a page's own text cannot pass for one.
    pub(super) fn parse(body: &[u8], id: &str) -> Self {
        let opening = format!("<!--canonry:{id} ");
        let (mut rest, mut page, mut marks) = (body, Vec::new(), Vec::new());
        while let Some(start) = memmem::find(rest, opening.as_bytes())
            && let Some(length) = memmem::find(&rest[start + opening.len()..], b"-->")
        {
            page.extend(&rest[..start]);
            let (text, after) = rest[start + opening.len()..].split_at(length);
            marks.extend(Mark::parse(&String::from_utf8_lossy(text), page.len()));
            rest = &after["-->".len()..];
        }
        page.extend(rest);
        Self { page, marks }
    }

    /// False if the plugin is not installed, or has another token.
    pub(super) fn is_marked(&self) -> bool {
        !self.marks.is_empty()
    }

    pub(super) fn marks_of(&self, kind: &str) -> impl DoubleEndedIterator<Item = &Mark> {
        self.marks.iter().filter(move |mark| mark.kind == kind)
    }

    /// Who the last mark of this kind names.
    pub(super) fn named(&self, kind: &str) -> Option<Blame> {
        self.marks_of(kind).next_back()?.blame.clone()
    }

    /// The marks before the byte at `offset`, and those after it.
    pub(super) fn around(&self, offset: usize) -> (&[Mark], &[Mark]) {
        self.marks.split_at(self.marks.partition_point(|it| it.offset <= offset))
    }

    /// Who printed the part of the page that `offset` is in.
    pub(super) fn printed(&self, offset: usize) -> Option<Blame> {
        let (passed, ahead) = self.around(offset);
        if let Some(mark) = ahead.iter().find(|mark| mark.kind == "before") {
            return mark.blame.clone();
        }
        let (mut callbacks, mut echo) = (Vec::new(), None);
        for mark in passed {
            echo = mark.blame.as_ref().filter(|_| mark.kind == "echo");
            match mark.kind.as_str() {
                "begin" => callbacks.push(mark.blame.as_ref()),
                "end" => drop(callbacks.pop()),
                _ => {}
            }
        }
        // A callback may run another plugin's code, as WordPress's own often do.
        let callback = callbacks.pop().flatten();
        let is_stranger = |it: &&Blame| {
            it.kind != BlameKind::Core && callback.is_none_or(|own| own.name != it.name)
        };
        echo.filter(is_stranger).or(callback).or(echo).cloned()
    }
}

/// The same blame, as a guess.
pub(super) fn probably(blame: Blame) -> Blame {
    Blame { certain: false, ..blame }
}

/// Whether it is WordPress's own code, and not a file of the site's such as wp-config.php.
pub(super) fn is_wordpress(blame: &Blame) -> bool {
    blame.kind == BlameKind::Core && blame.file.as_deref() != Some("wp-config.php")
}

fn owner(file: &str, line: Option<u32>) -> Option<Blame> {
    let line = line.filter(|&line| line > 0);
    // A file outside the code folders, such as wp-config.php or wp-content/advanced-cache.php, goes
    // by its own name.
    let loose = || {
        let kind =
            if file.starts_with("wp-content/") { BlameKind::Plugin } else { BlameKind::Core };
        let name = file.rsplit('/').next().filter(|name| !name.is_empty())?.to_owned();
        Some(Blame { kind, name, file: Some(file.to_owned()), line, certain: true })
    };
    Blame::in_file(file, line, true).or_else(loose)
}

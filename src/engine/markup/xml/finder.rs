//! Finds the URLs among a document's elements.
//!
//! The URLs of a feed's entry wait until it is known whether the entry has an id, which may come
//! after them.

use std::borrow::Cow;
use std::ops::Range;

use quick_xml::events::BytesStart;
use smallvec::SmallVec;

use super::format::{Format, Role, local_name};
use super::link::{Entry, Link};

#[derive(Default)]
pub(super) struct Finder {
    /// What the innermost element's text is, if it matters, and where it starts in the window.
    text: Option<(Text, usize)>,
    /// The feed entry that is being read, and how many elements are around it.
    entry: Option<(Entry, usize)>,
    /// The URLs that have not been taken, as ranges of the window.
    found: Vec<(Role, Range<usize>, Option<Entry>)>,
}

#[derive(Clone, Copy)]
enum Text {
    Url(Role),
    Id,
}

impl Finder {
    /// `open` has the names of the open elements, each followed by a space, and ends with that of
    /// `tag`. Returns the attribute value that is a URL, if there is one, and where it starts.
    pub(super) fn start_tag<'a>(
        &mut self,
        format: Format,
        open: &str,
        tag: &'a BytesStart<'_>,
        span: Range<usize>,
    ) -> Option<(&'a str, usize)> {
        let names: SmallVec<[_; 6]> = open.split_terminator(' ').map(local_name).collect();
        let path: SmallVec<[_; 6]> = names.iter().map(|name| &**name).collect();
        if format.is_entry(&path) {
            self.entry = Some((Entry::WithoutId, path.len() - 1));
        }
        // An extension's `guid` is not the one that feed readers go by.
        let is_foreign = format == Format::Rss && tag.name().into_inner().contains(':');
        let id = (format.is_id(&path) && !is_foreign).then_some(Text::Id);
        self.text = format.role_of_text(&path).map(Text::Url).or(id).map(|it| (it, span.end));

        let value = |name| attribute(tag, name, span.start + "<".len());
        let (url, place) = value(format.url_attribute(&path)?)?;
        let is_in_entry = format == Format::Atom && path.len() == 3;
        let is_page = is_in_entry && value("rel").is_none_or(|(rel, _)| rel == "alternate");
        self.add(if is_page { Role::Page } else { Role::Other }, place.clone());
        Some((url, place.start))
    }

    /// An element's content has ended at `end`, which leaves `depth` elements open.
    pub(super) fn end_tag(&mut self, window: &[u8], end: usize, depth: usize) {
        match self.text.take() {
            Some((Text::Url(role), start)) if start < end => self.add(role, start..end),
            Some((Text::Id, start)) if Link::new(Role::Other, window, start..end).is_some() => {
                self.entry.iter_mut().for_each(|(entry, _)| *entry = Entry::WithId);
                self.found.iter_mut().for_each(|(.., entry)| *entry = Some(Entry::WithId));
            }
            _ => {}
        }
        self.entry.take_if(|(_, around)| *around == depth);
    }

    /// `content` is the text of an `<?xml-stylesheet?>` instruction, whose `<` is at `start`.
    pub(super) fn stylesheet(&mut self, content: &BytesStart<'_>, start: usize) {
        if let Some((_, url)) = attribute(content, "href", start + "<?".len()) {
            self.add(Role::Stylesheet, url);
        }
    }

    fn add(&mut self, role: Role, span: Range<usize>) {
        self.found.push((role, span, self.entry.map(|(entry, _)| entry)));
    }

    /// Takes the URLs that need not wait any longer. With `is_last`, it takes them all.
    pub(super) fn take<'a>(
        &mut self,
        window: &'a [u8],
        is_last: bool,
    ) -> impl Iterator<Item = Link<'a>> {
        let must_wait = !is_last && matches!(self.entry, Some((Entry::WithoutId, _)));
        let ready = self.found.drain(..if must_wait { 0 } else { self.found.len() });
        ready.filter_map(|(role, span, entry)| {
            Some(Link { entry, ..Link::new(role, window, span)? })
        })
    }

    /// Returns how many of the window's first `parsed` bytes are no longer needed, and shifts all
    /// offsets by that many. The caller must drop those bytes.
    pub(super) fn release(&mut self, parsed: usize) -> usize {
        let waiting = self.found.first().map(|(_, span, _)| span.start);
        let len = waiting.or(self.text.map(|(_, start)| start)).unwrap_or(parsed);
        if len > 0 {
            self.text.iter_mut().for_each(|(_, start)| *start -= len);
            self.found.iter_mut().for_each(|(_, it, _)| *it = it.start - len..it.end - len);
        }
        len
    }

    pub(super) fn memory(&self) -> usize {
        size_of_val(&self.found[..])
    }
}

/// An attribute's value, and its place in the window. The tag's text starts at `start`.
fn attribute<'a>(
    tag: &'a BytesStart<'_>,
    name: &str,
    start: usize,
) -> Option<(&'a str, Range<usize>)> {
    let Cow::Borrowed(value) = tag.try_get_attribute(name).ok()??.value else { return None };
    // The value is a slice of the tag's text.
    let at = start + (value.as_ptr().addr() - tag.as_ptr().addr());
    Some((value, at..at + value.len()))
}

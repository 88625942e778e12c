//! Runs quick-xml over a window of the input, and checks that the document is well-formed.
//!
//! quick-xml pulls from a whole input, so each window gets a new parser, and the stack of open
//! elements is kept here. The parser sees a copy in which every byte outside ASCII is `_`, so its
//! offsets hold in any charset that is compatible with ASCII.

use std::borrow::Cow;
use std::ops::Range;

use quick_xml::escape::{resolve_predefined_entity, unescape};
use quick_xml::events::{BytesStart, Event};
use smallvec::SmallVec;

use super::entry::OpenEntry;
use super::fault::{Fault, Flaw};
use super::format::{Format, Role};
use super::link::Link;

/// Bytes added to the window at once.
const STEP: usize = 32 << 10;
/// Past this, one tag, comment, CDATA section or entry that has shown no id ends the reading.
const MAX_WINDOW: usize = 2 << 20;
/// How far the root element is looked for.
const MAX_PROLOG: usize = 512 << 10;
const MAX_DEPTH: usize = 64;
const MAX_NAME: usize = 256;
/// How much stray output is kept for a quote.
const MAX_STRAY: usize = 4096;
const BOM: &[u8] = b"\xef\xbb\xbf";

pub(crate) trait Visitor {
    /// `is_sound` is false once the document has shown a fault other than leading whitespace.
    fn link(&mut self, link: Link<'_>, is_sound: bool);
    /// Takes the front of the window, which holds every link shown since the last call.
    fn passed(&mut self, _bytes: &[u8]) {}
}

#[derive(Default)]
pub(crate) struct Reader {
    window: Vec<u8>,
    /// How much of the window has been parsed.
    parsed: usize,
    /// The window's length when a token last proved unfinished.
    attempted: usize,
    /// The bytes and the line breaks before the window.
    offset: usize,
    lines: usize,
    bom_len: usize,
    /// The URL says that this is a sitemap, so any output may come before the root.
    is_expected: bool,
    format: Option<Format>,
    has_sound_start: bool,
    /// The names of the open elements, each followed by a space.
    open: String,
    depth: usize,
    /// What the innermost element's text is, if it matters, and where it starts.
    text: Option<(Text, usize)>,
    entry: Option<OpenEntry>,
    fault: Option<Fault>,
    /// Whether the stray output in `fault` may go on.
    is_straying: bool,
    /// A doctype may declare further entities.
    has_doctype: bool,
    state: State,
}

#[derive(Clone, Copy)]
enum Text {
    Url(Role),
    Id,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Reading,
    /// At the end, or at an error that no parser gets past.
    Judged,
    /// It is something else, or a limit was reached.
    GaveUp,
}

impl Reader {
    pub(crate) fn new(is_expected: bool) -> Self {
        Self { is_expected, ..Self::default() }
    }

    /// `None` before the root element, and for anything but a sitemap or a feed.
    pub(crate) fn format(&self) -> Option<Format> {
        self.format
    }

    pub(crate) fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref()
    }

    /// Whether nothing worse than leading whitespace has been found.
    pub(crate) fn is_sound(&self) -> bool {
        self.fault.as_ref().is_none_or(|it| it.flaw == Flaw::LeadingSpace)
    }

    /// Whether the root element has come, with nothing but a sound prolog before it.
    pub(crate) fn has_sound_start(&self) -> bool {
        self.has_sound_start
    }

    /// Whether further bytes pass unread.
    pub(crate) fn is_done(&self) -> bool {
        self.state != State::Reading
    }

    /// Whether the absence of a fault means that the document is well-formed.
    pub(crate) fn is_judged(&self) -> bool {
        self.state == State::Judged
    }

    pub(crate) fn memory(&self) -> usize {
        self.window.capacity() + self.entry.as_ref().map_or(0, OpenEntry::memory)
    }

    pub(crate) fn push(&mut self, bytes: &[u8], visitor: &mut impl Visitor) {
        for piece in bytes.chunks(STEP) {
            self.window.extend_from_slice(piece);
            // A long token is tried again only once it has grown by a quarter, to keep the cost linear.
            if self.attempted < STEP / 8 || self.window.len() >= self.attempted / 4 * 5 {
                self.read(false, visitor);
            }
            let is_late = self.format.is_none() && self.offset > MAX_PROLOG;
            if !self.is_done() && (self.window.len() > MAX_WINDOW || is_late) {
                self.state = State::GaveUp;
            }
            self.release(visitor);
        }
    }

    /// The document has ended.
    pub(crate) fn finish(&mut self, visitor: &mut impl Visitor) {
        self.read(true, visitor);
        if self.depth > 0 && !self.is_done() {
            self.fail(self.window.len(), "the file is cut short".into());
        }
        if !self.is_done() {
            self.state = State::Judged;
        }
        self.release(visitor);
    }

    fn release(&mut self, visitor: &mut impl Visitor) {
        let mut done = self.window.len();
        if self.is_done() {
            self.end_entry(visitor);
        } else {
            let waiting = self.entry.as_ref().and_then(OpenEntry::start);
            done = waiting.or(self.text.map(|(_, start)| start)).unwrap_or(self.parsed);
            self.text.iter_mut().for_each(|(_, start)| *start -= done);
            self.entry.iter_mut().for_each(|entry| entry.forget(done));
        }
        visitor.passed(&self.window[..done]);
        self.lines = self.line(done) - 1;
        self.window.drain(..done);
        self.offset = self.offset.saturating_add(done);
        (self.parsed, self.attempted) =
            (self.parsed.saturating_sub(done), self.attempted.saturating_sub(done));
        if self.window.len() < STEP {
            self.window.shrink_to(2 * STEP);
        }
    }

    fn line(&self, at: usize) -> usize {
        1 + self.lines + memchr::memchr_iter(b'\n', &self.window[..at]).count()
    }

    fn read(&mut self, complete: bool, visitor: &mut impl Visitor) {
        if self.offset == 0 && self.parsed == 0 && self.window.starts_with(BOM) {
            (self.parsed, self.bom_len) = (BOM.len(), BOM.len());
        }
        let (start, unread) = (self.parsed, &self.window[self.parsed..]);
        // Stopping after a `>` keeps text and references whole.
        let whole = memchr::memrchr(b'>', unread).map_or(0, |at| at + 1);
        let unread = if complete { unread } else { &unread[..whole] };
        let masked = unread.iter().map(|&byte| if byte.is_ascii() { byte } else { b'_' });
        let masked = String::from_utf8(masked.collect()).unwrap_or_default();

        let mut parser = quick_xml::Reader::from_str(&masked);
        let config = parser.config_mut();
        (config.check_end_names, config.allow_unmatched_ends) = (false, true);
        config.allow_dangling_amp = true;
        while !self.is_done() {
            match parser.read_event() {
                Ok(Event::Eof) => break,
                Err(quick_xml::Error::Syntax(_)) if !complete => break,
                Err(error) => self.fail(self.parsed, error.to_string()),
                Ok(event) => {
                    let span = self.parsed..start + parser.buffer_position() as usize;
                    self.parsed = span.end;
                    self.take(&event, span, visitor);
                }
            }
        }
        self.attempted = self.window.len();
    }

    fn take(&mut self, event: &Event<'_>, span: Range<usize>, visitor: &mut impl Visitor) {
        // In a sitemap, only an entry may hold text.
        let is_outside = self.depth <= usize::from(self.format.is_some_and(|it| !it.is_feed()));
        match event {
            Event::Start(tag) => self.start_tag(tag, span, false, visitor),
            Event::Empty(tag) => self.start_tag(tag, span, true, visitor),
            Event::End(_) if self.depth == 0 => self.stray(span),
            Event::End(tag) => self.end_tag(tag.name().into_inner(), span, visitor),
            Event::Decl(_) if self.format.is_some() => self.stray(span),
            Event::Decl(_) => {
                self.is_straying = false;
                if self.offset + span.start > self.bom_len {
                    self.note(span.start, Flaw::LeadingSpace);
                }
            }
            Event::DocType(name) if name.to_ascii_lowercase().starts_with("html") => {
                self.state = State::GaveUp;
            }
            Event::DocType(_) => self.has_doctype = true,
            _ if self.is_straying => self.stray(span),
            Event::PI(it) if it.target() == "xml-stylesheet" && self.format.is_none() => {
                let tag = BytesStart::from_content(&**it, it.target().len());
                if let Some((_, url)) = attribute(&tag, "href", span.start + "<?".len()) {
                    self.visit(Role::Stylesheet, url, visitor);
                }
            }
            Event::Text(text) if text.trim_ascii().is_empty() => {}
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) if is_outside => {
                self.stray(span);
            }
            Event::Text(text) if text.starts_with('&') => self.ampersand(span.start),
            Event::GeneralRef(name) => {
                let is_known = matches!(name.resolve_char_ref(), Ok(Some(_)))
                    || resolve_predefined_entity(name).is_some();
                if !is_known && !self.has_doctype {
                    self.ampersand(span.start);
                }
            }
            _ => {}
        }
    }

    fn start_tag(
        &mut self,
        tag: &BytesStart<'_>,
        span: Range<usize>,
        is_empty: bool,
        visitor: &mut impl Visitor,
    ) {
        let name = tag.name().into_inner();
        if name.len() > MAX_NAME || self.depth == MAX_DEPTH {
            self.state = State::GaveUp;
            return;
        }
        let local = local_name(name);
        match self.format {
            None => {
                self.format = Format::of_root(&local);
                // A PHP message starts with text or with `<br />`. Any other root is other XML.
                let may_go_on = self.is_expected || self.is_straying || local == "br";
                if self.format.is_none() {
                    if local == "html" || !may_go_on {
                        self.state = State::GaveUp;
                    }
                    return self.stray(span);
                }
                (self.is_straying, self.has_sound_start) = (false, self.is_sound());
            }
            Some(_) if self.depth == 0 => return self.stray(span),
            Some(format) if self.depth == 1 && !format.is_feed() => match &*local {
                "url" | "sitemap" => self.is_straying = false,
                _ if self.is_straying || local == "br" => self.stray(span.clone()),
                _ => {}
            },
            Some(_) => {}
        }
        let parents_len = self.open.len();
        self.open.extend([name, " "]);
        let (text, attribute, is_entry) = self.places();
        if is_entry && !is_empty {
            self.entry = Some(OpenEntry::new(self.depth));
        }
        if let Some(attribute) = attribute {
            self.visit_attribute(tag, attribute, span.start, visitor);
        }
        // An extension's `guid` is not the one that feed readers go by.
        let is_foreign = name.contains(':') && self.format == Some(Format::Rss);
        let text = text.filter(|it| !(is_empty || (is_foreign && matches!(it, Text::Id))));
        self.text = text.map(|text| (text, span.end));
        if is_empty {
            self.open.truncate(parents_len);
        } else {
            self.depth += 1;
        }
    }

    /// What the innermost element's text is, which of its attributes is a URL, and whether it is an
    /// entry of a feed.
    fn places(&self) -> (Option<Text>, Option<&'static str>, bool) {
        let Some(format) = self.format else { return (None, None, false) };
        let names: SmallVec<[_; 6]> = self.open.split_terminator(' ').map(local_name).collect();
        let path: SmallVec<[_; 6]> = names.iter().map(|name| &**name).collect();
        let id = format.is_id(&path).then_some(Text::Id);
        let text = format.role_of_text(&path).map(Text::Url).or(id);
        (text, format.url_attribute(&path), format.is_entry(&path))
    }

    fn visit_attribute(
        &mut self,
        tag: &BytesStart<'_>,
        name: &str,
        start: usize,
        visitor: &mut impl Visitor,
    ) {
        let value = |name| attribute(tag, name, start + "<".len());
        let Some((url, span)) = value(name) else { return };
        if unescape(url).is_err() && !self.has_doctype {
            self.ampersand(span.start + url.find('&').unwrap_or(0));
        }
        let is_entry = self.format == Some(Format::Atom) && self.depth == 2;
        let is_page = is_entry && value("rel").is_none_or(|(rel, _)| rel == "alternate");
        self.visit(if is_page { Role::Page } else { Role::Other }, span, visitor);
    }

    /// Shows the visitor a URL, unless it has to wait for its entry's id.
    fn visit(&mut self, role: Role, span: Range<usize>, visitor: &mut impl Visitor) {
        if let Some(entry) = &mut self.entry {
            entry.add(role, span);
            if entry.has_id() {
                self.show_waiting(visitor);
            }
        } else if let Some(link) = Link::new(role, &self.window, span) {
            visitor.link(link, self.is_sound());
        }
    }

    fn show_waiting(&mut self, visitor: &mut impl Visitor) {
        let is_sound = self.is_sound();
        if let Some(entry) = &mut self.entry {
            entry.links(&self.window).for_each(|link| visitor.link(link, is_sound));
        }
    }

    fn end_entry(&mut self, visitor: &mut impl Visitor) {
        self.show_waiting(visitor);
        self.entry = None;
    }

    fn end_tag(&mut self, name: &str, span: Range<usize>, visitor: &mut impl Visitor) {
        let innermost = self.open.trim_end().rsplit(' ').next().unwrap_or_default();
        if innermost != name {
            let name = &name[..name.len().min(MAX_NAME)];
            return self.fail(span.start, format!("</{name}> does not close <{innermost}>"));
        }
        self.open.truncate(self.open.len() - name.len() - 1);
        self.depth -= 1;
        self.is_straying &= self.depth > 0;
        if self.is_straying {
            self.stray(span.clone());
        }
        match self.text.take() {
            Some((Text::Url(role), at)) => self.visit(role, at..span.start, visitor),
            Some((Text::Id, at))
                if Link::new(Role::Other, &self.window, at..span.start).is_some() =>
            {
                self.entry.iter_mut().for_each(OpenEntry::found_id);
                self.show_waiting(visitor);
            }
            _ => {}
        }
        if self.entry.as_ref().is_some_and(|entry| entry.depth == self.depth) {
            self.end_entry(visitor);
        }
    }

    fn stray(&mut self, span: Range<usize>) {
        if self.is_sound() {
            let blank = span.len() - self.window[span.clone()].trim_ascii_start().len();
            self.note(span.start + blank, Flaw::Stray(Vec::new()));
            self.is_straying = true;
        }
        if let Some(Fault { flaw: Flaw::Stray(kept), .. }) = &mut self.fault
            && self.is_straying
        {
            kept.extend(self.window[span].iter().take(MAX_STRAY - kept.len()));
        }
    }

    fn ampersand(&mut self, at: usize) {
        let word =
            self.window[at + 1..].iter().take(20).take_while(|it| it.is_ascii_alphanumeric());
        self.note(at, Flaw::Ampersand(b"&".iter().chain(word).copied().collect()));
    }

    fn fail(&mut self, at: usize, cause: String) {
        self.note(at, Flaw::Broken(cause));
        self.state = State::Judged;
    }

    fn note(&mut self, at: usize, flaw: Flaw) {
        if self.is_sound() {
            self.fault = Some(Fault { flaw, line: self.line(at) });
        }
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

/// Without its prefix, and in lower case.
fn local_name(name: &str) -> Cow<'_, str> {
    let local = name.rsplit(':').next().unwrap_or(name);
    if local.bytes().any(|byte| byte.is_ascii_uppercase()) {
        local.to_ascii_lowercase().into()
    } else {
        local.into()
    }
}

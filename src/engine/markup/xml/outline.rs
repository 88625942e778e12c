//! Follows a document's elements, recognizes its format, and checks that it is well-formed.

use std::ops::Range;

use quick_xml::escape::{resolve_predefined_entity, unescape};
use quick_xml::events::{BytesStart, Event};

use super::finder::Finder;
use super::format::{Format, local_name};
use super::window::Window;

const MAX_DEPTH: usize = 64;
const MAX_NAME: usize = 256;
/// How much stray output is kept for a quote.
const MAX_STRAY: usize = 4096;

/// The first thing that is wrong with a document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub(crate) flaw: Flaw,
    pub(crate) line: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    /// Whitespace before the XML declaration.
    LeadingSpace,
    /// The start of some output that is no part of the document, such as a PHP warning.
    Stray(Vec<u8>),
    /// An `&` that starts no reference known to XML, with what follows it.
    Ampersand(Vec<u8>),
    /// The parser could not go on, for this reason.
    Broken(String),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum State {
    #[default]
    Reading,
    /// It was read to its end, or to a fatal error. If there is no fault, it is well-formed.
    Judged,
    /// It is neither a sitemap nor a feed, or a limit was reached.
    GaveUp,
}

#[derive(Default)]
pub(crate) struct Outline {
    pub(crate) state: State,
    /// `None` before the root element, and for anything but a sitemap or a feed.
    pub(crate) format: Option<Format>,
    pub(crate) fault: Option<Fault>,
    /// Whether the root element has come, with nothing but a sound prolog before it.
    pub(crate) has_sound_start: bool,
    /// Whether the URL says that this is a sitemap. If so, any output may come before the root.
    pub(crate) is_expected: bool,
    pub(super) bom_len: usize,
    pub(super) finder: Finder,
    /// The names of the open elements, each followed by a space.
    open: String,
    depth: usize,
    /// Whether the next event may continue the stray output in `fault`.
    is_straying: bool,
    /// A doctype may declare further entities.
    has_doctype: bool,
}

impl Outline {
    /// Whether nothing worse than leading whitespace has been found.
    pub(crate) fn is_sound(&self) -> bool {
        self.fault.as_ref().is_none_or(|it| it.flaw == Flaw::LeadingSpace)
    }

    /// Whether further bytes pass unread.
    pub(crate) fn is_done(&self) -> bool {
        self.state != State::Reading
    }

    pub(super) fn take(&mut self, window: &Window, event: &Event<'_>, span: Range<usize>) {
        // In a sitemap, only an entry may hold text.
        let is_outside = self.depth <= usize::from(self.format.is_some_and(|it| !it.is_feed()));
        match event {
            Event::Start(tag) => self.start_tag(window, tag, span, false),
            Event::Empty(tag) => self.start_tag(window, tag, span, true),
            Event::End(_) if self.depth == 0 => self.stray(window, span),
            Event::End(tag) => self.end_tag(window, tag.name().into_inner(), span),
            Event::Decl(_) if self.format.is_some() => self.stray(window, span),
            Event::Decl(_) => {
                self.is_straying = false;
                if window.offset + span.start > self.bom_len {
                    self.note(window, span.start, Flaw::LeadingSpace);
                }
            }
            Event::DocType(name) if name.to_ascii_lowercase().starts_with("html") => {
                self.state = State::GaveUp;
            }
            Event::DocType(_) => self.has_doctype = true,
            _ if self.is_straying => self.stray(window, span),
            Event::PI(it) if it.target() == "xml-stylesheet" && self.format.is_none() => {
                let content = BytesStart::from_content(&**it, it.target().len());
                self.finder.stylesheet(&content, span.start);
            }
            Event::Text(text) if text.trim_ascii().is_empty() => {}
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) if is_outside => {
                self.stray(window, span);
            }
            Event::Text(text) if text.starts_with('&') => self.ampersand(window, span.start),
            Event::GeneralRef(name) => {
                let is_known = matches!(name.resolve_char_ref(), Ok(Some(_)))
                    || resolve_predefined_entity(name).is_some();
                if !is_known && !self.has_doctype {
                    self.ampersand(window, span.start);
                }
            }
            _ => {}
        }
    }

    /// The document has ended.
    pub(super) fn finish(&mut self, window: &Window) {
        match self.state {
            State::Reading if self.depth > 0 => {
                self.fail(window, window.bytes.len(), "the file is cut short".into());
            }
            State::Reading => self.state = State::Judged,
            State::Judged | State::GaveUp => {}
        }
    }

    fn start_tag(
        &mut self,
        window: &Window,
        tag: &BytesStart<'_>,
        span: Range<usize>,
        is_empty: bool,
    ) {
        let name = tag.name().into_inner();
        if name.len() > MAX_NAME || self.depth == MAX_DEPTH {
            self.state = State::GaveUp;
            return;
        }
        let local = local_name(name);
        let Some(format) = self.format.or_else(|| Format::of_root(&local)) else {
            // A PHP message starts with text or with `<br />`. Any other root is some other XML.
            let may_go_on = self.is_expected || self.is_straying || local == "br";
            if local == "html" || !may_go_on {
                self.state = State::GaveUp;
            }
            return self.stray(window, span);
        };
        if self.format.replace(format).is_none() {
            (self.is_straying, self.has_sound_start) = (false, self.is_sound());
        } else if self.depth == 0 {
            return self.stray(window, span);
        } else if self.depth == 1 && !format.is_feed() {
            match &*local {
                "url" | "sitemap" => self.is_straying = false,
                _ if self.is_straying || local == "br" => self.stray(window, span.clone()),
                _ => {}
            }
        }
        self.open.extend([name, " "]);
        self.depth += 1;
        let url = self.finder.start_tag(format, &self.open, tag, span.clone());
        if let Some((url, at)) = url.filter(|(url, _)| unescape(url).is_err() && !self.has_doctype)
        {
            self.ampersand(window, at + url.find('&').unwrap_or(0));
        }
        if is_empty {
            self.close(window, name, span.end);
        }
    }

    fn end_tag(&mut self, window: &Window, name: &str, span: Range<usize>) {
        let innermost = self.open.trim_end().rsplit(' ').next().unwrap_or_default();
        if innermost != name {
            let name = &name[..name.len().min(MAX_NAME)];
            return self.fail(
                window,
                span.start,
                format!("</{name}> does not close <{innermost}>"),
            );
        }
        self.close(window, name, span.start);
        self.is_straying &= self.depth > 0;
        if self.is_straying {
            self.stray(window, span);
        }
    }

    /// Closes the innermost element, whose content ends at `end`.
    fn close(&mut self, window: &Window, name: &str, end: usize) {
        self.open.truncate(self.open.len() - name.len() - 1);
        self.depth -= 1;
        self.finder.end_tag(&window.bytes, end, self.depth);
    }

    fn stray(&mut self, window: &Window, span: Range<usize>) {
        let output = &window.bytes[span.clone()];
        if self.is_sound() {
            self.note(window, span.end - output.trim_ascii_start().len(), Flaw::Stray(Vec::new()));
            self.is_straying = true;
        }
        if let Some(Fault { flaw: Flaw::Stray(kept), .. }) = &mut self.fault
            && self.is_straying
        {
            kept.extend(output.iter().take(MAX_STRAY - kept.len()));
        }
    }

    fn ampersand(&mut self, window: &Window, at: usize) {
        let following = window.bytes[at + 1..].iter().take(20);
        let word = following.take_while(|it| it.is_ascii_alphanumeric());
        self.note(window, at, Flaw::Ampersand(b"&".iter().chain(word).copied().collect()));
    }

    pub(super) fn fail(&mut self, window: &Window, at: usize, cause: String) {
        self.note(window, at, Flaw::Broken(cause));
        self.state = State::Judged;
    }

    fn note(&mut self, window: &Window, at: usize, flaw: Flaw) {
        if self.is_sound() {
            self.fault = Some(Fault { flaw, line: window.line(at) });
        }
    }
}

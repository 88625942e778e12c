//! The WHATWG insertion modes, reduced to one question: is the parser still filling the head?

use std::ops::Range;

use super::facts::{Culprit, CulpritKind, Entry, Facts, Hint, Kind, Obstacle};
use super::fast::Fast;
use super::open::OpenElements;
use super::role::Role;
use super::skim::skim;
use super::sniff::meta_charset;
use super::tag::{Name, Tag, Token, TokenKind};
use super::text::first_visible;
use super::tokenizer::{Consumer, Place};

/// This is far above the few hundred `hreflang` tags of the largest sites.
const MAX_ENTRIES: usize = 4096;
/// Each canonical is resolved against the base, so these two limits bound the memory that takes.
const MAX_CANONICALS: usize = 256;
const MAX_BASE: usize = 2048;
const MAX_NOSCRIPTS: usize = 256;
const MAX_HINTS: usize = 32;
const MAX_ANCHORS: usize = 100_000;
/// How often lol_html is restarted after broken SVG or MathML. Each restart rereads a little.
const MAX_RESTARTS: u8 = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Mode {
    /// This also stands for the standard's earlier modes, which imply a head and then act alike.
    #[default]
    InHead,
    AfterHead,
    InBody,
    InFrameset,
}

/// The raw-text element that the next end tag closes.
#[derive(Clone, Copy, Debug)]
enum Raw {
    Title { removable: bool },
    Noscript { content: usize },
    Other,
}

#[derive(Debug, Default)]
pub(super) struct Head {
    pub(super) facts: Facts,
    pub(super) wants_anchors: bool,
    stops_at_body: bool,
    open: OpenElements,
    restarts: u8,
    canonicals: usize,
    mode: Mode,
    raw: Option<Raw>,
    /// Text that has not been judged yet, since a character reference may go on in the next chunk.
    text: Option<Range<usize>>,
    /// After `<col>`, a template may ignore tags that would otherwise switch the tokenizer.
    saw_column: bool,
    /// After `</body>`, any tag changes where later comments go.
    body_ended: bool,
}

impl Consumer for Head {
    /// The tracker keeps the whole source anyway.
    const MAX_WAIT: usize = usize::MAX;

    /// An icon in the body holds no metadata.
    fn skips_svg(&self) -> bool {
        self.mode == Mode::InBody && !self.open.is_delicate()
    }

    /// The text between its tags counts as shown.
    fn take_svg(&mut self, source: &[u8], Range { mut start, end }: Range<usize>) {
        while self.wants_anchors
            && let Some(text) = Tag::at(source, start).end()
            && let Some(length) = source.get(text..end).and_then(|it| memchr::memchr(b'<', it))
        {
            start = text + length;
            self.feed(source, Token { kind: TokenKind::Text, span: text..start });
        }
    }

    #[inline]
    fn skip(&mut self, fast: &mut Fast, source: &[u8]) {
        // Only then does every `<link>`, `<meta>`, `<script>` and `<style>` just land in the head.
        let is_ordinary = self.mode == Mode::InHead && self.text.is_none() && self.open.is_empty();
        if is_ordinary && fast.is_between_tokens() {
            let last_element = &mut self.facts.insertion_point;
            *fast = Fast::starting_at(skim(source, fast.position(), last_element));
        }
    }

    #[inline]
    fn take(&mut self, source: &[u8], token: Token) -> Place {
        self.feed(source, token);
        if self.facts.obstacle.is_some() || self.has_stopped_at_body() {
            Place::End
        } else if self.raw.is_some()
            || self.open.in_foreign_content()
            || self.mode == Mode::InFrameset
        {
            Place::Nested
        } else if self.restarts < MAX_RESTARTS && self.open.take_divergence() {
            self.restarts += 1;
            Place::Recovered
        } else {
            Place::Html
        }
    }
}

impl Head {
    pub(super) fn new(stops_at_body: bool) -> Self {
        Self { stops_at_body, ..Self::default() }
    }

    pub(super) fn has_stopped_at_body(&self) -> bool {
        self.stops_at_body && self.facts.body.is_some()
    }

    fn is_open(&self) -> bool {
        matches!(self.mode, Mode::InHead | Mode::AfterHead)
    }

    #[inline]
    pub(super) fn feed(&mut self, source: &[u8], Token { kind, span }: Token) {
        if kind == TokenKind::Text && self.raw.is_none() {
            if self.is_open() && !self.open.in_template() {
                self.text = Some(self.text.take().map_or(span.start, |it| it.start)..span.end);
            } else if self.wants_anchors && !self.open.in_template() {
                self.facts.shown.add(&source[span]);
            }
            return;
        }
        self.judge_text(source);
        match kind {
            TokenKind::Start(name) => self.start_tag(source, name, span),
            TokenKind::End(name) => self.end_tag(name, span),
            TokenKind::Text | TokenKind::RawText => {
                if let (Some(Raw::Title { .. }), Some(title)) =
                    (self.raw, self.facts.entries.last_mut())
                {
                    (title.value.end, title.span.end) = (span.end, span.end);
                }
            }
            TokenKind::Doctype => {
                self.facts.landmark.get_or_insert(span.start);
                if source[..span.end].ends_with(b">") {
                    self.allow_insertion(span.end);
                }
            }
            TokenKind::Ignored => {}
        }
    }

    /// Ends the head if the pending text is visible. Call it only once that text is complete.
    #[inline]
    pub(super) fn judge_text(&mut self, source: &[u8]) {
        if let Some(text) = self.text.take()
            && let Some(visible) = first_visible(&source[text.clone()])
        {
            self.imply_body(CulpritKind::Text, text.start + visible..text.end);
        }
    }

    fn start_tag(&mut self, source: &[u8], name: Name, span: Range<usize>) {
        if self.mode == Mode::InFrameset {
            return;
        }
        let (tokenizer_disagrees, delicate) = (self.raw.take().is_some(), self.open.is_delicate());
        let is_html = self.open.start(name, source, span.start);
        if is_html && name.holds_raw_text() {
            self.raw = Some(Raw::Other);
        }
        let opens_template = is_html && name.as_bytes() == b"template";
        if self.open.in_template() || opens_template {
            let switches_tokenizer = self.raw.is_some() || !is_html;
            self.saw_column |= name.as_bytes() == b"col";
            self.doubt_if(tokenizer_disagrees || (self.saw_column && switches_tokenizer));
            return;
        }
        match name.as_bytes() {
            b"html" | b"head" if is_html => {
                self.facts.landmark.get_or_insert(span.start);
            }
            b"body" | b"frameset" if is_html => self.body_tag(name, span.clone()),
            b"link" | b"meta" | b"title" | b"script" | b"style" | b"base" | b"basefont"
            | b"bgsound" | b"noframes" => {}
            b"noscript" if self.mode == Mode::InHead => {
                self.raw = Some(Raw::Noscript { content: span.end });
            }
            _ => self.imply_body(CulpritKind::Element, span.clone()),
        }
        self.allow_insertion(span.end);
        if is_html {
            self.note_element(source, name, span, delicate);
        }
    }

    fn body_tag(&mut self, name: Name, span: Range<usize>) {
        let is_frameset = name.as_bytes() == b"frameset";
        self.allow_insertion(span.start);
        self.mode = if is_frameset && self.is_open() { Mode::InFrameset } else { Mode::InBody };
        self.facts.landmark.get_or_insert(span.start);
        self.facts.body.get_or_insert(span);
    }

    fn end_tag(&mut self, name: Name, span: Range<usize>) {
        match self.raw.take() {
            Some(Raw::Title { removable }) => {
                if let Some(title) = self.facts.entries.last_mut() {
                    (title.span.end, title.removable) = (span.end, removable);
                }
            }
            Some(Raw::Noscript { content }) if self.facts.noscripts.len() < MAX_NOSCRIPTS => {
                self.facts.noscripts.push(content..span.start);
            }
            Some(_) => {}
            None if self.open.in_template() => {
                self.open.end(name);
                self.doubt_if(false);
            }
            None => {
                self.open.end(name);
                match name.as_bytes() {
                    b"head" if self.facts.body.is_none() => {
                        self.facts.head_end_tag.get_or_insert(span.start);
                        self.allow_insertion(span.start);
                        if self.mode == Mode::InHead {
                            self.mode = Mode::AfterHead;
                        }
                    }
                    ender @ (b"body" | b"html" | b"br") => {
                        self.body_ended |= ender != b"br";
                        self.imply_body(CulpritKind::EndTag, span.clone());
                    }
                    _ => {}
                }
            }
        }
        self.allow_insertion(span.end);
    }

    /// Gives up on a head whose template holds markup that only a full tree builder can follow.
    fn doubt_if(&mut self, doubtful: bool) {
        if self.is_open() && (doubtful || self.open.has_guessed()) {
            self.facts.obstacle = Some(Obstacle::Ambiguous);
        }
    }

    fn allow_insertion(&mut self, at: usize) {
        if self.mode == Mode::InHead && self.raw.is_none() && !self.open.in_template() {
            self.facts.insertion_point = at;
        }
    }

    fn imply_body(&mut self, kind: CulpritKind, span: Range<usize>) {
        if self.mode == Mode::InHead {
            self.facts.insertion_point = span.start;
        }
        if self.is_open() {
            self.mode = Mode::InBody;
            self.facts.culprit = Some(Culprit { kind, span });
        }
    }

    fn note_element(&mut self, source: &[u8], name: Name, span: Range<usize>, delicate: bool) {
        let attribute = |name| Tag::at(source, span.start).attribute(name).map(|it| it.value);
        let facts = &mut self.facts;
        match name.as_bytes() {
            b"base" if facts.base.is_none() && (facts.body.is_none() || self.wants_anchors) => {
                facts.base = attribute("href");
                if facts.base.take_if(|base| base.len() > MAX_BASE).is_some() {
                    facts.obstacle = Some(Obstacle::TooComplex);
                }
            }
            b"img" if self.wants_anchors => {
                // The query is often a nonce or a cache buster.
                let address = &source[attribute("src").unwrap_or_default()];
                facts.shown.add(address.split(|&byte| byte == b'?').next().unwrap_or_default());
            }
            b"a" | b"area" if self.wants_anchors && facts.anchors.len() < MAX_ANCHORS => {
                facts.anchors.push(span.start);
            }
            _ => {}
        }
        let kind = match Role::of(name, source, span.start) {
            Some(Role::Entry(kind)) => kind,
            Some(role) if facts.body.is_none() => return self.note_hint(source, role, span),
            _ => return,
        };
        self.canonicals += usize::from(kind == Kind::Canonical);
        if facts.entries.len() == MAX_ENTRIES || self.canonicals > MAX_CANONICALS {
            facts.obstacle = Some(Obstacle::TooComplex);
            return;
        }
        let mut removable = !delicate && !self.body_ended && !may_join(&source[..span.start]);
        let value = match kind {
            Kind::Canonical | Kind::Hreflang => attribute("href"),
            Kind::Robots | Kind::Description => attribute("content"),
            Kind::Title => {
                // A title becomes removable only once its end tag has been seen.
                self.raw = Some(Raw::Title { removable: std::mem::take(&mut removable) });
                None
            }
        };
        let (value, in_head) = (value.unwrap_or(span.end..span.end), self.is_open());
        self.facts.entries.push(Entry { kind, span, value, in_head, removable });
    }

    fn note_hint(&mut self, source: &[u8], role: Role, span: Range<usize>) {
        let hint = |name| {
            let value = Tag::at(source, span.start).attribute(name)?.value;
            Some(Hint { span: span.clone(), value })
        };
        let (is_open, facts) = (self.is_open(), &mut self.facts);
        match role {
            Role::OgUrl if facts.og_url.is_none() => facts.og_url = hint("content"),
            Role::Refresh if facts.refresh.is_none() => facts.refresh = hint("content"),
            Role::Feed if facts.feeds.len() < MAX_HINTS => facts.feeds.extend(hint("href")),
            Role::Json if facts.json_alternates.len() < MAX_HINTS => {
                facts.json_alternates.extend(hint("href"));
            }
            Role::Shortlink if facts.shortlink.is_none() => facts.shortlink = hint("href"),
            Role::Charset if facts.charset.is_none() => {
                facts.charset = meta_charset(source, span.start).map(|charset| (charset, span.end));
            }
            _ => {}
        }
        // Browsers obey a charset or a refresh wherever it stands.
        let needs_head = !matches!(role, Role::Charset | Role::Refresh);
        if needs_head && !is_open && facts.others_outside.len() < MAX_HINTS {
            facts.others_outside.push(span.start);
        }
    }
}

/// Whether `text` ends in half a tag, reference or line ending, which the next bytes could finish.
fn may_join(text: &[u8]) -> bool {
    let last_sign = text.iter().rfind(|byte| !byte.is_ascii_alphanumeric() && **byte != b'#');
    matches!(text.last(), Some(b'<' | b'\r')) || last_sign == Some(&b'&')
}

//! A tokenizer for ordinary heads, which skips text with vector searches.
//!
//! It pauses at anything unusual, such as SVG or `<!--` in a script, and lol_html takes over. It
//! always stops between tokens and outside SVG and MathML, so lol_html needs no earlier state.

use std::ops::Range;

use memchr::memchr;
use smallvec::SmallVec;

use super::open::leaves_foreign_content;
use super::search::find;
use super::tag::{Name, Tag, Token, TokenKind, ends_name, plain_end, skip};
use super::text::is_space;

/// How often one tag may be parsed again as more of it arrives. The limit keeps the cost linear.
const MAX_ATTEMPTS: u8 = 4;

/// Why no further token came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pause {
    NeedsInput,
    Unusual,
}

/// The tokens of one construct. A raw-text element comes whole, so that a pause never falls in it.
pub(super) enum Step {
    One(Token),
    Raw { name: Name, start_tag: Range<usize>, end_tag: Range<usize> },
}

#[derive(Debug, Default)]
pub(super) struct Fast {
    /// Where the next construct starts.
    at: usize,
    /// The search for an unfinished construct's end resumes here.
    searched: usize,
    /// The end of an unfinished raw-text element's start tag.
    open_raw: Option<(Name, usize)>,
    attempts: u8,
    /// The source's length at the last attempt.
    attempted: usize,
    /// Whether the last token was text. If so, whitespace continues that text.
    in_text: bool,
}

impl Fast {
    pub(super) fn starting_at(at: usize) -> Self {
        Self { at, ..Self::default() }
    }

    /// The offset of the first byte that no token has covered.
    pub(super) fn position(&self) -> usize {
        self.at
    }

    /// False in a run of text, and once the search for a construct's end has begun.
    pub(super) fn is_between_tokens(&self) -> bool {
        !self.in_text && self.attempts == 0 && self.searched == 0
    }

    /// Shifts all offsets after the caller has dropped `len` tokenized bytes from the source's
    /// front.
    pub(super) fn forget(&mut self, len: usize) {
        self.at -= len;
        self.searched = self.searched.saturating_sub(len);
        self.attempted = self.attempted.saturating_sub(len);
        if let Some((_, content)) = &mut self.open_raw {
            *content -= len;
        }
    }

    /// Skips text, end tags and the start tags whose name `is_ignored`.
    #[inline(always)]
    pub(super) fn skip_to_start_tag(&mut self, source: &[u8], is_ignored: impl Fn(Name) -> bool) {
        let mut at = self.at;
        loop {
            if source.get(at) != Some(&b'<') {
                at = find(source, at, b'<').unwrap_or(source.len());
            }
            let is_skipped = match source[at..] {
                [_, b'/', first, ..] => first.is_ascii_alphabetic(),
                [_, first, ..] if first.is_ascii_alphabetic() => {
                    is_ignored(Tag::at(source, at).name())
                }
                _ => false,
            };
            let Some(end) = is_skipped.then(|| plain_end(source, at)).flatten() else { break };
            at = end;
        }
        if at != self.at {
            *self = Self::starting_at(at);
        }
    }

    /// Call this after [`Pause::Unusual`]. It skips a whole `<svg>`, if that nests properly and
    /// holds no HTML.
    pub(super) fn skip_svg(&mut self, source: &[u8]) -> Result<(), Pause> {
        let (mut at, mut open) = (self.at, SmallVec::<[Name; 8]>::new());
        loop {
            let is_end_tag = match source[at..] {
                [] | [b'<'] | [b'<', b'/'] => return Err(self.unfinished(source)),
                [b'<', first, ..] if first.is_ascii_alphabetic() => false,
                [b'<', b'/', first, ..] if first.is_ascii_alphabetic() => true,
                _ => return Err(Pause::Unusual),
            };
            let tag = Tag::at(source, at);
            let name = tag.name();
            let Some(end) = tag.end() else { return Err(self.unfinished(source)) };
            let is_plain = match open.last().map(Name::as_bytes) {
                _ if is_end_tag => open.pop() == Some(name),
                None => name.as_bytes() == b"svg",
                Some(b"title" | b"desc" | b"foreignobject") => false,
                Some(_) => {
                    !matches!(name.as_bytes(), b"svg" | b"math")
                        && !leaves_foreign_content(name, source, at)
                }
            };
            let closes_itself = source[end - 2] == b'/' && Tag::at(source, at).closes_itself();
            if !is_end_tag && !closes_itself {
                open.push(name);
            }
            if !is_plain || (open.is_empty() && !is_end_tag) {
                return Err(Pause::Unusual);
            } else if open.is_empty() {
                self.advance(end);
                return Ok(());
            }
            at = find(source, end, b'<').unwrap_or(source.len());
        }
    }

    #[inline(always)]
    pub(super) fn step(&mut self, source: &[u8]) -> Result<Step, Pause> {
        if let Some((name, content)) = self.open_raw {
            return self.raw_element(source, name, content);
        }
        if !self.in_text {
            // Whitespace between tags does not affect the head.
            self.at = skip(source, self.at, is_space);
        }
        let rest = source.get(self.at..).unwrap_or_default();
        let (kind, end) = match rest {
            [] | [b'<'] | [b'<', b'/'] => return Err(Pause::NeedsInput),
            [b'<', first, ..] if first.is_ascii_alphabetic() => return self.start_tag(source),
            [b'<', b'/', first, ..] if first.is_ascii_alphabetic() => {
                let (name, end) = self.tag(source, self.at)?;
                (TokenKind::End(name), end)
            }
            [b'<', b'!', b'-', b'-', ..] => (TokenKind::Ignored, self.comment_end(source)?),
            [b'<', b'!', ..] => (TokenKind::Doctype, self.doctype_end(source)?),
            [b'<', ..] => return Err(Pause::Unusual),
            text => (TokenKind::Text, self.at + memchr(b'<', text).unwrap_or(text.len())),
        };
        let span = self.advance(end);
        self.in_text = kind == TokenKind::Text;
        Ok(Step::One(Token { kind, span }))
    }

    fn advance(&mut self, end: usize) -> Range<usize> {
        std::mem::replace(self, Self::starting_at(end)).at..end
    }

    #[inline(always)]
    fn start_tag(&mut self, source: &[u8]) -> Result<Step, Pause> {
        let (name, end) = self.tag(source, self.at)?;
        match name.as_bytes() {
            b"svg" | b"math" | b"plaintext" => Err(Pause::Unusual),
            _ if name.holds_raw_text() => {
                (self.searched, self.open_raw) = (end, Some((name, end)));
                self.raw_element(source, name, end)
            }
            _ => Ok(Step::One(Token { kind: TokenKind::Start(name), span: self.advance(end) })),
        }
    }

    #[inline(always)]
    fn tag(&mut self, source: &[u8], start: usize) -> Result<(Name, usize), Pause> {
        if self.attempts > 0 && memchr(b'>', &source[self.attempted..]).is_none() {
            self.attempted = source.len();
            return Err(Pause::NeedsInput);
        }
        let tag = Tag::at(source, start);
        let name = tag.name();
        tag.end().map(|end| (name, end)).ok_or_else(|| self.unfinished(source))
    }

    fn unfinished(&mut self, source: &[u8]) -> Pause {
        (self.attempts, self.attempted) = (self.attempts.saturating_add(1), source.len());
        if self.attempts < MAX_ATTEMPTS { Pause::NeedsInput } else { Pause::Unusual }
    }

    fn raw_element(&mut self, source: &[u8], name: Name, content: usize) -> Result<Step, Pause> {
        let (mut from, wanted) = (self.searched, name.as_bytes());
        while let Some(open) = find(source, from, b'<') {
            (self.searched, from) = (open, open + 1);
            match &source[open + 1..] {
                [] => return Err(Pause::NeedsInput),
                // `<!--` in a script starts the escaped states, where `</script>` may not count.
                [b'!', after @ ..] if wanted == b"script" => match after {
                    [] | [b'-'] => return Err(Pause::NeedsInput),
                    [b'-', b'-', ..] => return Err(Pause::Unusual),
                    _ => {}
                },
                [b'/', after @ ..] => {
                    let &next = after.get(wanted.len()).ok_or(Pause::NeedsInput)?;
                    if ends_name(next)
                        && Name::at(source, open + 2..open + 2 + wanted.len()) == name
                    {
                        let end = match next {
                            b'>' => open + wanted.len() + 3,
                            _ => self.tag(source, open)?.1,
                        };
                        let start_tag = self.advance(end).start..content;
                        return Ok(Step::Raw { name, start_tag, end_tag: open..end });
                    }
                }
                _ => {}
            }
        }
        self.searched = source.len();
        Err(Pause::NeedsInput)
    }

    fn comment_end(&mut self, source: &[u8]) -> Result<usize, Pause> {
        let mut end = self.searched.max(self.at + 4);
        self.searched = source.len();
        loop {
            end = find(source, end, b'>').ok_or(Pause::NeedsInput)? + 1;
            // The opening dashes count towards `-->`, as in `<!-->`, but not towards `--!>`.
            if source[..end].ends_with(b"-->") || source[self.at + 4..end].ends_with(b"--!>") {
                return Ok(end);
            }
        }
    }

    fn doctype_end(&mut self, source: &[u8]) -> Result<usize, Pause> {
        let rest = &source[self.at..];
        match (rest.get(..9), memchr(b'>', rest)) {
            (Some(open), Some(close)) if open.eq_ignore_ascii_case(b"<!doctype") => {
                Ok(self.at + close + 1)
            }
            (_, Some(_)) => Err(Pause::Unusual),
            (_, None) => Err(self.unfinished(source)),
        }
    }
}

//! Hands a page back and forth between the two tokenizers.
//!
//! [`Fast`] reads ordinary markup. lol_html ([`Scanner`]) takes over at anything unusual, and hands
//! back once it has read a few kilobytes and stands in plain HTML again.

use std::ops::Range;

use super::facts::Obstacle;
use super::fast::{Fast, Pause, Step};
use super::scan::Scanner;
use super::tag::{Token, TokenKind};

/// lol_html reads at least this many bytes before it hands back. It reads about this far ahead, so
/// handing back sooner would waste work.
const STINT: usize = 4096;

/// Receives the tokens of a page in order, whichever tokenizer made them.
pub(super) trait Consumer {
    /// The longest unfinished construct that the fast tokenizer may wait for. It takes a script
    /// only whole, whereas lol_html can stream one.
    const MAX_WAIT: usize;

    /// Whether a well-formed `<svg>` that holds no HTML may be left out here.
    fn skips_svg(&self) -> bool {
        true
    }

    /// Takes the place of the tokens of such an `<svg>`.
    fn take_svg(&mut self, _source: &[u8], _span: Range<usize>) {}

    /// Moves the fast tokenizer past markup whose tokens are of no use here.
    fn skip(&mut self, fast: &mut Fast, source: &[u8]);
    fn take(&mut self, source: &[u8], token: Token) -> Place;
}

/// Where in the markup a token has left its consumer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// In plain HTML, where either tokenizer can go on.
    Html,
    /// In raw text, SVG or MathML, where only the tokenizer that entered it can go on.
    Nested,
    /// Behind broken SVG or MathML. lol_html may think that it is still inside, so it must not go on.
    Recovered,
    /// The consumer wants no further tokens.
    End,
}

enum Active {
    Fast(Fast),
    /// Also holds the number of bytes that it has read.
    Full(Box<Scanner>, usize),
}

pub(super) struct Tokenizer {
    active: Active,
    /// False only in tests, which compare the fast tokenizer with lol_html.
    uses_fast: bool,
    /// Bytes that are added to lol_html's memory limit.
    spare: usize,
}

impl Tokenizer {
    /// `at` must be between two tokens, in plain HTML.
    pub(super) fn starting_at(at: usize, uses_fast: bool, spare: usize) -> Self {
        let active = match uses_fast {
            true => Active::Fast(Fast::starting_at(at)),
            false => Active::Full(Box::new(Scanner::starting_at(at, spare)), 0),
        };
        Self { active, uses_fast, spare }
    }

    /// The offset of the first byte that no token has covered.
    pub(super) fn position(&self) -> usize {
        match &self.active {
            Active::Fast(fast) => fast.position(),
            Active::Full(scanner, _) => scanner.position(),
        }
    }

    /// Shifts all offsets after the caller has dropped `len` tokenized bytes from the source's front.
    pub(super) fn forget(&mut self, len: usize) {
        match &mut self.active {
            Active::Fast(fast) => fast.forget(len),
            Active::Full(scanner, _) => scanner.forget(len),
        }
    }

    /// The most that it may hold of a source of `len` bytes. lol_html copies an unfinished token.
    pub(super) fn memory(&self, len: usize) -> usize {
        if matches!(self.active, Active::Full(..)) { len } else { 0 }
    }

    /// Tokenizes as much of `source` as possible. `complete` says that no more will come. Returns
    /// true if the consumer has asked to stop.
    pub(super) fn read<C: Consumer>(
        &mut self,
        source: &[u8],
        complete: bool,
        consumer: &mut C,
    ) -> Result<bool, Obstacle> {
        loop {
            match &mut self.active {
                Active::Fast(fast) => {
                    let Some(pause) = read_fast(fast, source, consumer) else { return Ok(true) };
                    let left = source.len() - fast.position();
                    let may_wait = if complete { left == 0 } else { left <= C::MAX_WAIT };
                    if pause == Pause::NeedsInput && may_wait {
                        return Ok(false);
                    }
                    let scanner = Scanner::starting_at(fast.position(), self.spare);
                    self.active = Active::Full(Box::new(scanner), 0);
                }
                Active::Full(scanner, read) => {
                    let Some(token) = scanner.next(source, complete)? else { return Ok(false) };
                    *read += token.span.len();
                    // A text token may stop in mid-run, where a `<` could be read differently.
                    let may_hand_back = *read >= STINT && token.kind != TokenKind::Text;
                    let place = consumer.take(source, token);
                    if place == Place::End {
                        return Ok(true);
                    } else if place == Place::Recovered || (place == Place::Html && may_hand_back) {
                        *self = Self::starting_at(scanner.position(), self.uses_fast, self.spare);
                    }
                }
            }
        }
    }
}

/// Returns why the fast tokenizer paused, or `None` if the consumer has asked to stop.
fn read_fast<C: Consumer>(fast: &mut Fast, source: &[u8], consumer: &mut C) -> Option<Pause> {
    loop {
        consumer.skip(fast, source);
        let last = match fast.step(source) {
            Ok(Step::One(token)) => token,
            Ok(Step::Raw { name, start_tag, end_tag }) => {
                let content = start_tag.end..end_tag.start;
                consumer.take(source, Token { kind: TokenKind::Start(name), span: start_tag });
                consumer.take(source, Token { kind: TokenKind::RawText, span: content });
                Token { kind: TokenKind::End(name), span: end_tag }
            }
            Err(Pause::Unusual) if consumer.skips_svg() => {
                let start = fast.position();
                if let Err(pause) = fast.skip_svg(source) {
                    return Some(pause);
                }
                consumer.take_svg(source, start..fast.position());
                continue;
            }
            Err(pause) => return Some(pause),
        };
        if consumer.take(source, last) == Place::End {
            return None;
        }
    }
}

//! The directives of `<meta name="robots">` and `X-Robots-Tag`.

use std::time::Duration;

use super::date;

/// Directives that take a value after a colon, and so do not name a crawler.
const VALUED: [&str; 4] =
    ["max-snippet", "max-image-preview", "max-video-preview", "unavailable_after"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Directives {
    pub(crate) noindex: bool,
    pub(crate) nofollow: bool,
    /// The earliest valid `unavailable_after`, as the time since 1970.
    unavailable_after: Option<Duration>,
}

impl Directives {
    /// Adds one tag's or header's list. After `name:`, the rest is for that crawler alone; as with
    /// the tags, only Googlebot's counts.
    pub(crate) fn add(&mut self, list: &str) {
        let mut applies = true;
        let mut items = list.split([',', ';']).peekable();
        while let Some(whole) = items.next() {
            let mut item = whole;
            if let Some((name, rest)) = item.split_once(':') {
                let name = name.trim();
                if VALUED.iter().any(|it| name.eq_ignore_ascii_case(it)) {
                    // Its value may be `none`, which alone would mean something else.
                    item = rest.trim_start().split_once(' ').map_or("", |(_, more)| more);
                } else if !name.contains(' ') {
                    applies =
                        ["googlebot", "robots", "*"].iter().any(|it| name.eq_ignore_ascii_case(it));
                    item = rest;
                }
            }
            if applies
                && whole.contains('_')
                && let Some(date) = expiry(whole, items.peek().copied())
            {
                self.unavailable_after =
                    Some(self.unavailable_after.map_or(date, |it| it.min(date)));
            }
            for word in item.split_ascii_whitespace().filter(|_| applies) {
                let is = |directive| word.eq_ignore_ascii_case(directive);
                self.noindex |= is("noindex") || is("none");
                self.nofollow |= is("nofollow") || is("none");
            }
        }
    }

    /// What they mean at `now`: past its `unavailable_after`, a page is as good as `noindex`.
    pub(super) fn at(self, now: Option<Duration>) -> Self {
        let has_expired = self.unavailable_after.zip(now).is_some_and(|(end, now)| end < now);
        Self { noindex: self.noindex || has_expired, ..self }
    }

    pub(super) fn of(list: &str) -> Self {
        let mut this = Self::default();
        this.add(list);
        this
    }
}

/// The date of an `unavailable_after` in `item`. The comma after a weekday puts it in the `next`.
fn expiry(item: &str, next: Option<&str>) -> Option<Duration> {
    const NAME: &[u8] = b"unavailable_after";
    let at = item.as_bytes().windows(NAME.len()).position(|it| it.eq_ignore_ascii_case(NAME))?;
    let value = item[at + NAME.len()..].trim_start().strip_prefix(':')?.trim();
    let after_weekday = value.trim_start_matches(|it: char| it.is_ascii_alphabetic());
    date::parse(if after_weekday.is_empty() { next? } else { after_weekday })
}

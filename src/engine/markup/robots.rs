//! robots.txt, as RFC 9309 defines it, with the customary `Sitemap` and `Crawl-delay` lines.
//!
//! It forgives the same misspellings as Google's parser, since a misspelled rule hides pages too.

use std::ops::Range;
use std::time::Duration;

use url::{Position, Url};
use wildmatch::WildMatchPattern;

use crate::engine::url::percent::{self, HexCase};

/// What is read of the file. The RFC asks for at least 500 KiB.
pub(crate) const MAX_PARSED_BYTES: usize = 512 << 10;
const LONGEST_DELAY: Duration = Duration::from_secs(60);

/// What a line is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Key {
    UserAgent,
    Allow,
    Disallow,
    CrawlDelay,
    Sitemap,
}

/// A key counts if it starts with one of these, in any letter case.
const SPELLINGS: [(Key, &[&str]); 5] = [
    (Key::UserAgent, &["user-agent", "useragent", "user agent"]),
    (Key::Allow, &["allow"]),
    (Key::Disallow, &["disallow", "dissallow", "dissalow", "disalow", "diasllow", "disallaw"]),
    (Key::CrawlDelay, &["crawl-delay"]),
    (Key::Sitemap, &["sitemap", "site-map"]),
];

/// A line's key, and where its value is, without the comment and the space around it.
pub(crate) fn record(line: &[u8]) -> Option<(Key, Range<usize>)> {
    let line = line.split(|&byte| byte == b'#').next()?.trim_ascii_end();
    let text = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).trim_ascii_start();
    let has_space = |text: &[u8]| text.iter().any(u8::is_ascii_whitespace);
    let colon = memchr::memchr(b':', text);
    let end = colon.or_else(|| text.iter().position(u8::is_ascii_whitespace))?;
    let (name, value) = (text[..end].trim_ascii_end(), text[end + 1..].trim_ascii_start());
    let starts_with = |start: &&str| {
        name.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start.as_bytes()))
    };
    let (key, _) = SPELLINGS.into_iter().find(|(_, names)| names.iter().any(starts_with))?;
    // A line without a colon counts only if it has exactly two words. In `Sitemap https://…` the
    // only colon belongs to the URL, and the line does not count.
    let is_garbled =
        (colon.is_none() && has_space(value)) || (key == Key::Sitemap && has_space(name));
    (!is_garbled).then(|| (key, line.len() - value.len()..line.len()))
}

/// The crawler that a `User-agent` line names: `*`, or its letters up to a version or a remark.
fn product_token(value: &str) -> &str {
    let is_letter = |it: char| it.is_ascii_alphabetic() || matches!(it, '-' | '_');
    let star = value.split_ascii_whitespace().next().filter(|word| *word == "*");
    star.or(value.split(|it| !is_letter(it)).next()).unwrap_or_default()
}

/// The default allows everything.
#[derive(Default)]
pub(crate) struct Robots {
    group: Group,
    pub(crate) sitemaps: Vec<String>,
}

/// What the file says to one agent.
#[derive(Default)]
struct Group {
    rules: Vec<Rule>,
    delay: Duration,
}

struct Rule {
    pattern: WildMatchPattern<'*', '\0'>,
    length: usize,
    allows: bool,
    /// As in `Disallow: /shop/`.
    line: String,
}

impl Robots {
    /// What the file says to the crawler named `agent`.
    pub(crate) fn parse(text: &str, agent: &str) -> Self {
        let (mut ours, mut anyones) = (None::<Group>, Group::default());
        let mut sitemaps = Vec::new();
        let (mut for_us, mut for_anyone, mut in_rules) = (false, false, true);
        let text = text.trim_start_matches('\u{feff}');
        for line in text[..text.floor_char_boundary(MAX_PARSED_BYTES)].split(['\n', '\r']) {
            let Some((key, value)) = record(line.as_bytes()) else { continue };
            let value = line[value].trim();
            match key {
                Key::Sitemap => sitemaps.push(value.to_owned()),
                Key::UserAgent => {
                    if std::mem::take(&mut in_rules) {
                        (for_us, for_anyone) = (false, false);
                    }
                    let name = product_token(value);
                    for_us |= name.eq_ignore_ascii_case(agent);
                    for_anyone |= name == "*";
                    if for_us {
                        ours.get_or_insert_default();
                    }
                }
                Key::Allow | Key::Disallow | Key::CrawlDelay => {
                    // Only a rule ends the list of a group's agents (RFC 9309, section 2.2.4).
                    in_rules |= key != Key::CrawlDelay;
                    match &mut ours {
                        Some(ours) if for_us => ours.add(key, value),
                        _ if for_anyone => anyones.add(key, value),
                        _ => {}
                    }
                }
            }
        }
        Self { group: ours.unwrap_or(anyones), sitemaps }
    }

    /// The longest matching rule decides, and `Allow` wins a tie.
    pub(crate) fn allows(&self, url: &Url) -> bool {
        self.allows_target(&url[Position::BeforePath..Position::AfterQuery])
    }

    /// The same for a path and query.
    pub(crate) fn allows_target(&self, target: &str) -> bool {
        self.forbidding_line(target).is_none()
    }

    /// The `Disallow` line that decides for a path and query, unless they are allowed.
    pub(crate) fn forbidding_line(&self, target: &str) -> Option<&str> {
        // A rule names a literal `*` or `$` by its escape.
        let target = comparable(target).replace('*', "%2A").replace('$', "%24");
        let matching = self.group.rules.iter().filter(|rule| rule.pattern.matches(&target));
        let decisive = matching.max_by_key(|rule| (rule.length, rule.allows))?;
        (!decisive.allows).then_some(&decisive.line)
    }

    /// Only the rules for this agent, one a line.
    pub(crate) fn to_lines(&self) -> String {
        self.group.rules.iter().flat_map(|rule| [&rule.line, "\n"]).collect()
    }

    /// Reads what [`to_lines`](Self::to_lines) gave.
    pub(crate) fn from_lines(lines: &str) -> Self {
        Self::parse(&format!("User-agent: *\n{lines}"), "*")
    }

    pub(crate) fn delay(&self) -> Duration {
        self.group.delay
    }
}

impl Group {
    fn add(&mut self, key: Key, value: &str) {
        if key == Key::CrawlDelay {
            let seconds = value.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
            self.delay = seconds.unwrap_or_default().min(LONGEST_DELAY);
        } else if !value.is_empty() {
            let path = comparable(value);
            let pattern = path.strip_suffix('$').map_or_else(|| format!("{path}*"), str::to_owned);
            let pattern = WildMatchPattern::new(&pattern.replace('$', "%24"));
            let allows = key == Key::Allow;
            let line = format!("{}: {value}", if allows { "Allow" } else { "Disallow" });
            self.rules.push(Rule { pattern, length: path.len(), allows, line });
        }
    }
}

/// Normalizes the escapes of a path and query, so that a rule and a URL can be compared.
fn comparable(target: &str) -> String {
    percent::normalize(target, &percent::QUERY, HexCase::Upper).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(file: &str, path: &str) -> bool {
        Robots::parse(file, "canonry")
            .allows(&Url::parse(&format!("https://a.test{path}")).unwrap())
    }

    #[test]
    fn the_longest_match_decides() {
        let file = "USER-AGENT : *\nDisallow: /shop # all of it\nAllow: /shop/open\n\
            Disallow: /*.pdf$\nDisallow: /*?s=\nDisallow: /niño\nDisallow: /tie\nAllow: /tie\nDisallow:";
        for path in ["/", "/Shop", "/shop/open/1", "/a.pdf?x", "/as=", "/tie"] {
            assert!(allows(file, path), "{path}");
        }
        for path in ["/shopping", "/%73hop", "/a/b.pdf", "/a?s=1", "/ni%c3%b1o/"] {
            assert!(!allows(file, path), "{path}");
        }
    }

    #[test]
    fn a_group_that_names_us_replaces_the_general_one() {
        let file = "Disallow: /stray\nUser-agent: *\nDisallow: /\n\nUser-agent: Canonry/1\n\n\
            User-agent: other\nDisallow: /a\nUser-agent: canonry-two\nDisallow: /b\n\
            User-agent: canonry\nDisallow: /c";
        let allowed = ["/stray", "/a", "/b", "/c"].map(|path| allows(file, path));
        assert_eq!(allowed, [true, false, true, false]);
        assert!(allows("User-agent: *\nDisallow: /\nUser-agent: canonry\n", "/"));
    }

    #[test]
    fn a_crawl_delay_does_not_split_a_group() {
        assert!(!allows("User-agent: *\rCrawl-delay: 0\rUser-agent: x\rDisallow: /p/", "/p/"));
    }

    #[test]
    fn escapes_name_a_literal_star_or_dollar() {
        let file = "\u{feff}User-agent: *\nDisallow: /a-%2a.html\nDisallow: /b-%24\nDisallow: /c$d";
        for path in ["/a-*.html", "/a-%2A.html", "/b-$", "/b-$1", "/c$d"] {
            assert!(!allows(file, path), "{path}");
        }
        assert!(allows(file, "/a-x.html") && allows(file, "/b-"));
    }

    #[test]
    fn sitemaps_and_a_bounded_delay_are_read() {
        let robots =
            Robots::parse("Sitemap: https://a.test/s.xml\nUser-agent: *\nCrawl-delay: 0.5", "a");
        assert_eq!(robots.sitemaps, ["https://a.test/s.xml"]);
        assert_eq!(robots.delay(), Duration::from_millis(500));
        for (written, delay) in [("9999", LONGEST_DELAY), ("-1", Duration::ZERO)] {
            assert_eq!(
                Robots::parse(&format!("User-agent: *\nCrawl-delay: {written}"), "a").delay(),
                delay
            );
        }
    }
}

//! Tells whether two responses are the same page, although nonces, clocks and widgets change.
//!
//! A page is reduced to the words that a visitor sees, and those in the paths of its links and
//! images. Words that look generated are dropped. Whatever else varies is learned by asking again.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use lol_html::html_content::TextType;
use lol_html::{HtmlRewriter, Settings, doc_text, element};

use crate::engine::privacy::uuids;

/// Each word, and how often it occurs.
type Words = BTreeMap<String, u32>;

#[derive(Default)]
pub(super) struct Content {
    words: Words,
    /// The URLs of its scripts and style sheets, as written.
    pub(super) assets: Vec<String>,
}

impl Content {
    pub(super) fn of_text(body: &[u8]) -> Self {
        Self { words: words(&String::from_utf8_lossy(body)), assets: Vec::new() }
    }

    pub(super) fn of_html(body: &[u8]) -> Self {
        let (text, mut assets) = (RefCell::new(String::new()), Vec::new());
        let settings = Settings::new()
            .with_strict(false)
            .append_document_content_handler(doc_text!(|chunk| {
                if matches!(chunk.text_type(), TextType::Data | TextType::RCData) {
                    let end = if chunk.last_in_text_node() { " " } else { "" };
                    text.borrow_mut().extend([chunk.as_str(), end]);
                }
                Ok(())
            }))
            .append_element_content_handler(element!("a, img, iframe", |element| {
                let url = element.get_attribute("href").or_else(|| element.get_attribute("src"));
                let path = url.as_deref().and_then(|url| url.split(['?', '#']).next());
                text.borrow_mut().extend([" ", path.unwrap_or_default(), " "]);
                Ok(())
            }))
            .append_element_content_handler(element!("script, link[rel~=stylesheet i]", |asset| {
                assets.extend(asset.get_attribute("src").or_else(|| asset.get_attribute("href")));
                Ok(())
            }));
        let mut reader = HtmlRewriter::new(settings, |_: &[u8]| {});
        if reader.write(body).and_then(|()| reader.end()).is_err() {
            return Self::of_text(body);
        }
        Self { words: words(&htmlize::unescape(text.into_inner())), assets }
    }

    /// Whether the words of `phrase` all occur.
    pub(super) fn mentions(&self, phrase: &str) -> bool {
        words(phrase).keys().all(|word| self.words.contains_key(word))
    }
}

fn words(text: &str) -> Words {
    let text = text.to_lowercase();
    let mut kept: Vec<&str> = Vec::new();
    for run in text.split_whitespace().filter(|run| !is_generated_run(run)) {
        for word in run.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()) {
            match word {
                // "5 minutes ago"
                "ago" => kept.truncate(kept.len().saturating_sub(2)),
                _ if is_generated_word(word) => {}
                _ => kept.push(word),
            }
        }
    }
    let mut words = Words::new();
    for word in kept {
        *words.entry(word.to_owned()).or_default() += 1;
    }
    words
}

/// A time of day, a measured duration such as `0.0123`, or a UUID.
fn is_generated_run(run: &str) -> bool {
    let digits = |bytes: &[u8]| bytes.iter().all(u8::is_ascii_digit);
    let run = run.as_bytes();
    run.windows(4).any(|it| digits(&it[..1]) && it[1] == b':' && digits(&it[2..]))
        || run.windows(5).any(|it| digits(&it[..1]) && it[1] == b'.' && digits(&it[2..]))
        || uuids(run).next().is_some()
}

/// A Unix time, or a long mix of letters and digits.
fn is_generated_word(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    word.is_ascii() && word.len() >= 10 && digits >= 2
}

/// What all the responses for one URL have shown so far.
pub(super) struct Spread {
    /// The least and the most that each word occurred.
    counts: BTreeMap<String, (u32, u32)>,
}

impl Spread {
    pub(super) fn of(content: &Content) -> Self {
        Self { counts: content.words.iter().map(|(word, &n)| (word.clone(), (n, n))).collect() }
    }

    pub(super) fn add(&mut self, content: &Content) {
        for word in content.words.keys() {
            self.counts.entry(word.clone()).or_default();
        }
        for (word, (least, most)) in &mut self.counts {
            let count = content.words.get(word).copied().unwrap_or(0);
            (*least, *most) = (count.min(*least), count.max(*most));
        }
    }

    /// How many words were there every time.
    pub(super) fn steady(&self) -> usize {
        self.counts.values().filter(|&&(least, _)| least > 0).count()
    }

    /// The words that every response here has more often than any response in `other`.
    pub(super) fn beyond<'a>(&'a self, other: &Self, echoes: &BTreeSet<String>) -> Vec<&'a str> {
        let most_there = |word| other.counts.get(word).map_or(0, |&(_, most)| most);
        let own = self.counts.iter().filter(|&(word, &(least, _))| least > most_there(word));
        own.map(|(word, _)| word)
            .filter(|word| !echoes.contains(*word))
            .map(String::as_str)
            .collect()
    }
}

/// The words in which two URLs differ. They are ignored, because a page may print its own address.
pub(super) fn echoes(one: &str, other: &str) -> BTreeSet<String> {
    let [one, other] = [one, other].map(words);
    let differs = |word: &&String| one.get(*word) != other.get(*word);
    one.keys().chain(other.keys()).filter(differs).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spread(pages: &[&str]) -> Spread {
        let mut spread = Spread::of(&Content::of_html(pages[0].as_bytes()));
        pages[1..].iter().for_each(|page| spread.add(&Content::of_html(page.as_bytes())));
        spread
    }

    fn difference(one: &[&str], other: &[&str]) -> String {
        let (one, other, echoes) = (spread(one), spread(other), echoes("/a/index.html", "/a/"));
        [one.beyond(&other, &echoes), other.beyond(&one, &echoes)].concat().join(" ")
    }

    #[test]
    fn generated_text_is_no_difference() {
        let cases = [
            ("<script nonce=a>var n='x'</script><input value=1>", "<script nonce=b>y</script>"),
            ("<p>Token 9f86d081884c7d65", "<p>Token 2c26b46b68ffc68f"),
            ("Made 2026-01-02T09:59:58Z in 0.0123s", "Made 2026-01-02T10:00:01Z in 0.2001s"),
            ("At 1767348000, 5 minutes ago", "At 1767348999, 1 hour ago"),
            ("123e4567-e89b-12d3-a456-426614174000", "00112233-4455-6677-8899-aabbccddeeff"),
            ("<a href='/x?_wpnonce=abc'>A &amp; B</a>", "<a href='/x?_wpnonce=def'>a & b</a>"),
            ("You asked for /a/index.html", "You asked for /A/"),
        ];
        for (one, other) in cases {
            assert_eq!(difference(&[one], &[other]), "", "{one}");
        }
    }

    #[test]
    fn words_prices_and_images_are() {
        assert_eq!(difference(&["<title>Shop</title>"], &["<title>Blog</title>"]), "shop blog");
        assert_eq!(difference(&["Now 9.99"], &["Now 9.50"]), "99 50");
        assert_eq!(difference(&["<img src=cat.png>"], &["<img src=dog.png>"]), "cat dog");
    }

    #[test]
    fn what_varies_between_requests_for_one_url_is_not() {
        assert_eq!(difference(&["Tip: tea", "Tip: jam"], &["Tip: ham", "Tip: tea"]), "");
        assert_eq!(difference(&["Shop tea", "Shop jam"], &["Blog ham", "Blog tea"]), "shop blog");
    }
}

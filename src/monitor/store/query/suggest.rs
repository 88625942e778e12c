//! Finds the page that a missing URL most likely meant, by its slug. In doubt it finds none, since
//! a wrong redirect is cached by browsers.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;

use crate::engine::url::path_of;

/// A shorter slug is too easily another word.
const MIN_NEAR_LETTERS: usize = 6;
/// From this length on, a slug may differ in two letters and not just one.
const LONG_SLUG_LETTERS: usize = 16;
const MAX_SLUG_BYTES: usize = 200;
/// How many slugs that start or end alike are compared with one that is missing.
const MAX_COMPARED: usize = 2000;
const PAGE_EXTENSIONS: [&str; 7] = ["html", "htm", "php", "asp", "aspx", "shtml", "jsp"];
/// These end many different URLs, and say nothing about which page is meant.
const GENERIC: [&str; 6] = ["feed", "embed", "amp", "trackback", "page", "print"];

/// The known pages of one site.
#[derive(Default)]
pub(super) struct Slugs {
    pages: HashMap<String, Vec<String>>,
    /// The slugs by their first three letters and by their last three. One typo leaves either intact.
    by_ends: HashMap<(bool, String), Vec<String>>,
}

impl Slugs {
    pub(super) fn add(&mut self, url: String) {
        let Some(slug) = slug(&url).filter(|_| !url.contains(['?', '*'])) else { return };
        if !self.pages.contains_key(&slug) {
            ends(&slug)
                .into_iter()
                .for_each(|end| self.by_ends.entry(end).or_default().push(slug.clone()));
        }
        self.pages.entry(slug).or_default().push(url);
    }

    pub(super) fn suggest(&self, missing: &str) -> Option<&str> {
        let slug = slug(missing)?;
        let pages = self.pages.get(&slug).or_else(|| self.pages.get(self.nearly(&slug)?))?;
        // With the same path, only the query is at fault.
        only(pages.iter().map(String::as_str)).filter(|page| path_of(page) != path_of(missing))
    }

    /// The one known slug that differs by a typo. Slugs with other numbers are other pages.
    fn nearly(&self, slug: &str) -> Option<&str> {
        let letters = slug.chars().count();
        let typos = match letters {
            ..MIN_NEAR_LETTERS => return None,
            LONG_SLUG_LETTERS.. => 2,
            _ => 1,
        };
        let digits = |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>();
        let alike = ends(slug).map(|end| self.by_ends.get(&end).map_or(&[][..], Vec::as_slice));
        if alike.iter().any(|slugs| slugs.len() > MAX_COMPARED) {
            return None;
        }
        only(alike.into_iter().flatten().map(String::as_str).filter(|known| {
            known.chars().count().abs_diff(letters) <= typos
                && digits(known) == digits(slug)
                && strsim::osa_distance(known, slug) <= typos
        }))
    }
}

/// The one value among `items`, however often it occurs.
fn only<'a>(mut items: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let first = items.next()?;
    items.all(|other| other == first).then_some(first)
}

fn ends(slug: &str) -> [(bool, String); 2] {
    [(false, slug.chars().take(3).collect()), (true, slug.chars().rev().take(3).collect())]
}

/// The last segment that names the page, in lower case, with hyphens between its words. `None` for
/// a number, and for a file that is no page.
fn slug(url: &str) -> Option<String> {
    let path = percent_decode_str(path_of(url)).decode_utf8_lossy().to_lowercase();
    let mut stems = path.rsplit('/').filter(|it| !it.is_empty()).map(|segment| {
        // A link pasted into a sentence often takes its punctuation along.
        let segment = segment.trim_end_matches(['.', ',', ')', ';']);
        match segment.rsplit_once('.') {
            Some((stem, extension)) => PAGE_EXTENSIONS.contains(&extension).then_some(stem),
            None => Some(segment),
        }
    });
    let stem = stems.find(|stem| !matches!(stem, Some("index" | "default" | "")))??;
    let words: Vec<_> =
        stem.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let names_a_page = stem.contains(char::is_alphabetic) && !GENERIC.contains(&stem);
    (names_a_page && stem.len() <= MAX_SLUG_BYTES).then(|| words.join("-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_suggested_only_when_it_is_the_plain_choice() {
        let mut slugs = Slugs::default();
        let known =
            "/hello-world/ /en/contact/ /es/contact/ /cat/ /report-2024/ /ni%C3%B1o/ /page/2/
                     /red-shirt/ /red-skirt/ /config/ /a/feed/ /search/?q=1";
        known.split_whitespace().for_each(|path| slugs.add(format!("https://a.test{path}")));
        let cases = [
            ("/2019/05/hello-world.html", Some("/hello-world/")),
            ("/blog/Hello_World/index.php", Some("/hello-world/")),
            ("/hello-wrold/", Some("/hello-world/")),
            ("/ello-world).", Some("/hello-world/")),
            ("/old/NI%c3%91O", Some("/ni%C3%B1o/")),
            ("/contact/", None),
            ("/car/", None),
            ("/report-2023/", None),
            ("/archive/2/", None),
            ("/red-sirt/", None),
            ("/hello-world.jpg", None),
            ("/hello-world/?page=9", None),
            ("/b/feed/", None),
            ("/old/search", None),
            ("/", None),
        ];
        for (missing, expected) in cases {
            let found = slugs.suggest(&format!("https://a.test{missing}"));
            assert_eq!(found.map(path_of), expected, "{missing}");
        }
    }
}

//! Replaces a page's own URL, slug and title in a culprit with `*`. A template that prints one of
//! them is then one cause on all its pages.
//!
//! Names are compared word by word, so `blue-shoes`, `Blue Shoes` and `blue%20shoes` are all alike.

use std::cmp::Reverse;
use std::ops::Range;

use percent_encoding::percent_decode_str;

use super::hints::without_page_number;
use super::ids;
use super::subject::Subject;
use crate::engine::url::query;

/// What stands between a page's name and the site's name in a title.
const TITLE_SEPARATORS: [&str; 8] = [" - ", " – ", " — ", " | ", " · ", " » ", " • ", " :: "];
/// Longer names are ignored, which bounds the work of a search.
const MAX_WORDS: usize = 64;

/// The names of one page, longest first.
#[derive(Default)]
pub(super) struct OwnNames(Vec<Name>);

struct Name {
    /// In lower case.
    words: Vec<String>,
    /// The punctuation that belongs to a title, as in `¿Qué?`.
    opening: String,
    closing: String,
}

impl Subject<'_> {
    pub(super) fn own_names(&self) -> OwnNames {
        let mut names = OwnNames::of_path(self.own_target().map_or("", |(path, _)| path));
        if let Some(title) = self.title() {
            let parts =
                TITLE_SEPARATORS.iter().fold(title.clone(), |text, it| text.replace(it, "\n"));
            parts.lines().take(4).chain([&*title]).for_each(|part| names.add(part));
        }
        // One letter is too often a word of the culprit itself.
        names
            .0
            .retain(|name| !matches!(&name.words[..], [it] if it.len() == 1 && it.as_str() >= "a"));
        names
    }
}

impl OwnNames {
    fn of_path(path: &str) -> Self {
        let mut names = Self::default();
        let path = percent_decode_str(path).decode_utf8_lossy();
        for path in [path.trim_matches('/'), without_page_number(&path).trim_matches('/')] {
            let slug = path.rsplit('/').next().unwrap_or(path);
            let stem = slug.rsplit_once('.').map_or(slug, |(stem, _)| stem);
            [path, slug, stem].into_iter().for_each(|name| names.add(name));
        }
        names
    }

    fn add(&mut self, name: &str) {
        let spans = words(name);
        let (Some(first), Some(last)) = (spans.first(), spans.last()) else { return };
        if spans.len() <= MAX_WORDS {
            self.0.push(Name {
                words: spans.iter().map(|it| name[it.clone()].to_lowercase()).collect(),
                opening: name[..first.start].to_owned(),
                closing: name[last.end..].to_owned(),
            });
            self.0.sort_by_key(|name| Reverse((name.words.len(), name.closing.len())));
        }
    }

    /// `culprit` with each name replaced. If it has none, it is returned just as it was written.
    pub(super) fn hide_in(&self, culprit: &str) -> String {
        let unescaped = htmlize::unescape(culprit);
        let text = percent_decode_str(&unescaped).decode_utf8_lossy();
        let spans = words(&text);
        let lower: Vec<_> = spans.iter().map(|it| text[it.clone()].to_lowercase()).collect();
        let (mut out, mut done, mut at) = (String::new(), 0, 0);
        while at < spans.len() {
            let name = self.0.iter().find(|name| lower[at..].starts_with(&name.words));
            let Some(name) = name.filter(|_| !names_a_source(&text[..spans[at].start])) else {
                at += 1;
                continue;
            };
            let before = &text[done..spans[at].start];
            out.extend([before.strip_suffix(&name.opening).unwrap_or(before), "*"]);
            at += name.words.len();
            done = spans[at - 1].end;
            done += if text[done..].starts_with(&name.closing) { name.closing.len() } else { 0 };
        }
        if out.is_empty() { culprit.to_owned() } else { out + &text[done..] }
    }
}

/// The culprit for a `page` whose canonical wrongly names `target`.
pub(crate) fn culprit_of_target(page: &str, target: &str) -> String {
    let (own_path, (address, parameters)) = (path_of(query::split(page).0), query::split(target));
    let (origin, path) = address.split_at(address.len() - path_of(address).len());
    let names = OwnNames::of_path(own_path);
    let path = names.hide_in(path);
    // `/staging/` stands for `/staging/*`, because that is what the same fault gives on the home page.
    let folder =
        path.trim_end_matches('/').strip_suffix('*').filter(|it| it.len() > 1 && it.ends_with('/'));
    let parameters = parameters.map(|it| format!("?{}", names.hide_in(&ids::without_integers(it))));
    [origin, folder.unwrap_or(&path), &parameters.unwrap_or_default()].concat()
}

fn path_of(address: &str) -> &str {
    address.match_indices('/').nth(2).map_or("", |(at, _)| &address[at..])
}

/// Whether the word after `before` is part of a host, or of the folder of a plugin or theme. Those
/// say where the culprit comes from, even on a page that happens to have the same name.
fn names_a_source(before: &str) -> bool {
    let is_in_segment = |it: char| it.is_alphanumeric() || matches!(it, '-' | '_' | '.');
    let parent = before.trim_end_matches(is_in_segment);
    ["//", "/plugins/", "/mu-plugins/", "/themes/"].iter().any(|it| parent.ends_with(it))
}

/// The runs of letters and digits. In scripts that use no spaces, each character is a word.
fn words(text: &str) -> Vec<Range<usize>> {
    let stands_alone = |it: char| matches!(it, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{9fff}');
    let (mut words, mut may_extend) = (Vec::<Range<usize>>::new(), false);
    for (at, letter) in text.char_indices().filter(|(_, it)| it.is_alphanumeric()) {
        let end = at + letter.len_utf8();
        match words.last_mut() {
            Some(word) if word.end == at && may_extend && !stands_alone(letter) => word.end = end,
            _ => words.push(at..end),
        }
        may_extend = !stands_alone(letter);
    }
    words
}

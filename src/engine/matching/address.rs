//! What a URL says about its page.

use percent_encoding::percent_decode_str;

use super::words::fold;

const PAGE_EXTENSIONS: [&str; 10] =
    ["html", "htm", "php", "asp", "aspx", "shtml", "jsp", "cfm", "xhtml", "md"];
/// Letters beyond these are not compared.
const MAX_NAME_LETTERS: usize = 300;

/// Splits a URL, or a path alone, into its host without `www.`, its path and its query.
pub(crate) fn split(url: &str) -> (&str, &str, &str) {
    let url = url.split('#').next().unwrap_or(url);
    let (url, query) = url.split_once('?').unwrap_or((url, ""));
    let Some((_, rest)) = url.split_once("://").filter(|_| !url.starts_with('/')) else {
        return ("", url, query);
    };
    let (host, path) = rest.find('/').map_or((rest, "/"), |at| rest.split_at(at));
    (host.strip_prefix("www.").unwrap_or(host), path, query)
}

/// A segment's stem, and its extension if it has one.
pub(super) fn split_extension(segment: &str) -> (&str, Option<&str>) {
    let is_extension = |it: &str| {
        it.len() <= 5
            && it.starts_with(|it: char| it.is_ascii_alphabetic())
            && it.bytes().all(|it| it.is_ascii_alphanumeric())
    };
    match segment.rsplit_once('.') {
        Some((stem, extension)) if is_extension(extension) => (stem, Some(extension)),
        _ => (segment, None),
    }
}

/// The folded words of a URL.
#[derive(Clone, Debug, Default)]
pub(super) struct Address {
    /// The segments before the slug, each followed by a slash.
    pub(super) folder: String,
    /// The last segment that names the page, with any numbers and parameter values after it.
    pub(super) slug: String,
    /// The extension of a file that is no page, or nothing.
    pub(super) file_type: String,
}

impl Address {
    pub(super) fn of(url: &str) -> Self {
        let (_, path, query) = split(url);
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().to_lowercase();
        let path = decode(path);
        // A link pasted into a sentence often takes its punctuation along.
        let path = path.trim_end_matches(['.', ',', ')', ';']);
        let mut segments: Vec<_> = path.split('/').filter(|it| !it.is_empty()).collect();
        let mut file_type = String::new();
        if let Some(last) = segments.pop() {
            match split_extension(last) {
                (stem, Some(extension)) if PAGE_EXTENSIONS.contains(&extension) => {
                    segments.extend(Some(stem).filter(|it| !matches!(*it, "index" | "default")));
                }
                ("index", None) => {}
                (_, extension) => {
                    file_type.extend(extension);
                    segments.push(last);
                }
            }
        }
        let named = segments.iter().rposition(|it| it.contains(char::is_alphabetic)).unwrap_or(0);
        let values = query.split('&').map(|it| decode(it.split_once('=').map_or(it, |it| it.1)));
        let slug = values.fold(segments[named..].join(" "), |slug, value| slug + " " + &value);
        let folder = segments[..named].iter().map(|it| name(it) + "/").collect();
        Self { folder, slug: name(&slug), file_type }
    }
}

/// The start of a slug or a title, folded.
pub(super) fn name(text: &str) -> String {
    fold(text.char_indices().nth(MAX_NAME_LETTERS).map_or(text, |(end, _)| &text[..end]))
}

/// The numbers in a name, in order and without leading zeros.
pub(super) fn numbers(name: &str) -> impl Iterator<Item = &str> {
    let runs = name.split(|it: char| !it.is_numeric()).filter(|it| !it.is_empty());
    runs.map(|it| it.trim_start_matches('0'))
}

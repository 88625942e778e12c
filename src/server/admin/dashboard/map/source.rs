//! Writes a URL as the `from` of a row.

/// A `from` that matches this one URL of `site`. There is none for a URL that a map would take for
/// a pattern, or that is masked or shortened, since those have a `*` too.
pub(crate) fn source_cell(site: &str, url: &str) -> Option<String> {
    let path = url.strip_prefix(site).filter(|it| it.starts_with('/') && !it.starts_with("//"));
    (!url.contains(['*', '{', '}'])).then(|| path.unwrap_or(url).to_owned())
}

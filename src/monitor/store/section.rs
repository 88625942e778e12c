//! The part of a site that some pages are in.

use crate::engine::url::path_of;

/// The longest path that the URLs so far all start with.
#[derive(Default)]
pub(super) struct Section(Option<String>);

impl Section {
    pub(super) fn of<'a>(urls: impl IntoIterator<Item = &'a String>) -> Self {
        let mut section = Self::default();
        urls.into_iter().for_each(|url| section.add(url));
        section
    }

    pub(super) fn add(&mut self, url: &str) {
        let path = path_of(url);
        let known = self.0.get_or_insert_with(|| path.to_owned());
        if known != path {
            let shared = folders(known).find(|folder| path.starts_with(folder));
            known.truncate(shared.map_or(0, str::len));
        }
    }

    /// It ends with a slash, unless all the URLs have this very path.
    pub(super) fn path(&self) -> &str {
        self.0.as_deref().filter(|it| !it.is_empty()).unwrap_or("/")
    }
}

/// Each start of `path` that ends with a slash, the longest first.
fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(at, _)| &path[..=at])
}

/// The folders above a page, the nearest first: `/a/` and `/` for `/a/b/`.
pub(super) fn folders_above(url: &str) -> impl Iterator<Item = &str> {
    folders(path_of(url).trim_end_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_ends_between_segments() {
        for (paths, expected) in [
            ("/product/hat/ /product/hood/", "/product/"),
            ("/product/ /product/hat/?a=/b", "/product/"),
            ("/product/hat/ /products/hat/", "/"),
            ("/a/b.html /a/b.html?x", "/a/b.html"),
            ("", "/"),
        ] {
            let urls =
                Vec::from_iter(paths.split_whitespace().map(|it| format!("https://a.test{it}")));
            assert_eq!(Section::of(&urls).path(), expected, "{paths}");
        }
    }
}

//! Which WordPress object a page shows. It stays the same when the page gets another URL.

use serde::{Deserialize, Serialize};

use crate::engine::url::query;

/// A longer link is not kept, so that a remembered page stays small.
const MAX_LINK: usize = 256;

/// The two links by which WordPress names an object. At least one is known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    /// Such as `https://example.com/wp-json/wp/v2/pages/5`.
    pub(crate) rest: Option<String>,
    /// Such as `https://example.com/?p=5`. Terms and authors have none.
    pub(crate) shortlink: Option<String>,
}

impl Identity {
    /// Takes the first of a page's `alternate` links that is an object's REST route, and the first
    /// of its shortlinks that has an id.
    pub(crate) fn of(
        alternates: impl Iterator<Item: AsRef<str>>,
        shortlinks: impl Iterator<Item: AsRef<str>>,
    ) -> Option<Self> {
        let rest = first(alternates, |url| object(url).is_some());
        let shortlink = first(shortlinks, |url| post_id(url).is_some());
        (rest.is_some() || shortlink.is_some()).then_some(Self { rest, shortlink })
    }

    /// The object's number. Posts, terms and authors are numbered separately.
    pub(crate) fn id(&self) -> Option<u64> {
        self.object().map(|(_, id)| id).or_else(|| post_id(self.shortlink.as_ref()?))
    }

    /// Whether both name the same object, even if each knows only one of its links.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self.object(), other.object()) {
            (Some(one), Some(another)) => one == another,
            _ => self.id() == other.id() && self.may_be_post() && other.may_be_post(),
        }
    }

    /// The URL whose JSON has the object's present address as `link`.
    pub(crate) fn rest_request(&self) -> Option<String> {
        let rest = self.rest.as_ref()?;
        Some(format!("{rest}{}_fields=link", if rest.contains('?') { '&' } else { '?' }))
    }

    /// A URL that WordPress redirects to the object's present address. Tags have none.
    pub(crate) fn short_request(&self) -> Option<String> {
        self.shortlink.clone().or_else(|| {
            let (rest, (collection, id)) = (self.rest.as_ref()?, self.object()?);
            let (home, _) = rest.split_once("wp-json/").or_else(|| rest.split_once('?'))?;
            let name = match collection {
                "categories" => "cat",
                "users" => "author",
                _ => self.may_be_post().then_some("p")?,
            };
            Some(format!("{home}?{name}={id}"))
        })
    }

    fn object(&self) -> Option<(&str, u64)> {
        object(self.rest.as_ref()?)
    }

    pub(crate) fn may_be_post(&self) -> bool {
        let is_term_or_author = |(kind, _): (&str, u64)| {
            matches!(kind, "categories" | "tags" | "users" | "product_cat" | "product_tag")
        };
        self.shortlink.is_some() || !self.object().is_some_and(is_term_or_author)
    }
}

fn first<S: AsRef<str>>(
    mut urls: impl Iterator<Item = S>,
    fits: fn(&str) -> bool,
) -> Option<String> {
    urls.find_map(|url| {
        let url = url.as_ref().trim_ascii();
        let is_absolute = url.starts_with("https://") || url.starts_with("http://");
        (is_absolute && url.len() <= MAX_LINK && fits(url)).then(|| url.to_owned())
    })
}

/// The collection and the id in a REST route, such as `pages` and 5.
fn object(url: &str) -> Option<(&str, u64)> {
    // With plain permalinks, the route is a parameter. A site may also rename `/wp-json/`.
    let path =
        Some(query::split(url).0).filter(|it| it.contains("/wp-json/") || it.contains("/wp/v2/"));
    let mut segments = parameter(url, "rest_route=").or(path)?.trim_end_matches('/').rsplit('/');
    let id = segments.next()?.parse().ok()?;
    Some((segments.next()?, id))
}

fn post_id(shortlink: &str) -> Option<u64> {
    parameter(shortlink, "p=").or_else(|| parameter(shortlink, "page_id="))?.parse().ok()
}

fn parameter<'a>(url: &'a str, start: &str) -> Option<&'a str> {
    query::pieces(query::split(url).1?).find_map(|piece| piece.strip_prefix(start))
}

#[cfg(test)]
mod tests {
    use super::Identity;

    fn identity(rest: &str, shortlink: &str) -> Option<Identity> {
        let on_site = |path| std::iter::once(format!("https://a.test{path}"));
        Identity::of(on_site(rest), on_site(shortlink))
    }

    #[test]
    fn only_links_to_an_object_count() {
        for (rest, shortlink, id) in [
            ("/wp-json/wp/v2/pages/5", "", Some(5)),
            ("/blog/wp-json/shop/v1/books/5?lang=es", "", Some(5)),
            ("/index.php?rest_route=/wp/v2/posts/5", "", Some(5)),
            ("/api/wp/v2/tags/5", "", Some(5)),
            ("/wp-json/", "/?p=7", Some(7)),
            ("/wp-json/oembed/1.0/embed?url=https://a.test/p/5", "/", None),
            ("/es/news/5", "/?amp=7", None),
        ] {
            assert_eq!(identity(rest, shortlink).and_then(|it| it.id()), id, "{rest} {shortlink}");
        }
        let request = |rest| identity(rest, "").unwrap().rest_request().unwrap();
        assert!(request("/wp-json/wp/v2/pages/5").ends_with("/5?_fields=link"));
        assert!(request("/?rest_route=/wp/v2/pages/5").ends_with("/5&_fields=link"));
    }

    #[test]
    fn one_object_is_recognized_by_either_link() {
        let (page, tag) = ("/wp-json/wp/v2/pages/5", "/wp-json/wp/v2/tags/5");
        for (one, other, is_same) in [
            ((page, "/?p=5"), ("/?rest_route=/wp/v2/pages/5", ""), true),
            ((page, ""), ("", "/?p=5"), true),
            ((page, "/?p=5"), ("", "/?p=6"), false),
            ((page, ""), (tag, ""), false),
            ((tag, ""), ("", "/?p=5"), false),
        ] {
            let [a, b] = [one, other].map(|(rest, shortlink)| identity(rest, shortlink).unwrap());
            assert_eq!([a.is_same(&b), b.is_same(&a)], [is_same; 2], "{one:?} {other:?}");
        }
    }
}

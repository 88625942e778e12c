//! Where each format keeps its URLs.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Urlset,
    Index,
    Rss,
    Atom,
}

/// What a URL names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Page,
    Sitemap,
    /// The target of `<?xml-stylesheet?>`.
    Stylesheet,
    /// An alternate, an image, an enclosure or the like.
    Other,
}

impl Format {
    /// Here and in the methods below, element names are given as [`local_name`] returns them.
    pub(super) fn of_root(name: &str) -> Option<Self> {
        match name {
            "urlset" => Some(Self::Urlset),
            "sitemapindex" => Some(Self::Index),
            "rss" => Some(Self::Rss),
            "feed" => Some(Self::Atom),
            _ => None,
        }
    }

    pub(crate) fn is_feed(self) -> bool {
        matches!(self, Self::Rss | Self::Atom)
    }

    /// Whether `path` ends with an entry of a feed.
    pub(super) fn is_entry(self, path: &[&str]) -> bool {
        matches!((self, path), (Self::Rss, [_, _, "item"]) | (Self::Atom, [_, "entry"]))
    }

    /// Whether `path` ends with the id of an entry.
    pub(super) fn is_id(self, path: &[&str]) -> bool {
        matches!(
            (self, path),
            (Self::Rss, [_, _, "item", "guid"]) | (Self::Atom, [_, "entry", "id"])
        )
    }

    /// The role of an element's text, if that is a URL. `path` ends with the element itself. A
    /// `guid` or an `id` never has a role, since a feed reader would take a changed one for a new
    /// post.
    pub(super) fn role_of_text(self, path: &[&str]) -> Option<Role> {
        match (self, path) {
            (Self::Urlset, [_, _, "loc"]) | (Self::Rss, [_, _, "item", "link"]) => Some(Role::Page),
            (Self::Index, [_, _, "loc"]) => Some(Role::Sitemap),
            (Self::Urlset, [_, _, _, "loc" | "content_loc" | "player_loc" | "thumbnail_loc"])
            | (Self::Rss, [_, _, "link"] | [_, _, "image", "link" | "url"])
            | (Self::Rss, [_, _, "item", "comments" | "commentrss"])
            | (Self::Atom, [_, "icon" | "logo"]) => Some(Role::Other),
            _ => None,
        }
    }

    /// The attribute of an element that holds a URL, if it has one.
    pub(super) fn url_attribute(self, path: &[&str]) -> Option<&'static str> {
        match (self, path) {
            (Self::Urlset, [_, _, "link"])
            | (Self::Rss, [_, _, "link" | "image"] | [_, _, "item", "link" | "image"])
            | (Self::Atom, [_, "link"] | [_, "entry", "link"]) => Some("href"),
            (Self::Rss, [_, _, "item", .., "enclosure" | "content" | "thumbnail"]) => Some("url"),
            _ => None,
        }
    }
}

/// An element's name without its prefix, in lower case.
pub(super) fn local_name(name: &str) -> Cow<'_, str> {
    let local = name.rsplit(':').next().unwrap_or(name);
    if local.bytes().any(|byte| byte.is_ascii_uppercase()) {
        local.to_ascii_lowercase().into()
    } else {
        local.into()
    }
}

//! Rewrites a site's own URLs in pages, sitemaps, feeds and robots.txt to where they redirect.
//!
//! Each rewriter finds the bytes of a URL, and `Policy::final_url` says what it becomes. Nothing is
//! serialized again, so every other byte stays as it came. No origin is asked.

mod css;
mod html;
mod json;
mod memo;
mod output;
mod placeholder;
mod robots;
mod spelling;
mod srcset;
#[cfg(test)]
mod tests;
mod xml;

pub(crate) use html::HtmlRewriter;
pub(crate) use robots::robots_edits;
pub(crate) use xml::XmlRewriter;

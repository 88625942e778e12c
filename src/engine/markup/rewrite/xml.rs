//! The URLs in a sitemap or a feed.

use url::Url;

use super::output::Output;
use super::spelling::{Syntax, Urls, names_host};
use crate::engine::markup::coding::Filter;
use crate::engine::markup::xml::{Entry, Link, Reader, Role, Visitor};
use crate::engine::policy::{Policy, Respell};

pub(crate) struct XmlRewriter {
    reader: Reader,
    file: File,
}

struct File {
    urls: Urls,
    output: Output,
}

impl XmlRewriter {
    /// `url` is the file's address.
    pub(crate) fn new(policy: &Policy, url: Url) -> Self {
        let urls = Urls { policy: policy.clone(), base: url, charset: encoding_rs::UTF_8 };
        Self { reader: Reader::new(false), file: File { urls, output: Output::default() } }
    }
}

impl Filter for XmlRewriter {
    fn push(&mut self, bytes: &[u8]) {
        self.reader.push(bytes, &mut self.file);
    }

    fn finish(&mut self) {
        self.reader.finish(&mut self.file);
    }

    fn output(&mut self) -> &mut Vec<u8> {
        &mut self.file.output.bytes
    }

    fn memory(&self) -> usize {
        self.reader.memory()
    }
}

impl Visitor for File {
    fn link(&mut self, link: Link<'_>, is_sound: bool) {
        let respell = match link.role {
            // Feed readers know such an entry by its URLs, and would take it for a new post.
            _ if link.entry == Some(Entry::WithoutId) => return,
            Role::Stylesheet => Respell::Origin,
            // People follow an entry's links, as they do an `<a>`.
            _ if link.entry.is_some() => Respell::Final,
            _ => Respell::Page,
        };
        // A relative URL may depend on `xml:base`, and one that is not UTF-8 on the declaration.
        let is_absolute =
            names_host(link.raw) && (link.role == Role::Stylesheet || !link.raw.starts_with(b"/"));
        let syntax = if link.is_cdata { Syntax::Plain } else { Syntax::Xml };
        if is_sound
            && is_absolute
            && str::from_utf8(link.raw).is_ok()
            && let Some(bytes) = self.urls.rewrite(link.raw, syntax, respell)
        {
            self.output.replace(link.span, &bytes);
        }
    }

    fn passed(&mut self, bytes: &[u8]) {
        self.output.write(bytes);
    }
}

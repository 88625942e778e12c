//! The URLs in a page's attributes, JSON and styles.

use std::ops::Range;

use encoding_rs::Encoding;
use url::{Position, Url};

use super::memo::{self, Link};
use super::output::Output;
use super::spelling::{Syntax, Urls, names_host};
use super::{css, json, srcset};
use crate::engine::markup::coding::Filter;
use crate::engine::markup::html::{
    Element, ElementStream, Name, Tag, Visitor, has_token, keywords,
};
use crate::engine::policy::{Policy, Respell, Signal, Signals};

/// The `<meta>` tags whose content is the URL of an image or other media.
const MEDIA_TAGS: [&str; 12] = [
    "og:image",
    "og:image:url",
    "og:image:secure_url",
    "og:video",
    "og:video:url",
    "og:video:secure_url",
    "og:audio",
    "og:audio:url",
    "og:audio:secure_url",
    "twitter:image",
    "twitter:image:src",
    "msapplication-TileImage",
];

pub(crate) struct HtmlRewriter {
    stream: ElementStream,
    page: Page,
}

struct Page {
    urls: Urls,
    signals: Signals,
    has_base: bool,
    is_base_on_site: bool,
    output: Output,
}

impl HtmlRewriter {
    /// `url` is the page's address.
    pub(crate) fn new(
        policy: &Policy,
        signals: Signals,
        url: Url,
        charset: &'static Encoding,
    ) -> Self {
        let is_base_on_site = is_on_site(&url, policy);
        let urls = Urls { policy: policy.clone(), base: url, charset };
        let page =
            Page { urls, signals, has_base: false, is_base_on_site, output: Output::default() };
        Self { stream: ElementStream::new(true), page }
    }

    /// Takes the page's `<base href>` ahead of the stream, since it applies to earlier links too.
    pub(crate) fn with_base(mut self, base: Url) -> Self {
        self.page.set_base(base);
        self
    }

    /// Leaves every byte to lol_html, as a reference for the fast tokenizer.
    #[cfg(test)]
    pub(super) fn without_fast_path(self) -> Self {
        Self { stream: ElementStream::new(false), ..self }
    }
}

impl Filter for HtmlRewriter {
    fn push(&mut self, bytes: &[u8]) {
        self.stream.push(bytes, &mut self.page);
    }

    fn finish(&mut self) {
        self.stream.finish(&mut self.page);
    }

    fn output(&mut self) -> &mut Vec<u8> {
        &mut self.page.output.bytes
    }

    fn memory(&self) -> usize {
        self.stream.memory()
    }
}

#[inline(always)]
#[rustfmt::skip]
fn has_url_attribute(name: Name) -> bool {
    matches!(
        name.as_bytes(),
        b"a" | b"area" | b"form" | b"link" | b"meta" | b"base" | b"script" | b"img" | b"source"
            | b"iframe" | b"frame" | b"video" | b"audio" | b"track" | b"embed" | b"input"
    )
}

impl Visitor for Page {
    #[inline(always)]
    fn wants(&self, name: Name) -> bool {
        // Any element may have a `style` attribute.
        self.signals.has(Signal::Inline) || has_url_attribute(name)
    }

    #[inline(never)]
    fn element(&mut self, element: Element<'_>) {
        let source = element.source;
        if self.signals.has(Signal::Inline) {
            let style = Tag::at(source, element.start_tag.start).attribute("style");
            self.css(source, style.map(|it| it.value).unwrap_or_default());
        }
        let tag = Tag::at(source, element.start_tag.start);
        match element.name.as_bytes() {
            b"style" => self.css(source, element.content),
            _ if !has_url_attribute(element.name) => {}
            b"a" | b"area" => {
                let href = tag.attribute("href").map(|it| it.value);
                self.rewrite(source, href, Signal::Links, Respell::Final);
            }
            b"form" => {
                let action = tag.attribute("action").map(|it| it.value);
                self.rewrite(source, action, Signal::Links, Respell::Origin);
            }
            b"link" => self.link(source, tag),
            b"meta" => self.meta(source, tag),
            b"base" if element.in_template => {}
            b"base" => self.base(source, tag),
            name => {
                if self.signals.has(Signal::Assets) {
                    self.assets(source, tag);
                }
                if name == b"script" {
                    let tag = Tag::at(source, element.start_tag.start);
                    let kind = tag.attribute("type").map(|it| it.value);
                    self.script(source, kind, element.content);
                }
            }
        }
    }

    fn passed(&mut self, bytes: &[u8]) {
        self.output.write(bytes);
    }
}

impl Page {
    /// Scripts that load images lazily keep their URLs in the `data-` attributes.
    fn assets(&mut self, source: &[u8], tag: Tag<'_>) {
        let [srcset, lazy_srcset, urls @ ..] = tag.pick([
            "srcset",
            "data-srcset",
            "src",
            "data-src",
            "data-lazy-src",
            "data-original",
            "poster",
            "data-poster",
        ]);
        for url in urls {
            self.rewrite(source, url, Signal::Assets, Respell::Origin);
        }
        self.srcset(source, srcset);
        self.srcset(source, lazy_srcset);
    }

    fn link(&mut self, source: &[u8], tag: Tag<'_>) {
        let [rel, href, hreflang, srcset] = tag.pick(["rel", "href", "hreflang", "imagesrcset"]);
        let rel = keywords(&source[rel.unwrap_or_default()]);
        let is = |token| has_token(&rel, token);
        if is("canonical") {
            // The canonical is left to `html.mode`, whose edits check more before they change it.
        } else if is("next") || is("prev") || (is("alternate") && hreflang.is_some()) {
            self.rewrite(source, href, Signal::Meta, Respell::Page);
        } else {
            self.rewrite(source, href, Signal::Assets, Respell::Origin);
            self.srcset(source, srcset);
        }
    }

    fn meta(&mut self, source: &[u8], tag: Tag<'_>) {
        let [property, name, content] = tag.pick(["property", "name", "content"]);
        let is_any = |wanted: &[&str]| {
            let mut labels = [&property, &name].into_iter().flatten().map(|it| &source[it.clone()]);
            labels.any(|label| wanted.iter().any(|it| label.eq_ignore_ascii_case(it.as_bytes())))
        };
        if is_any(&["og:url", "twitter:url"]) {
            self.rewrite(source, content, Signal::Meta, Respell::Page);
        } else if is_any(&MEDIA_TAGS) {
            self.rewrite(source, content, Signal::Assets, Respell::Origin);
        }
    }

    fn base(&mut self, source: &[u8], tag: Tag<'_>) {
        let Some(href) = tag.attribute("href") else { return };
        let written = &source[href.value.clone()];
        if !std::mem::replace(&mut self.has_base, true) {
            let base = self.urls.base.join(&self.urls.decode(written, Syntax::Html));
            if let Some(base) = base.ok().filter(|it| !matches!(it.scheme(), "data" | "javascript"))
            {
                self.set_base(base);
            }
        }
        if let Some(signal) = self.base_signal().filter(|_| names_host(written.trim_ascii())) {
            self.rewrite(source, Some(href.value), signal, Respell::Origin);
        }
    }

    /// Links and assets both depend on `<base href>`, so it is rewritten if either of them is.
    fn base_signal(&self) -> Option<Signal> {
        [Signal::Links, Signal::Assets].into_iter().find(|&it| self.signals.has(it))
    }

    /// Relative URLs resolve against the base as it is delivered.
    fn set_base(&mut self, base: Url) {
        let rewrite = |_| self.urls.policy.final_url(base.as_str(), &base, Respell::Origin);
        let rewritten = self.base_signal().and_then(rewrite).and_then(|it| it.parse().ok());
        (self.urls.base, self.has_base) = (rewritten.unwrap_or(base), true);
        self.is_base_on_site = is_on_site(&self.urls.base, &self.urls.policy);
    }

    fn srcset(&mut self, source: &[u8], value: Option<Range<usize>>) {
        let Some(value) = value.filter(|_| self.signals.has(Signal::Assets)) else { return };
        for url in srcset::urls(&source[value.clone()]) {
            let url = value.start + url.start..value.start + url.end;
            self.rewrite(source, Some(url), Signal::Assets, Respell::Origin);
        }
    }

    fn css(&mut self, source: &[u8], text: Range<usize>) {
        for url in css::urls(&source[text.clone()]) {
            let url = text.start + url.start..text.start + url.end;
            self.rewrite(source, Some(url), Signal::Inline, Respell::Origin);
        }
    }

    fn script(&mut self, source: &[u8], kind: Option<Range<usize>>, content: Range<usize>) {
        let kind = source[kind.unwrap_or_default()].trim_ascii();
        let is_json_ld = kind.eq_ignore_ascii_case(b"application/ld+json");
        if !self.signals.has(if is_json_ld { Signal::Meta } else { Signal::Inline }) {
            return;
        }
        let text = &source[content.clone()];
        let rewrite = |string| {
            if let Some((range, bytes)) = json::replacement(text, string, &self.urls) {
                self.output.replace(content.start + range.start..content.start + range.end, &bytes);
            }
        };
        match is_json_ld || kind.eq_ignore_ascii_case(b"importmap") {
            true => json::strings(text).for_each(rewrite),
            false => json::encoded_urls(text).for_each(rewrite),
        }
    }

    fn rewrite(
        &mut self,
        source: &[u8],
        value: Option<Range<usize>>,
        signal: Signal,
        respell: Respell,
    ) {
        let Some(value) = value.filter(|_| self.signals.has(signal)) else { return };
        let start = value.end - source[value.clone()].trim_ascii_start().len();
        let raw = source[value].trim_ascii();
        let Self { urls, output, .. } = self;
        let rewrite = || urls.rewrite(raw, Syntax::Html, respell);
        let replace = |new: &[u8]| output.replace(start..start + raw.len(), new);
        if self.is_base_on_site && is_same_on_every_page(raw) {
            let link = Link { policy: urls.policy.serial(), respell, url: raw };
            memo::with_new_form(link, rewrite, replace);
        } else {
            rewrite().as_deref().map(replace);
        }
    }
}

fn is_on_site(url: &Url, policy: &Policy) -> bool {
    &url[..Position::BeforePath] == policy.origin()
}

/// Whether a link depends neither on its page's path nor on its page's charset.
fn is_same_on_every_page(url: &[u8]) -> bool {
    (url.starts_with(b"/") || names_host(url)) && url.is_ascii()
}

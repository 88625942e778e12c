//! The title and the visible main text of a page.

use std::cell::RefCell;

use lol_html::html_content::TextChunk;
use lol_html::{HtmlRewriter, MemorySettings, Settings, doc_text, text};

/// Elements whose text a visitor does not read.
const UNSEEN: &str = "title, script, style, noscript, template, svg, iframe, select, textarea, \
    [hidden], nav, [role=navigation], [role=dialog], dialog";
/// Elements that surround the content, unless they are part of an article.
const FRAME: &str =
    "header, footer, aside, [role=banner], [role=contentinfo], [role=complementary]";
const MAX_PARSER_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Content {
    /// The first `<title>`, or else the first `<h1>`.
    pub(crate) title: String,
    /// The text of `<main>`, or else of the body without its header, footer and sidebars.
    pub(crate) text: String,
}

/// A kind of element that a text is in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Within {
    Unseen,
    Frame,
    Article,
    Main,
    Title,
    Svg,
    Heading,
}

#[derive(Default)]
struct Reading {
    node: String,
    within: Vec<Within>,
    title: String,
    heading: String,
    main: String,
    body: String,
}

impl Content {
    /// Markup that is too deep or too large to parse gives the text up to that place.
    pub(crate) fn of(html: &str) -> Self {
        let reading = &RefCell::new(Reading::default());
        let memory = MemorySettings::new().with_max_allowed_memory_usage(MAX_PARSER_BYTES);
        let mut settings = Settings::new().with_strict(false).with_memory_settings(memory);
        for (selector, within) in [
            (UNSEEN, Within::Unseen),
            (FRAME, Within::Frame),
            ("article", Within::Article),
            ("main, [role=main]", Within::Main),
            ("title", Within::Title),
            ("svg", Within::Svg),
            ("h1", Within::Heading),
        ] {
            settings = settings.append_element_content_handler(text!(selector, move |_| {
                reading.borrow_mut().within.push(within);
                Ok(())
            }));
        }
        // lol_html calls this after the handlers of the elements around the text.
        let settings = settings.append_document_content_handler(doc_text!(|chunk| {
            reading.borrow_mut().take(chunk);
            // Nobody reads the output, so lol_html need not encode the text again.
            chunk.remove();
            Ok(())
        }));
        let mut parser = HtmlRewriter::new(settings, |_: &[u8]| {});
        let _ = parser.write(html.as_bytes()).and_then(|()| parser.end());
        let Reading { title, heading, main, body, .. } = reading.take();
        let either = |first: String, second| if first.is_empty() { second } else { first };
        Self { title: either(title, heading), text: either(main, body) }
    }
}

impl Reading {
    fn take(&mut self, chunk: &TextChunk<'_>) {
        self.node.push_str(chunk.as_str());
        if chunk.last_in_text_node() {
            self.end_node();
            self.node.clear();
        }
        self.within.clear();
    }

    fn end_node(&mut self) {
        let is = |within| self.within.contains(&within);
        if is(Within::Title) && !is(Within::Svg) && self.title.is_empty() {
            append(&mut self.title, &self.node);
        }
        if is(Within::Unseen) {
            return;
        }
        if is(Within::Heading) && self.heading.is_empty() {
            append(&mut self.heading, &self.node);
        }
        if is(Within::Main) {
            append(&mut self.main, &self.node);
        } else if self.main.is_empty() && (!is(Within::Frame) || is(Within::Article)) {
            append(&mut self.body, &self.node);
        }
    }
}

/// Adds the words of a text node, with single spaces between them.
fn append(text: &mut String, node: &str) {
    for word in htmlize::unescape(node).split_whitespace() {
        if !text.is_empty() {
            text.push(' ');
        }
        text.push_str(word);
    }
}

//! An outline of the stack of open elements: enough to tell HTML from SVG, MathML and template
//! contents. It does no error recovery for HTML elements, whose nesting rarely matters for that.

use super::tag::{Name, Tag};
use super::text::keywords;

/// Browsers stop nesting at about this depth too.
const MAX_DEPTH: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Namespace {
    Html,
    Svg,
    MathMl,
}

#[derive(Clone, Copy, Debug)]
struct Element {
    name: Name,
    namespace: Namespace,
    /// Start tags inside it are read as HTML.
    holds_html: bool,
}

#[derive(Debug, Default)]
pub(super) struct OpenElements {
    stack: Vec<Element>,
    templates: usize,
    foreign: usize,
    /// Open tables, selects and their like, in which one tag can change how the next is read.
    modal: usize,
    /// Whether lol_html may think that it is in another namespace than this stack says.
    diverged: bool,
    /// Whether some tag had an effect that only a full tree builder could know.
    guessed: bool,
}

impl OpenElements {
    pub(super) fn in_template(&self) -> bool {
        self.templates > 0
    }

    /// Whether a start tag here is plainly HTML, with no doubt left over from earlier markup.
    pub(super) fn is_empty(&self) -> bool {
        self.stack.is_empty() && !self.diverged
    }

    pub(super) fn in_foreign_content(&self) -> bool {
        self.foreign > 0
    }

    pub(super) fn holds(&self, name: Name) -> bool {
        self.stack.iter().any(|it| it.name == name)
    }

    /// Whether taking out a void element here could change how its neighbours are parsed.
    pub(super) fn is_delicate(&self) -> bool {
        self.foreign > 0 || self.modal > 0
    }

    pub(super) fn has_guessed(&self) -> bool {
        self.guessed
    }

    /// Whether lol_html should start afresh here, to forget a namespace that has ended.
    pub(super) fn take_divergence(&mut self) -> bool {
        self.foreign == 0 && std::mem::take(&mut self.diverged)
    }

    /// Takes the start tag at `start`, and returns whether it makes an HTML element.
    pub(super) fn start(&mut self, name: Name, source: &[u8], start: usize) -> bool {
        self.guessed |= self.diverged;
        let mut namespace = match self.stack.last() {
            Some(parent) if !parent.holds_html => parent.namespace,
            _ => Namespace::Html,
        };
        if namespace != Namespace::Html && leaves_foreign_content(name, source, start) {
            self.leave_foreign_content();
            namespace = Namespace::Html;
        }
        if namespace == Namespace::Html {
            self.guessed |= self.foreign > 0;
            namespace = match name.as_bytes() {
                b"svg" => Namespace::Svg,
                b"math" => Namespace::MathMl,
                _ => Namespace::Html,
            };
        }
        if namespace == Namespace::Html {
            if needs_end_tag(name) {
                self.push(Element { name, namespace, holds_html: true });
            }
            return true;
        }
        let is_root = matches!(name.as_bytes(), b"svg" | b"math");
        if Tag::at(source, start).closes_itself() {
            self.diverged |= is_root;
        } else {
            // lol_html takes every `<svg>` for SVG, even the MathML element of that name.
            self.diverged |=
                is_root && (name.as_bytes() == b"svg") != (namespace == Namespace::Svg);
            let holds_html = is_integration_point(name, namespace, source, start);
            self.push(Element { name, namespace, holds_html });
        }
        false
    }

    pub(super) fn end(&mut self, name: Name) {
        if self.foreign > 0 && self.stack.last().is_none_or(|top| top.name != name) {
            self.diverged = true;
            if matches!(name.as_bytes(), b"p" | b"br") {
                return self.leave_foreign_content();
            }
        }
        let is_template = name.as_bytes() == b"template";
        let mut passed_html = false;
        for (depth, open) in self.stack.iter().enumerate().rev() {
            let is_html = open.namespace == Namespace::Html;
            if open.name == name && (is_html || !passed_html) {
                self.guessed |= is_html && !is_template && self.foreign > 0;
                return self.truncate(depth);
            }
            if is_html && open.name.as_bytes() == b"template" {
                break;
            }
            passed_html |= is_html;
        }
        self.guessed |= self.foreign > 0;
    }

    fn leave_foreign_content(&mut self) {
        self.diverged = true;
        self.truncate(self.stack.iter().rposition(|it| it.holds_html).map_or(0, |depth| depth + 1));
    }

    fn push(&mut self, element: Element) {
        if self.stack.len() == MAX_DEPTH {
            self.guessed = true;
            return;
        }
        if let Some(count) = self.count_of(&element) {
            *count += 1;
        }
        self.stack.push(element);
    }

    fn truncate(&mut self, depth: usize) {
        while self.stack.len() > depth {
            if let Some(count) = self.stack.pop().and_then(|it| self.count_of(&it)) {
                *count -= 1;
            }
        }
    }

    fn count_of(&mut self, element: &Element) -> Option<&mut usize> {
        match (element.namespace, element.name.as_bytes()) {
            (Namespace::Html, b"template") => Some(&mut self.templates),
            (Namespace::Html, b"table" | b"select" | b"pre" | b"listing") => Some(&mut self.modal),
            (Namespace::Html, _) => None,
            _ => Some(&mut self.foreign),
        }
    }
}

/// False for elements that are void, hold raw text, or are often left to close themselves.
#[rustfmt::skip]
fn needs_end_tag(name: Name) -> bool {
    !name.holds_raw_text() && !matches!(
        name.as_bytes(),
        b"link" | b"meta" | b"area" | b"base" | b"basefont" | b"bgsound" | b"br" | b"col" | b"embed"
            | b"frame" | b"hr" | b"image" | b"img" | b"input" | b"keygen" | b"param" | b"source"
            | b"track" | b"wbr" | b"html" | b"head" | b"body" | b"frameset" | b"p" | b"li" | b"dd"
            | b"dt" | b"option" | b"optgroup" | b"rb" | b"rp" | b"rt" | b"rtc" | b"caption"
            | b"colgroup" | b"tbody" | b"td" | b"tfoot" | b"th" | b"thead" | b"tr"
    )
}

#[rustfmt::skip]
pub(super) fn leaves_foreign_content(name: Name, source: &[u8], start: usize) -> bool {
    if name.as_bytes() == b"font" {
        let has = |attribute| Tag::at(source, start).attribute(attribute).is_some();
        return ["color", "face", "size"].into_iter().any(has);
    }
    matches!(
        name.as_bytes(),
        b"b" | b"big" | b"blockquote" | b"body" | b"br" | b"center" | b"code" | b"dd" | b"div"
            | b"dl" | b"dt" | b"em" | b"embed" | b"h1" | b"h2" | b"h3" | b"h4" | b"h5" | b"h6"
            | b"head" | b"hr" | b"i" | b"img" | b"li" | b"listing" | b"menu" | b"meta" | b"nobr"
            | b"ol" | b"p" | b"pre" | b"ruby" | b"s" | b"small" | b"span" | b"strong" | b"strike"
            | b"sub" | b"sup" | b"table" | b"tt" | b"u" | b"ul" | b"var"
    )
}

fn is_integration_point(name: Name, namespace: Namespace, source: &[u8], start: usize) -> bool {
    match (namespace, name.as_bytes()) {
        (Namespace::Svg, b"foreignobject" | b"desc" | b"title") => true,
        (Namespace::MathMl, b"mi" | b"mo" | b"mn" | b"ms" | b"mtext") => true,
        (Namespace::MathMl, b"annotation-xml") => {
            Tag::at(source, start).attribute("encoding").is_some_and(|it| {
                let encoding = keywords(&source[it.value]);
                encoding.eq_ignore_ascii_case(b"text/html")
                    || encoding.eq_ignore_ascii_case(b"application/xhtml+xml")
            })
        }
        _ => false,
    }
}

//! html5ever's verdict on a document, with scripting on.

use html5ever::tendril::TendrilSink;
use html5ever::{ParseOpts, ns, parse_document};
use markup5ever_rcdom::{Handle, NodeData, RcDom};

/// Kind, value, and whether it is in the head.
pub(crate) type Metadata = (&'static str, String, bool);

#[derive(Debug, Default)]
pub(crate) struct Verdict {
    /// In tree order.
    pub(crate) metadata: Vec<Metadata>,
    /// The body's tree, without its metadata elements.
    pub(crate) body: String,
    /// All text and comments, those of the head and of scripts too.
    pub(crate) text: String,
    pub(crate) quirks: String,
}

impl Verdict {
    pub(crate) fn of(html: impl AsRef<[u8]>) -> Self {
        let html = String::from_utf8_lossy(html.as_ref());
        let mut options = ParseOpts::default();
        // Only a mark at the very start is one, and that is taken off here.
        options.tokenizer.discard_bom = false;
        let dom = parse_document(RcDom::default(), options)
            .one(html.strip_prefix('\u{feff}').unwrap_or(&html));
        let mut verdict =
            Self { quirks: format!("{:?}", dom.quirks_mode.get()), ..Self::default() };
        for root in dom.document.children.borrow().iter() {
            for part in root.children.borrow().iter() {
                if let NodeData::Element { name, .. } = &part.data {
                    verdict.walk(part, &*name.local == "head");
                }
            }
        }
        verdict
    }

    /// The values of one kind of metadata in the head.
    pub(crate) fn in_head(&self, kind: &str) -> Vec<&str> {
        self.metadata.iter().filter(|it| it.0 == kind && it.2).map(|it| it.1.as_str()).collect()
    }

    fn walk(&mut self, node: &Handle, in_head: bool) {
        if let Some((kind, value)) = classify(node) {
            return self.metadata.push((kind, value, in_head));
        }
        let (open, close) = match &node.data {
            NodeData::Element { name, attrs, .. } => {
                let attributes: Vec<_> = attrs
                    .borrow()
                    .iter()
                    .map(|it| format!("{}={}", &*it.name.local, it.value))
                    .collect();
                (format!("<{} {attributes:?}>", &*name.local), "</>")
            }
            NodeData::Text { contents } => (contents.borrow().to_string(), ""),
            NodeData::Comment { contents } => (format!("<!--{contents}-->"), ""),
            _ => (String::new(), ""),
        };
        self.text.extend(close.is_empty().then_some(&*open));
        self.body.extend((!in_head).then_some(open));
        node.children.borrow().iter().for_each(|child| self.walk(child, in_head));
        self.body.extend((!in_head).then_some(close));
    }
}

fn classify(node: &Handle) -> Option<(&'static str, String)> {
    let NodeData::Element { name, attrs, .. } = &node.data else { return None };
    let get = |wanted: &str| {
        attrs.borrow().iter().find(|it| &*it.name.local == wanted).map(|it| it.value.to_string())
    };
    let lower = |name| get(name).unwrap_or_default().to_ascii_lowercase();
    let has_rel = |token| lower("rel").split_ascii_whitespace().any(|it| it == token);
    let (kind, value) = match &*name.local {
        _ if name.ns != ns!(html) => return None,
        "link" if has_rel("canonical") => ("canonical", get("href")),
        "link" if has_rel("alternate") && get("hreflang").is_some() => ("hreflang", get("href")),
        "meta" if ["robots", "googlebot"].contains(&&*lower("name")) => ("robots", get("content")),
        "meta" if lower("name") == "description" => ("description", get("content")),
        "title" => match node.children.borrow().first().map(|child| &child.data) {
            Some(NodeData::Text { contents }) => ("title", Some(contents.borrow().to_string())),
            _ => ("title", None),
        },
        _ => return None,
    };
    Some((kind, value.unwrap_or_default()))
}

//! What the user is told about a line of the file.

#[derive(Debug)]
pub(crate) struct Note {
    pub(crate) line: u32,
    pub(crate) kind: Kind,
    pub(crate) text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// The line has no row.
    Lost,
    /// Some of its URLs are left to the origin.
    Partial,
    /// No redirect is lost.
    Remark,
}

impl Note {
    pub(crate) fn lost(line: u32, cause: impl Into<String>) -> Self {
        Self { line, kind: Kind::Lost, text: cause.into() }
    }

    pub(crate) fn partial(line: u32, cause: impl Into<String>) -> Self {
        Self { line, kind: Kind::Partial, text: cause.into() }
    }

    pub(crate) fn remark(line: u32, text: impl Into<String>) -> Self {
        Self { line, kind: Kind::Remark, text: text.into() }
    }

    /// Whether the map lacks a redirect that the line asks for.
    pub(crate) fn is_loss(&self) -> bool {
        self.kind != Kind::Remark
    }

    pub(crate) fn label(&self) -> &'static str {
        match self.kind {
            Kind::Lost => "not carried over",
            Kind::Partial => "partly carried over",
            Kind::Remark => "note",
        }
    }
}

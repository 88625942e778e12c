//! Why a URL changed: as a set of reasons for logs, and step by step for people.

use std::fmt::{self, Display};
use std::sync::OnceLock;

/// Declares each reason once, with its name in logs and metrics.
macro_rules! reasons {
    ($($reason:ident = $name:literal,)*) => {
        /// A kind of change to a URL.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Reason { $($reason,)* }

        impl Reason {
            pub(crate) const ALL: [Self; [$($name),*].len()] = [$(Self::$reason),*];

            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$reason => $name,)* }
            }
        }
    };
}

reasons! {
    Scheme = "scheme", Host = "host", Port = "port",
    Escapes = "escapes", DotSegments = "dot_segments",
    MergeSlashes = "merge_slashes", Lowercase = "lowercase", IndexFile = "index_file",
    TrailingSlash = "trailing_slash", Query = "query",
    Fold = "fold", Map = "map", Learned = "learned",
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reasons(u16);

impl From<Reason> for Reasons {
    fn from(reason: Reason) -> Self {
        Self(1 << reason as u16)
    }
}

impl Reasons {
    pub(crate) fn insert(&mut self, reason: Reason) {
        self.0 |= 1 << reason as u16;
    }

    pub(super) fn extend(&mut self, other: Self) {
        self.0 |= other.0;
    }

    pub(crate) fn contains(self, reason: Reason) -> bool {
        self.0 & (1 << reason as u16) != 0
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The names, joined by commas. Each combination is spelled out once, when first needed.
    pub(crate) fn as_str(self) -> &'static str {
        const COMBINATIONS: usize = 1 << Reason::ALL.len();
        static TEXTS: [OnceLock<Box<str>>; COMBINATIONS] =
            [const { OnceLock::new() }; COMBINATIONS];
        TEXTS[usize::from(self.0)]
            .get_or_init(|| self.iter().map(Reason::name).collect::<Vec<_>>().join(",").into())
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Reason> {
        Reason::ALL.into_iter().filter(move |&reason| self.contains(reason))
    }
}

/// The steps that led to a [`Decision`](crate::Decision).
///
/// ```
/// let policy = canonry::Policy::from_toml("site.url = 'https://example.com'")?;
/// let (_, trace) = policy.explain(&http::Method::GET, "http://example.com/a/../b");
/// let steps: Vec<_> = trace.steps().iter().map(|step| (step.name(), step.detail())).collect();
/// assert_eq!(steps, [("dot_segments", "/a/../b -> /b"), ("scheme", "http -> https")]);
/// # Ok::<(), canonry::PolicyError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Trace {
    steps: Vec<Step>,
}

impl Trace {
    /// In the order in which they were taken; none for a URL that is already canonical.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }
}

/// One change to a URL, or one reason for leaving it alone. See [`Trace`] for an example.
#[derive(Clone, Debug)]
pub struct Step {
    name: &'static str,
    detail: String,
}

impl Step {
    /// A fixed name, such as `trailing_slash`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What happened, for people to read.
    pub fn detail(&self) -> &str {
        &self.detail
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.detail)
    }
}

/// Writes to a [`Trace`] when there is one, and formats nothing when serving.
pub(super) struct Recorder<'a>(pub(super) Option<&'a mut Trace>);

impl Recorder<'_> {
    pub(super) fn note(&mut self, name: &'static str, detail: impl Display) {
        if let Some(trace) = &mut self.0 {
            trace.steps.push(Step { name, detail: detail.to_string() });
        }
    }

    /// Cuts the steps that only repeat a loop, and says what becomes of the request.
    pub(super) fn loop_found(&mut self, row: impl Display) {
        const SHOWN: usize = 12;
        if let Some(trace) = &mut self.0 {
            trace.steps.truncate(SHOWN);
        }
        self.note("map", format_args!("{row} starts a redirect loop, so the request is passed on"));
    }

    pub(super) fn change(&mut self, reason: Reason, before: impl Display, after: impl Display) {
        self.note(reason.name(), format_args!("{before} -> {after}"));
    }
}

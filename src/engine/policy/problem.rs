//! What can be wrong with a policy file.

use std::fmt;
use std::ops::Range;

/// One error or warning, located in its file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Problem {
    pub(crate) is_error: bool,
    pub(crate) span: Range<usize>,
    pub(crate) line: usize,
    /// Dotted, such as `rule[0].paths`; empty for a syntax error.
    pub(crate) key: String,
    pub(crate) message: String,
    pub(crate) remedy: String,
}

impl Problem {
    pub(crate) fn headline(&self) -> String {
        match self.key.as_str() {
            "" => self.message.clone(),
            key => format!("{key}: {}", self.message),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}; {}", self.line, self.headline(), self.remedy)
    }
}

/// Everything that is wrong with a policy, shown one fault a line with its key and remedy.
///
/// ```
/// let error = canonry::Policy::from_toml("[site]\nulr = 'https://example.com'").unwrap_err();
/// assert!(error.to_string().contains("line 2: site.ulr: unknown key; did you mean `url`?"));
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct PolicyError(pub(super) Vec<Problem>);

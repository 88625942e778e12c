//! Errors from libraries that keep the useful part in their `source`.

use std::error::Error;

/// An error's message, followed by those of its causes.
pub(crate) fn chain(error: &dyn Error) -> String {
    let errors = std::iter::successors(Some(error), |&error| error.source());
    let mut messages: Vec<_> = errors.map(ToString::to_string).collect();
    messages.dedup_by(|cause, outer| outer.contains(cause.as_str()));
    messages.join(": ")
}

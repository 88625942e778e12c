//! Shows a file's faults as a compiler would.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::policy::Problem;

/// Every fault of a configuration, ready to print.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n\n"))]
pub(crate) struct ConfigError(pub(super) Vec<String>);

pub(super) fn render(problem: &Problem, file: &str, text: &str) -> String {
    let level = if problem.is_error { Level::ERROR } else { Level::WARNING };
    let title = level.primary_title(problem.headline());
    let remedy = Level::HELP.message(problem.remedy.as_str());
    let line = text.lines().nth(problem.line - 1).unwrap_or_default();
    // The message may reach a log, where the admin token must not.
    let group =
        if text.get(problem.span.clone()).is_none() || line.trim_start().starts_with("token") {
            title.element(annotate_snippets::Origin::path(file).line(problem.line))
        } else {
            let first_line = text[problem.span.clone()].lines().next().unwrap_or_default();
            let span = problem.span.start..problem.span.start + first_line.len();
            title.element(
                Snippet::source(text).path(file).annotation(AnnotationKind::Primary.span(span)),
            )
        };
    Renderer::plain().render(&[group.element(remedy)])
}

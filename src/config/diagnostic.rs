//! Shows a file's faults as a compiler would.

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};

use crate::engine::policy::Problem;

/// One error or warning. It displays with its source line, for a terminal.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{full}")]
pub(crate) struct Diagnostic {
    full: String,
    /// The same message on one line, for a log.
    pub(crate) brief: String,
}

impl Diagnostic {
    pub(super) fn new(problem: &Problem, file: &str, text: &str) -> Self {
        let brief = format!("{file}:{}: {}; {}", problem.line, problem.headline(), problem.remedy);
        Self { full: render(problem, file, text), brief }
    }

    /// For a row of a map, whose file is the problem's key. Line 0 stands for the whole file.
    pub(super) fn in_map(problem: &Problem) -> Self {
        let Problem { key: file, line, remedy, .. } = problem;
        let message = problem.message.replace(char::is_control, "\u{FFFD}");
        let level = if problem.is_error { Level::ERROR } else { Level::WARNING };
        let (origin, place) = match *line {
            0 => (Origin::path(file.as_str()), file.clone()),
            line => (Origin::path(file.as_str()).line(line), format!("{file}:{line}")),
        };
        let group = level
            .primary_title(message.as_str())
            .element(origin)
            .element(Level::HELP.message(remedy.as_str()));
        Self {
            full: Renderer::plain().render(&[group]),
            brief: format!("{place}: {message}; {remedy}"),
        }
    }
}

/// Every fault of a configuration.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.iter().map(|it| it.full.as_str()).collect::<Vec<_>>().join("\n\n"))]
pub(crate) struct ConfigError(pub(super) Vec<Diagnostic>);

impl ConfigError {
    /// For a file that could not be read, or not whole.
    pub(super) fn unreadable(brief: String) -> Self {
        Self(vec![Diagnostic { full: format!("error: {brief}"), brief }])
    }

    pub(crate) fn brief(&self) -> String {
        self.0.iter().map(|it| it.brief.as_str()).collect::<Vec<_>>().join(" | ")
    }
}

fn render(problem: &Problem, file: &str, text: &str) -> String {
    let level = if problem.is_error { Level::ERROR } else { Level::WARNING };
    let title = level.primary_title(problem.headline());
    let remedy = Level::HELP.message(problem.remedy.as_str());
    let line = text.lines().nth(problem.line - 1).unwrap_or_default();
    // Tokens and webhook URLs must not be echoed into a log.
    let table =
        text.lines().take(problem.line).filter(|it| it.trim_start().starts_with('[')).last();
    let is_secret = line.contains("token")
        || problem.key.starts_with("alert")
        || [line, table.unwrap_or_default()]
            .iter()
            .any(|it| it.trim_start_matches(['[', ' ']).starts_with("alert"));
    let group = if text.get(problem.span.clone()).is_none() || is_secret {
        title.element(Origin::path(file).line(problem.line))
    } else {
        let first_line = text[problem.span.clone()].lines().next().unwrap_or_default();
        let span = problem.span.start..problem.span.start + first_line.len();
        title.element(
            Snippet::source(text).path(file).annotation(AnnotationKind::Primary.span(span)),
        )
    };
    Renderer::plain().render(&[group.element(remedy)])
}

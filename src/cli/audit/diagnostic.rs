//! One finding, laid out as a compiler would.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};

use crate::engine::finding::{Excerpt, Finding, Severity};
use crate::engine::page::Place;
use crate::engine::rules::remedy_for;
use crate::monitor::report::text::plain;

pub(super) fn write(
    out: &mut impl Write,
    name: &str,
    finding: &Finding,
    place: Option<&Place>,
    has_color: bool,
) -> io::Result<()> {
    let level = match finding.severity {
        Severity::High => Level::ERROR,
        Severity::Medium => Level::WARNING,
        Severity::Low | Severity::Info => Level::INFO,
    };
    let title = level.with_name(finding.severity.name()).primary_title(plain(&finding.message));
    let title = title.id(finding.rule.name());
    let mut group = match place.zip(finding.excerpt.as_ref()) {
        Some((place, Excerpt { before, marked, after, .. })) => {
            // An excerpt may start in mid-line. Padding keeps the column that is printed true.
            let (above, before) = before.split_at(before.rfind('\n').map_or(0, |at| at + 1));
            let padding = " ".repeat(place.column.saturating_sub(before.chars().count() + 1));
            let start = above.len() + padding.len() + before.len();
            title.element(
                Snippet::source([above, &padding, before, marked, after].concat())
                    .path(plain(name))
                    .line_start(place.line.saturating_sub(usize::from(!above.is_empty())))
                    .fold(false)
                    .annotation(AnnotationKind::Primary.span(start..start + marked.len())),
            )
        }
        None => title.element(Origin::path(plain(name))),
    };
    if let Some(blame) = &finding.blame {
        group =
            group.element(Level::NOTE.message(format!("written by {}", plain(&blame.to_string()))));
    }
    group = group.element(if finding.repaired {
        Level::NOTE.message("repaired in the output")
    } else {
        Level::HELP.message(remedy_for(finding.rule, finding.culprit(), false))
    });
    let renderer = if has_color { Renderer::styled() } else { Renderer::plain() };
    writeln!(out, "{}\n", renderer.render(&[group]))
}

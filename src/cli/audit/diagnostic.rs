//! One cause, laid out as a compiler would: its first page in full, and then the others by name.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};

use super::results::{Checked, Entry};
use crate::engine::finding::{Excerpt, Severity};
use crate::engine::rules::remedy_for;
use crate::monitor::report::extent;
use crate::monitor::report::text::{counted, number, plain};

/// How many further pages of a cause are named.
const NAMED: usize = 20;

pub(super) fn write(
    out: &mut impl Write,
    pages: &[Checked],
    entry: &Entry,
    has_color: bool,
) -> io::Result<()> {
    let mut all = Vec::from_iter(
        entry.findings.iter().map(|&(at, nth)| (&pages[at], &pages[at].findings[nth])),
    );
    let rule = entry.incident.as_ref().map(|it| it.rule.as_str());
    let (page, finding) =
        all.remove(all.iter().position(|(_, it)| Some(it.rule.name()) == rule).unwrap_or(0));
    let (name, place) = (page.file.as_ref().unwrap_or(&page.name), page.place(finding));
    let level = match entry.severity {
        Severity::High => Level::ERROR,
        Severity::Medium => Level::WARNING,
        Severity::Low | Severity::Info => Level::INFO,
    };
    let title = level.with_name(entry.severity.name()).primary_title(plain(&finding.message));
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
    if let Some(incident) = entry.incident.as_ref().filter(|_| !all.is_empty()) {
        // A file's name is no path on a site.
        let total =
            if page.file.is_some() { counted(incident.pages, "page") } else { extent(incident) };
        let mut note = format!("on {total}; the others are");
        for (page, finding) in all.iter().take(NAMED) {
            note += &format!("\n{}", plain(page.file.as_ref().unwrap_or(&page.name)));
            note.extend(page.place(finding).map(|it| format!(":{}:{}", it.line, it.column)));
        }
        if all.len() > NAMED {
            note += &format!(
                "\nand {} more, which --format csv lists",
                number((all.len() - NAMED) as u64)
            );
        }
        group = group.element(Level::NOTE.message(note));
    }
    if let Some(incident) = entry.incident.as_ref().filter(|it| !it.also.is_empty()) {
        group = group
            .element(Level::NOTE.message(format!("it also causes {}", incident.also.join(", "))));
    }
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

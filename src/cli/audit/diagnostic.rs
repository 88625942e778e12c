//! One finding, laid out as a compiler would.

use std::io::{self, Write};

use clap::builder::styling::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::finding::{Excerpt, Finding, Severity};
use crate::page::Place;
use crate::report::text::plain;
use crate::rules::remedy;

pub(super) fn write(
    out: &mut impl Write,
    name: &str,
    finding: &Finding,
    place: Option<&Place>,
    has_color: bool,
) -> io::Result<()> {
    let color = match finding.severity {
        Severity::High => AnsiColor::Red,
        Severity::Medium => AnsiColor::Yellow,
        Severity::Low | Severity::Info => AnsiColor::Cyan,
    };
    let style = if has_color { color.on_default().bold() } else { Style::new() };
    writeln!(
        out,
        "{style}{}[{}]{style:#}: {}",
        finding.severity,
        finding.rule,
        plain(&finding.message)
    )?;

    let margin = " ".repeat(place.map_or(1, |it| it.line.to_string().len()));
    match place.zip(finding.excerpt.as_ref()) {
        Some((Place { line, column, .. }, Excerpt { before, marked, after })) => {
            writeln!(out, "{margin}--> {}:{line}:{column}\n{margin} |", plain(name))?;
            let (above, before) = before.rsplit_once('\n').unwrap_or(("", before));
            if !above.is_empty() {
                writeln!(
                    out,
                    "{:>width$} | {above}",
                    line.saturating_sub(1),
                    width = margin.len()
                )?;
            }
            let (indent, carets) = (" ".repeat(before.width()), "^".repeat(marked.width().max(1)));
            writeln!(out, "{line} | {before}{marked}{after}")?;
            writeln!(out, "{margin} | {indent}{style}{carets}{style:#}")?;
        }
        None => writeln!(out, "{margin}--> {}", plain(name))?,
    }
    if finding.repaired {
        writeln!(out, "{margin} = note: repaired in the output\n")
    } else {
        writeln!(out, "{margin} = help: {}\n", remedy(finding.rule))
    }
}

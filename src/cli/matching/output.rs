//! Prints a migration as a redirect map or as JSON lines.

use std::io::{self, Write};

use crate::engine::matching::{Migration, RedirectMap};
use crate::engine::policy::map::file::quote;
use crate::monitor::report::records::MatchRecord;
use crate::monitor::report::text::{counted, plain};

pub(super) fn json(migration: &Migration, out: &mut impl Write) -> io::Result<()> {
    let url = |new: usize| migration.new[new].url();
    for (page, found) in migration.old.iter().zip(&migration.matches) {
        let record = MatchRecord {
            from: page.url(),
            to: found.to.map(url),
            sure: found.is_sure,
            score: (f64::from(found.confidence) * 1000.0).round() / 1000.0,
            why: found.reason.words(),
            others: found.others.iter().copied().map(url).collect(),
        };
        serde_json::to_writer(&mut *out, &record)?;
        writeln!(out)?;
    }
    Ok(())
}

pub(super) fn map(
    migration: &Migration,
    map: &RedirectMap,
    out: &mut impl Write,
) -> io::Result<()> {
    writeln!(out, "from,to")?;
    for [from, to] in &map.rows {
        writeln!(out, "{},{}", quote(from), quote(to))?;
    }
    for ([from, to], count) in &map.patterns {
        writeln!(out, "\n# This pattern stands for {}.", counted(*count as u64, "old URL"))?;
        writeln!(out, "{},{}", quote(from), quote(to))?;
    }
    if !map.undecided.is_empty() {
        writeln!(out, "\n# To review: remove the # before the right row of each group.")?;
    }
    for &old in &map.undecided {
        let (found, from) = (&migration.matches[old], migration.cell(migration.old[old].url()));
        writeln!(out, "\n# {} ({:.2})", found.reason.words(), found.confidence)?;
        for &new in found.to.iter().chain(&found.others) {
            let to = migration.cell(migration.new[new].url());
            writeln!(out, "#{},{}", commented(&from), commented(&to))?;
        }
        if found.to.is_none() {
            writeln!(out, "#{},", commented(&from))?;
        }
    }
    Ok(())
}

/// A spreadsheet ignores a quote that follows the `#`, so no part of the cell may look like a formula.
fn commented(url: &str) -> String {
    let (mut text, mut starts_cell) = (String::new(), false);
    for letter in plain(url).chars() {
        match letter {
            '=' | '+' | '-' | '@' if starts_cell => text += &format!("%{:02X}", u32::from(letter)),
            _ => text.push(letter),
        }
        starts_cell = matches!(letter, ',' | ';' | '|');
    }
    quote(&text)
}

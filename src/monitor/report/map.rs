//! The suggestions for missing URLs, as rows of a redirect map.

use std::io::{self, Write};

use crate::monitor::store::NotFound;

/// Writes a row for each URL that has a suggestion. Rows for several sites name their hosts.
pub(crate) fn write(rows: &[NotFound], mut out: impl Write) -> io::Result<()> {
    // Visitors choose these URLs, and a map would take these characters for a pattern.
    let literal = rows.iter().filter(|row| !row.url.contains(['*', '{', '}']));
    let moves: Vec<_> = literal.filter_map(|row| Some((row, row.suggestion.as_deref()?))).collect();
    let is_one_site = moves.windows(2).all(|pair| pair[0].0.site == pair[1].0.site);
    writeln!(out, "from,to")?;
    for (row, to) in moves {
        let [from, to] = [&row.url, to].map(|url| {
            let path =
                url.strip_prefix(&row.site).filter(|it| is_one_site && !it.starts_with("//"));
            cell(path.unwrap_or(url))
        });
        writeln!(out, "{from},{to}")?;
    }
    out.flush()
}

/// Quotes a cell that holds any separator that a map or a spreadsheet may split at.
pub(crate) fn cell(text: &str) -> String {
    let is_plain = !text.contains([',', ';', '|', '"', '\t', ' ']);
    if is_plain { text.to_owned() } else { format!("\"{}\"", text.replace('"', "\"\"")) }
}

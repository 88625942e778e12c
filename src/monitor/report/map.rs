//! The suggestions for missing URLs, and the learned moves, as rows of a redirect map.

use std::io::{self, Write};

use crate::engine::policy::map::file::quote;
use crate::monitor::store::{Move, NotFound};

/// Writes a row for each URL that has a suggestion.
pub(crate) fn write(rows: &[NotFound], out: impl Write) -> io::Result<()> {
    let rows = rows.iter().filter_map(|it| Some([&*it.site, &*it.url, it.suggestion.as_deref()?]));
    write_rows(rows, "from,to", "", out)
}

/// Writes a row for each move that holds. Like the move, it applies only while the page is missing.
pub(crate) fn moves(moves: &[Move], out: impl Write) -> io::Result<()> {
    let rows = moves.iter().filter(|it| it.holds()).map(|it| [&*it.site, &*it.from, &*it.to]);
    write_rows(rows, "from,to,status,when", ",301,missing", out)
}

/// Each row is a site, a URL and its target. Rows for several sites name their hosts.
fn write_rows<'a>(
    rows: impl Iterator<Item = [&'a str; 3]>,
    header: &str,
    last_cells: &str,
    mut out: impl Write,
) -> io::Result<()> {
    // Visitors choose these URLs, and a map would take these characters for a pattern.
    let rows: Vec<_> = rows.filter(|[_, from, _]| !from.contains(['*', '{', '}'])).collect();
    let is_one_site = rows.windows(2).all(|pair| pair[0][0] == pair[1][0]);
    writeln!(out, "{header}")?;
    for [site, from, to] in rows {
        let [from, to] = [from, to].map(|url| {
            let path = url.strip_prefix(site).filter(|it| is_one_site && !it.starts_with("//"));
            quote(path.unwrap_or(url))
        });
        writeln!(out, "{from},{to}{last_cells}")?;
    }
    out.flush()
}

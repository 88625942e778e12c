//! Reads when each finding began and ended, without the cost of spelling it out.

use super::filter::Filter;
use super::reader::{Reader, Result};
use crate::engine::finding::Severity;
use crate::monitor::store::database::Level;
use crate::monitor::store::timestamp::Timestamp;

pub(crate) struct Span {
    pub(crate) finding: i64,
    pub(crate) severity: Severity,
    pub(crate) began: Timestamp,
    pub(crate) ended: Option<Timestamp>,
}

impl Reader {
    /// One for each of the filter's findings, in no order. A chart and a pager need all of them.
    pub(crate) fn spans(&self, filter: &Filter) -> Result<Vec<Span>> {
        if filter.search.is_some() {
            let mut spans = Vec::new();
            self.scan_unsorted(filter, |row| {
                let (finding, began, ended) = (row.id, row.first_seen, row.resolved_at);
                spans.push(Span { finding, severity: row.severity, began, ended });
            })?;
            return Ok(spans);
        }
        let select = "
            SELECT findings.id, findings.severity, findings.first_seen, findings.resolved_at, url,
                findings.rule, findings.culprit
            FROM findings JOIN pages ON pages.id = page LEFT JOIN incidents ON incidents.id = incident";
        self.collect(select, filter.of_findings(), "", |row| {
            let text = |column: usize| Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_str()?);
            if filter.ignores.reason(text(4)?, text(5)?, Some(text(6)?)).is_some() != filter.ignored
            {
                return Ok(None);
            }
            let (finding, Level(severity)) = (row.get(0)?, row.get(1)?);
            Ok(Some(Span { finding, severity, began: row.get(2)?, ended: row.get(3)? }))
        })
    }
}

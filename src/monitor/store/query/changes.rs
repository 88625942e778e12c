//! Reads the history of pages.

use std::cmp::Reverse;

use serde_json::Value;

use super::filter::Filter;
use super::reader::{Reader, Result};
use crate::monitor::store::history::{Field, History};
use crate::monitor::store::timestamp::Timestamp;

/// One thing that changed on a page.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct PageChange {
    pub(crate) url: String,
    pub(crate) at: Timestamp,
    pub(crate) field: Field,
    /// A number for the status, true or false for `indexable`, and otherwise text.
    pub(crate) was: Value,
    pub(crate) now: Value,
    pub(crate) site: String,
}

impl PageChange {
    /// As in "status 200 → 404".
    pub(crate) fn describe(&self) -> String {
        let [was, now] =
            [&self.was, &self.now].map(|it| it.as_str().map_or(it.to_string(), str::to_owned));
        match self.field {
            Field::Status => format!("status {was} → {now}"),
            Field::Canonical => format!("canonical {was} → {now}"),
            Field::Title => format!("title “{was}” → “{now}”"),
            Field::Indexable if self.now == true => "became indexable".to_owned(),
            Field::Indexable => "turned noindex".to_owned(),
        }
    }
}

impl Reader {
    /// The latest `limit` changes, the latest first, and how many there are in all.
    pub(crate) fn changes(
        &self,
        filter: &Filter,
        limit: usize,
    ) -> Result<(Vec<PageChange>, usize)> {
        let mut clause = filter.by_site_and_time("site", "first_seen", "changed_at");
        clause.and_page(filter.page.as_deref());
        let (search, mut changes, mut total) = (filter.searcher(), Vec::new(), 0);
        let keep_latest = |changes: &mut Vec<PageChange>| {
            changes.sort_by_key(|it| Reverse(it.at));
            changes.truncate(limit);
        };
        let select = "SELECT url, site, changes FROM histories JOIN pages ON pages.id = page";
        self.collect(select, clause, "ORDER BY page", |row| {
            let (url, site, History(entries)): (String, String, _) = row.try_into()?;
            for (at, field, was, now) in entries.into_iter().rev() {
                let at = Timestamp::from_millis(at);
                let texts = [Some(url.as_str()), was.as_str(), now.as_str()];
                if filter.since.is_none_or(|since| since <= at)
                    && filter.until.is_none_or(|until| at < until)
                    && search.finds(texts.into_iter().flatten())
                {
                    changes.push(PageChange {
                        url: url.clone(),
                        at,
                        field,
                        was,
                        now,
                        site: site.clone(),
                    });
                    total += 1;
                }
            }
            if changes.len() > limit.saturating_mul(2) {
                keep_latest(&mut changes);
            }
            Ok(None::<()>)
        })?;
        keep_latest(&mut changes);
        Ok((changes, total))
    }
}

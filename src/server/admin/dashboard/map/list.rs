//! Finds and orders the rows of the running maps. Only those that are shown are spelled out, so a
//! million rows cost one pass over their text.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use crate::config::SiteConfig;
use crate::engine::policy::map::file::{Cells, Sheet};
use crate::engine::policy::{Policy, typed_url};
use crate::monitor::store::{Reader, RowHits, Search, StoreError, Timestamp};
use crate::server::admin::dashboard::frame::Frame;

/// A site's position among those shown, and a row's position in that site's map.
type RowId = (u32, u32);

pub(super) struct List<'a> {
    sites: Vec<&'a SiteConfig>,
    /// For each site, by the source of the row.
    hits: Vec<HashMap<String, RowHits>>,
    pub(super) rows: Vec<RowId>,
}

pub(super) struct ShownRow<'a> {
    pub(super) site: &'a str,
    pub(super) cells: Cells,
    /// Its file and line.
    pub(super) place: String,
    pub(super) hits: Option<RowHits>,
    /// What a form calls it, if it is one of the dashboard's own.
    pub(super) key: Option<String>,
}

impl ShownRow<'_> {
    /// The place without its folders.
    pub(super) fn short_place(&self) -> &str {
        self.place.rsplit('/').next().unwrap_or_default()
    }
}

/// Names a row by its content, so that a form never changes a row that its user has not seen.
pub(crate) fn key(site: &str, cells: &Cells) -> String {
    serde_json::json!([site, cells]).to_string()
}

pub(crate) fn parse_key(key: &str) -> Option<(String, Cells)> {
    let (site, cells): (String, Cells) = serde_json::from_str(key).ok()?;
    Some((site, Cells::new(cells.all())))
}

fn own_rows(site: &SiteConfig) -> Range<u32> {
    site.edits.as_ref().map_or(0..0, |edits| site.policy.rows_of(&edits.map.name()))
}

impl<'a> List<'a> {
    /// Unless they are sorted, the dashboard's rows come first, from the newest.
    pub(super) fn read(frame: &Frame<'a>, reader: &Reader) -> Result<Self, StoreError> {
        let sites = Vec::from_iter(frame.shown_sites());
        let hits = sites.iter().map(|site| reader.row_hits(site.policy.origin()));
        let mut list = Self { hits: hits.collect::<Result<_, _>>()?, sites, rows: Vec::new() };
        list.rows = list.sort(list.find(frame), frame.params.get("sort"));
        Ok(list)
    }

    fn hits_of(&self, (site, row): RowId) -> Option<RowHits> {
        let hits = Some(&self.hits[site as usize]).filter(|it| !it.is_empty())?;
        hits.get(&self.sites[site as usize].policy.row_source(row)).copied()
    }

    /// When the first hit that is still known was counted.
    pub(super) fn hits_since(&self) -> Option<Timestamp> {
        self.hits.iter().flat_map(HashMap::values).map(|it| it.first).min()
    }

    fn find(&self, frame: &Frame<'_>) -> Vec<RowId> {
        let typed = frame.filter.search.as_deref();
        let show = frame.params.get("show");
        let (mut own, mut others) = (Vec::new(), Vec::new());
        for (site, at) in self.sites.iter().zip(0..) {
            let policy = &site.policy;
            // A row on the site's own host is stored without it.
            let search =
                Search::new(typed.map(|it| it.strip_prefix(policy.origin()).unwrap_or(it)));
            // A pattern answers a URL without containing it.
            let url = typed.and_then(|it| typed_url(it, policy.origin(), usize::MAX, false).ok());
            let taken = url.map(|url| policy.rows_taken(&url)).unwrap_or_default();
            let is_wanted = |&(_, row): &RowId| {
                (show != "unused" || self.hits_of((at, row)).is_none())
                    && (typed.is_none() || is_found(&search, policy, row) || taken.contains(&row))
            };
            let edited = own_rows(site);
            own.extend(edited.clone().rev().map(|row| (at, row)).filter(is_wanted));
            if show != "own" {
                let rows = (0..site.policy.map_len() as u32).filter(|row| !edited.contains(row));
                others.extend(rows.map(|row| (at, row)).filter(is_wanted));
            }
        }
        own.append(&mut others);
        own
    }

    /// Few rows have hits, so only those are sorted.
    fn sort(&self, rows: Vec<RowId>, order: &str) -> Vec<RowId> {
        let rank: fn(RowHits) -> u64 = match order.trim_start_matches('-') {
            "hits" => |it| it.count,
            "last" => |it| it.last.millis(),
            _ => return rows,
        };
        let (mut used, mut unused) = (Vec::new(), Vec::new());
        for id in rows {
            match self.hits_of(id) {
                Some(hits) => used.push((Reverse(rank(hits)), id)),
                None => unused.push(id),
            }
        }
        used.sort_by_key(|(rank, _)| *rank);
        let used = used.into_iter().map(|(_, id)| id);
        match order.starts_with('-') {
            true => unused.into_iter().chain(used.rev()).collect(),
            false => used.chain(unused).collect(),
        }
    }

    /// Every row, in the order in which its map tries them.
    pub(super) fn into_cells(mut self) -> impl Iterator<Item = Cells> + 'a {
        self.rows.sort_unstable();
        let Self { rows, sites, .. } = self;
        rows.into_iter().filter_map(move |(site, row)| {
            sites[site as usize].policy.map_cells_at(row as usize).map(|(_, it)| Cells::from(&it))
        })
    }

    pub(super) fn spell_out(&self, shown: Range<usize>) -> Vec<ShownRow<'a>> {
        let (ids, mut written) = (&self.rows[shown], HashMap::new());
        let rows = ids.iter().filter_map(|&id @ (at, row)| {
            let site = self.sites[at as usize];
            let (file, listed) = site.policy.map_cells_at(row as usize)?;
            let own = own_rows(site).contains(&row).then(|| {
                written.entry(at).or_insert_with(|| as_written(site, at, ids)).remove(&listed.line)
            });
            let (origin, own) = (site.policy.origin(), own.flatten());
            Some(ShownRow {
                site: origin,
                key: own.as_ref().map(|cells| key(origin, cells)),
                cells: own.unwrap_or_else(|| Cells::from(&listed)),
                place: format!("{file}:{}", listed.line),
                hits: self.hits_of(id),
            })
        });
        rows.collect()
    }
}

/// The site's own rows among `ids`, by their line, as its file spells them.
fn as_written(site: &SiteConfig, at: u32, ids: &[RowId]) -> HashMap<u32, Cells> {
    let edited = own_rows(site);
    let own = ids.iter().filter(|(other, row)| *other == at && edited.contains(row));
    let mut lines = Vec::from_iter(own.map(|&(_, row)| site.policy.line_of(row)));
    lines.sort_unstable();
    let text = site.edits.as_ref().map_or("", |edits| &edits.map.text);
    let rows = Sheet::new(text).rows(|line, _| lines.binary_search(&line).is_ok());
    rows.into_iter().flatten().map(|row| (*row.lines.start(), row.cells)).collect()
}

/// Whether a row has the text in its source or its target.
fn is_found(search: &Search, policy: &Policy, row: u32) -> bool {
    match policy.row_texts(row) {
        ["", path, "", to] => search.finds([path, to]),
        [host, path, query, to] => search.finds([&*format!("{host}{path}?{query}"), to]),
    }
}

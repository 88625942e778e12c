//! How often each row of a map is used.
//!
//! The store counts requests by URL. Each URL is put through the running map, so a row keeps its
//! hits when its line changes, and a row in the middle of a chain has hits too.

use std::collections::HashMap;

use crate::config::SiteConfig;
use crate::monitor::store::{Filter, Reader, StoreError, Timestamp};

/// A site's position among those shown, and a row's position in that site's map.
pub(super) type RowId = (u32, u32);

#[derive(Clone, Copy, Default)]
pub(crate) struct Hits {
    pub(crate) count: u64,
    pub(crate) last: Option<Timestamp>,
}

pub(super) fn read(
    sites: &[&SiteConfig],
    filter: &Filter,
    reader: &Reader,
) -> Result<HashMap<RowId, Hits>, StoreError> {
    let numbered = sites.iter().zip(0..).map(|(it, at)| (it.policy.origin(), (at, &it.policy)));
    let (sites, mut all): (HashMap<_, _>, HashMap<_, Hits>) = (numbered.collect(), HashMap::new());
    for request in reader.mapped_requests(filter)? {
        let Some(&(site, policy)) = sites.get(&*request.site) else { continue };
        for row in policy.rows_taken(&request.url) {
            let hits = all.entry((site, row)).or_default();
            hits.count = hits.count.saturating_add(request.count);
            hits.last = hits.last.max(Some(request.last_seen));
        }
    }
    Ok(all)
}

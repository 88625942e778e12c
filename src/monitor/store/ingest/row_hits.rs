//! Counts the hits of each row of a map, so that the owner can find the dead ones.

use rusqlite::Result;

use super::transaction::Ingest;
use crate::monitor::store::batch::Batch;

impl Ingest<'_> {
    /// Every row of a chain gets the hit, since deleting any of them would change the answer.
    pub(super) fn count_row_hits(&self, batch: &Batch) -> Result<()> {
        let add = "INSERT INTO row_hits VALUES (?1, ?2, ?3, ?4, ?4)
                   ON CONFLICT DO UPDATE SET count = count + ?3, last_seen = ?4 RETURNING count = ?3";
        let mut has_grown = false;
        for redirect in batch.redirects.values().filter(|it| it.map_row.is_some()) {
            let Some(policy) = self.settings.policies.get(&redirect.site) else { continue };
            for row in policy.rows_taken(&redirect.from) {
                let values =
                    (&redirect.site, policy.row_source(row), redirect.hits.count, self.now);
                has_grown |= self.one(add, values)? == Some((true,));
            }
        }
        if has_grown {
            let drop_oldest = "DELETE FROM row_hits WHERE (site, source) IN (
                SELECT site, source FROM row_hits ORDER BY last_seen LIMIT ?)";
            self.execute(drop_oldest, [(self.count("row_hits")? - self.cap()).max(0)])?;
        }
        Ok(())
    }
}

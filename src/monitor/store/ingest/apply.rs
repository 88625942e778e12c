//! The order in which a batch is applied.

use rusqlite::Result;

use super::transaction::Ingest;
use crate::monitor::store::batch::Batch;
use crate::monitor::store::ending::Ending;

impl Ingest<'_> {
    pub(in crate::monitor::store) fn batch(&mut self, batch: &Batch) -> Result<()> {
        self.ending = Ending::Fixed;
        // First, so that a target that answers in this same batch is worth a row.
        self.count_redirects(batch)?;
        // Every page's row before any finding, so that a page and its target find each other.
        let mut updates = Vec::with_capacity(batch.urls.len());
        for activity in batch.urls.values() {
            updates.extend(self.update_page(activity)?.map(|update| (activity, update)));
        }
        for (activity, update) in &updates {
            self.update_findings(activity, update)?;
            if update.is_gone {
                self.unlist_all(&update.page.key)?;
            }
        }
        for sitemap in batch.sitemaps.values() {
            self.update_listings(sitemap)?;
        }
        for (activity, update) in &updates {
            self.judge(&update.page, activity.views)?;
            if update.may_affect_others {
                self.judge_dependents(&update.page)?;
            }
        }
        self.count_not_found(batch)?;
        self.close_ended_incidents()?;
        if self.grew { self.enforce_caps() } else { Ok(()) }
    }
}

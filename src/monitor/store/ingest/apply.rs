//! The order in which a batch is applied.

use std::collections::BTreeSet;

use rusqlite::Result;

use super::transaction::Ingest;
use crate::engine::url::key;
use crate::monitor::store::batch::Batch;
use crate::monitor::store::ending::Ending;

impl Ingest<'_> {
    pub(in crate::monitor::store) fn batch(&mut self, batch: &Batch) -> Result<()> {
        self.ending = Ending::Fixed;
        // First, so that a target that answers in this same batch is worth a row.
        self.count_redirects(batch)?;
        self.count_row_hits(batch)?;
        // Every page's row before any finding, so that a page and its target find each other.
        let mut activities = Vec::from_iter(batch.urls.values());
        activities.sort_unstable_by_key(|it| it.order);
        let (mut robots, mut affected) = (batch.robots.iter().peekable(), Vec::new());
        let mut updates = Vec::with_capacity(activities.len());
        for activity in activities {
            while let Some(rules) = robots.next_if(|it| it.order <= activity.order) {
                affected.extend(self.update_robots(rules)?);
            }
            updates.extend(self.update_page(activity)?.map(|update| (activity, update)));
        }
        for rules in robots {
            affected.extend(self.update_robots(rules)?);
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
            if update.is_shown_again {
                self.show_variants_again(&update.page)?;
            }
            if update.may_affect_others {
                self.judge_dependents(&update.page)?;
                self.judge_sources(&update.page.key)?;
            }
            // The incident of a page that is still broken may be waiting only for this page.
            self.may_have_ended.extend(update.regression);
        }
        affected.iter().try_for_each(|page| self.judge(page, 0))?;
        let used = batch.redirects.values().filter(|it| it.map_row.is_some() && !it.dry_run);
        for target in BTreeSet::from_iter(used.filter_map(|it| it.to.as_deref().map(key))) {
            if self.exists("SELECT 1 FROM pages WHERE key = ? AND status <> 200", [&target])? {
                self.judge_sources(&target)?;
            }
        }
        self.count_not_found(batch)?;
        self.close_ended_incidents()?;
        if self.grew { self.enforce_caps() } else { Ok(()) }
    }
}

//! Looks again for lost pages, apart from visitors' requests.

use std::sync::Arc;
use std::time::Duration;

use super::state::Shared;
use crate::monitor::moves::Learner;

const POLL: Duration = Duration::from_millis(300);

/// Runs until the process ends.
pub(super) async fn follow_leads(learner: Arc<Learner>, shared: Arc<Shared>) {
    loop {
        tokio::time::sleep(POLL).await;
        learner.follow_leads(&shared.live.load_full()).await;
    }
}

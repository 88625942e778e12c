//! What one layer's services, futures and bodies share.

use std::pin::Pin;
use std::sync::Arc;
use std::task::Context;
use std::time::Duration;

use crate::engine::budget::Budget;
use crate::engine::page::{Clock, LateRivals};
use crate::engine::policy::Policy;
use crate::layer::sink::FindingSink;

pub(super) type Sleep = Pin<Box<dyn Future<Output = ()> + Send>>;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) policy: Policy,
    pub(super) sink: Arc<dyn FindingSink>,
    pub(super) record_private: bool,
    pub(super) budget: Arc<Budget>,
    pub(super) rivals: Arc<LateRivals>,
    pub(super) timer: fn(Duration) -> Sleep,
    pub(super) clock: Clock,
    /// Arranges for the task to be polled again once others have had a turn.
    pub(super) yield_now: fn(&mut Context<'_>),
}

impl std::fmt::Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Settings").field("site", &self.policy.origin()).finish_non_exhaustive()
    }
}

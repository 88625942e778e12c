//! What the admin listener needs of the running proxy.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::config::Config;
use crate::monitor::recheck::Rechecked;
use crate::proxy::Sites;

pub(crate) trait Proxy: Send + Sync {
    fn is_ready(&self) -> bool;
    fn token(&self) -> Option<String>;
    fn metrics(&self) -> String;
    fn sites(&self) -> Arc<Sites>;
    /// Asks the origin for pairs of site and URL, and stores what they show.
    fn recheck(&self, urls: Vec<(String, String)>)
    -> BoxFuture<'static, Result<Rechecked, String>>;
    /// Stores that a learned move is refused, or is so no longer. This blocks.
    fn refuse_move(&self, from: &str, is_refused: bool) -> Result<(), String>;
    /// Why new findings are not being stored.
    fn store_trouble(&self) -> Option<String>;
    /// Runs the configuration that `edit` returns, if any. No reload or other edit happens
    /// meanwhile. This blocks.
    fn reconfigure(&self, edit: &mut dyn FnMut(&Sites) -> Option<Config>) -> Result<(), String>;
}

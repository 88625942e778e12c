//! Remembers what has been seen of each site, groups findings into incidents, and tells the owner.
//!
//! `store` is the findings database, and `report` prints it. `recheck` asks for pages again after a fix,
//! `lookout` asks for them of its own accord, `moves` finds where a page went,
//! `blame` traces a fault to its plugin, and `alert` sends the messages.

pub(crate) mod alert;
pub(crate) mod blame;
pub(crate) mod lookout;
pub(crate) mod moves;
pub(crate) mod recheck;
pub(crate) mod report;
pub(crate) mod store;

//! Names the plugin or theme behind an incident, with the help of a must-use plugin in WordPress.
//!
//! [`tracer`] asks for a copy of the page in which `plugin.php` has marked who printed what.
//! [`marks`] takes the marks out again, and [`verdict`] looks up the part that the finding is about.
//! Whoever printed that part need not have made it: [`author`] follows markup back through filters
//! and output buffers, and [`address`] does so for a canonical URL.

mod address;
mod author;
mod marks;
mod plugin;
mod robots;
mod tracer;
mod verdict;

pub(crate) use plugin::{HEADER, plugin};
pub(crate) use tracer::Tracer;

//! Turns facts into findings. Each rule has one file, with its check, its reason and its remedy,
//! and one line in [`registry`].

mod headline;
mod page;
mod registry;
mod rule;
pub(crate) mod site;

pub(crate) use headline::headline;
pub(crate) use page::diagnosis::Diagnosis;
pub(crate) use page::mend::{Plan, plan};
pub(crate) use page::names::culprit_of_target;
pub(crate) use page::references::listed;
pub(crate) use page::robots::Directives;
pub(crate) use page::site_noindex::{ROBOTS_TXT, check_robots};
pub(crate) use page::subject::{Context, HeaderLinks, Subject, Unchecked};
pub(crate) use registry::{
    check, check_duplicates, check_relations, check_route, check_row, check_sitemap, check_target,
    check_variant, remedy_for,
};

//! The folder `admin.edits`, where the dashboard keeps a map and `[[ignore]]` entries for each site.
//!
//! `files` reads a site's two files, and `dismissal` writes and finds the entries in one of them.
//! A `change` is what a person asked for. `draft` applies it to the running configuration and
//! checks the result, `commit` saves it through the locked `folder`, and `history` records it so
//! that it can be undone. `refresh` takes up what a replica or a text editor has written.
//!
//! None of this reads the policy's own files again, so an edit applies no other change.

mod change;
mod commit;
mod dismissal;
mod draft;
mod files;
mod folder;
mod history;
mod refresh;

pub(crate) use change::{Change, EditError};
pub(crate) use dismissal::Dismissal;
pub(crate) use draft::{AddedRow, Draft, LeftOut};
pub(crate) use files::SiteEdits;
pub(crate) use folder::Folder;
pub(crate) use history::{History, Record};
pub(crate) use refresh::{Listing, refresh};

//! Takes over the origin's permanent redirects, so that a visitor still needs only one.

mod folder;
mod give_up;
mod layer;
mod lookup;
mod memo;
mod missing;
mod queue;
mod visitor;

pub(crate) use give_up::GiveUp;
pub(super) use layer::Fold;
pub(crate) use missing::Missed;

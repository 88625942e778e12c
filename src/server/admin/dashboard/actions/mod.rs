//! What a posted form does. Each action makes a `plan`, which is then saved and put to work.

mod dismiss;
mod dispatch;
mod moves;
mod not_found;
mod plan;
mod rows;
mod uploads;

pub(super) use dispatch::perform;

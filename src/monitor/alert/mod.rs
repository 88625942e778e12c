//! Tells the owner when an incident opens or resolves, by webhook, mail or command.
//!
//! The store writes each change to an outbox. [`schedule`] decides what is due, [`message`] words it,
//! [`format`] puts it in the receiver's form, and [`send`] delivers it. A [`courier`] does all that for one
//! receiver, and removes an event only once it is sent. [`conditions`] adds canonry's own troubles.

mod conditions;
mod courier;
mod format;
mod message;
mod schedule;
mod send;

pub(crate) use conditions::{Conditions, Subject};
pub(crate) use courier::{Courier, Surroundings};
pub(crate) use message::Message;
pub(crate) use send::send;

//! Tells the owner when an incident opens or resolves, by webhook or by command.
//!
//! The store writes each change to an outbox. [`schedule`] decides what is due, [`message`] words it,
//! [`send`] delivers it, and [`courier`] does so for one receiver, removing an event only once it is sent.

mod courier;
mod message;
mod schedule;
mod send;

pub(crate) use courier::{Courier, Surroundings};
pub(crate) use message::Message;
pub(crate) use send::send;

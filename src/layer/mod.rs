//! The tower layers. They need no runtime, and each works alone.

mod sink;

pub use sink::FindingSink;

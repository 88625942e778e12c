//! The `canonry` command.

fn main() {}

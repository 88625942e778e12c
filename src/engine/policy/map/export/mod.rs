//! Writes a policy and its map in another system's language.
//!
//! `rules` turns the map into a list in which the first match wins, with `chain` working out where
//! a pattern finally leads. `netlify`, `cloudflare` and `redirection` print that list directly.
//! Apache and nginx can do much more, so `program` first turns it into steps that both can run,
//! with the regular expressions from `forms` and `pcre` and the policy's own rules from `respell`. `apache` and
//! `nginx` print those steps. Whatever a system cannot express ends up in `losses`.

mod apache;
mod chain;
mod cloudflare;
mod forms;
mod losses;
mod netlify;
mod nginx;
mod pcre;
mod program;
mod redirection;
mod respell;
mod rule;
mod rules;
mod system;

pub(crate) use system::{MissingPages, System, export};

#[cfg(test)]
mod tests;

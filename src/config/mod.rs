//! The whole configuration of the program: each site's policy, and the tables about the process.

mod alert;
mod diagnostic;
pub(crate) mod edits;
mod ignore;
mod load;
mod map;
mod map_version;
mod model;
pub(crate) mod pem;
mod schema;
mod secret;
mod site;
mod stamp;
pub(crate) mod text_file;
mod validate;
mod watch;

pub(crate) use alert::{Addresses, Destination, Format, Receiver};
pub(crate) use diagnostic::ConfigError;
pub(crate) use ignore::{Entry as IgnoreEntry, Ignores, RuleName};
pub(crate) use load::{from_text, load, reload};
pub(crate) use map::read_map;
pub(crate) use model::Purpose;
pub(crate) use model::{Acme, Config, Limits, LogTarget, Origin, PemFiles, Server, SiteConfig};
pub(crate) use schema::{Listen, LogFormat, json_schema};
pub(crate) use secret::{digest, random_token, save_secret};
pub(crate) use stamp::Stamp;
pub(crate) use watch::Watch;

//! Gives every page of a site one URL.
//!
//! A [`Policy`], read from TOML, decides the one URL of each page. Two tower layers apply it:
//! `RedirectLayer` sends every variant there in a single redirect, and `HtmlLayer` verifies, injects or
//! repairs `<link rel="canonical">` as pages stream. Neither needs a runtime.
//!
//! ```
//! let policy = canonry::Policy::from_toml(r#"
//!     site = { url = "https://www.example.com", aliases = ["example.com"] }
//!     path = { trailing_slash = "add", index_files = ["index.html"] }
//! "#)?;
//! let decision = policy.decide(&http::Method::GET, "http://example.com/%7Eana/index.html");
//! assert_eq!(decision.location(), Some("https://www.example.com/~ana/"));
//! # Ok::<(), canonry::PolicyError>(())
//! ```
//!
//! Depend on it with `default-features = false`, since the default builds the whole program.
//!
//! | Feature | Adds |
//! |---|---|
//! | `tower` | `RedirectLayer` |
//! | `html` | With `tower`, `HtmlLayer` for uncompressed pages |
//! | `gzip`, `br`, `zstd` | One codec each; they imply `html` |
//! | `cli` | The `canonry` program |

// Without the program, much of what the library's parts offer it goes unused.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
mod admin;
#[cfg(feature = "cli")]
mod alert;
#[cfg(feature = "cli")]
mod blame;
#[cfg(feature = "html")]
mod budget;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod client;
#[cfg(feature = "html")]
mod coding;
#[cfg(feature = "cli")]
mod config;
#[cfg(feature = "cli")]
mod crawl;
#[cfg(feature = "cli")]
mod error_chain;
#[cfg(feature = "cli")]
mod fetch;
mod finding;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(feature = "html")]
mod html;
#[cfg(any(feature = "cli", fuzzing))]
mod import;
#[cfg(any(feature = "cli", fuzzing))]
mod input;
#[cfg(feature = "tower")]
mod layer;
#[cfg(any(feature = "cli", fuzzing))]
mod map_file;
mod normalize;
#[cfg(feature = "html")]
mod page;
mod policy;
mod privacy;
#[cfg(feature = "cli")]
mod probe;
#[cfg(feature = "cli")]
mod proxy;
#[cfg(feature = "html")]
mod recent;
#[cfg(feature = "cli")]
mod recheck;
#[cfg(feature = "cli")]
mod report;
#[cfg(feature = "html")]
mod rewrite;
#[cfg(feature = "html")]
mod robots;
#[cfg(feature = "html")]
mod rules;
#[cfg(feature = "cli")]
mod server;
#[cfg(feature = "html")]
mod splice;
#[cfg(feature = "cli")]
mod store;
#[cfg(feature = "cli")]
mod telemetry;
#[cfg(feature = "cli")]
mod tls;
#[cfg(feature = "html")]
mod xml;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as run_cli;
pub use finding::{Finding, PageReport, RuleId, Severity};
#[cfg(feature = "tower")]
pub use layer::{
    FindingSink, RedirectBody, RedirectFuture, RedirectLayer, RedirectService, SchemeSource,
};
#[cfg(all(feature = "tower", feature = "html"))]
pub use layer::{HtmlBody, HtmlFuture, HtmlLayer, HtmlService};
pub use normalize::{UrlError, normalize};
pub use policy::{Action, Decision, MapRow, Policy, PolicyError, Step, Trace, When};

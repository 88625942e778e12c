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
mod cli;
#[cfg(feature = "cli")]
mod config;
#[cfg(feature = "cli")]
mod crawl;
mod engine;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(feature = "tower")]
mod layer;
#[cfg(feature = "cli")]
mod monitor;
#[cfg(feature = "cli")]
mod proxy;
#[cfg(feature = "cli")]
mod server;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as run_cli;
pub use engine::finding::{Finding, PageReport, RuleId, Severity};
pub use engine::policy::{Action, Decision, MapRow, Policy, PolicyError, Step, Trace, When};
pub use engine::url::{UrlError, normalize};
#[cfg(feature = "tower")]
pub use layer::{
    FindingSink, RedirectBody, RedirectFuture, RedirectLayer, RedirectService, SchemeSource,
};
#[cfg(all(feature = "tower", feature = "html"))]
pub use layer::{HtmlBody, HtmlFuture, HtmlLayer, HtmlService};

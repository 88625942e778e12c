//! The options of the commands that send requests, and the runtime that they run on.

use std::time::Duration;

use anyhow::Context;
use http::{HeaderName, HeaderValue};

use crate::crawl::audit::Options;
use crate::crawl::fetch::FetchOptions;
use crate::engine::policy::values::{Age, Wait};

pub(super) const MAX_DEPTH: u32 = 100;

#[derive(clap::Args)]
pub(super) struct RequestArgs {
    /// A header to send with every request, such as 'Authorization: Basic …' or a User-Agent
    #[arg(short = 'H', long, value_name = "NAME: VALUE", value_parser = header)]
    header: Vec<(HeaderName, HeaderValue)>,
    /// The longest wait for a response, and again for its body
    #[arg(long, value_name = "TIME", default_value = "30s")]
    timeout: Wait,
    /// The least time between two requests
    #[arg(long, value_name = "TIME", default_value = "0s")]
    delay: Age,
}

impl RequestArgs {
    pub(super) fn options(&self) -> FetchOptions {
        let (Wait(timeout), Age(delay)) = (self.timeout, self.delay);
        FetchOptions { timeout, delay, headers: self.header.iter().cloned().collect() }
    }
}

#[derive(clap::Args)]
pub(super) struct CrawlArgs {
    /// The most URLs to ask one site for
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1..))]
    max_pages: u32,
    /// The most requests at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=64))]
    concurrency: u16,
    /// Also ask for what robots.txt forbids, as it does on most staging sites
    #[arg(long)]
    ignore_robots: bool,
    #[command(flatten)]
    pub(super) requests: RequestArgs,
}

impl CrawlArgs {
    /// robots.txt applies only if the crawl `finds_pages` by itself, and not to those that the user lists.
    pub(super) fn options(&self, finds_pages: bool) -> Options {
        Options {
            follow_links: finds_pages,
            obey_robots: finds_pages && !self.ignore_robots,
            max_pages: self.max_pages as usize,
            max_depth: MAX_DEPTH,
            concurrency: self.concurrency.into(),
        }
    }
}

fn header(text: &str) -> Result<(HeaderName, HeaderValue), String> {
    let (name, value) = text.split_once(':').ok_or("write a name, a colon and a value")?;
    let name = name.trim().parse().map_err(|_| "that is not a header's name")?;
    Ok((name, value.trim().parse().map_err(|_| "the value has a control character")?))
}

pub(super) fn block_on<T>(task: impl Future<Output = T>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("cannot start the runtime")?;
    let outcome = runtime.block_on(task);
    // A name lookup that timed out may still be holding a thread.
    runtime.shutdown_timeout(Duration::ZERO);
    Ok(outcome)
}

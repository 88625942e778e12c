//! The options of the commands that send requests, and the runtime that they run on.

use std::time::Duration;

use anyhow::Context;
use http::{HeaderName, HeaderValue};

use crate::crawl::fetch::FetchOptions;
use crate::engine::policy::values::{Age, Wait};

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

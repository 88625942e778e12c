//! Asks an origin, as the proxy would, whether a policy is safe for it.
//!
//! A [`survey`] finds a varied sample of real pages. [`steps`] asks for both sides of each redirect
//! that the policy would make among them, [`address`] checks that the origin knows its own scheme
//! and host, [`aliases`] that no alias is another site, [`fold`] that its redirects can be taken
//! over, [`map`] samples the redirect map, and [`exposure`]
//! looks for pages meant for local requests only.

mod address;
mod aliases;
mod change;
mod check;
mod compare;
mod content;
mod conventions;
mod exposure;
mod fix;
mod fold;
mod map;
mod sample;
mod steps;
mod survey;

pub(crate) use check::{Topic, Verdict};
pub(crate) use conventions::{Conventions, conventions};
use url::Url;

use self::survey::Survey;
use crate::crawl::fetch::{FetchError, RemoteSite};
use crate::engine::policy::Policy;

pub(crate) struct Probed {
    /// How many pages were in the sample.
    pub(crate) pages: usize,
    pub(crate) topics: Vec<Topic>,
}

/// Probes with the `named` pages and up to `sample` more. `site` must lead to the origin.
pub(crate) async fn probe(
    site: &RemoteSite,
    policy: &Policy,
    named: &[Url],
    sample: usize,
) -> Result<Probed, FetchError> {
    let survey = Survey::take(site, policy, named, sample).await?;
    let mut topics = address::check(&survey).await?;
    topics.extend(steps::check(&survey).await?);
    let pages = survey.pages().count();
    if pages == 0 && !topics.iter().any(Topic::is_unsafe) {
        let (home, remedy) =
            (survey.home.describe(), "name some pages, or add a --header that it needs");
        let cause = format!("no page was found to ask about: the home page {home}; {remedy}");
        return Err(FetchError::Unusable(cause));
    }
    topics.extend(map::check(&survey, sample).await?);
    topics.extend(aliases::check(&survey).await?);
    topics.extend(fold::check(&survey).await);
    topics.push(exposure::check(&survey).await);
    Ok(Probed { pages, topics })
}

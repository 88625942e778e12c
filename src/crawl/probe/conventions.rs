//! What an origin's answers say about the policy that would suit it.

use http::StatusCode;

use super::address;
use super::check::Verdict;
use super::compare::compare;
use super::sample::Sample;
use super::survey::Survey;
use crate::crawl::fetch::{FetchError, RemoteSite};
use crate::engine::policy::{Policy, TrailingSlash};
use crate::engine::url::path;

const SAMPLE: usize = 16;

pub(crate) struct Conventions {
    pub(crate) is_wordpress: bool,
    /// `Keep` unless every page that was seen agrees.
    pub(crate) trailing_slash: TrailingSlash,
    /// The origin's own idea of its address, if that is not the site's.
    pub(crate) believes_in: Option<String>,
    /// What the home page answers, if the origin showed no page at all to learn from.
    pub(crate) without_pages: Option<StatusCode>,
}

/// `policy` should have no path or query settings, which would hide what the origin does.
pub(crate) async fn conventions(
    site: &RemoteSite,
    policy: &Policy,
) -> Result<Conventions, FetchError> {
    let survey = Survey::take(site, policy, &[], SAMPLE).await?;
    let mut votes = Vec::new();
    for page in survey.pages().filter(|page| page.is_page) {
        let path = page.url.path();
        if path != "/" && !path::last_segment(path).contains('.') {
            votes.push(vote(&survey, page).await?);
        }
    }
    votes.dedup();
    let believed = address::believed_host(&survey);
    Ok(Conventions {
        is_wordpress: survey.is_wordpress(),
        trailing_slash: if let [only] = votes[..] { only } else { TrailingSlash::Keep },
        believes_in: believed.map(|(_, url, _)| url.origin().ascii_serialization()),
        without_pages: (!survey.pages().any(|it| it.is_page)).then_some(survey.home.status),
    })
}

/// Votes for the page's own trailing slash, if the other spelling could safely be redirected to it.
async fn vote(survey: &Survey<'_>, page: &Sample) -> Result<TrailingSlash, FetchError> {
    let (path, mut other) = (page.url.path(), page.url.clone());
    let (spelling, other_path) = match path.strip_suffix('/') {
        Some(bare) => (TrailingSlash::Add, bare.to_owned()),
        None => (TrailingSlash::Remove, format!("{path}/")),
    };
    other.set_path(&other_path);
    let (verdict, _) = compare(survey, &Sample::ask(survey.site, &other).await?, page).await?;
    let is_safe = matches!(verdict, Verdict::Same | Verdict::Agrees | Verdict::Unused);
    Ok(if is_safe { spelling } else { TrailingSlash::Keep })
}

//! Asks for both sides of each redirect that the policy would make, and compares them.

use std::collections::{BTreeMap, HashSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use url::Url;

use super::change::{Change, Outcome};
use super::check::{Check, Topic, Verdict, or_unsure};
use super::compare::compare;
use super::fix;
use super::sample::Sample;
use super::survey::Survey;
use crate::crawl::fetch::FetchError;
use crate::engine::policy::{Policy, Reason};
use crate::engine::url::key_of;

/// How many pages are asked about at once.
const CONCURRENCY: usize = 4;
/// The value given to a removed parameter. As a page number or an id it selects other content.
const VALUE: &str = "2";

pub(super) async fn check(survey: &Survey<'_>) -> Result<Vec<Topic>, FetchError> {
    // The URLs that the map moves have a check of their own.
    let pages = survey.answers().filter(|it| !survey.policy.has_row(it.url.path(), it.url.query()));
    let pages = stream::iter(pages).map(|answer| check_page(survey, answer));
    let outcomes: Vec<Vec<Outcome>> = pages.buffered(CONCURRENCY).try_collect().await?;
    let (mut by_step, mut seen) = (BTreeMap::<_, Vec<_>>::new(), HashSet::new());
    for outcome in outcomes.into_iter().flatten().filter(|it| seen.insert(it.0.from.clone())) {
        by_step.entry(outcome.0.step()).or_default().push(outcome);
    }
    let topic = |(name, outcomes): (String, Vec<Outcome>)| {
        let fix = fix::for_step(survey.policy, &outcomes);
        let checks = outcomes.into_iter().map(|(change, verdict, detail)| {
            Check::new(&change.from, verdict, detail).leading_to(Some(&change.to))
        });
        Topic { name, checks: checks.collect(), fix }
    };
    Ok(by_step.into_iter().map(topic).collect())
}

async fn check_page(survey: &Survey<'_>, page: &Sample) -> Result<Vec<Outcome>, FetchError> {
    let (site, policy) = (survey.site, survey.policy);
    // The policy would change this real URL, so it is compared with the changed one.
    if let Some(change) = Change::of(policy, page.url.clone()) {
        let asked = async { compare(survey, page, &Sample::ask(site, &change.to).await?).await };
        let (verdict, detail) = or_unsure(asked.await)?;
        return Ok(vec![(change, verdict, detail)]);
    }
    let mut outcomes = Vec::from_iter(fight(survey, page));
    if !page.status.is_success() {
        return Ok(outcomes);
    }
    for variant in respellings(policy, &page.url) {
        outcomes.extend(check_variant(survey, page, variant).await?);
    }
    outcomes.extend(check_removals(survey, page).await?);
    Ok(outcomes)
}

/// Finds a loop in which the origin redirects a canonical URL to a variant, and the policy sends
/// that back.
fn fight(survey: &Survey<'_>, page: &Sample) -> Option<Outcome> {
    let to = survey.on_site(&survey.site.adopt(page.location.clone()?)?).ok()?;
    let change = Change::of(survey.policy, to)?;
    let loops = !change.reasons.is_empty() && key_of(&change.to) == key_of(&page.url);
    let detail =
        format!("{} {}, and the policy sends that back: a loop", page.url, page.describe());
    loops.then_some((change, Verdict::Conflict, detail))
}

/// Tries all removed parameters at once, and one by one only to name those that matter.
async fn check_removals(survey: &Survey<'_>, page: &Sample) -> Result<Vec<Outcome>, FetchError> {
    let names: Vec<_> =
        survey.policy.settings(page.url.path(), page.url.query()).removed_names().collect();
    let with = |names: &[String]| {
        let mut url = page.url.clone();
        url.query_pairs_mut().extend_pairs(names.iter().map(|name| (name, VALUE)));
        url
    };
    let together = match names.len() {
        0 => None,
        _ => check_variant(survey, page, with(&names)).await?,
    };
    let mut culprits = Vec::new();
    if names.len() > 1
        && together.as_ref().is_some_and(|it| !matches!(it.1, Verdict::Same | Verdict::Agrees))
    {
        for name in names.chunks(1) {
            let outcome = check_variant(survey, page, with(name)).await?;
            culprits.extend(outcome.filter(|it| it.1.is_unsafe()));
        }
    }
    Ok(if culprits.is_empty() { Vec::from_iter(together) } else { culprits })
}

/// Compares a page with a made-up variant of its URL, if the policy would redirect that to it.
async fn check_variant(
    survey: &Survey<'_>,
    page: &Sample,
    variant: Url,
) -> Result<Option<Outcome>, FetchError> {
    let change = Change::of(survey.policy, variant);
    let Some(change) = change.filter(|it| key_of(&it.to) == key_of(&page.url)) else {
        return Ok(None);
    };
    let asked =
        async { compare(survey, &Sample::ask(survey.site, &change.from).await?, page).await };
    let (verdict, detail) = match or_unsure(asked.await)? {
        // Servers guess at a page when they know none by that spelling.
        (Verdict::Conflict, detail) if change.reasons.contains(Reason::Lowercase) => {
            (Verdict::Unsure, detail)
        }
        outcome => outcome,
    };
    Ok(Some((change, verdict, detail)))
}

/// Other spellings of a URL, one for each step on the path.
fn respellings(policy: &Policy, url: &Url) -> Vec<Url> {
    let path = url.path();
    let folder = path.trim_end_matches('/');
    let (parent, last) = path.split_at(folder.rfind('/').map_or(0, |at| at + 1));
    let mut letters = last.chars();
    let capital = letters.next().unwrap_or('/').to_ascii_uppercase();
    let mut paths = vec![
        if path.ends_with('/') { folder.to_owned() } else { format!("{path}/") },
        format!("{parent}{capital}{}", letters.as_str()),
        format!("{parent}/{last}"),
    ];
    let index_files = policy.settings(path, url.query()).index_files();
    paths.extend(index_files.map(|name| format!("{folder}/{name}")));
    let with_path = |path: String| {
        let mut variant = url.clone();
        variant.set_path(&path);
        variant
    };
    paths.into_iter().map(with_path).filter(|variant| variant != url).collect()
}

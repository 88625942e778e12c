//! Samples the redirect map: a target must exist, and a source should no longer be a page.

use url::Url;

use super::check::{Check, Judged, Topic, Verdict, or_unsure};
use super::sample::Sample;
use super::survey::{Survey, is_alike};
use crate::crawl::fetch::FetchError;
use crate::engine::policy::{self, Policy, RowRef, Target};
use crate::engine::url::key_of;

const FIX: &str = "# Correct or remove these rows, or make the move on the site first.";

/// A URL that the map moves.
struct Move {
    from: Url,
    /// `None` for a 404 or 410.
    to: Option<Url>,
    is_temporary: bool,
    row: RowRef,
}

impl Move {
    fn of(policy: &Policy, from: Url) -> Option<Self> {
        let verdict = policy.judge(Target::parse(from.as_str()).ok()?);
        let row = verdict.row()?.clone();
        let (to, is_temporary) = match verdict {
            policy::Verdict::Redirect(it) => (Some(it.location.parse().ok()?), !it.is_permanent()),
            _ => (None, false),
        };
        Some(Self { from, to, is_temporary, row })
    }
}

/// Tries up to `sample` literal rows, evenly spread. Patterns are tried on the sampled pages that
/// they move.
pub(super) async fn check(survey: &Survey<'_>, sample: usize) -> Result<Option<Topic>, FetchError> {
    let policy = survey.policy;
    let step = policy.map_rows().count().div_ceil(sample).max(1);
    let literal = policy.map_rows().step_by(step).filter_map(|row| row.from.parse().ok());
    let mut sources: Vec<Url> = literal.chain(survey.answers().map(|it| it.url.clone())).collect();
    sources.sort();
    sources.dedup();
    let mut checks = Vec::new();
    for moved in sources.into_iter().filter_map(|from| Move::of(policy, from)) {
        let (verdict, detail) = or_unsure(judge(survey, &moved).await)?;
        let check = Check::new(&moved.from, verdict, format!("{}: {detail}", moved.row));
        checks.push(check.leading_to(moved.to.as_ref()));
    }
    Ok((!checks.is_empty()).then(|| Topic { name: "map".to_owned(), checks, fix: FIX.to_owned() }))
}

async fn judge(survey: &Survey<'_>, moved: &Move) -> Judged {
    let target = match &moved.to {
        Some(to) => ask(survey, to).await?,
        None => None,
    };
    if let Some(target) = &target {
        let said = format!("the target {} {}", target.url, target.describe());
        let next = target.location.as_ref().map(|it| survey.on_site(it)).transpose()?;
        if target.is_inconclusive() {
            return Ok((Verdict::Unsure, said));
        } else if survey.is_unused(target) {
            return Ok((Verdict::Conflict, format!("{said}, so it is missing")));
        } else if next.and_then(|it| Move::of(survey.policy, it)?.to) == moved.to {
            return Ok((Verdict::Conflict, format!("{said}, and the map sends that back")));
        } else if target.location.is_some() {
            return Ok((Verdict::Warning, format!("{said}, so it is not the final URL")));
        }
    }
    let source = ask(survey, &moved.from).await?;
    let is_live = |it: &Sample| it.status.is_success() && !survey.is_not_found(it);
    let Some(source) = source.filter(is_live) else {
        return Ok((Verdict::Ok, "the row hides no page, and leads to no missing one".to_owned()));
    };
    let said = "the source is still a live page";
    let shows_target = target.is_some_and(|target| {
        source.canonical.as_ref().map(key_of) == Some(key_of(&target.url))
            || is_alike(&source, &target)
    });
    Ok(match (shows_target, moved.is_temporary) {
        (true, _) => (Verdict::Warning, format!("{said}, but the same as its target")),
        (_, true) => (Verdict::Warning, format!("{said}, which the row hides for now")),
        _ => (Verdict::Different, format!("{said}, which the row would hide")),
    })
}

/// Returns `None` for a URL on another site, and for one that is unsafe to ask for.
async fn ask(survey: &Survey<'_>, url: &Url) -> Result<Option<Sample>, FetchError> {
    let is_own = url.origin() == survey.site.home().origin();
    if !is_own || survey.policy.may_ask(url.path(), url.query()).is_err() {
        return Ok(None);
    }
    Sample::ask(survey.site, &survey.on_site(url)?).await.map(Some)
}

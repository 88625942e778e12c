//! Checks that the fold can take over this origin's permanent redirects.

use std::collections::BTreeSet;

use super::check::{Check, Topic, Verdict};
use super::sample::Sample;
use super::survey::Survey;
use crate::proxy::GiveUp;

/// WordPress redirects these on every site with pretty permalinks.
const WORDPRESS_PATHS: [&str; 3] = ["/page/1/", "/?feed=rss2", "/?p=1"];
const MAX_CHECKS: usize = 8;

pub(super) async fn check(survey: &Survey<'_>) -> Option<Topic> {
    survey.policy.fold_params()?;
    let mut asked = Vec::new();
    for path in WORDPRESS_PATHS.into_iter().filter(|_| survey.is_wordpress()) {
        asked.extend(survey.ask_path(path).await);
    }
    let is_permanent = |answer: &&Sample| {
        matches!(answer.status.as_u16(), 301 | 308)
            && answer.location.clone().is_some_and(|to| survey.site.adopt(to).is_some())
    };
    let (mut checks, mut fixes) = (Vec::new(), BTreeSet::new());
    for answer in asked.iter().chain(survey.answers()).filter(is_permanent).take(MAX_CHECKS) {
        let (verdict, detail) = match survey.site.fetcher().try_fold(&answer.url).await {
            Ok(Some(to)) => (Verdict::Ok, format!("the fold works: it leads to {to}")),
            // The guard is right to refuse, and a loop is for the other checks to report.
            Ok(None) | Err(GiveUp::SingleUse | GiveUp::Loop) => continue,
            Err(cause) => {
                let (seen, fix) = explain(survey, answer, cause);
                fixes.insert(fix);
                let detail = "this redirect is not folded, so it costs a second hop";
                (Verdict::Warning, format!("{detail}: {}{seen}", cause.names().1))
            }
        };
        checks.push(Check::new(&answer.url, verdict, detail));
    }
    if checks.is_empty() {
        let detail = "the origin showed no permanent redirect to try";
        checks.push(Check::new(&survey.home.url, Verdict::Unsure, detail));
    } else if fixes.is_empty() {
        checks.truncate(1);
    }
    Some(Topic { name: "fold".to_owned(), checks, fix: Vec::from_iter(fixes).join("\n") })
}

/// What the origin sent that stops the fold, and what to do about it.
fn explain(survey: &Survey<'_>, answer: &Sample, cause: GiveUp) -> (String, String) {
    match cause {
        GiveUp::Cookie => {
            let unknown =
                answer.cookies.iter().filter(|name| !survey.policy.is_harmless_cookie(name));
            let names = toml::Value::from(Vec::from_iter(unknown.cloned()));
            let fix = format!(
                "# If these never change where a URL leads, add them to redirect.fold_cookies: {names}"
            );
            (format!(" (it sets {names})"), fix)
        }
        GiveUp::Vary => (
            format!(" (Vary: {})", answer.vary),
            "# Have the origin leave the other names out of Vary on its redirects.".to_owned(),
        ),
        GiveUp::Private => (
            String::new(),
            "# Probe without the login, or accept two hops on a protected site.".to_owned(),
        ),
        _ => (
            String::new(),
            "# Let the origin answer HEAD requests quickly, and as it answers GET.".to_owned(),
        ),
    }
}

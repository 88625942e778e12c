//! Checks that no alias is really another site, which going live would redirect away.

use url::Url;

use super::check::{Check, Topic, Verdict};
use super::compare::compare_content;
use super::sample::Sample;
use super::survey::Survey;
use crate::crawl::fetch::fetcher::{FetchError, unusable};

/// No server is set up for this host, so its answer is what any unknown host gets.
const STRANGE_HOST: &str = "canonry-probe.invalid";
/// How many redirects are followed within one host, such as from `/` to `/fr/`.
const MAX_HOPS: usize = 3;
const DEFAULT_PAGE: &str = "it shows the server's page for unknown hosts";
const OTHER_SITE: &str =
    "the origin serves another site here, which the policy would redirect away";

pub(super) async fn check(survey: &Survey<'_>) -> Result<Option<Topic>, FetchError> {
    let aliases = survey.policy.aliases();
    if aliases.is_empty() {
        return Ok(None);
    }
    let own = front_page(survey, survey.policy.host()).await?;
    // Some servers close the connection on a host that they do not know.
    let stranger = front_page(survey, STRANGE_HOST).await.ok();
    let (mut checks, mut doubtful) = (Vec::new(), Vec::new());
    for alias in aliases {
        let check = if !alias.wildcard {
            exact(survey, &alias.name, &own, stranger.as_ref()).await?
        } else if is_multisite(survey, stranger.as_ref()).await {
            let detail = format!(
                "this is a WordPress multisite, and {alias} would redirect each of its sites on such a host to this one"
            );
            Check::new(&own.url, Verdict::Warning, detail)
        } else {
            Check::new(&own.url, Verdict::Unsure, format!("the hosts of {alias} cannot be listed"))
        };
        if check.verdict >= Verdict::Warning {
            doubtful.push(alias.to_string());
        }
        checks.push(check);
    }
    let kept = aliases.iter().map(ToString::to_string).filter(|it| !doubtful.contains(it));
    let fix = format!(
        "# Give each other site a file of its own (see `include`), and keep only:\n[site]\naliases = {}",
        toml::Value::from(Vec::from_iter(kept))
    );
    Ok(Some(Topic { name: "aliases".to_owned(), checks, fix }))
}

async fn exact(
    survey: &Survey<'_>,
    host: &str,
    own: &Sample,
    stranger: Option<&Sample>,
) -> Result<Check, FetchError> {
    let Ok(page) = front_page(survey, host).await else {
        let url = home_on(survey, host)?;
        return Ok(Check::new(&url, Verdict::Unused, "the origin gives no answer"));
    };
    let verdict = match &page.location {
        Some(to) if survey.site.adopt(to.clone()).is_some() => Verdict::Agrees,
        Some(_) => Verdict::Unsure,
        None if page.status.is_client_error() => Verdict::Unused,
        None if !page.status.is_success() || !own.status.is_success() => Verdict::Unsure,
        None => {
            let (verdict, detail) = compare_content(survey, &page, own).await?;
            let mut named = page.canonical.iter().chain(&page.wordpress_api).chain(&page.links);
            let names_itself = named.any(|url| url.host_str() == Some(host))
                && (page.canonical.is_some() || page.is_wordpress);
            let is_default = match stranger.filter(|it| it.status.is_success() && !names_itself) {
                Some(stranger) => {
                    compare_content(survey, &page, stranger).await?.0 == Verdict::Same
                }
                None => false,
            };
            let (verdict, detail) = match verdict {
                Verdict::Different if is_default => (Verdict::Unused, DEFAULT_PAGE.to_owned()),
                Verdict::Different => (verdict, format!("{OTHER_SITE}: {detail}")),
                _ => (verdict, detail),
            };
            return Ok(Check::new(&page.url, verdict, detail));
        }
    };
    Ok(Check::new(&page.url, verdict, format!("it {}", page.describe())))
}

fn home_on(survey: &Survey<'_>, host: &str) -> Result<Url, FetchError> {
    let mut url = survey.site.home().clone();
    url.set_host(Some(host)).map_err(unusable)?;
    Ok(url)
}

/// The answer for `/` on `host`, after the redirects that stay on that host.
async fn front_page(survey: &Survey<'_>, host: &str) -> Result<Sample, FetchError> {
    let mut answer = Sample::ask(survey.site, &home_on(survey, host)?).await?;
    for _ in 0..MAX_HOPS {
        match answer.location.as_ref().filter(|to| to.host_str() == Some(host)) {
            Some(to) => answer = Sample::ask(survey.site, to).await?,
            None => break,
        }
    }
    Ok(answer)
}

/// A multisite shows its sign-up form, even on an unknown host. A single site redirects that URL to
/// the login.
async fn is_multisite(survey: &Survey<'_>, stranger: Option<&Sample>) -> bool {
    let is_sign_up = |url: &Url| url.path().ends_with("/wp-signup.php");
    stranger.and_then(|it| it.location.as_ref()).is_some_and(is_sign_up)
        || (survey.is_wordpress()
            && (survey.ask_path("/wp-signup.php").await)
                .is_some_and(|it| it.status.is_success() && !survey.is_not_found(&it)))
}

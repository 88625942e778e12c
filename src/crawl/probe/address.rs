//! Checks that the origin believes in the site's own host and scheme.

use url::Url;

use super::check::{Check, Topic, Verdict};
use super::sample::Sample;
use super::survey::Survey;
use crate::crawl::fetch::FetchError;
use crate::engine::url::host::www_twin;

const WORDPRESS_TRUSTS_PROTO: &str = "\
// In wp-config.php, above the line that loads wp-settings.php:
if (($_SERVER['HTTP_X_FORWARDED_PROTO'] ?? '') === 'https') {
    $_SERVER['HTTPS'] = 'on';
}";
const SERVER_TRUSTS_PROTO: &str = "\
# Make the application trust X-Forwarded-Proto from the proxy, and drop its own redirect to https.
# For PHP under Apache:
SetEnvIf X-Forwarded-Proto ^https$ HTTPS=on
# For PHP under nginx:
fastcgi_param HTTPS on;";

pub(super) async fn check(survey: &Survey<'_>) -> Result<Vec<Topic>, FetchError> {
    Ok(vec![host(survey), scheme(survey).await?])
}

fn host(survey: &Survey<'_>) -> Topic {
    let (home, site) = (&survey.home.url, survey.policy.origin());
    let (check, fix) = match believed_host(survey) {
        None => (Check::new(home, Verdict::Ok, "the origin answers for this host"), String::new()),
        Some((answer, believed, how)) => {
            let host = survey.policy.host();
            let believed = believed.origin().ascii_serialization();
            let detail = format!("the origin believes that it is {believed}: {how}");
            let theirs = if survey.is_wordpress() {
                format!(
                    "# in wp-config.php: define('WP_HOME', '{site}'); define('WP_SITEURL', '{site}');"
                )
            } else {
                format!("# set the application's own address to {site}.")
            };
            let fix = format!(
                "# Either use the origin's address:\n[site]\nurl = \"{believed}\"\naliases = [\"{host}\"]\n# or keep this one, and\n{theirs}"
            );
            (Check::new(&answer.url, Verdict::Conflict, detail), fix)
        }
    };
    Topic { name: "host".to_owned(), checks: vec![check], fix }
}

/// Finds a sign that the origin believes in another host. Returns the answer, that host and the
/// evidence.
pub(super) fn believed_host<'a>(survey: &'a Survey<'_>) -> Option<(&'a Sample, &'a Url, String)> {
    let (home, policy) = (&survey.home, survey.policy);
    let is_other = |url: &&Url| url.has_host() && url.authority() != policy.authority();
    let is_related = |url: &Url| {
        survey.site.adopt(url.clone()).is_some()
            || url.host_str() == www_twin(policy.host()).as_deref()
    };
    // Below the home page, a redirect to an unrelated host only means that a section has moved.
    let redirected = survey.answers().find_map(|answer| {
        let to = answer.location.as_ref().filter(is_other)?;
        let is_itself =
            to.path() == answer.url.path() && (is_related(to) || answer.url == home.url);
        (is_itself || (answer.url == home.url && is_related(to) && !survey.site.is_origin(to)))
            .then(|| (answer, to, format!("it {}", answer.describe())))
    });
    let declared = || {
        let allows =
            |url: &Url| policy.settings("/", None).allows_host(url.host_str().unwrap_or_default());
        let (page, url) = habitual_canonical(survey, |url| is_other(&url) && !allows(url))?;
        Some((page, url, format!("its canonical is {url}")))
    };
    let api = || {
        home.wordpress_api
            .as_ref()
            .filter(is_other)
            .map(|url| (home, url, format!("its API is at {url}")))
    };
    let linked = || {
        let mut onward = home.links.iter().filter(|url| url.path() != "/" && is_related(url));
        let first = onward.next().filter(is_other)?;
        onward
            .all(|url| is_other(&url))
            .then(|| (home, first, format!("all its links are like {first}")))
    };
    redirected.or_else(declared).or_else(api).or_else(linked)
}

/// Finds a faulty canonical that is typical of the origin: the home page has the fault, or every
/// page with a canonical does.
fn habitual_canonical<'a>(
    survey: &'a Survey<'_>,
    has_fault: impl Fn(&Url) -> bool,
) -> Option<(&'a Sample, &'a Url)> {
    let mut declaring = survey.pages().filter_map(|page| Some((page, page.canonical.as_ref()?)));
    let (page, url) = declaring.next().filter(|(_, url)| has_fault(url))?;
    let others: Vec<_> = declaring.map(|(_, url)| has_fault(url)).collect();
    let is_habit = page.url == survey.home.url || (!others.is_empty() && !others.contains(&false));
    is_habit.then_some((page, url))
}

async fn scheme(survey: &Survey<'_>) -> Result<Topic, FetchError> {
    let (home, is_https) = (&survey.home, survey.policy.is_https());
    let mut checks: Vec<_> = survey.answers().filter_map(self_redirect).collect();
    if is_https && let Some((page, insecure)) = insecure_url(survey) {
        // If the page changes with the scheme, the origin heeds the header and only has one URL
        // hard-coded.
        let mut plain = page.url.clone();
        let _ = plain.set_scheme("http");
        let over_http = Sample::ask(survey.site, &plain).await?;
        if (&over_http.canonical, &over_http.content.assets)
            == (&page.canonical, &page.content.assets)
        {
            let detail =
                format!("the origin ignores X-Forwarded-Proto: told https, it writes {insecure}");
            checks.push(Check::new(&page.url, Verdict::Conflict, detail));
        }
    }
    if checks.is_empty() {
        checks.push(Check::new(&home.url, Verdict::Ok, "the origin answers for this scheme"));
    }
    let fix = match (is_https, survey.is_wordpress()) {
        (true, true) => WORDPRESS_TRUSTS_PROTO.to_owned(),
        (true, false) => SERVER_TRUSTS_PROTO.to_owned(),
        (false, _) => format!("[site]\nurl = \"https://{}\"", survey.policy.authority()),
    };
    Ok(Topic { name: "scheme".to_owned(), checks, fix })
}

/// A redirect to the URL that was asked for, under either scheme.
fn self_redirect(answer: &Sample) -> Option<Check> {
    let (asked, to) = (&answer.url, answer.location.as_ref()?);
    let rest = url::Position::BeforeHost..;
    let detail = match (asked.scheme(), to.scheme()) {
        _ if asked[rest.clone()] != to[rest] => return None,
        // A page may well set a cookie and reload.
        (from, to) if from == to && !answer.cookies.is_empty() => return None,
        ("https", "https") => {
            "the origin ignores X-Forwarded-Proto: told https, it redirects to the same https URL, for ever"
        }
        ("https", _) => {
            "the origin ignores X-Forwarded-Proto: told https, it redirects to http, and the policy sends that back"
        }
        (_, "https") => "the origin insists on https, and the policy sends that back",
        _ => "the origin redirects this URL to itself",
    };
    Some(Check::new(asked, Verdict::Conflict, detail))
}

/// Finds an http URL in a canonical, or among the home page's own scripts and styles.
fn insecure_url<'a>(survey: &'a Survey<'_>) -> Option<(&'a Sample, &'a str)> {
    let (home, plain) = (&survey.home, format!("http://{}/", survey.policy.authority()));
    let asset =
        || Some((home, home.content.assets.iter().find(|url| url.starts_with(&plain))?.as_str()));
    let canonical = habitual_canonical(survey, |url| url.as_str().starts_with(&plain));
    canonical.map(|(page, url)| (page, url.as_str())).or_else(asset)
}

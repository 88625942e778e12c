//! Judges whether a variant may be redirected to its canonical URL, from the answers to both.

use url::Url;

use super::check::{Judged, Verdict};
use super::content::{Spread, echoes};
use super::sample::Sample;
use super::survey::Survey;
use crate::engine::url::key_of;

/// How often both URLs are asked again before a small difference counts. A widget with few variants
/// can show each URL a different one several times by chance.
const MAX_REPEATS: u32 = 22;
/// A difference in a third of the words already counts after this many repeats.
const REPEATS_FOR_A_LARGE_DIFFERENCE: u32 = 8;
const WORDS_QUOTED: usize = 6;

pub(super) async fn compare(survey: &Survey<'_>, variant: &Sample, canonical: &Sample) -> Judged {
    let both = format!("it {}, and {} {}", variant.describe(), canonical.url, canonical.describe());
    let (home, onward) = (key_of(&canonical.url), destination(survey, canonical));
    let verdict = match (destination(survey, variant), onward) {
        _ if variant.is_inconclusive() => Verdict::Unsure,
        (_, Some(onward))
            if key_of(&onward) == home && canonical.location.as_ref() != Some(&canonical.url) =>
        {
            let (url, what) = (&canonical.url, canonical.describe());
            let detail = format!("{url} {what}, and the policy sends that back: a loop");
            return Ok((Verdict::Conflict, detail));
        }
        (Some(to), _)
            if is_same_path(&to, &canonical.url) && adds_no_parameter(&to, &canonical.url) =>
        {
            Verdict::Agrees
        }
        (Some(to), Some(onward)) if is_same_path(&to, &onward) => Verdict::Agrees,
        (None, None) if variant.status.is_success() && canonical.status.is_success() => {
            return compare_content(survey, variant, canonical).await;
        }
        _ if survey.is_unused(variant) => Verdict::Unused,
        _ if canonical.status == 429 => Verdict::Unsure,
        _ => Verdict::Conflict,
    };
    Ok((verdict, both))
}

/// Where the origin's redirect leads after the policy has corrected it.
fn destination(survey: &Survey<'_>, answer: &Sample) -> Option<Url> {
    let location = answer.location.clone()?;
    let own = survey.site.adopt(location.clone());
    let sent = own.as_ref().and_then(|url| survey.policy.own(url)?.redirect?.parse().ok());
    Some(sent.or(own).unwrap_or(location))
}

fn is_same_path(one: &Url, other: &Url) -> bool {
    let [one, other] = [one, other].map(key_of);
    one.split('?').next() == other.split('?').next()
}

/// Whether `to` has no parameter that `canonical` lacks, however either escapes them.
fn adds_no_parameter(to: &Url, canonical: &Url) -> bool {
    to.query_pairs().all(|pair| canonical.query_pairs().any(|known| known == pair))
}

pub(super) async fn compare_content(
    survey: &Survey<'_>,
    variant: &Sample,
    canonical: &Sample,
) -> Judged {
    let echoes = echoes(variant.url.as_str(), canonical.url.as_str());
    let mut sides = [variant, canonical].map(|answer| (&answer.url, Spread::of(&answer.content)));
    let mut repeats = 0;
    loop {
        let [(_, here), (_, there)] = &sides;
        let (only_here, only_there) = (here.beyond(there, &echoes), there.beyond(here, &echoes));
        let differing = only_here.len() + only_there.len();
        if differing == 0 {
            return Ok((Verdict::Same, "both show the same page".to_owned()));
        }
        if repeats == 0 && survey.is_unused(variant) {
            return Ok((Verdict::Unused, "it shows the site's page for unknown URLs".to_owned()));
        }
        let is_large = differing * 3 >= here.steady() + there.steady();
        if repeats >= if is_large { REPEATS_FOR_A_LARGE_DIFFERENCE } else { MAX_REPEATS } {
            let quote = |words: &[&str]| words[..words.len().min(WORDS_QUOTED)].join(" ");
            let (here, url, there) = (quote(&only_here), &canonical.url, quote(&only_there));
            let detail = format!("only it says \"{here}\"; only {url} says \"{there}\"");
            return Ok((Verdict::Different, detail));
        }
        // The sides take turns in Thue-Morse order, so that rotating content cannot fall into step
        // with them.
        let (url, spread) = &mut sides[repeats.count_ones() as usize % 2];
        let again = Sample::ask(survey.site, url).await?;
        if !again.status.is_success() {
            return Ok((Verdict::Unsure, format!("asked again, {url} {}", again.describe())));
        }
        spread.add(&again.content);
        repeats += 1;
    }
}

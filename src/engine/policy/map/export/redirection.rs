//! Prints the JSON file that the Redirection plugin imports.

use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::{Value, json};

use super::chain::with_usual_slash;
use super::forms::forms;
use super::losses::Losses;
use super::pcre::Subject;
use super::respell;
use super::rule::{Answer, Others, Rule, Source};
use super::rules;
use crate::engine::policy::Policy;
use crate::engine::policy::map::file::foreign::TOKENS;
use crate::engine::policy::map::fill::marked_group;
use crate::engine::policy::schema::Scope;

const GROUP: u32 = 1;
/// WordPress removes these from every `Location`.
const STRIPPED: &str = r"$'\^{|}";

#[derive(Serialize)]
struct File {
    groups: [Value; 1],
    redirects: Vec<Entry>,
}

/// In the order of the plugin's own export.
#[derive(Serialize)]
struct Entry {
    url: String,
    match_data: MatchData,
    action_code: u16,
    action_type: &'static str,
    action_data: ActionData,
    match_type: &'static str,
    regex: bool,
    group_id: u32,
    position: usize,
    enabled: bool,
}

#[derive(Serialize)]
struct MatchData {
    source: Flags,
}

#[derive(Clone, Copy, Serialize)]
struct Flags {
    flag_case: bool,
    flag_query: &'static str,
    flag_regex: bool,
    flag_trailing: bool,
}

#[derive(Serialize)]
struct ActionData {
    #[serde(skip_serializing_if = "Option::is_none")]
    page: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
}

pub(super) fn write(policy: &Policy, losses: &mut Losses) -> String {
    let remedy = "the plugin's import has no site settings; set this on its Site tab";
    if policy.is_https() {
        losses.setting("site.url", &format!("the redirect to https is left out, since {remedy}"));
    }
    if !policy.aliases().is_empty() {
        losses.setting("site.aliases", remedy);
    }
    losses.all_steps(policy, "the plugin leaves this to WordPress");
    let rules = rules::of(policy, true, losses);
    let is_pattern = |it: &Rule<'_>| matches!(it.source, Source::Pattern(_));
    let (first, others): (Vec<_>, Vec<_>) = rules.iter().partition(|it| it.is_exempt(policy));
    let mut all = Vec::<Entry>::new();
    let mut add = |all: &mut Vec<_>, rule: &Rule<'_>| match entries(rule, policy, losses) {
        Ok(entries) => all.extend(entries),
        Err(cause) => losses.row(rule.id, cause),
    };
    first.into_iter().for_each(|rule| add(&mut all, rule));
    if rules.iter().any(is_pattern) {
        // A pattern must not move the URLs that the policy exempts.
        for regex in
            [Scope::None, Scope::Host].into_iter().flat_map(|it| respell::exempt(policy, it))
        {
            let flags = flags("exact", true, false, true);
            all.push(entry(
                &format!("^{}", regex.replace('%', r"\x25")),
                flags,
                &Answer::Stay,
                false,
            ));
        }
    }
    others.into_iter().for_each(|rule| add(&mut all, rule));
    all.iter_mut().enumerate().for_each(|(position, entry)| entry.position = position);
    let groups = [json!({ "id": GROUP, "name": "canonry", "module_id": 1, "enabled": true })];
    serde_json::to_string_pretty(&File { groups, redirects: all }).unwrap_or_default() + "\n"
}

fn entries(
    rule: &Rule<'_>,
    policy: &Policy,
    losses: &mut Losses,
) -> Result<Vec<Entry>, &'static str> {
    let (mut rule, is_missing) = (rule.clone(), rule.row.is_for_missing());
    if !rule.row.host.is_empty() {
        return Err("it is for one host, and WordPress answers for the site's own");
    } else if rule.spares_content(policy) {
        losses.part(
            rule.id,
            "it matches only without further parameters, so that it spares searches",
        );
        rule.others = Others::Refused;
    }
    if let Answer::Move { to, .. } = &rule.answer {
        if !to.starts_with("http") {
            return Err("it does not lead to a web page");
        } else if TOKENS.split(' ').any(|it| to.contains(it)) {
            return Err("the plugin would fill in a part of its target");
        } else if to.contains(|it| STRIPPED.contains(it)) {
            losses.part(
                rule.id,
                "punctuation in its target is escaped, since WordPress would remove it",
            );
        }
    }
    let answer = |answer: &Answer| match answer {
        Answer::Move { status, to } => {
            let to = with_usual_slash(&rule, to, policy);
            let own = to
                .strip_prefix(policy.origin())
                .filter(|it| it.starts_with('/') && !it.starts_with("//"));
            Answer::Move { status: *status, to: target(own.unwrap_or(&to)) }
        }
        other => other.clone(),
    };
    // The plugin unescapes a source, and strips what looks like HTML or another escape from it.
    let is_plain = |text: &str| {
        !percent_decode_str(text).decode_utf8_lossy().contains(['%', '<', '>', '#', '?'])
            && !text.contains("%2F")
    };
    if let Source::Page { path, any_slash } = &rule.source
        && rule.params.is_empty()
        && is_plain(path)
        && !path.contains("http")
    {
        let query = match rule.others {
            Others::Kept => "pass",
            Others::Dropped => "ignore",
            Others::Refused | Others::InPattern => "exact",
        };
        let flags = flags(query, rule.ignores_case, *any_slash, false);
        return Ok(vec![entry(path, flags, &answer(&rule.answer), is_missing)]);
    }
    if !is_plain(&rule.params)
        || matches!(&rule.source, Source::Page { path, .. } if !is_plain(path))
    {
        return Err("the plugin unescapes a request, so it cannot tell this source from others");
    }
    let forms = forms(&rule, policy, Subject::Both)?;
    if forms.iter().any(|it| it.regex.contains("(?!")) {
        return Err("its pattern has $ in the middle");
    }
    let flags = flags("exact", rule.ignores_case, false, true);
    Ok(forms
        .iter()
        .map(|it| entry(&format!("^{}", it.regex), flags, &answer(&it.answer), is_missing))
        .collect())
}

/// A target as the plugin takes it.
fn target(to: &str) -> String {
    let spell = |letter: char| match marked_group(letter) {
        Some(group) => format!("${{{group}}}"),
        None if STRIPPED.contains(letter) => format!("%{:X}", letter as u8),
        None => letter.to_string(),
    };
    to.chars().map(spell).collect()
}

fn flags(
    flag_query: &'static str,
    flag_case: bool,
    flag_trailing: bool,
    flag_regex: bool,
) -> Flags {
    Flags { flag_case, flag_query, flag_regex, flag_trailing }
}

fn entry(source: &str, flags: Flags, answer: &Answer, is_missing: bool) -> Entry {
    let (action, code, url) = match answer {
        Answer::Move { status, to } => ("url", status.as_u16(), Some(to.clone())),
        Answer::Gone(status) => ("error", status.as_u16(), None),
        Answer::Stay => ("nothing", 0, None),
    };
    Entry {
        url: source.to_owned(),
        regex: flags.flag_regex,
        match_type: if is_missing { "page" } else { "url" },
        match_data: MatchData { source: flags },
        action_type: action,
        action_code: code,
        action_data: ActionData { page: is_missing.then_some("404"), url },
        group_id: GROUP,
        position: 0,
        enabled: true,
    }
}

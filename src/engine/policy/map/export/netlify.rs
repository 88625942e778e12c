//! Prints Netlify's `_redirects`.
//!
//! Netlify takes the first line that matches, whatever the trailing slash. A line without `!` gives
//! way to a file that exists, which is what a row for missing pages means.

use std::collections::HashSet;

use super::chain::with_usual_slash;
use super::losses::Losses;
use super::rule::{Answer, Others, Rule, Source};
use super::rules;
use crate::engine::policy::Policy;
use crate::engine::policy::map::file::foreign::own::Block;
use crate::engine::policy::map::fill::marked_group;
use crate::engine::policy::map::row::names_in;
use crate::engine::policy::map::table::Kind;
use crate::engine::url::{address_of, path, query};

pub(super) fn write(policy: &Policy, losses: &mut Losses) -> String {
    losses.all_steps(policy, "`_redirects` cannot respell a URL; see Netlify's Pretty URLs");
    let rules = rules::of(policy, true, losses);
    losses.letter_case(policy, "Netlify matches only in the case in which a row is written");
    let (mut block, mut out, mut seen) =
        (Block::new(policy), [String::new(), String::new()], HashSet::new());
    for rule in &rules {
        let out = &mut out[usize::from(rule.row.is_for_missing())];
        match line(rule, policy, losses) {
            Ok(Some((from, rest))) => {
                out.extend(block.comment(rule.id));
                let hosts = rule
                    .hosts(policy)
                    .into_iter()
                    .flat_map(|it| ["http", "https"].map(|scheme| format!("{scheme}://{it}")));
                for origin in hosts.chain(rule.row.host.is_empty().then(String::new)) {
                    if seen.insert((
                        origin.clone(),
                        from.trim_end_matches('/').to_owned(),
                        &rule.params,
                        rule.row.is_for_missing(),
                    )) {
                        *out += &format!("{origin}{from} {rest}\n");
                    }
                }
            }
            Ok(None) => {}
            Err(cause) => losses.row(rule.id, cause),
        }
    }
    let [always, missing] = out;
    block.finish(&(always + &hosts(policy, losses) + &missing))
}

fn hosts(policy: &Policy, losses: &mut Losses) -> String {
    let mut origins =
        Vec::from_iter(policy.is_https().then(|| format!("http://{}", policy.host())));
    for alias in policy.aliases() {
        if alias.wildcard {
            losses
                .setting("site.aliases", &format!("Netlify has no wildcard hosts such as {alias}"));
        } else {
            origins.extend(["http", "https"].map(|scheme| format!("{scheme}://{alias}")));
        }
    }
    if policy.redirects_unknown_hosts() {
        losses.setting("site.unknown_host", "only the aliases are redirected");
    }
    let status = status(policy.0.status.as_u16());
    if status != policy.0.status.as_u16() {
        losses.setting("redirect.status", "Netlify documents only 301 and 302 for a redirect");
    }
    origins.iter().map(|it| format!("{it}/* {}/:splat {status}!\n", policy.origin())).collect()
}

fn status(code: u16) -> u16 {
    match code {
        303 | 307 => 302,
        308 => 301,
        code => code,
    }
}

/// A line's source path, and the rest of it. `None` if another line does its work.
fn line(
    rule: &Rule<'_>,
    policy: &Policy,
    losses: &mut Losses,
) -> Result<Option<(String, String)>, &'static str> {
    let (row, mut doubt) = (rule.row, |cause| losses.part(rule.id, cause));
    let from = match &rule.source {
        // A splat takes the bare folder too.
        Source::Page { path, .. } if row.traits.kind == Kind::Prefix && path == row.path => {
            return Ok(None);
        }
        Source::Page { path, .. } => fixed(path),
        Source::Pattern(_) => template(rule)?,
    };
    if rule.spares_content(policy) {
        return Err("it would also move the pages that the home page shows for a parameter");
    }
    if row.traits.options.exact_slash {
        doubt("Netlify matches it with either trailing slash");
    }
    let (to, code) = match &rule.answer {
        Answer::Gone(status) => ("/404.html".to_owned(), status.as_u16()),
        // A rewrite to the same path keeps it from the later lines.
        Answer::Stay if rule.params.is_empty() && !row.is_for_missing() => {
            (from.replace('*', ":splat"), 200)
        }
        Answer::Stay => return Err("Netlify cannot keep these requests from later lines"),
        Answer::Move { status, to } => {
            (target(&with_usual_slash(rule, to, policy), rule), status.as_u16())
        }
    };
    if let Answer::Move { .. } = rule.answer {
        let own = to.strip_prefix(policy.origin()).map(address_of).filter(|_| row.host.is_empty());
        if own.is_some_and(|it| it.trim_end_matches('/') == from.trim_end_matches('/'))
            && rule.params.is_empty()
        {
            return Err(
                "Netlify ignores the trailing slash and the query, so it would redirect in a loop",
            );
        } else if !to.starts_with("http") {
            return Err("Netlify redirects only to web pages");
        } else if status(code) != code {
            doubt("Netlify documents only 301 and 302 for a redirect");
        }
    }
    let passes_query = !to.contains('?');
    match (rule.others, rule.params.is_empty()) {
        (Others::Refused, false) => {}
        (_, false) => doubt("Netlify matches it only if the request has no other parameters"),
        (Others::Refused, true) => doubt("Netlify matches it with any query"),
        (others, true) if code / 100 == 3 && passes_query != (others == Others::Kept) => {
            doubt("Netlify passes the query on exactly if the target has none");
        }
        _ => {}
    }
    let params: Vec<_> = query::pieces(&rule.params).map(query::normalize).collect();
    if params.iter().any(|it| {
        !it.contains('=')
            || it.contains("=:")
            || it.starts_with(['/', '='])
            || it.starts_with("http")
    }) {
        return Err("Netlify would not read its parameters as fixed ones");
    }
    let force = if row.is_for_missing() || code == 200 { "" } else { "!" };
    let params: String = params.iter().map(|it| format!("{it} ")).collect();
    Ok(Some((from, format!("{params}{to} {}{force}", status(code)))))
}

/// Escaped text in which nothing can be read as a placeholder.
fn fixed(path: &str) -> String {
    path::normalize(path).replace('*', "%2A").replace("/:", "/%3A")
}

fn template(rule: &Rule<'_>) -> Result<String, &'static str> {
    let (row, mut count) = (rule.row, 0);
    let mut segment = |(at, text): (usize, &str)| match names_in(text).next() {
        None if text == "*" && at == row.path.matches('/').count() => Ok("*".to_owned()),
        None => Ok(fixed(&["/", text].concat())[1..].to_owned()),
        Some(name) if name.contains(':') => {
            Err("Netlify has no placeholder that takes only digits")
        }
        Some(name) if name == text => {
            count += 1;
            Ok(format!(":part{count}"))
        }
        Some(_) => Err("Netlify's placeholders take whole segments only"),
    };
    match row.traits.kind {
        Kind::Prefix => Ok(fixed(row.path) + "/*"),
        Kind::Template => Ok(row
            .path
            .split('/')
            .enumerate()
            .map(&mut segment)
            .collect::<Result<Vec<_>, _>>()?
            .join("/")),
        _ => Err("Netlify has no regular expressions"),
    }
}

fn target(to: &str, rule: &Rule<'_>) -> String {
    let names =
        if rule.row.traits.kind == Kind::Template { names_in(rule.row.path).count() } else { 0 };
    let spell = |letter: char| match marked_group(letter) {
        Some(group) if group > names => ":splat".to_owned(),
        Some(group) => format!(":part{group}"),
        None => letter.to_string(),
    };
    to.replace(":splat", "%3Asplat").replace(":part", "%3Apart").chars().map(spell).collect()
}

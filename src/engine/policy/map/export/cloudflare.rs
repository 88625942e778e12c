//! Prints the CSV file for a Bulk Redirect List.
//!
//! An entry matches one host and one path, or all paths below it. It cannot look at the query, and
//! the most specific entry wins whatever the order.

use std::collections::HashSet;

use super::losses::Losses;
use super::rule::{Answer, Others, Rule, Source, other_slash};
use super::rules;
use crate::engine::policy::Policy;
use crate::engine::policy::map::fill::group_mark;
use crate::engine::policy::map::table::Kind;
use crate::engine::url::path;

/// The most slashes in the source of an entry that matches subpaths.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Default)]
struct Entry {
    to: String,
    status: u16,
    keeps_query: bool,
    takes_subpaths: bool,
    keeps_subpath: bool,
}

#[derive(Default)]
struct List {
    text: String,
    /// A list may have each source only once.
    sources: HashSet<String>,
    /// The hosts and paths of the entries that match subpaths.
    folders: Vec<String>,
}

pub(super) fn write(policy: &Policy, losses: &mut Losses) -> String {
    losses.all_steps(policy, "Bulk Redirects cannot respell a URL");
    let (rules, mut list) = (rules::of(policy, true, losses), List::default());
    losses.letter_case(policy, "Cloudflare matches only in the case in which a row is written");
    let aliases = policy.aliases().iter().filter(|it| !it.wildcard).map(|it| it.name.clone());
    let all_hosts = Vec::from_iter([policy.host().to_owned()].into_iter().chain(aliases));
    let kept: Vec<_> = rules.iter().filter(|it| it.answer == Answer::Stay).collect();
    for rule in rules.iter().filter(|it| it.answer != Answer::Stay) {
        let (paths, entry) = match entry(rule, policy, &kept, losses) {
            Ok(found) => found,
            Err(cause) => {
                losses.row(rule.id, cause);
                continue;
            }
        };
        let hosts = if rule.row.host.is_empty() { all_hosts.clone() } else { rule.hosts(policy) };
        for source in
            hosts.iter().flat_map(|host| paths.iter().map(move |path| [host, &**path].concat()))
        {
            // The most specific folder would win, but in the map the earlier one does.
            let is_covered =
                entry.takes_subpaths && list.folders.iter().any(|it| source.starts_with(it));
            if !is_covered && !list.add(&source, &entry, false) && entry.takes_subpaths {
                losses.row(
                    rule.id,
                    "Cloudflare cannot have a page and a folder with the same source",
                );
            }
        }
    }
    list.add_hosts(policy, losses);
    list.text
}

/// The source paths of a rule, and the rest of their entries. `kept` are the rules that move nothing.
fn entry(
    rule: &Rule<'_>,
    policy: &Policy,
    kept: &[&Rule<'_>],
    losses: &mut Losses,
) -> Result<(Vec<String>, Entry), &'static str> {
    let Answer::Move { status, to } = &rule.answer else {
        return Err("Bulk Redirects have no status 404 or 410");
    };
    if rule.row.is_for_missing() {
        return Err("it is for missing pages, and Cloudflare redirects without asking the origin");
    } else if !rule.params.is_empty()
        || rule.others == Others::Refused
        || rule.spares_content(policy)
    {
        return Err("it depends on the query, which a source cannot have");
    } else if !to.starts_with("http") {
        return Err("it does not lead to a web page");
    }
    let status = match status.as_u16() {
        303 => {
            losses.part(rule.id, "Bulk Redirects have no status 303, so it becomes 302");
            302
        }
        status => status,
    };
    let keeps_query = rule.others == Others::Kept && !to.contains('?');
    if rule.others == Others::Kept && !keeps_query {
        losses.part(rule.id, "Cloudflare drops the visitor's query, since the target has its own");
    }
    let entry = Entry { to: to.clone(), status, keeps_query, ..Entry::default() };
    let escaped = |path: &str| path::normalize(path).into_owned();
    if let Source::Page { path, any_slash } = &rule.source {
        let twin = other_slash(path).filter(|_| *any_slash);
        return Ok(([path].into_iter().chain(&twin).map(|it| escaped(it)).collect(), entry));
    }
    let folder = [rule.row.path, "/"].concat();
    let base =
        to.strip_suffix(group_mark(1)).filter(|it| it.ends_with('/') && !it.contains(['?', '#']));
    if rule.row.traits.kind != Kind::Prefix || !base.unwrap_or(to).is_ascii() {
        return Err("Bulk Redirects have no patterns, except for all that is below a folder");
    } else if folder.matches('/').count() > MAX_DEPTH {
        return Err("its folder is more than 16 levels deep");
    } else if kept
        .iter()
        .any(|it| it.example(policy).0.to_lowercase().starts_with(&folder.to_lowercase()))
    {
        return Err("some URLs in its folder must stay, and Bulk Redirects have no exceptions");
    } else if folder == "/" {
        losses.part(rule.id, "Cloudflare also moves the URLs that the policy exempts");
    }
    let to = base.unwrap_or(to).to_owned();
    Ok((
        vec![escaped(&folder)],
        Entry { to, takes_subpaths: true, keeps_subpath: base.is_some(), ..entry },
    ))
}

impl List {
    /// False if the source has an entry already.
    fn add(&mut self, source: &str, entry: &Entry, takes_subdomains: bool) -> bool {
        if !self.sources.insert(source.to_owned()) {
            return false;
        }
        self.folders.extend(entry.takes_subpaths.then(|| source.to_owned()));
        let flags =
            [entry.keeps_query, takes_subdomains, entry.takes_subpaths, entry.keeps_subpath];
        let flags = flags.map(|it| if it { "TRUE" } else { "FALSE" }).join(",");
        // A double quote in a URL is always escaped.
        let [source, to] = [source, &entry.to]
            .map(|it| if it.contains(',') { format!("\"{it}\"") } else { it.to_owned() });
        self.text += &format!("{source},{to},{},{flags}\n", entry.status);
        true
    }

    fn add_hosts(&mut self, policy: &Policy, losses: &mut Losses) {
        let (to, status) = ([policy.origin(), "/"].concat(), policy.0.status.as_u16());
        let entry =
            Entry { to, status, keeps_query: true, takes_subpaths: true, keeps_subpath: true };
        let other_scheme = if policy.is_https() { "http" } else { "https" };
        let mut sources = vec![(format!("{other_scheme}://"), policy.host(), false)];
        for alias in policy.aliases() {
            let below = policy
                .host()
                .strip_suffix(&alias.name)
                .filter(|it| it.is_empty() || it.ends_with('.'));
            if alias.wildcard && below.is_some() {
                losses.setting(
                    "site.aliases",
                    &format!("{alias} would take the site's own host too"),
                );
            } else {
                sources.push((String::new(), &alias.name, alias.wildcard));
            }
        }
        // An entry for a host's subdomains takes the host itself too.
        sources.sort_by_key(|it| !it.2);
        for (scheme, host, is_wildcard) in sources {
            let root = format!("{host}/");
            if !self.folders.contains(&root) && !self.add(&(scheme + &root), &entry, is_wildcard) {
                losses.setting(
                    "site.aliases",
                    &format!("{host} has a row for its home page, which takes its entry"),
                );
            }
        }
        if policy.redirects_unknown_hosts() {
            losses.setting("site.unknown_host", "only the aliases are redirected");
        }
    }
}

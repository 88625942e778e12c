//! Writes a rule as a few regular expressions, each for one form that a request can take.

use super::chain::with_words;
use super::pcre::{ANY_QUERY, Subject, literal, parameter, pattern, with_parameter};
use super::rule::{Answer, Others, Rule, Source, other_slash};
use crate::engine::policy::Policy;
use crate::engine::policy::map::fill::group_mark;
use crate::engine::policy::map::row::names_in;
use crate::engine::policy::map::spelling;
use crate::engine::policy::map::table::Kind;
use crate::engine::url::{address_of, query, with_query};

/// Apache and nginx know only `$1` to `$9`.
const MAX_GROUPS: usize = 9;
/// With more parameters, a rule matches them only in the order in which the row has them.
pub(super) const MAX_REORDERED: usize = 3;
/// How a template with a final `/*` ends.
const TAIL: &str = "(?:/(.*))?$";

/// One expression, without its `^`, and where it leads.
pub(super) struct Form {
    pub(super) regex: String,
    /// A target's groups are numbered as in `regex`.
    pub(super) answer: Answer,
    /// Whether the server must add the visitor's whole query to the target.
    pub(super) adds_query: bool,
}

/// The expressions that together match what a rule does. The error tells why there are none.
pub(super) fn forms(
    rule: &Rule<'_>,
    policy: &Policy,
    subject: Subject,
) -> Result<Vec<Form>, &'static str> {
    let guard = match rule.spares_content(policy) {
        true => format!("(?!{})", with_parameter(policy.settings("/", None).content)),
        false => String::new(),
    };
    let mut forms = Vec::new();
    for (path, answer, groups) in paths(rule, policy, subject)? {
        let is_move = matches!(answer, Answer::Move { .. });
        let others =
            if rule.others == Others::Kept && !is_move { Others::Dropped } else { rule.others };
        let adds_query =
            others == Others::Kept && rule.params.is_empty() && subject == Subject::Escaped;
        let queries = if adds_query {
            vec![(ANY_QUERY.to_owned(), 0)]
        } else {
            queries(rule, others, subject)
        };
        for (query, captured) in queries {
            if groups + captured > MAX_GROUPS {
                return Err("it needs more than nine groups");
            }
            let mut answer = answer.clone();
            if let Answer::Move { to, .. } = &mut answer {
                *to = with_query(
                    to,
                    &String::from_iter((1..=captured).map(|it| group_mark(groups + it))),
                );
            }
            forms.push(Form { regex: [&*path, &guard, &query].concat(), answer, adds_query });
        }
    }
    Ok(forms)
}

/// The expressions for a rule's path, each with its answer and its number of groups.
fn paths(
    rule: &Rule<'_>,
    policy: &Policy,
    subject: Subject,
) -> Result<Vec<(String, Answer, usize)>, &'static str> {
    let text = match &rule.source {
        Source::Pattern(text) => text,
        Source::Page { path, any_slash } => {
            let written = if *any_slash { path.trim_end_matches('/') } else { path };
            let regex =
                literal(&spelling::plain(written), subject) + if *any_slash { "/?" } else { "" };
            return Ok(vec![(regex, rule.answer.clone(), 0)]);
        }
    };
    let mut variants = vec![(text.clone(), rule.answer.clone())];
    if let (Some(start), Answer::Move { status, to }) = (text.strip_suffix(TAIL), &rule.answer) {
        // Without anything below the folder, the target has no slash for it either.
        let bare =
            to.replacen(&format!("/{}", group_mark(names_in(rule.row.path).count() + 1)), "", 1);
        if rule.row.traits.kind == Kind::Template
            && bare != *to
            && address_of(&bare) != policy.origin()
        {
            variants.insert(0, ([start, "$"].concat(), Answer::Move { status: *status, to: bare }));
        }
    }
    variants.extend(with_other_slash(rule, text, policy).map(|it| (it, rule.answer.clone())));
    let sees_query = rule.others == Others::InPattern;
    variants.into_iter().map(|(text, answer)| pattern(&text, answer, sees_query, subject)).collect()
}

/// A regular expression also matches a path that differs in its trailing slash. This is the
/// expression for such a path, if it needs another.
fn with_other_slash(rule: &Rule<'_>, text: &str, policy: &Policy) -> Option<String> {
    let pattern = policy.0.map.as_ref()?.pattern(rule.id)?;
    let is_loose = rule.row.traits.kind == Kind::Regex && !rule.row.traits.options.exact_slash;
    let start = text.strip_suffix('$').filter(|_| is_loose && rule.others != Others::InPattern)?;
    let other =
        start.strip_suffix('/').map_or_else(|| [start, "/$"].concat(), |it| [it, "$"].concat());
    let is_needed = !pattern.regex.is_match(&other_slash(&pattern.sample)?);
    // A row that only adds or drops the slash would match its own target.
    let loops = match &rule.answer {
        Answer::Move { to, .. } => to.strip_prefix(policy.origin()).is_some_and(|path| {
            let path = with_words(address_of(path));
            other_slash(&path).is_some_and(|it| pattern.regex.is_match(&it))
        }),
        _ => false,
    };
    (is_needed && !loops && regex_syntax::parse(&other).is_ok()).then_some(other)
}

/// The expressions for a rule's query, each with the number of groups that hold the other parameters.
fn queries(rule: &Rule<'_>, others: Others, subject: Subject) -> Vec<(String, usize)> {
    let params: Vec<_> = query::pieces(&rule.params).map(|it| parameter(it, subject)).collect();
    if params.is_empty() {
        return match others {
            Others::Kept => vec![("$".to_owned(), 0), (r"\?(.+)$".to_owned(), 1)],
            Others::Dropped => vec![(ANY_QUERY.to_owned(), 0)],
            Others::Refused | Others::InPattern => vec![("$".to_owned(), 0)],
        };
    }
    let mut all = Vec::new();
    for order in orders(&params) {
        if others == Others::Dropped {
            all.push((format!(r"\?(?:.*&)?{}(?:&.*)?$", order.join("&(?:.*&)?")), 0));
            continue;
        }
        all.push((format!(r"\?{}$", order.join("&")), 0));
        // One expression for each place where the last of the other parameters can stand.
        for last in (0..=order.len()).filter(|_| others == Others::Kept) {
            let before: Vec<_> = order[..last].iter().map(|it| format!("(.*&)?{it}")).collect();
            let pieces = before
                .iter()
                .map(String::as_str)
                .chain(["(.+)"])
                .chain(order[last..].iter().copied());
            all.push((format!(r"\?{}$", Vec::from_iter(pieces).join("&")), last + 1));
        }
    }
    all
}

fn orders(params: &[String]) -> Vec<Vec<&str>> {
    let mut orders = vec![Vec::new()];
    for (count, param) in params.iter().enumerate() {
        let first = if params.len() > MAX_REORDERED { count } else { 0 };
        let with = |order: &Vec<_>, at| [&order[..at], &[param.as_str()], &order[at..]].concat();
        orders = orders
            .iter()
            .flat_map(|it| (first..=count).rev().map(move |at| with(it, at)))
            .collect();
    }
    orders
}

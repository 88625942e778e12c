//! Turns a tool's regular expression and its replacement into a row's `from` and `to`.

use std::borrow::Cow;

use regex_syntax::hir::Look;

use super::rules::{Answer, Rule};
use crate::engine::policy::map::file::pcre::{self, Subject, Translation};
use crate::engine::policy::map::regex::{Regex, parse};
use crate::engine::policy::{Case, RowOptions};

/// Nonsense paths. A pattern that matches one of them is taken to match every page.
const ANY_PAGE: [&str; 6] =
    ["/qzx", "/qzx/", "/qzx-vjk/", "/qzx/vjk", "/qzx/vjk/", "/qzx/vjk/wqy/"];

/// How a tool applies a pattern.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    /// PHP's `preg_replace`: the text before and after the match stays.
    ReplaceMatch,
    /// The target replaces the whole URL.
    ReplaceUrl,
    /// The pattern sees the path without its outer slashes, and the text after the match stays.
    TrimmedPath,
}

/// A pattern on the whole URL.
struct Pattern {
    text: String,
    regex: Regex,
    /// How many groups the tool's own pattern has.
    groups: usize,
    /// Whether a first group takes the text before the match, and a last one the text after it.
    keeps_before: bool,
    keeps_after: bool,
    /// The groups that take more text here than in the tool.
    widened: Vec<usize>,
}

/// The rule for a pattern. Its target refers to groups as `$1`, `${1}`, `\1` or `${name}`.
pub(super) fn rule(
    line: u32,
    written: &str,
    usage: Usage,
    options: RowOptions,
    answer: Result<Answer, String>,
) -> Rule {
    let to = answer.as_ref().ok().filter(|it| it.has_target()).map(|it| &*it.to);
    let (from, answer) = match Pattern::new(written, usage, to) {
        Ok(pattern) => {
            let answer = answer.and_then(|it| match it.has_target() {
                true => Ok(Answer { to: pattern.target(&it.to)?, ..it }),
                false => Ok(it),
            });
            (Some(pattern.text), answer)
        }
        Err(cause) => {
            // The pattern's fixed start stands in for it, since that matches at least the same
            // URLs.
            let start = pcre::loosen(&["^", written.trim_start_matches('^')].concat());
            let start =
                start.strip_prefix('^').filter(|_| !written.starts_with('^')).unwrap_or(&start);
            let start = Pattern::new(start, usage, None).ok();
            (start.map(|it| it.text), Err(format!("its pattern is not usable: {cause}")))
        }
    };
    // Leaving every page to the origin would switch off all later rows.
    match (from.filter(|it| answer.is_ok() || !is_catch_all(it, options, None)), answer) {
        (None, Err(cause)) => Rule::lost(line, cause + "; later rows may take some of its URLs"),
        (from, answer) => Rule { line, from, options, answer, remark: None },
    }
}

/// Whether it matches every page, or else the one page `or_page`.
pub(super) fn is_catch_all(from: &str, options: RowOptions, or_page: Option<&str>) -> bool {
    let regex = Regex::new(from, options.case == Case::Any);
    regex.is_ok_and(|regex| ANY_PAGE.into_iter().chain(or_page).any(|it| regex.is_match(it)))
}

impl Pattern {
    /// `to` is the target, if the rule has one.
    fn new(written: &str, usage: Usage, to: Option<&str>) -> Result<Self, String> {
        if usage == Usage::TrimmedPath && written.starts_with("^/") {
            return Err("the plugin compares it with a path that lacks the first slash".to_owned());
        }
        let written = match usage {
            Usage::TrimmedPath => written.trim_start_matches('/'),
            _ => written,
        };
        let Translation { before, mut body, groups, mut widened, .. } =
            pcre::translate(written, Subject::Rest)?;
        let ends = parse(&body, false)?.properties().clone();
        let is_closed = ends.look_set_suffix().contains(Look::End);
        let starts_open = ["/.*", "/(.*", ".*", "(.*"].iter().any(|it| body.starts_with(it));
        let ends_open =
            !body.contains('|') && [".*", ".*)", ".+", ".+)"].iter().any(|it| body.ends_with(it));
        if usage == Usage::ReplaceMatch && to.is_some() && !widened.is_empty() {
            return Err("only a part of it starts with ^".to_owned());
        }

        let before = match usage {
            _ if before.is_empty() || starts_open => "",
            // In the middle of a path, a whole URL would give an address that leads nowhere.
            Usage::ReplaceMatch if to.is_some_and(|it| it.contains("://")) => "",
            Usage::ReplaceMatch if to.is_some() => "(.*?)",
            _ => before,
        };
        let keeps_before = before == "(.*?)";
        let keeps_after = usage != Usage::ReplaceUrl && to.is_some() && !is_closed && !ends_open;
        let after = if keeps_after { "(.*)" } else { "" };
        let text = if usage == Usage::TrimmedPath {
            if is_closed && body.ends_with('$') {
                body.pop();
            }
            if parse(&body, false)?.properties().look_set().contains(Look::End) {
                return Err("it has $ in the middle".to_owned());
            }
            // A row matches with either trailing slash, and this form keeps it out of the groups.
            let rest = if is_closed || keeps_after { "" } else { ".*" };
            ["^/", before, &body, after, rest, "/$"].concat()
        } else {
            ["^", before, &body, after].concat()
        };
        if !before.is_empty() || keeps_after || usage == Usage::TrimmedPath {
            widened.push(0);
        }
        let regex = Regex::new(&text, false)?;
        Ok(Self { text, regex, groups, keeps_before, keeps_after, widened })
    }

    fn target(&self, written: &str) -> Result<String, String> {
        let shift = usize::from(self.keeps_before);
        let mut out = String::from(if self.keeps_before { "${1}" } else { "" });
        let mut rest = written;
        while let Some(at) = rest.find(['$', '\\']) {
            let (mark, tail) = rest[at..].split_at(1);
            out.push_str(&rest[..at]);
            let braced = tail.strip_prefix('{').and_then(|it| it.split_once('}'));
            let digits = tail.bytes().take(2).take_while(u8::is_ascii_digit).count();
            let name;
            (name, rest) = braced.unwrap_or(tail.split_at(digits));
            let named = self.regex.groups().to_index(Default::default(), name);
            match (name.parse::<usize>(), named) {
                (Ok(group), _) if self.widened.contains(&group) => {
                    return Err(format!("its target uses ${group}, which a row cannot capture"));
                }
                // A group that the pattern lacks is empty.
                (Ok(group), _) if group > self.groups => {}
                (Ok(group), _) => out.push_str(&format!("${{{}}}", group + shift)),
                (_, Some(group)) => out.push_str(&format!("${{{group}}}")),
                _ if !name.is_empty() => return Err(format!("its target uses ${name}")),
                _ => out.push_str(if mark == "$" { "$$" } else { mark }),
            }
        }
        out.push_str(rest);
        if self.keeps_after {
            out.push_str(&format!("${{{}}}", self.regex.groups().all_group_len() - 1));
        }
        Ok(slash_before_capture(&out).into_owned())
    }
}

/// Other tools let a captured path follow the host directly, as in `https://example.com$1`.
pub(crate) fn slash_before_capture(to: &str) -> Cow<'_, str> {
    let host = to.find("://").filter(|&at| !to[..at].contains('/')).map_or(0, |at| at + 3);
    let end =
        to[host..].find(['/', '$']).map(|at| host + at).filter(|&at| to[at..].starts_with('$'));
    // A capture inside the host, as in `https://$1.example.com`, is left to be refused.
    match end.filter(|&at| at == 0 || (host > 0 && to[..at].ends_with(char::is_alphanumeric))) {
        Some(at) => [&to[..at], "/", &to[at..]].concat().into(),
        None => to.into(),
    }
}

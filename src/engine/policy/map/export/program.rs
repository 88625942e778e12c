//! What Apache and nginx do with a request, in steps that both can run.
//!
//! First a list of lookups gives the request an *answer*: a text such as `301 go1 /new?a=1`. It has
//! a status, a verb, the number of a [`Spelling`] and a target. The spelling's edits are then
//! applied to the target. Last, `go` redirects there. `try` marks the request's own URL, which is
//! redirected only if an edit changes it, or if its scheme or host is wrong.

use std::collections::BTreeSet;

use http::StatusCode;
use percent_encoding::percent_decode_str;

use super::chain::with_words;
use super::forms::{self, MAX_REORDERED};
use super::losses::Losses;
use super::pcre::{ANY_QUERY, Subject, literal};
use super::respell::{self, Spelling};
use super::rule::{Answer, Others, Rule, Source};
use super::rules;
use crate::engine::policy::Policy;
use crate::engine::policy::decide::APP_LINKS;
use crate::engine::policy::schema::{OtherMethods, Scope};
use crate::engine::url::{address_of, query};

/// nginx refuses a word of 4 KiB, and Apache a line of 8 KiB.
const MAX_TEXT: usize = 3500;

/// A path that no rule would name.
const ANY_PAGE: &str = "/qzx";

pub(super) struct Program {
    pub(super) get: Method,
    /// For methods other than GET and HEAD.
    pub(super) other: Method,
    /// The first has no edits.
    pub(super) spellings: Vec<Spelling>,
    /// The expression for the hosts that the program is for. `None` means all.
    pub(super) hosts: Option<String>,
}

/// The first lookup that matches gives the answer.
pub(super) struct Method {
    pub(super) lookups: Vec<Lookup>,
    /// Where the lookups start that give way to the exempt URLs.
    pub(super) ordinary: usize,
    pub(super) default: Action,
}

pub(super) struct Lookup {
    /// The row that it is made for.
    pub(super) id: Option<u32>,
    /// The expression for the hosts that it is limited to.
    pub(super) host: Option<String>,
    /// Matches path and query. It has no `^`.
    pub(super) regex: String,
    pub(super) ignores_case: bool,
    /// The same in a form that a server can find more quickly, if there is one.
    pub(super) page: Option<Page>,
    pub(super) action: Action,
}

pub(super) struct Page {
    /// Unescaped.
    pub(super) path: String,
    pub(super) any_slash: bool,
    pub(super) any_query: bool,
}

#[derive(Clone)]
pub(super) enum Action {
    /// `to` is a path on the site, or else a whole URL.
    Go {
        status: StatusCode,
        spelling: usize,
        to: String,
        adds_query: bool,
    },
    Try {
        status: StatusCode,
        spelling: usize,
    },
    Gone(StatusCode),
    Pass,
}

impl Program {
    pub(super) fn new(policy: &Policy, losses: &mut Losses) -> Self {
        if policy.0.hsts_preload {
            losses.setting(
                "hsts.preload",
                "an alias goes to the site at once, not to https on its own host",
            );
        }
        let mut builder = Builder { policy, losses, spellings: vec![Spelling::default()] };
        // The spellings get their numbers from the policy alone, whatever rows the map has.
        for (path, query) in
            policy.0.rules.list().iter().map(|it| it.example()).chain([(ANY_PAGE.to_owned(), None)])
        {
            builder.spelling_at(&path, query.as_deref());
        }
        let (get, other) = (builder.method(true), builder.method(false));
        let aliases = policy
            .aliases()
            .iter()
            .map(|it| [if it.wildcard { r".+\." } else { "" }, &host(&it.name)].concat());
        let hosts = Vec::from_iter([host(policy.host())].into_iter().chain(aliases)).join("|");
        let hosts = (!policy.redirects_unknown_hosts()).then(|| format!("(?:{hosts})"));
        Self { get, other, spellings: builder.spellings, hosts }
    }

    /// The statuses that an answer can have.
    pub(super) fn statuses(&self) -> BTreeSet<StatusCode> {
        let actions = [&self.get, &self.other]
            .into_iter()
            .flat_map(|it| it.lookups.iter().map(|it| &it.action).chain([&it.default]));
        let status = |action: &Action| match *action {
            Action::Go { status, .. } | Action::Try { status, .. } | Action::Gone(status) => {
                Some(status)
            }
            Action::Pass => None,
        };
        actions.filter_map(status).collect()
    }

    /// Each change to an answer: the expression that finds three groups in it, the spelling's
    /// number, and what goes between the last two groups.
    pub(super) fn edits(&self) -> impl Iterator<Item = (String, usize, &'static str)> {
        self.spellings.iter().enumerate().flat_map(|(number, spelling)| {
            spelling.edits.iter().map(move |it| {
                (format!(r"^(\d+)\s(?:go|try){number}\s{}", it.regex), number, it.between)
            })
        })
    }

    /// The expression for an answer that would remove a slash from the request's own URL. It finds
    /// the status and the target.
    pub(super) fn slash_removals(&self) -> Option<String> {
        let numbers = self.spellings.iter().enumerate().filter(|it| it.1.removes_slash);
        let numbers: Vec<_> = numbers.map(|it| it.0.to_string()).collect();
        (!numbers.is_empty()).then(|| format!(r"^(\d+)\stry(?:{})\s(.*)$", numbers.join("|")))
    }
}

pub(super) fn host(name: &str) -> String {
    regex_syntax::escape(name)
}

struct Builder<'a> {
    policy: &'a Policy,
    losses: &'a mut Losses,
    spellings: Vec<Spelling>,
}

impl Builder<'_> {
    fn method(&mut self, is_get: bool) -> Method {
        let policy = self.policy;
        let status = policy.status_for(is_get);
        let scope = if is_get { OtherMethods::All } else { policy.0.other_methods };
        let own_url = |spelling| match scope {
            OtherMethods::All => Action::Try { status, spelling },
            OtherMethods::Host => Action::Try { status, spelling: 0 },
            OtherMethods::None => Action::Pass,
        };
        let of_policy = |action: Action| {
            move |regex| Lookup {
                id: None,
                host: None,
                regex,
                ignores_case: true,
                page: None,
                action: action.clone(),
            }
        };
        let mut rules = rules::of(policy, is_get, self.losses);
        for rule in rules.extract_if(.., |it| it.row.is_for_missing()) {
            self.losses.row(rule.id, "it is for missing pages, and the server cannot tell beforehand that one is missing");
        }
        let default = own_url(self.spelling_at(ANY_PAGE, None));
        if rules.is_empty() && scope == OtherMethods::None {
            return Method { lookups: Vec::new(), ordinary: 0, default };
        }

        let app_links = APP_LINKS.map(|it| literal(it, Subject::Escaped) + ANY_QUERY);
        let never = respell::exempt(policy, Scope::None).into_iter().chain(app_links);
        let mut lookups: Vec<_> = never.map(of_policy(Action::Pass)).collect();
        if rules.is_empty() && scope == OtherMethods::Host {
            return Method { lookups, ordinary: 0, default };
        }
        let (exempt, others): (Vec<_>, Vec<_>) = rules.iter().partition(|it| it.is_exempt(policy));
        lookups.extend(exempt.into_iter().flat_map(|it| self.lookups(it, &own_url)));
        lookups.extend(respell::exempt(policy, Scope::Host).into_iter().map(of_policy(own_url(0))));
        let ordinary = lookups.len();
        lookups.extend(others.into_iter().flat_map(|it| self.lookups(it, &own_url)));
        for (index, rule) in policy.0.rules.list().iter().enumerate() {
            let (path, query) = rule.example();
            let is_exempt =
                |&at: &usize| policy.0.rules.list()[at].scope().is_some_and(|it| it != Scope::All);
            if rule.scope() == Some(Scope::All)
                && policy.0.rules.matching(&path, query.as_deref()).iter().any(is_exempt)
            {
                self.losses.setting(
                    format!("rule[{index}].redirect"),
                    "its URLs stay exempt by a later rule",
                );
            } else if rule.respells() {
                let action = own_url(self.spelling_at(&path, query.as_deref()));
                lookups.extend(respell::expressions(rule).into_iter().map(of_policy(action)));
            }
        }
        Method { lookups, ordinary, default }
    }

    /// The number of the spelling that holds for a URL.
    fn spelling_at(&mut self, path: &str, query: Option<&str>) -> usize {
        let spelling = Spelling::of(self.policy.settings(path, query), self.losses);
        self.spellings.iter().position(|it| *it == spelling).unwrap_or_else(|| {
            self.spellings.push(spelling);
            self.spellings.len() - 1
        })
    }

    fn lookups(&mut self, rule: &Rule<'_>, own_url: &impl Fn(usize) -> Action) -> Vec<Lookup> {
        let is_short = |it: &forms::Form| {
            it.regex.len() < MAX_TEXT
                && !matches!(&it.answer, Answer::Move { to, .. } if to.len() > MAX_TEXT / 2)
        };
        let forms = forms::forms(rule, self.policy, Subject::Escaped).and_then(|it| {
            if it.iter().all(is_short) {
                Ok(it)
            } else {
                Err("it is too long for a line of the server's configuration")
            }
        });
        let Ok(forms) = forms.inspect_err(|cause| self.losses.row(rule.id, cause)) else {
            return Vec::new();
        };
        if query::pieces(&rule.params).count() > MAX_REORDERED {
            self.losses
                .part(rule.id, "its parameters match only in the order in which it has them");
        }
        let hosts = Vec::from_iter(rule.hosts(self.policy).iter().map(|it| host(it))).join("|");
        let hosts = (!hosts.is_empty()).then(|| format!("(?:{hosts})"));
        let lookup = |form: forms::Form| {
            let action = match form.answer {
                Answer::Gone(status) => Action::Gone(status),
                Answer::Stay => own_url(self.spelling_at(&rule.example(self.policy).0, None)),
                Answer::Move { status, to } => {
                    let own = to
                        .strip_prefix(self.policy.origin())
                        .filter(|it| it.starts_with(|it: char| it == '/' || !it.is_ascii()));
                    // Only a path with captured text can still need the policy's edits.
                    let open = own.map(address_of).filter(|it| !it.is_ascii());
                    let spelling = open.map_or(0, |it| self.spelling_at(&with_words(it), None));
                    Action::Go {
                        status,
                        spelling,
                        to: own.unwrap_or(&to).to_owned(),
                        adds_query: form.adds_query,
                    }
                }
            };
            let page = page(rule).filter(|_| !rule.spares_content(self.policy));
            Lookup {
                id: Some(rule.id),
                host: hosts.clone(),
                regex: form.regex,
                ignores_case: rule.ignores_case,
                page,
                action,
            }
        };
        forms.into_iter().map(lookup).collect()
    }
}

fn page(rule: &Rule<'_>) -> Option<Page> {
    let Source::Page { path, any_slash } = &rule.source else { return None };
    let unescaped = percent_decode_str(path).decode_utf8().ok()?;
    // A server sees `%2F` as a slash, and merges repeated ones.
    let is_plain =
        !path.contains("%2F") && !path.contains("//") && !unescaped.contains(char::is_control);
    (is_plain && rule.params.is_empty() && rule.row.host.is_empty()).then(|| Page {
        path: unescaped.into_owned(),
        any_slash: *any_slash,
        any_query: rule.others != Others::Refused,
    })
}

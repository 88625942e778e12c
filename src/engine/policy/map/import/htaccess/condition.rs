//! What must hold for a rule to apply: its `RewriteCond`s, and the flags of the rules before it.

use std::rc::Rc;

use super::directive::Directive;
use super::expression::Expression;
use super::flags::Flags;
use crate::engine::policy::values::BaseUrl;

/// The most cases in a condition, and the most tests in a case. A larger condition counts as
/// unknown.
const MAX_SIZE: usize = 64;
const BROWSER: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0";

#[derive(Clone)]
pub(super) enum Fact {
    Path(Rc<Expression>),
    Query(Rc<Expression>),
    RequestLine(Rc<Expression>),
    /// The request's own file or folder exists.
    File,
    /// Some other file exists, such as the page in a cache.
    OtherFile,
    /// A map cannot know. The text says why.
    Unknown(Rc<str>),
}

/// A fact, and whether it must be true.
pub(super) type Test = (Fact, bool);

/// It holds if all tests of one of its cases do.
#[derive(Clone)]
pub(super) struct Condition {
    pub(super) cases: Vec<Vec<Test>>,
}

impl Condition {
    pub(super) fn constant(holds: bool) -> Self {
        Self { cases: if holds { vec![Vec::new()] } else { Vec::new() } }
    }

    pub(super) fn of(fact: Fact, is_wanted: bool) -> Self {
        Self { cases: vec![vec![(fact, is_wanted)]] }
    }

    pub(super) fn unknown(cause: &str) -> Self {
        Self::of(Fact::Unknown(cause.into()), true)
    }

    fn within_limits(self) -> Self {
        if self.cases.len() > MAX_SIZE || self.cases.iter().any(|it| it.len() > MAX_SIZE) {
            return Self::unknown("it has too many conditions");
        }
        self
    }

    pub(super) fn and(&self, other: &Self) -> Self {
        let pairs = self
            .cases
            .iter()
            .flat_map(|a| other.cases.iter().map(move |b| [&a[..], &b[..]].concat()));
        Self { cases: pairs.take(MAX_SIZE + 1).collect() }.within_limits()
    }

    fn or(mut self, other: Self) -> Self {
        self.cases.extend(other.cases);
        if self.cases.iter().any(Vec::is_empty) {
            Self::constant(true)
        } else {
            self.within_limits()
        }
    }

    pub(super) fn negated(&self) -> Self {
        self.cases.iter().fold(Self::constant(true), |all, case| {
            let failures = case.iter().map(|(fact, is_wanted)| Self::of(fact.clone(), !is_wanted));
            all.and(&failures.fold(Self::constant(false), Self::or))
        })
    }
}

/// What may be assumed about a request.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) site: Option<&'a BaseUrl>,
    /// False for a rule whose row would move other methods too.
    pub(super) is_get: bool,
    /// Assumes an ordinary browser. This is for a rule that blocks some clients, whose redirects do
    /// not matter.
    pub(super) is_ordinary: bool,
}

/// The `RewriteCond`s of one rule.
pub(super) struct Conditions {
    pub(super) all: Condition,
    /// The fact whose groups a target's `%1` means, if that is the same in every case.
    pub(super) last: Option<Fact>,
}

pub(super) fn read(directives: &[&Directive], request: Request<'_>) -> Conditions {
    let (mut all, mut choices, mut last) = (Condition::constant(true), None::<Condition>, None);
    for directive in directives {
        let (flags, before) = (Flags::of(directive), choices.take());
        let one = read_one(directive, flags.has("nc"), request);
        last = match one.cases.first().and_then(|case| case.first()) {
            Some((fact, true)) if before.is_none() && !flags.has("or") => Some(fact.clone()),
            // A negated pattern captures nothing.
            Some((_, false)) if before.is_none() && !flags.has("or") => last,
            _ => None,
        };
        let group = before.unwrap_or(Condition::constant(false)).or(one);
        if flags.has("or") {
            choices = Some(group);
        } else {
            all = all.and(&group);
        }
    }
    // Apache lets the rule apply whatever comes of a last condition with `[OR]`.
    Conditions { all, last }
}

fn variable(directive: &Directive) -> String {
    let subject = directive.words.first().map_or("", String::as_str);
    let name = subject.strip_prefix("%{").and_then(|it| it.strip_suffix('}'));
    name.unwrap_or(subject).to_ascii_uppercase()
}

/// Whether it tests the scheme, host or port.
pub(super) fn tests_address(directive: &Directive) -> bool {
    let any_site = BaseUrl { https: true, host: String::new(), port: 443 };
    address_part(&variable(directive), &any_site).is_some()
}

pub(super) fn tests_path(directive: &Directive) -> bool {
    variable(directive) == "REQUEST_URI"
}

fn address_part(name: &str, site: &BaseUrl) -> Option<String> {
    Some(match name {
        "HTTP_HOST" | "HTTP:HOST" => site.to_string().split_once("://")?.1.to_owned(),
        "SERVER_NAME" => site.host.clone(),
        "SERVER_PORT" => site.port.to_string(),
        "HTTPS" | "ENV:HTTPS" | "HTTP:X-FORWARDED-SSL" => {
            if site.https { "on" } else { "off" }.to_owned()
        }
        "REQUEST_SCHEME" | "HTTP:X-FORWARDED-PROTO" => site.scheme().to_owned(),
        "HTTP:CF-VISITOR" => format!(r#"{{"scheme":"{}"}}"#, site.scheme()),
        _ => return None,
    })
}

/// The value that a variable has in every request of this kind.
fn value(name: &str, request: Request<'_>) -> Option<String> {
    let text = match name {
        "ENV:REDIRECT_STATUS" => "",
        "REQUEST_METHOD" if request.is_get => "GET",
        _ if !request.is_ordinary => return None,
        "HTTP_USER_AGENT" | "HTTP:USER-AGENT" => BROWSER,
        "HTTP_REFERER" | "HTTP:REFERER" | "HTTP_COOKIE" | "REMOTE_HOST" => "",
        "REMOTE_ADDR" => "192.0.2.1",
        _ => return None,
    };
    Some(text.to_owned())
}

fn read_one(directive: &Directive, ignores_case: bool, request: Request<'_>) -> Condition {
    let (name, word) =
        (variable(directive), |at| directive.words.get(at).map_or("", String::as_str));
    let (is_wanted, test) = word(1).strip_prefix('!').map_or((true, word(1)), |it| (false, it));
    let unknown = || {
        let hint = if tests_address(directive) { "; give the site's URL with --site" } else { "" };
        Condition::unknown(&format!("its RewriteCond tests {}{hint}", word(0)))
    };
    if matches!(test, "-f" | "-d" | "-s" | "-l" | "-L" | "-h") {
        let is_own = matches!(
            &*name,
            "REQUEST_FILENAME" | "SCRIPT_FILENAME" | "DOCUMENT_ROOT}%{REQUEST_URI"
        );
        return Condition::of(if is_own { Fact::File } else { Fact::OtherFile }, is_wanted);
    }
    let is_comparison =
        ["<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge"].iter().any(|it| test.starts_with(it));
    if is_comparison || matches!(test, "-F" | "-U" | "-x") {
        return unknown();
    }
    let regex = match test.strip_prefix('=') {
        Some("\"\"") => "^$".to_owned(),
        Some(text) => format!("^{}$", regex_syntax::escape(text)),
        None => test.to_owned(),
    };
    let expression = match Expression::new(&regex, "", ignores_case) {
        // Apache tests the query as it was sent, and a map with its escapes decoded.
        Ok(_) if name == "QUERY_STRING" && regex.contains('%') && !request.is_ordinary => {
            return unknown();
        }
        Ok(expression) => expression,
        // The patterns of a firewall are often beyond a map, and no ordinary request matches them.
        Err(_) if request.is_ordinary && is_wanted && name != "REQUEST_URI" => {
            return Condition::constant(false);
        }
        Err(cause) => return Condition::unknown(&format!("in a RewriteCond, {cause}")),
    };
    let known = request.site.and_then(|site| address_part(&name, site));
    if let Some(value) = known.or_else(|| value(&name, request)) {
        return Condition::constant(expression.pattern.is_match(&value) == is_wanted);
    }
    match &*name {
        "REQUEST_URI" => Condition::of(Fact::Path(expression), is_wanted),
        "QUERY_STRING" => Condition::of(Fact::Query(expression), is_wanted),
        // With `=` or `&` it looks at the parameters, and so the path alone cannot decide it.
        "THE_REQUEST" if !test.contains(['=', '&']) => {
            Condition::of(Fact::RequestLine(expression), is_wanted)
        }
        _ => unknown(),
    }
}

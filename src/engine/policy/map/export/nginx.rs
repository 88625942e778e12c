//! Prints a program for nginx: its lookups as `map` blocks, and the rest for the `server` block.

use std::collections::HashMap;

use super::losses::Losses;
use super::program::{Action, Lookup, Method, Page, Program, host};
use super::rule::other_slash;
use crate::engine::policy::Policy;
use crate::engine::policy::compile::stable_hash;
use crate::engine::policy::map::file::foreign::own::Block;
use crate::engine::policy::map::fill::marked_group;
use crate::engine::url::split_fragment;

/// From this many pages on, they are found by hashing. Fewer need no `map_hash_*` settings, which
/// nginx allows only once.
const MIN_HASHED: usize = 200;
const MAX_KEY: usize = 1000;

pub(super) struct Parts {
    pub(super) http: String,
    pub(super) server: String,
}

pub(super) fn write(policy: &Policy, losses: &mut Losses) -> Parts {
    let program = Program::new(policy, losses);
    // Several sites can share one nginx, so each has variables of its own.
    let name = format!("canonry_{:06x}", stable_hash(policy.origin()) & 0xFF_FFFF);
    let mut maps =
        Maps { name: &name, block: Block::new(policy), text: String::new(), keys: Vec::new() };
    maps.method("other", &program.other);
    maps.method("get", &program.get);
    let http = maps.finish(&program, policy);
    Parts { http, server: server(&name, &program, policy) }
}

struct Maps<'a> {
    name: &'a str,
    block: Block<'a>,
    text: String,
    /// The length of each key that is hashed.
    keys: Vec<usize>,
}

impl Maps<'_> {
    /// Writes the maps that set the variable `method`: one of expressions, then perhaps a hash of
    /// pages, and then the expressions that come after the pages.
    fn method(&mut self, method: &str, Method { lookups, ordinary, default }: &Method) {
        let (name, default) = (self.name, self.value(default));
        let is_hashed = hashed(lookups, *ordinary);
        let Some(last) = is_hashed.iter().rposition(|it| *it) else {
            return self.expressions(method, lookups.iter(), &default);
        };
        let before = lookups[..last].iter().zip(&is_hashed).filter(|it| !it.1).map(|it| it.0);
        self.expressions(method, before, &format!("${name}_{method}_page"));

        self.text += &format!("map $uri ${name}_{method}_hit {{\n");
        for (lookup, page) in lookups
            .iter()
            .zip(&is_hashed)
            .filter(|it| *it.1)
            .filter_map(|it| Some((it.0, it.0.page.as_ref()?)))
        {
            self.comment(lookup);
            for path in paths(page) {
                let spelling =
                    if lookup.ignores_case { "${uri}".to_owned() } else { quoted(&path) };
                let (value, query) =
                    (self.value(&lookup.action), if page.any_query { "${is_args}" } else { "" });
                self.text += &format!("    \"{}\" \"{value}|{spelling}{query}\";\n", quoted(&path));
                self.keys.push(path.len());
            }
        }
        self.text += &format!(
            r#"}}
# A hash ignores case and the query, so each hit says what the request must look like.
map "${name}_{method}_hit|$uri$is_args" ${name}_{method}_page {{
    "~^([^|]+)\|([^|]*)\|\2$" $1;
    default ${name}_{method}_rest;
}}
"#
        );
        self.expressions(&format!("{method}_rest"), lookups[last + 1..].iter(), &default);
    }

    fn expressions<'l>(
        &mut self,
        variable: &str,
        lookups: impl Iterator<Item = &'l Lookup>,
        default: &str,
    ) {
        self.text += &format!("map $host$request_uri ${}_{variable} {{\n", self.name);
        for lookup in lookups {
            self.comment(lookup);
            let (case, hosts) = (
                if lookup.ignores_case { "*" } else { "" },
                lookup.host.as_deref().unwrap_or("[^/]*+"),
            );
            self.text += &format!(
                "    \"~{case}^{hosts}{}\" \"{}\";\n",
                lookup.regex,
                self.value(&lookup.action)
            );
        }
        self.text += &format!("    default \"{default}\";\n}}\n");
    }

    fn comment(&mut self, lookup: &Lookup) {
        self.text
            .extend(lookup.id.and_then(|id| self.block.comment(id)).map(|it| format!("    {it}")));
    }

    fn value(&self, action: &Action) -> String {
        let name = self.name;
        match action {
            Action::Pass => "pass".to_owned(),
            Action::Gone(status) => status.as_u16().to_string(),
            Action::Try { status, spelling } => {
                format!("{} try{spelling} ${{request_uri}}", status.as_u16())
            }
            Action::Go { status, spelling, to, adds_query } => {
                let spell = |letter: char| match marked_group(letter) {
                    Some(group) => format!("${group}"),
                    None if letter == '$' => format!("${{{name}_dollar}}"),
                    None => quoted(&letter.to_string()),
                };
                let (url, fragment) = split_fragment(to);
                let query = match (adds_query, url.contains('?')) {
                    (false, _) => String::new(),
                    (true, false) => "${is_args}${args}".to_owned(),
                    (true, true) => format!("${{{name}_and}}${{args}}"),
                };
                let [url, fragment] =
                    [url, fragment].map(|it| String::from_iter(it.chars().map(spell)));
                format!("{} go{spelling} {url}{query}{fragment}", status.as_u16())
            }
        }
    }

    fn finish(self, program: &Program, policy: &Policy) -> String {
        let Self { name, block, mut text, keys } = self;
        if text.contains(&format!("{name}_dollar")) {
            text += &format!("geo ${name}_dollar {{ default \"$\"; }}\n");
        }
        let (hosts, own_host) = (program.hosts.as_deref().unwrap_or(".*"), host(policy.host()));
        let (scheme, other) = if policy.is_https() { ("https", "http") } else { ("http", "https") };
        text += &format!(
            r#"map $args ${name}_and {{ "" ""; default "&"; }}
# nginx computes a map once, so this one outlasts internal redirects.
map $uri ${name}_uri {{ default $uri; }}
map "$request_method $host" ${name}_found {{
    "~^(?:GET|HEAD) {hosts}$" ${name}_get;
    "~ {hosts}$" ${name}_other;
    default "pass";
}}
# A proxy in front may state the scheme.
map "$host $http_x_forwarded_proto;$http_forwarded;$scheme" ${name}_address {{
    "~*^{own_host} (?:{other}\b|;.*proto=.?{other}\b)" "wrong";
    "~*^{own_host} (?:{scheme}\b|;.*proto=.?{scheme}\b|.*;{scheme}$)" "right";
    default "wrong";
}}
"#
        );
        block.finish(&[hash_sizes(&keys), text, edits(name, program)].concat())
    }
}

/// One map for each edit. A `set` in the server block would escape the captured text again.
fn edits(name: &str, program: &Program) -> String {
    let (mut out, mut last) = (String::new(), format!("${name}_found"));
    let map = |from: &str, to: &str, regex: &str, value: &str, default: &str| {
        format!("map {from} {to} {{\n    \"~{regex}\" \"{value}\";\n    default {default};\n}}\n")
    };
    for (count, (regex, number, between)) in program.edits().enumerate() {
        let next = format!("${name}_edit{count}");
        out += &map(&last, &next, &regex, &format!("$1 go{number} $2{between}$3"), &last);
        last = next;
    }
    out +=
        &format!("map ${name}_address ${name}_final {{ default \"${name}_address {last}\"; }}\n");
    if let Some(regex) = program.slash_removals() {
        let [found, folder] = ["found", "folder"].map(|it| format!("${name}_{it}"));
        out += &map(&found, &folder, &regex, "$1 try0 $2", &last);
    }
    out
}

/// Settings under which nginx can build its hash without a warning.
fn hash_sizes(keys: &[usize]) -> String {
    let Some(longest) = keys.iter().max() else { return String::new() };
    // Each entry takes its key and up to 18 bytes more.
    let usual = keys.iter().sum::<usize>() / keys.len() + 18;
    let bucket = (usual * 12).max((longest + 18) * 4).next_power_of_two();
    format!(
        "# These two must come before every other map, and only once. If nginx calls them duplicates,\n\
         # keep the larger values at the top of the http block.\n\
         map_hash_bucket_size {bucket};\nmap_hash_max_size {};\n",
        (keys.len() * 2).next_power_of_two().max(2048)
    )
}

/// Which lookups go into the hash: the pages from `start` on that share their path with no other.
fn hashed(lookups: &[Lookup], start: usize) -> Vec<bool> {
    let mut counts = HashMap::<String, usize>::new();
    for path in lookups.iter().filter_map(|it| it.page.as_ref()).flat_map(paths) {
        *counts.entry(path.to_ascii_lowercase()).or_default() += 1;
    }
    let is_hashed = |(at, lookup): (usize, &Lookup)| {
        let is_alone = |path: String| counts.get(&path.to_ascii_lowercase()) == Some(&1);
        let is_plain = |it: &Page| {
            !it.path.contains(['|', '$']) && it.path.len() < MAX_KEY && paths(it).all(is_alone)
        };
        at >= start
            && counts.len() >= MIN_HASHED
            && lookup.page.as_ref().is_some_and(is_plain)
            && !matches!(&lookup.action, Action::Go { to, .. } if to.contains('|'))
            && !matches!(lookup.action, Action::Try { .. })
    };
    lookups.iter().enumerate().map(is_hashed).collect()
}

fn paths(page: &Page) -> impl Iterator<Item = String> {
    [page.path.clone()].into_iter().chain(other_slash(&page.path).filter(|_| page.any_slash))
}

/// Text for use inside double quotes.
fn quoted(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"")
}

/// Every status is listed, so that this part stays the same when only the map changes.
fn server(name: &str, program: &Program, policy: &Policy) -> String {
    let (answer, origin) = (format!("${name}_answer"), policy.origin());
    let when = |regex: &str, action: &str| format!("if ({answer} ~ \"{regex}\") {{ {action}; }}\n");
    let mut out =
        format!("# The redirects of {origin}, from `canonry export`. They need its http part.\n");
    out += &format!("set {answer} ${name}_final;\n");
    if program.slash_removals().is_some() {
        out += &format!(
            "if (-d $document_root${name}_uri) {{ set {answer} \"${name}_address ${name}_folder\"; }}\n"
        );
    }
    for status in [301, 302, 303, 307, 308] {
        let start = format!(r"^(?:\w+\s{status}\sgo|wrong\s{status}\stry)\d+\s");
        out += &when(&format!("{start}(/.*)$"), &format!("return {status} \"{origin}$1\""));
        out += &when(&format!(r"^\w+\s{status}\sgo0\s(.*)$"), &format!("return {status} $1"));
    }
    for status in [404, 410] {
        out += &when(&format!(r"^\w+\s{status}$"), &format!("return {status}"));
    }
    out
}

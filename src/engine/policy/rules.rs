//! Finds the settings that hold for one path and query.

use std::time::Duration;

use super::names::{HostSet, Name, NameSet};
use super::pattern::{Indexes, PathPattern, PatternTree};
use super::schema::{Dotted, HtmlMode, InjectOn, RuleTable, Scope, Signal, TrailingSlash};
use super::values::FileName;
use crate::engine::url::percent::HexCase;
use crate::engine::url::query;

/// Declares each key once: how it is read from a rule's table, and its default.
macro_rules! keys {
    ($table:ident; $($key:ident: $type:ty = $written:expr, or $default:expr;)*) => {
        /// What one rule sets.
        #[derive(Clone, Debug)]
        struct Overrides { $($key: Option<$type>,)* }

        /// A value for every key.
        #[derive(Clone, Debug)]
        struct Defaults { $($key: $type,)* }

        /// The value of every key for one URL.
        #[derive(Clone, Copy, Debug)]
        pub(crate) struct Settings<'a> { $(pub(super) $key: &'a $type,)* }

        impl Overrides {
            fn new($table: &RuleTable) -> Self {
                Self { $($key: $written,)* }
            }

            fn apply<'a>(&'a self, settings: &mut Settings<'a>) {
                $(if let Some(value) = &self.$key { settings.$key = value; })*
            }
        }

        impl Defaults {
            fn new(file: Overrides, preset: Overrides) -> Self {
                Self { $($key: file.$key.or(preset.$key).unwrap_or_else(|| $default),)* }
            }

            fn settings(&self) -> Settings<'_> {
                Settings { $($key: &self.$key,)* }
            }
        }
    };
}

keys! {
    table;
    scope: Scope = table.redirect, or Scope::All;
    trailing_slash: TrailingSlash = table.path.trailing_slash, or TrailingSlash::Keep;
    merge_slashes: bool = table.path.merge_slashes, or false;
    lowercase: bool = table.path.lowercase, or false;
    index_files: Vec<FileName> = table.path.index_files.clone(), or Vec::new();
    dotted: Dotted = table.path.dotted, or Dotted::File;
    hex_case: HexCase = table.path.hex_case, or HexCase::Upper;
    remove: NameSet = table.query.remove.as_deref().map(NameSet::any_case), or NameSet::default();
    ignore: NameSet = table.query.ignore.as_deref().map(NameSet::any_case), or NameSet::any_case(&[Name::tracking()]);
    content: NameSet = table.query.content.as_deref().map(NameSet::exact_case), or NameSet::default();
    sort: bool = table.query.sort, or false;
    html_mode: HtmlMode = table.html.mode, or HtmlMode::Verify;
    inject_on: InjectOn = table.html.inject_on, or InjectOn::All;
    rewrite: Signals = table.html.rewrite.as_deref().map(Signals::of), or Signals::default();
    allowed_hosts: HostSet = table.html.allowed_hosts.as_deref().map(HostSet::new), or HostSet::default();
    hold_bytes: usize = table.html.hold_bytes.map(|size| size.0), or 1 << 20;
    hold_time: Duration = table.html.hold_time.map(|wait| wait.0), or Duration::from_secs(5);
    link_header: bool = table.html.link_header, or false;
    response_timeout: Duration = table.origin.response_timeout.map(|wait| wait.0), or Duration::from_secs(60);
}

impl<'a> Settings<'a> {
    /// Whether the path and query are redirected, not just scheme and host.
    pub(crate) fn redirects_all(self) -> bool {
        *self.scope == Scope::All
    }

    pub(crate) fn trailing_slash(self) -> TrailingSlash {
        *self.trailing_slash
    }

    pub(crate) fn lowercase(self) -> bool {
        *self.lowercase
    }

    pub(crate) fn index_files(self) -> impl Iterator<Item = &'a str> {
        self.index_files.iter().map(|name| name.0.as_str())
    }

    /// Whether a parameter is redirected away.
    pub(crate) fn removes(self, name: &str) -> bool {
        self.remove.contains(name) && !self.is_content(name)
    }

    /// A name for each entry of the list of removed parameters.
    pub(crate) fn removed_names(self) -> impl Iterator<Item = String> {
        self.remove.examples().filter(move |name| self.removes(name))
    }

    /// Whether a parameter stays out of the canonical URL.
    pub(crate) fn ignores(self, name: &str) -> bool {
        self.ignore.contains(name) && !self.is_content(name)
    }

    /// Whether a parameter is known to select content. A name that the file itself removes or
    /// ignores wins over a group such as `@wordpress`.
    pub(crate) fn is_content(self, name: &str) -> bool {
        let is_dropped = || self.ignore.spells_out(name) || self.remove.spells_out(name);
        self.content.contains(name) && !(is_dropped() && self.content.has_by_group(name))
    }

    pub(crate) fn html_mode(self) -> HtmlMode {
        *self.html_mode
    }

    pub(crate) fn rewrite(self) -> Signals {
        *self.rewrite
    }

    pub(crate) fn allows_host(self, host: &str) -> bool {
        self.allowed_hosts.contains(host)
    }

    pub(crate) fn hold_bytes(self) -> usize {
        *self.hold_bytes
    }

    pub(crate) fn hold_time(self) -> Duration {
        *self.hold_time
    }

    pub(crate) fn link_header(self) -> bool {
        *self.link_header
    }

    pub(crate) fn response_timeout(self) -> Duration {
        *self.response_timeout
    }
}

/// The rules that match a URL, in order of precedence.
pub(crate) type Matches = Indexes;

/// A set of the kinds that `html.rewrite` can name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Signals(u8);

impl Signals {
    pub(crate) fn of(list: &[Signal]) -> Self {
        Self(list.iter().fold(0, |bits, &signal| bits | 1 << signal as u8))
    }

    pub(crate) fn has(self, signal: Signal) -> bool {
        self.0 & 1 << signal as u8 != 0
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// One `[[rule]]`.
#[derive(Clone, Debug)]
pub(super) struct Rule {
    pub(super) paths: Vec<PathPattern>,
    pub(super) params: NameSet,
    overrides: Overrides,
}

impl Rule {
    pub(super) fn scope(&self) -> Option<Scope> {
        self.overrides.scope
    }

    /// Whether it spells its URLs in a way of its own.
    pub(super) fn respells(&self) -> bool {
        let own = &self.overrides;
        own.scope == Some(Scope::All)
            || own.trailing_slash.is_some()
            || own.merge_slashes.or(own.lowercase).is_some()
            || own.index_files.is_some()
            || own.dotted.is_some()
            || own.remove.is_some()
    }

    /// A path and a query that it matches.
    pub(super) fn example(&self) -> (String, Option<String>) {
        let path = self.paths.first().map_or("/*", PathPattern::as_str);
        (path.replace("**", "*").replace('*', "qzx"), self.params.examples().next())
    }
}

#[derive(Clone, Debug)]
pub(super) struct Rules {
    defaults: Defaults,
    /// In order of precedence.
    rules: Vec<Rule>,
    by_path: PatternTree,
    any_path: Vec<usize>,
    /// The parameters that any rule asks for.
    params: NameSet,
}

impl Rules {
    pub(super) fn new<'t>(
        file: &RuleTable,
        preset: &RuleTable,
        tables: impl Iterator<Item = &'t RuleTable> + Clone,
    ) -> Self {
        let defaults = Defaults::new(Overrides::new(file), Overrides::new(preset));
        let params: Vec<_> =
            tables.clone().flat_map(|table| table.params.iter().cloned()).collect();
        let (mut rules, mut by_path, mut any_path) = (Vec::new(), PatternTree::new(), Vec::new());
        for (index, table) in tables.enumerate() {
            let (paths, params) = (table.paths.clone(), NameSet::any_case(&table.params));
            rules.push(Rule { paths, params, overrides: Overrides::new(table) });
            table.paths.iter().for_each(|pattern| by_path.insert(pattern, index));
            any_path.extend(table.paths.is_empty().then_some(index));
        }
        Self { defaults, rules, by_path, any_path, params: NameSet::any_case(&params) }
    }

    /// Whether any rule asks for this parameter.
    pub(super) fn depend_on(&self, name: &str) -> bool {
        self.params.contains(name)
    }

    /// A parameter for each rule that asks for one, and then spells URLs in its own way.
    pub(super) fn respelling_params(&self) -> impl Iterator<Item = String> {
        self.rules.iter().filter(|it| it.respells()).filter_map(|it| it.params.examples().next())
    }

    pub(super) fn list(&self) -> &[Rule] {
        &self.rules
    }

    /// `path` has been through the RFC steps.
    pub(super) fn matching(&self, path: &str, query: Option<&str>) -> Matches {
        let mut matched = self.by_path.matches(path);
        let names = query::pieces(query.unwrap_or_default()).map(query::name);
        let mut names = Vec::from_iter(names.filter(|name| self.depend_on(name)));
        names.sort_unstable();
        names.dedup();
        if !names.is_empty() {
            matched.extend_from_slice(&self.any_path);
        }
        matched.retain(|&mut index| {
            let params = &self.rules[index].params;
            params.is_empty() || names.iter().any(|name| params.contains(name))
        });
        matched.sort_unstable();
        matched
    }

    /// The rule that says what is redirected, if any does.
    pub(super) fn scope_rule(&self, matched: &Matches) -> Option<usize> {
        matched.iter().copied().find(|&index| self.rules[index].scope().is_some())
    }

    pub(super) fn settings(&self, matched: &Matches) -> Settings<'_> {
        let mut settings = self.defaults.settings();
        // Last to first, so that the first rule wins.
        for rule in matched.iter().rev().filter_map(|&index| self.rules.get(index)) {
            rule.overrides.apply(&mut settings);
        }
        settings
    }
}

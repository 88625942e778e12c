//! mod_rewrite: each `RewriteRule`, with its conditions and what the rules around it do to it.

use std::rc::Rc;

use http::StatusCode;

use super::condition::{self, Condition, Conditions, Fact, Request};
use super::directive::{CONDITIONAL, Directive};
use super::expression::Expression;
use super::flags::Flags;
use super::lower::Case;
use super::second_pass::Rewrite;
use super::target::{self, Target};
use crate::engine::policy::map::file::note::Note;
use crate::engine::policy::map::import::pattern::Outline;
use crate::engine::policy::map::import::rule::{Outcome, Reach, Rule, Rules, Source};
use crate::engine::policy::values::BaseUrl;

/// How many later rules are tried on the target of a redirect without `L`, before it is given up.
const MAX_FOLLOWERS: usize = 100;

pub(super) struct Settings<'a> {
    /// What is cut from a path before a pattern sees it.
    pub(super) folder: String,
    /// What is put before a relative target.
    pub(super) base: String,
    pub(super) is_off: bool,
    pub(super) site: Option<&'a BaseUrl>,
}

enum Action {
    /// A redirect, a 404 or a 410, or else why a map cannot give this answer.
    Answer(Result<StatusCode, String>),
    Refuse,
    /// Serves another path in place of this one.
    Rewrite,
    /// `- [L]`
    Stop,
    /// Only sets a variable, or steers the next rules.
    Nothing,
}

/// One `RewriteRule`.
struct Step<'a> {
    line: u32,
    pattern: Rc<Expression>,
    to: &'a str,
    flags: Flags,
    action: Action,
    conditions: Conditions,
}

/// Adds the rules, and gives the internal rewrites. The error is a limit that was passed.
pub(super) fn read(
    directives: &[Directive],
    settings: &Settings<'_>,
    rules: &mut Rules,
    notes: &mut Vec<Note>,
) -> Result<Vec<Rewrite>, String> {
    let (mut steps, mut conditions, mut flow) = (Vec::new(), Vec::new(), Flow::default());
    for directive in directives {
        match directive.name.as_str() {
            "rewritecond" => conditions.push(directive),
            "rewriterule" => {
                let conditions = std::mem::take(&mut conditions);
                let mut step = Step::read(directive, &conditions, settings)?;
                rules.count(&step.pattern.pattern)?;
                flow.apply(&mut step);
                match step.why_idle(&conditions, settings) {
                    None => steps.push(step),
                    Some(cause) if matches!(step.action, Action::Answer(_)) => {
                        notes.push(Note::lost(step.line, cause));
                    }
                    Some(_) => {}
                }
            }
            _ => {}
        }
    }

    // After a redirect without `L`, the later rules see the whole URL of its target.
    let whole_url = Outline::starting_with(&[&settings.folder, "http"].concat());
    let followers: Vec<_> = steps.iter().filter(|it| it.changes_answer()).collect();
    let followers: Vec<_> =
        followers.into_iter().filter(|it| it.may_start_like(&whole_url)).collect();
    let mut rewrites = Vec::new();
    for step in &steps {
        let later = &followers[followers.partition_point(|it| it.line <= step.line)..];
        let first = rules.list.len();
        for tests in &step.conditions.all.cases {
            let case = Case::new(&step.pattern, tests);
            for rule in step.rules(&case, later, settings, notes)? {
                rules.push(rule)?;
            }
        }
        if matches!(step.action, Action::Answer(_)) && rules.list.len() == first {
            notes.push(Note::lost(
                step.line,
                "Apache never matches it: no path meets its conditions",
            ));
        }
        rewrites.extend(step.rewrite(settings));
    }
    Ok(rewrites)
}

/// What the flags `C` and `S` of the rules so far ask of the next ones.
#[derive(Default)]
struct Flow {
    chain: Option<Condition>,
    /// For how many more rules each condition must hold.
    skips: Vec<(usize, Condition)>,
}

impl Flow {
    fn apply(&mut self, step: &mut Step<'_>) {
        let is_skippable = !self.skips.is_empty();
        let mut all = step.conditions.all.clone();
        for earlier in self.chain.take().iter().chain(self.skips.iter().map(|it| &it.1)) {
            all = all.and(earlier);
        }
        self.skips.retain_mut(|(count, _)| {
            *count -= 1;
            *count > 0
        });
        let count = step.flags.get("s").and_then(|it| it.parse().ok()).unwrap_or(0);
        if count > 0 || step.flags.has("c") {
            let applies = Condition::of(Fact::Path(Rc::clone(&step.pattern)), true).and(&all);
            let unknown = Condition::unknown("it depends on an earlier rule's flag C or S");
            self.skips.extend((count > 0).then(|| (count, applies.negated())));
            self.chain = step.flags.has("c").then(|| match step.action {
                // A rule that is skipped does not break its chain.
                _ if is_skippable => unknown,
                Action::Nothing => applies,
                _ => applies.and(&unknown),
            });
        }
        step.conditions.all = all;
    }
}

impl<'a> Step<'a> {
    fn read(
        directive: &'a Directive,
        conditions: &[&Directive],
        settings: &Settings<'_>,
    ) -> Result<Self, String> {
        let word = |at: usize| directive.words.get(at).map_or("", String::as_str);
        let (flags, to, folder) = (Flags::of(directive), word(1), &settings.folder);
        let action = match flags.status() {
            _ if flags.refuses() => Action::Refuse,
            _ if flags.has("p") => Action::Rewrite,
            Some(status) => Action::Answer(status),
            None if target::is_whole_url(to) => implicit_redirect(to, settings.site),
            None if to != "-" => Action::Rewrite,
            None if flags.is_last() => Action::Stop,
            None => Action::Nothing,
        };
        let moves_other_methods =
            matches!(&action, Action::Answer(Ok(it)) if matches!(it.as_u16(), 307 | 308));
        let is_ordinary = matches!(action, Action::Refuse);
        let request = Request { site: settings.site, is_get: !moves_other_methods, is_ordinary };
        let mut conditions = condition::read(conditions, request);

        let (is_negated, written) =
            word(0).strip_prefix('!').map_or((false, word(0)), |it| (true, it));
        let (pattern, further) = match Expression::new(written, folder, flags.has("nc")) {
            Ok(pattern) if !is_negated => (pattern, Condition::constant(true)),
            Ok(pattern) => {
                (Expression::new("^", folder, false)?, Condition::of(Fact::Path(pattern), false))
            }
            Err(cause) => {
                let written = if is_negated { "" } else { written };
                (Expression::loosely(written, folder, flags.has("nc"))?, Condition::unknown(&cause))
            }
        };
        conditions.all = further.and(&conditions.all);
        if directive.is_conditional {
            conditions.all = Condition::unknown(CONDITIONAL).and(&conditions.all);
        }
        Ok(Self { line: directive.line, pattern, to, flags, action, conditions })
    }

    /// Why it takes no request for the site's own URL, if that is so.
    fn why_idle(&self, conditions: &[&Directive], settings: &Settings<'_>) -> Option<String> {
        // A rule that moves every URL of some scheme or host cannot mean the site's own.
        let corrects_address = matches!(self.action, Action::Answer(_))
            && self.pattern.is_catch_all(&settings.folder)
            && target::is_whole_url(self.to)
            && conditions.iter().any(|it| condition::tests_address(it))
            && conditions.iter().all(|it| {
                let is_exception = it.words.get(1).is_some_and(|test| test.starts_with('!'));
                condition::tests_address(it) || (condition::tests_path(it) && is_exception)
            });
        let is_false = self.conditions.all.cases.is_empty();
        let cause = if settings.is_off {
            "RewriteEngine is off"
        } else if corrects_address
            && (is_false || settings.site.is_none() || target::own_host_path(self.to).is_some())
        {
            "its RewriteCond is taken to mean another scheme or host than the site's; `site.url` and `site.aliases` redirect those"
        } else if is_false {
            "its conditions never hold for a GET request to the site's own URL"
        } else {
            return self.pattern.why_never();
        };
        Some(cause.to_owned())
    }

    fn changes_answer(&self) -> bool {
        !matches!(self.action, Action::Stop | Action::Nothing) || self.flags.has("pt")
    }

    fn may_start_like(&self, outline: &Outline) -> bool {
        self.pattern.pattern.outline.meets(outline)
    }

    /// `later` are the rules that could change the target of a redirect without `L`.
    fn rules(
        &self,
        case: &Case,
        later: &[&Self],
        settings: &Settings<'_>,
        notes: &mut Vec<Note>,
    ) -> Result<Vec<Rule>, String> {
        let has_file =
            |is_own: bool| case.files.iter().any(|it| matches!(it, Fact::File) == is_own);
        let outcome = match &self.action {
            Action::Nothing => return Ok(Vec::new()),
            Action::Answer(status) => {
                match status.clone().and_then(|it| self.redirects(case, it, later, settings)) {
                    Ok(rules) => {
                        let text = "it spares files that exist, so the row applies only where the origin answers 404 or 410";
                        notes.extend(case.needs_no_file.then(|| Note::partial(self.line, text)));
                        return Ok(rules);
                    }
                    Err(cause) => notes.push(Note::lost(self.line, cause)),
                }
                Outcome::Unknown
            }
            Action::Stop | Action::Refuse if has_file(true) => Outcome::KeepFiles,
            // As with a page cache: where this applies, the origin has something to serve.
            Action::Rewrite if has_file(false) => Outcome::KeepFiles,
            _ if case.is_exact() => Outcome::Keep,
            _ => Outcome::Unknown,
        };
        // mod_alias still sees the URL after `L`, but with the query that a rewrite has given it.
        let keeps_request = self.flags.is_last()
            && !self.to.contains('?')
            && !["qsd", "p", "n"].iter().any(|it| self.flags.has(it));
        let reach = match self.action {
            Action::Stop | Action::Rewrite if keeps_request => Reach::FirstStage,
            Action::Stop | Action::Rewrite => Reach::FirstStageAtLeast,
            _ => Reach::All,
        };
        let rules = case.staying(self.line, outcome, &settings.folder)?;
        Ok(rules.into_iter().map(|rule| Rule { reach, ..rule }).collect())
    }

    fn redirects(
        &self,
        case: &Case,
        status: StatusCode,
        later: &[&Self],
        settings: &Settings<'_>,
    ) -> Result<Vec<Rule>, String> {
        if self.flags.has("co") {
            return Err("it sets a cookie".to_owned());
        }
        let target = match status.is_client_error() {
            true => Target::default(),
            false => Target::of_rewrite(self.to, &self.flags, &settings.base)?,
        };
        let outcome =
            if case.needs_no_file { Outcome::MoveMissing(status) } else { Outcome::Move(status) };
        let last = self.conditions.last.as_ref();
        let rules = case.moving(self.line, outcome, &target, last, &settings.folder)?;
        if status.is_redirection() && !(self.flags.has("l") || self.flags.has("end")) {
            let may_change = |(at, step): &(usize, &&Self)| {
                *at >= MAX_FOLLOWERS
                    || rules.iter().any(|rule| step.may_see_target_of(rule, settings))
            };
            if let Some((_, step)) = later.iter().enumerate().find(may_change) {
                return Err(format!(
                    "it has no flag L, so line {} may change its target",
                    step.line
                ));
            }
        }
        Ok(rules)
    }

    /// Apache may append any later part of the old path to the target before this rule sees it.
    fn may_see_target_of(&self, rule: &Rule, settings: &Settings<'_>) -> bool {
        let Source::Page { path, to } = &rule.source else { return true };
        let site = settings.site.map_or("http://example.com".to_owned(), ToString::to_string);
        let origin = if to.starts_with('/') { &*site } else { "" };
        let url = [&*settings.folder, origin, to.split('?').next().unwrap_or_default()].concat();
        let mut tails = path.match_indices('/').skip(1).map(|(at, _)| &path[at..]).chain([""]);
        tails.any(|tail| self.pattern.pattern.is_match(&[&url, tail].concat()))
    }

    /// The path that the rules see next, if it rewrites the request's.
    fn rewrite(&self, settings: &Settings<'_>) -> Option<Rewrite> {
        if !matches!(self.action, Action::Rewrite) || self.flags.has("p") {
            return None;
        }
        let target = Target::of_rewrite(self.to, &self.flags, &settings.base);
        let (start, is_whole) = target.map_or_else(|_| Default::default(), |it| it.fixed_start());
        let is_whole = is_whole && self.flags.is_last();
        Some(Rewrite { line: self.line, start, is_whole, ends_rewriting: self.flags.has("end") })
    }
}

/// Without `R`, a whole URL redirects only if it is on another host.
fn implicit_redirect(to: &str, site: Option<&BaseUrl>) -> Action {
    let host = to.split(['/', '?', ':']).nth(3).unwrap_or_default();
    let is_elsewhere =
        site.is_some_and(|it| !host.contains('%') && !host.eq_ignore_ascii_case(&it.host));
    let cause =
        "it has no flag R, and so redirects only if the target is on another host than --site";
    Action::Answer(if is_elsewhere { Ok(StatusCode::FOUND) } else { Err(cause.to_owned()) })
}

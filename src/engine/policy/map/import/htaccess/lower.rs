//! Joins a directive's pattern, one case of its condition and its target into rules.

use std::rc::Rc;

use super::condition::{Fact, Test};
use super::expression::{Expression, LastCondition};
use super::target::{Piece, Target};
use crate::engine::policy::map::import::pattern::Pattern;
use crate::engine::policy::map::import::rule::{Outcome, PathTest, Query, Rule, Source};
use crate::engine::url::with_query;

/// The requests that a directive matches in one case.
pub(super) struct Case {
    /// The directive's own pattern.
    own: Rc<Expression>,
    /// Further patterns that the path must match.
    paths: Vec<Rc<Expression>>,
    tests: Vec<PathTest>,
    query: Option<Rc<Expression>>,
    other_queries: Vec<Rc<Expression>>,
    /// The file tests that must be true, and whether the request's own file must be absent.
    pub(super) files: Vec<Fact>,
    pub(super) needs_no_file: bool,
    /// Why the above is not the whole condition.
    pub(super) doubt: Option<String>,
}

impl Case {
    pub(super) fn new(own: &Rc<Expression>, tests: &[Test]) -> Self {
        let mut case = Self {
            own: Rc::clone(own),
            paths: Vec::new(),
            tests: vec![PathTest::Matches(Rc::clone(&own.pattern))],
            query: None,
            other_queries: Vec::new(),
            files: Vec::new(),
            needs_no_file: false,
            doubt: None,
        };
        for (fact, is_wanted) in tests.iter().cloned() {
            match (fact, is_wanted) {
                (Fact::Path(it), true) => {
                    case.tests.push(PathTest::Matches(Rc::clone(&it.pattern)));
                    case.paths.push(it);
                }
                (Fact::Path(it), false) => {
                    case.tests.push(PathTest::Avoids(Rc::clone(&it.pattern)))
                }
                (Fact::RequestLine(it), _) => {
                    case.tests.push(PathTest::RequestLine(Rc::clone(&it.pattern), is_wanted));
                }
                (Fact::Query(it), true) if case.query.is_none() => case.query = Some(it),
                (Fact::Query(_), true) => case.add_doubt("it has several conditions on the query"),
                (Fact::Query(it), false) => case.other_queries.push(it),
                (fact @ (Fact::File | Fact::OtherFile), true) => case.files.push(fact),
                (Fact::File, false) => case.needs_no_file = true,
                (Fact::OtherFile, false) => case.add_doubt("it depends on which files exist"),
                (Fact::Unknown(cause), _) => case.add_doubt(&cause),
            }
        }
        case
    }

    fn add_doubt(&mut self, cause: &str) {
        self.doubt.get_or_insert_with(|| cause.to_owned());
    }

    /// Whether the rules from [`staying`](Self::staying) match no other requests than it does.
    pub(super) fn is_exact(&self) -> bool {
        self.doubt.is_none()
            && self.files.is_empty()
            && !self.needs_no_file
            && self.other_queries.is_empty()
    }

    /// Rules that match at least its requests, and move none.
    pub(super) fn staying(
        &self,
        line: u32,
        outcome: Outcome,
        folder: &str,
    ) -> Result<Vec<Rule>, String> {
        let (path, nowhere) = (self.narrowest(folder), Target::default());
        let rules = self.rules(line, outcome, path, self.query.as_deref(), &nowhere, None);
        rules.or_else(|_| self.rules(line, Outcome::Unknown, path, None, &nowhere, None))
    }

    /// Rules that redirect exactly its requests. `last` is the condition that `%1` refers to.
    pub(super) fn moving(
        &self,
        line: u32,
        outcome: Outcome,
        target: &Target,
        last: Option<&Fact>,
        folder: &str,
    ) -> Result<Vec<Rule>, String> {
        if let Some(doubt) = &self.doubt {
            return Err(doubt.clone());
        } else if !self.files.is_empty() {
            return Err("it applies only where a file exists".to_owned());
        }
        let uses_own = target.uses(|it| matches!(it, Piece::Group(_)));
        let last = last.filter(|_| target.uses(|it| matches!(it, Piece::ConditionGroup(_))));
        let (path, last) = match last {
            Some(Fact::Path(condition)) if !uses_own => (&**condition, Some(LastCondition::Path)),
            _ => {
                let last = matches!(last, Some(Fact::Query(_))).then_some(LastCondition::Query);
                (if uses_own { &*self.own } else { self.narrowest(folder) }, last)
            }
        };
        let mut rules = self.rules(line, outcome, path, self.query.as_deref(), target, last)?;
        for rule in &mut rules {
            for test in &rule.tests {
                let PathTest::Avoids(pattern) = test else {
                    return Err("a row cannot test the path twice, nor the request line".to_owned());
                };
                rule.exceptions.push((Source::of(pattern), Query::Kept));
            }
            for query in &self.other_queries {
                let (from, to) = path.cells(Some(query), &Target::default(), None)?;
                let paths = Rc::clone(&path.pattern);
                rule.exceptions.push((Source::Pattern { paths, from, to }, Query::InPattern));
            }
        }
        Ok(rules)
    }

    /// The pattern that a row is best made from: a condition's, if the directive's takes everything.
    fn narrowest(&self, folder: &str) -> &Expression {
        self.paths.first().filter(|_| self.own.is_catch_all(folder)).unwrap_or(&self.own)
    }

    fn rules(
        &self,
        line: u32,
        outcome: Outcome,
        path: &Expression,
        query: Option<&Expression>,
        target: &Target,
        last: Option<LastCondition>,
    ) -> Result<Vec<Rule>, String> {
        let mut all_paths = std::iter::once(&self.own).chain(&self.paths);
        let pages: Option<Vec<_>> =
            all_paths.find_map(|it| it.pattern.listed()).map(Iterator::collect);
        // Excepted queries need `-` rows that come first, and a literal row would overtake those.
        let pages = pages.filter(|_| self.other_queries.is_empty() || outcome.status().is_none());
        let listed = query.filter(|_| last != Some(LastCondition::Query));
        let listed = listed.and_then(|it| listed_queries(it, pages.is_some()));
        let in_pattern = query.filter(|_| listed.is_none());
        let (from, to) = path.cells(in_pattern, target, last)?;

        let sources = match pages.filter(|_| in_pattern.is_none()) {
            Some(pages) => {
                let is_same = from == path.pattern.text;
                let whole =
                    if is_same { Rc::clone(&path.pattern) } else { Rc::new(Pattern::new(from)?) };
                let pages =
                    pages.into_iter().filter(|it| it.starts_with('/') && !it.contains("//"));
                let page = |it: &str| {
                    Some(Source::Page { path: it.to_owned(), to: whole.target(it, &to)? })
                };
                pages.filter_map(page).collect()
            }
            None => vec![Source::Pattern { paths: Rc::clone(&path.pattern), from, to }],
        };
        let queries = match listed {
            Some(listed) => listed.into_iter().map(|it| Query::Exactly(it.to_owned())).collect(),
            None if in_pattern.is_some() => vec![Query::InPattern],
            None if target.keeps_query
                || outcome.status().is_none_or(|it| it.is_client_error()) =>
            {
                vec![Query::Kept]
            }
            None => vec![Query::Dropped],
        };

        let mut rules = Vec::new();
        for query in &queries {
            for source in &sources {
                if self.tests.iter().any(|test| test.verdict(source) == Some(false)) {
                    continue;
                }
                let mut rule =
                    Rule { query: query.clone(), ..Rule::new(line, source.clone(), outcome) };
                rule.tests =
                    self.tests.iter().filter(|it| it.verdict(source).is_none()).cloned().collect();
                // A row drops the parameters that it names.
                if let (Source::Page { to, .. }, Query::Exactly(named)) = (&mut rule.source, query)
                    && target.keeps_query
                {
                    *to = with_query(to, named);
                }
                rules.push(rule);
            }
        }
        Ok(rules)
    }
}

/// The queries that an expression matches, if a row can name each: none at all, or for a page one
/// parameter. A row would match several in any order, which Apache does not.
fn listed_queries(expression: &Expression, is_for_pages: bool) -> Option<Vec<&str>> {
    let is_word = |text: &str| {
        !text.is_empty()
            && text.chars().all(|it| it.is_ascii_alphanumeric() || "-._~/".contains(it))
    };
    let is_parameter =
        |text: &str| text.split_once('=').is_some_and(|it| is_word(it.0) && is_word(it.1));
    let queries: Vec<_> = expression.pattern.listed()?.collect();
    queries.iter().all(|it| it.is_empty() || (is_for_pages && is_parameter(it))).then_some(queries)
}

//! One of Apache's regular expressions, and the cells of the row that matches as it does.

use std::rc::Rc;

use super::target::{Piece, Target};
use crate::engine::policy::map::file::pcre::{self, Subject, Translation};
use crate::engine::policy::map::import::pattern::Pattern;
use crate::engine::url::percent::escaped_byte;

pub(super) const ESCAPED: &str =
    "Apache never matches it: it compares unescaped paths, so write a row with this one as it is";

pub(super) struct Expression {
    written: String,
    /// The start of the path that it does not see: the folder, for a `RewriteRule`.
    base: String,
    ignores_case: bool,
    /// On the whole text, with `base`.
    pub(super) pattern: Rc<Pattern>,
}

/// Which of a row's expressions a target's `%1` refers to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LastCondition {
    Path,
    Query,
}

impl Expression {
    pub(super) fn new(written: &str, base: &str, ignores_case: bool) -> Result<Rc<Self>, String> {
        // A path below a folder never starts with a slash, so `^/?` says no more than `^`.
        let optional_slash = written.strip_prefix("^/?").filter(|_| !base.is_empty());
        let written = match optional_slash.filter(|rest| !rest.starts_with(['?', '+'])) {
            Some(rest) => ["^", rest].concat(),
            None => written.to_owned(),
        };
        let unusable = |cause: String| format!("its pattern is not usable: {cause}");
        let Translation { before, body, .. } =
            pcre::translate(&written, Subject::Rest).map_err(unusable)?;
        let case = if ignores_case { "(?i)" } else { "" };
        let text = format!("^{}{before}{case}{body}", regex_syntax::escape(base));
        let pattern = Rc::new(Pattern::new(text).map_err(unusable)?);
        Ok(Rc::new(Self { written, base: base.to_owned(), ignores_case, pattern }))
    }

    /// In place of a pattern that is not usable, one that matches at least the same paths.
    pub(super) fn loosely(
        written: &str,
        base: &str,
        ignores_case: bool,
    ) -> Result<Rc<Self>, String> {
        Self::new(&pcre::loosen(written), base, ignores_case)
            .or_else(|_| Self::new("^", base, false))
    }

    /// Why no path can match, if that is so.
    pub(super) fn why_never(&self) -> Option<String> {
        let all = |test: &dyn Fn(&str) -> bool| self.pattern.starts.iter().all(|it| test(it));
        let cause = if all(&has_escape) {
            return Some(ESCAPED.to_owned());
        } else if all(&|it| it.contains('?')) {
            "its pattern sees the path only; write a row such as /item.php?id=7"
        } else if all(&|it| !it.is_empty() && !it.starts_with('/')) {
            "a path starts with a slash"
        } else if !self.base.is_empty()
            && all(&|it| it.get(self.base.len()..).is_some_and(|it| it.starts_with('/')))
        {
            "in .htaccess, RewriteRule sees the path without its first slash"
        } else {
            return None;
        };
        Some(format!("Apache never matches it: {cause}"))
    }

    /// Whether it takes every path below `folder`, as `.` and `^(.*)$` do.
    pub(super) fn is_catch_all(&self, folder: &str) -> bool {
        ["a", "0"].iter().all(|letter| self.pattern.takes_all_from(&[folder, letter].concat()))
    }

    /// The `from` and `to` of a row for this expression on the path, and perhaps another on the
    /// query. With that one, the row's target must name the visitor's query to pass it on.
    pub(super) fn cells(
        &self,
        query: Option<&Self>,
        target: &Target,
        last: Option<LastCondition>,
    ) -> Result<(String, String), String> {
        let subject = if query.is_some() { Subject::PathBeforeQuery } else { Subject::Rest };
        let path = pcre::translate(&self.written, subject)?;
        let on_query = query.map(|it| pcre::translate(&it.written, Subject::Rest)).transpose()?;
        // Apache's `$0` is only the matched part, so it needs a group of its own. So does the
        // whole path, once a query follows it.
        let wraps_path = query.is_some() && target.uses(|it| *it == Piece::Path);
        let wraps_match = target.uses(|it| *it == Piece::Group(0));
        let path_offset = usize::from(wraps_path) + usize::from(wraps_match);
        let query_offset = path_offset + path.groups + 1;

        let case = |it: &Self| if it.ignores_case { "(?i)" } else { "" };
        let body = [case(self), &path.body].concat();
        let body = match wraps_match {
            true => format!("({body})"),
            false if query.is_some() && body.contains("(?") => format!("(?:{body})"),
            false => body,
        };
        let whole =
            format!("{}{}{body}{}", regex_syntax::escape(&self.base), path.before, path.after);
        let mut from = if wraps_path { format!("^({whole})") } else { format!("^{whole}") };
        match query.zip(on_query.as_ref()) {
            Some((query, Translation { before, body, .. })) => {
                let mark = if query.pattern.is_match("") { r"(?:\?|$)" } else { r"\?" };
                from += &format!("{mark}({before}{}{body}.*)", case(query));
            }
            None if target.uses(|it| *it == Piece::Path) => from += ".*",
            None => {}
        }

        let group = |part: &Translation, offset: usize, number: usize| {
            if part.widened.contains(&number) {
                return Err(
                    "its target uses a group that starts with ^ in only some choices".to_owned()
                );
            }
            // A group that the pattern lacks is empty.
            Ok((number <= part.groups).then_some(offset + number))
        };
        let to =
            target.write(query.map(|_| query_offset), |piece| match (piece, last, &on_query) {
                (Piece::Path, ..) => Ok(Some(usize::from(wraps_path))),
                (Piece::Group(number), ..) => group(&path, path_offset, *number),
                (Piece::ConditionGroup(number @ 1..), Some(LastCondition::Path), _) => {
                    group(&path, path_offset, *number)
                }
                (Piece::ConditionGroup(number @ 1..), Some(LastCondition::Query), Some(part)) => {
                    group(part, query_offset, *number)
                }
                (Piece::ConditionGroup(number), ..) => {
                    Err(format!("Apache reads %{number} in its target as a part of a RewriteCond"))
                }
                (Piece::Text(_), ..) => Ok(None),
            })?;
        Ok((from, to))
    }
}

pub(super) fn has_escape(text: &str) -> bool {
    (0..text.len()).any(|at| escaped_byte(&text.as_bytes()[at..]).is_some())
}

//! mod_alias: `Redirect`, `RedirectMatch` and their short forms.

use http::StatusCode;

use super::condition::Fact;
use super::directive::{self, CONDITIONAL, Directive};
use super::expression::{self, Expression};
use super::lower::Case;
use super::target::Target;
use crate::engine::policy::map::file::note::Note;
use crate::engine::policy::map::import::rule::{Outcome, Query, Rule, Rules, Source, Stage};
use crate::engine::url::path;

const OUTSIDE: &str = "Apache never matches it: it is outside the file's folder";

/// The error is a limit that was passed.
pub(super) fn read(
    directives: &[Directive],
    folder: &str,
    rules: &mut Rules,
    notes: &mut Vec<Note>,
) -> Result<(), String> {
    // Apache tries the redirects of a section before those outside it.
    let (inner, outer): (Vec<_>, Vec<_>) = directives.iter().partition(|it| it.is_conditional);
    let in_folder = Fact::Path(Expression::new("^", folder, false)?);
    for directive in inner.into_iter().chain(outer) {
        let Some(redirect) = Redirect::read(directive, notes) else { continue };
        let (found, loss) = match directive.name.as_str() {
            "redirectmatch" => redirect.on_pattern(folder, &in_folder)?,
            _ => redirect.on_prefix(folder),
        };
        notes.extend(loss.map(|cause| Note::lost(directive.line, cause)));
        for rule in found {
            rules.push(Rule { stage: Stage::Second, ..rule })?;
        }
    }
    Ok(())
}

struct Redirect<'a> {
    line: u32,
    from: &'a str,
    to: &'a str,
    /// Or why it cannot become a row.
    status: Result<StatusCode, String>,
}

/// A directive's rules, and why they only leave its URLs to the origin, if that is so.
type Found = (Vec<Rule>, Option<String>);

impl<'a> Redirect<'a> {
    /// `None` for a directive that takes no URL from the later ones.
    fn read(directive: &'a Directive, notes: &mut Vec<Note>) -> Option<Self> {
        let (line, words) = (directive.line, &directive.words[..]);
        let usual = match directive.name.as_str() {
            "redirect" | "redirectmatch" | "redirecttemp" => StatusCode::FOUND,
            "redirectpermanent" => StatusCode::MOVED_PERMANENTLY,
            "errordocument"
                if words.get(1).is_some_and(|it| it.starts_with("http") && it.contains("://")) =>
            {
                notes.push(Note::lost(line, "it depends on the origin's answer"));
                return None;
            }
            _ => return None,
        };
        let (status, words) = match words.first().and_then(|word| directive::status(word)) {
            Some(status) => (status, &words[1..]),
            None => (Ok(usual), words),
        };
        let status = status.and_then(|status| match (words.len(), status.is_client_error()) {
            _ if directive.is_conditional => Err(CONDITIONAL.to_owned()),
            (1, true) | (2, false) => Ok(status),
            (_, true) => Err("with this status it takes one path, and no target".to_owned()),
            (_, false) => {
                Err("it needs one path and one target; put quotes around spaces".to_owned())
            }
        });
        let word = |at: usize| words.get(at).map_or("", String::as_str);
        Some(Self { line, from: word(0), to: word(1), status })
    }

    fn on_pattern(&self, folder: &str, in_folder: &Fact) -> Result<Found, String> {
        let (pattern, status) = match Expression::new(self.from, "", false) {
            Ok(pattern) => (pattern, self.status.clone()),
            Err(cause) => (Expression::loosely(self.from, "", false)?, Err(cause)),
        };
        if let Some(cause) = pattern.why_never() {
            return Ok((Vec::new(), Some(cause)));
        }
        let tests = Vec::from_iter((folder != "/").then(|| (in_folder.clone(), true)));
        let case = Case::new(&pattern, &tests);
        let rules = status.and_then(|status| {
            case.moving(self.line, Outcome::Move(status), &Target::of_alias(self.to)?, None, folder)
        });
        Ok(match rules {
            Ok(rules) if rules.is_empty() => (rules, Some(OUTSIDE.to_owned())),
            Ok(rules) => (rules, None),
            Err(cause) => (case.staying(self.line, Outcome::Unknown, folder)?, Some(cause)),
        })
    }

    /// A `Redirect` takes its path and all below it.
    fn on_prefix(&self, own_folder: &str) -> Found {
        if let Some(cause) = why_never(self.from) {
            return (Vec::new(), Some(self.status.clone().err().unwrap_or(cause)));
        }
        let path = path::merge_slashes(self.from).into_owned();
        let to = self.to.strip_suffix('?').unwrap_or(self.to).to_owned();
        let (mut folder, mut folder_to) = match path.ends_with('/') {
            true => (path.clone(), to.clone()),
            false if to.ends_with('/') => ([&path, "/"].concat(), to.clone()),
            false => ([&path, "/"].concat(), [&to, "/"].concat()),
        };
        // Apache reads the file only for the URLs in its folder.
        let has_page = folder.starts_with(own_folder);
        if let Some(rest) = own_folder.strip_prefix(&folder) {
            (folder_to, folder) = (folder_to + rest, own_folder.to_owned());
        } else if !folder.starts_with(own_folder) {
            return (Vec::new(), Some(OUTSIDE.to_owned()));
        }
        let sources = has_page.then_some(Source::Page { path, to }).into_iter();
        let outcome = self.status.clone().map_or(Outcome::Unknown, Outcome::Move);
        let query = if self.to.contains('?') { Query::Dropped } else { Query::Kept };
        let rule = |source| Rule { query: query.clone(), ..Rule::new(self.line, source, outcome) };
        let sources = sources.chain([Source::Folder { folder, to: folder_to }]);
        (sources.map(rule).collect(), self.status.clone().err())
    }
}

fn why_never(from: &str) -> Option<String> {
    let cause = if !from.starts_with('/') {
        "a path starts with a slash"
    } else if from.contains(['?', '#']) {
        "Redirect sees the path only; write a row such as /item.php?id=7"
    } else if from.ends_with('*') || from.contains("(.*)") {
        "Redirect has no wildcards; write a row such as /blog/*"
    } else {
        return expression::has_escape(from).then(|| expression::ESCAPED.to_owned());
    };
    Some(format!("Apache never matches it: {cause}"))
}

//! Reads a whole file.

use super::directive::{self, Directive};
use super::{alias, rewrite, second_pass};
use crate::engine::policy::map::file::note::Note;
use crate::engine::policy::map::import::rule::Rules;
use crate::engine::policy::values::BaseUrl;

/// Where the file is served, as far as the user has said.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place<'a> {
    /// The URL path of its folder.
    pub(crate) folder: Option<&'a str>,
    pub(crate) site: Option<&'a BaseUrl>,
}

pub(in crate::engine::policy::map::import) fn read(
    text: &str,
    place: Place<'_>,
    notes: &mut Vec<Note>,
) -> Result<Rules, String> {
    let (directives, mut rules) = (directive::read(text), Rules::default());
    let base = setting(&directives, "rewritebase");
    let settings = rewrite::Settings {
        folder: with_slashes(place.folder.or(base)),
        base: with_slashes(base.or(place.folder)),
        is_off: setting(&directives, "rewriteengine")
            .is_some_and(|it| it.eq_ignore_ascii_case("off")),
        site: place.site,
    };
    let rewrites = rewrite::read(&directives, &settings, &mut rules, notes)?;
    alias::read(&directives, &settings.folder, &mut rules, notes)?;
    notes.extend(second_pass::notes(&rewrites, &rules.list));
    Ok(rules)
}

/// The last one holds for the whole file.
fn setting<'a>(directives: &'a [Directive], name: &str) -> Option<&'a str> {
    let last = directives.iter().rfind(|it| it.name == name && !it.is_conditional);
    last.and_then(|it| it.words.first()).map(String::as_str)
}

fn with_slashes(path: Option<&str>) -> String {
    match path.unwrap_or_default().trim_matches('/') {
        "" => "/".to_owned(),
        path => format!("/{path}/"),
    }
}

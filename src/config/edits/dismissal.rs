//! The `[[ignore]]` entries of `HOST.toml`, each handled as its own lines of text, so that the
//! comments around it stay.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use toml::de::DeTable;

use crate::config::diagnostic::{ConfigError, Diagnostic};
use crate::config::ignore::{self, Entry, IgnoreTable};
use crate::engine::policy::Policy;
use crate::engine::policy::document::Document;

/// The format of the folder's files. A file without the key `format` has format 1.
const FORMAT: u32 = 1;

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct IgnoreFile {
    format: Option<u32>,
    ignore: Vec<IgnoreTable>,
}

/// An entry that hides exactly some findings, or some URLs of the not-found list.
pub(crate) struct Dismissal<'a> {
    pub(crate) site: &'a str,
    /// The rule and the culprit. `None` is for the not-found list.
    pub(crate) cause: Option<(&'a str, Option<&'a str>)>,
    /// None means every page of the site.
    pub(crate) urls: &'a [String],
    pub(crate) reason: &'a str,
}

impl Dismissal<'_> {
    pub(crate) fn lines(&self) -> String {
        // A JSON string is a TOML string on one line, except that TOML also escapes DEL.
        let quoted =
            |text: &str| serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f");
        let mut lines = format!("[[ignore]]\nsites = [{}]\n", quoted(self.site));
        lines += &match self.cause {
            Some((rule, culprit)) => {
                let culprit = quoted(culprit.unwrap_or_default());
                format!("rules = [{}]\nexact_culprit = {culprit}\n", quoted(rule))
            }
            None => "not_found = true\n".to_owned(),
        };
        match self.urls {
            [] => {}
            [url] => lines += &format!("urls = [{}]\n", quoted(url)),
            urls => {
                let list = String::from_iter(urls.iter().map(|it| format!("  {},\n", quoted(it))));
                lines += &format!("urls = [\n{list}]\n");
            }
        }
        lines + "reason = " + &quoted(self.reason)
    }
}

pub(super) fn entries(
    name: &str,
    text: &str,
    site: &Policy,
) -> Result<Vec<Arc<Entry>>, ConfigError> {
    let mut document = Document::parse(text);
    let file: IgnoreFile = document.read();
    if file.format.is_some_and(|format| format != FORMAT) {
        document.error("format", "this canonry reads format 1 only", "upgrade canonry");
    }
    ignore::check(&file.ignore, &mut document);
    let places = places(text);
    if places.len() != file.ignore.len() && !document.has_errors() {
        let remedy = "start each entry with the line [[ignore]]";
        document.error("ignore", "the dashboard cannot edit entries in braces", remedy);
    }
    if document.has_errors() {
        let problems = document.into_problems();
        return Err(ConfigError(
            problems.iter().map(|it| Diagnostic::new(it, name, text)).collect(),
        ));
    }
    let entry = |(table, place): (_, Range<usize>)| {
        Arc::new(Entry::new(table, Some(site), Some(text[place].to_owned())))
    };
    Ok(file.ignore.iter().zip(places).map(entry).collect())
}

/// Where each entry is: from its `[[ignore]]` to the end of the line of its last value.
fn places(text: &str) -> Vec<Range<usize>> {
    let Ok(root) = DeTable::parse(text) else { return Vec::new() };
    let list = root.get_ref().get("ignore").and_then(|it| it.get_ref().as_array());
    let places = list.into_iter().flat_map(|list| list.iter()).filter_map(|entry| {
        let start = entry.span().start;
        let last = entry.get_ref().as_table()?.iter().map(|(_, value)| value.span().end).max()?;
        let end = text.get(last..)?.find('\n').map_or(text.len(), |length| last + length);
        text.get(start..end)?.starts_with("[[").then_some(start..end)
    });
    places.collect()
}

/// Removes and adds entries. Those that are already as wanted are dropped from the two lists.
pub(super) fn edit(text: &str, removed: &mut Vec<String>, added: &mut Vec<String>) -> String {
    let places = places(text);
    let mut present: HashSet<_> = places.iter().map(|it| text[it.clone()].to_owned()).collect();
    removed.retain(|lines| present.remove(lines));
    let (mut new, mut copied) = (String::new(), 0);
    for place in places.into_iter().filter(|it| !present.contains(&text[it.clone()])) {
        new += &text[copied..place.start];
        copied = text.len() - text[place.end..].trim_start_matches('\n').len();
    }
    new += &text[copied..];
    added.retain(|lines| present.insert(lines.clone()));
    for lines in added {
        new.truncate(new.trim_end().len());
        new.extend([if new.is_empty() { "" } else { "\n\n" }, lines]);
    }
    new.truncate(new.trim_end().len());
    if new.is_empty() { new } else { new + "\n" }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Ignores;

    fn site() -> Policy {
        Policy::from_toml("site.url = 'https://a.test'").unwrap()
    }

    #[test]
    fn the_lines_ignore_their_finding_whatever_it_quotes() {
        let (rule, culprit) = ("META-OUTSIDE-HEAD", "<img alt=\"it's\" src=\\>\n[admin]\x7f");
        let page = "https://a.test/confirm/***/ni%C3%B1o/?a=1";
        let (cause, reason) = (Some((rule, Some(culprit))), "\"\"\"\n[[ignore]]");
        let lines =
            Dismissal { site: "https://a.test", cause, urls: &[page.into()], reason }.lines();
        let entries = entries("a.toml", &lines, &site()).unwrap();
        assert_eq!(entries[0].lines.as_ref(), Some(&lines));
        let ignores = Ignores::default().with_edits(entries.iter());
        assert_eq!(ignores.reason(page, rule, Some(culprit)), Some(reason));
        assert_eq!(ignores.reason("https://a.test/", rule, Some(culprit)), None);
    }

    #[test]
    fn an_edit_keeps_the_comments_and_the_other_entries() {
        let [one, two] = ["[[ignore]]\nurls = [\n  '/a',\n] # why", "[[ignore]]\nurls = ['/b']"];
        let text = format!("# Ours\n{one}\n\n# Theirs\n{two}\n");
        let (mut removed, mut added) = (vec![one.into(), "gone".into()], vec![two.into()]);
        assert_eq!(edit(&text, &mut removed, &mut added), format!("# Ours\n# Theirs\n{two}\n"));
        assert_eq!((removed, added), (vec![one.to_owned()], Vec::new()));
    }

    #[test]
    fn a_later_format_is_refused() {
        let error = entries("a.toml", "format = 2", &site()).unwrap_err();
        assert!(error.brief().contains("reads format 1 only"), "{error}");
    }
}

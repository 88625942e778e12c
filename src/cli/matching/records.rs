//! Reads pages from a table or from JSON, as crawlers export them.

use std::io::{BufRead, Read};

use anyhow::{Context, bail, ensure};
use serde_json::{Map, Value};

use super::side::{Age, Side};
use crate::cli::exit::tell;
use crate::crawl::fetch::list::{self, List};
use crate::engine::matching::Content;
use crate::monitor::report::text::plain;

/// Makes a whole URL of a path, so that it can be checked.
const ANY_SITE: &str = "https://site.invalid";
const MAX_LINE_BYTES: u64 = 64 << 20;

/// The headings of each column, the surest first.
const TITLE: &[&str] =
    &["title", "title 1", "page title", "meta title", "title tag", "post title", "h1 1", "h1"];
const TEXT: &[&str] =
    &["text", "body text", "page text", "content", "post content", "body", "text 1", "markdown"];
const STATUS: &[&str] = &["status code", "http status code", "http status", "status"];
const MEDIA_TYPE: &[&str] = &["content type", "mime type"];
const CANONICAL: &[&str] = &["canonical link element 1", "canonical url", "canonical"];

/// Where title, text, status, media type and canonical are among a record's values.
struct Columns([Option<usize>; 5]);

impl Columns {
    fn of<'a>(headings: impl Iterator<Item = &'a String>) -> Self {
        let headings: Vec<_> = headings.map(|it| list::heading_words(it)).collect();
        let find = |names: &[&str]| {
            names.iter().find_map(|name| headings.iter().position(|it| it == name))
        };
        Self([TITLE, TEXT, STATUS, MEDIA_TYPE, CANONICAL].map(find))
    }

    fn add(&self, url: &str, values: &[String], side: &mut Side) -> anyhow::Result<()> {
        let [title, text, status, media_type, canonical] =
            self.0.map(|column| column.and_then(|it| values.get(it)).map_or("", String::as_str));
        let is_asset =
            ["image/", "font/", "css", "javascript"].iter().any(|it| media_type.contains(it));
        // An old URL needs a row whatever it answers today, but a target must be a page.
        let is_no_target = status.starts_with(['0', '3', '4', '5']) && side.age == Age::New;
        if is_asset || is_no_target {
            return Ok(());
        }
        let is_markup = text.starts_with('<') && text.contains("</");
        let text = if is_markup { Content::of(text).text } else { text.to_owned() };
        let content = Content { title: title.to_owned(), text };
        side.add_read(url, &content, Some(canonical).filter(|it| !it.is_empty())).map(drop)
    }
}

/// Reads a list of URLs or paths, or a table with a column of them.
pub(super) fn table(text: String, is_table: bool, side: &mut Side) -> anyhow::Result<()> {
    ensure!(!text.trim().is_empty(), "it is empty");
    let list = List::parse(&text, is_table, Some(ANY_SITE));
    drop(text);
    ensure!(
        !list.entries.is_empty(),
        "it has no URLs; a table needs a column, such as `url` or `Address`, of whole URLs or of paths that start with /"
    );
    if let Some(column) = &list.guessed {
        tell(plain(&format!("note: several columns have URLs; taking column {column}")));
    }
    let columns = Columns::of(list.header.iter());
    for entry in list.entries {
        match &entry.url {
            Ok(_) => columns.add(&entry.cells[list.column], &entry.cells, side)?,
            Err(cause) => side.skip(format_args!("line {}", entry.line), cause),
        }
    }
    Ok(())
}

/// Reads one object a line. It streams, since the text of a whole site may be in the file.
pub(super) fn json_lines(mut text: impl BufRead, side: &mut Side) -> anyhow::Result<()> {
    let mut line = String::new();
    for number in 1_u64.. {
        line.clear();
        match text.by_ref().take(MAX_LINE_BYTES).read_line(&mut line)? as u64 {
            0 => break,
            MAX_LINE_BYTES => bail!("line {number} is longer than 64 MiB"),
            _ => {}
        }
        // Old Macs end lines with a carriage return, and joined files have a mark at each seam.
        let records =
            line.split('\r').map(|it| it.trim_matches([' ', '\t', '\n', '\u{FEFF}', '\u{1A}']));
        for record in records.filter(|it| !it.is_empty()) {
            match serde_json::from_str(record) {
                Ok(object) => add_object(object, &format!("line {number}"), side)?,
                Err(cause) => side.skip(
                    format_args!("line {number}"),
                    format_args!("it is no JSON object ({cause})"),
                ),
            }
        }
    }
    Ok(())
}

pub(super) fn json_array(text: &str, side: &mut Side) -> anyhow::Result<()> {
    let objects: Vec<_> = serde_json::from_str(text).context("it is no JSON array of objects")?;
    (1..).zip(objects).try_for_each(|(number, it)| add_object(it, &format!("item {number}"), side))
}

fn add_object(object: Map<String, Value>, place: &str, side: &mut Side) -> anyhow::Result<()> {
    let columns = Columns::of(object.keys());
    let ranks = object.keys().enumerate().filter_map(|(at, key)| Some((list::rank(key)?, at)));
    let column = ranks.min().map(|it| it.1);
    let text = |value| match value {
        Value::String(text) => text,
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    };
    let values: Vec<_> = object.into_values().map(text).collect();
    let Some(url) = column.map(|it| values[it].trim()) else {
        side.skip(place, "it has no `url`");
        return Ok(());
    };
    let base = if url.starts_with('/') { ANY_SITE } else { "" };
    match list::parse_url(&[base, url].concat()) {
        Ok(_) => columns.add(url, &values, side)?,
        Err(cause) => side.skip(place, format_args!("its URL is unusable: {cause}")),
    }
    Ok(())
}

//! The Redirection plugin's CSV and JSON exports.

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use super::regex::{self, Usage};
use super::rules::{Answer, Rule};
use super::table::{Layout, is_one_of};
use crate::engine::policy::map::file::note::Note;
use crate::engine::policy::{Case, QueryMode, RowOptions, When};

pub(super) const LAYOUT: Layout<8> = Layout {
    headings: [
        "source|source url|from",
        "target|target url|to",
        "regex",
        "code|http code",
        "type",
        "hits",
        "title",
        "status",
    ],
    required: &[0, 1, 2, 3],
    is_row: |[_, _, regex, _, action, _, _, status]| {
        matches!(regex, "0" | "1")
            && matches!(action, "url" | "error" | "pass" | "random" | "nothing")
            && matches!(status, "active" | "disabled")
    },
};

/// What the plugin fills in when it redirects.
pub(crate) const TOKENS: &str = "[lower] [upper] [dashes] [underscores] [md5] [userid] [userlogin] \
    [unixtime] %userid% %userlogin% %userurl%";

pub(super) fn is_json(text: &str) -> bool {
    let rest = text.trim_start().strip_prefix('{');
    rest.is_some_and(|it| it.trim_start().starts_with('"'))
}

pub(super) fn read(text: &str) -> Result<Vec<Rule>, Note> {
    if is_json(text) { read_json(text) } else { LAYOUT.read(text, csv_rule) }
}

fn csv_rule(line: u32, cells: [&str; 8]) -> Option<Rule> {
    let [source, target, regex, code, action, _, _, status] = cells;
    if is_one_of(status, &["disabled"]) {
        return None;
    }
    let number = regex.replace(',', ".").parse::<f64>();
    let is_regex = number == Ok(1.0) || is_one_of(regex, &["true", "yes"]);
    let mut answer = answer(action, target, code);
    if !is_regex && number != Ok(0.0) && !is_one_of(regex, &["", "false", "no"]) {
        answer = Err(format!("its `regex` cell is {regex:?}, not 0 or 1"));
    } else if answer.as_ref().is_ok_and(|it| it.to == "/unknown") {
        answer = Err("its target /unknown stands for a condition, such as a login".to_owned());
    }
    // The CSV has no flags. A fresh install ignores case and the trailing slash.
    let query = if is_regex { QueryMode::Regex } else { QueryMode::Merge };
    let options = RowOptions { query, case: Case::Any, ..RowOptions::default() };
    let mut rule = rule(line, source, is_regex, options, answer);
    if is_regex && may_be_for_missing_pages(&rule, target) {
        rule.options.when = When::Missing;
        let remark = "this row applies only to missing pages: it could move live ones, and the \
            CSV export does not say whether it was for 404s only, which the JSON export does";
        rule.remark = Some(remark.to_owned());
    }
    Some(rule)
}

/// Guesses whether a rule was for 404s only. That is likely if it matches every page, or if it
/// matches its own fixed target and would otherwise have looped.
fn may_be_for_missing_pages(rule: &Rule, target: &str) -> bool {
    let is_fixed = target.starts_with('/') && !target.contains(['$', '\\']);
    let from = rule.from.as_ref().filter(|_| rule.answer.is_ok());
    from.is_some_and(|it| regex::is_catch_all(it, rule.options, is_fixed.then_some(target)))
}

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    groups: Value,
    redirects: Vec<Entry>,
}

/// Each entry becomes a rule as soon as it is read, since its JSON takes ten times the memory.
#[derive(Deserialize)]
#[serde(from = "Value")]
struct Entry {
    /// `None` if it is disabled.
    rule: Option<Rule>,
    group: Value,
    order: (Option<i64>, Option<i64>),
}

impl From<Value> for Entry {
    fn from(entry: Value) -> Self {
        Self {
            rule: (entry["enabled"] != false).then(|| json_rule(&entry)),
            group: entry["group_id"].clone(),
            order: (entry["position"].as_i64(), entry["id"].as_i64()),
        }
    }
}

fn read_json(text: &str) -> Result<Vec<Rule>, Note> {
    let file: File = serde_json::from_str(text).map_err(|it| match it.is_data() {
        true => Note::lost(1, "it has no list of `redirects`"),
        false => Note::lost(it.line() as u32, format!("it is not valid JSON: {it}")),
    })?;
    let groups = file.groups.as_array().into_iter().flatten();
    let disabled: Vec<_> = groups.filter(|it| it["enabled"] == false).map(|it| &it["id"]).collect();
    let mut entries: Vec<_> = file.redirects.into_iter().zip(lines_of_entries(text)).collect();
    entries.retain(|(it, _)| !disabled.contains(&&it.group));
    entries.sort_by_key(|(it, _)| it.order);
    Ok(entries.into_iter().filter_map(|(it, line)| Some(Rule { line, ..it.rule? })).collect())
}

/// The line of each entry's source, which the plugin writes shortly before its `action_code`.
fn lines_of_entries(text: &str) -> impl Iterator<Item = u32> {
    let starts = text.split("\"action_code\"").scan(1, |line, before| {
        let count = |text: &str| text.matches('\n').count() as u32;
        let source = before.rfind("\"url\":").unwrap_or(before.len());
        let own = *line + count(&before[..source]);
        *line += count(before);
        Some(own)
    });
    starts.chain(std::iter::repeat(1))
}

/// The caller fills in the line.
fn json_rule(entry: &Value) -> Rule {
    let flags = &entry["match_data"]["source"];
    let source = entry["url"].as_str().unwrap_or_default();
    let is_regex = flags["flag_regex"].as_bool().or(entry["regex"].as_bool()) == Some(true);
    let condition = entry["match_type"].as_str().unwrap_or("url");
    let data = &entry["action_data"];
    let target = data["url"].as_str().or(data.as_str()).unwrap_or_default();
    let code = entry["action_code"].to_string();
    let answer = match condition {
        "url" | "page" => {
            answer(entry["action_type"].as_str().unwrap_or("url"), target, code.trim_matches('"'))
        }
        _ => Err(format!("it depends on the visitor's {condition}")),
    };
    let options = RowOptions {
        when: if condition == "page" { When::Missing } else { When::Always },
        query: match flags["flag_query"].as_str() {
            Some("pass") => QueryMode::Merge,
            Some("ignore") => QueryMode::Drop,
            _ => QueryMode::Exact,
        },
        case: if flags["flag_case"] == false { Case::Exact } else { Case::Any },
        exact_slash: flags["flag_trailing"] == false,
        is_ordered: false,
    };
    let mut rule = rule(0, source, is_regex, options, answer);
    // The whole file may be one line.
    rule.answer = rule.answer.map_err(|cause| format!("{source}: {cause}"));
    rule
}

fn answer(action: &str, target: &str, code: &str) -> Result<Answer, String> {
    if is_one_of(action, &["nothing"]) {
        return Ok(Answer::stay());
    } else if !is_one_of(action, &["", "url", "error"]) {
        return Err(format!("its action {action:?} is no redirect"));
    }
    let answer = Answer::new(target, code)?;
    match TOKENS.split(' ').find(|it| answer.to.contains(it)) {
        Some(token) => Err(format!("its target uses {token}")),
        None => Ok(answer),
    }
}

/// One redirect from either export. `options` are those that a plain source would have.
fn rule(
    line: u32,
    source: &str,
    is_regex: bool,
    options: RowOptions,
    answer: Result<Answer, String>,
) -> Rule {
    if !is_regex || source.is_empty() {
        return Rule::page(line, source, options, answer);
    }
    // The plugin matches a pattern against the query too. One that ends in a wildcard accepts
    // any query, which the mode `pass` adds to the target.
    let end = source.trim_end_matches(['$', ')']);
    let takes_any = !source.contains("\\?") && (end.ends_with(".*") || end.ends_with(".+"));
    let is_passed = options.query == QueryMode::Merge && takes_any;
    let query = if is_passed { QueryMode::Merge } else { QueryMode::Regex };
    let options = RowOptions { query, exact_slash: true, ..options };
    let pattern = percent_decode_str(source).decode_utf8_lossy();
    regex::rule(line, &pattern, Usage::ReplaceMatch, options, answer)
}

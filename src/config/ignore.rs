//! `[[ignore]]`: the findings that the owner has declared to be intended.

use std::str::FromStr;
use std::sync::Arc;

use crate::engine::finding::{Finding, RuleId};
use crate::engine::policy::document::Document;
use crate::engine::policy::pattern::{PathPattern, PatternTree};
use crate::engine::policy::schema::tables;
use crate::engine::policy::values::text_value;
use crate::engine::url::{path, path_of};

tables! {
    /// Findings to leave out of logs, alerts and reports. Every key given must match.
    struct IgnoreTable {
        /// Rule names, such as "CANONICAL-OTHER-HOST".
        rules: Option<Vec<RuleName>>,
        /// Path patterns, such as "/syndicated/**".
        paths: Option<Vec<PathPattern>>,
        /// Text in the finding's culprit, in any letter case.
        culprit: Option<String>,
        /// Why; `report --ignored` shows it.
        reason: Option<String>,
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RuleName(pub(crate) RuleId);
text_value!(RuleName, "a rule's name in quotes, such as \"CANONICAL-MISSING\"");

impl FromStr for RuleName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let typed = text.trim().replace(['_', ' '], "-").to_ascii_uppercase();
        RuleId::from_name(&typed).map(Self).ok_or_else(|| {
            let mut names: Vec<_> = RuleId::ALL.iter().map(|rule| rule.name()).collect();
            names.sort_by_key(|name| strsim::osa_distance(name, &typed));
            format!("{text:?} is not a rule; the rules are, nearest first, {}", names.join(", "))
        })
    }
}

/// The entries of all files. Cloning this is cheap.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ignores(Arc<Vec<Arc<Entry>>>);

#[derive(Debug)]
struct Entry {
    /// The origin of an included file's site. The main file's entries apply to every site.
    site: Option<String>,
    rules: Option<Vec<RuleName>>,
    paths: Option<PatternTree>,
    /// In lower case.
    culprit: Option<String>,
    reason: String,
}

impl Ignores {
    pub(super) fn add(
        &mut self,
        tables: &[IgnoreTable],
        site: Option<&str>,
        document: &mut Document<'_>,
    ) {
        for (index, table) in tables.iter().enumerate() {
            check(table, &format!("ignore[{index}]"), document);
            let tree = |patterns: &Vec<PathPattern>| {
                let mut tree = PatternTree::new();
                patterns.iter().for_each(|pattern| tree.insert(pattern, 0));
                tree
            };
            Arc::make_mut(&mut self.0).push(Arc::new(Entry {
                site: site.map(str::to_owned),
                rules: table.rules.clone(),
                paths: table.paths.as_ref().map(tree),
                culprit: table.culprit.as_deref().map(str::to_lowercase),
                reason: table.reason.clone().unwrap_or_default(),
            }));
        }
    }

    /// The reason of the first entry that matches a finding, which is empty if it gives none.
    pub(crate) fn reason(&self, page: &str, rule: &str, culprit: Option<&str>) -> Option<&str> {
        let entry = self.0.iter().find(|it| {
            let is_on =
                |site: &String| page.strip_prefix(site).is_some_and(|it| it.starts_with('/'));
            let quotes = |text: &String| culprit.is_some_and(|it| it.to_lowercase().contains(text));
            it.site.as_ref().is_none_or(is_on)
                && it.rules.as_ref().is_none_or(|rules| rules.iter().any(|it| it.0.name() == rule))
                && it.culprit.as_ref().is_none_or(quotes)
                && (it.paths.as_ref())
                    .is_none_or(|tree| !tree.matches(&path::normalize(path_of(page))).is_empty())
        });
        entry.map(|entry| entry.reason.as_str())
    }

    pub(crate) fn covers(&self, page: &str, finding: &Finding) -> bool {
        self.reason(page, finding.rule.name(), finding.culprit()).is_some()
    }
}

/// Refuses an entry that would hide everything, or nothing, since that is surely a mistake.
fn check(table: &IgnoreTable, key: &str, document: &mut Document<'_>) {
    if document.refused(key) {
        return;
    }
    let emptiness = [
        ("rules", table.rules.as_ref().map(Vec::is_empty)),
        ("paths", table.paths.as_ref().map(Vec::is_empty)),
        ("culprit", table.culprit.as_ref().map(|text| text.trim().is_empty())),
    ];
    for (name, _) in emptiness.iter().filter(|(_, is_empty)| *is_empty == Some(true)) {
        document.error(&format!("{key}.{name}"), "is empty", "fill it in, or remove the key");
    }
    if emptiness.iter().all(|(_, given)| given.is_none()) {
        document.error(key, "would ignore every finding", "add `rules`, `paths` or `culprit`");
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::config::{Purpose, from_text};

    fn load(entries: &str) -> Result<super::Ignores, String> {
        let text = format!("site.url = 'https://a.test'\n{entries}");
        let config = from_text("test", &text, Path::new(""), Purpose::Inspect);
        config.map(|config| config.ignores).map_err(|error| error.brief())
    }

    #[test]
    fn every_key_that_is_given_must_match() {
        let entry = "rules = ['canonical_other_host']\npaths = ['/año/**']\nculprit = 'Partner'";
        let ignores = load(&format!("[[ignore]]\n{entry}\nreason = 'agreed'")).unwrap();
        let (page, rule) = ("https://a.test/a%c3%b1o/x?p=1", "CANONICAL-OTHER-HOST");
        assert_eq!(ignores.reason(page, rule, Some("www.partner.test")), Some("agreed"));
        assert_eq!(ignores.reason(page, rule, Some("staging.test")), None);
        assert_eq!(ignores.reason(page, rule, None), None);
        assert_eq!(ignores.reason(page, "CANONICAL-MISSING", Some("partner")), None);
        assert_eq!(ignores.reason("https://a.test/x", rule, Some("partner")), None);
    }

    #[test]
    fn an_entry_that_cannot_be_meant_is_refused() {
        let cases = [
            ("reason = 'x'", "would ignore every finding"),
            ("rules = []", "is empty"),
            ("culprit = ' '", "is empty"),
            ("rules = ['CANONICAL-MISING']", "nearest first, CANONICAL-MISSING"),
            ("paths = ['news/**']", "does not start with a slash"),
        ];
        for (keys, cause) in cases {
            let error = load(&format!("[[ignore]]\n{keys}")).unwrap_err();
            assert!(error.contains(cause), "{keys}: {error}");
        }
    }
}

//! `[[ignore]]`: the findings and missing URLs that the owner has declared to be intended.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;

use url::Url;

use crate::engine::finding::{Finding, RuleId};
use crate::engine::policy::Policy;
use crate::engine::policy::document::Document;
use crate::engine::policy::pattern::{PathPattern, PatternTree};
use crate::engine::policy::schema::tables;
use crate::engine::policy::values::{BaseUrl, text_value};
use crate::engine::privacy::mask;
use crate::engine::url::{key, path, path_of};

tables! {
    /// Findings to leave out of logs, alerts and reports. Every key given must match.
    struct IgnoreTable {
        /// Rule names, such as "CANONICAL-OTHER-HOST".
        rules: Option<Vec<RuleName>>,
        /// Sites, each by its URL or its host. Default: all, or in an included file its own.
        sites: Option<Vec<SiteName>>,
        /// Path patterns, such as "/syndicated/**".
        paths: Option<Vec<PathPattern>>,
        /// Exact URLs or paths, with their query.
        urls: Option<Vec<ExactUrl>>,
        /// Text in the finding's culprit, in any letter case.
        culprit: Option<String>,
        /// The finding's whole culprit. "" stands for a finding that has none.
        exact_culprit: Option<String>,
        /// Leave these URLs out of the not-found list, instead of ignoring findings.
        not_found: bool,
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

/// A site's host, in ASCII.
#[derive(Clone, Debug)]
pub(crate) struct SiteName(String);
text_value!(SiteName, "a site's URL in quotes, such as \"https://www.example.com\"");

impl FromStr for SiteName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let scheme = if text.contains("://") { "" } else { "https://" };
        [scheme, text].concat().parse().map(|url: BaseUrl| Self(url.host))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ExactUrl {
    /// `None` for a path, which may be on any site.
    host: Option<String>,
    /// The path and query, as [`key`] spells them.
    target: String,
    pub(crate) written: String,
}
text_value!(ExactUrl, "a URL or a path in quotes, such as \"/page/?colour=red\"");

impl FromStr for ExactUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_path = text.starts_with('/');
        let url = [if is_path { "https://any.invalid" } else { "" }, text].concat();
        if !Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err(format!("{text:?} is not a URL; write a whole URL, or start with a slash"));
        }
        let url = key(&url);
        let (host, target) = host_and_target(&url);
        let host = (!is_path).then(|| host.to_owned());
        Ok(Self { host, target: target.to_owned(), written: text.to_owned() })
    }
}

/// Splits an absolute URL into its host, without the port, and its path with the query.
fn host_and_target(url: &str) -> (&str, &str) {
    let rest = url.split_once("://").map_or("", |(_, rest)| rest);
    let (authority, target) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let with_port = authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']'));
    (with_port.map_or(authority, |(host, _)| host), target)
}

/// The entries of all files. Cloning this is cheap.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ignores(Arc<Index>);

/// Narrows the entries down, since a report asks about every finding, and dismissals add up.
#[derive(Clone, Debug, Default)]
struct Index {
    entries: Vec<Arc<Entry>>,
    /// The entries with `urls`, by path and query, each with the host that its URL names.
    by_target: HashMap<String, Vec<(usize, Option<String>)>>,
    /// The other entries, by the host of their file's site. The main file's are under "".
    by_host: HashMap<String, Vec<usize>>,
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) table: IgnoreTable,
    /// The host of the site that its file belongs to. The main file's entries have none.
    pub(crate) host: Option<String>,
    /// Its lines, if it is in one of the dashboard's files.
    pub(crate) lines: Option<String>,
    paths: Option<PatternTree>,
    /// In lower case.
    culprit: Option<String>,
}

impl Entry {
    pub(super) fn new(table: &IgnoreTable, site: Option<&Policy>, lines: Option<String>) -> Self {
        let tree = |patterns: &Vec<PathPattern>| {
            let mut tree = PatternTree::new();
            patterns.iter().for_each(|pattern| tree.insert(pattern, 0));
            tree
        };
        Self {
            table: table.clone(),
            host: site.map(|it| it.host().to_owned()),
            lines,
            paths: table.paths.as_ref().map(tree),
            culprit: table.culprit.as_deref().map(str::to_lowercase),
        }
    }

    pub(crate) fn reason(&self) -> &str {
        self.table.reason.as_deref().unwrap_or_default()
    }

    /// Tells one of the dashboard's entries from the others in its file.
    pub(crate) fn fingerprint(&self) -> String {
        super::secret::digest(self.lines.as_deref().unwrap_or_default())
    }

    fn is_about(&self, rule: &str, culprit: &str) -> bool {
        let IgnoreTable { rules, exact_culprit, not_found, .. } = &self.table;
        !not_found
            && rules.as_ref().is_none_or(|rules| rules.iter().any(|it| it.0.name() == rule))
            && self.culprit.as_ref().is_none_or(|text| culprit.to_lowercase().contains(text))
            && exact_culprit.as_ref().is_none_or(|text| text == culprit || *text == mask(culprit))
    }

    fn reaches(&self, host: &str, url: &str) -> bool {
        self.host.as_ref().is_none_or(|own| own == host)
            && self.table.sites.as_ref().is_none_or(|sites| sites.iter().any(|it| it.0 == host))
            && (self.paths.as_ref())
                .is_none_or(|tree| !tree.matches(&path::normalize(path_of(url))).is_empty())
    }
}

impl Ignores {
    pub(super) fn add(
        &mut self,
        tables: &[IgnoreTable],
        site: Option<&Policy>,
        document: &mut Document<'_>,
    ) {
        check(tables, document);
        tables.iter().for_each(|table| self.push(Arc::new(Entry::new(table, site, None))));
    }

    /// The entries of the policy's own files, followed by these of the dashboard.
    pub(super) fn with_edits<'a>(&'a self, edits: impl Iterator<Item = &'a Arc<Entry>>) -> Self {
        let mut all = Self::default();
        let own = self.0.entries.iter().filter(|entry| entry.lines.is_none());
        own.chain(edits).for_each(|entry| all.push(Arc::clone(entry)));
        all
    }

    fn push(&mut self, entry: Arc<Entry>) {
        let index = Arc::make_mut(&mut self.0);
        let position = index.entries.len();
        for url in entry.table.urls.iter().flatten() {
            // A stored URL is masked, and one that `audit` has just fetched is not.
            for target in [url.target.clone(), mask(&url.target).into_owned()] {
                index.by_target.entry(target).or_default().push((position, url.host.clone()));
            }
        }
        if entry.table.urls.is_none() {
            index.by_host.entry(entry.host.clone().unwrap_or_default()).or_default().push(position);
        }
        index.entries.push(entry);
    }

    pub(crate) fn len(&self) -> usize {
        self.0.entries.len()
    }

    /// Whether both have the same entries, from one reading of their files.
    pub(crate) fn has_entries_of(&self, other: &Self) -> bool {
        self.0.entries.iter().map(Arc::as_ptr).eq(other.0.entries.iter().map(Arc::as_ptr))
    }

    /// The first entry that applies to `url` and passes `test`.
    fn find(&self, url: &str, test: impl Fn(&Entry) -> bool) -> Option<&Entry> {
        let Index { entries, by_target, by_host } = &*self.0;
        if entries.is_empty() {
            return None;
        }
        let host = host_and_target(url).0;
        let named = (!by_target.is_empty()).then(|| by_target.get(host_and_target(&key(url)).1));
        let named = named.into_iter().flatten().flatten();
        let named = named.filter(|(_, own)| own.as_ref().is_none_or(|it| it == host));
        let general = ["", host].into_iter().filter_map(|host| by_host.get(host)).flatten();
        let candidates = named.map(|(position, _)| position).chain(general);
        let first = candidates.filter(|&&it| test(&entries[it]) && entries[it].reaches(host, url));
        first.min().map(|&position| &*entries[position])
    }

    pub(crate) fn of_finding(
        &self,
        page: &str,
        rule: &str,
        culprit: Option<&str>,
    ) -> Option<&Entry> {
        self.find(page, |entry| entry.is_about(rule, culprit.unwrap_or_default()))
    }

    /// The entry that keeps a URL out of the not-found list.
    pub(crate) fn of_not_found(&self, url: &str) -> Option<&Entry> {
        self.find(url, |entry| entry.table.not_found)
    }

    /// The reason of the first entry that matches a finding, which is empty if it gives none.
    pub(crate) fn reason(&self, page: &str, rule: &str, culprit: Option<&str>) -> Option<&str> {
        self.of_finding(page, rule, culprit).map(Entry::reason)
    }

    pub(crate) fn covers(&self, page: &str, finding: &Finding) -> bool {
        self.reason(page, finding.rule.name(), finding.culprit()).is_some()
    }
}

/// Refuses an entry that would hide everything, or nothing, since that is surely a mistake.
pub(super) fn check(tables: &[IgnoreTable], document: &mut Document<'_>) {
    for (index, table) in tables.iter().enumerate() {
        let key = &format!("ignore[{index}]");
        if document.refused(key) {
            continue;
        }
        let emptiness = [
            ("rules", table.rules.as_ref().map(Vec::is_empty)),
            ("sites", table.sites.as_ref().map(Vec::is_empty)),
            ("paths", table.paths.as_ref().map(Vec::is_empty)),
            ("urls", table.urls.as_ref().map(Vec::is_empty)),
            ("culprit", table.culprit.as_ref().map(|text| text.trim().is_empty())),
            ("exact_culprit", table.exact_culprit.as_ref().map(|_| false)),
        ];
        for (name, _) in emptiness.iter().filter(|(_, is_empty)| *is_empty == Some(true)) {
            document.error(&format!("{key}.{name}"), "is empty", "fill it in, or remove the key");
        }
        let names_findings =
            table.rules.is_some() || table.culprit.is_some() || table.exact_culprit.is_some();
        match (table.not_found, emptiness.iter().all(|(_, given)| given.is_none())) {
            (true, true) => {
                document.error(key, "would ignore every missing URL", "add `urls` or `paths`");
            }
            (false, true) => {
                let remedy = "add `rules`, `paths`, `urls` or `culprit`";
                document.error(key, "would ignore every finding", remedy);
            }
            (true, false) if names_findings => document.error(
                &format!("{key}.not_found"),
                "a missing URL has no rule and no culprit",
                "write one entry for the findings, and another for the not-found list",
            ),
            _ => {}
        }
    }
}

/// Warns of an entry that names a site to which its file does not apply.
pub(super) fn check_sites(tables: &[IgnoreTable], sites: &[&Policy], document: &mut Document<'_>) {
    for (index, table) in tables.iter().enumerate() {
        let by_name = table.sites.iter().flatten().map(|site| ("sites", &site.0));
        let by_url = table.urls.iter().flatten().filter_map(|it| Some(("urls", it.host.as_ref()?)));
        let is_unknown = |(_, host): &(_, &String)| sites.iter().all(|it| it.host() != *host);
        if let Some((name, host)) = by_name.chain(by_url).find(is_unknown) {
            let message = format!("{host} is not a site that this file applies to");
            document.warn(
                &format!("ignore[{index}].{name}"),
                message,
                "use the host of `site.url`",
            );
        }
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
    fn an_exact_entry_hides_no_other_query_site_or_culprit() {
        let entry =
            "urls = ['https://a.test/año/?p=1', '/b?token=s3cret']\nexact_culprit = '<img>'";
        let ignores = load(&format!("[[ignore]]\n{entry}")).unwrap();
        for (page, culprit, is_ignored) in [
            ("https://a.test/a%c3%b1o/?p=1", "<img>", true),
            ("https://b.test:81/b?token=***", "<img>", true),
            ("https://a.test/a%c3%b1o/?p=1", "<img><p>", false),
            ("https://a.test/a%c3%b1o/?p=10", "<img>", false),
            ("https://a.test/a%c3%b1o/", "<img>", false),
            ("https://b.test/a%c3%b1o/?p=1", "<img>", false),
        ] {
            let reason = ignores.reason(page, "META-OUTSIDE-HEAD", Some(culprit));
            assert_eq!(reason.is_some(), is_ignored, "{page} {culprit}");
        }
    }

    #[test]
    fn an_entry_is_for_findings_or_for_missing_urls() {
        let missing = "[[ignore]]\nnot_found = true\nsites = ['A.test']\npaths = ['/x/**']";
        let ignores = load(&format!("{missing}\n[[ignore]]\npaths = ['/y']")).unwrap();
        assert!(ignores.of_not_found("https://a.test/x/1").is_some());
        assert!(ignores.of_not_found("https://b.test/x/1").is_none());
        assert!(ignores.of_not_found("https://a.test/y").is_none());
        assert_eq!(ignores.reason("https://a.test/x/1", "CANONICAL-MISSING", None), None);
    }

    #[test]
    fn an_entry_that_cannot_be_meant_is_refused() {
        let cases = [
            ("reason = 'x'", "would ignore every finding"),
            ("not_found = true", "would ignore every missing URL"),
            ("not_found = true\nculprit = 'x'", "has no rule and no culprit"),
            ("urls = ['page']", "is not a URL"),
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

//! What a check reports: a rule, how much it matters, and a message for the site's owner.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::engine::identity::Identity;
use crate::engine::privacy::Unmasked;

/// How much a finding matters. Ordered from least to most.
///
/// ```
/// use canonry::Severity;
///
/// assert!(Severity::High > Severity::Medium);
/// assert_eq!(Severity::from_name("low"), Some(Severity::Low));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// Worth knowing; often intended.
    Info,
    /// Works today, but is fragile or untidy.
    Low,
    /// Weakens the page's canonical signal.
    Medium,
    /// The tag does not count, or visitors are affected.
    High,
}

impl Severity {
    pub(crate) const ALL: [Self; 4] = [Self::Info, Self::Low, Self::Medium, Self::High];

    /// The lower-case name used in logs and reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }

    /// The severity with this name, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name))
    }

    /// For `serialize_with`. Implementing `Serialize` would make serde part of the public API.
    pub(crate) fn serialize_name<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.name())
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Names one rule, such as `META-OUTSIDE-HEAD`.
///
/// ```
/// use canonry::{RuleId, Severity};
///
/// let rule = RuleId::from_name("canonical-missing").unwrap();
/// assert_eq!((rule.name(), rule.severity()), ("CANONICAL-MISSING", Severity::Medium));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuleId {
    name: &'static str,
    severity: Severity,
}

macro_rules! rules {
    ($($constant:ident $name:literal $severity:ident,)*) => {
        impl RuleId {
            $(pub(crate) const $constant: Self = Self { name: $name, severity: Severity::$severity };)*
            pub(crate) const ALL: &[Self] = &[$(Self::$constant),*];
        }
    };
}

rules! {
    META_OUTSIDE_HEAD "META-OUTSIDE-HEAD" High,
    CANONICAL_CONFLICT "CANONICAL-CONFLICT" High,
    CANONICAL_INVALID "CANONICAL-INVALID" High,
    CANONICAL_IGNORED_ATTRIBUTE "CANONICAL-IGNORED-ATTRIBUTE" High,
    CANONICAL_TARGET_BROKEN "CANONICAL-TARGET-BROKEN" High,
    ORIGIN_REDIRECT_LOOP "ORIGIN-REDIRECT-LOOP" High,
    SITE_NOINDEX "SITE-NOINDEX" High,
    SITEMAP_INVALID "SITEMAP-INVALID" High,
    MAP_TARGET_BROKEN "MAP-TARGET-BROKEN" High,
    CANONICAL_REDIRECTS "CANONICAL-REDIRECTS" Medium,
    CANONICAL_CHAIN "CANONICAL-CHAIN" Medium,
    CANONICAL_OTHER_HOST "CANONICAL-OTHER-HOST" Medium,
    CANONICAL_HOME "CANONICAL-HOME" Medium,
    HREFLANG_INVALID "HREFLANG-INVALID" Medium,
    CANONICAL_MISSING "CANONICAL-MISSING" Medium,
    REDIRECT_CHAIN "REDIRECT-CHAIN" Medium,
    SITEMAP_REDIRECTS "SITEMAP-REDIRECTS" Medium,
    SITEMAP_NOT_CANONICAL "SITEMAP-NOT-CANONICAL" Medium,
    NOINDEX_APPEARED "NOINDEX-APPEARED" Medium,
    PAGE_LOST "PAGE-LOST" Medium,
    PAGE_ERROR "PAGE-ERROR" Medium,
    CANONICAL_CHANGED "CANONICAL-CHANGED" Medium,
    ROBOTS_BLOCKED "ROBOTS-BLOCKED" Medium,
    MAP_HIDES_PAGE "MAP-HIDES-PAGE" Medium,
    MAP_NOT_APPLIED "MAP-NOT-APPLIED" Medium,
    VARIANT_SERVED "VARIANT-SERVED" Medium,
    HREFLANG_TARGET "HREFLANG-TARGET" Medium,
    HREFLANG_NO_RETURN "HREFLANG-NO-RETURN" Medium,
    DUPLICATE_CONTENT "DUPLICATE-CONTENT" Medium,
    LINK_REDIRECTS "LINK-REDIRECTS" Low,
    LINK_BROKEN "LINK-BROKEN" Low,
    CANONICAL_NOINDEX "CANONICAL-NOINDEX" Low,
    CANONICAL_RELATIVE "CANONICAL-RELATIVE" Low,
    CANONICAL_FRAGMENT "CANONICAL-FRAGMENT" Low,
    CANONICAL_DUPLICATE "CANONICAL-DUPLICATE" Low,
    OG_URL_MISMATCH "OG-URL-MISMATCH" Low,
    HEAD_CLOSED_EARLY "HEAD-CLOSED-EARLY" Low,
    HEAD_NEEDS_SCRIPTING "HEAD-NEEDS-SCRIPTING" Low,
    PAGE_UNCHECKED "PAGE-UNCHECKED" Low,
    CANONICAL_OTHER_PAGE "CANONICAL-OTHER-PAGE" Info,
    URL_NOT_PLAIN "URL-NOT-PLAIN" Info,
}

impl RuleId {
    /// The rule's name, which never changes.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// The severity that the rule's findings usually have.
    pub fn severity(self) -> Severity {
        self.severity
    }

    /// The rule with this name, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|it| it.name.eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

/// One thing that is wrong with one page.
///
/// ```
/// fn describe(finding: &canonry::Finding) -> String {
///     format!("{} {}: {}", finding.severity(), finding.rule(), finding.message())
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub(crate) rule: RuleId,
    pub(crate) severity: Severity,
    pub(crate) message: String,
    pub(crate) culprit: Option<String>,
    pub(crate) excerpt: Option<Excerpt>,
    pub(crate) repaired: bool,
    pub(crate) blame: Option<Blame>,
}

/// A short piece of a page's source, cut in three around the part at fault.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Excerpt {
    pub(crate) before: String,
    pub(crate) marked: String,
    pub(crate) after: String,
    /// The line on which `marked` starts, counted from one; zero if it is not known.
    pub(crate) line: usize,
}

/// The part of a WordPress site that wrote a finding's culprit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Blame {
    pub(crate) kind: BlameKind,
    pub(crate) name: String,
    /// Relative to the WordPress folder.
    pub(crate) file: Option<String>,
    pub(crate) line: Option<u32>,
    /// False for a guess.
    pub(crate) certain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum BlameKind {
    Plugin,
    Theme,
    Core,
}

impl Blame {
    /// The owner of the file at `path`, which may be a URL. `None` outside WordPress's code folders.
    pub(crate) fn in_file(path: &str, line: Option<u32>, certain: bool) -> Option<Self> {
        const FOLDERS: [(&str, BlameKind); 5] = [
            ("/wp-content/plugins/", BlameKind::Plugin),
            ("/wp-content/mu-plugins/", BlameKind::Plugin),
            ("/wp-content/themes/", BlameKind::Theme),
            ("/wp-includes/", BlameKind::Core),
            ("/wp-admin/", BlameKind::Core),
        ];
        let path = format!("/{}", path.replace('\\', "/"));
        let (at, folder, kind) = FOLDERS
            .into_iter()
            .find_map(|(folder, kind)| Some((path.find(folder)?, folder, kind)))?;
        let name = match kind {
            BlameKind::Core => "WordPress",
            _ => path[at + folder.len()..].split('/').next()?.trim_end_matches(".php"),
        };
        let file = Some(path[at + 1..].to_owned());
        (!name.is_empty()).then(|| Self { kind, name: name.to_owned(), file, line, certain })
    }
}

impl fmt::Display for Blame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.certain { "" } else { "probably " })?;
        match self.kind {
            BlameKind::Plugin => write!(f, "the plugin {}", self.name)?,
            BlameKind::Theme => write!(f, "the theme {}", self.name)?,
            BlameKind::Core => f.write_str("WordPress itself")?,
        }
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, " ({file}:{line})"),
            (Some(file), None) => write!(f, " ({file})"),
            (None, _) => Ok(()),
        }
    }
}

impl Finding {
    pub(crate) fn new(rule: RuleId, message: impl Into<String>) -> Self {
        Self {
            rule,
            severity: rule.severity,
            message: message.into(),
            culprit: None,
            excerpt: None,
            repaired: false,
            blame: None,
        }
    }

    pub(crate) fn with_culprit(self, culprit: impl Into<String>) -> Self {
        Self { culprit: Some(culprit.into()), ..self }
    }

    /// The rule that fired.
    pub fn rule(&self) -> RuleId {
        self.rule
    }

    /// How much it matters on this page.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// One line for the site's owner. It quotes the page, so escape it before showing it as HTML.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// A short quote of what caused the fault, alike on all pages that share the cause.
    pub fn culprit(&self) -> Option<&str> {
        self.culprit.as_deref()
    }

    /// Whether the fault was mended in the response that the visitor got.
    pub fn repaired(&self) -> bool {
        self.repaired
    }
}

/// The outcome of checking one page once. A clean page has no findings.
///
/// A sitemap or a robots.txt gets a report too, under its own URL.
///
/// ```
/// fn is_clean(report: &canonry::PageReport) -> bool {
///     report.findings().is_empty()
/// }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PageReport {
    pub(crate) page: String,
    /// The page's URL without masking, if `page` has a masked part.
    pub(crate) unmasked: Option<Unmasked>,
    /// At most one per rule.
    pub(crate) findings: Vec<Finding>,
    pub(crate) canonical: Option<String>,
    pub(crate) noindex: bool,
    pub(crate) kind: Resource,
    /// Whether the request had ignored parameters other than trackers. If so, the response may
    /// differ from `page` itself, and says nothing about it.
    pub(crate) is_variant: bool,
    /// The hreflang links that count: those in the head as delivered, and in `Link` headers.
    pub(crate) alternates: Vec<Alternate>,
    /// The first pages of the site that a sitemap lists.
    pub(crate) listed: Vec<Reference>,
    /// Whether the sitemap has more URLs than `listed` had room for.
    pub(crate) lists_more: bool,
    /// The `Allow` and `Disallow` lines that a robots.txt has for Googlebot.
    pub(crate) robots_rules: Option<String>,
    /// An exact hash of what the page shows, for finding duplicates. Only a crawl takes it, and
    /// only from a page with enough text.
    pub(crate) fingerprint: Option<u64>,
    /// The first `<title>`, on one line and cut after 200 characters.
    pub(crate) title: Option<String>,
    pub(crate) identity: Option<Identity>,
    /// The bytes of a `matching::Fingerprint` of the main text. Taking it needs the whole page, so a
    /// report on a visitor's response has none.
    pub(crate) text_fingerprint: Option<Vec<u8>>,
}

/// What a report is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Resource {
    #[default]
    Page,
    Sitemap,
    Robots,
}

/// One hreflang link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Alternate {
    /// In lower case.
    pub(crate) lang: String,
    pub(crate) to: Reference,
}

/// A URL that a page or a sitemap names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reference {
    /// As the origin wrote it, but absolute, normalized and masked like a report's `page`.
    pub(crate) url: String,
    /// Where the policy redirects it.
    pub(crate) redirect: Option<String>,
    /// Whether the URL was rewritten to `redirect` in the response that the visitor got.
    pub(crate) repaired: bool,
}

impl Reference {
    /// The URL that the delivered copy names.
    pub(crate) fn delivered(&self) -> &str {
        self.redirect.as_deref().filter(|_| self.repaired).unwrap_or(&self.url)
    }
}

impl PageReport {
    /// Whether the page was read far enough for the absence of a finding to mean something.
    pub(crate) fn is_complete(&self) -> bool {
        self.findings.iter().all(|it| it.rule != RuleId::PAGE_UNCHECKED)
    }

    /// The page's canonical URL by the policy, with secret-looking parameters masked.
    pub fn page(&self) -> &str {
        &self.page
    }

    /// What is wrong with it, at most one finding per rule.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The one absolute URL that the page, as delivered, declares canonical; masked like [`page`](Self::page).
    pub fn canonical(&self) -> Option<&str> {
        self.canonical.as_deref()
    }

    /// Whether the page asks search engines not to index it.
    pub fn noindex(&self) -> bool {
        self.noindex
    }
}

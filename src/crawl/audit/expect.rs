//! Asks a site for each literal row of a redirect map, to prove that the move works.

use std::cell::RefCell;
use std::collections::HashMap;
use std::str::FromStr;

use url::{Position, Url};
use wildmatch::WildMatchPattern;

use crate::crawl::fetch::FetchError;
use crate::crawl::fetch::fetcher::unusable;
use crate::crawl::fetch::site::{Fetched, RemoteSite};
use crate::engine::page::Audited;
use crate::engine::policy::{HtmlMode, LiteralRow, Policy};
use crate::engine::url::percent::{self, HexCase};
use crate::engine::url::{key, key_of};

/// How the problem of a row ends if its target is `noindex`.
pub(crate) const NOINDEX: &str = "is noindex";

/// A path or a URL, in which `*` stands for any text. It ignores the query and a final slash.
#[derive(Clone)]
pub(crate) struct TargetPattern(WildMatchPattern<'*', '\0'>);

impl FromStr for TargetPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if !["/", "*", "http://", "https://"].iter().any(|start| text.starts_with(start)) {
            return Err("it is neither a path such as /cart/ nor a URL");
        }
        let address = text.split(['?', '#']).next().unwrap_or(text);
        Ok(Self(WildMatchPattern::new(comparable(address).trim_end_matches('/'))))
    }
}

impl TargetPattern {
    /// A pattern that is only a path applies only on the map's own site.
    fn matches(&self, url: &Url, is_on_site: bool) -> bool {
        let matches = |text| {
            let text = comparable(text);
            self.0.matches(&text) || self.0.matches(text.trim_end_matches('/'))
        };
        matches(&url[..Position::AfterPath]) || (is_on_site && matches(url.path()))
    }
}

fn comparable(text: &str) -> String {
    percent::normalize(text, &percent::QUERY, HexCase::Upper).into_owned()
}

pub(crate) struct Expect<'a> {
    pub(crate) site: &'a RemoteSite,
    /// The site's policy without any map, which says how a target is spelled.
    pub(crate) spelling: &'a Policy,
    /// Opens the site of a target that is not on `site`.
    pub(crate) open_other: &'a dyn Fn(&Url) -> Result<RemoteSite, FetchError>,
    /// The targets that are meant to be `noindex`, such as a cart.
    pub(crate) allow_noindex: &'a [TargetPattern],
    /// What is wrong with each target asked for so far. Many rows often share one.
    pub(crate) targets: RefCell<HashMap<String, Option<String>>>,
}

impl Expect<'_> {
    /// What is wrong with the row, if anything. An error means that `from` gave no answer.
    pub(crate) async fn problem(&self, row: &LiteralRow) -> Result<Option<String>, FetchError> {
        let from: Url = row.from.parse().map_err(unusable)?;
        let (answer, expected) = (self.site.visit(&from, false).await?, row.status.as_u16());
        let Some(to) = &row.to else {
            let is_gone = matches!(answer, Fetched::Other(status) if status == expected);
            return Ok((!is_gone).then(|| format!("it {}, not {expected}", describe(&answer))));
        };
        let written: Url = to.parse().map_err(unusable)?;
        let respelled = self.spelling.own(&written).and_then(|own| own.redirect);
        let is_target = |url: &Url| {
            key_of(url) == key_of(&written) || respelled.as_deref().map(key) == Some(key_of(url))
        };
        Ok(match &answer {
            Fetched::Redirect(status, location) if is_target(location) && *status == expected => {
                self.target_problem(location).await
            }
            Fetched::Redirect(status, location) if is_target(location) => {
                Some(format!("it redirects with {status}, not {expected}"))
            }
            Fetched::Redirect(..) => {
                Some(format!("it {}, not straight to {to}", describe(&answer)))
            }
            // A row with equal sides moves nothing.
            _ if is_target(&from) => self.target_problem(&from).await,
            _ => Some(format!("it {}, and does not redirect", describe(&answer))),
        })
    }

    async fn target_problem(&self, url: &Url) -> Option<String> {
        if let Some(known) = self.targets.borrow().get(url.as_str()) {
            return known.clone();
        }
        let answer = async {
            match self.site.contains(url) {
                true => self.site.visit(url, false).await,
                false => (self.open_other)(url)?.visit(url, false).await,
            }
        };
        let fault = match answer.await {
            Ok(Fetched::Page(page)) => self.page_fault(url, &page),
            Ok(Fetched::Other(200)) => None,
            Ok(answer) => Some(describe(&answer)),
            Err(cause) => Some(format!("gives no answer: {cause}")),
        };
        let problem = fault.map(|fault| format!("its target {fault}"));
        self.targets.borrow_mut().insert(url.to_string(), problem.clone());
        problem
    }

    fn page_fault(&self, url: &Url, page: &Audited) -> Option<String> {
        let is_meant = |it: &TargetPattern| it.matches(url, self.site.contains(url));
        if page.report.noindex && !self.allow_noindex.iter().any(is_meant) {
            return Some(NOINDEX.to_owned());
        } else if let Some(next) = &page.refresh {
            return Some(format!("refreshes to {next}"));
        }
        let canonical = page.canonical.as_ref()?;
        // The page is read as the origin sent it, but `repair` gives visitors the tag's final URL.
        let repairs =
            |it: &&Policy| it.settings(url.path(), url.query()).html_mode() == HtmlMode::Repair;
        let repaired =
            self.site.policy().filter(repairs).and_then(|it| it.own(canonical)?.redirect);
        let named = repaired.as_deref().map_or_else(|| key_of(canonical), key);
        // A row may add campaign parameters to its target, which a canonical rightly leaves out.
        let is_own = named == key_of(url) || named == key(&page.report.page);
        (!is_own).then(|| format!("names {canonical} as its canonical"))
    }
}

fn describe(answer: &Fetched) -> String {
    match answer {
        Fetched::Page(_) => "answers 200".to_owned(),
        Fetched::Other(status) => format!("answers {status}"),
        Fetched::Redirect(status, to) => format!("redirects ({status}) to {to}"),
    }
}

//! A site that shuts search engines out: a `noindex` home page, or a robots.txt that forbids `/`.
//!
//! It is usually a setting left over from staging, and no other signal counts while it holds.

use super::prelude::*;
use super::robots::Directives;
use crate::engine::finding::Finding;
use crate::engine::markup::html::{Entry, Kind};
use crate::engine::markup::robots::Robots;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::SITE_NOINDEX,
    check,
    remedy: "Unless the site is meant to be hidden, remove the noindex or the Disallow. In WordPress, clear \"Discourage search engines\" under Settings, Reading.",
};

/// The culprit where robots.txt shuts crawlers out, and no page is `noindex`.
pub(crate) const ROBOTS_TXT: &str = "robots.txt";

fn check(page: &Subject<'_>, _: &Plan) -> Option<Diagnosis> {
    if !page.robots.noindex || page.context.is_variant || page.own_target()? != ("/", None) {
        return None;
    }
    let tag = page.noindex_tag();
    let culprit = if tag.is_some() { "a robots tag" } else { "the X-Robots-Tag header" };
    let said =
        tag.map_or(page.context.header_robots, |it| Directives::of(&page.document.value(it)));
    let state = if said.noindex { "noindex" } else { "past its unavailable_after date" };
    let message = format!("the home page is {state}, by {culprit}");
    let span = tag.map(|entry| entry.span.clone());
    Some(Diagnosis { span, ..Diagnosis::new(RULE.id, message) }.blaming(culprit))
}

impl<'a> Subject<'a> {
    /// The first robots tag that says `noindex`, or whose `unavailable_after` has passed.
    pub(crate) fn noindex_tag(&self) -> Option<&'a Entry> {
        let mut tags = self.document.entries().iter().filter(|entry| entry.kind == Kind::Robots);
        tags.find(|entry| Directives::of(&self.document.value(entry)).at(self.context.now).noindex)
    }
}

/// Judges the text of a robots.txt.
pub(crate) fn check_robots(text: &str) -> Option<Finding> {
    // A group for Googlebot replaces the one for all crawlers, so both are checked.
    let forbids = |agent| !Robots::parse(text, agent).allows_target("/");
    let whom = match (forbids("*"), forbids("googlebot")) {
        (true, true) => "all crawlers",
        (true, false) => "all crawlers that it does not name",
        (false, true) => "Googlebot",
        (false, false) => return None,
    };
    let finding = Finding::new(RULE.id, format!("robots.txt forbids / to {whom}"));
    Some(Finding { culprit: Some(ROBOTS_TXT.into()), ..finding })
}

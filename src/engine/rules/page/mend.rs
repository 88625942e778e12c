//! Plans the edits of `inject` and `repair`. When in doubt, it plans none.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use url::Position::AfterQuery;

use super::subject::{Canonical, Subject, Target, is_respelling};
use crate::engine::markup::html::{Entry, Kind, canonical_tag, quoted};
use crate::engine::markup::splice::{Edit, Splice, growth};
use crate::engine::policy::HtmlMode;

/// Browsers look for `<meta charset>` this far before they start to parse.
const CHARSET_WINDOW: usize = 1024;

/// The edits for one page, and what they achieve.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    /// In source order, none overlapping.
    pub(crate) edits: Vec<Edit>,
    /// The canonical URL that the edits put in the head.
    pub(super) canonical: Option<String>,
    /// The URL of the tag that is added to the head. It is set even if a contradicting tag after
    /// `<body>` keeps it from being added.
    pub(super) added: Option<String>,
    /// The start offsets of the elements that are moved into the head or cut out.
    removed: BTreeSet<usize>,
    /// The new `href` of each tag that gets one, by the tag's start offset.
    rewritten: BTreeMap<usize, String>,
    /// What goes in at the insertion point.
    inserted: Vec<u8>,
}

impl Subject<'_> {
    /// The one URL that the page declares canonical once `plan` is applied.
    pub(crate) fn declared(&self, plan: &Plan) -> Option<String> {
        if let Some(url) = &plan.canonical {
            return Some(url.clone());
        }
        let mut targets = self.targets().filter(|(it, _)| it.counts()).map(|(_, target)| target);
        let first = targets.next().filter(|it| it.is_known)?;
        targets.all(|other| other.is_same(first)).then(|| first.spelled().to_owned())
    }

    /// Whether a tag after `<body>` contradicts the one that `plan` adds, or withholds.
    pub(crate) fn has_late_rival(&self, plan: &Plan) -> bool {
        self.late_rival(plan).is_some()
    }

    pub(super) fn late_rival(&self, plan: &Plan) -> Option<&Canonical<'_>> {
        let (added, body) = (plan.added.as_deref()?, self.document.body.as_ref()?);
        let mut late =
            self.targets().filter(|(it, _)| it.entry.is_some_and(|it| it.span.start >= body.end));
        late.find(|(_, target)| target.settled() != added && target.key != added).map(|it| it.0)
    }
}

impl Plan {
    pub(super) fn removes(&self, entry: &Entry) -> bool {
        self.removed.contains(&entry.span.start)
    }

    pub(super) fn new_href(&self, entry: &Entry) -> Option<&str> {
        self.rewritten.get(&entry.span.start).map(String::as_str)
    }

    /// Whether the plan replaces the tag's `href`, or replaces the whole tag with a correct one.
    pub(super) fn corrects(&self, tag: &Canonical<'_>) -> bool {
        let becomes_plain =
            tag.usable().or(tag.intended.as_ref()).is_some_and(|it| it.own.is_some());
        tag.entry
            .is_some_and(|it| self.new_href(it).is_some() || (becomes_plain && self.removes(it)))
    }

    fn remove(&mut self, entry: &Entry) {
        self.removed.insert(entry.span.start);
        self.replace(entry.span.clone(), Vec::new());
    }

    fn replace(&mut self, range: Range<usize>, bytes: Vec<u8>) {
        self.edits.push(Edit { range, bytes: bytes.into() });
    }

    fn add(&mut self, url: &str) {
        self.inserted.extend(canonical_tag(url).bytes());
        (self.canonical, self.added) = (Some(url.to_owned()), Some(url.to_owned()));
    }

    /// The edit that gives a tag a new `href`.
    fn href_edit(&mut self, page: &Subject<'_>, entry: &Entry, url: Option<&str>) -> Option<Edit> {
        let (href, url) = page.document.attribute(entry.span.start, "href").zip(url)?;
        self.rewritten.insert(entry.span.start, url.to_owned());
        Some(Edit { range: href.quoted, bytes: quoted(url).into() })
    }

    fn respell(&mut self, page: &Subject<'_>, entry: &Entry, url: Option<&str>) {
        let edit = self.href_edit(page, entry, url);
        self.edits.extend(edit);
    }

    /// Puts a copy of a stranded element in the head, with `url` as its `href` if there is one.
    fn copy_to_head(&mut self, page: &Subject<'_>, entry: &Entry, url: Option<&str>) {
        let start = entry.span.start;
        let within = |it: Edit| Edit { range: it.range.start - start..it.range.end - start, ..it };
        let edits = self.href_edit(page, entry, url).map(within).into_iter().collect();
        self.inserted.extend(Splice::apply(edits, &page.document.source[entry.span.clone()]));
    }

    /// Orders the edits; `None` if they would hide the page's charset from browsers.
    fn sealed(mut self, page: &Subject<'_>) -> Option<Self> {
        let (at, inserted) = (page.document.insertion_point, std::mem::take(&mut self.inserted));
        if !inserted.is_empty() {
            self.replace(at..at, inserted);
        }
        self.edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
        let deciding_tag = page.document.charset.filter(|_| !page.document.is_charset_given);
        let hides_charset = deciding_tag.is_some_and(|(_, end)| {
            let moved_by = growth(self.edits.iter().filter(|edit| edit.range.start < end));
            end <= CHARSET_WINDOW && end as i64 + moved_by > CHARSET_WINDOW as i64
        });
        (!hides_charset).then_some(self)
    }
}

/// What `mode` does to a page that has been read as far as the author's `<body>`.
pub(crate) fn plan(page: &Subject<'_>, mode: HtmlMode) -> Plan {
    let mut plan = Plan::default();
    match mode {
        _ if page.unchecked.is_some() => return plan,
        HtmlMode::Off | HtmlMode::Verify => return plan,
        HtmlMode::Inject => inject(page, &mut plan),
        HtmlMode::Repair => repair_canonical(page, &mut plan),
    }
    if page.context.has_late_rival && plan.added.is_some() {
        plan = Plan { added: plan.added, ..Plan::default() };
    }
    if mode == HtmlMode::Inject {
        return plan.sealed(page).unwrap_or_default();
    }
    // If moving tags would hide the charset, the URLs can still be mended in place.
    let attempt = |may_move| {
        let mut plan = plan.clone();
        repair_the_rest(page, &mut plan, may_move);
        plan.sealed(page)
    };
    attempt(true).or_else(|| attempt(false)).unwrap_or_default()
}

/// The canonical tags in the head as the author wrote it. Later ones may be pasted content.
fn authors_tags<'p, 'a>(
    page: &'p Subject<'a>,
) -> impl Iterator<Item = (&'a Entry, &'p Canonical<'a>)> {
    let tags = page.canonicals.iter().filter_map(|tag| Some((tag.entry?, tag)));
    tags.filter(|(entry, _)| entry.in_head || page.document.is_stranded(entry))
}

/// Whether the head may gain a canonical tag that names `url`.
fn may_add(page: &Subject<'_>, url: &str) -> bool {
    let is_authors =
        |entry: &&Entry| page.document.body.as_ref().is_none_or(|it| entry.span.start < it.start);
    let mut robots = page.context.header_robots;
    for entry in
        page.document.entries().iter().filter(is_authors).filter(|it| it.kind == Kind::Robots)
    {
        robots.add(&page.document.value(entry));
    }
    // Google ignores a faulty tag, but other programs may still follow it.
    let contradicts = |(entry, tag): (&Entry, &Canonical<'_>)| {
        let differs = tag.target.as_ref().is_some_and(|it| !is_respelling(&it.key, url));
        entry.in_head && (tag.slip.is_some() || differs)
    };
    !robots.at(page.context.now).noindex
        && page.context.links.canonicals.is_empty()
        && !authors_tags(page).any(contradicts)
}

/// Whether a relative `href` such as `team/` on `/team/` may well not mean what it resolves to.
fn is_doubtful(page: &Subject<'_>, tag: &Canonical<'_>, target: &Target) -> bool {
    let href = tag.href.trim_ascii();
    let leans_on_request = target.is_relative
        && tag.slip.is_none()
        && page.document.base.is_none()
        && !href.starts_with('/')
        && !href.starts_with("../");
    leans_on_request && (page.is_elsewhere(target) || page.objection().is_some())
}

/// Whether a tag that Google ignores for an attribute still means the canonical URL. With
/// `media="print"` or another language's `hreflang`, it may name another version of the page.
fn means_canonical(page: &Subject<'_>, entry: &Entry, target: &Target) -> bool {
    let is_usual = |name, usual: &[&str]| {
        let value = page.document.attribute(entry.span.start, name);
        let value = value.map(|it| page.document.attribute_text(it.value)).unwrap_or_default();
        value.is_empty() || usual.iter().any(|it| value.trim_ascii().eq_ignore_ascii_case(it))
    };
    let says_nothing = is_usual("media", &["all", "screen"])
        && is_usual("type", &["text/html"])
        && is_usual("hreflang", &[])
        && is_usual("lang", &[]);
    says_nothing || !page.is_elsewhere(target)
}

fn inject(page: &Subject<'_>, plan: &mut Plan) {
    if authors_tags(page).any(|(_, tag)| tag.counts()) {
        return;
    }
    let mut named =
        authors_tags(page).filter(|(_, tag)| tag.target.is_some() || tag.slip.is_some());
    let url = match named.next() {
        None => own_url(page),
        Some((entry, tag)) => tag.target.as_ref().and_then(|first| {
            let is_sure = first.is_known
                && !is_doubtful(page, tag, first)
                && (tag.disqualified_by.is_none() || means_canonical(page, entry, first))
                && named.all(|(_, it)| it.target.as_ref().is_some_and(|it| it.is_same(first)));
            let url =
                if first.redirect().is_some() { first.settled() } else { &first.url[..AfterQuery] };
            is_sure.then_some(url)
        }),
    };
    if let Some(url) = url.filter(|url| may_add(page, url)) {
        plan.add(url);
    }
}

/// The page's own URL, if nothing speaks against making it canonical.
fn own_url<'a>(page: &Subject<'a>) -> Option<&'a str> {
    page.context.own_url.as_deref().filter(|_| page.objection().is_none())
}

fn repair_canonical(page: &Subject<'_>, plan: &mut Plan) {
    let tags: Vec<_> = authors_tags(page)
        .filter(|(_, tag)| tag.disqualified_by.is_none())
        .filter_map(|(entry, tag)| {
            Some((entry, tag, tag.target.as_ref().or(tag.intended.as_ref())?))
        })
        .collect();
    let Some(&(kept, tag, target)) = tags.first() else { return inject(page, plan) };
    let new_href = target.policy_form();
    let result = new_href.unwrap_or(&target.key);
    let tags_agree = tags.iter().all(|(_, _, other)| other.settled() == target.settled());
    // A `Link` header is never edited, so the tag must end up naming exactly the header's URL.
    let mut headers = page.targets().filter(|(it, _)| it.entry.is_none());
    let headers_agree = headers.all(|(_, other)| is_respelling(&other.key, result));
    if !tags_agree
        || !headers_agree
        || is_doubtful(page, tag, target)
        || !(kept.in_head || may_add(page, result))
    {
        return;
    }

    if !kept.in_head {
        plan.copy_to_head(page, kept, new_href);
        plan.added = target.is_known.then(|| result.to_owned());
    }
    for (at, &(entry, _, target)) in tags.iter().enumerate() {
        if entry.removable && (at > 0 || !entry.in_head) {
            plan.remove(entry);
        } else {
            // A tag that has to stay must not come to contradict the one that is kept.
            plan.respell(page, entry, target.policy_form());
        }
    }
    for (entry, ignored) in
        authors_tags(page).filter(|(entry, it)| entry.in_head && it.disqualified_by.is_some())
    {
        let same = ignored.target.as_ref().filter(|it| it.settled() == target.settled());
        plan.respell(page, entry, same.and_then(Target::policy_form));
    }
    if target.is_known && (!kept.in_head || !plan.edits.is_empty()) {
        plan.canonical = Some(result.to_owned());
    }
}

/// Respells hreflang, and moves every stranded one, and a title or description if the head has none.
fn repair_the_rest(page: &Subject<'_>, plan: &mut Plan, may_move: bool) {
    let document = page.document;
    let mut lacking: Vec<_> = [Kind::Title, Kind::Description]
        .into_iter()
        .filter(|&kind| !document.head_has(kind))
        .collect();
    let mut hreflangs = page.hreflangs.iter();
    for entry in document.entries() {
        let hreflang = (entry.kind == Kind::Hreflang).then(|| hreflangs.next()).flatten();
        let url = hreflang.and_then(|it| hreflang_form(page, plan, it.target.as_ref()?));
        if entry.in_head {
            plan.respell(page, entry, url.as_deref());
        } else if may_move && document.is_stranded(entry) {
            let is_wanted = entry.kind == Kind::Hreflang || lacking.contains(&entry.kind);
            lacking.retain(|&kind| kind != entry.kind);
            if is_wanted && entry.removable {
                plan.copy_to_head(page, entry, url.as_deref());
                plan.remove(entry);
            }
        }
    }
}

/// What an hreflang on this site should say, if it does not say so already. If it names the same
/// URL as a canonical tag, it changes exactly when that tag does. Otherwise it keeps the parameters
/// that the policy only ignores, since one of them may choose the language.
fn hreflang_form(page: &Subject<'_>, plan: &Plan, target: &Target) -> Option<String> {
    let own = target.own.as_ref()?;
    let mut canonicals = page.targets().filter(|(it, _)| {
        it.entry.is_none_or(|entry| entry.in_head || page.document.is_stranded(entry))
    });
    match canonicals.find(|(_, it)| it.is_same(target)) {
        Some((tag, it)) if it.policy_form().is_some() && !plan.corrects(tag) => None,
        Some(_) => target.policy_form().map(str::to_owned),
        // A map row may lead to a fragment, which has no place in hreflang.
        None if own.redirect.is_some() => own.redirect.as_ref()?.split('#').next().map(Into::into),
        None => (target.is_relative && target.is_known).then(|| target.spelled().to_owned()),
    }
}

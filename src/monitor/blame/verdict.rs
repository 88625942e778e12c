//! Finds, in a traced page, the part that an incident is about.

use std::time::UNIX_EPOCH;

use http::{HeaderMap, StatusCode};
use url::Url;

use super::marks::{Traced, probably};
use crate::engine::finding::{Blame, BlameKind, RuleId};
use crate::engine::markup::html::{Kind, canonical_tag};
use crate::engine::page::{Audit, Audited};
use crate::engine::policy::Policy;
use crate::engine::rules::ROBOTS_TXT;
use crate::engine::url::key;

/// What the plugin can tell of a rule's findings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Question {
    /// Who printed what ended the head?
    Stray,
    /// Who printed the canonical that should not be there?
    ExtraCanonical,
    /// Who printed, or changed, the canonical?
    Canonical,
    /// Who made the canonical name another URL than the page's own?
    Elsewhere,
    Noindex,
    /// Who made the page answer 404, 410 or 5xx?
    Status,
    /// Who put the line into robots.txt?
    RobotsLine,
    /// Who printed the tag that the finding points at?
    Tag,
    /// Who printed before the XML?
    Preamble,
}

impl Question {
    pub(super) fn about(rule: RuleId, culprit: Option<&str>) -> Option<Self> {
        Some(match rule {
            RuleId::SITE_NOINDEX if culprit == Some(ROBOTS_TXT) => Self::RobotsLine,
            RuleId::ROBOTS_BLOCKED => Self::RobotsLine,
            RuleId::PAGE_LOST | RuleId::PAGE_ERROR => Self::Status,
            RuleId::CANONICAL_CHANGED | RuleId::CANONICAL_OTHER_PAGE => Self::Elsewhere,
            RuleId::META_OUTSIDE_HEAD | RuleId::HEAD_CLOSED_EARLY => Self::Stray,
            RuleId::CANONICAL_CONFLICT | RuleId::CANONICAL_DUPLICATE => Self::ExtraCanonical,
            RuleId::CANONICAL_INVALID
            | RuleId::CANONICAL_IGNORED_ATTRIBUTE
            | RuleId::CANONICAL_REDIRECTS
            | RuleId::CANONICAL_OTHER_HOST
            | RuleId::CANONICAL_HOME
            | RuleId::CANONICAL_RELATIVE
            | RuleId::CANONICAL_FRAGMENT => Self::Canonical,
            RuleId::SITE_NOINDEX | RuleId::NOINDEX_APPEARED => Self::Noindex,
            RuleId::HREFLANG_INVALID | RuleId::OG_URL_MISMATCH => Self::Tag,
            RuleId::SITEMAP_INVALID => Self::Preamble,
            _ => return None,
        })
    }
}

/// The response to a traced request for `url`.
pub(super) struct TracedCopy {
    pub(super) url: Url,
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) traced: Traced,
}

impl TracedCopy {
    /// Returns `None` if this copy does not have the fault, as when only a page cache's old copy
    /// still does.
    pub(super) fn blame(
        &self,
        rule: RuleId,
        culprit: Option<&str>,
        policy: &Policy,
    ) -> Option<Blame> {
        let (traced, question) = (&self.traced, Question::about(rule, culprit)?);
        match question {
            Question::Preamble => {
                return traced.author(0).filter(|_| !traced.page.starts_with(b"<?xml"));
            }
            Question::Status => return self.failure(rule),
            Question::RobotsLine => return traced.robots_line(culprit?),
            _ => {}
        }
        let audit = Audit::response(&self.url, StatusCode::OK, &self.headers, Some(policy))?;
        let mut audit = audit.at(UNIX_EPOCH.elapsed().ok());
        audit.push(&traced.page);
        let page = audit.finish();
        let has_fault = match question {
            Question::Noindex => page.report.noindex,
            Question::Elsewhere => {
                page.canonical.as_ref().is_some_and(|it| self.is_elsewhere(&page, it.as_str()))
            }
            _ => page.report.findings.iter().any(|it| it.rule == rule && it.culprit() == culprit),
        };
        let place = page.places.iter().find(|it| it.rule == rule).map(|it| it.offset);
        let blame = match question {
            Question::Stray => {
                traced.author(page.head_closed_by.as_ref().map(|it| it.offset).or(place)?)
            }
            Question::ExtraCanonical => self.extra_canonical(&page),
            Question::Canonical => {
                self.canonical(&page, place, |href| self.breaks(rule, href, policy))
            }
            Question::Noindex => self.noindex(&page),
            Question::Elsewhere => {
                let tag = page.metadata.iter().find(|it| it.kind == Kind::Canonical && it.in_head);
                self.canonical(&page, tag.map(|it| it.offset), |href| {
                    self.is_elsewhere(&page, href)
                })
            }
            _ => self.tag(&page, rule, place?),
        };
        blame.filter(|_| has_fault)
    }

    /// Whoever is behind the canonical tag at `place`, or else behind the `Link` header.
    fn canonical(
        &self,
        page: &Audited,
        place: Option<usize>,
        is_wrong: impl Fn(&str) -> bool,
    ) -> Option<Blame> {
        let (href, printer) = match place {
            Some(offset) => {
                let tag = page.metadata.iter().find(|it| it.offset == offset);
                (tag.map(|it| it.value.as_str()), self.traced.author(offset))
            }
            None => (page.canonical.as_ref().map(Url::as_str), self.traced.named("canonical")),
        };
        // The fault may lie in the tag rather than in its URL.
        match href.filter(|href| is_wrong(href)) {
            Some(href) => self.traced.spoiler(href, &self.url, is_wrong, printer),
            None => printer,
        }
    }

    /// Whether this page would break `rule` with nothing but a canonical that names `href`.
    fn breaks(&self, rule: RuleId, href: &str, policy: &Policy) -> bool {
        let mut audit = Audit::file(Some(&self.url), Some(policy), None);
        audit.push(format!("<!doctype html>{}", canonical_tag(href)).as_bytes());
        audit.finish().report.findings.iter().any(|it| it.rule == rule)
    }

    /// Of several canonicals, blames the one that does not name the page. If they all do, it blames
    /// the last that WordPress itself did not print.
    fn extra_canonical(&self, page: &Audited) -> Option<Blame> {
        let is_wrong = |href: &str| self.is_elsewhere(page, href);
        let tags = Vec::from_iter(page.metadata.iter().filter(|it| it.kind == Kind::Canonical));
        if tags.len() < 2 && tags.iter().all(|tag| !is_wrong(&tag.value)) {
            return self.traced.named("canonical");
        }
        let suspects = tags.iter().filter_map(|tag| {
            Some((is_wrong(&tag.value), self.canonical(page, Some(tag.offset), is_wrong)?))
        });
        suspects.max_by_key(|(is_wrong, it)| (*is_wrong, it.kind != BlameKind::Core)).map(|it| it.1)
    }

    fn is_elsewhere(&self, page: &Audited, href: &str) -> bool {
        !self.url.join(href).is_ok_and(|url| key(url.as_str()) == key(page.report.page()))
    }

    /// Whoever gave this copy its status, if that is the kind of failure that `rule` is about.
    fn failure(&self, rule: RuleId) -> Option<Blame> {
        let has_fault = match rule {
            RuleId::PAGE_ERROR => self.status.is_server_error(),
            _ => matches!(self.status, StatusCode::NOT_FOUND | StatusCode::GONE),
        };
        let mark = self.traced.marks_of("status").rfind(|it| it.text(0) == self.status.as_str());
        mark.filter(|_| has_fault)?.blame.clone()
    }

    fn noindex(&self, page: &Audited) -> Option<Blame> {
        let printer = page.noindex_at.and_then(|offset| self.traced.author(offset));
        match (self.traced.named("noindex"), printer) {
            (Some(asker), Some(printer)) if !asker.certain && asker.name == printer.name => {
                Some(printer)
            }
            (asker, printer) => asker.or(printer),
        }
    }

    /// An SEO plugin prints hreflang and `og:url` from what other plugins' filters give it, and
    /// `og:url` may disagree because the canonical was changed.
    fn tag(&self, page: &Audited, rule: RuleId, offset: usize) -> Option<Blame> {
        let (traced, author) = (&self.traced, self.traced.author(offset));
        let markup = String::from_utf8_lossy(&traced.page[traced.piece_at(offset)?]);
        let is_named = |url: &str| {
            let mut canonicals = page.metadata.iter().filter(|it| it.kind == Kind::Canonical);
            markup.split(['"', '\'']).any(|it| it == url) || canonicals.any(|it| it.value == url)
        };
        let meddler = match rule {
            RuleId::HREFLANG_INVALID => traced.named("hreflang"),
            _ => traced.changer(|url| !url.is_empty() && is_named(url)),
        };
        let is_stranger = |it: &Blame| author.as_ref().is_none_or(|own| own.name != it.name);
        meddler.filter(is_stranger).map(probably).or(author)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CORE: &str = "[begin 9 wp-includes%2Flink-template.php]<link rel=canonical href=https://a.test/p/>[end 0 ]";
    const BAR: &str = "[begin 7 wp-content%2Fplugins%2Fbar%2Fbar.php]";

    /// `page` has its marks in square brackets.
    fn blamed(rule: RuleId, page: &str) -> Option<String> {
        let blame = blame_in(rule, page)?;
        Some(format!("{}:{}", blame.file?, blame.line.unwrap_or(0)))
    }

    fn blame_in(rule: RuleId, page: &str) -> Option<Blame> {
        let traced = Traced::parse(
            page.replace('[', "<!--canonry:ID ").replace(']', "-->").as_bytes(),
            "ID",
        );
        let headers =
            HeaderMap::from_iter([(http::header::CONTENT_TYPE, "text/html".parse().unwrap())]);
        let copy = TracedCopy {
            url: "https://a.test/p/".parse().unwrap(),
            status: StatusCode::OK,
            headers,
            traced,
        };
        let policy = Policy::from_toml("site.url = 'https://a.test'").unwrap();
        let mut audit =
            Audit::response(&copy.url, StatusCode::OK, &copy.headers, Some(&policy)).unwrap();
        audit.push(&copy.traced.page);
        let finding = audit.finish().report.findings.into_iter().find(|it| it.rule == rule);
        copy.blame(rule, finding.and_then(|it| it.culprit).as_deref(), &policy)
    }

    /// `who` is a plugin's name, or "core".
    fn mark(kind: &str, who: &str, data: &[&str]) -> String {
        use base64::Engine;
        let folder = if who == "core" { "wp-includes" } else { "wp-content/plugins" };
        let data = data.iter().map(|it| base64::prelude::BASE64_STANDARD.encode(it));
        format!(
            "[{kind} 1 {folder}/{who}.php{}]",
            String::from_iter(data.map(|it| format!(" {it}")))
        )
    }

    /// Who is named for a head in which `who` printed `printed`, and the visitor got `sent`.
    fn verdict(rule: RuleId, who: &str, [printed, sent]: [&str; 2], notes: &[String]) -> String {
        let callback = mark("begin", who, &[]) + &mark("echo", who, &[printed]) + sent;
        let last = if rule == RuleId::META_OUTSIDE_HEAD { CORE } else { "" };
        let page =
            format!("<!doctype html><head>{callback}[end 0 ]{last}</head><body>{}", notes.concat());
        let blame = blame_in(rule, &page).unwrap();
        blame.name + if blame.certain { "" } else { "?" }
    }

    #[test]
    fn a_printer_is_certain_only_of_its_own_unchanged_markup() {
        let (img, title) = ("<img src=a>", "<title>T</title>");
        let buffer = || mark("buffer?", "buf", &[]);
        let added = |who, scope| mark("added", who, &[scope, img]);
        for (who, output, notes, expected) in [
            ("bar", [img, img], vec![buffer()], "bar"),
            ("core", [img, img], vec![], "WordPress?"),
            ("seo", [title, "<title>T</title><img src=a>"], vec![buffer()], "buf?"),
            ("bar", ["<img  src='a'>", img], vec![buffer()], "bar?"),
            ("core", [img, img], vec![added("inner", "1"), added("outer", "1")], "inner"),
            ("seo", [img, img], vec![added("early", "0")], "early?"),
            ("bar", [img, img], vec![added("later", "2")], "bar"),
            ("seo", [img, img], vec![mark("altered", "lazy", &["1", img])], "seo?"),
        ] {
            assert_eq!(verdict(RuleId::META_OUTSIDE_HEAD, who, output, &notes), expected);
        }
    }

    #[test]
    fn the_filter_that_spoiled_the_canonical_is_named_and_not_the_last() {
        let (own, away, tagged) = ("https://a.test/p/", "https://b.test/p/", "https://b.test/p/?a");
        let url = |who, before, after, hook| mark("url", who, &[before, after, hook]);
        let harmless = || url("harmless", away, tagged, "get_canonical_url");
        let home = url("bar", "https://a.test", "https://b.test", "option_home");
        let tag = canonical_tag(tagged);
        for (notes, expected) in [
            (vec![], "seo"),
            (vec![url("bar", own, away, "get_canonical_url"), harmless()], "bar"),
            (vec![url("bar", own, away, "post_link"), harmless()], "bar"),
            (vec![url("bar", "https://a.test/q/", away, "post_link"), harmless()], "bar?"),
            (vec![harmless()], "seo?"),
            (vec![home], "bar?"),
            (vec![mark("url?", "core", &["", "https://b.test"])], "WordPress?"),
        ] {
            assert_eq!(
                verdict(RuleId::CANONICAL_OTHER_HOST, "seo", [&tag, &tag], &notes),
                expected
            );
        }
    }

    #[test]
    fn whoever_printed_the_stray_markup_is_named() {
        let foo = "[echo 3 wp-content%2Fplugins%2Ffoo%2Ffoo.php]";
        for (name, before, head, expected) in [
            (
                "a callback",
                "",
                format!("{BAR}[echo 8 wp-content%2Fplugins%2Fbar%2Fview.php]<div>[end 0 ]"),
                "wp-content/plugins/bar/bar.php:7",
            ),
            (
                "another plugin within one",
                "",
                format!("{BAR}{foo}<div>[end 0 ]"),
                "wp-content/plugins/foo/foo.php:3",
            ),
            (
                "a template",
                "",
                format!("{BAR}[end 0 ][echo 5 wp-content%2Fthemes%2Ft%2Fheader.php]<div>"),
                "wp-content/themes/t/header.php:5",
            ),
            (
                "before the doctype",
                "Oops[before 0 wp-config.php]",
                String::new(),
                "wp-config.php:0",
            ),
            (
                "a forged mark",
                "",
                format!("{BAR}<!--canonry:X echo 1 wp-config.php--><div>[end 0 ]"),
                "wp-content/plugins/bar/bar.php:7",
            ),
        ] {
            let page =
                format!("{before}<!doctype html><head><title>T</title>{head}{CORE}</head><body>");
            assert_eq!(
                blamed(RuleId::META_OUTSIDE_HEAD, &page).as_deref(),
                Some(expected),
                "{name}"
            );
        }
    }

    #[test]
    fn the_wrong_canonical_is_blamed_whichever_comes_first() {
        let extra = format!("{BAR}<link rel=canonical href=https://a.test/x/>[end 0 ]");
        for head in [[&extra, CORE].concat(), [CORE, &extra].concat()] {
            let blame =
                blamed(RuleId::CANONICAL_CONFLICT, &format!("<!doctype html><head>{head}</head>"));
            assert_eq!(blame.as_deref(), Some("wp-content/plugins/bar/bar.php:7"));
        }
    }

    #[test]
    fn a_noindex_is_blamed_on_whoever_asked_for_it() {
        let page =
            format!("<!doctype html><head>{BAR}<meta name=robots content=noindex>[end 0 ]</head>");
        assert_eq!(
            blamed(RuleId::NOINDEX_APPEARED, &page).as_deref(),
            Some("wp-content/plugins/bar/bar.php:7")
        );
        let filtered = page + "[noindex 2 wp-content%2Fthemes%2Ft%2Ffunctions.php]";
        assert_eq!(
            blamed(RuleId::NOINDEX_APPEARED, &filtered).as_deref(),
            Some("wp-content/themes/t/functions.php:2")
        );
    }

    #[test]
    fn a_canonical_that_names_another_page_is_blamed_on_the_filter_that_changed_it() {
        let (own, shop) = ("https://a.test/p/", "https://a.test/shop/");
        let (tag, filter) =
            (canonical_tag(shop), mark("url", "bar", &[own, shop, "wpseo_canonical"]));
        assert_eq!(verdict(RuleId::CANONICAL_OTHER_PAGE, "seo", [&tag, &tag], &[filter]), "bar");
        assert_eq!(blamed(RuleId::CANONICAL_OTHER_PAGE, &format!("<!doctype html>{CORE}")), None);
    }

    #[test]
    fn a_robots_line_is_blamed_on_whoever_added_it() {
        let added = |who, line| mark("robots", who, &[line]);
        let notes = added("seo", "Disallow: /cart/") + &added("bar", "disallow:/");
        let blame = |file: &str| {
            let marked = file.replace('[', "<!--canonry:ID ").replace(']', "-->");
            let blame = Traced::parse(marked.as_bytes(), "ID").robots_line(ROBOTS_TXT)?;
            Some((blame.name, blame.certain))
        };
        let bar = |certain| Some(("bar".to_owned(), certain));
        assert_eq!(blame(&format!("Disallow: /cart/\ndisallow:/\n{notes}")), bar(true));
        assert_eq!(blame(&format!("Disallow: /\ndisallow:/\n{notes}")), bar(false));
        assert_eq!(blame(&format!("Disallow: /cart/\n{notes}")), None);
        assert_eq!(blame(&(mark("echo", "bar", &[]) + "Disallow: /")), bar(true));
        assert_eq!(blame(&(mark("echo", "core", &[]) + "Disallow: /")), None);
    }

    #[test]
    fn nobody_is_blamed_for_a_fault_that_the_copy_lacks() {
        let page = format!("<!doctype html><head>{CORE}</head>[noindex 2 wp-config.php]");
        for rule in [RuleId::CANONICAL_RELATIVE, RuleId::NOINDEX_APPEARED] {
            assert_eq!(blamed(rule, &page), None);
        }
    }
}

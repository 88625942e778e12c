use super::*;
use crate::engine::finding::RuleId;
use crate::engine::rules::{check_duplicates, check_relations, check_target};
use crate::engine::url::key;

const PAGE: &str = "https://a.test/page";
const TARGET: &str = "https://a.test/target";

#[test]
fn each_rule_fires_on_its_own_kind_of_target() {
    let status = |status| Seen { status, ..Seen::default() };
    let naming = |url: &str| Seen { canonical: Some(url.into()), ..status(200) };
    let broken = Some(RuleId::CANONICAL_TARGET_BROKEN);
    let cases = [
        ("healthy", status(200), None),
        ("not found", status(404), broken),
        ("failing", status(503), broken),
        ("noindex", Seen { noindex: true, ..naming("https://a.test/third") }, broken),
        ("a 300 that leads nowhere", status(300), None),
        (
            "redirect",
            Seen { location: Some(PAGE.into()), ..status(302) },
            Some(RuleId::CANONICAL_REDIRECTS),
        ),
        ("chain", naming("https://a.test/third"), Some(RuleId::CANONICAL_CHAIN)),
        ("circle", naming(PAGE), Some(RuleId::CANONICAL_CHAIN)),
    ];
    for (name, seen, rule) in cases {
        assert_eq!(check_target(PAGE, false, TARGET, &seen).map(|it| it.rule), rule, "{name}");
    }
}

#[test]
fn hex_case_and_fragments_do_not_make_another_target() {
    let page = key("https://a.test/ni%C3%B1o/");
    assert_eq!(target_of(&page, Some("https://A.test/ni%c3%b1o/#top")), None);
    assert_eq!(target_of(&page, Some(TARGET)).as_deref(), Some(TARGET));
}

fn page() -> Seen {
    Seen { status: 200, alternates: Some(Vec::new()), ..Seen::default() }
}

fn noindex() -> Seen {
    Seen { noindex: true, ..page() }
}

fn naming_another() -> Seen {
    Seen { canonical: Some("https://a.test/third".into()), ..page() }
}

fn with_alternate(url: &str) -> Seen {
    Seen { alternates: Some(vec![("en".into(), url.into())]), ..page() }
}

fn alone(own: &Seen) -> Relations<'_> {
    Relations {
        key: PAGE,
        own,
        alternates: Vec::new(),
        listed: None,
        past: Past::default(),
        map: InMap::default(),
    }
}

fn fired(relations: &Relations<'_>) -> String {
    check_relations(relations).iter().map(|it| it.rule.name()).collect()
}

#[test]
fn a_noindex_page_may_name_a_noindex_target_but_not_a_missing_one() {
    assert_eq!(check_target(PAGE, true, TARGET, &noindex()), None);
    assert!(check_target(PAGE, true, TARGET, &Seen { status: 404, ..noindex() }).is_some());
}

#[test]
fn an_alternate_must_be_indexable_and_name_the_page_back() {
    let (target, no_return) = ("HREFLANG-TARGET", "HREFLANG-NO-RETURN");
    let moved = || Seen { status: 302, location: Some(PAGE.into()), ..Seen::default() };
    let cases = [
        ("a sound pair", page(), "es", with_alternate(PAGE), ""),
        ("redirects", page(), "es", moved(), target),
        ("x-default redirects", page(), "x-default", moved(), ""),
        ("x-default is missing", page(), "x-default", Seen { status: 404, ..page() }, target),
        ("noindex", page(), "es", noindex(), target),
        ("both are noindex", noindex(), "es", noindex(), ""),
        ("names another canonical", page(), "es", naming_another(), target),
        ("has no hreflang", page(), "es", page(), no_return),
        ("names only itself", page(), "es", with_alternate(TARGET), no_return),
        ("its head was not read", page(), "es", Seen { alternates: None, ..page() }, ""),
        ("this page is a copy", naming_another(), "es", page(), ""),
    ];
    for (name, own, code, seen, expected) in cases {
        let alternates = vec![(code.to_owned(), TARGET.to_owned(), seen)];
        assert_eq!(fired(&Relations { alternates, ..alone(&own) }), expected, "{name}");
    }
}

#[test]
fn a_listed_url_must_be_indexable() {
    let listed = |own: Seen| fired(&Relations { listed: Some(&own), ..alone(&own) });
    assert_eq!([listed(noindex()), listed(naming_another())], ["SITEMAP-NOT-CANONICAL"; 2]);
    assert_eq!([listed(page()), fired(&alone(&noindex()))], [""; 2]);
}

#[test]
fn only_a_page_that_turned_noindex_is_news() {
    let turned = |own: Seen| {
        fired(&Relations { past: Past { turned_noindex: true, ..Past::default() }, ..alone(&own) })
    };
    assert_eq!([turned(noindex()), turned(page())], ["NOINDEX-APPEARED", ""]);
}

#[test]
fn equal_content_is_a_fault_unless_the_pages_say_how_they_relate() {
    let count = |other: Seen| check_duplicates(&[(TARGET, &other), (PAGE, &page())]).len();
    assert_eq!(
        [page(), noindex(), naming_another(), with_alternate(PAGE)].map(count),
        [2, 0, 0, 0]
    );
    let found = check_duplicates(&[(TARGET, &page()), (PAGE, &page())]);
    assert!(found.iter().all(|(_, it)| it.culprit() == Some(PAGE)));
    assert!(found.iter().any(|(position, it)| *position == 1 && it.message.contains(TARGET)));
}

use http::Method;

use super::{assert_moves, policy};
use crate::engine::policy::compile::{BUILTIN_TOML, WORDPRESS_TOML};
use crate::engine::policy::document::Document;
use crate::engine::policy::schema::PolicyFile;
use crate::engine::policy::{Action, HtmlMode};

const PRESET: &str = "preset = 'wordpress'\n";

#[test]
fn the_embedded_files_are_valid() {
    for text in [WORDPRESS_TOML, BUILTIN_TOML] {
        let mut document = Document::parse(text);
        document.read::<PolicyFile>();
        assert_eq!(document.into_problems(), []);
    }
}

#[test]
fn pages_move_and_endpoints_stay() {
    let policy = policy(PRESET);
    assert_moves(
        &policy,
        &[
            ("//post", "/post/"),
            ("/index.php?p=1", "/?p=1"),
            ("/wp-admin-tips", "/wp-admin-tips/"),
            ("/a%C3%B1o/", ""),
            ("/index.html", ""),
        ],
    );
    for exempt in [
        "/wp-admin/index.php",
        "/blog/wp-json/v2",
        "/index.php/wp-json",
        "/wp-content//a",
        "/wp-login.php",
        "/wc-api/pay",
        "/x/.well-known/a",
        "/index.php?rest_route=/",
        "/a?preview=true",
    ] {
        assert_moves(&policy, &[(exempt, "")]);
        let (path, query) = crate::engine::url::query::split(exempt);
        assert_eq!(policy.settings(path, query).html_mode(), HtmlMode::Off, "{exempt}");
        assert_eq!(
            policy.decide(&Method::GET, &format!("http://example.test{exempt}")).action(),
            Action::Redirect
        );
    }
    assert_eq!(policy.decide(&Method::POST, "http://example.test/hook").action(), Action::Pass);
    assert_eq!(
        policy.decide(&Method::GET, "http://example.test/.well-known/acme-challenge/A").action(),
        Action::Pass
    );
    let timeouts = ["/wp-admin/update.php", "/"]
        .map(|path| policy.settings(path, None).response_timeout().as_secs());
    assert_eq!(timeouts, [600, 60]);
}

#[test]
fn only_known_urls_may_name_themselves() {
    let policy = policy(PRESET);
    for (path, query, may) in [
        ("/page/2/", None, true),
        ("/%D0%BD/", Some("s=a&utm_id=1"), true),
        ("/NEWS/", None, false),
        ("/", Some("junk=1"), false),
        ("/", Some("P=1"), false),
    ] {
        assert_eq!(policy.may_inject(path, query), may, "{path} {query:?}");
    }
    assert!(super::policy("").may_inject("/NEWS/", Some("junk")));
}

#[test]
fn the_file_overrides_the_preset() {
    let policy = policy(&format!(
        "{PRESET}[path]\ntrailing_slash = 'remove'\n[redirect]\nfold = false\n[[rule]]\npaths = ['/wp-json/x']\nredirect = 'all'"
    ));
    assert_moves(
        &policy,
        &[("//post/", "/post"), ("/wp-admin/", ""), ("/wp-json/x/", "/wp-json/x")],
    );
    assert!(
        policy.fold_params().is_none()
            && super::policy(PRESET).fold_params().unwrap().contains("page_id")
    );
}

#[test]
fn shop_endpoints_stay_and_customer_pages_are_not_checked() {
    let policy = policy(PRESET);
    let endpoints =
        ["/wc/file/transient/0a/b", "/wc-auth/v1/authorize", "/checkout-link", "/graphql"];
    assert_moves(&policy, &endpoints.map(|path| (path, "")));
    let private =
        ["/post/embed/", "/es/my-account/orders/", "/checkout/order-received/7/", "/?order-pay=7"];
    for url in endpoints.into_iter().chain(private) {
        let (path, query) = crate::engine::url::query::split(url);
        assert_eq!(policy.settings(path, query).html_mode(), HtmlMode::Off, "{url}");
    }
    assert_moves(&policy, &[("/tag/graphql", "/tag/graphql/"), ("/my-account", "/my-account/")]);
}

#[test]
fn sorting_and_filtering_make_no_new_page() {
    let policy = policy(PRESET);
    for (query, canonical) in [
        ("orderby=title&order=asc&error=x&more=1&calendar=1&sentence=1&exact=1", ""),
        ("add-to-cart=1&filter_size=m&query_type_size=or&min_price=1&max_price=2", ""),
        ("doing_wp_cron=1&replytocom=1&awc=1&sscid=1&_ke=1&omnisendContactID=1", ""),
        ("s=a&exact=1&paged=2&order=asc", "?s=a&exact=1&paged=2"),
        (
            "product_cat=a&product-page=2&query-7-page=2&lang=es",
            "?product_cat=a&product-page=2&query-7-page=2&lang=es",
        ),
    ] {
        assert_eq!(policy.canonical("/", Some(query)), format!("{}/{canonical}", super::SITE));
        assert!(policy.may_inject("/", Some(query)), "{query}");
    }
    let is_variant = |query| policy.is_variant("/", query);
    assert_eq!(
        [Some("replytocom=1"), Some("gclid=1&p=1"), None].map(is_variant),
        [true, false, false]
    );
    assert_moves(
        &super::policy(&format!("{PRESET}[query]\nremove = ['@tracking']")),
        &[("/?awc=1&_ke=1", "/?awc=1")],
    );
}

#[test]
fn an_exact_name_in_the_file_wins_over_the_preset() {
    let policy = policy(&format!(
        "{PRESET}[query]\nignore = ['orderby', 'm', 'query-1-page']\nremove = ['lang']"
    ));
    let canonical =
        policy.canonical("/", Some("orderby=a&m=1&lang=es&query-1-page=2&query-2-page=2"));
    assert_eq!(canonical, format!("{}/?query-2-page=2", super::SITE));
}

#[test]
fn only_harmless_urls_may_be_asked_for() {
    use crate::engine::policy::harmless::Risk::{Action, Exempt, Secret, Token};

    let policy = policy(PRESET);
    for (url, risk) in [
        ("/how-to-delete-and-confirm-your-10-old-accounts-in-2024/?orderby=price&ref=a", None),
        ("/?p=123456&gclid=Cj0KCQjw7Z2xBhD3ARIsAJq9&address=1", None),
        ("/c/7d1e90b4c2aa4f6e8b35", Some(Token)),
        ("/c/%37d1e90b4c2%61a4f6e8b35", Some(Token)),
        ("/?name=x7Kq9mP2", Some(Token)),
        ("/?7d1e90b4c2aa4f6e8b35", Some(Token)),
        ("/c/***/", Some(Secret)),
        ("/?a=***", Some(Secret)),
        ("/?key=1", Some(Secret)),
        ("/?add-to-cart=1", Some(Action)),
        ("/cart/?remove_item=1", Some(Action)),
        ("/my-account/customer-logout/", Some(Action)),
        ("/wp-cron.php", Some(Exempt)),
    ] {
        let (path, query) = crate::engine::url::query::split(url);
        assert_eq!(policy.may_ask(path, query).err(), risk, "{url}");
    }
    let cookies = ["pll_language", "_ga_X1", "woocommerce_items_in_cart", "wordpress_logged_in_1"];
    assert_eq!(cookies.map(|name| policy.is_harmless_cookie(name)), [true, true, false, false]);
}

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use url::Url;

use super::{HtmlRewriter, XmlRewriter, robots_edits};
use crate::engine::markup::coding::Filter;
use crate::engine::markup::html::tests::documents::{chunk_sizes, chunks, seeded, soup, untidy};
use crate::engine::markup::html::tests::oracle::Verdict;
use crate::engine::markup::splice::Splice;
use crate::engine::policy::Signal::{Assets, Feeds, Inline, Links, Meta, Sitemaps};
use crate::engine::policy::{MapRow, Policy, Signal, Signals};

const ALL: &[Signal] = &[Meta, Links, Assets, Sitemaps, Feeds, Inline];

fn policy() -> Policy {
    static POLICY: std::sync::LazyLock<Policy> = std::sync::LazyLock::new(|| {
        let policy = "site = { url = 'https://www.example.test', aliases = ['example.test', '*.example.test'] }
            path.trailing_slash = 'add'
            query.remove = ['utm_*']";
        Policy::from_toml(policy).unwrap()
    });
    POLICY.clone()
}

fn address() -> Url {
    Url::parse("https://www.example.test/dir/page/").unwrap()
}

fn html(signals: &[Signal], charset: &'static Encoding) -> HtmlRewriter {
    HtmlRewriter::new(&policy(), Signals::of(signals), address(), charset)
}

fn run(mut filter: impl Filter, input: &[u8], sizes: &[usize]) -> Vec<u8> {
    chunks(input, sizes).for_each(|chunk| filter.push(chunk));
    filter.finish();
    std::mem::take(filter.output())
}

fn rewrite(signals: &[Signal], page: &str) -> String {
    String::from_utf8(run(html(signals, UTF_8), page.as_bytes(), &[usize::MAX])).unwrap()
}

/// `OLD` stands for a URL that redirects, and `HOST` for one of which only scheme and host may change.
fn before_and_after(template: &str) -> (String, String) {
    let fill = |old, host| {
        template.replace("OLD", old).replace("HOST", host).replace("KEPT", "http://example.test/k")
    };
    (
        fill("http://example.test/old", "http://example.test/f"),
        fill("https://www.example.test/old/", "https://www.example.test/f"),
    )
}

#[test]
fn each_kind_changes_its_own_urls_and_no_others() {
    for (signal, template) in [
        (
            Meta,
            "<link rel=alternate hreflang=es href=OLD><LINK HREF='OLD' REL='prev'><link rel=next href=OLD>",
        ),
        (Meta, "<meta content=\"OLD\" property=og:url><meta name=twitter:url content=OLD>"),
        (
            Meta,
            r#"<script type=application/ld+json>{"@id":"HOST#a","a\"":["HOST","KEPT b","a KEPT"]}</script>"#,
        ),
        (Links, "<a title=KEPT href=' OLD\n' href=KEPT>KEPT</a><area href=OLD><form action=HOST>"),
        (Inline, r#"<script type=importmap>{"imports":{"a":"HOST?v=1"}}</script>"#),
        (
            Inline,
            "<style>a{src:URL( 'HOST?a)' ),url(HOST)}/* url(KEPT) */b{content:'\\'url(KEPT)'}</style>",
        ),
        (Inline, "<p title=url(KEPT) style='background:url(&quot;HOST&quot;)' src=KEPT>url(KEPT)"),
        (Links, "<template><a href=OLD></template>"),
        (
            Assets,
            "<img srcset='HOST 1x,HOST,a 2x (a, KEPT), HOST, HOST' src=HOST><video poster=HOST>",
        ),
        (
            Assets,
            "<script src=HOST>KEPT</script><link rel=icon href=HOST><meta property=og:image content=HOST>",
        ),
        (Assets, "<img data-src=HOST data-srcset='HOST 1x, HOST 2x' data-lazy-src=HOST alt=KEPT>"),
        (Assets, "<meta name=twitter:image content=HOST><meta property=og:video content=HOST>"),
        (Assets, "<link rel=preload imagesrcset='HOST 2x'><iframe src=HOST></iframe>"),
    ] {
        let (before, after) = before_and_after(template);
        assert_eq!(rewrite(&[signal], &before), after);
        let others: Vec<_> = ALL.iter().copied().filter(|&it| it != signal).collect();
        assert_eq!(rewrite(&others, &before), before);
    }
}

#[test]
fn only_inline_changes_the_settings_that_php_prints_into_a_script() {
    let page = r#"<script>/"/; var a = {"b":"HOST\/c?d","e":["HOST","HOST"],"f":"KEPT g"};
        a == "KEPT"; a = {"b":"http://example.test/","c":"http:\/\/other.test"}; ["KEPT</script>"#
        .replace("KEPT", r"http:\/\/example.test");
    let before = page.replace("HOST", r"http:\/\/example.test");
    assert_eq!(rewrite(&[Inline], &before), page.replace("HOST", r"https:\/\/www.example.test"));
    assert_eq!(rewrite(&[Meta, Links, Assets], &before), before);
}

#[test]
fn what_is_no_link_is_never_touched() {
    for template in [
        "<!-- <a href=KEPT> --><textarea><a href=KEPT></textarea><p data-a='<a href=KEPT>'>",
        "<script>'<a href=KEPT>'; \"KEPT\"</script><style>a{b:KEPT;c:url(\\KEPT)}</style><noscript><a href=KEPT></noscript>",
        "<script><!--<script></script><a href=KEPT>--></script>",
        "<div><svg><g></div><script>'<p><a href=KEPT>'</script>",
        "<link rel=canonical href=KEPT><meta name=description content=KEPT>",
        "<a href='/user/{{id}}'><a href='{{ url }}'><a href=#top><a href=''><a href=mailto:a@example.test>",
        "<a href=http://cdn.example.test/a><a href=http://example.test:8080/a><a href=//other.test/a>",
        "<a href=HTTPS://WWW.example.test:443/a/./b/><a href=../b/><img src=/a><a href=http://u@example.test/a>",
    ] {
        let page = before_and_after(template).0;
        assert_eq!(rewrite(ALL, &page), page);
    }
}

#[test]
fn what_survives_of_a_url_keeps_its_bytes() {
    for (before, after) in [
        (
            "/a?x=1&#038;utm_id=2&amp;y=é&z=%2c&copy=1#b&amp;'",
            "/a/?x=1&amp;y=é&z=%2c&copy=1#b&amp;'",
        ),
        ("/a/?utm_id=2&#038;y=&quot; x", "/a/?y=&quot; x"),
        ("&#x2F;a&#63;b&#35;c", "/a/&#63;b&#35;c"),
        ("b", "/dir/page/b/"),
        ("?utm_id=1", "/dir/page/"),
        ("//example.test/niño/", "https://www.example.test/niño/"),
        ("http://example.test/a&#038;b/", "https://www.example.test/a&#038;b/"),
        ("/it's", "/it&#39;s/"),
        ("/.//a", "https://www.example.test//a/"),
    ] {
        assert_eq!(
            rewrite(ALL, &format!("<a href=\"{before}\">")),
            format!("<a href=\"{after}\">")
        );
    }
    let legacy = run(html(ALL, WINDOWS_1252), b"\xff<a href='/\xf1?\xf1=1&utm_id#\xf1'>", &[1]);
    assert_eq!(legacy, b"\xff<a href='/%C3%B1/?\xf1=1#\xf1'>");
    let json =
        |origin| format!(r#"<script type="application/ld+json">["{origin}\/\u00f1?a"]</script>"#);
    assert_eq!(rewrite(ALL, &json(r"http:\/\/example.test")), json(r"https:\/\/www.example.test"));
}

#[test]
fn the_first_base_counts() {
    for (base, link) in [
        ("<template><base href=/t/></template><base href=/docs/><base href=/no/>", "/docs/b/"),
        ("<base href=https://other.test/>", "b"),
    ] {
        assert_eq!(rewrite(ALL, &format!("{base}<a href=b>")), format!("{base}<a href={link}>"));
    }
}

#[test]
fn the_base_gets_the_sites_scheme_and_host() {
    let page = "<base href=http://example.test/docs><a href=b><img src=c data-src=d>";
    for (signal, expected) in [
        (Links, "<base href=https://www.example.test/docs><a href=/b/><img src=c data-src=d>"),
        (Assets, "<base href=https://www.example.test/docs><a href=b><img src=c data-src=d>"),
        (Meta, page),
    ] {
        assert_eq!(rewrite(&[signal], page), expected);
        let base = Url::parse("http://example.test/docs").unwrap();
        let told = run(html(&[signal], UTF_8).with_base(base), page.as_bytes(), &[7]);
        assert_eq!(String::from_utf8(told).unwrap(), expected);
    }
}

#[test]
fn of_a_template_only_scheme_and_host_change() {
    let templates =
        "%name% %date% %s %1$s [slug] [[a]] {{id}} {id} ${id} $id :id __ID__ *|URL|* a-#{id}";
    for template in templates.split(' ') {
        let relative = format!("<a href='{template}'><a href='/user/{template}'>");
        assert_eq!(rewrite(ALL, &relative), relative);
        let on =
            |origin| format!("<a href='{origin}/u/{template}'><img src='{origin}/{template}'>");
        assert_eq!(rewrite(ALL, &on("http://example.test")), on("https://www.example.test"));
        let in_query = |path| format!("<a href='{path}?q={template}'>");
        if !template.contains('#') {
            assert_eq!(rewrite(ALL, &in_query("/find")), in_query("/find/"));
        }
    }
    assert_eq!(rewrite(ALL, "<a href=/a%20b><a href=/a__b>"), "<a href=/a%20b/><a href=/a__b/>");
}

#[test]
fn memory_does_not_grow_with_the_page() {
    let (long, items) = ("x".repeat(2 << 20), "<li><svg><!----></svg><a href=OLD>".repeat(20_000));
    for template in [format!("<script src=HOST>{long}</script>{long}<a href=OLD>"), items] {
        let (before, after) = before_and_after(&template);
        let mut rewriter = html(ALL, UTF_8);
        for chunk in before.as_bytes().chunks(30_000) {
            rewriter.push(chunk);
            assert!(rewriter.memory() <= 1 << 20, "{}", rewriter.memory());
        }
        assert!(run(rewriter, b"", &[1]) == after.as_bytes());
    }
    let (before, after) =
        before_and_after(&format!("<a href=OLD><img src='data:{long}'><a href=KEPT>"));
    assert!(rewrite(ALL, &before) == after);
}

#[test]
fn sitemaps_and_feeds_are_rewritten_up_to_a_fault() {
    for template in [
        "\n<?xml version='1.0'?><urlset><url><loc>\n OLD?a=1&amp;b </loc><xhtml:link href=\"OLD\"/>\
         <image:image><image:loc><![CDATA[OLD?a&b]]></image:loc></image:image><!-- KEPT --></url></urlset>",
        "<sitemapindex><sitemap><loc>OLD</loc></sitemap></sitemapindex>",
        "<?xml version='1.0'?><?xml-stylesheet type='text/xsl' href=\"HOST\"?><?a href='KEPT'?><urlset/>",
        // An entry with no id is known by its URLs.
        "<rss><channel><item><link>KEPT</link><enclosure url='KEPT'/></item><item/><link>OLD</link>\
         <item><guid>KEPT</guid><link>OLD</link></item><item><link>KEPT</link><guid> </guid></item>\
         <item><link>KEPT</link><guid/><x:guid>1</x:guid></item>\
         <item><link>OLD</link><title>a</title><comments>OLD</comments><guid><![CDATA[1]]></guid></item>\
         <item><link>KEPT</link>",
        "<feed><id>1</id><entry><link href='KEPT'/></entry><entry><link href='OLD'/><id>2</id></entry></feed>",
        "<rss><channel><link>OLD</link><item><link>OLD</link><guid>KEPT</guid><enclosure url='OLD'/>\
         <description>KEPT</description></item></channel></rss>",
        "<feed><id>KEPT</id><entry><id>KEPT</id><link href='OLD'/><link href='relative'/></entry></feed>",
        "<urlset><url><loc>OLD</loc></url>Warning<url><loc>KEPT</loc></url></urlset>",
        "<urlset><url><loc>OLD</loc></lo><url><loc>KEPT</loc>",
    ] {
        let (before, after) = before_and_after(template);
        for size in [1, 10, usize::MAX] {
            for input in [&before, &after] {
                let output = run(XmlRewriter::new(&policy(), address()), input.as_bytes(), &[size]);
                assert_eq!(String::from_utf8(output).unwrap(), after);
            }
        }
    }
}

#[test]
fn a_stylesheet_without_a_scheme_gets_the_sites_host() {
    let sitemap = |url| format!("<?xml-stylesheet href='{url}/main.xsl'?><urlset/>").into_bytes();
    let output = run(XmlRewriter::new(&policy(), address()), &sitemap("//example.test"), &[5]);
    assert_eq!(output, sitemap("https://www.example.test"));
}

#[test]
fn only_the_sitemap_lines_of_robots_txt_change() {
    let (before, after) = before_and_after(
        "\u{feff}Sitemap: OLD # KEPT\r\n# Sitemap: KEPT\nDisallow: /a\rSITEMAP :OLD\nSite-map: OLD\nSitemap KEPT",
    );
    let edits = robots_edits(before.as_bytes(), &policy(), address());
    assert_eq!(String::from_utf8(Splice::apply(edits, before.as_bytes())).unwrap(), after);
}

/// Any document, with links among its pieces. Some of them fall in comments, scripts or attributes.
fn linked() -> impl Strategy<Value = String> {
    const LINKS: &[&str] = &[
        "<a href=http://example.test/old>",
        "<A title='>' HREF='http://example.test/old?a&amp;b#c'>",
        "<img src=\"http://example.test/old/\">",
        "<script src=http://example.test/old/></script>",
        "<svg><title>a</title><path/><a href=http://example.test/old></a></svg>",
    ];
    vec((prop_oneof![3 => untidy(), 1 => soup()], select(LINKS)), 1..4).prop_map(|parts| {
        // Only the links above redirect.
        let parts = parts.into_iter().map(|(text, link)| text + link);
        parts.collect::<String>().replace("<base href=/docs/>", "")
    })
}

fn unmoved(text: &str) -> String {
    let text = text.replace("https://www.example.test/old/", "OLD");
    text.replace("http://example.test/old/", "OLD").replace("http://example.test/old", "OLD")
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn only_urls_change_whatever_the_chunks_or_the_tokenizer(page in linked(), sizes in chunk_sizes()) {
        let rewritten = rewrite(ALL, &page);
        prop_assert_eq!(unmoved(&rewritten), unmoved(&page));
        prop_assert_eq!(&rewrite(ALL, &rewritten), &rewritten);
        for rewriter in [html(ALL, UTF_8), html(ALL, UTF_8).without_fast_path()] {
            prop_assert_eq!(String::from_utf8(run(rewriter, page.as_bytes(), &sizes)).unwrap(), &*rewritten);
        }
        let (before, after) = (Verdict::of(&page), Verdict::of(&rewritten));
        prop_assert_eq!(unmoved(&after.body), unmoved(&before.body));
        prop_assert_eq!(&after.metadata, &before.metadata);
        prop_assert_eq!(&after.text, &before.text);
    }

    #[test]
    fn no_link_that_html5ever_sees_is_missed(before in untidy(), after in untidy()) {
        let page = format!("{before}<a href=http://example.test/old>{after}<img src=http://example.test/old>");
        let tree = Verdict::of(rewrite(ALL, &page)).body;
        prop_assert!(!tree.contains("\"href=http://example.test/old\"") && !tree.contains("\"src=http://"));
    }
}

#[test]
fn a_link_that_repeats_is_rewritten_for_its_own_page_policy_and_charset() {
    let with_row = policy().with_map("m", [MapRow::new("/old/", "/new/#part")]).unwrap();
    let on = |policy: &Policy, path: &str, charset, page: &[u8]| {
        let url = address().join(path).unwrap();
        let rewriter = HtmlRewriter::new(policy, Signals::of(ALL), url, charset);
        String::from_utf8_lossy(&run(rewriter, page, &[usize::MAX])).into_owned()
    };
    for _ in 0..2 {
        let links = b"<a href=/old><link rel=next href=/old><img src=/old>";
        assert_eq!(
            on(&policy(), "/", UTF_8, links),
            "<a href=/old/><link rel=next href=/old/><img src=/old>"
        );
        assert_eq!(
            on(&with_row, "/", UTF_8, links),
            "<a href=/new/#part><link rel=next href=/new/><img src=/old>"
        );
        assert_eq!(on(&policy(), "/a/", UTF_8, b"<a href=b>"), "<a href=/a/b/>");
        assert_eq!(on(&policy(), "/c/", UTF_8, b"<a href=b>"), "<a href=/c/b/>");
        let elsewhere = "<base href=https://other.test/><a href=/old>";
        assert_eq!(on(&policy(), "/", UTF_8, elsewhere.as_bytes()), elsewhere);
        assert_eq!(on(&policy(), "/", UTF_8, b"<a href=/\xc3\xb1>"), "<a href=/%C3%B1/>");
        assert_eq!(
            on(&policy(), "/", WINDOWS_1252, b"<a href=/\xc3\xb1>"),
            "<a href=/%C3%83%C2%B1/>"
        );
    }
}

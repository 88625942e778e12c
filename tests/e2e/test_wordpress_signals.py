"""Links, hreflang, sitemaps, feeds and noindex on WordPress 6.8, with a shop's plugins."""

from collections.abc import Iterator

import pytest

from support import ALIAS, SITE
from support.browser import chromium
from support.canonry import Proxy, Serve, Table, canonry, json_lines
from support.certificates import Authority
from support.spider import spider
from support.wordpress import PLUGINS, Lab, version_6_8, wordpress

LABS = ["6.8 plugins"]
STALE = {"WP_LAB_TRUST_PROTO": "0", "WP_LAB_PLUGINS": PLUGINS}
KINDS = ["meta", "links", "assets", "sitemaps", "feeds"]


@pytest.fixture(scope="module")
def stale() -> Iterator[Lab]:
    """A site whose addresses were left at http:// and the bare host."""
    with wordpress(f"http://{ALIAS}", **version_6_8(), **STALE) as running:
        yield running


def report(proxy: Proxy) -> list[Table]:
    return json_lines(canonry("report", "--config", proxy.config, "--format", "json").stdout)


def test_no_signal_of_a_stale_site_redirects(serve: Serve, stale: Lab) -> None:
    answers = spider(serve(stale.policy, html={"mode": "repair", "rewrite": KINDS}).visitor())
    assert len(answers) > 200
    for kind in ("/feed/", "/wp-sitemap-posts-post-1.xml", "/es/about/"):
        assert answers[SITE + kind].status == 200
    assert {url: it.location for url, it in answers.items() if it.location} == {}
    assert f'<guid isPermaLink="false">http://{ALIAS}/' in answers[f"{SITE}/feed/"].text


def mixed_content(proxy: Proxy, authority: Authority) -> list[str]:
    messages: list[str] = []
    with chromium(proxy, authority) as tab:
        tab.on("console", lambda message: messages.append(message.text))
        for path in ("/", "/hello-world/", "/about/team-photo/", "/es/about/"):
            tab.goto(SITE + path, wait_until="networkidle")
    return [text for text in messages if "Mixed Content" in text]


def test_a_classic_theme_has_mixed_content_only_without_rewriting(
    serve: Serve, authority: Authority
) -> None:
    settings = version_6_8() | STALE | {"WP_LAB_THEME": "twentytwentyone"}
    with wordpress(f"http://{ALIAS}", **settings) as lab:
        plain = serve(lab.policy, html={"mode": "repair"}, **authority.tables)
        assert mixed_content(plain, authority) != []
        rewriting = serve(lab.policy, html={"mode": "repair", "rewrite": KINDS}, **authority.tables)
        # If the browser lacks an emoji, an inline script loads this one file. That needs "inline".
        emoji = f"insecure script 'http://{ALIAS}/wp-includes/js/wp-emoji-release.min.js?ver="
        assert [it for it in mixed_content(rewriting, authority) if emoji not in it] == []
        html = {"mode": "repair", "rewrite": [*KINDS, "inline"]}
        assert mixed_content(serve(lab.policy, html=html, **authority.tables), authority) == []


def test_a_block_theme_has_none_once_inline_urls_are_rewritten_too(
    serve: Serve, stale: Lab, authority: Authority
) -> None:
    html = {"mode": "repair", "rewrite": [*KINDS, "inline"]}
    assert mixed_content(serve(stale.policy, html=html, **authority.tables), authority) == []


def test_discouraging_search_engines_shows_on_the_next_view(serve: Serve, lab: Lab) -> None:
    proxy = serve(lab.policy)
    proxy.visitor().get(f"{SITE}/")
    lab.php("update_option('blog_public', '0');")
    try:
        lab.purge_cache()
        proxy.visitor().get(f"{SITE}/")
    finally:
        lab.php("update_option('blog_public', '1');")
        lab.purge_cache()
    assert proxy.stop() == 0
    assert (f"{SITE}/", "SITE-NOINDEX") in {(it["page"], it["rule"]) for it in report(proxy)}


def test_a_crawl_of_the_sound_bilingual_site_finds_only_missing_tags(
    serve: Serve, lab: Lab
) -> None:
    config = serve(lab.policy, ignore=[{"paths": ["/lab-*", "/es/lab-*"]}]).config
    crawl = canonry("audit", "--config", config, "--crawl", "--sitemap", "--format", "json")
    pages = json_lines(crawl.stdout)
    assert f"{SITE}/es/about/" in {page["page"] for page in pages}, crawl.stderr
    found = [(page["page"], it) for page in pages for it in page["findings"]]
    serious = [(page, it["message"]) for page, it in found if it["rule"] != "CANONICAL-MISSING"]
    assert serious == []

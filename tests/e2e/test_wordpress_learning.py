"""Pages, terms and authors are renamed in WordPress 6.8, and canonry learns where they went."""

import sqlite3
from contextlib import closing
from itertools import cycle

import pytest

from support import ALIAS, SITE
from support.canonry import Proxy, Serve, canonry, json_lines
from support.wordpress import version_6_8, wordpress

HOMES = [SITE, SITE.replace("https", "http"), f"https://{ALIAS}"]
PUBLISH = """
function publish(int $id, string $type, string $title, string $text): void {
    wp_insert_post(['import_id' => $id, 'post_type' => $type, 'post_title' => $title,
        'post_content' => $text, 'post_status' => 'publish', 'post_author' => 1]);
}"""
MORE_PAGES = """
publish(400, 'page', 'Pricing', 'Every plan is paid by the month.');
publish(401, 'post', 'Pricing for agencies', 'Agencies get a discount.');
publish(402, 'page', 'Jobs', 'We are looking for a gardener.');
publish(403, 'page', 'Contest', 'Win a wheelbarrow.');
publish(404, 'post', 'Bees', 'Bees like clover.');"""
CHANGES = """
wp_update_post(['ID' => 200, 'post_name' => 'company']);
wp_update_post(['ID' => 400, 'post_name' => 'plans']);
wp_update_post(['ID' => 402, 'post_parent' => 300]);
wp_update_term(get_cat_ID('News'), 'category', ['slug' => 'updates']);
wp_update_term(get_term_by('slug', 'seo', 'post_tag')->term_id, 'post_tag', ['slug' => 'search']);
wp_update_user(['ID' => 1, 'user_nicename' => 'editor']);
wp_delete_post(403, true);
// A rebuilt site gives an id to something else.
wp_delete_post(404, true);
publish(404, 'post', 'Tomatoes', 'Tomatoes like sun.');"""
CLOSE_REST = "<?php add_filter('rest_authentication_errors', fn () => new WP_Error('closed'));"


def moves(proxy: Proxy) -> dict[str, str]:
    printed = canonry("report", "--config", proxy.config, "--moves", "--format", "json").stdout
    active = [it for it in json_lines(printed) if it["active"]]
    return {it["from"].removeprefix(SITE): it["to"].removeprefix(SITE) for it in active}


def visit(proxy: Proxy, paths: list[str]) -> None:
    """Asks for each page, and waits until all of them are remembered."""
    for path in paths:
        assert proxy.visitor().get(SITE + path).status == 200, path

    def are_known() -> bool:
        with closing(sqlite3.connect(f"file:{proxy.home}/canonry.db?mode=ro", uri=True)) as db:
            rows = db.execute("SELECT url FROM pages WHERE sound_at AND fingerprint IS NOT NULL")
            return {SITE + path for path in paths} <= {url for (url,) in rows}

    proxy.wait_until(are_known, "the pages to be remembered")


def assert_one_hop(proxy: Proxy, url: str, path: str) -> None:
    hops = proxy.visitor().follow(url)
    assert ([hop.status for hop in hops], hops[-1].url) == ([301, 200], SITE + path), url


@pytest.mark.parametrize("is_hardened", [False, True], ids=["plain", "cache, closed REST"])
def test_every_old_url_reaches_its_page_in_one_hop(serve: Serve, is_hardened: bool) -> None:
    with wordpress(SITE, **version_6_8(), WP_LAB_PLUGINS="cache" if is_hardened else "") as lab:
        lab.php(PUBLISH + MORE_PAGES)
        parent = lab.php("echo get_page_uri(300);")
        moved = {
            "/about/": "/company/",
            "/pricing/": "/plans/",
            "/about/team/": "/company/team/",
            "/jobs/": f"/{parent}/jobs/",
            "/category/news/": "/category/updates/",
            "/tag/seo/": "/tag/search/",
            "/author/admin/": "/author/editor/",
        }
        pages = [*moved, "/contest/", "/bees/", "/hello-world/"]
        if is_hardened:
            (lab.content / "mu-plugins" / "closed.php").write_text(CLOSE_REST)
            # From now on the cache answers, without WordPress's `Link` headers.
            for path in pages:
                lab.visitor().get(SITE + path)
            assert lab.visitor().get(f"{SITE}/about/").headers["Link"] is None
        proxy = serve(lab.policy, redirect={"learn": True})
        visit(proxy, pages)
        lab.php(PUBLISH + CHANGES)
        lab.purge_cache()
        assert lab.visitor().get(f"{SITE}/pricing/").location == f"{SITE}/pricing-for-agencies/"
        if is_hardened:
            # A tag has no shortlink, so it is found only once its new URL has been seen.
            visit(proxy, ["/tag/search/"])

        for home, (old, new) in zip(cycle(HOMES), moved.items()):
            assert_one_hop(proxy, home + old, new)
        proxy.wait_until(lambda: moves(proxy) == moved, "the moves to be listed")

        assert proxy.stop() == 0
        database = str(proxy.home / "canonry.db")
        proxy = serve(lab.policy, redirect={"learn": True}, findings={"database": database})
        for home in HOMES:
            for old, new in moved.items():
                assert_one_hop(proxy, home + old, new)
        assert_one_hop(proxy, f"{SITE}/category/news/page/2/", "/category/updates/page/2/")
        for home in HOMES:
            assert_one_hop(proxy, f"{home}/tag/seo/feed/", "/tag/search/feed/")
        assert "wp/v2/tags/" in str(proxy.visitor().get(f"{SITE}/tag/search/feed/").headers)
        for path in ["/contest/", "/bees/"]:
            assert proxy.visitor().get(SITE + path).status == 404, path

        lab.php("wp_update_post(['ID' => 400, 'post_name' => 'offers']);")
        lab.php("wp_update_post(['ID' => 200, 'post_name' => 'about']);")
        lab.purge_cache()
        assert_one_hop(proxy, f"{SITE}/pricing/", "/offers/")
        assert proxy.visitor().get(f"{SITE}/about/").status == 200
        assert_one_hop(proxy, f"{SITE}/company/", "/about/")
        assert [it for it in proxy.complaints() if it["level"] == "ERROR"] == []

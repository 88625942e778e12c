"""An export of the Redirection plugin with a catch-all for 404s, in front of WordPress 6.8."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from support import ALIAS, SITE
from support.canonry import Serve, canonry, json_lines
from support.webhook import Webhook
from support.wordpress import Lab, version_6_8, wordpress

TOKEN = "a-token-for-the-tests-only"
BANNER = """<?php
// Plugin Name: Banner
add_action('wp_head', function () { echo '<div id="banner"></div>'; }, 0);
"""
LIVE_PAGES = """
foreach (get_posts(['numberposts' => -1, 'post_type' => ['post', 'page']]) as $post) {
    echo wp_make_link_relative(get_permalink($post)), "\\n";
}"""
# Source, target, whether it is a regular expression, and the match type.
REDIRECTS = [
    ("/(.*)", "/about/", True, "page"),
    ("/team/", "/about/", False, "url"),
    ("^/blog/(.*)$", "/$1", True, "url"),
]


def as_csv() -> str:
    rows = [
        f'"{old}","{new}",{int(regex)},301,"url",0,"","active"' for old, new, regex, _ in REDIRECTS
    ]
    return "\n".join(["source,target,regex,code,type,hits,title,status", *rows, ""])


def as_json() -> str:
    flags = {"flag_query": "exact", "flag_case": True, "flag_trailing": True}
    redirects: list[dict[str, Any]] = [
        {
            "id": position + 1,
            "url": old,
            "match_url": "regex" if regex else old.rstrip("/"),
            "match_data": {"source": flags | {"flag_regex": regex}},
            "action_code": 301,
            "action_type": "url",
            "action_data": ({"page": "404"} if match == "page" else {}) | {"url": new},
            "match_type": match,
            "title": "",
            "hits": 0,
            "regex": regex,
            "group_id": 1,
            "position": position,
            "last_access": "-",
            "enabled": True,
        }
        for position, (old, new, regex, match) in enumerate(REDIRECTS)
    ]
    group = {"id": 1, "name": "Redirections", "redirects": 3, "module_id": 1}
    export = {
        "plugin": {"version": "5.4.2", "date": "Mon, 01 Jan 2024 00:00:00 +0000"},
        "groups": [group | {"moduleName": "WordPress", "enabled": True}],
        "redirects": redirects,
    }
    return json.dumps(export, indent=4) + "\n"


@pytest.fixture(scope="module")
def site() -> Iterator[Lab]:
    """A plugin strands the tags of every page."""
    with wordpress(SITE, **version_6_8()) as lab:
        plugin = lab.content / "plugins" / "banner" / "banner.php"
        plugin.parent.mkdir(parents=True)
        plugin.write_text(BANNER)
        lab.php("update_option('active_plugins', ['banner/banner.php']);")
        yield lab


@pytest.mark.parametrize("export", [as_csv(), as_json()], ids=["csv", "json"])
def test_a_catch_all_hides_no_page_and_no_fault(
    serve: Serve, site: Lab, tmp_path: Path, export: str
) -> None:
    file = tmp_path / "redirection-export"
    file.write_text(export)
    with Webhook() as hook:
        proxy = serve(
            site.policy,
            redirect={"maps": [str(file)]},
            alert=[{"url": hook.url, "delay": "1s"}],
            blame={"token": TOKEN},
        )
        tracer = canonry("generate", "wordpress-plugin", "--config", proxy.config).stdout
        (site.content / "mu-plugins" / "0-canonry.php").write_text(tracer)
        for path in ["/hello-world/", "/about/", "/post-01/"] * 2:
            assert proxy.visitor().get(SITE + path).status == 200
        [alert] = hook.wait_for(1)
        assert alert["rule"] == "META-OUTSIDE-HEAD"
        assert alert["blame"]["file"] == "wp-content/plugins/banner/banner.php"

        paths = site.php(LIVE_PAGES).split()
        live = [it for it in paths if site.visitor().get(SITE + it).status == 200]
        assert len(live) > 25
        for path in ["/", "/?s=hello", "/feed/", *live]:
            assert proxy.visitor().get(SITE + path).status == 200, path

        for url, page in [
            (f"http://{ALIAS}/hello-world", "/hello-world/"),
            (f"http://{ALIAS}/Team", "/about/"),
            (f"http://{ALIAS}/blog/post-01", "/post-01/"),
            (f"{SITE}/no-such-page/", "/about/"),
            (f"http://{ALIAS}/no-such-variant", "/about/"),
        ]:
            hops = proxy.visitor().follow(url)
            assert ([hop.status for hop in hops], hops[-1].url) == ([301, 200], SITE + page), url
        assert proxy.stop() == 0
    missing = canonry("report", "--config", proxy.config, "--not-found", "--format", "json")
    listed = {it["url"] for it in json_lines(missing.stdout)}
    assert listed == {f"{SITE}/no-such-page/", f"{SITE}/no-such-variant/"}

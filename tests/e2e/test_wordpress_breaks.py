"""Each break that takes pages out of search is told once, and an editor's daily work never."""

import time
from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from support import SITE
from support.breaks import BREAKS, KNOWN, PRODUCTS, Break, must_use_plugin, shop
from support.canonry import Proxy, Serve, canonry, json_lines
from support.webhook import Webhook
from support.wordpress import Lab

# Long enough for an alert too many: a survey, the delay, and a try of the open pages.
QUIET = 4


@pytest.fixture(scope="module")
def site() -> Iterator[Lab]:
    with shop() as running:
        yield running


@pytest.fixture
def hook() -> Iterator[Webhook]:
    with Webhook() as running:
        yield running


def watching(serve: Serve, site: Lab, hook: Webhook) -> Proxy:
    """A proxy with one receiver and no other setting, which has seen each page once."""
    logged = len(site.access_log())
    proxy = serve(site.policy, alert=[{"url": hook.url, "delay": "1s"}])
    for path in KNOWN:
        assert proxy.visitor().get(SITE + path).status == 200
    proxy.wait_until(
        lambda: any("/robots.txt" in line for line in site.access_log()[logged:]),
        "canonry to read robots.txt",
    )
    time.sleep(2)  # The store commits once a second.
    return proxy


@pytest.mark.parametrize("fault", BREAKS, ids=lambda it: it.name)
def test_a_break_is_told_once_after_one_visit_and_so_is_its_fix(
    fault: Break, serve: Serve, site: Lab, hook: Webhook
) -> None:
    proxy = watching(serve, site, hook)
    with must_use_plugin(site, fault.code):
        proxy.visitor().get(SITE + PRODUCTS[0])
        [opened] = hook.wait_for(1)
        assert (opened["event"], opened["severity"]) == ("opened", "high")
        assert (opened["rule"], opened["section"]) == (fault.rule, fault.section)
        assert opened["pages"] >= 5
        time.sleep(QUIET)
    hook.wait_for(2)
    time.sleep(QUIET)
    assert [alert["event"] for alert in hook.alerts] == ["opened", "resolved"]


def test_an_editors_work_and_one_failed_request_wake_nobody(
    serve: Serve, site: Lab, hook: Webhook
) -> None:
    proxy = watching(serve, site, hook)
    site.php("""
        wp_trash_post(123);
        wp_update_post(['ID' => 124, 'post_status' => 'private']);
        wp_update_post(['ID' => 125, 'post_name' => 'renamed']);""")
    try:
        statuses = [proxy.visitor().get(f"{SITE}/post-{n}/").status for n in (23, 24, 25)]
        assert statuses == [404, 404, 301]
        with must_use_plugin(site, "http_response_code(500); exit;"):
            assert proxy.visitor().get(f"{SITE}/").status == 500
        time.sleep(15)  # A 5xx is confirmed within ten seconds.
        assert hook.alerts == []
        report = canonry("report", "--config", proxy.config, "--format", "json").stdout
        lost = [it for it in json_lines(report) if it["rule"].startswith("PAGE-")]
        assert {(it["rule"], it["severity"]) for it in lost} == {("PAGE-LOST", "medium")}
    finally:
        site.php("""foreach ([23, 24, 25] as $n) {
            $post = ['ID' => 100 + $n, 'post_status' => 'publish', 'post_name' => "post-$n"];
            wp_update_post($post);
        }""")


def test_two_minutes_of_maintenance_wake_nobody(serve: Serve, site: Lab, hook: Webhook) -> None:
    proxy, flag = watching(serve, site, hook), site.home / "www" / ".maintenance"
    with ExitStack() as stack:
        flag.write_text("<?php $upgrading = time();")
        stack.callback(flag.unlink)
        for number in range(24):
            assert proxy.visitor().get(SITE + KNOWN[number % len(KNOWN)]).status == 503
            assert proxy.visitor().get(f"{SITE}/robots.txt").status == 503
            time.sleep(5)
    assert proxy.visitor().get(f"{SITE}/").status == 200
    time.sleep(QUIET)
    assert hook.alerts == []

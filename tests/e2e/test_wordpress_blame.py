"""A plugin breaks WordPress 6.8: one alert names its file, and one more tells of the fix."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import SITE
from support.canonry import Proxy, Serve, canonry, json_lines
from support.process import wait_until
from support.webhook import Webhook
from support.wordpress import PLUGINS, Lab, version_6_8, wordpress

TOKEN = "a-token-for-the-tests-only"
PAGES = ["/hello-world/", "/about/", "/post-01/"]
ON_HEAD = "add_action('wp_head', function () {{\n{}\n}}, 0);"
DIV = """echo '<div id="cc-' . wp_generate_password(6, false) . '"></div>';"""
STRANDED = "META-OUTSIDE-HEAD"


@pytest.fixture(scope="module")
def site() -> Iterator[Lab]:
    """With a classic theme, which has a template of its own to break."""
    settings = version_6_8() | {"WP_LAB_THEME": "twentytwentyone", "WP_LAB_PLUGINS": PLUGINS}
    with wordpress(SITE, **settings) as running:
        yield running


@pytest.fixture
def hook() -> Iterator[Webhook]:
    with Webhook() as running:
        yield running


@pytest.fixture
def proxy(serve: Serve, site: Lab, hook: Webhook) -> Iterator[Proxy]:
    proxy = serve(site.policy, alert=[{"url": hook.url, "delay": "1s"}], blame={"token": TOKEN})
    source = canonry("generate", "wordpress-plugin", "--config", proxy.config).stdout
    with changed(site, site.content / "mu-plugins" / "0-canonry.php", source):
        yield proxy


@contextmanager
def changed(site: Lab, file: Path, text: str) -> Iterator[None]:
    before = file.read_text() if file.exists() else None
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)
    site.purge_cache()
    try:
        yield
    finally:
        file.unlink() if before is None else file.write_text(before)
        site.purge_cache()


@contextmanager
def plugin(site: Lab, source: str) -> Iterator[None]:
    with changed(site, site.content / "plugins" / "quiet" / "quiet.php", source):
        site.php("update_option('active_plugins', ['quiet/quiet.php']);")
        try:
            yield
        finally:
            site.php("update_option('active_plugins', []);")


def visit(proxy: Proxy, paths: list[str]) -> None:
    for path in paths * 2:
        assert proxy.visitor().get(SITE + path).status == 200


def prove_fixed(proxy: Proxy, hook: Webhook) -> None:
    canonry("report", "--recheck", "--config", proxy.config)
    hook.wait_for(2)
    time.sleep(2)  # Twice the delay, for any alert too many.
    assert [alert["event"] for alert in hook.alerts] == ["opened", "resolved"]


@pytest.mark.parametrize(
    ("code", "rule"),
    [
        (ON_HEAD.format(DIV), STRANDED),
        (
            ON_HEAD.format(f"""echo '<link rel="canonical" href="{SITE}/x/">';"""),
            "CANONICAL-CONFLICT",
        ),
        (ON_HEAD.format("""echo '<meta name="robots" content="noindex">';"""), "SITE-NOINDEX"),
        ("add_filter('wp_robots', fn ($robots) => ['noindex' => true] + $robots);", "SITE-NOINDEX"),
        ("add_filter('pre_option_blog_public', fn () => '0');", "SITE-NOINDEX"),
        ("add_action('send_headers', fn () => header('X-Robots-Tag: noindex'));", "SITE-NOINDEX"),
        (f"add_action('wp_enqueue_scripts', function () {{ {DIV} }});", STRANDED),
        ("ini_set('display_errors', '1'); add_action('wp', fn () => $undefined);", STRANDED),
        ("?>Oops", STRANDED),
        ("add_filter('wpseo_robots', fn () => 'noindex');", "SITE-NOINDEX"),
    ],
    ids=[
        "div",
        "canonical",
        "tag",
        "filter",
        "option",
        "header",
        "nested",
        "warning",
        "text",
        "seo",
    ],
)
def test_a_plugin_is_named_in_one_alert(
    proxy: Proxy, site: Lab, hook: Webhook, code: str, rule: str
) -> None:
    with plugin(site, f"<?php\n// Plugin Name: Quiet\n{code}"):
        visit(proxy, PAGES + ["/"] * (rule == "SITE-NOINDEX"))
        [alert] = hook.wait_for(1)
    file = "wp-content/plugins/quiet/quiet.php"
    assert alert["rule"] == rule
    assert alert["blame"] == {
        "kind": "plugin",
        "name": "quiet",
        "file": file,
        "line": 3,
        "certain": True,
    }
    assert f"{file}:3" in alert["text"]
    prove_fixed(proxy, hook)


IFRAME = "fn ($page) => str_replace('</title>', '</title><iframe></iframe>', $page)"
TITLE = """remove_action('wp_head', '_wp_render_title_tag', 1);
add_action('wp_head', fn () => print('<title>T</title>'), 1);"""
STAGING = "fn ($url) => str_replace('//www.', '//staging.', $url)"
CANONICAL = """remove_action('wp_head', 'rel_canonical');
add_action('wp_head', fn () => printf('<link rel="canonical" href="%s">', get_permalink()));"""
IMAGE = "add_filter('style_loader_tag', fn ($tag) => $tag . '<img src=/p.gif>');"
LAZY = "add_filter('style_loader_tag', fn ($tag) => str_replace('<img', '<img a', $tag), 20);"
OBEDIENT = """add_filter('wp_robots',
    fn ($robots) => get_option('blog_public') ? $robots : ['noindex' => true], 1);"""
HARMLESS_BUFFER = "ob_start(fn ($page) => str_replace('</body>', '<p>Hi</p></body>', $page))"
OTHER_HOST = "CANONICAL-OTHER-HOST"
# What the plugin "quiet" does, what a bystander does, the rule, and whether blame is certain.
INDIRECT = {
    "buffer": (
        f"add_action('template_redirect', fn () => ob_start({IFRAME}));",
        "",
        STRANDED,
        False,
    ),
    "buffer-at-load": (f"ob_start({IFRAME});", TITLE, STRANDED, False),
    "buffer-in-head": (
        f"add_action('wp_head', fn () => ob_start({IFRAME}), 0);",
        TITLE,
        STRANDED,
        False,
    ),
    "under-a-buffer": (
        ON_HEAD.format(DIV),
        f"add_action('init', fn () => {HARMLESS_BUFFER});",
        STRANDED,
        True,
    ),
    "in-a-buffer": (
        f"add_action('wp_enqueue_scripts', function () {{ {DIV} }});",
        f"add_action('wp_head', fn () => {HARMLESS_BUFFER}, 0);",
        STRANDED,
        True,
    ),
    "markup-filter": (IMAGE, "", STRANDED, True),
    "permalink": (f"add_filter('post_link', {STAGING});", "", OTHER_HOST, True),
    "permalink-printed-by-another": (
        f"add_filter('post_link', {STAGING});",
        CANONICAL,
        OTHER_HOST,
        True,
    ),
    "canonical-filter": (
        f"add_filter('get_canonical_url', {STAGING});",
        "add_filter('get_canonical_url', fn ($url) => $url . '?a=1', 20);",
        OTHER_HOST,
        True,
    ),
    "core-function": (
        "add_filter('pre_option_blog_public', '__return_zero');",
        "",
        "SITE-NOINDEX",
        False,
    ),
    "core-robots": ("add_filter('wp_robots', 'wp_robots_no_robots');", "", "SITE-NOINDEX", False),
    "option-obeyed-by-another": (
        "add_filter('option_blog_public', fn () => '0');",
        OBEDIENT + "add_filter('option_blog_public', fn ($value) => $value, 20);",
        "SITE-NOINDEX",
        True,
    ),
}


def traced_blames(proxy: Proxy, rule: str) -> list[tuple[str, bool]]:
    listed = canonry("report", "--incidents", "--config", proxy.config, "--format", "json")
    blames = [it["blame"] for it in json_lines(listed.stdout) if it["rule"] == rule and it["blame"]]
    # A guess from the page alone has no file.
    return [(it["name"], it["certain"]) for it in blames if it["file"]]


def blame_beside(proxy: Proxy, site: Lab, code: str, bystander: str, rule: str) -> tuple[str, bool]:
    """Who is blamed for `rule` while two plugins are active, and whether that is certain."""
    with (
        changed(site, site.content / "mu-plugins" / "bystander.php", f"<?php\n{bystander}"),
        plugin(site, f"<?php\n// Plugin Name: Quiet\n{code}"),
    ):
        visit(proxy, ["/" if rule == "SITE-NOINDEX" else "/hello-world/"])
        [blame] = wait_until(lambda: traced_blames(proxy, rule), "the trace")
    return blame


@pytest.mark.parametrize("case", INDIRECT)
def test_a_plugin_that_prints_nothing_itself_is_named(proxy: Proxy, site: Lab, case: str) -> None:
    code, bystander, rule, certain = INDIRECT[case]
    assert blame_beside(proxy, site, code, bystander, rule) == ("quiet", certain)


ON_POSTS = "add_action('template_redirect', function () {{ if (is_single()) {{ {} }} }});"
HEADER_404 = "fn ($header) => is_single() ? 'HTTP/1.1 404 Not Found' : $header"
# What the plugin "quiet" does to known posts, the rule, and whether blame is certain.
REGRESSIONS = {
    "status": (ON_POSTS.format("status_header(404);"), "PAGE-LOST", True),
    "query": (
        ON_POSTS.format("$GLOBALS['wp_query']->set_404(); status_header(404);"),
        "PAGE-LOST",
        True,
    ),
    "filter": (f"add_filter('status_header', {HEADER_404});", "PAGE-LOST", True),
    "exit": (ON_POSTS.format("http_response_code(410); exit;"), "PAGE-LOST", True),
    "die": (ON_POSTS.format("wp_die('No');"), "PAGE-ERROR", True),
    "fatal": (ON_POSTS.format("no_such_function();"), "PAGE-ERROR", True),
    "fatal-in-core": (ON_POSTS.format("sanitize_title();"), "PAGE-ERROR", False),
    "fatal-at-load": ("PHP_SAPI === 'cli' || no_such_function();", "PAGE-ERROR", True),
    "noindex": (
        "add_filter('wp_robots', fn ($robots) => ['noindex' => is_single()] + $robots);",
        "NOINDEX-APPEARED",
        True,
    ),
    "canonical": (
        "add_filter('get_canonical_url', fn () => home_url('/about/'));",
        "CANONICAL-CHANGED",
        True,
    ),
    "robots": (
        """add_filter('robots_txt', fn ($text) => "User-agent: *\\nDisallow: /post-\\n$text");""",
        "ROBOTS-BLOCKED",
        True,
    ),
}


@pytest.mark.parametrize("case", REGRESSIONS)
def test_a_plugin_that_takes_known_pages_out_of_search_is_named(
    proxy: Proxy, site: Lab, case: str
) -> None:
    code, rule, certain = REGRESSIONS[case]
    paths = ["/robots.txt", *(f"/post-0{number}/" for number in range(1, 7))]
    visit(proxy, paths)

    def traced() -> list[tuple[str, bool]]:
        for path in paths:
            proxy.visitor().get(SITE + path)
        return traced_blames(proxy, rule)

    with plugin(site, f"<?php\n// Plugin Name: Quiet\n{code}"):
        assert wait_until(traced, "the trace") == [("quiet", certain)]


def test_a_plugin_that_only_alters_the_culprit_is_not_certain(proxy: Proxy, site: Lab) -> None:
    _, certain = blame_beside(proxy, site, IMAGE, LAZY, STRANDED)
    assert not certain


def test_the_setting_that_discourages_search_engines_is_blamed_on_wordpress(
    proxy: Proxy, site: Lab
) -> None:
    site.php("update_option('blog_public', '0');")
    try:
        blame = blame_beside(proxy, site, "", OBEDIENT, "SITE-NOINDEX")
    finally:
        site.php("update_option('blog_public', '1');")
    assert blame == ("WordPress", True)


@pytest.mark.parametrize(
    ("file", "old", "new", "kind"),
    [
        (
            "wp-content/themes/twentytwentyone/header.php",
            "<head>\n",
            "<head><img src=/p.gif>\n",
            "theme",
        ),
        ("wp-config.php", "<?php", "Oops<?php", "core"),
    ],
)
def test_a_template_or_an_early_file_is_named(
    proxy: Proxy, site: Lab, hook: Webhook, file: str, old: str, new: str, kind: str
) -> None:
    path = site.content.parent / file
    with changed(site, path, path.read_text().replace(old, new, 1)):
        visit(proxy, PAGES)
        [alert] = hook.wait_for(1)
    assert [alert["blame"][key] for key in ("kind", "file", "certain")] == [kind, file, True]
    prove_fixed(proxy, hook)


def test_no_visitor_sees_that_the_plugin_is_there(proxy: Proxy, site: Lab) -> None:
    def answers() -> list[tuple[int, bytes, list[tuple[str, str]]]]:
        site.purge_cache()
        paths = [*PAGES, "/", "/feed/", "/wp-sitemap.xml", "/nope/", "/about/?canonry_trace=1"]
        visitors = [(proxy.visitor(), TOKEN), (site.visitor(), "wrong"), (site.visitor(), "")]
        got = [
            visitor.get(SITE + path, {"X-Canonry-Trace": token})
            for path in paths
            for visitor, token in visitors
        ]
        return [
            (it.status, it.body, [f for f in it.headers.items() if f[0].lower() != "date"])
            for it in got
        ]

    installed = answers()
    site.purge_cache()
    traced = site.visitor().get(f"{SITE}/about/?canonry_trace=1", {"X-Canonry-Trace": TOKEN})
    assert "no-store" in traced.headers["Cache-Control"]
    assert (
        re.sub("<!--canonry:1 .*?-->", "", traced.text)
        == site.visitor().get(f"{SITE}/about/").text
        != traced.text
    )
    with changed(site, site.content / "mu-plugins" / "0-canonry.php", ""):
        assert answers() == installed


def short_page(stray: str) -> str:
    """A plugin that answers at once, with what the PHP expression `stray` gives in its head."""
    tag = f'<link rel=canonical href="{SITE}/about/">'
    page = f"'<!doctype html><title>About</title>' . ({stray}) . '{tag}'"
    return f"<?php\n// Plugin Name: Quiet\nPHP_SAPI === 'cli' || exit({page});"


def test_a_thousand_culprits_send_a_handful_of_alerts(
    proxy: Proxy, site: Lab, hook: Webhook
) -> None:
    element = "'<x-' . strtr($_GET['n'] ?? '', '0123456789', 'abcdefghij') . '>'"
    with plugin(site, short_page(element)):
        visitor = proxy.visitor()
        for n in range(1000):
            visitor.get(f"{SITE}/about/?n={n}")
        hook.wait_for(1)
        time.sleep(3)
    listed = canonry("report", "--incidents", "--config", proxy.config, "--format", "json")
    assert len(listed.stdout.splitlines()) >= 1000
    assert len(hook.alerts) <= 10


def test_a_flapping_cache_sends_a_handful_of_alerts(proxy: Proxy, site: Lab, hook: Webhook) -> None:
    with plugin(site, short_page("isset($_COOKIE['stale']) ? '<div></div>' : ''")):
        for cookie in ["stale=1", "fresh=1"] * 5:
            site.purge_cache()
            proxy.visitor().get(f"{SITE}/about/", {"Cookie": cookie})
            time.sleep(1.6)  # Longer than the delay, which would hide it.
    assert [alert["event"] for alert in hook.alerts] == ["opened", "resolved", "opened"]

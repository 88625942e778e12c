"""`canonry watch` before the WordPress lab, with no proxy."""

import shutil
import ssl
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
import tomli_w

from support import LOOPBACK, SITE
from support.breaks import BREAKS, NOINDEX, Break, must_use_plugin, shop
from support.canonry import ANY_PORT, Table, binary, canonry, json_lines
from support.certificates import Authority
from support.process import Process
from support.webhook import Webhook
from support.wordpress import Lab


@pytest.fixture(scope="module")
def site() -> Iterator[Lab]:
    with shop() as running:
        # The lab's misbehaving pages are faults of their own, and one of them is slow.
        running.php("""
            foreach (get_posts(['post_type' => 'any', 'numberposts' => -1]) as $post) {
                $is_spare = preg_match('/^(lab-|post-[01])/', $post->post_name);
                if ($is_spare) wp_delete_post($post->ID, true);
            }""")
        yield running


@pytest.fixture
def hook() -> Iterator[Webhook]:
    with Webhook() as running:
        yield running


def write_policy(home: Path, policy: Table) -> Path:
    (home / "canonry.toml").write_text(tomli_w.dumps(policy))
    return home / "canonry.toml"


def watching(site: Lab, hook: Webhook) -> Table:
    """The lab's name resolves nowhere, so `origin` says where it is."""
    tables = {name: site.policy[name] for name in ("site", "origin")}
    return tables | {"watch": {"rate": 200}, "alert": [{"url": hook.url}]}


def once(config: Path) -> list[Table]:
    """Runs a round, and returns the incidents that are new."""
    done = canonry("watch", "--config", config, "--once", "--format", "json")
    assert (done.returncode in (0, 1), done.stderr) == (True, "")
    return json_lines(done.stdout)


@pytest.fixture(scope="module")
def baseline(site: Lab, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The database after three rounds on the sound site, of which nobody was told."""
    home = tmp_path_factory.mktemp("baseline")
    with Webhook() as hook:
        config = write_policy(home, watching(site, hook))
        first, second, third = (once(config) for _ in range(3))
        assert "high" not in {incident["severity"] for incident in first}
        assert (second, third, hook.alerts) == ([], [], [])
    return home / "canonry.db"


@pytest.mark.parametrize("fault", BREAKS, ids=lambda it: it.name)
def test_a_break_and_its_fix_are_each_told_once_by_separate_runs(
    fault: Break, site: Lab, hook: Webhook, baseline: Path, tmp_path: Path
) -> None:
    shutil.copy(baseline, tmp_path)
    config = write_policy(tmp_path, watching(site, hook))
    with must_use_plugin(site, fault.code):
        once(config)
    [opened] = hook.alerts
    assert (opened["event"], opened["severity"]) == ("opened", "high")
    assert (opened["rule"], opened["section"]) == (fault.rule, fault.section)
    assert opened["pages"] >= 5
    once(config)
    assert [alert["event"] for alert in hook.alerts] == ["opened", "resolved"]


def test_a_running_watch_tells_a_hidden_home_page_and_its_plugin_within_a_key_round(
    site: Lab, hook: Webhook, baseline: Path, tmp_path: Path
) -> None:
    key_every, delay, token = 3, 2, "a token that is long enough"
    shutil.copy(baseline, tmp_path)
    tables = {
        "watch": {"rate": 200, "key_every": f"{key_every}s"},
        "alert": [{"url": hook.url, "delay": f"{delay}s"}],
        "admin": {"listen": ANY_PORT},
        "blame": {"token": token},
    }
    config = write_policy(tmp_path, watching(site, hook) | tables)
    tracer = site.content / "mu-plugins" / "canonry.php"
    tracer.write_text(canonry("generate", "wordpress-plugin", "--config", config).stdout)
    asked = len(site.access_log())
    with Process([binary(), "watch"], tmp_path) as watch:
        watch.wait_until(lambda: len(site.access_log()) > asked + 2, "the first key round")
        with must_use_plugin(site, NOINDEX):
            broken_at = time.time()
            [opened] = hook.wait_for(1)
        assert (opened["rule"], opened["blame"]["name"]) == ("SITE-NOINDEX", "shop-tweaks")
        # The incident's own time is that of the key round. The rest is for a loaded machine.
        opened_at = datetime.fromisoformat(opened["opened_at"]).timestamp()
        assert opened_at - broken_at < key_every + 3
        assert time.time() - opened_at < delay + 8
        assert hook.wait_for(2)[1]["event"] == "resolved"
        assert "The dashboard is at" in watch.stdout.read_text()
        assert watch.stop() == 0
    tracer.unlink()


def test_a_certificate_that_ends_soon_or_has_ended_is_told_once(
    hook: Webhook, authority: Authority, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200 if self.path == "/" else 404)
            self.send_header("Content-Length", "0")
            self.end_headers()

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.ca_file))
    with HTTPServer((LOOPBACK, 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        url = f"https://{LOOPBACK}:{server.server_port}"
        policy = {"site": {"url": url}, "watch": {"rate": 200}, "alert": [{"url": hook.url}]}
        config, files = write_policy(tmp_path, policy), (tmp_path / "cert", tmp_path / "key")
        Thread(target=server.serve_forever, daemon=True).start()
        for days_left, alerts in [(30, 0), (3, 1), (-1, 1), (89, 2)]:
            authority.issue(*files, datetime.now(UTC) + timedelta(days=days_left - 90))
            context.load_cert_chain(*files)
            assert canonry("watch", "--config", config, "--once").returncode == 0
            assert len(hook.alerts) == alerts
        server.shutdown()
    told = [(alert["event"], alert["rule"]) for alert in hook.alerts]
    assert told == [("opened", "CERTIFICATE"), ("resolved", "CERTIFICATE")]


def test_a_renamed_page_becomes_a_suggestion(
    site: Lab, hook: Webhook, baseline: Path, tmp_path: Path
) -> None:
    shutil.copy(baseline, tmp_path)
    config = write_policy(tmp_path, watching(site, hook))
    site.php("wp_update_post(['ID' => 201, 'post_name' => 'people']);")
    try:
        once(config)
    finally:
        site.php("wp_update_post(['ID' => 201, 'post_name' => 'team']);")
    moves = json_lines(canonry("report", "--config", config, "--moves", "--format", "json").stdout)
    found = [(move["from"], move["to"], move["active"]) for move in moves]
    assert (found, hook.alerts) == ([(f"{SITE}/about/team/", f"{SITE}/about/people/", False)], [])

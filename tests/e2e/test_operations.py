"""Reloads, signals and a failing origin, with traffic running."""

import os
import signal
import socket
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pytest

from support import ALIAS, HOST, SITE
from support.canonry import Proxy, Serve
from support.certificates import Authority
from support.load import Load, h2load
from support.nginx import StaticOrigin
from support.process import PATIENCE, is_listening
from support.visitor import Visitor
from support.wordpress import Lab


def test_a_hundred_reloads_lose_no_request(
    serve: Serve, origin: StaticOrigin, authority: Authority
) -> None:
    proxy = serve(origin.policy, **authority.tables)
    visitor = proxy.visitor(authority.ca_file)
    streams: list[Future[dict[str, int]]] = []
    with Load(lambda: proxy.visitor(authority.ca_file)) as load, ThreadPoolExecutor(1) as pool:
        for number in range(1, 101):
            if not streams or streams[-1].done():
                streams.append(pool.submit(h2load, proxy, "-n1000", "-c2", "-m8", f"{SITE}/"))
            mode = ("verify", "repair")[number % 2]
            proxy.edit(redirect={"max_age": f"{number}s"}, html={"mode": mode})
            proxy.reload()
            # Each reload takes effect, even on a connection that was already open.
            cache_control = visitor.get(f"https://{ALIAS}/").headers["Cache-Control"]
            assert cache_control == f"private, max-age={number}"
            load.let_pass(10)
    assert not load.failures
    assert [run.result() for run in streams] == [{"2xx": 1000}] * len(streams)
    assert proxy.metric("canonry_reloads_total") == 100


def test_a_bad_file_keeps_the_old_policy(serve: Serve, origin: StaticOrigin) -> None:
    proxy = serve(origin.policy)
    with Load(proxy.visitor) as load:
        proxy.edit(site={"url": "https://new.test"}, path={"trailing_slsh": "add"})
        proxy.reload("reload failed")
        load.let_pass(100)
    assert not load.failures
    assert "trailing_slsh" in str(proxy.log("reload failed"))


def test_a_killed_origin_gives_502_and_then_recovers(serve: Serve, origin: StaticOrigin) -> None:
    proxy = serve(origin.policy)
    with Load(proxy.visitor) as load:
        origin.process.kill()
        load.let_pass(50)  # those that were under way
        assert load.let_pass(200) == {502}
        origin.start()
        proxy.wait_until(lambda: load.let_pass(200) == {200}, "recovery")
        assert load.let_pass(500) == {200}
    assert "wrong body" not in load.failures
    assert proxy.metric("canonry_origin_errors_total") >= 200
    assert "refused" in str(proxy.complaints())


@pytest.mark.parametrize(("host", "status"), [(HOST, 200), (ALIAS, 308)])
def test_an_early_answer_to_a_post_does_not_cost_the_next_request(
    serve: Serve, origin: StaticOrigin, host: str, status: int
) -> None:
    def post(visitor: Visitor) -> int:
        """Head and body are written apart, and neither nginx nor a redirect waits for the body."""
        return visitor.submit(f"https://{host}/form", {"field": "value"}).status

    with Load(serve(origin.policy).visitor, post) as load:
        assert load.let_pass(1000) == {status}


def test_sigterm_lets_a_slow_page_finish(serve: Serve, lab: Lab) -> None:
    proxy = serve(lab.policy)
    admin = Visitor(proxy.ports["admin"])
    assert admin.get(proxy.admin_url("/readyz")).status == 200
    slow = proxy.visitor().open("GET", f"{SITE}/lab-slow-head/")

    proxy.child.terminate()
    proxy.wait_until(lambda: not is_listening(proxy.ports["http"]), "the listener to close")
    assert admin.get(proxy.admin_url("/readyz")).status == 503
    assert admin.get(proxy.admin_url("/healthz")).status == 200
    assert slow.read().rstrip().endswith(b"</html>")
    assert proxy.child.wait(PATIENCE) == 0


def test_a_rotated_access_log_loses_no_line(serve: Serve, origin: StaticOrigin) -> None:
    proxy = serve(origin.policy, log={"access": "access.log"})
    log = proxy.home / "access.log"
    with Load(proxy.visitor) as load:
        for number in (signal.SIGUSR1, signal.SIGHUP):
            log.rename(f"{log}.{number.name}")
            proxy.child.send_signal(number)
            proxy.wait_until(lambda: log.exists() and log.stat().st_size, "a new log file")
    assert proxy.stop() == 0
    files = list(proxy.home.glob("access.log*"))
    assert sum(len(file.read_text().splitlines()) for file in files) == len(load.history)


def test_an_unread_access_log_stalls_no_request(
    serve: Serve, origin: StaticOrigin, tmp_path: Path
) -> None:
    pipe = tmp_path / "access.pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)):
        proxy = serve(origin.policy, log={"access": str(pipe)})
        # One long word would be masked as a secret, and the short lines would fill the log slowly.
        long_url = f"{SITE}/?{'padding=some&' * 150}"
        with Load(proxy.visitor, lambda visitor: visitor.get(long_url).status) as load:
            proxy.wait_until(lambda: proxy.metric("canonry_log_lines_dropped_total"), "drops")
            load.let_pass(200)
        assert not load.failures
        assert proxy.stop() == 0


def test_systemd_hears_of_start_reload_and_stop(origin: StaticOrigin, tmp_path: Path) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(PATIENCE)

        def heard() -> dict[str, str]:
            lines = systemd.recv(4096).decode().splitlines()
            return dict(line.split("=", 1) for line in lines)

        with Proxy(origin.policy, tmp_path, {"NOTIFY_SOCKET": systemd.getsockname()}) as proxy:
            assert heard()["READY"] == "1"
            assert proxy.visitor().get(f"{SITE}/").status == 200
            # systemd waits for READY after a failed reload too.
            for mode, outcome in (("repair", "reloaded"), ("nonsense", "reload failed")):
                proxy.edit(html={"mode": mode})
                proxy.reload(outcome)
                reloading = heard()
                assert reloading["RELOADING"] == "1"
                assert int(reloading["MONOTONIC_USEC"]) > 0
                assert heard()["READY"] == "1"
            assert proxy.stop() == 0
            assert heard()["STOPPING"] == "1"

"""Fixtures that every test file may use."""

import resource
import signal
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import pytest

from support.canonry import Proxy, Serve, Table, merged
from support.certificates import Authority
from support.nginx import StaticOrigin
from support.wordpress import Lab, wordpress


def pytest_configure() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # Unwind as on Ctrl-C, so that the servers are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture(scope="session")
def lab() -> Iterator[Lab]:
    """One WordPress for the whole run. Tests must leave its public pages as they are."""
    with wordpress() as running:
        yield running


@pytest.fixture(scope="session")
def authority(tmp_path_factory: pytest.TempPathFactory) -> Authority:
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def origin(tmp_path: Path) -> Iterator[StaticOrigin]:
    running = StaticOrigin(Path(mkdtemp(prefix="origin-", dir=tmp_path)))
    yield running
    running.process.kill()


@pytest.fixture
def serve(tmp_path: Path) -> Iterator[Serve]:
    """Starts proxies that last until the end of the test. None of them may panic."""
    proxies: list[Proxy] = []
    with ExitStack() as stack:

        def start(policy: Table, **tables: Any) -> Proxy:
            home = Path(mkdtemp(prefix="proxy-", dir=tmp_path))
            proxies.append(stack.enter_context(Proxy(merged(policy, tables), home)))
            return proxies[-1]

        yield start
    for proxy in proxies:
        log = proxy.stderr.read_text()
        print(log[-4000:])  # pytest shows it if the test failed
        assert "panicked" not in log

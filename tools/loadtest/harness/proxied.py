"""Times one kind of request through canonry and through nginx, before the same origin."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import measure, peers, servers
from .bench import Bench
from .canonry import Canonry
from .codings import CODINGS
from .servers import LOOPBACK, Setup
from .sweep import Cost, Timing
from .workloads import Workload

SECONDS = 1
ENOUGH_REQUESTS = 100


@dataclass(frozen=True)
class Answer:
    status: int
    location: str | None
    body: bytes


@contextmanager
def file_origin(bench: Bench, root: Path, workload: Workload, coding: str) -> Iterator[int]:
    """Serves the files in `root`, which are already in that coding. Yields the port."""
    [port] = servers.free_ports(1)
    setup = Setup(workload, root, 0, 0, port, bench.cert, bench.key)
    header = "" if coding == "identity" else f"add_header Content-Encoding {coding};"
    server = f"""
    types {{ application/xml xml; text/plain txt; }} default_type text/html;
    sendfile on; tcp_nopush on; send_timeout 300s; large_client_header_buffers 4 64k;
    server {{ listen {LOOPBACK}:{port} backlog=4096; root "{root}"; {header} }}"""
    with servers.running(servers.nginx_command(setup, server), root, port, bench.load_cpus):
        yield port


def ask(setup: Setup, path: str | None = None) -> Answer:
    """The answer to the workload's request, or to the same request for another path."""
    with closing(measure.connect(setup)) as connection:
        connection.request("GET", path or setup.workload.path, headers=setup.workload.headers)
        response = connection.getresponse()
        body = CODINGS[response.getheader("Content-Encoding", "identity")].decode(response.read())
        return Answer(response.status, response.getheader("Location"), body)


def request_cost(setup: Setup, pid: int, script: str) -> Cost:
    # Requests that are cut off at the end count too, so a slow kind gets a second, longer round.
    for length in (SECONDS, 5 * SECONDS):
        before = measure.cpu_seconds(pid)
        requests = measure.wrk(setup, length, script).requests
        seconds = (measure.cpu_seconds(pid) - before) / max(requests, 1)
        if requests >= ENOUGH_REQUESTS:
            break
    return Cost(seconds, measure.memory_kb(pid, "VmHWM") * 1024 / 1e6)


def beside_nginx(
    bench: Bench,
    origin_port: int,
    workload: Workload,
    canonry: Canonry,
    check: Callable[[Setup], None],
    script: str = "",
    for_nginx: Workload | None = None,
) -> Timing:
    """CPU time per request. `check` tests canonry's answer, and `script` varies wrk's requests."""
    with bench.proxy(workload, canonry, origin_port) as (setup, pid):
        check(setup)
        measure.wait_until_idle(pid, pause=0.1)
        cost = request_cost(setup, pid, script)
    with bench.proxy(for_nginx or workload, peers.nginx, origin_port) as (setup, pid):
        return Timing(cost, request_cost(setup, pid, script).seconds)

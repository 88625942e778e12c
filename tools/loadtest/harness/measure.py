"""Puts load on one running server and reads its cost from the kernel."""

from __future__ import annotations

import http.client
import re
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from .servers import LOOPBACK, Setup
from .workloads import HOST, SITE, Failure, check_response

H2_STREAMS = 8
IDLE_SETTLE_SECONDS = 3
WRK_REPORT = """
function done(summary, latency)
    local e = summary.errors
    io.write(string.format("RESULT %d %d %d %d %d %d\\n", summary.requests, summary.duration,
        summary.bytes, latency:percentile(99), e.status, e.connect + e.read + e.write + e.timeout))
end
"""


@dataclass(frozen=True)
class Load:
    requests: int
    seconds: float
    received_bytes: int
    p99_ms: float


def process_group(leader: int) -> list[int]:
    members = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _parent, group = stat.read_text().rpartition(")")[2].split()[:3]
        except (OSError, ValueError):
            continue
        if int(group) == leader and state != "Z":
            members.append(int(stat.parent.name))
    if not members:
        raise Failure("the server exited")
    return members


def cpu_seconds(leader: int) -> float:
    """User plus system time of all threads, from each process's CPU clock."""
    # (~pid << 3) | 2 is the clock id that clock_getcpuclockid(3) returns on Linux.
    return sum(time.clock_gettime((~pid << 3) | 2) for pid in process_group(leader))


def wait_until_idle(pid: int, pause: float = 1) -> None:
    before = -1.0
    while (now := cpu_seconds(pid)) - before > pause / 50:
        before = now
        time.sleep(pause)


def memory_kb(leader: int, field: str) -> int:
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in process_group(leader))
    return sum(int(find(rf"{field}:\s+(\d+)", status)[0]) for status in statuses)


def find(pattern: str, text: str) -> tuple[str, ...]:
    match = re.search(pattern, text)
    if match is None:
        raise Failure(f"no /{pattern}/ in: {text[-400:]}")
    return match.groups()


def connect(setup: Setup) -> http.client.HTTPConnection:
    port = setup.listen_port
    connection = http.client.HTTPConnection(LOOPBACK, port)
    connection.auto_open = 0  # A dropped keep-alive connection is an error, not a retry.
    connection.sock = socket.create_connection((LOOPBACK, port), timeout=10)
    if setup.workload.tls:
        context = ssl.create_default_context(cafile=setup.cert)
        connection.sock = context.wrap_socket(connection.sock, server_hostname=HOST)
    return connection


def fetch(connection: http.client.HTTPConnection, setup: Setup, root: Path) -> int:
    """Make one request, check the answer and return the size of its body as sent."""
    connection.request("GET", setup.workload.path, headers=setup.workload.headers)
    response = connection.getresponse()
    body = response.read()
    headers = {name.lower(): value for name, value in response.getheaders()}
    check_response(setup.workload, root, response.status, headers, body)
    return len(body)


def check(setup: Setup, root: Path) -> int:
    with closing(connect(setup)) as connection:
        return fetch(connection, setup, root)


def run_generator(command: list[str], headers: dict[str, str], seconds: int) -> str:
    flags = [part for name, value in headers.items() for part in ("-H", f"{name}: {value}")]
    result = subprocess.run(
        [*command, *flags], capture_output=True, text=True, timeout=seconds + 30
    )
    return result.stdout + result.stderr


def wrk(setup: Setup, seconds: int, script: str = "") -> Load:
    workload = setup.workload
    command = ["wrk", "-t1", f"-c{workload.connections}", f"-d{seconds}", "--timeout", "5"]
    command += ["-s", setup.write("report.lua", WRK_REPORT + script)]
    command += [f"http://{LOOPBACK}:{setup.port}{workload.path}"]
    output = run_generator(command, workload.headers, seconds)
    numbers = find("RESULT" + r" (\d+)" * 6, output)
    requests, micros, received, p99, bad_statuses, socket_errors = map(int, numbers)
    if bad_statuses or socket_errors:
        raise Failure(f"{bad_statuses} bad statuses and {socket_errors} socket errors")
    return Load(requests, micros / 1e6, received, p99 / 1000)


def h2load(setup: Setup, seconds: int) -> Load:
    workload = setup.workload
    log = setup.home / "h2load.log"
    log.unlink(missing_ok=True)
    command = ["h2load", f"-c{workload.connections}", f"-m{H2_STREAMS}", f"-D{seconds}"]
    command += [f"--connect-to={LOOPBACK}:{setup.tls_port}", f"--log-file={log}"]
    command += ["--tls13-ciphers=TLS_AES_128_GCM_SHA256", SITE + workload.path]
    headers = {name.lower(): value for name, value in workload.headers.items() if name != "Host"}
    output = run_generator(command, headers, seconds)
    find(r"Application protocol: (h2)\n", output)
    counts = find(r"(\d+) succeeded, (\d+) failed, (\d+) errored, (\d+) timeout", output)
    requests, *errors = map(int, counts)
    if any(errors) or not requests:
        raise Failure(f"{requests} succeeded; failed, errored, timed out: {errors}")
    latencies = sorted(int(line.split()[2]) for line in log.read_text().splitlines())
    received = int(find(r"\((\d+)\) data", output)[0])
    return Load(requests, seconds, received, latencies[len(latencies) * 99 // 100] / 1000)


def timed_round(setup: Setup, pid: int, root: Path, seconds: int) -> dict[str, float]:
    body_bytes = check(setup, root)
    before = cpu_seconds(pid)
    load = (h2load if setup.workload.tls else wrk)(setup, seconds)
    cpu = cpu_seconds(pid) - before
    if not load.requests:
        raise Failure("no request completed")
    if load.received_bytes < 0.95 * body_bytes * load.requests:
        raise Failure("responses under load were shorter than the checked one")
    check(setup, root)
    return {
        "cpu_us": cpu * 1e6 / load.requests,
        "rps": load.requests / load.seconds,
        "p99_ms": load.p99_ms,
        "rss_kb": memory_kb(pid, "VmHWM"),
        "body_bytes": body_bytes,
    }


def idle_round(setup: Setup, pid: int, root: Path) -> dict[str, float]:
    """Memory growth per connection that has made one request and then waits."""
    check(setup, root)
    before = memory_kb(pid, "RssAnon")
    with ExitStack() as stack:
        connections = []
        for _ in range(setup.workload.connections):
            connections.append(stack.enter_context(closing(connect(setup))))
            fetch(connections[-1], setup, root)
        time.sleep(IDLE_SETTLE_SECONDS)
        growth = memory_kb(pid, "RssAnon") - before
        peak = memory_kb(pid, "VmHWM")
        for connection in connections:  # Closing idle connections is not a saving.
            fetch(connection, setup, root)
    return {"conn_kb": growth / len(connections), "rss_kb": peak}

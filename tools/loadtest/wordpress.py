"""Measures the latency that canonry adds before a real WordPress, one request at a time."""

from __future__ import annotations

import argparse
import statistics
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection

from harness import options
from harness.bench import new_bench
from harness.canonry import Canonry
from harness.lab import lab
from harness.servers import LOOPBACK
from harness.workloads import Failure, Workload

WARM_UP = 5
MODES = ("verify", "repair")
PAGES = [
    Workload("sound post", "/hello-world/", gzip=True),
    Workload("stranded tag", "/lab-img-in-head/", gzip=True),
    Workload("image", "/wp-content/uploads/Team-Photo.PNG"),
]


def milliseconds(connection: HTTPConnection, page: Workload) -> float:
    """Until the last byte."""
    start = time.perf_counter()
    connection.request("GET", page.path, headers=page.headers)
    response = connection.getresponse()
    if not response.read() or response.status != 200:
        raise Failure(f"{page.path} answered {response.status}")
    return (time.perf_counter() - start) * 1000


def measure(ports: dict[str, int], page: Workload, requests: int) -> dict[str, list[float]]:
    """The routes take turns, so that each sample has partners from the same moment."""
    times: dict[str, list[float]] = {route: [] for route in ports}
    with ExitStack() as stack:
        turns = [
            (route, stack.enter_context(closing(HTTPConnection(LOOPBACK, port, timeout=30))))
            for route, port in ports.items()
        ]
        for _ in range(WARM_UP + requests):
            for route, connection in turns:
                times[route].append(milliseconds(connection, page))
            turns = turns[1:] + turns[:1]
    return {route: samples[WARM_UP:] for route, samples in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/loadtest/run wordpress", description=__doc__)
    parser.add_argument("--requests", type=options.positive, default=200, metavar="N")
    requests = parser.parse_args().requests

    with new_bench() as bench, lab() as origin_port, ExitStack() as stack:
        ports = {"direct": origin_port}
        for mode in MODES:
            proxy = bench.proxy(PAGES[0], Canonry(mode=mode, wordpress=True), origin_port)
            ports[mode] = stack.enter_context(proxy)[0].port
        print(f"{'median ms':<16}{'direct':>10}" + "".join(f"{mode:>10}" for mode in MODES))
        for page in PAGES:
            times = measure(ports, page, requests)
            row = f"{page.name:<16}{statistics.median(times['direct']):>10.2f}"
            for mode in MODES:
                pairs = zip(times[mode], times["direct"], strict=True)
                row += f"{statistics.median(ours - direct for ours, direct in pairs):>+10.2f}"
            print(row, flush=True)


if __name__ == "__main__":
    main()

"""What the proxy's own threads spend on storing new URLs, in a store that is full."""

from __future__ import annotations

import http.client
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path

from harness import livesite, measure, store
from harness.bench import Bench
from harness.servers import LOOPBACK
from harness.sweep import Case, Cost, Timing
from harness.workloads import HOST, SITE, Failure

URLS = 50
# The URLs come in this many bursts, each of which is stored before the next.
BURSTS = 2
HEADERS = {"Host": HOST, "X-Forwarded-Proto": "https", "Accept-Encoding": "gzip"}
# For each kind of URL: its path, its status, and the rows that show that it is stored.
KINDS: dict[str, tuple[Callable[[int], str], int, str]] = {
    "pages": (livesite.path_of, 200, "pages WHERE key IN {} AND fingerprint NOT NULL"),
    "redirects": (lambda it: f"/new-{it}", 301, "redirects WHERE url IN {}"),
    "404s": (lambda it: f"/new-{it}/", 404, "not_found WHERE key IN {}"),
}


def thread_seconds(pid: int, name: str) -> float:
    threads = Path(f"/proc/{pid}/task").iterdir()
    [thread] = (it for it in threads if (it / "comm").read_text().strip() == name)
    return int((thread / "schedstat").read_text().split()[0]) / 1e9


def inserting_seconds(database: Path) -> float:
    """The CPU time in which SQLite adds as many bare rows, in as many transactions."""
    sql = """INSERT INTO pages (key, site, url, status, noindex, views, last_seen)
             VALUES (?1, '', ?1, 200, 0, 0, 0)"""
    started = time.process_time()
    for burst in range(BURSTS):
        with closing(sqlite3.connect(database)) as connection, connection:
            paths = (store.path_of(-it) for it in range(1 + burst, 1 + URLS, BURSTS))
            connection.executemany(sql, ([SITE + path + "bare"] for path in paths))
    return time.process_time() - started


def visit(port: int, database: Path, kind: str, numbers: range) -> None:
    path_of, status, rows = KINDS[kind]
    with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=30)) as connection:
        for number in numbers:
            connection.request("GET", path_of(number), headers={**HEADERS, "Referer": f"{SITE}/"})
            with connection.getresponse() as response:
                response.read()
                if response.status != status:
                    raise Failure(f"{path_of(number)} answers {response.status}")
    urls, deadline = tuple(SITE + path_of(number) for number in numbers), time.monotonic() + 30
    while store.count(database, rows.format(urls)) < len(urls):
        if time.monotonic() > deadline:
            raise Failure(f"not all new {kind} are stored")
        time.sleep(0.1)


@cache
def timings(bench: Bench, pages: int) -> dict[str, Timing]:
    home = bench.temp / f"ingest-{pages}"
    home.mkdir()
    database, costs = store.copy_store(bench, home, pages), {}
    # The lightest rows are evicted, and those must not be the new ones.
    store.execute(database, "UPDATE pages SET weight = 0 WHERE id % 2 = 0")
    for table in ("redirects", "not_found"):
        store.execute(database, f"UPDATE {table} SET count = 0")
    keys = f'path.trailing_slash = "add"\nfindings.max_pages = {pages}'
    with (
        livesite.origin(bench, home, livesite.site_folder(bench, URLS)) as origin_port,
        store.serving(bench, home, pages, origin_port, keys) as (pid, port, _),
    ):
        costs["start"] = measure.cpu_seconds(pid)
        for kind in KINDS:
            before = thread_seconds(pid, "findings")
            for burst in range(BURSTS):
                visit(port, database, kind, range(burst, URLS, BURSTS))
            costs[kind] = thread_seconds(pid, "findings") - before
        costs["fingerprints"] = thread_seconds(pid, "fingerprints")
    baselines = dict.fromkeys(KINDS, inserting_seconds(database))
    baselines["start"] = store.scan_seconds(bench, pages, "findings pages")
    baselines["fingerprints"] = livesite.fetching_seconds(bench, URLS)
    return {name: Timing(Cost(seconds), baselines[name]) for name, seconds in costs.items()}


def case(name: str, key: str, baseline: str) -> Case:
    return Case(
        name, "pages", 1000, 10_000, baseline, lambda bench, _, pages: timings(bench, pages)[key]
    )


CASES = [
    case("store: starting `serve`", "start", "sqlite3"),
    *(case(f"store: {URLS} new {kind}", kind, "bare inserts") for kind in KINDS),
    case(f"store: {URLS} fingerprints", "fingerprints", "curl"),
]

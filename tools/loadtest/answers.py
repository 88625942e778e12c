"""Measures a crawl's peak memory, and how long `report` takes on a full store."""

from __future__ import annotations

import argparse
import gzip
import os
import sqlite3
import subprocess
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from harness import options, servers
from harness.bench import Bench, new_bench
from harness.canonry import binary
from harness.servers import LOOPBACK, Setup
from harness.workloads import HEAD_BYTES, SITE, WORKLOADS, Failure, PageWriter

CRAWL_LIMIT_MB = 100
REPORT_LIMIT_SECONDS = 2
STORE_PAGES = 100_000
ROUNDS = 5
MENU_LINKS = 50

# A quarter of the pages have one of 20 culprits in the head, with an excerpt; every page has a
# second finding; and the table of redirects is full too.
FILL = f"""
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {STORE_PAGES}),
    u(i, url) AS (SELECT i, '{SITE}/2024/05/a-post-about-' || hex(randomblob(8)) || '/' FROM n)
INSERT INTO pages (id, key, site, url, status, noindex, views, last_seen)
SELECT i, url, '{SITE}', url, 200, 0, 1 + i % 9, :now FROM u;
INSERT INTO findings (page, rule, severity, source, repaired, count, first_seen, last_seen, culprit,
    message)
SELECT id, iif(high, 'META-OUTSIDE-HEAD', 'CANONICAL-MISSING'), 3 + high, 0, 0, views,
    :now - id * 1000, :now, iif(high, '<div id="plugin-' || (id % 80) || '">', ''),
    hex(zeroblob(50))
FROM pages CROSS JOIN (SELECT 0 AS high UNION SELECT 1) WHERE NOT high OR id % 4 = 0;
INSERT INTO incidents (site, rule, culprit, severity, opened_at)
SELECT '{SITE}', rule, culprit, severity, min(first_seen) FROM findings GROUP BY rule, culprit;
UPDATE findings SET incident = (
    SELECT id FROM incidents WHERE (rule, culprit) = (findings.rule, findings.culprit));
INSERT INTO excerpts
SELECT id, hex(zeroblob(60)), culprit, hex(zeroblob(60)), 1 FROM findings WHERE severity = 4;
INSERT INTO redirects (url, dry_run, site, location, status, reason, count, last_seen)
SELECT rtrim(url, '/'), 0, site, url, 301, 'trailing_slash', views, :now FROM pages
WHERE id % 10 = 0;
INSERT INTO referrers (parent, url, internal, count, inherited, last_seen)
SELECT id, site || '/', 1, count, 0, last_seen FROM redirects
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    lines: int


def run(folder: Path, *arguments: str) -> Cost:
    output, started = folder / "output", time.monotonic()
    with output.open("wb") as stdout:
        command = [binary(), *arguments, "--fail-on", "never"]
        child = subprocess.Popen(command, cwd=folder, stdout=stdout)
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.monotonic() - started
    if status != 0:
        raise Failure(f"{' '.join(arguments)} failed")
    with output.open("rb") as lines:
        return Cost(
            seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, sum(1 for _ in lines)
        )


def write_pages(root: Path, count: int) -> None:
    """Pages of 100 KB, each with a menu and links to two more."""
    # Without the template's own links, which lead to no page.
    template = PageWriter().page("PAGE", True, HEAD_BYTES).replace(b"<a href", b"<a title")
    for number in range(count):
        path = f"{number}/" if number else ""
        onward = [*range(1, MENU_LINKS), 2 * number + 1, 2 * number + 2]
        links = "".join(f'<a href="/{it}/">{it}</a>' for it in onward if it < count)
        # A text of its own keeps it from being a duplicate.
        own = template.replace(b"<main>", f"<main><h1>Page {number}</h1>".encode())
        page = own.replace(b"PAGE", f"{SITE}/{path}".encode()) + links.encode()
        (root / path).mkdir(exist_ok=True, parents=True)
        (root / path / "index.html").touch()
        (root / path / "index.html.gz").write_bytes(gzip.compress(page, 1))


def crawl(bench: Bench, setup: Setup, count: int) -> bool:
    write_pages(bench.root, count)
    origin = servers.origin(setup, bench.root)
    with servers.running(origin, setup.home, setup.origin_port, bench.load_cpus):
        cost = run(setup.home, "audit", "--config", "canonry.toml", "--crawl", "--format", "json")
    if cost.lines != count:
        raise Failure(f"{cost.lines} lines for {count} pages")
    show(f"audit --crawl, {count:,} pages", cost)
    return cost.megabytes < CRAWL_LIMIT_MB


def report(bench: Bench, setup: Setup) -> bool:
    database = setup.home / "canonry.db"
    with servers.running([binary(), "serve"], setup.home, setup.port, bench.proxy_cpus):
        deadline = time.monotonic() + servers.START_SECONDS
        while not has_tables(database) and time.monotonic() < deadline:
            time.sleep(0.02)
    with closing(sqlite3.connect(database)) as store, store:
        for statement in FILL.split(";"):
            store.execute(statement, {"now": int(time.time() * 1000)})
    slowest = 0.0
    for name in ("table", "json", "csv", "html"):
        costs = [run(setup.home, "report", "--format", name) for _ in range(ROUNDS)]
        median = sorted(costs, key=lambda cost: cost.seconds)[ROUNDS // 2]
        show(f"report --format {name}, {STORE_PAGES:,} pages", median)
        slowest = max(slowest, median.seconds)
    return slowest < REPORT_LIMIT_SECONDS


def has_tables(database: Path) -> bool:
    with closing(sqlite3.connect(database)) as store:
        return bool(store.execute("PRAGMA user_version").fetchone()[0])


def show(name: str, cost: Cost) -> None:
    print(
        f"{name:<40}{cost.seconds:>10.2f}{cost.cpu_seconds:>10.2f}{cost.megabytes:>10.0f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/loadtest/run answers", description=__doc__)
    parser.add_argument("--pages", type=options.positive, default=10_000, metavar="N")
    pages = parser.parse_args().pages

    with new_bench() as bench:
        port, tls_port, origin_port = servers.free_ports(3)
        workload = WORKLOADS["html-gzip-verify"]
        setup = Setup(workload, bench.temp, port, tls_port, origin_port, bench.cert, bench.key)
        setup.write(
            "canonry.toml",
            f'site.url = "{SITE}"\norigin.url = "http://{LOOPBACK}:{origin_port}"\n'
            f'server = {{ listen = ["{LOOPBACK}:{port}"], trusted_proxies = ["{LOOPBACK}"] }}\n',
        )
        os.sched_setaffinity(0, bench.proxy_cpus)
        print(f"{'':<40}{'seconds':>10}{'of CPU':>10}{'peak MB':>10}")
        if not all([crawl(bench, setup, pages), report(bench, setup)]):
            raise SystemExit(f"over {CRAWL_LIMIT_MB} MB, or {REPORT_LIMIT_SECONDS} seconds")


if __name__ == "__main__":
    main()

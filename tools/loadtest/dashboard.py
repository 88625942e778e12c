"""Times the dashboard's screens on a huge map, a full store and many sites, and times an edit."""

from __future__ import annotations

import argparse
import http.client
import re
import sqlite3
import statistics
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

from answers import has_tables

from harness import options, servers
from harness.bench import new_bench
from harness.canonry import binary
from harness.servers import LOOPBACK
from harness.workloads import HOST, SITE, Failure

LIMIT_SECONDS = 1
TOKEN = "the benchmark's own token"
OLD, NEW = "/2019/05/an-old-post-number-%d.html", "/a-new-post-number-%d/"

# Each page has a finding. Half of them are on the first site, and the rest are spread over the
# others. The lists of redirects and of missing URLs are a tenth as long, as in a full store.
FILL = f"""
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :findings),
    s(i, site) AS (SELECT i, iif(i % 2 = 0 OR :sites = 1, '{SITE}',
        'https://www.s' || (1 + i / 2 % max(:sites - 1, 1)) || '.test') FROM n),
    u(i, site, url) AS (SELECT i, site, site || '/a-new-post-number-' || i || '/' FROM s)
INSERT INTO pages (id, key, site, url, status, noindex, views, last_seen)
SELECT i, url, site, url, 200, 0, 1 + i % 9, :now FROM u;
INSERT INTO findings (page, rule, severity, source, repaired, count, first_seen, last_seen, culprit,
    message)
SELECT id, iif(id % 3, 'CANONICAL-MISSING', 'META-OUTSIDE-HEAD'), iif(id % 3, 3, 4), 0, 0, views,
    :now - id * 1000, :now, iif(id % 3, '', '<div id="plugin-' || (id % 7) || '">'),
    'the page names no canonical URL in its head'
FROM pages;
INSERT INTO incidents (site, rule, culprit, severity, opened_at)
SELECT site, rule, culprit, severity, min(findings.first_seen)
FROM findings JOIN pages ON pages.id = page GROUP BY site, rule, culprit;
UPDATE findings SET incident = (
    SELECT incidents.id FROM pages JOIN incidents USING (site)
    WHERE pages.id = page AND (rule, culprit) = (findings.rule, findings.culprit));
INSERT INTO redirects (url, dry_run, site, location, status, reason, count, last_seen, map_row)
SELECT site || '/2019/05/an-old-post-number-' || id || '.html', 0, site, url, 301, 'map', views,
    :now - id, 'moves.csv:' || id FROM pages WHERE id % 10 = 0;
INSERT INTO row_hits
SELECT site, '/2019/05/an-old-post-number-' || id || '.html', views, :now, :now - id FROM pages;
INSERT INTO not_found (key, site, url, status, count, first_seen, last_seen, importance)
SELECT missing, site, missing, 404, views, :now, :now, 0
FROM (SELECT *, site || '/blog/a-new-post-number-' || id AS missing FROM pages WHERE id % 10 = 0)
"""


def screens(rows: int) -> dict[str, str]:
    """Each screen's path, and text that shows that it has the right content."""
    site = f"site={HOST}"
    return {
        "/": "incidents need attention",
        f"/?{site}": "incidents need attention",
        "/findings": "Findings 1–50",
        "/findings?q=number-12": "number-12",
        f"/page?url={SITE}{NEW % 2}": "CANONICAL-MISSING",
        "/not-found": "1–50 of",
        "/redirects?sort=last": "1–50 of",
        "/map": f"of {rows:,} rows",
        f"/map?{site}&start={rows - 50}": OLD % (rows - 1),
        f"/map?{site}&q=post+number+{rows - 1}": OLD % (rows - 1),
        f"/map?{site}&sort=hits": f"of {rows:,} rows",
        f"/map?{site}&show=unused": "1–50 of",
    }


def ask(port: int, path: str, form: dict[str, str] | None = None) -> tuple[float, int, str]:
    """The seconds that a request takes, and its answer's status and text."""
    with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=120)) as connection:
        started, body = time.monotonic(), urlencode(form) if form else None
        headers = {"Authorization": f"Bearer {TOKEN}"}
        connection.request("POST" if form else "GET", path, body, headers)
        response = connection.getresponse()
        text = response.read().decode()
        return time.monotonic() - started, response.status, text


def write_files(home: Path, rows: int, sites: int, ports: list[int]) -> None:
    port, admin_port, origin_port = ports
    origin = f'origin.url = "http://{LOOPBACK}:{origin_port}"\n'
    for number in range(1, sites):
        (home / f"site-{number}.toml").write_text(
            f'site.url = "https://www.s{number}.test"\n{origin}'
        )
    (home / "moves.csv").write_text("".join(f"{OLD % n},{NEW % n}\n" for n in range(rows)))
    (home / "canonry.toml").write_text(
        f'include = ["site-*.toml"]\nsite.url = "{SITE}"\n{origin}redirect.maps = ["moves.csv"]\n'
        f'server = {{ listen = ["{LOOPBACK}:{port}"], trusted_proxies = ["{LOOPBACK}"] }}\n'
        f'admin = {{ listen = "{LOOPBACK}:{admin_port}", token = "{TOKEN}", edits = "edits" }}\n'
    )


def fill(database: Path, findings: int, sites: int) -> None:
    deadline = time.monotonic() + servers.START_SECONDS
    while not has_tables(database) and time.monotonic() < deadline:
        time.sleep(0.02)
    values = {"now": int(time.time() * 1000), "findings": findings, "sites": sites}
    with closing(sqlite3.connect(database)) as store, store:
        for statement in FILL.split(";"):
            store.execute(statement, values)


def time_edit(port: int, number: int) -> float:
    token = re.findall(r'name="token" value="([^"]+)"', ask(port, "/map?show=own")[2])[0]
    row = {"site": SITE, "from": f"/added-{number}", "to": NEW % 2, "status": "301"}
    seconds, status, text = ask(port, "/map", {"token": token, **row})
    if status != 303:
        raise Failure(f"an edit was answered {status}: {text[-2000:]}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/loadtest/run dashboard", description=__doc__)
    for name, size in (("rows", 1_000_000), ("findings", 100_000), ("sites", 500), ("rounds", 5)):
        parser.add_argument(f"--{name}", type=options.positive, default=size, metavar="N")
    sizes = parser.parse_args()

    with new_bench() as bench:
        home, ports, slowest = bench.temp, servers.free_ports(3), 0.0
        write_files(home, sizes.rows, sizes.sites, ports)
        print(f"{sizes.rows:,} rows, {sizes.findings:,} findings, {sizes.sites:,} sites")
        with servers.running([binary(), "serve"], home, ports[1], bench.proxy_cpus):
            fill(home / "canonry.db", sizes.findings, sizes.sites)
            for path, expected in screens(sizes.rows).items():
                answers = [ask(ports[1], path) for _ in range(sizes.rounds)]
                if any(status != 200 or expected not in text for _, status, text in answers):
                    raise Failure(f"{path} lacks {expected!r}")
                seconds = statistics.median(answer[0] for answer in answers)
                print(f"{path:<66}{seconds:>8.3f} s", flush=True)
                slowest = max(slowest, seconds)
            seconds = statistics.median(time_edit(ports[1], n) for n in range(sizes.rounds))
            print(f"{'adding a row, until it is live':<66}{seconds:>8.3f} s")
    if slowest >= LIMIT_SECONDS:
        raise SystemExit(f"a screen takes {LIMIT_SECONDS} second or more")


if __name__ == "__main__":
    main()

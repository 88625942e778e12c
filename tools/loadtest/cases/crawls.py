"""The commands that ask a live site, beside curl fetching the same pages."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from pathlib import Path

from harness import livesite, store
from harness.bench import Bench
from harness.canonry import binary
from harness.livesite import fetching_seconds, path_of, site_folder
from harness.measure import find
from harness.servers import LOOPBACK, free_ports
from harness.sweep import Case, Cost, Timing, command_cost
from harness.workloads import SITE, Failure

CRAWL_LIMIT_MB = 100
WATCH = "watch.rate = 1000"


def run(folder: Path, arguments: str, lines: int | None = None) -> Cost:
    cost = command_cost([binary(), *arguments.split()], folder, exit_codes=(0, 1))
    with (folder / "stdout").open("rb") as output:
        if lines not in (None, printed := sum(1 for _ in output)):
            raise Failure(f"{printed} lines in place of {lines}")
    return cost


def on_site(command: Callable[[Path, int], Cost], keys: str = "") -> Callable[..., Timing]:
    """Times a command in a folder whose policy file names the live site."""

    def measure(bench: Bench, folder: Path, pages: int) -> Timing:
        with livesite.origin(bench, folder, site_folder(bench, pages)) as port:
            store.write_policy(folder, 0, port, keys)
            return Timing(command(folder, pages), fetching_seconds(bench, pages))

    return measure


def crawl(folder: Path, pages: int) -> Cost:
    cost = run(folder, "audit --config canonry.toml --crawl --format json", pages)
    if cost.megabytes >= CRAWL_LIMIT_MB:
        raise Failure(f"it takes {cost.megabytes:.0f} MB")
    return cost


def sitemaps(folder: Path, pages: int) -> Cost:
    return run(folder, f"audit --config canonry.toml --sitemap {SITE}/ --format json", pages)


def expect(folder: Path, pages: int) -> Cost:
    (folder / "moves.csv").write_text("".join(f"/old/{n},{path_of(n)}\n" for n in range(pages)))
    cost = run(folder, "audit --config canonry.toml --expect moves.csv --format json", pages)
    if '"ok":false' in (folder / "stdout").read_text():
        raise Failure("a row has failed")
    return cost


def probe(folder: Path, pages: int) -> Cost:
    cost = run(folder, f"probe --sample {pages}")
    if int(find(r"from (\d+) pages", output := (folder / "stdout").read_text())[0]) < pages:
        raise Failure(f"it did not ask for every page: {output}")
    return cost


def watch(folder: Path, pages: int) -> Cost:
    """The first round, in which every page is new."""
    database = folder / store.DATABASE
    script = f'rm -f {database}; exec "$0" watch --once --fail-on never'
    cost = command_cost(["sh", "-c", script, binary()], folder)
    if store.count(database, "pages WHERE known_since NOT NULL AND fingerprint NOT NULL") != pages:
        raise Failure("not every page is remembered")
    return cost


def match(bench: Bench, folder: Path, pages: int) -> Timing:
    """Every page has moved to another folder."""
    ports = dict(zip(("old", "new"), free_ports(2), strict=True))
    urls = {name: f"http://{LOOPBACK}:{port}" for name, port in ports.items()}
    old, new = (site_folder(bench, pages, url, name) for name, url in urls.items())
    with (
        livesite.origin(bench, folder, old, ports["old"]),
        livesite.origin(bench, folder, new, ports["new"]),
    ):
        cost = run(folder, f"match {urls['old']}/ {urls['new']}/ --format json", pages)
    for record in map(json.loads, (folder / "stdout").read_text().splitlines()):
        if (
            record["from"].replace(urls["old"], urls["new"]).replace("/old/", "/new/")
            != record["to"]
        ):
            raise Failure(f"a wrong match: {record}")
    return Timing(cost, 2 * fetching_seconds(bench, pages))


def recheck(folder: Path, pages: int) -> Cost:
    """Every page had a finding, and has been fixed since."""
    database, faulty = folder / store.DATABASE, folder / "faulty.db"
    command_cost(["sh", "-c", '[ -e canonry.db ] || "$0" watch --once', binary()], folder)
    fill = """INSERT INTO findings (page, rule, severity, source, repaired, count, first_seen,
        last_seen, culprit, message)
    SELECT id, 'CANONICAL-MISSING', 3, 0, 0, 1, last_seen, last_seen, '', ''
    FROM pages WHERE views"""
    store.execute(database, fill)
    shutil.copy(database, faulty)
    script = f'cp {faulty} {database}; exec "$0" report --recheck --resolved --format json'
    cost = command_cost(["sh", "-c", script, binary()], folder)
    if (folder / "stdout").read_text().count("CANONICAL-MISSING") != pages:
        raise Failure("not every finding is resolved")
    return cost


def alert(bench: Bench, folder: Path, receivers: int) -> Timing:
    with livesite.origin(bench, folder, bench.root) as port:
        paths = [f"/hook?to={number}" for number in range(receivers)]
        tables = (f'[[alert]]\nurl = "http://{LOOPBACK}:{port}{path}"\n' for path in paths)
        store.write_policy(folder, 0, port, "".join(tables))
        cost = run(folder, "alert --test", receivers)
        curl = [*livesite.write_curl_list(folder, port, paths), "--data", "{}"]
        return Timing(cost, command_cost(curl, folder).seconds)


CASES = [
    Case("audit --crawl", "pages", 100, 1000, "curl", on_site(crawl)),
    Case("audit --sitemap", "pages", 10, 100, "curl", on_site(sitemaps)),
    Case(
        "audit --expect", "rows", 10, 100, "curl", on_site(expect, 'redirect.maps = ["moves.csv"]')
    ),
    Case("probe", "pages", 4, 40, "curl", on_site(probe)),
    Case("match of live sites", "pages", 10, 100, "curl", match),
    Case("watch --once", "pages", 10, 100, "curl", on_site(watch, WATCH)),
    Case("report --recheck", "pages", 10, 100, "curl", on_site(recheck, WATCH)),
    # A file may have 16 receivers at most.
    Case("alert --test", "receivers", 1, 1, "curl", alert),
]

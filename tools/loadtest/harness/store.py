"""A findings database as a busy proxy leaves it, and the policy files that go with it."""

from __future__ import annotations

import json
import random
import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from . import servers
from .bench import Bench
from .canonry import binary
from .servers import LOOPBACK
from .sweep import command_cost
from .workloads import SITE, Failure, PageWriter

DATABASE = "canonry.db"
TOKEN = "the benchmark's own token"
PAGES_PER_SITE = 200
SECTIONS = ("/2024/05/", "/product/", "/de/ratgeber/", "/")

# Every page has a finding, and a quarter have a second one with a culprit and an excerpt. The lists
# of redirects and of missing URLs are a tenth as long as the pages, as in a full store.
FILL = """
INSERT INTO findings (page, rule, severity, source, repaired, count, first_seen, last_seen, culprit,
    message)
SELECT id, iif(high, 'META-OUTSIDE-HEAD', 'CANONICAL-MISSING'), 3 + high, 0, 0, views,
    :now - id * 1000, :now, iif(high, '<div id="plugin-' || (id % 28) || '">', ''),
    iif(high, 'an element ends the head early, so search engines ignore the canonical after it',
        'the page names no canonical URL in its head')
FROM pages CROSS JOIN (SELECT 0 AS high UNION SELECT 1) WHERE NOT high OR id % 8 < 2;
INSERT INTO incidents (site, rule, culprit, severity, told_severity, opened_at)
SELECT site, rule, culprit, severity, severity, min(findings.first_seen)
FROM findings JOIN pages ON pages.id = page GROUP BY site, rule, culprit;
UPDATE findings SET incident = (
    SELECT incidents.id FROM pages JOIN incidents USING (site)
    WHERE pages.id = page AND (rule, culprit) = (findings.rule, findings.culprit));
INSERT INTO excerpts
SELECT id, hex(zeroblob(60)), culprit, hex(zeroblob(60)), 1 FROM findings WHERE severity = 4;
INSERT INTO listings SELECT key, site || '/sitemap.xml', :now, :now, 0 FROM pages;
INSERT INTO histories SELECT id, :now, :history FROM pages WHERE id % 10 = 4;
INSERT INTO redirects (url, dry_run, site, location, target, status, reason, count, last_seen)
SELECT rtrim(url, '/'), 0, site, url, key, 301, 'trailing_slash', views, :now - id
FROM pages WHERE id % 20 < 2;
INSERT INTO referrers (parent, url, internal, count, inherited, last_seen)
SELECT id, site || '/', 1, count, 0, last_seen FROM redirects;
INSERT INTO row_hits SELECT site, printf(:old, id), views, :now, :now - id FROM pages;
INSERT INTO not_found (key, site, url, status, count, first_seen, last_seen, importance)
SELECT typo, site, typo, 404, views, :now, :now, 2
FROM (SELECT *, rtrim(url, '/') || 's/' AS typo FROM pages WHERE id % 20 IN (2, 3));
INSERT INTO not_found_referrers SELECT id, site || '/', 1, count, 0, :now, 0 FROM not_found;
INSERT INTO moves (key, site, url, target, target_key, why, at, sound_at, is_applied)
SELECT old, site, old, url, key, 'identity', :now - id, :now - id, 0
FROM (SELECT *, site || '/draft-' || id || '/' AS old FROM pages WHERE id % 100 < 2)
"""
OLD_PATH = "/2019/05/an-old-post-number-%d.html"


@cache
def vocabulary() -> list[str]:
    return PageWriter().vocabulary


def words_of(number: int) -> list[str]:
    rng = random.Random(number)
    return rng.choices(vocabulary(), k=rng.randint(4, 7))


def path_of(number: int) -> str:
    return f"{SECTIONS[number // 2 % len(SECTIONS)]}{'-'.join(words_of(number))}/"


def sites_of(pages: int) -> list[str]:
    return [SITE, *(f"https://www.s{it}.test" for it in range(1, pages // PAGES_PER_SITE))]


def findings_of(pages: int) -> int:
    return pages + pages // 4


def page_rows(pages: int) -> Iterator[tuple[int, str, str, str]]:
    """The even pages are on the first site, and the odd ones are spread over the others."""
    others = sites_of(pages)[1:] or [SITE]
    for number in range(pages):
        site = others[number // 2 % len(others)] if number % 2 else SITE
        title = f"{' '.join(words_of(number)).capitalize()} | An example"
        yield number, site, site + path_of(number), title


def write_policy(home: Path, pages: int, origin_port: int, keys: str = "") -> None:
    origin = f'origin.url = "http://{LOOPBACK}:{origin_port}"\n'
    for number, site in enumerate(sites_of(pages)[1:]):
        (home / f"site-{number}.toml").write_text(f'site.url = "{site}"\n{origin}')
    include = 'include = ["site-*.toml"]\n' if len(sites_of(pages)) > 1 else ""
    (home / "canonry.toml").write_text(f'{include}site.url = "{SITE}"\n{origin}{keys}\n')


@contextmanager
def serving(
    bench: Bench, home: Path, pages: int, origin_port: int, keys: str = ""
) -> Iterator[tuple[int, int, int]]:
    """Runs the proxy on the store in `home`. Yields its process id, its port and its admin port."""
    port, admin_port = servers.free_ports(2)
    keys += f"""
server = {{ listen = ["{LOOPBACK}:{port}"], trusted_proxies = ["{LOOPBACK}"] }}
admin = {{ listen = "{LOOPBACK}:{admin_port}", token = "{TOKEN}", edits = "edits" }}
log.access = "off"
"""
    write_policy(home, pages, origin_port, keys)
    with servers.running([binary(), "serve"], home, admin_port, bench.proxy_cpus) as pid:
        wait_until_idle(pid)
        yield pid, port, admin_port


def wait_until_idle(pid: int, seconds: float = 0.1) -> None:
    """Returns once no thread has been seen at work for so long. The writer rests for 50 ms."""
    deadline, last_work = time.monotonic() + 60, time.monotonic()
    while time.monotonic() - last_work < seconds:
        time.sleep(0.01)
        try:
            stats = [it.read_text() for it in Path(f"/proc/{pid}/task").glob("*/stat")]
        except OSError:  # A thread has just ended.
            continue
        if any(stat.rpartition(") ")[2][0] in "RD" for stat in stats):
            last_work = time.monotonic()
        if last_work > deadline:
            raise Failure("the proxy does not come to rest")


def count(database: Path, rows: str) -> int:
    with closing(sqlite3.connect(database, timeout=30)) as store:
        return int(store.execute(f"SELECT count(*) FROM {rows}").fetchone()[0])


def execute(database: Path, statement: str) -> None:
    with closing(sqlite3.connect(database)) as store, store:
        store.execute(statement)


@cache
def full_store(bench: Bench, pages: int) -> Path:
    """A database that its callers share, and so must not change."""
    home = bench.temp / f"store-{pages}"
    home.mkdir()
    with serving(bench, home, 0, servers.free_ports(1)[0]):
        deadline = time.monotonic() + servers.START_SECONDS
        while not count(home / DATABASE, "sqlite_master") and time.monotonic() < deadline:
            time.sleep(0.02)
    now = int(time.time() * 1000)
    changes = [[now - day * 86_400_000, "title", f"Draft {day}", "Final"] for day in (3, 2, 1)]
    history = zlib.compress(json.dumps(changes).encode(), wbits=-15)
    with closing(sqlite3.connect(home / DATABASE)) as store, store:
        store.execute("PRAGMA cache_size = -20000")
        store.executemany(
            f"""INSERT INTO pages (id, site, key, url, title, status, noindex, views, weight,
                first_seen, last_seen, checked_at, known_since, sound_at, fingerprint)
            VALUES (?1 + 40, ?2, ?3, ?3, ?4, 200, 0, 1 + ?1 % 9, 30,
                {now}, {now}, {now}, {now}, {now}, randomblob(256))""",
            page_rows(pages),
        )
        for statement in FILL.split(";"):
            store.execute(statement, {"now": now, "history": history, "old": OLD_PATH})
    return home / DATABASE


def copy_store(bench: Bench, home: Path, pages: int) -> Path:
    return Path(shutil.copy(full_store(bench, pages), home))


@cache
def scan_seconds(bench: Bench, pages: int, tables: str) -> float:
    """The CPU time in which the sqlite3 shell prints these tables of the store."""
    database = full_store(bench, pages)
    queries = [f"SELECT * FROM {table}" for table in tables.split()]
    return command_cost(["sqlite3", database, *queries], database.parent).seconds

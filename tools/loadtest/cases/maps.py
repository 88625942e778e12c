"""Loading policies and redirect maps, and looking URLs up in them."""

from __future__ import annotations

import json
import os
import signal
import time
from pathlib import Path

from harness import measure
from harness.bench import Bench
from harness.canonry import RULE_SHAPES, Canonry, binary
from harness.files import CYRILLIC, POLICY, expect_output, slugs, write_lines, write_policy
from harness.sweep import Case, Cost, Timing, command_cost, reading_seconds
from harness.workloads import SITE, WORKLOADS, Failure

LOOKUPS = 20_000
# A row's `from`, and a path that it moves. N stands for a number, and SLUG for some words.
REGEXES = [
    ("^/SLUG/(.*)$", "/SLUG/a/b/"),
    (r"^/SLUG/([\w-]+)/(\d+)/?$", "/SLUG/a/7/"),
    (r"^/\d\d\d\d/\d\d/SLUG/?$", "/2019/05/SLUG/"),
    ("^(?i)/.*SLUG.*$", "/tag/SLUG/feed/"),
    ("^/(en|de|fr)/(blog|news)/(SLUG|post-N)(/.*)?$", "/de/news/post-N/"),
    (r"^/product/.*[-_]N\.html$", "/product/SLUG-N.html"),
]
WILDCARDS = [
    ("/SLUG/*", "/SLUG/a/b/"),
    ("/{year:digits}/{month}/SLUG", "/2019/05/SLUG/"),
    ("/shop/*?category=N", "/shop/hats/?category=N"),
    ("/forum/{board}?topic=N", "/forum/help/?topic=N&start=20"),
]


def filled(shapes: list[tuple[str, str]], count: int) -> list[tuple[str, str]]:
    def fill(text: str, number: int, slug: str) -> str:
        return text.replace("N", str(number)).replace("SLUG", slug)

    return [
        (fill(source, n, slug), fill(path, n, slug))
        for n, slug in enumerate(slugs(count))
        for source, path in [shapes[n % len(shapes)]]
    ]


def write_map(folder: Path, rows: list[tuple[str, str]]) -> Path:
    return write_lines(folder / "map.csv", (f"{source},{target}" for source, target in rows))


def check_cost(folder: Path, map_file: Path, rows: int) -> Cost:
    write_policy(folder, map_file)
    cost = command_cost([binary(), "check"], folder)
    expect_output(folder, f", {rows} map rows")
    return cost


def nginx_seconds(folder: Path, rows: list[tuple[str, str]]) -> float:
    """What `nginx -t` takes for the same rows as a `map`."""
    entries = (f'"{"~" * source.startswith("^")}{source}" {target};' for source, target in rows)
    start = "pid nginx.pid; pcre_jit on; events {} http { access_log off;"
    temp = [f"{it}_temp_path temp;" for it in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")]
    table = "map_hash_max_size 4194304; map_hash_bucket_size 256; map $uri $moved {"
    config = write_lines(folder / "nginx.conf", [start, *temp, table, *entries, "}}"])
    return command_cost(["nginx", "-t", "-e", "stderr", "-p", folder, "-c", config], folder).seconds


def plain_rows(count: int) -> list[tuple[str, str]]:
    return [(f"/2019/05/{slug}.html", f"/{slug}/") for slug in slugs(count)]


def check_plain(_bench: Bench, folder: Path, count: int) -> Timing:
    rows = plain_rows(count)
    return Timing(check_cost(folder, write_map(folder, rows), count), nginx_seconds(folder, rows))


def check_mixed(_bench: Bench, folder: Path, count: int) -> Timing:
    names, lines = slugs(count + 10), ["from,to,status,when"]
    for n, slug in enumerate(names[:count]):
        word = slug.translate(CYRILLIC)
        shapes = [
            f"/Статьи/{word}/,/новости/{word}/",
            f"/index.php?option=com_content&view=article&id={n},/{slug}/",
            f"/{slug}/*,/new/{slug}/,302,missing",
            f"http://example.test/{slug}.html,https://other.test/{slug}/",
            # A page that moved ten times.
            f"/{slug}/,/{names[n + 5] if n % 50 < 45 else 'last'}/",
        ]
        lines.append(shapes[n % len(shapes)])
    file = write_lines(folder / "map.csv", lines)
    return Timing(check_cost(folder, file, count), reading_seconds(folder, file))


def check_regexes(_bench: Bench, folder: Path, count: int) -> Timing:
    rows = [(source, f"/new/{n}/") for n, (source, _) in enumerate(filled(REGEXES, count))]
    return Timing(check_cost(folder, write_map(folder, rows), count), nginx_seconds(folder, rows))


def check_plugin_export(_bench: Bench, folder: Path, count: int) -> Timing:
    def entry(n: int, slug: str) -> dict[str, object]:
        is_regex = n % 100 == 0
        flags = {"flag_query": "exact", "flag_case": True, "flag_trailing": True}
        return {
            "id": n,
            "url": f"^/{slug}/(.*)" if is_regex else f"/{slug}/",
            "match_data": {"source": {**flags, "flag_regex": is_regex}},
            "action_code": 301,
            "action_type": "url",
            "action_data": {"url": f"/new/{slug}/"},
            "match_type": "url",
            "title": "",
            "hits": n % 7,
            "regex": is_regex,
            "group_id": 1,
            "position": n,
            "enabled": True,
        }

    entries = [entry(n, slug) for n, slug in enumerate(slugs(count))]
    file = write_lines(folder / "redirection.json", [json.dumps({"redirects": entries})])
    return Timing(check_cost(folder, file, count), reading_seconds(folder, file))


def look_up(_bench: Bench, folder: Path, count: int) -> Timing:
    """The time includes loading the rows."""
    rows = filled(REGEXES + WILDCARDS, count)
    paths = (SITE + rows[n * 7919 % count][1] for n in range(LOOKUPS))
    urls = write_lines(folder / "urls.txt", paths)
    write_policy(folder)
    baseline = command_cost([binary(), "explain"], folder, stdin=urls)
    moves = [(source, f"/new/{n}/") for n, (source, _) in enumerate(rows)]
    write_policy(folder, write_map(folder, moves))
    cost = command_cost([binary(), "explain"], folder, stdin=urls)
    expect_output(folder, f"redirect 301 {SITE}/new/", LOOKUPS)
    return Timing(cost, baseline.seconds)


def check_sites(_bench: Bench, folder: Path, count: int) -> Timing:
    server, site = POLICY.split("[origin]")
    rules = [f"[[rule]]\n{RULE_SHAPES[n % len(RULE_SHAPES)].format(n)}" for n in range(10)]
    files = [write_lines(folder / "canonry.toml", ['include = ["sites/*.toml"]', server])]
    for n in range(count):
        own = ["[origin]" + site.replace("example", f"site-{n}"), f'[redirect]\nmaps = ["{n}.csv"]']
        files.append(write_lines(folder / f"sites/{n}.toml", own + rules))
        files.append(write_lines(folder / f"sites/{n}.csv", (f"/{i},/new/{i}/" for i in range(20))))
    cost = command_cost([binary(), "check"], folder)
    expect_output(folder, f"ok, {count} sites, {count * 20} map rows")
    return Timing(cost, reading_seconds(folder, *files))


def serve_and_reload(bench: Bench, folder: Path, count: int) -> Timing:
    rows = plain_rows(count)
    launcher = Canonry(map_file=write_map(folder, rows))
    with bench.proxy(WORKLOADS["redirect"], launcher) as (setup, pid):
        log, deadline = setup.home / "server.log", time.monotonic() + 60
        measure.fetch(measure.connect(setup), setup, bench.root)
        os.kill(pid, signal.SIGHUP)
        while '"reloaded' not in log.read_text():
            if time.monotonic() > deadline:
                raise Failure(f"no reload: {log.read_text()[-400:]}")
            time.sleep(0.02)
        cost = Cost(measure.cpu_seconds(pid), measure.memory_kb(pid, "VmHWM") * 1024 / 1e6)
    return Timing(cost, 2 * nginx_seconds(folder, rows))


CASES = [
    Case("check a map of plain rows", "rows", 100, 50_000, "nginx -t", check_plain),
    Case("check rows with queries, chains, Cyrillic", "rows", 100, 20_000, "wc", check_mixed),
    Case("check regular expressions", "rows", 10, 1000, "nginx -t", check_regexes),
    Case("check Redirection's JSON", "rows", 100, 10_000, "wc", check_plugin_export),
    Case("check many sites", "sites", 25, 250, "wc", check_sites),
    Case(f"explain {LOOKUPS:,} URLs among patterns", "rows", 10, 500, "no map", look_up),
    Case("serve: start and reload", "rows", 100, 30_000, "nginx -t, twice", serve_and_reload),
]

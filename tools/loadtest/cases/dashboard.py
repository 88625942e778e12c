"""The dashboard's screens and edits. The map has ten rows for each page, and a site 200 pages."""

from __future__ import annotations

import http.client
import itertools
import json
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from harness import livesite, measure, store
from harness.bench import Bench
from harness.servers import LOOPBACK
from harness.store import OLD_PATH, TOKEN
from harness.sweep import Case, Cost, Timing, median_cost, reading_seconds
from harness.workloads import HOST, SITE, Failure

LIMIT_SECONDS = 1
ROWS_PER_PAGE = 10
NEW_PATH = "/a-new-post-number-%d/"
MAP = "moves.csv"
SQLITE, WC = "sqlite3", "wc of the map"

# Each screen's path, the tables that its baseline prints, and text that it must show.
SCREENS = {
    "overview": ("/", "findings pages", "incidents need attention"),
    "overview of a site": (f"/?site={HOST}", "findings pages", "incidents need attention"),
    "findings": ("/findings", "findings", "Findings 1–50"),
    "findings, searched": ("/findings?q=plugin-12", "findings pages", "plugin-12"),
    "page": (f"/page?url={SITE}{store.path_of(2)}", "robots", "CANONICAL-MISSING"),
    "not found": ("/not-found", "not_found pages", "1–50 of"),
    "redirects": ("/redirects?sort=last", "redirects", "1–50 of"),
    "moves": ("/moves", "moves", "/draft-100/"),
    "explain": (f"/explain?url={SITE}{OLD_PATH % 7}", "robots", NEW_PATH % 7),
    "metrics": ("/metrics", "robots", "canonry_findings_dropped_total"),
    "map": ("/map", MAP, "of {rows:,} rows"),
    "map, last page": (f"/map?site={HOST}&start={{rows}}", MAP, "-{last}.html"),
    "map, searched": (f"/map?site={HOST}&q=post+number+{{last}}", MAP, "-{last}.html"),
    "map, by hits": (f"/map?site={HOST}&sort=hits", MAP, "of {rows:,} rows"),
    "map, unused rows": (f"/map?site={HOST}&show=unused", MAP, "1–50 of"),
    "map, download": (f"/map.csv?site={HOST}", MAP, "-{last}.html"),
}
EDITS = ("add a row", "dismiss", "undo", "upload", "import", "review", "history", "dismissed")


@dataclass
class Dashboard:
    pid: int
    port: int

    def ask(self, path: str, expected: str = "", form: dict[str, str] | None = None) -> str:
        """The text of a screen, or where a form leads."""
        with closing(http.client.HTTPConnection(LOOPBACK, self.port, timeout=120)) as connection:
            body = urlencode(form) if form else None
            headers = {"Authorization": f"Bearer {TOKEN}"}
            connection.request("POST" if form else "GET", path, body, headers)
            response = connection.getresponse()
            text = response.getheader("Location", ".")[1:] + response.read().decode()
        if response.status != (303 if form else 200) or expected not in text:
            raise Failure(f"{path} answers {response.status}, or lacks {expected!r}: {text[-900:]}")
        return text

    def cost(self, action: Callable[[], object], has_sequel: bool = False) -> Cost:
        """The proxy's CPU time. With a sequel, that of the writer taking up an edit counts too."""

        def once() -> Cost:
            before = measure.cpu_seconds(self.pid)
            action()
            if has_sequel:
                store.wait_until_idle(self.pid)
            return Cost(measure.cpu_seconds(self.pid) - before)

        return median_cost(once)


def parameters(link: str) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(link).query))


def time_edits(board: Dashboard, rows: int) -> Iterator[tuple[str, Cost]]:
    """An upload has a thousandth as many rows as the map."""
    token = re.findall(r'name="token" value="([^"]+)"', board.ask("/map?show=own"))[0]
    numbers = itertools.count(1)
    done: list[str] = []

    def post(path: str, expected: str = "done=", **fields: str) -> str:
        return board.ask(path, expected, {"token": token, "site": SITE, **fields})

    def add_row() -> None:
        post("/map", **{"from": f"/added-{next(numbers)}", "to": "", "status": "410"})

    def dismiss() -> None:
        incident = incidents.pop()
        done.append(parameters(post("/dismiss", incident=incident, reason="meant"))["done"])

    def undo() -> None:
        done.append(parameters(post("/undo", action=done.pop()))["done"])

    def upload(line: Callable[[str], str]) -> str:
        batch = next(numbers)
        text = "".join(line(f"/upload-{batch}/{it}") + "\n" for it in range(rows // 1000))
        return post("/import", "upload=", text=text)

    def upload_rows() -> str:
        return upload(lambda path: f"{path},{NEW_PATH % 1}")

    def review() -> None:
        guess = {"to": SITE + NEW_PATH % 1, "sure": True}
        board.ask(upload(lambda path: json.dumps({"from": SITE + path, **guess})), "/upload-")

    overview = board.ask(f"/?site={HOST}")
    incidents = sorted(set(re.findall(r'name="incident" value="(\d+)"', overview)), key=int)
    yield "add a row", board.cost(add_row, True)
    yield "dismiss", board.cost(dismiss, True)
    yield "dismissed", board.cost(lambda: board.ask("/dismissed", "meant"))
    yield "undo", board.cost(undo, True)
    yield "upload", board.cost(lambda: board.ask(upload_rows(), "/upload-"))
    yield (
        "import",
        board.cost(lambda: post("/import", do="import", **parameters(upload_rows())), True),
    )
    yield "review", board.cost(review)
    yield "history", board.cost(lambda: board.ask("/history", "Imported"))


@cache
def timings(bench: Bench, pages: int) -> dict[str, Timing]:
    """One run of the proxy serves all cases, since it takes seconds to load the largest map."""
    home, rows = bench.temp / f"dashboard-{pages}", ROWS_PER_PAGE * pages
    home.mkdir()
    store.copy_store(bench, home, pages)
    with (home / MAP).open("w") as file:
        file.writelines(f"{OLD_PATH % it},{NEW_PATH % it}\n" for it in range(rows))
    reading, found = reading_seconds(home, home / MAP), {}
    with (
        livesite.origin(bench, home, bench.root) as origin_port,
        store.serving(bench, home, pages, origin_port, f'redirect.maps = ["{MAP}"]') as proxy,
    ):
        board = Dashboard(proxy[0], proxy[2])
        for name, (path, tables, text) in SCREENS.items():
            path, text = (it.format(rows=rows, last=rows - 1) for it in (path, text))
            baseline = reading if tables == MAP else store.scan_seconds(bench, pages, tables)
            found[name] = Timing(board.cost(partial(board.ask, path, text)), baseline)
        found.update((name, Timing(cost, reading)) for name, cost in time_edits(board, rows))
    return found


def case(name: str, baseline: str) -> Case:
    def look_up(bench: Bench, _folder: Path, pages: int) -> Timing:
        timing = timings(bench, pages)[name]
        if name in SCREENS and "download" not in name and timing.canonry.seconds >= LIMIT_SECONDS:
            raise Failure(f"it takes {timing.canonry.seconds:.1f} seconds")
        return timing

    return Case(f"dashboard: {name}", "pages", 1000, 10_000, baseline, look_up)


CASES = [
    *(case(name, WC if tables == MAP else SQLITE) for name, (_, tables, _) in SCREENS.items()),
    *(case(name, WC) for name in EDITS),
]

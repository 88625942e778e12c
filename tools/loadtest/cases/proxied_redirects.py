"""Redirects by `serve` that depend on the origin, and requests with long heads."""

from __future__ import annotations

import shutil
import time
from functools import partial
from pathlib import Path

from harness.bench import Bench
from harness.canonry import Canonry
from harness.proxied import ask, beside_nginx, file_origin
from harness.servers import Setup
from harness.sweep import Case, Timing
from harness.workloads import SITE, Failure, PageWriter, Workload

LEARNING_SECONDS = 60
# nginx gets the wrong host, so that it redirects at once.
PLAIN_REDIRECT = Workload("redirect", "/", redirect=True)
BASELINE = "nginx, one plain redirect"


def in_turn(path: str, count: int) -> str:
    """A script by which wrk asks for `path` with each number below `count` in place of `%d`."""
    return f"""
local number = 0
function request()
    number = (number + 1) % {count}
    return wrk.format(nil, string.format("{path}", number))
end"""


def expect(status: int, location: str | None, setup: Setup) -> None:
    answer = ask(setup)
    if (answer.status, answer.location) != (status, location):
        raise Failure(f"want {status} {location}, got {answer.status} {answer.location}")


def write_page(root: Path, path: str, text: str = "") -> None:
    folder = root / path.strip("/")
    folder.mkdir(parents=True)
    head = f'<title>{text[:60]}</title><link rel="canonical" href="{SITE}{path}">'
    (folder / "index.html").write_text(f"<html><head>{head}</head><body><p>{text}")


def missing_rows(bench: Bench, folder: Path, rows: int) -> Timing:
    """The origin has none of the old URLs, and the fold asks it for the target."""
    write_page(folder, "/shop/")
    table = folder / "missing.csv"
    lines = (f"/range-{number}/*,/shop/,301,missing\n" for number in range(rows))
    table.write_text("from,to,status,when\n" + "".join(lines))
    workload, canonry = Workload("", "/range-0/a/"), Canonry(wordpress=True, map_file=table)
    with file_origin(bench, folder, workload, "identity") as port:
        check, script = partial(expect, 301, f"{SITE}/shop/"), in_turn("/range-%d/a/", rows)
        return beside_nginx(bench, port, workload, canonry, check, script, PLAIN_REDIRECT)


def learned_moves(bench: Bench, folder: Path, pages: int) -> Timing:
    """Each page is served, renamed, and found again by its text."""
    writer = PageWriter()
    texts = [f"{number} {writer.words(300)}" for number in range(pages)]

    def learn(setup: Setup) -> None:
        for name in ("old", "new"):
            shutil.rmtree(folder / "old", ignore_errors=True)
            for number, text in enumerate(texts):
                write_page(folder, f"/{name}/{number}/", text)
                ask(setup, f"/{name}/{number}/")
            # A move needs the new page to be first seen after the old one was stored.
            time.sleep(2)
        deadline = time.monotonic() + LEARNING_SECONDS
        for number in range(pages):
            while ask(setup, f"/old/{number}/").location != f"{SITE}/new/{number}/":
                if time.monotonic() > deadline:
                    raise Failure(f"the move of page {number} was not learned")
                time.sleep(0.5)

    workload, script = Workload("", "/old/0/"), in_turn("/old/%d/", pages)
    with file_origin(bench, folder, workload, "identity") as port:
        canonry = Canonry(wordpress=True, learn=True)
        return beside_nginx(bench, port, workload, canonry, learn, script, PLAIN_REDIRECT)


def folded(bench: Bench, folder: Path, pages: int) -> Timing:
    for number in range(pages):
        write_page(folder, f"/page-{number}/")
    workload, script = Workload("", "/page-0", redirect=True), in_turn("/page-%d", pages)
    with file_origin(bench, folder, workload, "identity") as port:
        check = partial(expect, 301, f"{SITE}/page-0/")
        return beside_nginx(bench, port, workload, Canonry(wordpress=True), check, script)


def long_query(bench: Bench, folder: Path, count: int) -> Timing:
    write_page(folder, "/shop/")
    names = ("utm_term", "filter_size", "colour", "orderby")
    query = "&".join(f"{names[number % 4]}{number or ''}=a" for number in range(count))
    workload = Workload("", f"/shop/?{query}")
    with file_origin(bench, folder, workload, "identity") as port:
        check = partial(expect, 200, None)
        return beside_nginx(bench, port, workload, Canonry(wordpress=True), check)


def many_cookies(bench: Bench, folder: Path, count: int) -> Timing:
    write_page(folder, "/shop/")
    cookies = "; ".join(f"cmplz_choice_{number}=allow" for number in range(count))
    workload = Workload("", "/shop/", more_headers=(("Cookie", cookies),))
    with file_origin(bench, folder, workload, "identity") as port:
        check = partial(expect, 200, None)
        return beside_nginx(bench, port, workload, Canonry(wordpress=True), check)


CASES = [
    Case("`serve`: a row for missing pages", "rows", 10, 1000, BASELINE, missing_rows),
    Case("`serve`: a learned move", "moves", 150, 200, BASELINE, learned_moves),
    Case("`serve`: a folded redirect", "pages", 1, 200, BASELINE, folded),
    Case("`serve`: a long query", "parameters", 2, 20, "nginx, passing it on", long_query),
    Case("`serve`: many cookies", "cookies", 2, 20, "nginx, passing it on", many_cookies),
]

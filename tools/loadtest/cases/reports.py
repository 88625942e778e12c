"""`report`, in each format and for each list, beside the sqlite3 shell printing the same tables."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from harness import store
from harness.bench import Bench
from harness.canonry import binary
from harness.store import findings_of
from harness.sweep import Case, Timing, command_cost
from harness.workloads import Failure

# For a report of the findings, in any format.
LIMIT_SECONDS = 2
FINDINGS = "findings pages"
# Whether the printed file is right for a store of so many pages.
Check = Callable[[Path, int], bool]


def lines(expected: Callable[[int], int]) -> Check:
    def check(output: Path, pages: int) -> bool:
        with output.open("rb") as text:
            return sum(1 for _ in text) == expected(pages)

    return check


def says(expected: Callable[[int], str]) -> Check:
    return lambda output, pages: expected(pages) in output.read_text()


def report(bench: Bench, folder: Path, pages: int, flags: str, tables: str, check: Check) -> Timing:
    command = [binary(), "report", "--fail-on", "never", *flags.split()]
    cost = command_cost([*command, "--database", str(store.full_store(bench, pages))], folder)
    if not check(folder / "stdout", pages):
        raise Failure(f"the report is wrong: {(folder / 'stdout').read_text()[:400]}")
    return Timing(cost, store.scan_seconds(bench, pages, tables))


def case(flags: str, tables: str, check: Check) -> Case:
    def measure(bench: Bench, folder: Path, pages: int) -> Timing:
        timing = report(bench, folder, pages, flags, tables, check)
        if tables == FINDINGS and timing.canonry.seconds >= LIMIT_SECONDS:
            raise Failure(f"it takes {timing.canonry.seconds:.1f} seconds")
        return timing

    return Case(f"report {flags}".strip(), "pages", 1000, 10_000, "sqlite3", measure)


def merge(bench: Bench, folder: Path, pages: int) -> Timing:
    """Two replicas that have seen the same pages."""
    flags = f"--format json --database {store.copy_store(bench, folder, pages)}"
    timing = report(bench, folder, pages, flags, FINDINGS, lines(findings_of))
    return Timing(timing.canonry, 2 * timing.baseline_seconds)


CASES = [
    case("", FINDINGS, says(lambda pages: f"{pages:,} pages")),
    case("--format json", FINDINGS, lines(findings_of)),
    case("--format csv", FINDINGS, lines(lambda pages: findings_of(pages) + 1)),
    case("--format html", FINDINGS, says(lambda pages: f"{pages:,} pages")),
    case("--limit 100000", FINDINGS, says(lambda pages: store.path_of(pages - 2))),
    case("--incidents", FINDINGS, says(lambda pages: "plugin-0")),
    case("--search plugin-12", FINDINGS, says(lambda pages: "plugin-12")),
    case("--redirects --format json", "redirects", lines(lambda pages: pages // 10)),
    case("--not-found --format json", "not_found pages", lines(lambda pages: pages // 10)),
    case("--not-found --format map", "not_found pages", says(lambda pages: store.path_of(2))),
    case("--changes --format json", "histories", lines(lambda pages: 3 * pages // 10)),
    case("--moves --format json", "moves", lines(lambda pages: pages // 50)),
    Case("report of two stores", "pages", 1000, 10_000, "sqlite3", merge),
]

"""Times each feature on a small input, a usual one and one ten times that, and ranks the gaps."""

from __future__ import annotations

import argparse
import importlib
import pkgutil
import re
import sys
import tempfile
from pathlib import Path

import cases

from harness.bench import FAILURES, Bench, new_bench
from harness.sweep import Case, Timing

# Ten times the input may take this many times as long: a sort, and colder caches.
MAX_GROWTH = 15
HEADING = (
    "| Feature | Sizes | Small, ms | Usual, ms | Ten times, ms | Peak MB | Baseline | Over it |\n"
    "|---|---|---|---|---|---|---|---|"
)


def all_cases() -> list[Case]:
    modules = pkgutil.iter_modules(cases.__path__, "cases.")
    return [case for module in modules for case in importlib.import_module(module.name).CASES]


def measure(bench: Bench, case: Case) -> list[Timing]:
    timings = []
    for size in case.sizes:
        with tempfile.TemporaryDirectory(dir=bench.temp) as folder:
            timings.append(case.measure(bench, Path(folder), size))
    return timings


def gap(timings: list[Timing]) -> float:
    """How many times the baseline canonry takes on the largest input."""
    return timings[-1].canonry.seconds / timings[-1].baseline_seconds


def rounded(number: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{float(f'{number:.3g}'):,g}" if number < 1000 else f"{number:,.0f}"


def row(case: Case, timings: list[Timing]) -> str:
    peak = timings[-1].canonry.megabytes
    cells = [
        case.name,
        " / ".join(f"{size:,}" for size in case.sizes) + f" {case.unit}",
        *(rounded(timing.canonry.seconds * 1000) for timing in timings),
        f"{peak:,.0f}" if peak else "",
        case.baseline,
        f"× {rounded(gap(timings))}",
    ]
    return "| " + " | ".join(cells) + " |"


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/loadtest/run features", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases with such a name")
    parser.add_argument("--ranked", action="store_true", help="list again, the worst gap first")
    args = parser.parse_args()

    results, problems = [], []
    print(HEADING)
    with new_bench() as bench:
        for case in (case for case in all_cases() if re.search(args.only, case.name)):
            try:
                timings = measure(bench, case)
            except FAILURES as error:
                problems.append(f"{case.name}: {error}")
                continue
            print(row(case, timings), flush=True)
            results.append((case, timings))
            growth = timings[2].canonry.seconds / timings[1].canonry.seconds
            if growth > MAX_GROWTH:
                problems.append(
                    f"{case.name}: ten times the input takes {growth:.0f} times as long"
                )
    if args.ranked:
        print(f"\n{HEADING}")
        for case, timings in sorted(results, key=lambda result: -gap(result[1])):
            print(row(case, timings))
    for problem in problems:
        print(f"FAILED: {problem}", file=sys.stderr)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())

"""Times `canonry match` on a made-up migration, and on one with ten times the pages."""

from __future__ import annotations

import argparse
import itertools
import json
import os
import random
import string
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import options
from harness.canonry import binary

MAX_GROWTH = 15
MAX_MEGABYTES = 2000
VOCABULARY = 100_000
FOLDERS = 40


def write_sites(folder: Path, pages: int, words: int) -> None:
    """Page n becomes page n. It keeps its title, or its text, or both, and seldom its slug."""
    rng = random.Random(1)
    known = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9))) for _ in range(VOCABULARY)
    ]
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def say(count: int) -> list[str]:
        return rng.choices(known, cum_weights=zipf, k=count)

    old_menu, new_menu = say(40), say(40)
    with (folder / "old.jsonl").open("w") as old, (folder / "new.jsonl").open("w") as new:
        for number in range(pages):
            slug, title, text = say(5), say(6), say(words)
            for file, site, menu in ((old, "old", old_menu), (new, "new", new_menu)):
                page = {
                    "url": f"/{site}-{number % FOLDERS}/how-to-{'-'.join(slug)}/",
                    "title": f"{' '.join(title)} | {site}",
                    "text": " ".join(menu + text),
                }
                file.write(json.dumps(page) + "\n")
                if site == "old":
                    slug = slug if number % 5 == 0 else say(5)
                    title = say(6) if number % 3 == 1 else title
                    text = say(words) if number % 3 == 2 else text


def measure(folder: Path) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of one run."""
    command = [binary(), "match", "old.jsonl", "new.jsonl", "--format", "json"]
    with (folder / "out.jsonl").open("wb") as out:
        process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit("canonry match failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def count_sure(folder: Path) -> tuple[int, int]:
    """How many sure matches are right, and how many are wrong."""
    with (folder / "out.jsonl").open() as out, (folder / "new.jsonl").open() as new:
        pairs = zip(map(json.loads, out), map(json.loads, new), strict=True)
        verdicts = [found["to"] == page["url"] for found, page in pairs if found["sure"]]
    return sum(verdicts), len(verdicts) - sum(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/loadtest/run matching", description=__doc__)
    parser.add_argument("--pages", type=options.positive, default=100_000, metavar="N")
    parser.add_argument("--words", type=options.positive, default=500, metavar="N")
    args = parser.parse_args()

    print(f"{'pages a side':>12}{'CPU s':>10}{'peak MB':>10}{'sure, right':>14}{'sure, wrong':>14}")
    times = []
    for pages in (max(args.pages // 10, 1), args.pages):
        with tempfile.TemporaryDirectory(prefix="canonry-bench-") as temp:
            write_sites(Path(temp), pages, args.words)
            seconds, megabytes = measure(Path(temp))
            right, wrong = count_sure(Path(temp))
        times.append(seconds)
        print(f"{pages:>12,}{seconds:>10.2f}{megabytes:>10.0f}{right:>14,}{wrong:>14,}", flush=True)
    growth = times[1] / times[0]
    print(f"ten times the pages take {growth:.1f} times as long")
    if growth > MAX_GROWTH or megabytes > MAX_MEGABYTES:
        sys.exit(f"FAILED: the limits are {MAX_GROWTH} times and {MAX_MEGABYTES} MB")


if __name__ == "__main__":
    main()

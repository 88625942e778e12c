"""The commands that take a list of URLs."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from harness.bench import Bench
from harness.canonry import binary
from harness.files import expect_output, slugs, write_lines, write_policy
from harness.sweep import Case, Timing, command_cost, reading_seconds
from harness.workloads import ALIAS, SITE

# As in a crawl's list: most are already normal.
SHAPES = [
    *[SITE + "/{words}/{number}/"] * 8,
    *[SITE + "/wp-content/uploads/2024/05/{words}-{number}.jpg"] * 3,
    *["https://other.test/{words}?page={number}#top"] * 3,
    *[SITE + "/{words}-{number}/?utm_source=news&utm_medium=email"] * 2,
    "http://" + ALIAS + "/{words}/{number}",
    "HTTP://WWW.Example.Test:80/a/../{words}/%7e{number}/index.php",
    SITE + "/año-del-niño/{words}/{number}/",
    "https://bücher.test/{words}/%c3%b1{number}",
]
LONG_URLS = 100


def write_urls(folder: Path, count: int) -> Path:
    words = slugs(997)
    urls = (SHAPES[n % len(SHAPES)].format(words=words[n % 997], number=n) for n in range(count))
    return write_lines(folder / "urls.txt", urls)


def normalize(flags: list[str], _bench: Bench, folder: Path, count: int) -> Timing:
    urls = write_urls(folder, count)
    write_policy(folder)
    cost = command_cost([binary(), "normalize", *flags], folder, stdin=urls)
    expect_output(folder, "\n", count)
    expect_output(folder, "https://xn--bcher-kva.test/", count // len(SHAPES))
    return Timing(cost, reading_seconds(folder, urls))


def normalize_long(_bench: Bench, folder: Path, count: int) -> Timing:
    query = "&".join(f"{slug}=%c3%b1&utm_term={slug}" for slug in slugs(count // 2))
    path = "/a//b/../%7e" * (count // 10)
    urls = write_lines(folder / "urls.txt", [f"http://{ALIAS}{path}?{query}"] * LONG_URLS)
    command: list[str | Path] = [binary(), "normalize", "--config", write_policy(folder)]
    cost = command_cost([*command, "--strip-tracking"], folder, stdin=urls)
    expect_output(folder, f"{SITE}/a/~/", LONG_URLS)
    expect_output(folder, "utm_term", 0)
    return Timing(cost, reading_seconds(folder, urls))


def explain(_bench: Bench, folder: Path, count: int) -> Timing:
    urls = write_urls(folder, count)
    write_policy(folder)
    cost = command_cost([binary(), "explain", "--format", "json"], folder, stdin=urls)
    expect_output(folder, '"action":', count)
    expect_output(folder, f"host: {ALIAS} -> ", count // len(SHAPES))
    return Timing(cost, reading_seconds(folder, urls))


URLS = ("URLs", 100, 100_000, "wc")
CASES = [
    Case("normalize", *URLS, partial(normalize, [])),
    Case(
        "normalize, with a policy and --unique",
        *URLS,
        partial(normalize, ["--config", "canonry.toml", "--strip-tracking", "--unique"]),
    ),
    Case("normalize 100 long URLs", "parameters each", 10, 1000, "wc", normalize_long),
    Case("explain", "URLs", 20, 20_000, "wc", explain),
]

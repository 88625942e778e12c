"""`canonry match` on made-up migrations, in which old page n becomes new page n."""

from __future__ import annotations

import itertools
import json
import random
import string
from pathlib import Path

from harness.bench import Bench
from harness.canonry import binary
from harness.files import CYRILLIC, WORDS, slugs, write_lines
from harness.sweep import Case, Timing, command_cost, reading_seconds
from harness.workloads import Failure

MAX_MEGABYTES = 2000
VOCABULARY = 100_000
DRAWN_WORDS = 1_000_000
FOLDERS = 40


class Writer:
    """Says random words, of which a few are common and most are rare, as in a language."""

    def __init__(self, alphabet: str) -> None:
        self.rng = rng = random.Random(1)
        known = ["".join(rng.choices(alphabet, k=rng.randint(3, 9))) for _ in range(VOCABULARY)]
        zipf = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
        self.drawn = rng.choices(known, cum_weights=zipf, k=DRAWN_WORDS)

    def say(self, count: int) -> list[str]:
        """Steps through words that were drawn once, which is far quicker than drawing each."""
        step = self.rng.randrange(1, DRAWN_WORDS // 2 // count)
        start = self.rng.randrange(DRAWN_WORDS - step * count)
        return self.drawn[start : start + step * count : step]


def timed(folder: Path, new_urls: list[str], least_sure: float) -> Timing:
    """Matches the files `old` and `new`. This share must be sure and right, and few wrong."""
    cost = command_cost([binary(), "match", "old", "new", "--format", "json"], folder)
    with (folder / "stdout").open(encoding="utf-8") as output:
        pairs = zip(map(json.loads, output), new_urls, strict=True)
        verdicts = [found["to"] == url for found, url in pairs if found["sure"]]
    right, wrong = sum(verdicts), len(verdicts) - sum(verdicts)
    if right < least_sure * len(new_urls) or wrong > len(new_urls) / 1000:
        raise Failure(f"of {len(new_urls)} pages, {right} are sure and right, and {wrong} wrong")
    if cost.megabytes > MAX_MEGABYTES:
        raise Failure(f"it takes {cost.megabytes:.0f} MB")
    return Timing(cost, reading_seconds(folder, folder / "old", folder / "new"))


def with_text(folder: Path, pages: int, alphabet: str, words: int, menu_words: int) -> Timing:
    """A page keeps its title, or its text, or both, and seldom its slug."""
    say, new_urls = Writer(alphabet).say, []
    seen: set[str] = set()

    def new_slug() -> str:
        while (slug := "-".join(say(5))) in seen:
            pass
        seen.add(slug)
        return slug

    old_menu, new_menu = say(menu_words), say(menu_words)
    with (
        (folder / "old").open("w", encoding="utf-8") as old,
        (folder / "new").open("w", encoding="utf-8") as new,
    ):
        for number in range(pages):
            slug, title, text = new_slug(), say(6), say(words)
            for file, site, menu in ((old, "old", old_menu), (new, "new", new_menu)):
                page = {
                    "url": f"/{site}-{number % FOLDERS}/how-to-{slug}/",
                    "title": f"{' '.join(title)} | {site}",
                    "text": " ".join(menu + text),
                }
                file.write(json.dumps(page, ensure_ascii=False) + "\n")
                if site == "old":
                    slug = slug if number % 5 == 0 else new_slug()
                    title = say(6) if number % 3 == 1 else title
                    text = say(words) if number % 3 == 2 else text
            new_urls.append(page["url"])
    return timed(folder, new_urls, least_sure=0.95)


def articles(_bench: Bench, folder: Path, pages: int) -> Timing:
    return with_text(folder, pages, string.ascii_lowercase, words=500, menu_words=40)


def mostly_menus(_bench: Bench, folder: Path, pages: int) -> Timing:
    return with_text(folder, pages, "abcdefghilmnoprstvw".translate(CYRILLIC), 60, menu_words=600)


def shop_urls(_bench: Bench, folder: Path, pages: int) -> Timing:
    """Half keep their slug. The others are variants of a few products, and get a plural."""
    moves = [
        (f"/2019/{n % 12 + 1}/{slug}.html", f"/{slug}/")
        if n % 2
        else (f"/item/{variant}-shirt", f"/product/{variant}-shirts/")
        for n, slug in enumerate(slugs(pages))
        for variant in [f"{WORDS[n % 50]}-{WORDS[50 + n // 50 % 50]}-{WORDS[100 + n // 2500]}"]
    ]
    write_lines(folder / "old", (old for old, _ in moves))
    write_lines(folder / "new", (new for _, new in moves))
    return timed(folder, [new for _, new in moves], least_sure=0.45)


CASES = [
    Case("match articles of 500 words", "pages a side", 100, 10_000, "wc", articles),
    Case(
        "match Cyrillic pages that are mostly menus", "pages a side", 100, 1000, "wc", mostly_menus
    ),
    Case("match URLs that look alike", "URLs a side", 100, 5000, "wc", shop_urls),
]

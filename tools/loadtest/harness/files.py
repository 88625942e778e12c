"""What the cases of the commands that read files share: made-up names, a policy, and checks."""

from __future__ import annotations

import random
from collections.abc import Iterable
from pathlib import Path

from .workloads import ALIAS, SITE, Failure, PageWriter

POLICY = f"""
[server]
trusted_proxies = ["127.0.0.1"]
[origin]
url = "http://127.0.0.1:1"
[site]
url = "{SITE}"
aliases = ["{ALIAS}"]
preset = "wordpress"
"""
WORDS = sorted(set(PageWriter().vocabulary))
CYRILLIC = str.maketrans("abcdefghilmnoprstvw", "абцдефгхилмнопрствш")


def slugs(count: int, seed: int = 1) -> list[str]:
    """Distinct slugs of four words, the same on every run."""
    size = len(WORDS)
    numbers = random.Random(seed).sample(range(size**4), count)
    return [
        f"{WORDS[n % size]}-{WORDS[n // size % size]}-{WORDS[n // size**2 % size]}-"
        f"{WORDS[n // size**3]}"
        for n in numbers
    ]


def write_lines(file: Path, lines: Iterable[str]) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", encoding="utf-8") as output:
        output.writelines(f"{line}\n" for line in lines)
    return file


def write_policy(folder: Path, map_file: Path | None = None) -> Path:
    maps = [f'[redirect]\nmaps = ["{map_file}"]'] if map_file else []
    return write_lines(folder / "canonry.toml", [POLICY, *maps])


def expect_output(folder: Path, text: str, count: int = 1) -> None:
    """Fails unless the last command printed this text exactly so many times."""
    output = (folder / "stdout").read_bytes()
    if (found := output.count(text.encode())) != count:
        raise Failure(f"want {text!r} {count} times, got it {found} times in {output[:200]!r}…")

"""`canonry audit` on saved pages."""

from __future__ import annotations

from pathlib import Path

from harness.bench import Bench
from harness.canonry import binary
from harness.files import expect_output, slugs, write_lines, write_policy
from harness.sweep import Case, Timing, command_cost, reading_seconds
from harness.workloads import HEAD_BYTES, SITE, PageWriter

LANGUAGES = ["en", "de", "fr", "es", "it", "nl", "pt", "pl", "sv", "da"]
OWN_URL = f"{SITE}/own-url/"
PAGE = PageWriter().page(OWN_URL, True, HEAD_BYTES).decode()
# A tracking pixel in the head strands the canonical tag in the body.
BROKEN = PAGE.replace('<link rel="canonical"', '<img src="/pixel.gif"><link rel="canonical"')


def timed(folder: Path, pages: list[Path], broken: int) -> Timing:
    command: list[str | Path] = [binary(), "audit", "--config", write_policy(folder), "site"]
    cost = command_cost([*command, "--format", "json"], folder, exit_codes=[1])
    expect_output(folder, "\n", len(pages))
    expect_output(folder, '"name":"img"', broken)
    return Timing(cost, reading_seconds(folder, *pages))


def many_pages(_bench: Bench, folder: Path, count: int) -> Timing:
    """WordPress-like pages of 100 KB in ten languages, of which one language is broken."""
    pages = []
    for slug in slugs(count // len(LANGUAGES)):
        alternates = "".join(
            f'<link rel="alternate" hreflang="{it}" href="{SITE}/{it}/{slug}/">' for it in LANGUAGES
        )
        for language in LANGUAGES:
            html = (BROKEN if language == "de" else PAGE).replace(
                "<title>", alternates + "<title>", 1
            )
            html = html.replace(OWN_URL, f"{SITE}/{language}/{slug}/")
            pages.append(write_lines(folder / f"site/{language}/{slug}/index.html", [html]))
    return timed(folder, pages, broken=count // len(LANGUAGES))


def huge_page(_bench: Bench, folder: Path, count: int) -> Timing:
    """An archive page that lists every post, with an image and tags for each."""
    writer = PageWriter()
    posts = "".join(writer.body_block() for _ in range(100)) * (count // 100)
    html = BROKEN.replace("</main>", posts + "</main>")
    return timed(folder, [write_lines(folder / "site/own-url/index.html", [html])], broken=1)


CASES = [
    Case("audit a folder", "pages of 100 KB", 10, 200, "wc", many_pages),
    Case("audit one huge page", "posts", 100, 2000, "wc", huge_page),
]

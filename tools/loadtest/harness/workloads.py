"""What is requested, what the origin holds, and what a correct answer looks like."""

from __future__ import annotations

import gzip
import json
import random
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

HOST = "www.example.test"
ALIAS = "example.test"
SITE = f"https://{HOST}"
OLD_SITE = f"http://{ALIAS}"
REDIRECT_TARGET = f"{SITE}/Path/?x=1"
HEAD_BYTES = 15_000
PAGE_BYTES = 100_000
# Compressing less is cheaper, so recompressed output must stay near zlib level 1.
GZIP_ALLOWANCE = 1.1


class Failure(Exception):
    """A server did not start, answered wrongly or dropped requests."""


@dataclass(frozen=True)
class Workload:
    name: str
    path: str
    redirect: bool = False
    inject: bool = False
    rewrite: bool = False
    gzip: bool = False
    tls: bool = False
    idle: bool = False
    connections: int = 32
    head_bytes: int = HEAD_BYTES
    more_headers: tuple[tuple[str, str], ...] = ()

    @property
    def headers(self) -> dict[str, str]:
        headers = {
            "Host": ALIAS if self.redirect else HOST,
            "User-Agent": "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Firefox/128.0",
            "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
            "Accept-Language": "en-US,en;q=0.5",
            "Accept-Encoding": "gzip" if self.gzip else "identity",
        }
        if not (self.redirect or self.tls):
            headers["X-Forwarded-Proto"] = "https"
        return headers | dict(self.more_headers)

    @property
    def file(self) -> str:
        """The origin's file for this path, relative to its document root."""
        return self.path[1:] + ("index.html" if self.path.endswith("/") else "")

    def expected(self, original: bytes) -> bytes:
        """What the origin's file should arrive as, apart from an injected tag."""
        return original.replace(OLD_SITE.encode(), SITE.encode()) if self.rewrite else original


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("redirect", "/Path?x=1", redirect=True),
        Workload("proxy-small", "/small.bin"),
        Workload("proxy-large", "/large.bin", connections=8),
        Workload("html-verify", "/tagged/"),
        Workload("html-inject", "/bare/", inject=True),
        Workload("html-gzip", "/bare-gz/", inject=True, gzip=True),
        Workload("html-gzip-verify", "/tagged-gz/", gzip=True),
        Workload("tls-h2", "/small.bin", tls=True, connections=4),
        Workload("idle", "/small.bin", idle=True, connections=5000),
    )
}
REWRITTEN = [
    Workload("html-rewrite", "/old/", rewrite=True),
    Workload("html-rewrite-gzip", "/old-gz/", rewrite=True, gzip=True),
]


class PageWriter:
    """Builds the same WordPress-like page on every run: tag-dense, gzips about 5:1."""

    def __init__(self) -> None:
        self.rng = random.Random(1)
        syllables = [a + b for a in "bcdfghlmnprstvw" for b in ("a", "e", "i", "on", "er")]
        self.vocabulary = [
            "".join(self.rng.choices(syllables, k=self.rng.randint(1, 3))) for _ in range(1500)
        ]
        self.weights = [1 / rank for rank in range(1, len(self.vocabulary) + 1)]

    def words(self, count: int, separator: str = " ") -> str:
        return separator.join(self.rng.choices(self.vocabulary, self.weights, k=count))

    def head_block(self) -> str:
        slug, version = self.words(2, "-"), self.rng.randint(100, 999)
        assets = f"{SITE}/wp-content/plugins/{slug}"
        rules = "".join(
            f".wp-block-{self.words(1)}>a{{color:#{self.rng.getrandbits(24):06x};margin:0}}"
            for _ in range(8)
        )
        data = json.dumps({self.words(1): f"<b>{self.words(3)}</b>" for _ in range(5)})
        return (
            f"<!-- {slug} {version} -->\n"
            f'<meta property="article:tag" content="{self.words(4)}" />\n'
            f'<meta name="{slug}" content="{self.words(6)}" />\n'
            f"<link rel='stylesheet' id='{slug}-css' href='{assets}/style.css?ver={version}'"
            " media='all' />\n"
            f'<link rel="preload" href="{assets}/font.woff2" as="font" crossorigin>\n'
            f"<style id='{slug}-inline-css'>{rules}</style>\n"
            f'<script id="{slug}-js-extra">var settings{version} = {data};</script>\n'
            f'<script src="{assets}/app.min.js?ver={version}" defer></script>\n'
        )

    def body_block(self) -> str:
        post, slug = self.rng.randint(1000, 9999), self.words(3, "-")
        image = f"{SITE}/wp-content/uploads/2024/05/{slug}"
        tags = "".join(
            f'<li class="tag"><a href="/tag/{self.words(1)}/"><span>{self.words(2)}</span></a></li>'
            for _ in range(5)
        )
        text = "".join(
            f"<p>{self.words(18)} <em>{self.words(2)}</em> {self.words(12)} &amp; "
            f"<strong>{self.words(2)}</strong>.</p>\n"
            for _ in range(3)
        )
        return (
            f'<article id="post-{post}" class="post-{post} post type-post hentry"><header>'
            f'<h2 class="entry-title"><a href="{SITE}/{slug}/">{self.words(6)}</a></h2>'
            '<time datetime="2024-05-01">1 May</time></header>\n'
            f'<figure><img src="{image}.jpg" srcset="{image}-300x200.jpg 300w" width="640"'
            f' height="427" alt="{self.words(4)}" loading="lazy"></figure>\n'
            f'<div class="entry-content">{text}</div><footer><ul>{tags}</ul>'
            '<svg viewBox="0 0 24 24"><title>Share</title><path d="M4 12h16"/></svg>'
            "</footer></article>\n"
        )

    def page(self, url: str, canonical: bool, head_bytes: int) -> bytes:
        html = (
            '<!DOCTYPE html>\n<html lang="en-US">\n<head>\n<meta charset="UTF-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            '<meta name="robots" content="index, follow, max-image-preview:large">\n'
            f'<title>{self.words(8)}</title>\n<meta property="og:url" content="{url}" />\n'
        )
        while len(html) < head_bytes:
            html += self.head_block()
        if canonical:
            html += f'<link rel="canonical" href="{url}" />\n'
        html += '</head>\n<body class="blog wp-embed-responsive"><main>\n'
        while len(html) < PAGE_BYTES:
            html += self.body_block()
        return (html + "</main></body>\n</html>\n").encode()


def write_site(root: Path, workloads: Iterable[Workload]) -> None:
    """Fill the origin's document root."""
    root.mkdir()
    rng = random.Random(1)
    (root / "small.bin").write_bytes(rng.randbytes(1 << 10))
    (root / "large.bin").write_bytes(rng.randbytes(1 << 20))
    for workload in workloads:
        if workload.path.endswith("/"):
            page = PageWriter().page(SITE + workload.path, not workload.inject, workload.head_bytes)
            if workload.rewrite:  # Every URL but the page's own.
                other = f"{re.escape(SITE)}(?!{workload.path})"
                page = re.sub(other.encode(), OLD_SITE.encode(), page)
            file = root / workload.file
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(page)
            if workload.gzip:
                Path(f"{file}.gz").write_bytes(gzip.compress(page, 6, mtime=0))


class HeadCanonicals(HTMLParser):
    """Collects the canonical URLs inside <head>; comments and scripts do not count."""

    def __init__(self, html: bytes) -> None:
        super().__init__()
        self.urls: list[str | None] = []
        self.feed(html.partition(b"<head>")[2].partition(b"</head>")[0].decode(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "link" and ("rel", "canonical") in attrs:
            self.urls.append(dict(attrs).get("href"))


def check_response(
    workload: Workload, root: Path, status: int, headers: dict[str, str], body: bytes
) -> None:
    """Raise Failure unless the response is right. Header names are lower case."""
    if workload.redirect:
        if (status, headers.get("location")) != (301, REDIRECT_TARGET):
            raise Failure(f"want 301 {REDIRECT_TARGET}, got {status} {headers.get('location')}")
        return
    if status != 200:
        raise Failure(f"want 200, got {status}")
    original = workload.expected((root / workload.file).read_bytes())
    encoding = headers.get("content-encoding")
    if encoding != ("gzip" if workload.gzip else None):
        raise Failure(f"wrong Content-Encoding: {encoding}")
    if workload.gzip:
        limit = int(len(gzip.compress(original, 1)) * GZIP_ALLOWANCE)
        if len(body) > limit:
            raise Failure(f"compressed too weakly: {len(body)} bytes, limit {limit}")
        try:
            body = gzip.decompress(body)
        except (OSError, EOFError, zlib.error) as error:
            raise Failure(f"broken gzip: {error}") from error
    if not workload.inject:
        if body != original:
            raise Failure("body differs from the origin's")
        return
    urls = HeadCanonicals(body).urls
    if urls != [SITE + workload.path]:
        raise Failure(f"want one canonical {SITE}{workload.path} in <head>, got {urls}")
    parts = re.split(rb"<link\b[^>]*\bcanonical\b[^>]*>", body)
    intact = len(parts) == 2 and original in (
        parts[0] + parts[1],
        parts[0].rstrip() + parts[1],
        parts[0] + parts[1].lstrip(),
    )
    if not intact:
        raise Failure("body differs from the origin's by more than the injected tag")

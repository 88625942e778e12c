"""A WordPress-like site of gzipped 100 KB pages, with its sitemaps, behind nginx."""

from __future__ import annotations

import random
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from . import servers
from .bench import Bench
from .servers import LOOPBACK, Setup
from .store import vocabulary, words_of
from .sweep import command_cost
from .workloads import HEAD_BYTES, SITE, WORKLOADS, Failure, PageWriter

MENU_LINKS = 100
RELATED_LINKS = 10
OWN_WORDS = 300
URLS_PER_SITEMAP = 1000
GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"


@cache
def path_of(number: int, section: str = "articles") -> str:
    return f"/{section}/{'-'.join(words_of(number))}/" if number else "/"


def deflated(text: bytes, mode: int = zlib.Z_FULL_FLUSH) -> bytes:
    """Deflate blocks that refer to no others, so that all pages can share those of the theme."""
    packer = zlib.compressobj(wbits=-15)
    return packer.compress(text) + packer.flush(mode)


def links(numbers: list[int], section: str) -> str:
    return "".join(f'<li><a href="{path_of(it, section)}">Read on</a></li>' for it in numbers)


def write_sitemaps(root: Path, urls: list[str], site: str) -> None:
    def write(name: str, outer: str, inner: str, listed: list[str]) -> str:
        entries = "".join(f"<{inner}><loc>{url}</loc></{inner}>\n" for url in listed)
        space = "http://www.sitemaps.org/schemas/sitemap/0.9"
        (root / name).write_text(f'<{outer} xmlns="{space}">\n{entries}</{outer}>')
        return f"{site}/{name}"

    starts = range(0, len(urls), URLS_PER_SITEMAP)
    parts = [write(f"{at}.xml", "urlset", "url", urls[at : at + URLS_PER_SITEMAP]) for at in starts]
    index = write("sitemap.xml", "sitemapindex", "sitemap", parts)
    (root / "robots.txt").write_text(f"User-agent: *\nDisallow: /wp-admin/\nSitemap: {index}\n")


@cache
def site_folder(bench: Bench, pages: int, site: str = SITE, section: str = "articles") -> Path:
    """Each page has the menu, a text of its own, and links that lead on to every other page."""
    root, rng = bench.temp / f"live-{pages}-{section}", random.Random(1)
    # The theme's own links lead to no page, and its title and URL are those of one page only.
    theme = PageWriter().page("", False, HEAD_BYTES).replace(b"<a href", b"<a title")
    top, _, rest = theme.partition(b'<meta property="og:url" content="" />')[2].partition(b"<main>")
    top += f"<nav>{links(list(range(min(MENU_LINKS, pages))), section)}</nav><main>".encode()
    packed_top, packed_rest = deflated(top), deflated(rest, zlib.Z_FINISH)
    for number in range(pages):
        path, title = path_of(number, section), " ".join(words_of(number))
        head = (
            f'<!DOCTYPE html><html lang="en"><head><meta charset="UTF-8"><title>{title}</title>'
            f'<link rel="canonical" href="{site}{path}">'
        ).encode()
        onward = [it for it in (2 * number + 1, 2 * number + 2) if it < pages]
        onward += rng.choices(range(pages), k=RELATED_LINKS)
        text = " ".join(random.Random(number).choices(vocabulary(), k=OWN_WORDS))
        own = f"<h1>{title}</h1><p>{text}</p><ul>{links(onward, section)}</ul>".encode()
        page = head + top + own + rest
        blocks = deflated(head) + packed_top + deflated(own) + packed_rest
        (root / path[1:]).mkdir(parents=True)
        (root / path[1:] / "index.html.gz").write_bytes(
            GZIP_HEADER + blocks + struct.pack("<II", zlib.crc32(page), len(page))
        )
    write_sitemaps(root, [site + path_of(number, section) for number in range(pages)], site)
    return root


@contextmanager
def origin(bench: Bench, folder: Path, root: Path, port: int = 0) -> Iterator[int]:
    """Serves `root`, takes every POST to /hook, and yields the port."""
    port = port or servers.free_ports(1)[0]
    home = folder / f"origin-{port}"
    home.mkdir()
    setup = Setup(WORKLOADS["html-gzip-verify"], home, port, port, port, bench.cert, bench.key)
    http = f"""
    types {{ text/html html; text/xml xml; text/plain txt; }} etag off; if_modified_since off;
    server {{
        listen {LOOPBACK}:{port}; root "{root}"; absolute_redirect off; log_not_found off;
        location = /hook {{ return 200; }}
        location ~ /$ {{ rewrite ^ ${{uri}}index.html break; gzip_static always; gunzip on;
            add_header Last-Modified ""; }}
    }}"""
    with servers.running(servers.nginx_command(setup, http), home, port, bench.load_cpus):
        yield port


def write_curl_list(folder: Path, port: int, paths: list[str]) -> list[str]:
    """The command that asks for the paths, and prints each status."""
    lines = (f'url = "http://{LOOPBACK}:{port}{path}"\noutput = /dev/null\n' for path in paths)
    (folder / "urls").write_text("".join(lines))
    return ["curl", "--silent", "--compressed", "--config", "urls", "-w", "%{http_code}\n"]


@cache
def fetching_seconds(bench: Bench, pages: int) -> float:
    """The CPU time in which curl fetches and decompresses every page."""
    folder = bench.temp / f"curl-{pages}"
    folder.mkdir()
    with origin(bench, folder, site_folder(bench, pages)) as port:
        command = write_curl_list(folder, port, [path_of(number) for number in range(pages)])
        seconds = command_cost(command, folder).seconds
    if (folder / "stdout").read_text() != "200\n" * pages:
        raise Failure("curl did not get every page")
    return seconds

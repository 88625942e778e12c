"""Pages, sitemaps and robots.txt on their way through `serve`."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.bench import Bench
from harness.canonry import Canonry
from harness.codings import CODINGS
from harness.lab import POST, real_post
from harness.proxied import ask, beside_nginx, file_origin
from harness.servers import Setup
from harness.sweep import Case, Timing
from harness.workloads import OLD_SITE, SITE, Failure, HeadCanonicals, Workload

CANONICAL = rb'<link rel="canonical"[^>]*>'
CONNECTIONS = 4


def long_post(copies: int) -> bytes:
    """The post with its `<main>` repeated. Each copy links to pages of its own."""
    before, main, after = re.split(rb"(?s)(<main.*</main>)", real_post())
    own = (main.replace(b"/post-", b"/post-%d-" % number) for number in range(copies))
    return before + b"".join(own) + after


def post_without_canonical(copies: int) -> bytes:
    return re.sub(CANONICAL, b"", long_post(copies))


def post_with_stranded_tag(copies: int) -> bytes:
    return long_post(copies).replace(b"<title>", b"<img src=/pixel.gif><title>", 1)


def post_with_old_links(copies: int) -> bytes:
    return re.sub(f"{SITE}(?!{POST})".encode(), OLD_SITE.encode(), long_post(copies))


def post_in_languages(count: int) -> bytes:
    codes = (f"{['de', 'en', 'es', 'fr'][n % 4]}-{100 + n}" for n in range(count))
    links = "".join(f'<link rel="alternate" hreflang="{it}" href="{SITE}/{it}/">' for it in codes)
    return real_post().replace(b"</head>", f"{links}</head>".encode())


def sitemap(count: int) -> bytes:
    entries = "".join(
        f"<url><loc>{OLD_SITE}/shop/a-product-{number}/</loc><lastmod>2024-05-01</lastmod></url>\n"
        for number in range(count)
    )
    return f'<?xml version="1.0"?>\n<urlset>\n{entries}</urlset>\n'.encode()


def robots_txt(count: int) -> bytes:
    rules = "".join(f"Disallow: /private-{number}/*?sort=\n" for number in range(count))
    return f"User-agent: *\n{rules}Sitemap: {OLD_SITE}/sitemap.xml\n".encode()


def check(original: bytes, mode: str, setup: Setup) -> None:
    body, workload = ask(setup).body, setup.workload
    if workload.rewrite:
        # Scripts and comments keep their URLs.
        is_right = body.count(OLD_SITE.encode()) <= original.count(OLD_SITE.encode()) // 4
    elif mode == "verify":
        is_right = body == original
    else:
        head = body.partition(b"<img")[0]
        is_right = HeadCanonicals(head).urls == [SITE + POST] and body.endswith(original[-5000:])
    if not is_right:
        raise Failure(f"the body is wrong: {body[:200]!r}")


def case(
    name: str,
    write: Callable[[int], bytes],
    mode: str,
    coding: str = "identity",
    *,
    rewrite: bool = False,
    path: str = POST,
    sizes: tuple[str, int, int] = ("× its text", 1, 10),
) -> Case:
    # nginx can edit only plain and gzipped HTML, and cannot move a tag.
    is_peer_editing = mode == "inject" and coding in ("identity", "gzip") and path == POST
    workload = Workload(name, path, rewrite=rewrite, connections=CONNECTIONS)
    workload = replace(workload, more_headers=(("Accept-Encoding", coding),))
    for_nginx = replace(workload, rewrite=False)
    if is_peer_editing:
        for_nginx = Workload(name, path, inject=not rewrite, rewrite=rewrite, gzip=coding == "gzip")

    def measure(bench: Bench, folder: Path, size: int) -> Timing:
        original, file = write(size), folder / workload.file
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(CODINGS[coding].encode(original))
        with file_origin(bench, folder, for_nginx, coding) as port:
            canonry, checked = Canonry(mode=mode, wordpress=True), partial(check, original, mode)
            peer = replace(for_nginx, connections=CONNECTIONS)
            return beside_nginx(bench, port, workload, canonry, checked, for_nginx=peer)

    baseline = "nginx `sub_filter`" if is_peer_editing else "nginx, passing it on"
    label = name if coding == "identity" else f"{name}, {coding}"
    return Case(f"`serve`: {label}", *sizes, baseline, measure)


EDITED_CODINGS = ("identity", "gzip", "br", "zstd")
CASES = [
    *(case("verify a post", long_post, "verify", it) for it in EDITED_CODINGS),
    *(case("inject", post_without_canonical, "inject", it) for it in EDITED_CODINGS),
    *(case("rewrite", post_with_old_links, "inject", it, rewrite=True) for it in EDITED_CODINGS),
    case("repair a stranded tag", post_with_stranded_tag, "repair"),
    case("verify hreflang", post_in_languages, "verify", sizes=("tags", 2, 20)),
    case("verify a sitemap", sitemap, "verify", path="/sitemap.xml", sizes=("URLs", 20, 1000)),
    case(
        "rewrite a sitemap",
        sitemap,
        "inject",
        rewrite=True,
        path="/sitemap.xml",
        sizes=("URLs", 20, 1000),
    ),
    case("verify robots.txt", robots_txt, "verify", path="/robots.txt", sizes=("rules", 5, 100)),
]

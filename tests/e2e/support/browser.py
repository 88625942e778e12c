"""Real Chromium, which can reach nothing but loopback."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright

from . import ALIAS, HOST, LOOPBACK
from .canonry import Proxy
from .certificates import Authority


@contextmanager
def chromium(proxy: Proxy, authority: Authority | None = None) -> Iterator[Page]:
    """A tab in which the site's hosts lead to `proxy`. With `authority`, https does too."""
    ports = {80: proxy.ports["http"]}
    flags = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
    if authority:
        ports[443] = proxy.ports["https"]
        flags.append(f"--ignore-certificate-errors-spki-list={authority.pin}")
    rules = [
        f"MAP {host}:{public} {LOOPBACK}:{real}"
        for host in (HOST, ALIAS)
        for public, real in ports.items()
    ]
    rules += ["MAP * ~NOTFOUND", f"EXCLUDE {LOOPBACK}"]
    flags.append(f"--host-resolver-rules={', '.join(rules)}")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags) as browser,
    ):
        yield browser.new_page()

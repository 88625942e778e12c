"""canonry's configuration. No limit, timeout or check is switched off."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from .servers import LOOPBACK, Setup
from .workloads import ALIAS, SITE

# As in real files: prefixes, patterns at any depth, and parameters. None matches a workload.
RULE_SHAPES = (
    'paths = ["/section-{0}/**"]\nhtml.mode = "off"',
    'paths = ["/**/api-{0}/**", "/files/*.v{0}"]\nredirect = "host"',
    'params = ["preview_{0}"]\nredirect = "host"',
)


def binary() -> str:
    return os.environ["CANONRY"]


@dataclass(frozen=True)
class Canonry:
    """A launcher. The defaults are those of the comparison with other proxies."""

    workers: int = 1
    access_log: bool = False
    rules: int = 0
    sites: int = 1
    mode: str | None = None
    wordpress: bool = False
    max_requests: int | None = None
    map_file: Path | None = None
    learn: bool = False

    def __call__(self, setup: Setup) -> list[str]:
        origin = f'[origin]\nurl = "http://{LOOPBACK}:{setup.origin_port}"'
        if self.max_requests:
            origin += f"\nmax_requests = {self.max_requests}"
        others = [f"site-{number}.toml" for number in range(1, self.sites)]
        for number, name in enumerate(others):
            site = f'url = "https://www.s{number}.test"\naliases = ["*.old{number}.test"]'
            setup.write(name, f"[site]\n{site}\n{origin}\n")
        listen_tls = tls = ""
        if setup.workload.tls:
            listen_tls = f'listen_tls = ["{LOOPBACK}:{setup.tls_port}"]'
            tls = f'[tls]\ncert = "{setup.cert}"\nkey = "{setup.key}"'
        rewrite = ["meta", "links", "assets", "sitemaps", "feeds"] if setup.workload.rewrite else []
        config = f"""
include = {others}
[site]
url = "{SITE}"
aliases = ["{ALIAS}"]
{'preset = "wordpress"' if self.wordpress else ""}
[path]
trailing_slash = "add"
{origin}
[server]
listen = ["{LOOPBACK}:{setup.port}"]
{listen_tls}
trusted_proxies = ["{LOOPBACK}"]
workers = {self.workers}
{tls}
[html]
mode = "{self.mode or ("inject" if setup.workload.inject or rewrite else "verify")}"
{f"rewrite = {rewrite}" if rewrite else ""}
[log]
access = "{"access.log" if self.access_log else "off"}"
format = "json"
"""
        maps = [str(self.map_file)] if self.map_file else []
        config += f"[redirect]\nmaps = {maps}\nlearn = {str(self.learn).lower()}\n"
        for number in range(self.rules):
            config += f"[[rule]]\n{RULE_SHAPES[number % len(RULE_SHAPES)].format(number)}\n"
        return [binary(), "serve", "--config", setup.write("canonry.toml", config)]

"""Starts the WordPress lab, and takes real pages from it."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from http.client import HTTPConnection
from pathlib import Path

from .servers import LOOPBACK, free_ports
from .workloads import Failure, Workload

WP_LAB = Path(__file__).parents[3] / "tests" / "e2e" / "lab" / "wp-lab"
POST = "/hello-world/"


@contextmanager
def lab(**settings: str) -> Iterator[int]:
    """Yields the lab's port. The settings are its environment variables."""
    [port] = free_ports(1)
    with tempfile.TemporaryDirectory(prefix="wp-lab-") as home:
        start = [str(WP_LAB), "start", home, str(port)]
        subprocess.run(start, check=True, stdout=subprocess.DEVNULL, env=os.environ | settings)
        try:
            yield port
        finally:
            subprocess.run([WP_LAB, "stop", home], check=True)


@cache
def real_post() -> bytes:
    """A post of WordPress 6.8 in its block theme, with the tags of an SEO plugin."""
    source = os.environ["WORDPRESS_6_8"]
    with (
        lab(WP_LAB_SOURCE=source, WP_LAB_THEME="twentytwentyfive", WP_LAB_PLUGINS="seo") as port,
        closing(HTTPConnection(LOOPBACK, port, timeout=60)) as connection,
    ):
        connection.request("GET", POST, headers=Workload("post", POST).headers)
        response = connection.getresponse()
        if response.status != 200:
            raise Failure(f"the lab answered {response.status}")
        return response.read()

"""Measures the peak memory and the CPU time of watching many sites, for one round each."""

from __future__ import annotations

import argparse
import gzip
import os
import random
import re
import sqlite3
import string
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from harness import options
from harness.canonry import binary
from harness.servers import LOOPBACK, free_ports, running

MAX_MEGABYTES = 300
PAGE_BYTES = 60_000
LINKS = 40


def write_site(root: Path, pages: int) -> None:
    """One site, which nginx serves under every name. Its links are relative for that."""
    rng = random.Random(1)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9))) for _ in range(5000)]
    paths = ["/", *(f"/kind-{number % 4}/page-{number}/" for number in range(1, pages))]
    for path in paths:
        links = "".join(f'<li><a href="{it}">Link</a></li>' for it in rng.choices(paths, k=LINKS))
        page = f"<!doctype html><html><head><title>{path}</title></head><body><ul>{links}</ul>"
        while len(page) < PAGE_BYTES:
            page += f'<div class="block"><p>{" ".join(rng.choices(words, k=20))}</p></div>\n'
        folder = root / path.strip("/")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "index.html").touch()
        (folder / "index.html.gz").write_bytes(gzip.compress(page.encode()))
    (root / "sitemap.xml").write_text("".join(f"https://HOST{path}\n" for path in paths))


def nginx(home: Path, port: int) -> list[str]:
    (home / "nginx.conf").write_text(f"""
daemon off; master_process off; pid nginx.pid; error_log stderr crit; worker_rlimit_nofile 20000;
events {{ worker_connections 10000; }}
http {{
    access_log off; client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp; types {{ text/html html; text/plain xml; }}
    server {{
        listen {LOOPBACK}:{port} backlog=4096; root "{home}/www"; absolute_redirect off;
        if ($http_x_forwarded_proto = http) {{ return 301 https://$host$request_uri; }}
        location = /sitemap.xml {{
            sub_filter HOST $host; sub_filter_types *; sub_filter_once off;
        }}
        location / {{
            gzip_static always; add_header Link '<https://$host$request_uri>; rel="canonical"';
        }}
    }}
}}""")
    return ["nginx", "-e", "stderr", "-p", str(home), "-c", str(home / "nginx.conf")]


def write_policy(home: Path, sites: int, port: int, rate: int) -> None:
    (home / "sites").mkdir()
    origin = f'origin.url = "http://{LOOPBACK}:{port}"'
    for number in range(sites):
        site = f'site.url = "https://site-{number}.test"'
        (home / "sites" / f"{number}.toml").write_text(f"{site}\n{origin}\n")
    # Each site's robots.txt takes a row too, so the default would have no room for every page.
    keys = f"watch.rate = {rate}\nfindings.max_pages = 1_000_000"
    (home / "canonry.toml").write_text(f'include = ["sites/*.toml"]\n{keys}\n')


def watch(home: Path, sites: int) -> tuple[float, float]:
    """Runs until every site has had a round. Returns the CPU seconds and the peak megabytes."""
    log = home / "watch.log"
    with log.open("wb") as output:
        process = subprocess.Popen([binary(), "watch"], cwd=home, stderr=output)
    try:
        while (text := log.read_text()).count("finished a round") < sites:
            if process.poll() is not None or "could not" in text:
                sys.exit(f"FAILED: {text[-1000:]}")
            time.sleep(0.5)
        status = Path(f"/proc/{process.pid}/status").read_text()
        times = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    finally:
        process.terminate()
        process.wait()
    peak = int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024
    return sum(map(int, times)) / os.sysconf("SC_CLK_TCK"), peak


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/loadtest/run watch", description=__doc__)
    for flag, default in (("--sites", 500), ("--pages", 200), ("--rate", 2)):
        parser.add_argument(flag, type=options.positive, default=default, metavar="N")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="canonry-bench-") as temp:
        home, [port] = Path(temp), free_ports(1)
        write_site(home / "www", args.pages)
        write_policy(home, args.sites, port, args.rate)
        with running(nginx(home, port), home, port, os.sched_getaffinity(0)):
            started = time.monotonic()
            cpu, megabytes = watch(home, args.sites)
            seconds = time.monotonic() - started
        with closing(sqlite3.connect(home / "canonry.db")) as database:
            [[known]] = database.execute("SELECT count(*) FROM pages WHERE known_since NOT NULL")
    print(f"{'sites':>8}{'known pages':>14}{'seconds':>10}{'CPU s':>10}{'peak MB':>10}")
    print(f"{args.sites:>8,}{known:>14,}{seconds:>10.0f}{cpu:>10.0f}{megabytes:>10.0f}")
    if megabytes > MAX_MEGABYTES or known < args.sites * args.pages:
        sys.exit(f"FAILED: every page must be known, within {MAX_MEGABYTES} MB")


if __name__ == "__main__":
    main()

"""A quick origin of static files, for tests under load."""

from pathlib import Path

from . import ALIAS, LOOPBACK, SITE
from .canonry import Table
from .process import Process, free_port

PAGE = f"""<!doctype html><html><head><title>Home</title><link rel="canonical" href="{SITE}/">
</head><body>{"<p>Text." * 500}</body></html>""".encode()
BROKEN_PAGE = b"""<!doctype html><html><head><title>Broken</title><img src="/pixel.gif">
<meta name="description" content="Stranded"></head><body><p>Text.</body></html>"""


def nginx(home: Path, port: int, server: str, http: str = "") -> Process:
    """One nginx process with `server` as the body of its server block, and `http` before it."""
    temporary = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (home / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid;
        events {{ worker_connections 1024; }}
        http {{
            access_log off; default_type text/html;
            {" ".join(f"{kind}_temp_path temp;" for kind in temporary)}
            {http}
            server {{ listen {LOOPBACK}:{port}; {server} }}
        }}""")
    process = Process(["nginx", "-e", "stderr", "-p", home, "-c", "nginx.conf"], home)
    process.wait_for_port(port)
    return process


class StaticOrigin:
    """Serves PAGE at `/` and BROKEN_PAGE under `/broken/`, and takes a POST at `/form`."""

    def __init__(self, home: Path) -> None:
        self.home, self.port = home, free_port()
        (home / "index.html").write_bytes(PAGE)
        (home / "broken.html").write_bytes(BROKEN_PAGE)
        self.start()

    def start(self) -> None:
        server = f"""
            root {self.home};
            location /broken/ {{ try_files /broken.html =404; }}
            location /form {{ default_type text/plain; return 200 thanks; }}"""
        self.process = nginx(self.home, self.port, server)

    @property
    def policy(self) -> Table:
        return {
            "site": {"url": SITE, "aliases": [ALIAS]},
            "origin": {"url": f"http://{LOOPBACK}:{self.port}"},
            "server": {"trusted_proxies": [LOOPBACK]},
        }

"""Apache with one or many sites, each with its .htaccess file."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from . import HOST, LOOPBACK
from .process import Process, free_port

MODULES = ("mpm_prefork", "authz_core", "alias", "rewrite", "mime", "autoindex")


@contextmanager
def apache(htaccess: str, folder: str = "") -> Iterator[int]:
    """Yields its port. `folder` is where the file is, below the document root."""
    files = {str(Path(folder, ".htaccess")): htaccess, "index.php": "A page."}
    with apache_sites({HOST: files}) as port:
        yield port


@contextmanager
def apache_sites(sites: Mapping[str, Mapping[str, str]]) -> Iterator[int]:
    """Serves each host's files, given by path and text, and yields the port."""
    with TemporaryDirectory(prefix="canonry-apache-") as temporary:
        home, port = Path(temporary), free_port()
        home.chmod(0o755)
        lines = [f"LoadModule {it}_module /usr/lib/apache2/modules/mod_{it}.so" for it in MODULES]
        lines += ["User nobody", "Group nogroup"] if os.geteuid() == 0 else []
        lines += [
            f"ServerName {HOST}",
            f"Listen {LOOPBACK}:{port}",
            "PidFile apache.pid",
            "DefaultRuntimeDir .",
            "ErrorLog error.log",
            "TypesConfig /dev/null",
            f"<Directory {home}>\nAllowOverride All\nOptions +Indexes\n</Directory>",
        ]
        for host, files in sites.items():
            lines += [
                "<VirtualHost *>",
                f"ServerName {host}",
                f"DocumentRoot {host}",
                "</VirtualHost>",
            ]
            for path, text in files.items():
                (home / host / path).parent.mkdir(parents=True, exist_ok=True)
                (home / host / path).write_text(text)
        (home / "apache.conf").write_text("\n".join(lines) + "\n")
        with Process(["apache2", "-d", home, "-f", "apache.conf", "-DFOREGROUND"], home) as server:
            server.wait_for_port(port)
            yield port

"""Pebble, an ACME authority that really validates challenges, confined to loopback."""

import json
import os
from contextlib import ExitStack
from pathlib import Path

from . import LOOPBACK
from .canonry import ANY_PORT, Table
from .certificates import Authority
from .process import Process, free_port
from .visitor import Visitor


class Pebble(ExitStack):
    """Every name resolves to loopback, where it looks for challenges on `http_port`."""

    def __init__(self, home: Path, authority: Authority, lifetime_seconds: int) -> None:
        super().__init__()
        self.home, self.authority, self.lifetime_seconds = home, authority, lifetime_seconds
        self.port, self.http_port = free_port(), free_port()
        self.storage = home / "acme"
        # Verifies the certificates that Pebble issues.
        self.root_file = home / "pebble-root.pem"

    def start(self) -> None:
        dns, management = self._start_resolver(), free_port()
        settings = {
            "listenAddress": f"{LOOPBACK}:{self.port}",
            "managementListenAddress": f"{LOOPBACK}:{management}",
            "certificate": str(self.authority.cert_file),
            "privateKey": str(self.authority.key_file),
            "httpPort": self.http_port,
            "tlsPort": free_port(),
            "certificateValidityPeriod": self.lifetime_seconds,
        }
        (self.home / "pebble.json").write_text(json.dumps({"pebble": settings}))
        # With a proxy configured, validation would leave the machine.
        env = {name: "" for name in os.environ if name.lower().endswith("_proxy")}
        env |= {"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_VA_ALWAYS_VALID": "0", "PEBBLE_AUTHZREUSE": "0"}
        command = ["pebble", "-config", "pebble.json", "-dnsserver", dns]
        self.process = self.enter_context(Process(command, self.home, env))
        self.process.wait_for_port(management)
        self.process.wait_for_port(self.port)
        with Visitor(management, management, self.authority.ca_file) as visitor:
            self.root_file.write_bytes(visitor.get(f"https://{LOOPBACK}/roots/0").body)

    def _start_resolver(self) -> str:
        dns, management = f"{LOOPBACK}:{free_port()}", free_port()
        command = ["pebble-challtestsrv", f"-dns01={dns}", f"-management={LOOPBACK}:{management}"]
        command += [f"-defaultIPv4={LOOPBACK}", "-defaultIPv6="]
        command += ["-http01=", "-https01=", "-tlsalpn01="]
        self.enter_context(Process(command, self.home)).wait_for_port(management)
        return dns

    @property
    def tables(self) -> Table:
        acme = {
            "directory": f"https://{LOOPBACK}:{self.port}/dir",
            "ca_file": str(self.authority.ca_file),
            "storage": str(self.storage),
            "email": "owner@example.test",
        }
        listen = [f"{LOOPBACK}:{self.http_port}"]
        return {"server": {"listen": listen, "listen_tls": [ANY_PORT]}, "tls": {"acme": acme}}

    def log(self) -> str:
        return self.process.stdout.read_text()

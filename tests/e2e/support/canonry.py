"""Runs the binary under test."""

import json
import os
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import tomli_w

from . import LOOPBACK
from .process import Command, Process
from .visitor import Visitor

Table = dict[str, Any]
ANY_PORT = f"{LOOPBACK}:0"
DEFAULTS: Table = {
    "server": {"listen": [ANY_PORT], "workers": 2},
    "log": {"format": "json"},
    "admin": {"listen": ANY_PORT},
}


def binary() -> str:
    return os.environ["CANONRY"]


def canonry(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    """Runs a command that ends by itself."""
    command = [binary(), *arguments]
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
    )


def json_lines(text: str) -> list[Table]:
    """Leaves out a last line that is still being written."""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def merged(*tables: Table) -> Table:
    """Later tables override earlier ones, key by key at any depth."""
    result: Table = {}
    for table in tables:
        for key, value in table.items():
            result[key] = merged(result.get(key, {}), value) if isinstance(value, dict) else value
    return result


class Proxy(Process):
    """`canonry serve`, with its policy file and findings in `home`."""

    def __init__(
        self,
        policy: Table,
        home: Path,
        env: Mapping[str, str] | None = None,
        wrapper: Command = (),
    ) -> None:
        self.home, self.config = home, home / "canonry.toml"
        self.policy = merged(DEFAULTS, policy)
        self.edit()
        super().__init__([*wrapper, binary(), "serve", "--config", self.config], home, env)
        try:
            self.wait_for("ready")
        except BaseException:
            self.kill()
            raise
        self.ports: dict[str, int] = {
            line["kind"]: int(line["address"].rpartition(":")[2]) for line in self.log("listening")
        }

    def edit(self, **tables: Any) -> None:
        """Changes the policy file, for the next reload."""
        self.policy = merged(self.policy, tables)
        self.config.write_text(tomli_w.dumps(self.policy))

    def reload(self, outcome: str = "reloaded") -> None:
        before = len(self.log(outcome))
        self.child.send_signal(signal.SIGHUP)
        self.wait_until(lambda: len(self.log(outcome)) > before, outcome)

    def log(self, message: str = "") -> list[Table]:
        """The diagnostics whose message starts with `message`."""
        lines = json_lines(self.stderr.read_text())
        return [line for line in lines if line["message"].startswith(message)]

    def wait_for(self, message: str) -> Table:
        return self.wait_until(lambda: self.log(message), f"the log to say {message!r}")[0]

    def complaints(self) -> list[Table]:
        """Warnings and errors, other than findings."""
        return [line for line in self.log() if line["level"] != "INFO" and "rule" not in line]

    def findings(self, page: str | None = None) -> list[Table]:
        """The findings logged so far."""
        return [line for line in self.log() if "rule" in line and page in (None, line["page"])]

    def wait_for_finding(self, page: str, rule: str) -> Table:
        def logged() -> list[Table]:
            return [finding for finding in self.findings(page) if finding["rule"] == rule]

        return self.wait_until(logged, f"{rule} on {page}")[0]

    def access_log(self) -> list[Table]:
        return json_lines(self.stdout.read_text())

    def visitor(self, ca_file: Path | None = None) -> Visitor:
        """Without a TLS listener it sends https URLs as a TLS terminator in front would."""
        return Visitor(self.ports["http"], self.ports.get("https"), ca_file)

    def restarted(self) -> "Proxy":
        """Stops this process, and starts another on the same files."""
        assert self.stop() == 0
        return Proxy(self.policy, self.home)

    def admin_url(self, path: str) -> str:
        return f"http://{LOOPBACK}:{self.ports['admin']}{path}"

    def metrics(self) -> str:
        with Visitor(self.ports["admin"]) as visitor:
            return visitor.get(self.admin_url("/metrics")).text

    def metric(self, name: str) -> float:
        """The sum of the samples that start with `name`, which may include labels."""
        lines = self.metrics().splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))


class Serve(Protocol):
    """The `serve` fixture: `serve(lab.policy, html={"mode": "repair"})`."""

    def __call__(self, policy: Table, **tables: Any) -> Proxy: ...

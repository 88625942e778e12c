"""Child processes, ports and waiting."""

import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

from . import LOOPBACK

T = TypeVar("T")
Command = Sequence[str | Path]
PATIENCE = 30

_given_ports: set[int] = set()


def wait_until(probe: Callable[[], T | None], what: str, seconds: float = PATIENCE) -> T:
    """The first true value that `probe` returns."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.01)
    return value


def free_port() -> int:
    """For a server that cannot take port 0, or must come back on the same port."""
    while True:
        with socket.create_server((LOOPBACK, 0)) as probe:
            port: int = probe.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def output_of(
    *command: str | Path, env: Mapping[str, str] | None = None, seconds: int = 120
) -> str:
    """The stdout of a command that must succeed."""
    done = subprocess.run(
        command, env={**os.environ, **(env or {})}, capture_output=True, text=True, timeout=seconds
    )
    assert done.returncode == 0, f"{command[0]}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


class Process:
    """A server with its output in files. Leaving the `with` block kills it."""

    def __init__(self, command: Command, home: Path, env: Mapping[str, str] | None = None) -> None:
        self.name = Path(command[0]).name
        self.stdout, self.stderr = home / f"{self.name}.out", home / f"{self.name}.err"
        with self.stdout.open("wb") as stdout, self.stderr.open("wb") as stderr:
            self.child = subprocess.Popen(
                command,
                cwd=home,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def wait_until(self, probe: Callable[[], T | None], what: str) -> T:
        """Gives up at once if the process has exited."""

        def while_alive() -> T | None:
            assert self.child.poll() is None, f"{self.name} exited: {self.stderr.read_text()}"
            return probe()

        return wait_until(while_alive, what)

    def wait_for_port(self, port: int) -> None:
        self.wait_until(lambda: is_listening(port), f"{self.name} to listen on {port}")

    def stop(self) -> int:
        """Sends SIGTERM and returns the exit code."""
        self.child.terminate()
        return self.child.wait(PATIENCE)

    def kill(self) -> None:
        if self.child.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.child.pid, signal.SIGKILL)
            self.child.wait()

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def open_files(self) -> int:
        return len(list(Path(f"/proc/{self.child.pid}/fd").iterdir()))

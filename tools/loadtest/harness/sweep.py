"""A case times one feature on inputs of three sizes, beside a baseline for the same input."""

from __future__ import annotations

import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .bench import Bench
from .workloads import Failure

MAX_ROUNDS = 5
# A measurement is repeated until its rounds have taken this long.
ENOUGH_SECONDS = 1.0


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float = 0.0


@dataclass(frozen=True)
class Timing:
    """What canonry took for one input, and what the baseline took for it."""

    canonry: Cost
    baseline_seconds: float


@dataclass(frozen=True)
class Case:
    """`measure` gets an empty folder and a size. It checks the answer as well as timing it."""

    name: str
    unit: str
    # A small size and a usual one. The third size is ten times the usual one.
    small: int
    usual: int
    baseline: str
    measure: Callable[[Bench, Path, int], Timing]

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.small, self.usual, 10 * self.usual


def median_cost(measure: Callable[[], Cost]) -> Cost:
    costs = [measure()]
    while len(costs) < MAX_ROUNDS and sum(cost.seconds for cost in costs) < ENOUGH_SECONDS:
        costs.append(measure())
    return Cost(
        statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs)
    )


def command_cost(
    command: Sequence[str | Path],
    folder: Path,
    stdin: Path | None = None,
    exit_codes: Sequence[int] = (0,),
) -> Cost:
    """A command's CPU time and peak memory. Its output is left in the folder's file `stdout`."""

    def once() -> Cost:
        with (
            Path(stdin or os.devnull).open("rb") as source,
            (folder / "stdout").open("wb") as output,
            tempfile.TemporaryFile() as errors,
            tempfile.NamedTemporaryFile() as peak,
        ):
            # A direct child would count this process's own peak memory as its own.
            timed = ["time", "--quiet", "--format=%M", f"--output={peak.name}", *command]
            process = subprocess.Popen(
                timed, cwd=folder, stdin=source, stdout=output, stderr=errors
            )
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode not in exit_codes:
                errors.seek(0)
                message = errors.read().decode(errors="replace")[-400:]
                raise Failure(f"exit code {process.returncode}: {message}")
            return Cost(usage.ru_utime + usage.ru_stime, int(peak.read()) * 1024 / 1e6)

    return median_cost(once)


def reading_seconds(folder: Path, *files: Path) -> float:
    """The CPU time of a program that only reads the files and counts their words."""
    return command_cost(["env", "LC_ALL=C", "wc", "--words", *files], folder).seconds

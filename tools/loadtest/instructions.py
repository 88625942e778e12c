"""Counts the instructions that canonry runs for one request, with callgrind."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from harness import measure, options
from harness.bench import Bench, new_bench
from harness.canonry import Canonry
from harness.servers import LOOPBACK, Setup
from harness.workloads import REWRITTEN, WORKLOADS, Workload

TIMED = {it.name: it for it in (*WORKLOADS.values(), *REWRITTEN) if not it.idle}
PATIENCE = 300


def under_callgrind(setup: Setup) -> list[str]:
    return ["valgrind", "--tool=callgrind", "--callgrind-out-file=profile", *Canonry()(setup)]


def ask(setup: Setup, requests: int) -> None:
    """Few connections are used, since callgrind is so slow that more would be taken for idle."""
    workload = setup.workload
    headers = {name.lower(): value for name, value in workload.headers.items()}
    url = f"{'https' if workload.tls else 'http'}://{headers.pop('host')}{workload.path}"
    command = ["h2load", f"-n{requests}", "-c2", *([] if workload.tls else ["--h1"])]
    command += [f"--connect-to={LOOPBACK}:{setup.listen_port}", url]
    measure.find(rf"({requests}) succeeded", measure.run_generator(command, headers, PATIENCE))


def count(bench: Bench, workload: Workload, requests: int, keep: Path | None) -> int:
    """Instructions per request. Start-up and the first requests are left out."""
    with bench.proxy(workload, under_callgrind) as (setup, pid):

        def control(option: str) -> None:
            subprocess.run(["callgrind_control", option, str(pid)], check=True, capture_output=True)

        measure.check(setup, bench.root)
        ask(setup, 20)
        measure.wait_until_idle(pid)
        control("--zero")
        ask(setup, requests)
        control("--dump")
        profile = setup.home / "profile.1"
        if keep:
            shutil.copy(profile, keep / f"{workload.name}.callgrind")
        return int(measure.find(r"totals: (\d+)", profile.read_text())[0]) // requests


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/loadtest/run instructions", description=__doc__)
    options.add_names(parser, "--only", TIMED)
    parser.add_argument("--requests", type=options.positive, default=1000, metavar="N")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for callgrind_annotate")
    given = parser.parse_args()
    with new_bench(TIMED.values()) as bench:
        print(f"{'':<18}{'instructions':>14}")
        for name in given.only:
            instructions = count(bench, TIMED[name], given.requests, given.keep)
            print(f"{name:<18}{instructions:>14}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""Measures work in this process, and whole processes."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")
COMMAND = Path(sys.executable).with_name("evalreport")
_SECONDS_FOR_REPEATS = 6


def command_from(code: Path) -> list[str]:
    """evalreport's command, with the package in the folder `code`."""
    return ["env", f"PYTHONPATH={code}", sys.executable, "-P", "-m", "evalreport"]


def timed(work: Callable[[], Outcome], repeats: int = 5) -> tuple[float, Outcome]:
    """The shortest time of several tries. Slow work gets fewer, and at least one."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < _SECONDS_FOR_REPEATS:
        started = time.perf_counter()
        outcome = work()
        times.append(time.perf_counter() - started)
    return min(times), outcome


@dataclass(frozen=True)
class Process:
    seconds: float
    megabytes: float
    """Peak resident memory."""
    output: str
    refusal: str = ""


# A child's peak memory starts from its parent's, so a small process of its own does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def process(command: Sequence[Any], repeats: int = 3, may_refuse: bool = False) -> Process:
    """The quickest of several runs. The first also fills the bytecode and chart-library caches."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    runs = []
    for _ in range(repeats):
        call = [sys.executable, "-c", _MEASURE, *map(str, command)]
        done = subprocess.run(call, env=environment | {"DO_NOT_TRACK": "1"}, capture_output=True, text=True)
        if done.returncode and not (may_refuse and done.returncode == 2):
            raise RuntimeError(done.stderr)
        *output, last = done.stdout.splitlines()
        seconds, kilobytes = map(float, last.split())
        runs.append(Process(seconds, kilobytes * 1024 / 1e6, "\n".join(output), done.stderr if done.returncode else ""))
    return min(runs, key=lambda run: run.seconds)


def require_agreement(ours: dict[str, float], theirs: dict[str, float], within: float = 1e-9) -> None:
    for name, value in theirs.items():
        if not abs(ours[name] - value) <= within * max(1, abs(value)):
            raise AssertionError(f"{name}: evalreport has {ours[name]!r}, and the peer {value!r}")

"""Writes lines, progress and errors to the terminal or the log."""

import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO

from evalreport.common.errors import PluginError, RefusedError, describe
from evalreport.common.progress import Progress, Step

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")  # a label must not drive the terminal, or forge a line of the log
GATE_FAILED, REFUSED, FAILED, INTERRUPTED = 1, 2, 3, 130
_SECONDS_BETWEEN_LINES = 10


def say(*lines: str) -> None:
    _write(sys.stdout, lines)


def complain(*lines: str) -> None:
    """For progress, warnings and errors."""
    _write(sys.stderr, lines)


def _write(stream: TextIO, lines: tuple[str, ...]) -> None:
    try:
        stream.write("".join(f"{_CONTROL.sub(' ', line)}\n" for line in lines))
        stream.flush()
    except BrokenPipeError:
        # The reader has gone, as after `| head`. The other configs and the exit status still matter.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def guarded(work: Callable[[], int | None], debug: bool) -> int:
    """The exit status of the work, or of what went wrong in it."""
    try:
        return work() or 0
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a plugin's sys.exit and a panic in polars must not pass for another status
        if debug:
            traceback.print_exception(error)
        complain(*getattr(error, "__notes__", ()))
        if isinstance(error, RefusedError):
            complain(*(f"error: {problem}" for problem in error.problems))
            return REFUSED
        message = str(error) if isinstance(error, PluginError) else describe(error)
        for line in (message + ("" if debug else " (--debug shows where)")).split("\n"):
            complain(f"error: {line}")
        return FAILED


class Lines(Progress):
    def __init__(self) -> None:
        self._announced: set[str] = set()

    def track(self, steps: Iterable[Step], description: str, total: int) -> Iterator[Step]:
        if description not in self._announced:  # a dataset may be gone through several times
            complain(description)
        self._announced.add(description)
        last_line = time.monotonic()
        for done, step in enumerate(steps, start=1):
            yield step
            if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                complain(f"{description}: {done} of {total}")
                last_line = time.monotonic()


class Bars(Progress):
    def __init__(self) -> None:
        from rich import console, progress

        text = progress.TextColumn("{task.description}", markup=False)
        columns = (text, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
        self._bars = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)

    def track(self, steps: Iterable[Step], description: str, total: int) -> Iterator[Step]:
        bar = self._bars.add_task(description, total=total)
        self._bars.start()
        try:
            for step in steps:
                yield step
                self._bars.advance(bar)
        finally:
            self._bars.remove_task(bar)
            if not self._bars.tasks:
                self._bars.stop()

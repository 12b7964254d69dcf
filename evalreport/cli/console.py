"""Writes lines to the terminal or the log, and turns what goes wrong into a message and an exit status."""

import os
import re
import sys
import traceback
from collections.abc import Callable
from typing import TextIO

from evalreport.common.errors import PluginError, RefusedError, describe

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")  # a label must not drive the terminal, or forge a line of the log
GATE_FAILED, REFUSED, FAILED, INTERRUPTED = 1, 2, 3, 130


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


def guarded(work: Callable[[], int], debug: bool) -> int:
    try:
        return work()
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a plugin's sys.exit and a panic in polars must not pass for another status
        if debug:
            traceback.print_exception(error)
        complain(*getattr(error, "__notes__", ()))
        if isinstance(error, RefusedError):
            for problem in error.problems:
                complain(f"error: {problem}")
            return REFUSED
        message = str(error) if isinstance(error, PluginError) else describe(error)
        for line in (message + ("" if debug else " (--debug shows where)")).split("\n"):
            complain(f"error: {line}")
        return FAILED

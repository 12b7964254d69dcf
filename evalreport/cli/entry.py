"""Runs a command, and turns what goes wrong into a message and an exit status."""

import atexit
import gc
import io
import sys
import traceback
from collections.abc import Callable, Sequence

from evalreport.cli.arguments import build_parser
from evalreport.cli.streams import complain
from evalreport.errors import PluginError, RefusedError, describe

GATE_FAILED, REFUSED, FAILED, INTERRUPTED = 1, 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if argv is None:
        # The process is ours, and most of its objects are libraries' that live to the end. Sweeping them over
        # and over, and once more at exit, takes a sixth of a small run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a label that the terminal cannot show must not fail the run

    def command() -> int:
        from evalreport.cli import commands

        status: int = getattr(commands, arguments.command)(arguments)
        return status

    try:
        return guarded(command, arguments.debug)
    except KeyboardInterrupt:
        return INTERRUPTED


def guarded(work: Callable[[], int], debug: bool) -> int:
    try:
        return work()
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a plugin's sys.exit and a panic in polars must not pass for another status
        if debug:
            traceback.print_exception(error)
        if isinstance(error, RefusedError):
            for problem in error.problems:
                complain(f"error: {problem}")
            return REFUSED
        message = str(error) if isinstance(error, PluginError) else describe(error)
        for line in (message + ("" if debug else " (--debug shows where)")).split("\n"):
            complain(f"error: {line}")
        return FAILED

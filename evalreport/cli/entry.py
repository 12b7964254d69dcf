"""Runs a command, and turns what goes wrong into a message and an exit status."""

import atexit
import gc
import io
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import partial

from evalreport.cli.arguments import build_parser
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
    except BrokenPipeError:
        raise SystemExit(FAILED) from None
    except Exception as error:
        if debug:
            traceback.print_exception(error)
        say = partial(print, "error:", file=sys.stderr)
        if isinstance(error, RefusedError):
            for problem in error.problems:
                say(problem)
            return REFUSED
        say(
            str(error) if isinstance(error, PluginError) else describe(error),
            *([] if debug else ["(--debug shows where)"]),
        )
        return FAILED

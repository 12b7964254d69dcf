"""Turns what goes wrong into a message and an exit status."""

import traceback
from collections.abc import Callable

from evalreport.cli.streams import complain
from evalreport.common.errors import PluginError, RefusedError, describe

GATE_FAILED, REFUSED, FAILED, INTERRUPTED = 1, 2, 3, 130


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

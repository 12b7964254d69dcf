"""The command line. It parses arguments and prints; the work is done elsewhere."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from typing import Any

from evalreport.cli.arguments import build_parser
from evalreport.cli.console import INTERRUPTED, guarded


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if argv is None:
        # The process is ours alone. Sweeping the libraries' objects over and over takes a sixth of a small run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a label that the terminal cannot show must not fail the run

    def command() -> Any:
        from evalreport.cli import commands

        return getattr(commands, arguments.command)(arguments)

    try:
        return guarded(command, arguments.debug)
    except KeyboardInterrupt:
        return INTERRUPTED

"""Runs the command that the arguments name."""

import io
import sys
from collections.abc import Sequence

from evalreport.cli.arguments import build_parser
from evalreport.cli.console import INTERRUPTED, guarded


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if argv is None:
        from evalreport.cli.startup import speed_up

        speed_up()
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

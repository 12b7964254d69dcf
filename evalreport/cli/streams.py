"""Writes lines to the terminal or the log."""

import os
import re
import sys
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")  # a label must not drive the terminal, or forge a line of the log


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

"""The command line. It parses arguments and prints; the work is done elsewhere."""

from evalreport.cli.entry import main

__all__ = ["main"]

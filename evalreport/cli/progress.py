"""Progress bars on a terminal, and plain lines in a log."""

import sys
import time
from collections.abc import Iterable, Iterator

from evalreport.cli.console import complain
from evalreport.common.progress import Progress, Step

_SECONDS_BETWEEN_LINES = 10


def choose_progress(quiet: bool) -> Progress:
    return Progress() if quiet else Bars() if sys.stderr.isatty() else Lines()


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

"""What the list of reports works out from each report's runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from statistics import median

from evalreport.history.saved.index import Entry, Point
from evalreport.history.saved.timeline import RECENT

WIDTH, HEIGHT = 160, 36
_RUNS = 30


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    low: float
    high: float
    passed: bool


@dataclass(frozen=True)
class Sparkline:
    """The recent values of the worst check, or else of the one that a run shows first, in pixels."""

    latest: Point
    first: Point
    dots: list[Dot]

    @staticmethod
    def of(entries: Sequence[Entry]) -> "Sparkline | None":
        recent = entries[-_RUNS:]
        newest = next((entry.points for entry in reversed(recent) if entry.points), ())
        # After a failed run, the line that broke is the one that shows the recovery.
        broke = (
            entry.points[0].line for entry in reversed(recent[-RECENT:]) if entry.points and entry.points[0].broken
        )
        latest = next(
            (point for line in broke for point in newest if point.line == line), newest[0] if newest else None
        )
        # Beside a failure, a healthy value would mislead.
        if latest is None or (recent[-1].status != "passed" and not (recent[-1].points and latest.broken)):
            return None
        line = [(entry, point) for entry in recent for point in entry.points if point.line == latest.line]
        # The intervals set the scale, so that mere noise looks as flat as it is.
        bottom, top = min(point.band[0] for _, point in line), max(point.band[1] for _, point in line)

        def y(value: float) -> float:
            return round(HEIGHT * ((top - value) / (top - bottom) if top > bottom else 0.5), 1)

        def x(place: int) -> float:
            return round(WIDTH * (place / (len(line) - 1) if len(line) > 1 else 1), 1)

        dots = [
            Dot(x(place), y(point.value), y(point.band[0]), y(point.band[1]), not point.broken)
            for place, (_, point) in enumerate(line)
        ]
        return Sparkline(latest, line[0][1], dots)


def is_watched(entries: Sequence[Entry]) -> bool:
    """Whether another run is to be expected. A report without gates needs runs on three days to show that."""
    days = {entry.started.date() for entry in entries[-_RUNS:]}
    return len(days) >= 3 or not entries or entries[-1].standing != "ungated"


def overdue_after(entries: Sequence[Entry]) -> timedelta:
    """The age at which a report looks abandoned: half as much again as its usual gap, and a day at least."""
    gaps = [(new.started - old.started).total_seconds() for old, new in pairwise(entries[-10:])]
    return 1.5 * max(timedelta(seconds=median(gaps or [0])), timedelta(days=1))

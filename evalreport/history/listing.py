"""What the list of reports shows of each."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from evalreport.history.index import Entry, Point
from evalreport.history.notes import Attempt
from evalreport.history.runs import interleaved

WIDTH, HEIGHT = 160, 36
_RUNS, _RECENT = 30, 7


class Listing:
    """A report with runs, or with an `attempt` that came after them all."""

    def __init__(self, name: str, entries: list[Entry], attempt: Attempt | None, past: Sequence[Attempt] = ()) -> None:
        self.name, self.entries, self.attempt = name, entries, attempt
        self.recent = interleaved(entries[-_RECENT:], past)[-_RECENT:]
        latest = attempt or entries[-1]
        self.status, self.at = latest.status, latest.started
        self.standing = attempt.status if attempt else entries[-1].standing


class Dot(NamedTuple):
    x: float
    y: float
    low: float
    high: float
    passed: bool


class Sparkline(NamedTuple):
    latest: Point
    first: Point
    dots: list[Dot]


def sparkline(entries: Sequence[Entry]) -> Sparkline | None:
    """The recent values of the worst check, or else of the one that a run shows first, in pixels."""
    recent = entries[-_RUNS:]
    if not (newest := next((entry.points for entry in reversed(recent) if entry.points), ())):
        return None
    # After a failed run, the line that broke is the one that shows the recovery.
    broke = [point.line for entry in reversed(recent[-_RECENT:]) for point in entry.points[:1] if point.broken]
    latest = next((point for line in broke for point in newest if point.line == line), newest[0])
    if recent[-1].status != "passed" and not (recent[-1].points and latest.broken):
        return None  # beside a failure, a healthy value would mislead
    line = [point for entry in recent for point in entry.points if point.line == latest.line]
    # The intervals set the scale, so that mere noise looks as flat as it is.
    bottom, top = min(point.band[0] for point in line), max(point.band[1] for point in line)

    def dot(place: int, point: Point) -> Dot:
        across = place / (len(line) - 1) if len(line) > 1 else 1
        down = [(top - value) / (top - bottom) if top > bottom else 0.5 for value in (point.value, *point.band)]
        y, low, high = (round(HEIGHT * share, 1) for share in down)
        return Dot(round(WIDTH * across, 1), y, low, high, not point.broken)

    return Sparkline(latest, line[0], [dot(place, point) for place, point in enumerate(line)])


def is_watched(entries: Sequence[Entry]) -> bool:
    """Whether another run is to be expected. A report without gates needs runs on three days to show that."""
    days = {entry.started.date() for entry in entries[-_RUNS:]}
    return len(days) >= 3 or not entries or entries[-1].standing != "ungated"


def overdue_after(entries: Sequence[Entry]) -> timedelta:
    """The age at which a report looks abandoned: half as much again as its usual gap, and a day at least."""
    gaps = [(new.started - old.started).total_seconds() for old, new in pairwise(entries[-10:])]
    return 1.5 * max(timedelta(seconds=median(gaps or [0])), timedelta(days=1))

"""A report's runs and unfinished attempts, as its pages show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from heapq import merge
from typing import Literal

from evalreport.core.task import Record
from evalreport.history.saved.index import Entry

RECENT = 7


class Attempt(Record):
    """A night that has left no run behind, so far."""

    status: Literal["started", "refused", "crashed"]
    at: datetime
    message: str = ""

    @property
    def started(self) -> datetime:
        return self.at


@dataclass(frozen=True)
class Listing:
    """A report as the site's index shows it."""

    name: str
    entries: Sequence[Entry]
    attempt: Attempt | None
    attempts: Sequence[Attempt] = ()

    @property
    def recent(self) -> list[Entry | Attempt]:
        return Timeline(self.entries[-RECENT:], None, self.attempts).nights[-RECENT:]

    @property
    def status(self) -> str:
        return self.attempt.status if self.attempt else self.entries[-1].status

    @property
    def standing(self) -> str:
        return self.attempt.status if self.attempt else self.entries[-1].standing

    @property
    def at(self) -> datetime:
        return self.attempt.at if self.attempt else self.entries[-1].started


@dataclass(frozen=True)
class Timeline:
    """A report's runs, oldest first."""

    entries: Sequence[Entry]
    baseline: str | None
    attempts: Sequence[Attempt] = ()

    @property
    def nights(self) -> list[Entry | Attempt]:
        """The runs, with the attempts between them."""
        attempts: list[Entry | Attempt] = sorted(self.attempts, key=_started)
        runs: list[Entry | Attempt] = list(self.entries)
        return list(merge(runs, attempts, key=_started))


def _started(night: Entry | Attempt) -> datetime:
    return night.started

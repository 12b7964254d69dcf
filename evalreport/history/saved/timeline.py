"""A report's runs and unfinished attempts, as its pages show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from heapq import merge
from operator import attrgetter
from typing import Literal

from evalreport.core.task import Record
from evalreport.history.saved.index import Entry

RECENT = 7
_STARTED = attrgetter("started")


class Attempt(Record):
    """A run that has saved no results: it was refused, it crashed, or it has not finished."""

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
        return list(merge(self.entries, sorted(self.attempts, key=_STARTED), key=_STARTED))

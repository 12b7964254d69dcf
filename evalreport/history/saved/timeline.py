"""A report's runs and unfinished attempts, as its pages show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from evalreport.history.saved.index import Entry
from evalreport.task import Record


class Attempt(Record):
    """A night that has left no run behind, so far."""

    status: Literal["started", "refused", "crashed"]
    at: datetime
    message: str = ""


@dataclass(frozen=True)
class Listing:
    """A report as the site's index shows it."""

    name: str
    entries: Sequence[Entry]
    attempt: Attempt | None

    @property
    def status(self) -> str:
        return self.attempt.status if self.attempt else self.entries[-1].status

    @property
    def at(self) -> datetime:
        return self.attempt.at if self.attempt else self.entries[-1].started


@dataclass(frozen=True)
class Timeline:
    """A report's runs, oldest first."""

    entries: Sequence[Entry]
    baseline: str | None

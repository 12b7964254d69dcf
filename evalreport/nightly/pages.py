"""What publishing needs to have drawn, and what it knows for the drawing."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, Protocol, Self

from evalreport.nightly.index import Entry
from evalreport.results.results import Results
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


class Pages(Protocol):
    @property
    def templates(self) -> Path | None:
        """The user's folder of templates."""

    def with_templates(self, templates: Path) -> Self:
        """The same pages, drawn with another folder of templates."""

    def checked(self, results: Results) -> Results:
        """The results, with a failure for each section that cannot be drawn."""

    def latest(self, results: Results, timeline: Timeline) -> str:
        """A report's front page, which needs no other file."""

    def past(self, results: Results, library: str) -> str:
        """A run's own page, which loads the chart library from a relative address."""

    def runs(self, timeline: Timeline) -> str:
        """The list of all of a report's runs."""

    def site(self, listings: Sequence[Listing]) -> str:
        """The list of all reports."""

    def badge(self, listing: Listing) -> str:
        """A report's status as an SVG image."""

    def library(self) -> str:
        """The chart library's script."""

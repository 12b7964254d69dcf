"""One thing that a run found."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["fail", "warn", "note"]


@dataclass(frozen=True)
class Finding:
    """A sentence that helps a reader to decide. The page, the console, summary.md and alerts all tell it."""

    label: str
    """A few words on what it is about, such as `Weakest class`."""
    words: str
    """Whole sentences, with the names and numbers that they need to stand alone."""
    severity: Severity = "note"
    """`warn` is for what is beyond noise and needs attention. `fail` is kept for what fails the run."""
    model: str | None = None
    """The model that it is about, if it is about one."""
    clause: str = ""
    """Ends the headline, after `but` if it is a warning, unless it is about a model other than the best."""
    section: str = ""
    """The section that shows the evidence. Without one, the finding opens the section that gave it."""
    dataset: str = ""
    """Set by the run, where the words may not name it."""

    @property
    def sign(self) -> str:
        return {"fail": "✕", "warn": "⚑", "note": "•"}[self.severity]

"""The parts of the results that are not tables."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from evalreport.core.task import Kind, Record
from evalreport.statistics.id_sketch import IdSketch

Better = Literal["higher", "lower"]
Severity = Literal["fail", "warn", "note"]


class Definition(Record):
    """A metric as one config used it, so that a page can explain it without the plugin."""

    name: str
    """The name in the tables: the one the config used, or its `as`."""
    builtin: str
    """The name in the registry, whatever synonym was used."""
    identity: str
    """The registry name with the options that differ from the defaults. It is part of each row's key."""
    revision: str
    """Changes when the formula or an option's default does. Runs that differ in it cannot be compared."""
    kind: Kind
    summary: str
    formula: str
    better: Better | None
    """None for a plain count."""
    lowest: float | None
    highest: float | None
    averaging: dict[str, str] = Field(default_factory=dict)
    """By dataset, for a metric that exists for each class: `positive`, `macro`, `micro` or `weighted`."""
    depends_on_levels: bool = False
    """Whether two values can be compared only if the models predict the same quantiles."""
    measure: str | None = None
    """The models' measure that it summarises, if it does."""
    display_name: str
    signature: str = ""
    """The conventions by which it was computed, if it has any."""

    @property
    def title(self) -> str:
        """What a person reads, in the middle of a sentence."""
        return self.display_name


class Verdict(Record):
    """Which model is best on a task's first metric."""

    dataset: str
    kind: Kind
    metric: str
    ranking: tuple[str, ...]
    """The models with a value, best first."""
    tied: tuple[str, ...]
    """The models that this much data cannot tell from the leader."""
    reference: str | None
    headline: str
    details: tuple[str, ...] = ()
    survives_tuning: bool | None = None
    """Whether the leader is still ahead when it and the runner-up get their best thresholds, if that was tested."""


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


class Failure(Record):
    """Something that broke while the rest of the run went on."""

    what: Literal["model", "metric", "section", "analysis", "export"]
    name: str
    dataset: str
    message: str


class SectionData(Record):
    """What a section needs to draw itself."""

    name: str
    dataset: str
    kind: Kind
    data: Any


class Conclusion(Record):
    """What one analysis says of one task."""

    name: str
    """Its key in `Results.analyses`: the name that the config used, or its `as`."""
    analysis: str
    """Its name in the registry."""
    dataset: str
    kind: Kind
    title: str
    summary: str
    finding: str
    """The sentence that starts its section."""
    options: dict[str, Any]
    rows: int
    """How many rows of the analysis's table are this task's. They follow those of its earlier conclusions."""
    metric_titles: dict[str, str] = Field(default_factory=dict)
    """What a person reads for each metric in its rows, which need not be among the run's own."""

    @property
    def heading(self) -> str:
        return self.title + (f": {self.name}" if self.name != self.analysis else "")

    @property
    def anchor(self) -> str:
        """Of its section on the page."""
        return "analysis-" + re.sub(r"\W+", "-", self.name)


class Change(Record):
    """Whether one thing differs from an earlier run."""

    what: Literal["config", "data", "class balance", "slice mix"]
    changed: bool
    message: str


class EarlierRun(Record):
    """A run that this one was compared with."""

    role: Literal["baseline", "previous"]
    run: str
    started: datetime
    changes: tuple[Change, ...]
    values: dict[str, float] = Field(default_factory=dict)
    """By row key, its values of the ranking and gated metrics, where they mean the same in both runs."""
    remedy: str = ""
    """A sentence with the command that makes this run the reference instead."""


class Provenance(Record):
    started: datetime
    seconds: float
    seed: int
    config: dict[str, Any]
    """As written, with variables unexpanded and passwords hidden."""
    config_fingerprint: str
    versions: dict[str, str]
    level: float | None
    """The intervals' level, or None without intervals."""
    class_rows: dict[str, dict[str, int]] = Field(default_factory=dict)
    """By dataset, the rows of each true class."""
    hidden_ids: tuple[str, ...] = ()
    """The datasets whose example rows go by row number although they have an `id`."""
    id_sketches: dict[str, IdSketch] = Field(default_factory=dict)
    """For each dataset with an `id` and no `time`."""

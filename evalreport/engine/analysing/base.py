"""An analysis asks for statistics, and concludes from them in rows that can be shown and gated."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from evalreport.common.options import Configurable
from evalreport.common.phrases import counted
from evalreport.common.plugins import Registry
from evalreport.config.forms import as_list
from evalreport.config.schema import SliceSpec
from evalreport.core.kinds import packages_of_kinds
from evalreport.engine.analysing.gathering import Gathered, Need
from evalreport.engine.analysing.study import Study
from evalreport.results.digits import format_p, format_value
from evalreport.results.records import Conclusion, Finding
from evalreport.results.tables import ANALYSIS, TableRow

SomeMetrics = Annotated[list[Any], BeforeValidator(as_list), Field(min_length=1)]
"""The type of an option that takes one metric or several, as the config writes them."""
_MOST_FINDINGS = 3


@dataclass(frozen=True)
class Inputs:
    """What an analysis uses besides the truth and the predictions. It is checked before any row is read."""

    columns: Sequence[str] = ()
    """Columns of the dataset, which arrive in `Batch.columns` and are named in `Study.columns`."""
    features: bool = False
    """Whether the dataset's features and slice columns arrive there too, as they are in the file."""
    slices: Sequence[Sequence[SliceSpec]] = ()
    """Ways to divide the rows, which become `Study.slicings`. They add no rows to the report's own tables."""
    metrics: Sequence[Any] = ()
    """Metrics, as the config writes them, that it will give to `Study.metric`."""
    reference: str | None = None
    """A dataset that is evaluated first, and on which `Analysis.learn` is called."""


class Analysis(Configurable, ABC):
    """A subclass with a `name` is in the registry. Its annotated attributes are its options, and its docstring's
    first paragraph is its help on the page."""

    noun = "analysis"
    common_options = ("as", "dataset", "model")
    title: ClassVar[str] = ""
    kinds: ClassVar[tuple[str, ...]] = ()
    """The kinds of task that it applies to. All by default."""
    fields: ClassVar[Mapping[str, Any]] = {}
    """The Python type of each field of its rows, so that a table without values has its columns too."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            ANALYSES.add(cls)

    def inputs(self) -> Inputs:
        """The columns, slices, metrics and reference dataset that it uses."""
        return Inputs()

    def needs(self, study: Study) -> Iterable[Need]:
        """What to count. It is counted in the same passes as the metrics, and equal statistics only once."""
        return ()

    def learn(self, study: Study, gathered: Gathered) -> Any:
        """Called in place of `conclude` on the reference dataset. The other datasets get it as `Study.learned`."""
        return None

    @abstractmethod
    def conclude(self, study: Study, gathered: Gathered) -> Iterable[TableRow]:
        """Its rows for one task, each with a `model` and any fields of its own.

        A row with a `p` is flagged when that survives the correction over all the analysis's rows, unless the row
        says `flagged: False`. Each value of `test_family` gets an equal share of false flags.

        A row without one is flagged when it says so. A row with neither was not judged, and
        its `note` should say why. Raise `UndefinedError` when nothing can be said of the task.
        """

    def describe(self, row: TableRow) -> str:
        """One row as a sentence. It also has `unit_plural`, and with a `metric` its `metric_title`."""
        shown = {name: value for name, value in row.items() if name not in ANALYSIS and value is not None}
        shown.pop("unit_plural", None)
        if "p" in shown:
            shown["p"] = format_p(shown["p"])
        if "metric_title" in shown:
            shown["metric"] = shown.pop("metric_title")
        words = (f"{name} {format_value(one) if isinstance(one, float) else one}" for name, one in shown.items())
        return f"{row['model'] or row['dataset']}: {', '.join(words) or self.name}."

    def summarise(self, rows: Sequence[TableRow]) -> str | None:
        """The sentence that starts its section, from one task's rows. None says that nothing was judged, and why."""
        if not any(row["judged"] for row in rows):
            return None
        flagged = sorted((row for row in rows if row["flagged"]), key=lambda row: row["adjusted_p"] or 0)
        if not flagged:
            return f"Nothing stands out beyond noise in {counted(sum(row['judged'] for row in rows), 'check')}."
        return str(flagged[0]["message"]) + (f" {counted(len(flagged), 'row')} are flagged." if flagged[1:] else "")

    @classmethod
    def findings(cls, view: Any, conclusion: Conclusion, rows: Sequence[TableRow]) -> Iterable[Finding]:
        """What the first screen and the summaries tell: each model's surest flag, or else the opening sentence."""
        flagged = sorted((row for row in rows if row["flagged"]), key=lambda row: row["adjusted_p"] or 0)
        told = [row for row in flagged if row["message"] in conclusion.finding]
        surest = {row["model"]: row for row in reversed([*told, *flagged])}
        for model in [name for name in (None, *(one.name for one in view.models)) if name in surest][:_MOST_FINDINGS]:
            words = conclusion.finding if surest[model] in told else surest[model]["message"]
            clause = cls.clause(surest[model]) or f"the analysis “{conclusion.heading}” raises a flag"
            yield Finding(conclusion.heading, words, "warn", model, clause)
        if not told:
            yield Finding(conclusion.heading, conclusion.finding)

    @classmethod
    def clause(cls, row: TableRow) -> str:
        """What a flagged row adds to the headline, after `is the best model, but`."""
        return ""

    @classmethod
    def draw(cls, view: Any, rows: Sequence[TableRow], options: Mapping[str, Any]) -> Mapping[str, Any]:
        """Variables for its template, `analyses/<name>.html`. It may run much later, from saved results.

        Without a template, the section shows each `Chart` among them, and then the rows as a table. By default,
        `entries` pairs each of the best models with its rows.
        """
        by_model: dict[str, list[TableRow]] = {}
        for row in rows:
            by_model.setdefault(row["model"], []).append(row)
        return {"entries": view.detailed(by_model)}


ANALYSES = Registry[Analysis](
    "analysis", builtins=["evalreport.analyses", *packages_of_kinds("analyses")], entry_points="evalreport.analyses"
)

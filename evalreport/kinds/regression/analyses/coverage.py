"""Finds the predicted ranges that hold too few truths."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import logit, stdtr

from evalreport import Analysis, Gathered, Model, Need, Study, TableRow, UndefinedError
from evalreport.kinds.regression.levels import central_levels
from evalreport.kinds.regression.metrics.quantiles import IntervalCoverage, Level

_USUAL_LEVELS = (0.5, 0.8, 0.95)


class Coverage(Analysis):
    """Whether each predicted range holds as many truths as it promises, on all the rows and in each slice. A range
    that holds too few makes a forecast look surer than it is."""

    name = "coverage"
    title = "Coverage of the ranges"
    kinds = ("regression",)
    fields = {"level": float, "slice": str, "n": int, "value": float, "low": float, "high": float}

    levels: tuple[Level, ...] = ()
    tolerance: Annotated[float, Field(ge=0, lt=0.5)] = 0.01

    def _levels(self, model: Model) -> list[float]:
        offered = central_levels(model)
        if self.levels or len(offered) <= len(_USUAL_LEVELS):
            return [level for level in offered if level in (self.levels or offered)]
        return sorted({min(offered, key=lambda level: abs(level - usual)) for usual in _USUAL_LEVELS})

    def needs(self, study: Study) -> Iterator[Need]:
        for model in study.models:
            for level in self._levels(model):
                metric = IntervalCoverage.configured({"level": level})
                yield from (Need(model, metric, slicing) for slicing in (None, *study.slicings))

    def conclude(self, study: Study, gathered: Gathered) -> Iterator[TableRow]:
        if not (needs := list(self.needs(study))):
            raise UndefinedError("no model predicts such a range")
        for need in needs:
            assert need.model and isinstance(need.what, IntervalCoverage) and need.what.level
            found, floor = gathered.values(need.model, need.what, need.slicing), need.what.level - self.tolerance
            # Shares near 1 spread unevenly, and their log odds do not.
            share = found.value.clip(found.error, 1 - found.error)
            p_values = stdtr(found.freedom, (logit(share) - logit(floor)) * share * (1 - share) / found.error)
            p_values = np.where(found.value < floor, p_values, np.maximum(p_values, 0.5))
            for at in np.flatnonzero(np.isfinite(found.value)):
                is_judged = not found.small[at] and np.isfinite(p_values[at])
                yield {
                    "model": need.model.name,
                    "level": need.what.level,
                    "slice": found.labels[at],
                    "test_family": "slices" if need.slicing else "overall",
                    **{field: getattr(found, field)[at] for field in ("n", "value", "low", "high")},
                    "p": p_values[at] if is_judged else None,
                    "note": None if is_judged else "too few rows or groups" if study.level else "intervals are off",
                }

    def describe(self, row: TableRow) -> str:
        place = f" where {row['slice']}" if row["slice"] else ""
        return (
            f"The {_percent(row['level'])} range of {row['model']} holds {_percent(row['value'])} of the truths{place} "
            f"({_percent(row['low'])} to {_percent(row['high'])})."
        )

    def summarise(self, rows: Sequence[TableRow]) -> str | None:
        flagged = sorted((row for row in rows if row["flagged"]), key=lambda row: row["value"] - row["level"])
        if not flagged:
            return "No range holds too few truths, beyond noise." if any(row["judged"] for row in rows) else None
        own = [row for row in flagged if row["model"] == flagged[0]["model"]]
        overall, sliced = ([row for row in own if bool(row["slice"]) == is_slice][:1] for is_slice in (False, True))
        return " ".join(row["message"] for row in overall + sliced)

    @classmethod
    def clause(cls, row: TableRow) -> str:
        place = f" where {row['slice']}" if row["slice"] else ""
        return f"its {_percent(row['level'])} range holds only {_percent(row['value'])} of the truths{place}"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"

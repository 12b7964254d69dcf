"""The chance of solving a problem in k attempts, from however many samples it has."""

import math
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from pydantic import Field

from evalreport import (
    Batch,
    Census,
    Context,
    Estimate,
    Floats,
    MeasureMetric,
    MetricSetup,
    Model,
    RefusedError,
    SumsMetric,
    Task,
    UndefinedError,
    Units,
    counted,
)
from evalreport.kinds.grades.kind import SUCCESS
from evalreport.kinds.grades.metrics.summaries import noting_missing
from evalreport.kinds.grades.problems import ByProblem, Problems


@dataclass(frozen=True)
class _Passes:
    of: str

    def among(self, measures: Collection[str]) -> str | None:
        """Without `of`: a model's only measure, or the only one with a name such as `passed`."""
        named = [name for name in measures if len(measures) == 1 or SUCCESS.fullmatch(name)]
        return self.of or (named[0] if len(named) == 1 else None)

    def __call__(self, batch: Batch, model: Model) -> Floats:
        return Units(batch, model).measures[self.among(model.measures) or ""]


class ChanceAtK(MeasureMetric, SumsMetric):  # type: ignore[override]
    """A mean over problems, which are the dataset's ids."""

    named_at_k = True
    bounds = (0.0, 1.0)

    better: Literal["higher", "lower"] | None = "higher"  # type: ignore[misc]
    of: str = ""
    k: Annotated[int, Field(ge=1)] = 1

    @abstractmethod
    def chance(self, samples: int, passed: int) -> float:
        """For k samples drawn without replacement."""

    def summarised(self, measures: Collection[str]) -> str | None:
        return _Passes(self.of).among(measures)

    def check_measures(self, by_model: Sequence[Collection[str]]) -> None:
        if self.of:
            super().check_measures(by_model)
        elif not any(by_model):
            raise RefusedError(f"'{self.name}@{self.k}' needs grades. Name their column, as in `measures: [passed]`.")
        elif unclear := next((names for names in by_model if names and not self.summarised(names)), None):
            raise RefusedError(
                f"Say which measure holds the grades, as in `{self.name}@{self.k}: {{of: {next(iter(unclear))}}}`."
            )

    def unavailable(self, task: Task, model: Model) -> str | None:
        if self.of:
            return super().unavailable(task, model)
        return None if self.summarised(model.measures) else "the model has no grades"

    def of_each(self, units: Units) -> Floats:
        return _Passes(self.of)(units.batch, units.model)

    def statistic(self, setup: MetricSetup) -> Any:
        return ByProblem(_Passes(self.of))

    def per_unit(self, units: Units) -> Mapping[str, ArrayLike]:
        """The truth is each problem's samples and passes, as the real and imaginary part of one number."""
        distinct, places = np.unique(units.truth, return_inverse=True)
        return {"chance": np.array([self.chance(int(one.real), int(one.imag)) for one in distinct])[places]}

    def estimate(self, tally: Problems, context: Context) -> Estimate:
        table, task, resampler = tally.table, context.setup.task, context.resampler
        self._require_enough(table, task)
        problems = Batch(
            task,
            range(len(table)),
            {},
            target=table["samples"].to_numpy() + 1j * table["total"].to_numpy(),
            weight=(table["weight"] / table["samples"]).to_numpy(),
            group_hash=table["group"].to_numpy(),
            buckets=len(context.population.bucket_weight) if resampler else 1,
        )
        population = Census().tally(problems, context.model, None)
        resampler = resampler and replace(resampler, pseudo_row_weight=population.pseudo_row_weight)
        sums = super().statistic(context.setup).tally(problems, context.model, None)
        found = super().estimate(sums, replace(context, population=population, resampler=resampler))
        return noting_missing(self, replace(found, population=population), int(table["samples"].sum()), context)

    def _require_enough(self, table: pl.DataFrame, task: Task) -> None:
        if table.is_empty():
            raise UndefinedError(f"undefined: {self.undefined_when}")
        if table["partial"].sum():
            raise UndefinedError("undefined: some grades are neither a pass nor a failure, so take their `mean`")
        if short := int((table["samples"] < self.k).sum()):
            hint = "" if task.id else ". Set the dataset's `id` to the column that names the problem"
            lacking = f"{counted(short, 'problem')} of {len(table):,} {'has' if short == 1 else 'have'}"
            raise UndefinedError(f"undefined: {lacking} under {self.k} samples{hint}")


class PassAtK(ChanceAtK):
    """The chance that at least one of k attempts at a problem passes."""

    name = "pass"
    display_name = "pass"
    formula = "mean over problems of 1 − C(samples − passed, k) / C(samples, k)"

    def chance(self, samples: int, passed: int) -> float:
        return 1 - math.comb(samples - passed, self.k) / math.comb(samples, self.k)


class PassAllK(ChanceAtK):
    """The chance that all of k attempts at a problem pass. It shows how far a model can be relied on."""

    name = "pass_all"
    synonyms = ("pass^",)
    display_name = "pass all"
    formula = "mean over problems of C(passed, k) / C(samples, k)"

    def chance(self, samples: int, passed: int) -> float:
        return math.comb(passed, self.k) / math.comb(samples, self.k)

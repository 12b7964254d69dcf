"""The order of the scores: exact while they fit in memory, and binned with a known error beyond."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from evalreport.common.threads import cached_property, in_threads
from evalreport.core.batch import Batch
from evalreport.core.task import Model, Task
from evalreport.statistics.base import Statistic, Summable
from evalreport.statistics.rows import KeptRows
from evalreport.statistics.scores.contests import Contests
from evalreport.statistics.scores.ranked import ExactlyRanked, Ranked


class RankingTally(Protocol):
    @property
    def by_class(self) -> dict[int, Ranked]: ...

    def __add__(self, other: Any, /) -> Any: ...


@dataclass(frozen=True)
class Rankings(Contests, Statistic[RankingTally]):
    """Each class against the rest. A binary task has only the positive class, unless `every_class`."""

    per_fold = True

    def tally(self, batch: Batch, model: Model, survey: Any) -> RankingTally:
        return _KeptScores(self, model, KeptRows.of(batch, model))

    def size(self, task: Task, model: Model, rows: int) -> int:
        return rows * self.columns(task) * (40 if task.weight is None else 80)

    def bounded(self) -> Statistic[RankingTally]:
        from evalreport.statistics.scores.binned import BinnedRankings

        return BinnedRankings(Contests(self.scheme, self.every_class))


@dataclass(frozen=True)
class _KeptScores(Summable):
    statistic: Rankings
    model: Model
    kept: KeptRows

    not_summed = ("statistic", "model")

    @cached_property
    def by_class(self) -> dict[int, Ranked]:
        rows = self.kept.rows
        class_weight = None
        if "pairs" in self.statistic.scheme and rows.truth is not None:
            class_weight = np.bincount(rows.truth, rows.weight, len(rows.task.classes)).astype(float)
        contests = dict(self.statistic.contests(rows, self.model, class_weight))
        ranked = in_threads(ExactlyRanked, contests.values(), len(rows.bucket) * (len(contests) - 1))
        return dict(zip(contests, ranked, strict=True))

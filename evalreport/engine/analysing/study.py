"""One analysis on one task."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from evalreport.common.arrays import Bools
from evalreport.common.errors import RefusedError, UndefinedError
from evalreport.common.phrases import readable
from evalreport.common.resources import Resources
from evalreport.config.forms import as_text
from evalreport.config.schema import Config
from evalreport.core.batch import Batch, Feed, Partition
from evalreport.core.task import Model, Slicing, Task
from evalreport.data.spelling import canonical, unified
from evalreport.engine.analysing.gathering import Gathered, Need
from evalreport.engine.counting.counter import Counter
from evalreport.engine.tabulator import Tabulator
from evalreport.feeds.kind import TaskKind, kind_named
from evalreport.metrics.selection import Named, resolve_metric
from evalreport.results.records import Failure


@dataclass(frozen=True)
class Study:
    """What an analysis knows of the task that it is run on."""

    task: Task
    models: Sequence[Model]
    """The working models, or those that the option `model` chose."""
    slicings: Sequence[Slicing]
    """Those that `Analysis.inputs` asked for, or else the dataset's own. The folds are never among them."""
    config: Config
    resources: Resources
    feed: Feed
    _counter: Counter
    _tabulator: Tabulator
    columns: Sequence[str] = ()
    """The names in `Batch.columns` of the columns that `Analysis.inputs` asked for."""
    is_reference: bool = False
    learned: Any = None
    """What `Analysis.learn` returned for the reference dataset's task of this kind, if there is one."""
    failures: list[Failure] = field(default_factory=list)
    _resolved: dict[str, Named] = field(default_factory=dict)

    @property
    def kind(self) -> TaskKind:
        return kind_named(self.task.kind)

    @property
    def level(self) -> float | None:
        """The intervals' level, or None with `uncertainty: false`."""
        return self._tabulator.level

    @property
    def metrics(self) -> Sequence[Named]:
        """The task's own metrics."""
        return self._tabulator.calculator.metrics

    def metric(self, written: Any) -> Named | None:
        """A metric as the config writes it, or None if this kind of task has no use for it."""
        named = resolve_metric(written, self.metrics, self.task.kind)
        self._resolved[named.name] = named
        adopted = named.metric if named in self.metrics else self.kind.adopt(named.metric)
        return Named(named.name, adopted) if adopted else None

    def directed_metric(self, model: Model, written: Any, defaults: Iterable[Named | None]) -> Named:
        """The metric that an option names, or else the first default that the model offers."""
        if not (found := list(filter(None, [self.metric(written)] if written else defaults))):
            raise UndefinedError(f"it has no `metric` that applies to {self.task.kind}")
        named = next((one for one in found if not one.metric.unavailable(self.task, model)), found[0])
        if named.metric.better is None:
            raise RefusedError(f"'{named.name}' is neither better high nor low. Choose another `metric`.")
        return named

    def metric_title(self, name: str) -> str:
        """What a person reads for one of the task's metrics, or for one that `metric` gave."""
        named = self._resolved.get(name) or next((one for one in self.metrics if one.name == name), None)
        return named.title if named else readable(name)

    def slices_with(self, slicing: Slicing, value: object, column: object = None) -> Bools:
        """Which slices have this value, in `column` or in any. It may be spelled in any way, or be a whole label.

        None stands for a missing value.
        """

        def plain(text: object) -> str | None:
            return None if text is None else unified(canonical(str(as_text(text))))

        wanted, named = plain(value), str(column).casefold()

        def matches(label: str, key: str) -> bool:
            cells = (cell for cell in json.loads(key.rstrip("'")) if column is None or cell[0].casefold() == named)
            return value == label or any(own == wanted or value == f"{name}={own}" for name, own in cells)

        return np.array(list(map(matches, slicing.labels, slicing.keys)), dtype=bool)

    def gather(self, needs: Iterable[Need]) -> Gathered:
        """Go through the rows once more, for what could not be asked before the first answers were known."""
        gathered = Gathered(self._tabulator, self._counter, needs, shown=())
        for counted in gathered.passes():
            gathered.tabulate(counted)
        self.failures.extend(gathered.failures())
        return gathered

    def transformed(self, task: Task, change: Callable[[Batch], Batch], most_replicates: float = np.inf) -> "Study":
        """The same study of other rows: `change` turns each batch into one of `task`. Workers may call it."""

        def partitions() -> Iterator[Partition]:
            return (partial(_changed, change, task, one) for one in self.feed.partitions())

        feed = replace(self.feed, task=task, partitions=partitions)
        calculator = self._tabulator.calculator
        replicates = int(min(calculator.replicates, most_replicates))
        calculator = replace(calculator, setup=replace(calculator.setup, task=task), replicates=replicates)
        level, buckets = (self.level, self._counter.buckets) if replicates else (None, 1)
        names = [model.name for model in task.models]
        reference = self._tabulator.reference if self._tabulator.reference in names else names[0]
        ranking = tuple(name for name in self._tabulator.ranking if name in names)
        tabulator = replace(self._tabulator, calculator=calculator, level=level, reference=reference, ranking=ranking)
        counter = Counter(feed, self.resources, buckets)
        return replace(self, task=task, slicings=task.slicings, feed=feed, _counter=counter, _tabulator=tabulator)


def _changed(change: Callable[[Batch], Batch], task: Task, partition: Partition) -> Batch:
    return replace(change(partition()), task=task)

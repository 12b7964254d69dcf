"""One analysis on one task."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from evalreport.batch import Batch, Feed, Partition
from evalreport.config.schema import Config
from evalreport.engine.analysing.gathering import Gathered, Gatherer, Need
from evalreport.engine.counting.counter import Counter
from evalreport.engine.passes import counted_passes
from evalreport.engine.tabulator import Tabulator
from evalreport.kinds import TaskKind, kind_named
from evalreport.metrics.choosing import Named, resolve_metric
from evalreport.resources import Resources
from evalreport.results.records import Failure
from evalreport.task import Model, Slicing, Task


@dataclass(frozen=True)
class Study:
    """What an analysis knows of the task that it is run on."""

    task: Task
    models: Sequence[Model]
    """The working models, or those that the option `model` chose."""
    columns: Sequence[str]
    """The names in `Batch.columns` of the columns that `Analysis.inputs` asked for."""
    slicings: Sequence[Slicing]
    """Those that `Analysis.inputs` asked for, or else the dataset's own."""
    is_reference: bool
    learned: Any
    """What `Analysis.learn` returned for the reference dataset's task of this kind, if there is one."""
    config: Config
    resources: Resources
    feed: Feed
    _counter: Counter
    _tabulator: Tabulator
    failures: list[Failure] = field(default_factory=list)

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
        named = resolve_metric(written, self.metrics)
        adopted = named.metric if named in self.metrics else self.kind.adopt(named.metric)
        return Named(named.name, adopted) if adopted else None

    def gather(self, needs: Iterable[Need]) -> Gathered:
        """Go through the rows once more, for what could not be asked before the first answers were known."""
        gatherer = Gatherer(self._tabulator, needs, tabulated=())
        for waiting in counted_passes(self._counter, gatherer.requests(), self.task, self.resources):
            while waiting:
                gatherer.take(*waiting.popitem(), None)
        self.failures.extend(gatherer.failures())
        return gatherer

    def transformed(self, task: Task, change: Callable[[Batch], Batch]) -> "Study":
        """The same study of other rows: `change` turns each batch into one of `task`. Workers may call it."""
        feed = replace(
            self.feed,
            task=task,
            partitions=lambda: (partial(_changed, change, task, one) for one in self.feed.partitions()),
        )
        calculator = self._tabulator.calculator
        calculator = replace(calculator, setup=replace(calculator.setup, task=task))
        return replace(
            self,
            task=task,
            slicings=task.slicings,
            feed=feed,
            _counter=Counter(feed, self.resources, self._counter.buckets),
            _tabulator=replace(self._tabulator, calculator=calculator),
        )


def _changed(change: Callable[[Batch], Batch], task: Task, partition: Partition) -> Batch:
    return replace(change(partition()), task=task)

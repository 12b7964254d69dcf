"""What the kinds whose models predict a target have in common."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

from evalreport.common.resources import Resources
from evalreport.core.batch import Feed
from evalreport.data.columns.finding import ExtraReads
from evalreport.data.columns.layout import Layout
from evalreport.data.dataset import Dataset
from evalreport.data.splits import is_random
from evalreport.feeds.kind import TaskKind
from evalreport.feeds.lineup import Entrant, Lineup
from evalreport.feeds.supervised import SupervisedFeeder


class SupervisedKind(TaskKind):
    @abstractmethod
    def feeder(self) -> type[SupervisedFeeder[Any]]:
        """Imported on demand, so that a run loads only its own kind."""

    def problems(self, entrant: Entrant) -> Iterator[str]:
        layout = entrant.layout
        fitted = bool(entrant.spec.estimator or entrant.spec.pipeline)
        if layout.spec.missing == "pending" and (is_random(layout.spec.split) or (fitted and not layout.spec.split)):
            yield (
                f"{layout.where('missing')}: rows that wait for a label cannot be split at random. Name the "
                "training rows with `split: {train: FILE}` or `split: {column: NAME}`, or set `missing: drop`."
            )
        if layout.spec.target_columns is None and (fitted or is_random(layout.spec.split)):
            yield (
                f"{layout.where()}: dataset '{layout.name}' needs a `target`, the column of true labels, to "
                f"{'fit' if fitted else 'split its rows for'} the {self.model_noun} '{entrant.name}'."
            )

    def reads_features(self, layout: Layout, lineup: Lineup, demand: ExtraReads) -> bool:
        return demand.features and (layout.declares_features or lineup.fits_on_features)

    def obstacle(self, layout: Layout, lineup: Lineup) -> str | None:
        return "fitting" if lineup.recipes else "a random split" if is_random(layout.spec.split) else None

    def feed(self, dataset: Dataset, lineup: Lineup, with_features: bool, resources: Resources) -> Feed:
        return self.feeder()(dataset, lineup, with_features, resources).feed()

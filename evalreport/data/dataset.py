"""A dataset that is open. Its tasks share it, and what none of them asks for is never read."""

from collections import Counter
from functools import cached_property

from evalreport.common.errors import RefusedError
from evalreport.core.kinds import IF_AMOUNTS
from evalreport.data.calendar import Calendar, read_calendar
from evalreport.data.chunks.chunk import MAX_CLASSES, Column
from evalreport.data.columns.layout import Layout
from evalreport.data.features import Features, find_features
from evalreport.data.labels.score_columns import packed_scores, score_columns
from evalreport.data.labels.vocabulary import Counts, Vocabulary, count_labels
from evalreport.data.reading.source import RowSource, Whole, read_training


class Dataset:
    def __init__(self, layout: Layout, source: RowSource, memory: int) -> None:
        self.layout, self.source, self.memory = layout, source, memory
        self.warnings = [each for table in (*layout.tables, layout.training) if table for each in table.warnings]
        self.warnings += source.warnings
        self.gaps: set[Column] = set()
        """The columns for whose missing values a task has dropped rows."""

    @cached_property
    def calendar(self) -> Calendar | None:
        return read_calendar(self.layout, self.source, self.warnings)

    @cached_property
    def label_counts(self) -> dict[Column, Counts]:
        """The rows of each label, in the target and in the models' columns of labels."""
        layout = self.layout
        predictions = [outputs.prediction for outputs in layout.outputs.values()]
        return self._count(self.source, list(filter(None, [layout.target, *predictions, *layout.holding("labels")])))

    def _count(self, source: RowSource, columns: list[Column]) -> dict[Column, Counts]:
        def refuse(column: Column) -> None:
            raise RefusedError(
                f"{self.layout.tables[column.source].name}: column '{column.name}' has more than {MAX_CLASSES:,} "
                "distinct values, which is the limit on classes. If it is an id or a continuous number, name the "
                f"column of labels instead; scores go under `score`. {IF_AMOUNTS}"
            )

        return count_labels(source, columns, MAX_CLASSES, refuse)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        layout, counts = self.layout, self.label_counts
        truth = Counter(counts[layout.target] if layout.target else {})
        if self.training and layout.target:
            truth.update(self._count(self.training, [layout.target])[layout.target])
        predicted = {name: counts[outputs.prediction] for name, outputs in layout.outputs.items() if outputs.prediction}
        return Vocabulary(layout, truth, self.warnings, predicted)

    @cached_property
    def training(self) -> Whole | None:
        """The rows of the training file, under the dataset's own column names."""
        layout = self.layout
        if layout.training is None or layout.target is None:
            return None
        specs = [spec for spec in layout.config.models.values() if spec.estimator or spec.pipeline]
        called = [spec.input_column for spec in specs] + [layout.spec.weight for spec in specs if spec.fit_weight]
        shared = [each for each in called if each and layout.training.find(each)]
        others = [Column(name, each) for each in shared if (name := layout.table.find(each))]
        return read_training(layout.training, [layout.target, *layout.features, *others])

    @cached_property
    def feature_columns(self) -> list[Column]:
        scored = {column for columns in self.scores.values() for column in columns}
        named = {self.layout.table.find(name) for name in self.layout.spec.features or ()}
        return [column for column in self.layout.features if column not in scored or column.name in named]

    @cached_property
    def features(self) -> Features:
        if not (columns := self.feature_columns):
            return Features()
        source = self.training or self.source
        features = find_features(self.layout, source, columns, self.warnings)
        if (size := 8 * len(features.names) * len(source.sample(columns))) > self.memory:
            raise RefusedError(
                f"{self.layout.where('features')}: with text one-hot encoded, the {len(features.names):,} features "
                f"take {size / 1e6:,.0f} MB, more than `engine.memory`. Raise it, or list fewer `features`."
            )
        return features

    def require_features(self, model: str) -> None:
        if not self.features:
            raise RefusedError(
                f"{self.layout.where('features')}: {self.layout.table.name} has no usable features to fit "
                f"model '{model}' on. They must be numbers, or text with categories that recur."
            )

    @cached_property
    def scores(self) -> dict[str, dict[Column, str]]:
        """By model, the class of each score column."""
        layout, found = self.layout, {}
        candidates = [column for outputs in layout.outputs.values() for column in outputs.scores.values()]
        sample = self.source.sample(candidates) if candidates else None
        for name, outputs in layout.outputs.items():
            if outputs.packed:
                found[name] = packed_scores(layout, name, outputs.packed, self.vocabulary, self.source)
            elif outputs.scores:
                found[name] = score_columns(layout, name, self.vocabulary, sample)
        return found

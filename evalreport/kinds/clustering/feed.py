"""A dataset's clusterers as one feed. They see every row."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from evalreport import Floats, Ints, Model
from evalreport.common.errors import RefusedError, describe
from evalreport.common.resources import Resources
from evalreport.config.schema import ModelSpec
from evalreport.core.batch import NOISE, Feed, Prediction
from evalreport.core.kinds import DEFAULT_KIND
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.layout import Layout
from evalreport.data.dataset import Dataset
from evalreport.data.features import Features
from evalreport.data.labels.classes import Classes, ClassTarget, in_order
from evalreport.data.labels.targets import refuse_continuous, refuse_ids
from evalreport.data.rows.task_rows import TaskRows, basic_requirements
from evalreport.data.spelling import canonical, missing_labels, natural_order
from evalreport.feeds.feeder import Feeder, Lineup, Predictor
from evalreport.kinds.clustering.keys import ClustererKeys
from evalreport.models.failures import failed, warnings_of
from evalreport.models.fitting.jobs import Job, Matrix, Outcome, run_job
from evalreport.models.fitting.recipes import Recipe
from evalreport.models.outputs import Expected
from evalreport.models.ready import Runner
from evalreport.models.traits import accepts_missing

OWN_SPACE = "Measured on the features as the pipeline gave them to the clusterer."
_LOPSIDED = 20
_FEWEST_IDS = 100  # a small clustering may well put nearly every row alone


class ClustererFeeder(Feeder):
    def __init__(self, dataset: Dataset, lineup: Lineup, resources: Resources) -> None:
        if dataset.layout.spec.task not in (None, DEFAULT_KIND, lineup.kind.name):  # the target is not one class
            warnings = dataset.warnings
            dataset = Dataset(replace(dataset.layout, truth={}), dataset.source, dataset.memory)
            dataset.warnings = warnings
        super().__init__(dataset, lineup, resources)
        self.config = dataset.layout.config
        self.columns = {name: dataset.layout.outputs[name]["cluster"] for name in lineup.columns}
        self.runners = [saved.runner(dataset, Expected("clusterer")) for saved in lineup.saved]
        self.models: list[Model] = []
        self.predictors: dict[str, Predictor] = {}

    @classmethod
    def reads_features(cls, layout: Layout, lineup: Lineup) -> bool:
        measured = layout.extra.distances or not layout.extra.lists_for(lineup.kind.name)
        return measured or layout.declares_features or bool(lineup.recipes or lineup.saved)

    @classmethod
    def obstacle(cls, layout: Layout, lineup: Lineup) -> str | None:
        return "fitting" if lineup.recipes else "a saved clusterer" if lineup.saved else None

    def feed(self) -> Feed:
        dataset, rows = self.dataset, self._rows()
        for name, column in self.columns.items():
            self._add_column(name, column, rows)
        for saved, runner in zip(self.lineup.saved, self.runners, strict=True):
            self._add_outcome(saved.model, _noise(saved.spec), _predicted(runner, rows.first()))
        for recipe, [outcome] in zip(self.lineup.recipes, self.fitter.fit([rows.first()]), strict=True):
            self._add_outcome(recipe.model, _noise(recipe.spec), outcome)
        self._warn_of_scales(rows)
        classes = Classes(in_order(dataset.vocabulary, rows.true_classes()) if dataset.layout.target else ())
        maker = self.batch_maker(rows, ClassTarget.of(dataset.vocabulary, classes), self.models, self.predictors)
        recipes = [recipe for recipe in self.lineup.recipes if recipe.spec.takes_matrix]
        refits = {recipe.model.name: partial(_refitted, recipe, self.features) for recipe in recipes}
        return replace(maker.feed(rows), refits=refits)

    def _rows(self) -> TaskRows:
        dataset = self.dataset
        imputed = [accepts_missing(recipe.build(), recipe.role) for recipe in self.lineup.recipes]
        imputed += [runner.accepts_missing for runner in self.runners]
        required = basic_requirements(dataset)
        self.fitter.require(required)
        required.add_features(self.features, bool(self.columns) or not all(imputed))
        for runner in self.runners:
            runner.require(required)
        for name, column in self.columns.items():
            required.labels[column] = missing_labels(dataset.label_counts[column], [_noise(self.config.models[name])])
        if target := self.layout.target:
            required.labels[target] = dataset.vocabulary.missing
        return TaskRows(dataset, required)

    def _add_column(self, name: str, column: Column, rows: TaskRows) -> None:
        counts = rows.labels(column)
        start = f"{self.config.where('models', name, 'cluster')}: column '{column.name}'"
        refuse_continuous(counts, start, "Name the column of cluster labels.")
        if len(counts) >= _FEWEST_IDS:
            refuse_ids(counts, start, "Name the column of cluster labels.")
        model = Model(name=name, source=f"column '{column.called}'")
        codes = self._add(model, set(counts), _noise(self.config.models[name]))
        self.predictors[name] = partial(_read, column, codes)

    def _add_outcome(self, model: Model, noise: str, outcome: Outcome) -> None:
        self.dataset.warnings.extend(warnings_of(self.config, model, [outcome]))
        output, error = outcome.output, outcome.error
        space = output.space if output else None
        if output and (None in output.labels.counts or (space is not None and not np.isfinite(space).all())):
            error = "ValueError: its labels or its transformed features have missing values"
        if error or output is None:
            self.models.append(failed(self.config, model, str(error)))
            return
        if space is not None:
            model = model.model_copy(update={"features": output.space_names, "note": OWN_SPACE})
        codes = self._add(model, set(map(str, output.labels.counts)), noise)
        is_flat = space is not None and space.shape[1] == 2 < len(self.features.names)
        prediction = Prediction(output.labels.encode(codes), projection=space if is_flat else None, features=space)
        self.predictors[model.name] = lambda chunk: prediction

    def _add(self, model: Model, labels: set[str], noise: str) -> dict[str | None, int]:
        clusters = tuple(sorted(labels - {noise}, key=natural_order))
        self.models.append(model.model_copy(update={"clusters": clusters, "has_noise": noise in labels}))
        return {noise: NOISE, **{label: code for code, label in enumerate(clusters)}}

    def _warn_of_scales(self, rows: TaskRows) -> None:
        if all(model.features or model.error for model in self.models):
            return
        spreads = [(_spread(rows.first(), column), column.called) for column in self.features.numeric]
        if len(ranked := sorted(pair for pair in spreads if pair[0] > 0)) < 2:
            return
        (most, widest), (usual, typical) = ranked[-1], ranked[(len(ranked) - 1) // 2]
        if most > _LOPSIDED * usual:
            self.dataset.warnings.append(
                f"the features have very different scales: '{widest}' varies {most / usual:,.0f} times as "
                f"much as '{typical}', so it all but decides the distances. To weigh them alike, start a "
                "pipeline with sklearn.preprocessing.StandardScaler."
            )


def _noise(spec: ModelSpec) -> str:
    return canonical(spec.keys_of(ClustererKeys).noise)


def _read(column: Column, codes: Mapping[str | None, int], chunk: Chunk) -> Prediction:
    return Prediction(chunk.labels(column).encode(codes))


def _refitted(recipe: Recipe, features: Features, values: Floats) -> Ints:
    outcome = run_job(Job(recipe.pickled(), Matrix(values, features.names, features.indicators), None))
    if outcome.output is None:
        raise ValueError(outcome.error)
    labels, noise = outcome.output.labels, _noise(recipe.spec)
    return labels.lookup(np.array([NOISE if label == noise else code for code, label in enumerate(labels.values)]))


def _spread(chunk: Chunk, column: Column) -> float:
    values = chunk.numbers(column)[:: len(chunk) // 2000 + 1]
    known = values[~np.isnan(values)]
    return float(known.std()) if len(known) else 0.0


def _predicted(runner: Runner, chunk: Chunk) -> Outcome:
    try:
        return Outcome(runner(chunk))
    except RefusedError:
        raise
    except Exception as error:
        return Outcome(error=describe(error))

"""Fits a dataset's estimators: from the cache, on a cluster's workers, or on this machine's cores."""

import pickle
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate, pairwise

import numpy as np

from evalreport.common.cache import Entry, digest
from evalreport.common.resources import Resources
from evalreport.config.models import Input
from evalreport.core.batch import Prediction, concatenate
from evalreport.core.task import Model
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.columns.finding import lacks
from evalreport.data.columns.layout import Layout
from evalreport.data.dataset import Dataset
from evalreport.data.features import Features
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.splits import Fold
from evalreport.models.code import Code
from evalreport.models.fitting.jobs import CRASHED, Job, Matrix, Outcome, Trained, Truth, run_job
from evalreport.models.fitting.recipes import Recipe, Relabel
from evalreport.models.inputs import InputColumns, Permuter, Values, input_column, reading_for_estimator
from evalreport.models.outputs import Output
from evalreport.models.traits import accepts_missing, innermost_steps, takes_documents

_WORTH_PROCESSES = 1_600_000  # bytes over all the fits; below it, starting processes takes longer than fitting


def fitting_problems(layout: Layout, name: str) -> Iterator[str]:
    """What the headers show to be lacking for a fit."""
    spec, where = layout.config.models[name], layout.config.where("models", name)
    if not layout.features and not spec.input_column:
        yield (
            f"{layout.where('features')}: {layout.table.name} has no features to fit model '{name}' on, "
            "since every column has another role. To use a slice column, name it under `features`."
        )
    if spec.fit_weight and not layout.spec.weight:
        yield f"{where}: `fit_weight` needs a `weight` column on dataset '{layout.name}'."
    for called in filter(None, [spec.input_column, layout.spec.weight if spec.fit_weight else None]):
        if layout.training and layout.training.find(called) is None:
            yield f"{where}: model '{name}' is fitted with '{called}', but {lacks(layout.training, called)}"


class Fitter:
    """Fits a dataset's estimators of one kind."""

    def __init__(self, dataset: Dataset, recipes: Sequence[Recipe], resources: Resources) -> None:
        self.dataset, self.recipes, self.resources = dataset, recipes, resources
        encoded = [recipe for recipe in recipes if recipe.spec.takes_matrix]
        if encoded:
            dataset.require_features(encoded[0].model.name)
        self.features = dataset.features if encoded else Features()
        self.needs_complete_features = not _accept_missing(encoded)
        self.weighs = any(recipe.spec.fit_weight for recipe in recipes)
        forms = dict.fromkeys(recipe.spec.input for recipe in recipes if not recipe.spec.takes_matrix)
        self._columns = {form: self._unencoded([one for one in recipes if one.spec.input == form]) for form in forms}

    def require(self, required: RowRequirements) -> None:
        """Adds the weight and the unencoded columns. The caller adds the encoded features, which it may need too."""
        for columns in self._columns.values():
            columns.require(required)
        required.add_numbers([self.dataset.layout.weight] if self.weighs else [])

    def fit(
        self,
        chunks: Sequence[Chunk],
        truth: Truth | None = None,
        folds: Sequence[Fold | None] = (None,),
        relabel: Relabel = lambda label: label,
    ) -> list[list[Outcome]]:
        """For each recipe, the outcome of each fold. The folds index the chunks' rows, one chunk after another."""
        matrix_for, code_of, fits = cache(partial(self._matrix, chunks, truth)), cache(Code), []
        for recipe in self.recipes:
            steps, matrix = recipe.pickled(relabel), matrix_for(recipe.spec.input, recipe.spec.fit_weight)
            for fold in folds:
                job = Job(steps, matrix, fold, recipe.numbers_classes, bool(recipe.model.swept) and fold is folds[0])
                fits.append((job, code_of(recipe.classes)))
        outcomes = _cached_or_run(fits, self.resources)
        return [outcomes[start : start + len(folds)] for start in range(0, len(outcomes), len(folds))]

    def rerun(
        self,
        recipe: Recipe,
        chunks: Sequence[Chunk],
        truth: Truth,
        folds: Sequence[Fold],
        relabel: Relabel,
        joined: Callable[[Recipe, Sequence[Output]], tuple[Model, Prediction]],
    ) -> Permuter:
        matrix = self._matrix(chunks, truth, recipe.spec.input, recipe.spec.fit_weight)
        with warnings.catch_warnings(action="ignore"), redirect_stdout(sys.stderr):  # the first fit said it all
            trained = [Trained(recipe.build(relabel), matrix, fold.train, recipe.numbers_classes) for fold in folds]

        def predict(values: Values) -> Prediction:
            spans = zip(trained, pairwise(accumulate((len(fold.test) for fold in folds), initial=0)), strict=True)
            return joined(recipe, [one.predict(values[start:end]) for one, (start, end) in spans])[1]

        encoded = [feature.column.called for feature in self.features for _ in feature.names]
        tested = matrix.values[np.concatenate([fold.test for fold in folds])]
        return Permuter(tested, encoded if recipe.spec.takes_matrix else matrix.names, predict)

    def _matrix(self, chunks: Sequence[Chunk], truth: Truth | None, form: Input | None, weighted: bool) -> Matrix:
        column = self.dataset.layout.weight
        weight = np.concatenate([chunk.numbers(column) for chunk in chunks]) if weighted and column else None
        if form not in self._columns:
            values = concatenate([self.features.matrix(chunk) for chunk in chunks])
            return Matrix(values, self.features.names, self.features.indicators, truth, weight)
        frame = concatenate([self._columns[form].frame(chunk) for chunk in chunks])
        cells = frame if form == "frame" else frame.to_series()
        return Matrix(cells, tuple(frame.columns), np.zeros(0, bool), truth, weight)

    def _unencoded(self, group: Sequence[Recipe]) -> InputColumns:
        dataset, model = self.dataset, group[0].model
        column = input_column(dataset.layout, model.family or model.name)
        columns = [column] if column else dataset.feature_columns
        reads_text = any(takes_documents(innermost_steps(recipe.build()[0])[0]) for recipe in group)
        sample = (dataset.training or dataset.source).sample(columns)
        readings = {one: reading_for_estimator(sample, one, False if reads_text else None) for one in columns}
        return InputColumns(readings, frozenset(columns if _accept_missing(group) else ()))


def _accept_missing(recipes: Sequence[Recipe]) -> bool:
    return all(
        accepts_missing([inner for step in recipe.build() for inner in innermost_steps(step)], recipe.role)
        for recipe in recipes
    )


def _cached_or_run(fits: Sequence[tuple[Job, Code]], resources: Resources) -> list[Outcome]:
    entries = [Entry(resources.cache, ["fit", resources.cache and _identity(*fit)]) for fit in fits]
    outcomes: list[Outcome] = [entry.read() for entry in entries]
    if pending := [place for place, outcome in enumerate(outcomes) if not outcome]:
        fitted = _run([fits[place] for place in pending], resources)
        for place, outcome in zip(pending, resources.progress.track(fitted, "Fitting", len(pending)), strict=True):
            outcomes[place] = outcome
            if outcome.error is None:
                entries[place].write(outcome)
        entries[0].trim_its_kind()
    return outcomes


def _identity(job: Job, code: Code) -> str:
    rows = job.fold and [job.fold.train, job.fold.test]
    return digest([job.steps, code.identity, job.matrix.identity, rows, job.predicts_training])


def _run(fits: Sequence[tuple[Job, Code]], resources: Resources) -> Iterator[Outcome]:
    # How long other people's estimators take cannot be told from the size of the data.
    is_large = sum(job.matrix.bytes for job, _ in fits) >= _WORTH_PROCESSES
    is_slow = is_large or not all(code.is_scikit_learn for _, code in fits)
    if not resources.workers and not (is_slow and len(fits) > 1):
        return (run_job(job) for job, _ in fits)
    jobs = [replace(job, steps=code.portable(pickle.loads(job.steps))) for job, code in fits]
    return resources.workers.map(run_job, jobs) if resources.workers else _in_parallel(jobs, resources.memory)


def _in_parallel(jobs: Sequence[Job], memory: int) -> Iterator[Outcome]:
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, cpu_count, delayed

    copies = memory // (4 * max(job.matrix.bytes for job in jobs) + 1)
    parallel = Parallel(max(min(cpu_count(), copies), 1), return_as="generator")
    done = 0
    try:
        for outcome in parallel(delayed(run_job)(job) for job in jobs):
            done += 1
            yield outcome
    except BrokenExecutor:
        for job in jobs[done:]:  # one at a time, to learn whose fault it was
            try:
                yield from Parallel(2)([delayed(run_job)(job)])
            except BrokenExecutor:
                yield Outcome(error=CRASHED)

"""Runs fits: from the cache, on a cluster's workers, or on this machine's cores."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import polars as pl

from evalreport.common.cache import Entry, digest
from evalreport.common.resources import Resources
from evalreport.data.splits import Fold
from evalreport.models.code import Code
from evalreport.models.fitting.jobs import Job, Matrix, Outcome, run_job
from evalreport.models.fitting.recipes import Recipe, Relabel

CRASHED = "Its process died while fitting, from too little memory or a crash in compiled code."
_WORTH_PROCESSES = 1_600_000  # bytes over all the fits; below it, starting processes takes longer than fitting


@dataclass(frozen=True)
class _Unfitted:
    steps: Sequence[object]
    code: Code
    numbers_classes: bool
    training_fold: Fold | None
    """The fold whose training rows it predicts too."""

    def job(self, matrix: Matrix, fold: Fold | None, elsewhere: bool) -> Job:
        steps = self.portable if elsewhere else self.local
        return Job(steps, matrix, fold, self.numbers_classes, self.predicts_training(fold))

    def predicts_training(self, fold: Fold | None) -> bool:
        return fold is not None and fold is self.training_fold

    @cached_property
    def local(self) -> bytes:
        return pickle.dumps(self.steps)

    @cached_property
    def portable(self) -> bytes:
        return self.code.portable(self.steps)


def fit_all(
    recipes: Sequence[Recipe],
    matrix: Matrix,
    folds: Sequence[Fold | None],
    resources: Resources,
    relabel: Relabel = lambda label: label,
) -> list[list[Outcome]]:
    """For each recipe, the outcome of each fold."""
    codes = {classes: Code(classes) for classes in {recipe.classes for recipe in recipes}}
    models = [
        _Unfitted(one.build(relabel), codes[one.classes], one.numbers_classes, folds[0] if one.model.swept else None)
        for one in recipes
    ]
    fits = list(product(models, folds))
    entries = _entries(models, matrix, folds, resources)
    outcomes: list[Outcome] = [entry.read() for entry in entries]
    if pending := [place for place, outcome in enumerate(outcomes) if not outcome]:
        fitted = _run([fits[place] for place in pending], matrix, resources)
        for place, outcome in zip(pending, resources.progress.track(fitted, "Fitting", len(pending)), strict=True):
            outcomes[place] = outcome
            if outcome.error is None:
                entries[place].write(outcome)
        entries[0].trim_its_kind()
    return [outcomes[start : start + len(folds)] for start in range(0, len(outcomes), len(folds))]


def _entries(
    models: Sequence[_Unfitted], matrix: Matrix, folds: Sequence[Fold | None], resources: Resources
) -> list[Entry]:
    if resources.cache is None:
        return [Entry(None, ["fit"])] * (len(models) * len(folds))
    values = matrix.values
    cells = values.T if isinstance(values, np.ndarray) else pl.DataFrame(values).hash_rows().to_numpy()
    data = digest([cells, type(values), matrix.names, matrix.indicators, matrix.truth, matrix.weight])
    rows = [fold and digest([fold.train, fold.test]) for fold in folds]
    identities = {code: code.identity() for code in {model.code for model in models}}
    recipes = [digest([model.local, identities[model.code]]) for model in models]
    return [
        Entry(resources.cache, ["fit", data, *key, model.predicts_training(fold)])
        for key, (model, fold) in zip(product(recipes, rows), product(models, folds), strict=True)
    ]


def _run(fits: Sequence[tuple[_Unfitted, Fold | None]], matrix: Matrix, resources: Resources) -> Iterator[Outcome]:
    # How long other people's estimators take cannot be told from the size of the data.
    slow = len(fits) * matrix.bytes >= _WORTH_PROCESSES or not all(model.code.is_scikit_learn for model, _ in fits)
    if not resources.workers and not (slow and len(fits) > 1):
        return (run_job(model.job(matrix, fold, elsewhere=False)) for model, fold in fits)
    jobs = [model.job(matrix, fold, elsewhere=True) for model, fold in fits]
    return resources.workers.map(run_job, jobs) if resources.workers else _in_parallel(jobs, resources.memory)


def _in_parallel(jobs: Sequence[Job], memory: int) -> Iterator[Outcome]:
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, cpu_count, delayed

    copies = memory // (4 * jobs[0].matrix.bytes + 1)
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

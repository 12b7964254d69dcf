"""Runs fits: from the cache, on a cluster's workers, or on this machine's cores."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType

from evalreport.cache import Entry, digest
from evalreport.data.splits import Fold
from evalreport.models.jobs import Job, Matrix, Outcome, run_job
from evalreport.models.recipes import Recipe, Relabel
from evalreport.resources import Resources

_WORTH_WORKERS = 200_000  # cells over all the fits; below it, starting processes takes longer than fitting
_CRASHED = (
    "Its process died while fitting, which usually means too little memory or a crash in compiled code."
)


def fit_all(
    recipes: Sequence[Recipe],
    matrix: Matrix,
    folds: Sequence[Fold | None],
    resources: Resources,
    relabel: Relabel = lambda label: label,
) -> list[list[Outcome]]:
    """For each recipe, the outcome of each fold."""
    data = resources.cache and digest([matrix.values.T, matrix.names, matrix.indicators, matrix.truth])
    rows = [resources.cache and fold and digest([fold.train, fold.test]) for fold in folds]
    jobs, entries = [], []
    for recipe in recipes:
        modules = _local_modules(recipe)
        steps = _pickled(recipe.build(relabel), modules)
        labelled = [relabel(label) for step in recipe.steps for label in step.labels()]
        identity = resources.cache and [recipe.steps, labelled, _code(recipe, modules)]
        jobs += [Job(steps, matrix, fold) for fold in folds]
        entries += [Entry(resources.cache, ["fit", data, these, identity]) for these in rows]
    outcomes: list[Outcome | None] = [entry.read() for entry in entries]
    pending = [place for place, outcome in enumerate(outcomes) if outcome is None]
    foreign = any(
        not each.__module__.startswith("sklearn.") for recipe in recipes for each in _classes(recipe)
    )
    fitted = _run([jobs[place] for place in pending], foreign, resources)
    for place, outcome in zip(
        pending, resources.progress.track(fitted, "Fitting", len(pending)) if pending else (), strict=True
    ):
        outcomes[place] = outcome
        if outcome.error is None:
            entries[place].write(outcome)
    done = list(filter(None, outcomes))
    return [done[start : start + len(folds)] for start in range(0, len(done), len(folds))]


def _run(jobs: Sequence[Job], foreign: bool, resources: Resources) -> Iterator[Outcome]:
    if resources.workers:
        return resources.workers.map(run_job, jobs)
    if len(jobs) > 1 and (foreign or len(jobs) * jobs[0].matrix.values.size >= _WORTH_WORKERS):
        return _in_parallel(jobs, resources.memory)
    return map(run_job, jobs)


def _in_parallel(jobs: Sequence[Job], memory: int) -> Iterator[Outcome]:
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, cpu_count, delayed

    copies = memory // (4 * jobs[0].matrix.values.nbytes + 1)
    parallel = Parallel(max(min(cpu_count(), len(jobs), copies), 1), return_as="generator")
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
                yield Outcome(error=_CRASHED)


def _classes(recipe: Recipe) -> list[type]:
    return [each for step in recipe.steps for each in step.classes()]


def _local_modules(recipe: Recipe) -> list[ModuleType]:
    """The user's own files that are imported, which workers cannot import and no version number covers."""
    homes = {sys.modules[each.__module__] for each in _classes(recipe)}
    files = [_file(home) for home in homes if home.__name__.partition(".")[0] != "evalreport"]
    folders = {file.parent for file in files if file and _is_local(file)}
    if not folders:
        return []
    modules = {name: module for name, module in list(sys.modules.items()) if isinstance(module, ModuleType)}
    return [
        module
        for name, module in sorted(modules.items())
        if (file := _file(module)) and _is_local(file) and not folders.isdisjoint(file.parents)
        if name.partition(".")[0] not in ("evalreport", "__main__", "__mp_main__") or module in homes
    ]


def _file(module: ModuleType) -> Path | None:
    file = vars(module).get("__file__")
    return Path(file) if isinstance(file, str) and file.endswith(".py") else None


def _is_local(file: Path) -> bool:
    return {"site-packages", "dist-packages"}.isdisjoint(file.parts) and file.is_file()


def _pickled(steps: object, modules: Sequence[ModuleType]) -> bytes:
    import cloudpickle

    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(steps))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _code(recipe: Recipe, modules: Sequence[ModuleType]) -> list[object]:
    """What stands for the estimators' code in a cache key: their packages' versions and local sources."""
    packages = sorted({each.__module__.partition(".")[0] for each in _classes(recipe)})
    versions = [getattr(sys.modules[package], "__version__", None) for package in packages]
    return [packages, versions, [file.read_bytes() for file in map(_file, modules) if file]]

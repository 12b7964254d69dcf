"""The stages, in order."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from evalreport.common.cache import cache_folder
from evalreport.common.errors import Problems, RefusedError, describe
from evalreport.common.progress import Progress
from evalreport.common.resources import Resources, least_memory
from evalreport.common.threads import CORES
from evalreport.config import Config, load_config
from evalreport.config.loading import ConfigSource, imported_plugins
from evalreport.core.batch import Feed
from evalreport.engine.assembly import assemble
from evalreport.engine.counting.dask import connect
from evalreport.engine.evaluation import evaluate_task
from evalreport.engine.export import export_path, exporting
from evalreport.engine.thresholds import Chooser
from evalreport.feeds.building import feeds
from evalreport.gates.judging import judge
from evalreport.history.alerts import alert_problems
from evalreport.history.lifecycle import RunLifecycle
from evalreport.history.notebook import Results
from evalreport.history.references import earlier_runs, open_given
from evalreport.history.runs import History
from evalreport.plan import Plan
from evalreport.report.section import choose_sections
from evalreport.results.tables import THRESHOLDS


def evaluate(
    config: ConfigSource, data: Mapping[str, Any] | None = None, models: Mapping[str, Any] | None = None
) -> Results:
    """Evaluate a config, given as a path or a dict, and write no report.

    `data` maps dataset names to polars or pandas frames, which replace their sources.
    `models` maps model names to fitted objects or functions. An entry of that name in the config may add keys to one.
    """
    loaded, problems = load_config(config, objects=models)
    with _planned(loaded, problems, data or {}) as plan:
        return Results.of(judge(_evaluate(plan, None, Progress()), loaded, plan.choice.identify))


def run(
    config: ConfigSource,
    out: str | Path = "reports",
    *,
    data: Mapping[str, Any] | None = None,
    overrides: Sequence[str] = (),
    cache: bool = True,
    progress: Progress | None = None,
    baseline: str | Path | None = None,
    strict: bool = False,
    notify: bool = True,
) -> Results:
    """Evaluate a config, judge its gates against its history, and write its report to `out/<name>/`.

    `baseline` names a saved run to compare with instead. `strict` makes a gate that could not be judged a failure
    for the config's alerts, and `notify=False` sends none.
    """
    night = RunLifecycle(config, overrides, Path(out), notify)
    given = None
    if baseline is not None:
        # Opened first, so that a wrong path is not recorded on the very site that it names.
        with suppress(RefusedError):
            night.config = load_config(config, overrides)[0]
        given = open_given(Path(baseline), night.name, night.out)
    try:
        loaded, problems = load_config(config, overrides)
        night.config = loaded
        night.check_folder(loaded)
        with _planned(loaded, problems, data or {}) as plan:
            export_path(loaded, published=night.out)
            if any(model.function for model in loaded.models.values()):  # a damaged baseline must not waste its calls
                earlier_runs(History(night.report), loaded, given)
            night.start(plan.templates)
            results = _evaluate(plan, cache_folder() if cache else None, progress or Progress())
            published = night.publish(results, loaded, plan.choice.identify, plan.templates, given)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a plugin's sys.exit and a panic in polars end the night too
        night.fail(error)
        raise
    return Results.of(night.finish(published, strict))


def check(config: ConfigSource, overrides: Sequence[str] = ()) -> Config:
    """Refuse whatever the config and the files' headers show to be wrong."""
    loaded, problems = load_config(config, overrides)
    with _planned(loaded, [*problems, *alert_problems(loaded)], {}):
        return loaded


def _evaluate(plan: Plan, cache: Path | None, progress: Progress) -> Results:
    config, started = plan.config, datetime.now(UTC)
    address, memory = config.engine.dask and config.expand(config.engine.dask), config.engine.limit
    # A worker for each core, as far as the memory has room for their libraries beside those of this process.
    local = max(1, min(CORES, memory // max(least_memory(), 1) - 1)) if address == "local" else 0
    with connect(address, config.where("engine", "dask"), local) if address else nullcontext() as workers:
        resources = Resources(memory, workers, cache, progress, 1 + local)
        chooser, evaluations = Chooser(plan.goals), []
        with exporting(config, resources) as exporter:
            for feed in _feeds(plan, chooser, resources):
                sections = choose_sections(config, feed.task.kind)
                evaluations.append(evaluate_task(feed, plan.choice, sections, config, resources, plan.agenda))
                if exporter:
                    exporter.add(feed)
        evaluations[0].failures += exporter.failures if exporter else ()
    evaluations.sort(key=lambda one: list(config.datasets).index(one.task.dataset))  # references went first
    plan.choice.check_kinds({one.task.kind for one in evaluations})  # a saved model's is known only now
    plan.agenda.check_used({attempt.assignment.name for one in evaluations for attempt in one.attempts})
    results = assemble(evaluations, config, started)
    return Results.of(replace(results, thresholds=pl.DataFrame(chooser.rows, THRESHOLDS)))


def _feeds(plan: Plan, chooser: Chooser, resources: Resources) -> Iterator[Feed]:
    """The datasets that thresholds are chosen on are read first, and wait for their turn."""
    choosing = [layout for layout in plan.layouts if layout.name in chooser.datasets]
    early = {layout.name: feeds(layout, resources) for layout in choosing}
    for feed in chain.from_iterable(early.values()):
        chooser.choose(feed, resources)
    while plan.layouts:  # no name holds a layout here, since its table can hold its rows
        made = early.pop(plan.layouts[0].name, None) or feeds(plan.layouts[0], resources)
        del plan.layouts[0]
        while made:
            yield chooser.applied(made.pop(0))


@contextmanager
def _planned(config: Config, found: Sequence[str], frames: Mapping[str, Any]) -> Iterator[Plan]:
    """The config's plugins last as long as this, and the errors that leave it hold none of its secrets."""
    try:
        with imported_plugins(config, problems := Problems(found)):
            yield Plan(config, problems, frames)
    except RefusedError as refusal:
        refusal.args = refusal.problems = tuple(config.hide_secrets(problem) for problem in refusal.problems)
        raise
    except Exception as error:
        if (hidden := config.hide_secrets(describe(error))) != describe(error):
            raise RuntimeError(hidden) from None
        raise

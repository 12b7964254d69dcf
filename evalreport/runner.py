"""The stages, in order."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil

from evalreport.cache import cache_folder
from evalreport.config import Config, load_config
from evalreport.engine.assembly import assemble
from evalreport.engine.counting.dask import connect
from evalreport.engine.evaluation import evaluate_task
from evalreport.errors import RefusedError, describe
from evalreport.gates.judging import judge
from evalreport.history.publishing import publish, record_failure, record_start
from evalreport.models.feeding import feeds
from evalreport.plan import Plan, planned
from evalreport.progress import Progress
from evalreport.resources import Resources
from evalreport.results import Results

ConfigSource = str | Path | Mapping[str, Any]


def evaluate(
    config: ConfigSource, data: Mapping[str, Any] | None = None, models: Mapping[str, Any] | None = None
) -> Results:
    """Evaluate a config, given as a path or a dict, and write no files.

    `data` maps dataset names to polars or pandas frames, which replace their sources.
    `models` maps model names to fitted objects or functions. An entry of that name in the config may add keys to one.
    """
    loaded, problems = load_config(config, objects=models)
    with _without_secrets(loaded), planned(loaded, problems, data or {}) as plan:
        return judge(_evaluate(plan, None, Progress()), loaded, plan.choice.identify)


def run(
    config: ConfigSource,
    out: str | Path = "reports",
    *,
    data: Mapping[str, Any] | None = None,
    overrides: Sequence[str] = (),
    cache: bool = True,
    progress: Progress | None = None,
) -> Results:
    """Evaluate a config, judge its gates against its history, and write its report to `out/<name>/`."""
    with _shown_on_the_site(Path(out)) as attempt:
        attempt["name"] = Path(config).stem if isinstance(config, str | Path) else str(config.get("name"))
        loaded, problems = load_config(config, overrides)
        attempt["name"] = loaded.name
        if loaded.report.examples is False:  # a message can quote a row's values
            attempt["message"] = "The reason is in the job's log."
        with _without_secrets(loaded), planned(loaded, problems, data or {}) as plan:
            record_start(Path(out), loaded.name, plan.templates)
            results = _evaluate(plan, cache_folder() if cache else None, progress or Progress())
            return publish(results, loaded, plan.choice.identify, Path(out), plan.templates)


def check(config: ConfigSource, overrides: Sequence[str] = ()) -> Config:
    """Refuse whatever the config and the files' headers show to be wrong."""
    loaded, problems = load_config(config, overrides)
    with _without_secrets(loaded), planned(loaded, problems, {}):
        return loaded


def _evaluate(plan: Plan, cache: Path | None, progress: Progress) -> Results:
    config, started = plan.config, datetime.now(UTC)
    address, memory = config.engine.dask, config.engine.memory or psutil.virtual_memory().available // 2
    with connect(config.expand(address), config.where("engine", "dask")) if address else nullcontext() as workers:
        resources = Resources(int(memory), workers, cache, progress)
        evaluations = [
            evaluate_task(feed, plan.choice, plan.sections, config, resources, plan.agenda)
            for feed in feeds(plan.layouts, plan.demand, resources)
        ]
    evaluations.sort(key=lambda one: list(config.datasets).index(one.task.dataset))  # references went first
    plan.choice.check_kinds({one.task.kind for one in evaluations})  # a saved model's is known only now
    plan.agenda.check_used({attempt.assignment.name for one in evaluations for attempt in one.attempts})
    return assemble(evaluations, config, started)


@contextmanager
def _without_secrets(config: Config) -> Iterator[None]:
    try:
        yield
    except RefusedError as refusal:
        refusal.args = refusal.problems = tuple(config.hide_secrets(problem) for problem in refusal.problems)
        raise
    except Exception as error:
        if (hidden := config.hide_secrets(describe(error))) != describe(error):
            raise RuntimeError(hidden) from None
        raise


@contextmanager
def _shown_on_the_site(out: Path) -> Iterator[dict[str, str]]:
    """A night that ends early must not leave yesterday's green looking current."""
    attempt: dict[str, str] = {}
    try:
        yield attempt
    except Exception as error:
        refused = isinstance(error, RefusedError)
        message = attempt.get("message") or (str(error) if refused else describe(error))
        record_failure(out, attempt["name"], message, refused=refused)
        raise

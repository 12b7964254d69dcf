"""Saves a run into its report's history, and keeps the published folder in step."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from evalreport.config.schema import Config
from evalreport.errors import RefusedError, did_you_mean
from evalreport.gates.judging import Earlier, judge
from evalreport.gates.selection import Identify, select_gates
from evalreport.history import site
from evalreport.history.latest import redraw_latest, remembered_templates, share_library, stage_latest
from evalreport.history.pages.drawing import Pages
from evalreport.history.saved.index import INDEX, Entry
from evalreport.history.saved.runs import BASELINE, Baseline, History, sizes_of
from evalreport.history.saved.staging import staging
from evalreport.history.saved.timeline import Attempt
from evalreport.results.results import Results
from evalreport.results.storage import write_results


def publish(results: Results, config: Config, identify: Identify, out: Path, templates: Path | None) -> Results:
    """Judge a run against its history, save it, and bring the report and the site up to date."""
    pages = Pages(templates)
    select_gates(results, config, identify)  # refuses before the lock has made any folder
    with site.locked(out):
        _refuse_foreign_folder(out / results.name)
        history = History(out / results.name)
        results = judge(
            results,
            config,
            identify,
            _earlier_runs(history, config),
            "`evalreport baseline` makes this run the reference.",
        )
        warnings = [*history.warnings, *_strangers(results, history)]
        if site.is_foreign(out):
            warnings.append("The output folder has an index.html of its own, so no list of reports is written.")
        run = history.next_run(results.provenance.started)
        results = pages.checked(replace(results, run=run, warnings=(*results.warnings, *warnings)))
        _save(results, run, config, history, pages)
        remembered_templates(history.folder).write([pages.templates])
        if config.file:
            site.note_source(out, results.name, config.file)
        site.note_attempt(out, results.name, None)
        site.update_site(out, pages)
    return results


def _refuse_foreign_folder(folder: Path) -> None:
    taken = [name for name in ("index.html", "results.json", "metrics.csv", "summary.md") if (folder / name).exists()]
    if taken and not (folder / "runs").is_dir() and not (folder / INDEX).exists():
        raise RefusedError(
            f"{folder} is not a report, and its {taken[0]} would be replaced. Choose another --out or `name`."
        )


def _earlier_runs(history: History, config: Config) -> Earlier:
    needed = {gate.against for gate in config.gates if gate.max_drop is not None}
    earlier: dict[Literal["baseline", "previous"], Results] = {}
    try:
        if baseline := history.open_baseline():
            earlier["baseline"] = baseline
    except RefusedError:
        # Where no gate rests on the baseline, it is a damaged run like any other.
        if "baseline" in needed:
            raise
    if "previous" in needed and (previous := history.open_previous()):
        earlier["previous"] = previous
    return earlier


def _strangers(results: Results, history: History) -> list[str]:
    if not history.entries or not history.entries[-1].models:
        return []
    latest = history.entries[-1]
    datasets = {task.dataset for task in results.tasks}
    models = {model.name for task in results.tasks for model in task.models}
    if not datasets.isdisjoint(latest.datasets) and not models.isdisjoint(latest.models):
        return []
    what = "dataset" if datasets.isdisjoint(latest.datasets) else "model"
    return [
        f"This run shares no {what} with the last run named '{results.name}'. "
        "If it is another evaluation, give its config a `name` of its own."
    ]


def _save(results: Results, run: str, config: Config, history: History, pages: Pages) -> None:
    with staging(history.folder) as stage:
        library = share_library(stage, pages)
        saved = stage.path(f"runs/{run}")
        saved.mkdir()
        write_results(results, saved)
        (saved / "index.html").write_bytes(pages.past(results, library).encode())
        history.entries.append(Entry.of(results, run, sizes_of(saved)))
        baseline = history.baseline_run()
        if baseline and not (history.folder / BASELINE).exists():
            stage.write(BASELINE, Baseline(run=baseline).model_dump_json())
        expired = history.expire(config.history.keep, _spared(history, config)) if config.history.keep else []
        stage_latest(stage, results, saved, history, pages)
        for old in expired:
            stage.discard(history.folder / "runs" / old)


def _spared(history: History, config: Config) -> set[str | None]:
    """The runs that tomorrow's gates will compare with."""
    passed = [entry.run for entry in history.entries if entry.status == "passed"]
    needs_previous = any(gate.against == "previous" for gate in config.gates)
    if history.baseline_run() is None and (history.folder / BASELINE).exists():
        return {entry.run for entry in history.entries}  # the record is damaged, so any run may be the one
    return {history.baseline_run(), *(passed[-1:] if needs_previous else ())}


def record_start(out: Path, name: str, templates: Path | None) -> None:
    """Mark a report as under way. A run that is killed outright can say nothing later, so the mark stays."""
    if (out / name / "runs").is_dir():
        _record(out, name, Attempt(status="started", at=datetime.now(UTC)), Pages(templates))


def record_failure(out: Path, name: str, message: str, *, refused: bool = True) -> None:
    """Show a refused or crashed night on the index, if there is a site to show it on."""
    for private in (Path.cwd(), Path.home()):
        if private.name:
            message = message.replace(f"{private}/", "")
    status: Literal["refused", "crashed"] = "refused" if refused else "crashed"
    _record(out, name, Attempt(status=status, at=datetime.now(UTC), message=message[:2000]), Pages())


def _record(out: Path, name: str, attempt: Attempt, pages: Pages) -> None:
    # Whatever stops this, such as a full disk, stops the run too, and the run's own error is the one to show.
    with suppress(OSError):
        if site.is_site(out) and Path(name).name == name:
            with site.locked(out):
                site.note_attempt(out, site.report_from(out, name), attempt)
                site.update_site(out, pages)


def set_baseline(config: Config, out: Path, run: str | None, templates: Path | None = None) -> str:
    """Make a run, by default the latest, the baseline. Returns its name."""
    folder = out / config.name
    if not (folder / "runs").is_dir():
        raise RefusedError(f"{folder} has no runs yet. Run the config first, or name the folder with --out.")
    with site.locked(out):
        history = History(folder)
        names = [entry.run for entry in history.entries]
        if run is None or run == "latest":
            run = history.latest_name()
            run = names[-1] if names and run not in history.damaged else run
        if run not in names and run not in history.damaged:
            hint = did_you_mean(run, names) or f" The runs are the folders in {folder / 'runs'}."
            raise RefusedError(f"'{config.name}' has no run '{run}'.{hint}")
        results = history.open(run)
        if results is None or results.failures:
            why = "is damaged" if results is None else "ended in an error and lacks values"
            raise RefusedError(f"The run {run} {why}, so it cannot be the baseline. Name another with --run.")
        with staging(folder) as stage:
            stage.write(BASELINE, Baseline(run=run, moved_after=history.latest_name()).model_dump_json())
        redraw_latest(history, Pages(templates))
    return run

"""Saves a run into its report's history, and keeps the published folder in step."""

from dataclasses import replace
from pathlib import Path

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.config.schema import Config
from evalreport.gates.judging import judge
from evalreport.gates.outcome import standing
from evalreport.gates.selection import Identify, select_gates
from evalreport.history import site
from evalreport.history.alerts import alert_problems
from evalreport.history.lifecycle import RunLifecycle
from evalreport.history.pages.drawing import Pages
from evalreport.history.rebuilding import redraw_latest, remembered_templates, share_library, stage_latest
from evalreport.history.references import earlier_runs, given_warnings, remedy_for, with_earlier_values
from evalreport.history.saved.folders import report_folder
from evalreport.history.saved.index import Entry
from evalreport.history.saved.notes import note_attempt, note_source, past_attempts
from evalreport.history.saved.runs import BASELINE, Baseline, History, sizes_of
from evalreport.history.saved.staging import staging
from evalreport.history.saved.timeline import Attempt
from evalreport.results.results import Results
from evalreport.results.storage import write_results


def publish(
    results: Results,
    config: Config,
    identify: Identify,
    lifecycle: RunLifecycle,
    templates: Path | None,
    given: Results | None,
) -> Results:
    """Judge a run against its history or the `given` run, save it, and bring the report and the site up to date."""
    out, pages = lifecycle.out, Pages(templates)
    select_gates(results, config, identify)  # refuses before the lock has made any folder
    with site.locked(out):
        lifecycle.check_folder(config)  # again, since another run may have taken it meanwhile
        history = History(lifecycle.report)
        earlier = earlier_runs(history, config, given)
        run = history.next_run(results.provenance.started)
        remedy = "" if given else remedy_for(config, out, lifecycle.overrides, run)
        results = with_earlier_values(judge(results, config, identify, earlier, remedy, given), earlier, remedy)
        warnings = [*history.warnings, *(given_warnings(given, results) if given else ())]
        warnings += alert_problems(config) if lifecycle.notify else ()
        if site.is_foreign(out):
            warnings.append("The output folder has an index.html of its own, so no list of reports is written.")
        results = pages.checked(replace(results, run=run, warnings=(*results.warnings, *warnings)))
        last = history.entries[-1] if history.entries and not given else None
        if (
            last
            and last.status != "passed"
            and last.run != history.baseline_run()
            and standing(results) in ("passed", "warned")
        ):
            results = replace(results, recovered_from=last.run)
        attempts = [attempt for attempt in past_attempts(history.folder) if attempt != lifecycle.mark]
        _save(results, config, history, attempts, pages, given)
        remembered_templates(history.folder).write([pages.templates])
        note_source(history.folder, config.file)
        note_attempt(history.folder, None, instead_of=lifecycle.mark)
        site.update_site(out, pages)
    return results


def _save(
    results: Results, config: Config, history: History, attempts: list[Attempt], pages: Pages, given: Results | None
) -> None:
    run = str(results.run)
    with staging(history.folder) as stage:
        library = share_library(stage)
        saved = stage.path(f"runs/{run}")
        saved.mkdir()
        write_results(results, saved)
        (saved / "index.html").write_bytes(pages.past(results, library).encode())
        history.entries.append(Entry.of(results, run, sizes_of(saved)))
        baseline = history.baseline_run()
        if baseline and not (history.folder / BASELINE).exists():
            stage.write(BASELINE, Baseline(run=baseline).model_dump_json())
        spared = _spared(history, config) | {given.run if given else None}
        expired = history.expire(config.history.keep, spared) if config.history.keep else []
        stage_latest(stage, results, saved, history, attempts, pages)
        for old in expired:
            stage.discard(history.folder / "runs" / old)


def _spared(history: History, config: Config) -> set[str | None]:
    """The runs that the next run's gates will compare with."""
    passed = [entry.run for entry in history.entries if entry.status == "passed"]
    needs_previous = any(gate.against == "previous" for gate in config.gates)
    if history.baseline_run() is None and (history.folder / BASELINE).exists():
        return {entry.run for entry in history.entries}  # the record is damaged, so any run may be the one
    return {history.baseline_run(), *(passed[-1:] if needs_previous else ())}


def set_baseline(config: Config, out: Path, run: str | None, templates: Path | None = None) -> str:
    """Make a run, by default the latest, the baseline. Returns its name."""
    folder = report_folder(out, config.name)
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
        note_source(folder, config.file)
        redraw_latest(history, Pages(templates))
    return run

"""The earlier runs that a run is compared with: those in its history, or the one that `--baseline` names."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.config.schema import Config
from evalreport.gates.judging import Earlier
from evalreport.history.folders import locked, note_source, report_folder, staging
from evalreport.history.index import points_of
from evalreport.history.runs import BASELINE, Baseline, History
from evalreport.history.site import redraw_latest
from evalreport.results.results import Results
from evalreport.results.storage import read_results


def earlier_runs(history: History, config: Config, given: Results | None) -> Earlier:
    """A run that is `given` stands for both the baseline and the previous run."""
    needed = {gate.against for gate in config.gates if gate.max_drop is not None}
    earlier: dict[Literal["baseline", "previous"], Results] = {}
    try:
        if baseline := given or history.open_baseline():
            earlier["baseline"] = baseline
    except RefusedError:
        # Where no gate rests on the baseline, it is a damaged run like any other.
        if "baseline" in needed:
            raise
    if "previous" in needed and (previous := given or history.open_previous()):
        earlier["previous"] = previous
    return earlier


def open_given(path: Path, name: str, out: Path) -> Results:
    """The run saved at `path`: a results.json, a run's folder, or the latest run of a report or a site."""
    file = next(filter(Path.is_file, (path, path / "results.json", report_folder(path, name) / "results.json")), None)
    if file is None:
        raise RefusedError(f"--baseline: there is no saved run in {path}. Name the folder of a report or a run.")
    written, folder = report_folder(out, name).resolve(), file.parent.resolve()
    if written == folder or (written.is_relative_to(folder) and (folder / "runs").is_dir()):
        raise RefusedError(f"--baseline: this run would be written into {path}. Choose another --out.")
    results = read_results(file)
    # The copy at the top of a report has no resampled values beside it, and the run's own folder does.
    if results.run and (folder / "runs" / results.run).is_dir():
        return read_results(folder / "runs" / results.run)
    return results


def given_warnings(given: Results, results: Results) -> Iterator[str]:
    if given.status != "passed":
        what = "ended in an error" if given.failures else "failed a gate"
        yield f"The run that --baseline names {what} itself, so it may be a poor reference."
    if results.replicates and not given.replicates and results.gates["drop"].is_not_null().any():
        yield (
            "The run that --baseline names has no replicates.npz, so its rows cannot be paired with these, and only "
            "larger drops are detected. Name the folder of its report or run."
        )


def remedy_for(config: Config, out: Path, overrides: Sequence[str], run: str) -> str:
    """A sentence with the command that moves the baseline to a run, to be pasted where this run was started."""
    words = ["evalreport baseline", _typed(config.file) if config.file else "CONFIG", "--out", _typed(out)]
    words += [f"--set {shlex.quote(override)}" for override in overrides if override.startswith("name=")]
    return f"`{' '.join(words)} --run {run}` makes this run the reference."


def _typed(path: Path) -> str:
    """The sentence is published, so it does not name the working folder or the user's own."""
    for folder, start in ((Path.cwd(), ""), (Path.home(), "~/")):
        if path.is_relative_to(folder):
            return start + shlex.quote(path.relative_to(folder).as_posix())
    return shlex.quote(path.as_posix())


def with_earlier_values(results: Results, earlier: Earlier, remedy: str) -> Results:
    """The results, with what a summary says about each earlier run."""
    lines = {point.line for point in points_of(results, every_metric=True) if point.part is None}
    described = []
    for record in results.earlier:
        points = points_of(earlier[record.role], every_metric=True)
        values = {point.key: point.value for point in points if point.line in lines}
        described.append(record.model_copy(update={"values": values, "remedy": remedy}))
    return replace(results, earlier=tuple(described))


def set_baseline(config: Config, out: Path, run: str | None, templates: Path | None = None) -> str:
    """Make a run, by default the latest, the baseline. Returns its name."""
    folder = report_folder(out, config.name)
    if not (folder / "runs").is_dir():
        raise RefusedError(f"{folder} has no runs yet. Run the config first, or name the folder with --out.")
    with locked(out):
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
        redraw_latest(history, templates)
    return run

"""One run from its start to its end: it is judged and saved, and the site and the alerts tell of it however it ends."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from evalreport.common.errors import RefusedError, describe
from evalreport.config.loading import load_alerts, load_config
from evalreport.config.schema import Config
from evalreport.gates.judging import judge
from evalreport.gates.outcome import standing
from evalreport.gates.selection import Identify, select_gates
from evalreport.history import alerts, references, site
from evalreport.history.folders import (
    STATE,
    Attempt,
    locked,
    note_attempt,
    note_source,
    report_folder,
    report_made_from,
    sources_of,
    staging,
)
from evalreport.history.index import INDEX, Entry, read_index
from evalreport.history.runs import BASELINE, Baseline, History, sizes_of
from evalreport.report.page import with_drawing_failures
from evalreport.results.results import Results
from evalreport.results.storage import write_results


@dataclass
class RunLifecycle:
    source: str | Path | Mapping[str, Any]
    overrides: Sequence[str]
    out: Path
    notify: bool
    config: Config | None = None
    """None until the source has loaded."""
    mark: Attempt | None = None
    """Says that the run is under way. One that is killed outright can say nothing later, so its mark stays."""
    owns_report: bool = True
    """False if the report's folder turned out to be another's, of which this run must leave no trace."""

    @property
    def name(self) -> str:
        if self.config:
            return self.config.name
        if not isinstance(self.source, Mapping):
            return Path(self.source).stem
        name = str(self.source.get("name") or "")
        return name if name.strip(".") and Path(name).name == name else "report"

    @property
    def report(self) -> Path:
        named = report_folder(self.out, self.name)
        if self.config or (named / "runs").is_dir():
            return named
        return report_made_from(self.out, self.name) or named

    def check_folder(self, config: Config) -> None:
        """Refuse a folder that is another's, or that cannot be written, before any work is paid for."""
        for folder in (self.out, self.out / STATE, self.report, self.report / "runs"):
            try:
                TemporaryFile(dir=next(one for one in (folder, *folder.parents) if os.path.lexists(one))).close()
            except OSError as error:
                reason = f"Reports cannot be written to {folder} ({error.strerror})"
                raise RefusedError(f"{reason}. Choose another --out.") from None
        if problem := _whose_else(self.report, config):
            self.owns_report = False
            raise RefusedError(problem)

    def start(self, templates: Path | None) -> None:
        if (self.report / "runs").is_dir():
            mark = Attempt(status="started", at=datetime.now(UTC))
            self._show(mark, templates)
            self.mark = mark

    def publish(
        self, results: Results, config: Config, identify: Identify, templates: Path | None, given: Results | None
    ) -> Results:
        """Judge the results against the history or the `given` run, save them, and bring the site up to date."""
        select_gates(results, config, identify)  # refuses before the lock has made any folder
        with locked(self.out):
            self.check_folder(config)  # again, since another run may have taken it meanwhile
            history = History(self.report, self.mark)
            earlier, run = references.earlier_runs(history, config, given), history.next_run(results.provenance.started)
            remedy = "" if given else references.remedy_for(config, self.out, self.overrides, run)
            results = judge(results, config, identify, earlier, remedy, given)
            results = references.with_earlier_values(results, earlier, remedy)
            warnings = [*history.warnings, *(references.given_warnings(given, results) if given else ())]
            warnings += alerts.alert_problems(config) if self.notify else ()
            if site.is_foreign(self.out):
                warnings.append("The output folder has an index.html of its own, so no list of reports is written.")
            results = replace(results, run=run, warnings=(*results.warnings, *warnings))
            results = with_drawing_failures(results, templates)
            failed = [one.run for one in history.entries[-1:] if one.status != "passed" and one.run != history.baseline]
            if failed and not given and standing(results) in ("passed", "warned"):
                results = replace(results, recovered_from=failed[0])
            _save(results, config, history, templates, given)
            site.remembered_templates(history.folder).write([templates])
            note_source(history.folder, config.file)
            note_attempt(history.folder, None, instead_of=self.mark)
            site.update_site(self.out, templates)
        return results

    def finish(self, results: Results, strict: bool) -> Results:
        """The published results, with a warning for each alert that was not delivered."""
        if not (self.notify and self.config and self.config.notify):
            return results
        lost = alerts.send(self.config, alerts.Alert.of_run(results, self.report, strict), self.report)
        return replace(results, warnings=(*results.warnings, *lost), lost_alerts=len(lost))

    def fail(self, error: BaseException) -> None:
        """Shows that the run ended early, so that the last run's status does not look current."""
        refused = isinstance(error, RefusedError)
        message = str(error) if refused else describe(error)
        if self.config:
            message = self.config.without_cells(message)
        for private in (Path.cwd(), Path.home()):
            if private.name:
                message = message.replace(f"{private}/", "")
        attempt = Attempt(status="refused" if refused else "crashed", at=datetime.now(UTC), message=message[:2000])
        self._show(attempt, None)
        if self.notify and (config := self.config or load_alerts(self.source, self.overrides)) and config.notify:
            alert = alerts.Alert.of_attempt(self.name, attempt)
            lost = alerts.send(config, alert, self.report if self.owns_report else None)
            for warning in (*alerts.alert_problems(config), *lost):
                error.add_note(f"warning: {warning}")

    def _show(self, attempt: Attempt, templates: Path | None) -> None:
        # Whatever stops this, such as a full disk, stops the run too, and the run's own error is the one to show.
        with suppress(OSError):
            if self.owns_report and site.is_site(self.out):
                with locked(self.out):
                    note_attempt(self.report, attempt, instead_of=self.mark)
                    site.update_site(self.out, templates)


def _save(results: Results, config: Config, history: History, templates: Path | None, given: Results | None) -> None:
    with staging(history.folder) as stage:
        page = site.page_of_run(stage, results, templates)
        saved = stage.path(f"runs/{results.run}")
        saved.mkdir()
        write_results(results, saved)
        (saved / "index.html").write_bytes(page.encode())
        history.entries.append(Entry.of(results, str(results.run), sizes_of(saved)))
        if history.baseline and not (history.folder / BASELINE).exists():
            stage.write(BASELINE, Baseline(run=history.baseline).model_dump_json())
        spared = {given.run if given else None}
        if any(gate.against == "previous" for gate in config.gates):
            spared.update([entry.run for entry in history.entries if entry.status == "passed"][-1:])
        expired = history.expire(config.history.keep, spared) if config.history.keep else []
        site.stage_latest(stage, results, saved, history, templates)
        for old in expired:
            stage.discard(f"runs/{old}")


def _whose_else(report: Path, config: Config) -> str | None:
    """Why a report's folder is not this config's to write, if it is not."""
    taken = [name for name in ("index.html", "results.json", "metrics.csv", "summary.md") if (report / name).exists()]
    if taken and not (report / "runs").is_dir() and not (report / INDEX).exists():
        return f"{report} is not a report, and its {taken[0]} would be replaced. Choose another --out or `name`."
    sources = [one for one in sources_of(report) if one.is_file()]
    others = [one for one in sources if not (config.file and one.samefile(config.file))]
    for other in others:  # one that has been given another name since is no rival
        with suppress(RefusedError):
            if load_config(other)[0].name.casefold() == config.name.casefold():
                return (
                    f"{other} is also named '{config.name}', and its history and baseline are in {report}. Give this "
                    "config another `name` or --out. If it replaces the other, `evalreport baseline` hands them over."
                )
    for last in read_index(report)[-1:] if sources == others else ():
        models = {model.partition("[")[0] for model in last.models}
        if models and models.isdisjoint(config.models) and set(last.datasets).isdisjoint(config.datasets):
            return (
                f"The report in {report} shares no dataset and no model with this config, so it is another's. "
                "Give this config another `name` or --out."
            )
    return None

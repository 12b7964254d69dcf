"""Draws the files that follow from a report's saved runs, without the data."""

import shutil
import zlib
from contextlib import nullcontext
from pathlib import Path

from evalreport.common import cache
from evalreport.common.errors import RefusedError
from evalreport.history import site
from evalreport.history.pages.drawing import Pages
from evalreport.history.pages.junit import junit
from evalreport.history.pages.summary import summary
from evalreport.history.saved.index import INDEX
from evalreport.history.saved.notes import past_attempts
from evalreport.history.saved.runs import History
from evalreport.history.saved.staging import Staging, staging
from evalreport.history.saved.timeline import Attempt, Timeline
from evalreport.report.charts.chart import chart_library
from evalreport.results.results import Results
from evalreport.results.storage import read_results


def rebuild(folder: Path, templates: Path | None = None) -> list[str]:
    """Redraw a whole site, one report, one run, or a results.json that was copied alone. Returns warnings."""
    folder, pages = folder.resolve(), Pages(templates)
    if reports := site.reports_in(folder):
        return _reports(reports, pages, out=folder)
    if (folder / "runs").is_dir():
        return _reports([folder], pages, _site_around(folder))
    if not (folder / "results.json").is_file():
        raise RefusedError(f"{folder} holds no saved results. Name a folder that `evalreport run` wrote.")
    results = read_results(folder)
    if folder.parent.name == "runs":
        return _reports([folder.parents[1]], pages, _site_around(folder.parents[1]), only=folder.name)
    with staging(folder) as stage:
        stage.write("index.html", pages.alone(results, folder))
    return _shortcomings(results, pages)


def _site_around(report: Path) -> Path | None:
    """None for a report that was copied out of its site, which should not turn another folder into one."""
    return report.parent if site.is_site(report.parent) else None


def _reports(reports: list[Path], pages: Pages, out: Path | None, only: str | None = None) -> list[str]:
    warnings: list[str] = []
    with site.locked(out) if out else nullcontext():
        for report in reports:
            pages_of_report = _as_last_drawn(report, pages)
            warnings += _report(History(report), pages_of_report, only)
        if out:
            site.update_site(out, pages_of_report)
    return warnings


def _as_last_drawn(report: Path, pages: Pages) -> Pages:
    (templates,) = remembered_templates(report).read() or [None]
    return Pages(templates) if templates and templates.is_dir() and not pages.templates else pages


def _report(history: History, pages: Pages, only: str | None) -> list[str]:
    with staging(history.folder) as stage:
        library = share_library(stage)
    newest = None
    for run in [only] if only else [entry.run for entry in history.entries]:
        if results := history.open(run):
            newest = results
            with staging(history.folder) as stage:
                stage.write(f"runs/{run}/index.html", pages.past(results, library))
    if not history.entries:
        raise RefusedError(f"{history.folder} has no run that can be read.", *history.damaged.values())
    redraw_latest(history, pages)
    return [*(_shortcomings(newest, pages) if newest else ()), *history.warnings]


def _shortcomings(results: Results, pages: Pages) -> list[str]:
    warnings = [
        f"the section '{failure.name}' of '{results.name}' could not be drawn: {failure.message}"
        for failure in pages.checked(results).failures[len(results.failures) :]
    ]
    wanted = (results.provenance.config.get("report") or {}).get("templates")
    if wanted and not pages.templates:
        warnings.append(
            f"'{results.name}' was first drawn with the templates in '{wanted}'. Use --config to keep them."
        )
    return warnings


def stage_latest(
    stage: Staging, results: Results, saved: Path, history: History, attempts: list[Attempt], pages: Pages
) -> None:
    """`saved` is the folder that holds the results' files."""
    timeline = Timeline(history.entries, history.baseline_run(), attempts)
    stage.write(INDEX, history.index_text())
    for name in ("results.json", "metrics.csv"):
        if (saved / name).exists():
            shutil.copyfile(saved / name, stage.path(name))
    stage.write("summary.md", summary(results))
    stage.write("junit.xml", junit(results))
    stage.write("latest.css", pages.latest_mark(history.entries[-1].run))
    stage.write("runs.html", pages.runs(timeline))
    stage.write("index.html", pages.latest(results, timeline))


def redraw_latest(history: History, pages: Pages) -> None:
    for entry in reversed(list(history.entries)):
        if results := history.open(entry.run):
            with staging(history.folder) as stage:
                saved = history.folder / "runs" / entry.run
                stage_latest(stage, results, saved, history, past_attempts(history.folder), pages)
            return


def share_library(stage: Staging) -> str:
    """The library's address from a run's page. Each version has its own name, so old pages keep theirs."""
    script = chart_library().encode()
    name = f"assets/charts-{zlib.crc32(script):08x}.js"
    if not (stage.folder / name).is_file() or (stage.folder / name).stat().st_size != len(script):
        stage.path(name).write_bytes(script)
    return f"../../{name}"


def remembered_templates(report: Path) -> cache.Entry:
    """Kept in the user's cache: templates can run code, so a folder from elsewhere must not choose them."""
    return cache.Entry(cache.cache_folder(), ["templates", str(report.resolve())])

"""Draws the published folder from saved runs alone: each report's pages, the list of reports and the badges."""

import shutil
import zlib
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from urllib.parse import quote

from evalreport.common import cache
from evalreport.common.errors import RefusedError
from evalreport.history.folders import BADGES, STATE, Attempt, Staging, locked, past_attempts, read_note, staging
from evalreport.history.index import INDEX, Entry, Point, index_text, read_index
from evalreport.history.runs import History, interleaved
from evalreport.history.summaries import summaries
from evalreport.history.trends import Trends
from evalreport.report.charts import chart_library
from evalreport.report.environment import environment
from evalreport.report.page import render_page, with_drawing_failures, with_scripts
from evalreport.results.results import Results
from evalreport.results.storage import read_results

WIDTH, HEIGHT = 160, 36
_RUNS, _RECENT = 30, 7
DATA_FILES = ("metrics.csv", "results.json")
_SIGNATURE = "<!-- The list of reports, written by evalreport. -->"
_FORGET_AFTER = timedelta(days=7)


class Listing:
    """A report with runs, or with an `attempt` that came after them all."""

    def __init__(self, name: str, entries: list[Entry], attempt: Attempt | None, past: Sequence[Attempt] = ()) -> None:
        self.name, self.entries, self.attempt = name, entries, attempt
        self.recent = interleaved(entries[-_RECENT:], past)[-_RECENT:]
        latest = attempt or entries[-1]
        self.status, self.at = latest.status, latest.started
        self.standing = attempt.status if attempt else entries[-1].standing


class Dot(NamedTuple):
    x: float
    y: float
    low: float
    high: float
    passed: bool


class Sparkline(NamedTuple):
    latest: Point
    first: Point
    dots: list[Dot]


def sparkline(entries: Sequence[Entry]) -> Sparkline | None:
    """The recent values of the worst check, or else of the one that a run shows first, in pixels."""
    recent = entries[-_RUNS:]
    if not (newest := next((entry.points for entry in reversed(recent) if entry.points), ())):
        return None
    # After a failed run, the line that broke is the one that shows the recovery.
    broke = [point.line for entry in reversed(recent[-_RECENT:]) for point in entry.points[:1] if point.broken]
    latest = next((point for line in broke for point in newest if point.line == line), newest[0])
    if recent[-1].status != "passed" and not (recent[-1].points and latest.broken):
        return None  # beside a failure, a healthy value would mislead
    line = [point for entry in recent for point in entry.points if point.line == latest.line]
    # The intervals set the scale, so that mere noise looks as flat as it is.
    bottom, top = min(point.band[0] for point in line), max(point.band[1] for point in line)

    def dot(place: int, point: Point) -> Dot:
        across = place / (len(line) - 1) if len(line) > 1 else 1
        down = [(top - value) / (top - bottom) if top > bottom else 0.5 for value in (point.value, *point.band)]
        y, low, high = (round(HEIGHT * share, 1) for share in down)
        return Dot(round(WIDTH * across, 1), y, low, high, not point.broken)

    return Sparkline(latest, line[0], [dot(place, point) for place, point in enumerate(line)])


def is_watched(entries: Sequence[Entry]) -> bool:
    """Whether another run is to be expected. A report without gates needs runs on three days to show that."""
    days = {entry.started.date() for entry in entries[-_RUNS:]}
    return len(days) >= 3 or not entries or entries[-1].standing != "ungated"


def overdue_after(entries: Sequence[Entry]) -> timedelta:
    """The age at which a report looks abandoned: half as much again as its usual gap, and a day at least."""
    gaps = [(new.started - old.started).total_seconds() for old, new in pairwise(entries[-10:])]
    return 1.5 * max(timedelta(seconds=median(gaps or [0])), timedelta(days=1))


def is_site(folder: Path) -> bool:
    return (folder / STATE).is_dir() or _is_signed(folder / "index.html")


def is_foreign(out: Path) -> bool:
    """Whether the folder has an index.html of the user's own, which must not be replaced."""
    return (out / "index.html").is_file() and not _is_signed(out / "index.html")


def _is_signed(index: Path) -> bool:
    return index.is_file() and _SIGNATURE.encode() in index.read_bytes()


def _reports_in(out: Path) -> list[Path]:
    return sorted(runs.parent for runs in out.glob("[!.]*/runs/") if any(runs.glob("*/results.json")))


def update_site(out: Path, templates: Path | None) -> None:
    names = {*(note.stem for note in (out / STATE).glob("*.json")), *(folder.name for folder in _reports_in(out))}
    listings = [listing for name in sorted(names, key=str.casefold) if (listing := _listing(out / name))]
    with staging(out) as stage:
        if not is_foreign(out):
            stage.write("index.html", list_of_reports(listings, templates))
        badge = environment(templates).get_template("site/badge.svg")
        for listing in listings:
            stage.update(f"{BADGES}/{listing.name}.svg", badge.render(listing=listing))


def _listing(report: Path) -> Listing | None:
    entries, attempt = read_index(report), read_note(report, "json", Attempt)
    if not entries and (entries := History(report).entries):
        with staging(report) as stage:  # so that no later run has to open every run of this report again
            stage.write(INDEX, index_text(entries))
    # A mistyped config never becomes a report, and should not stay on the list for good.
    is_listed = entries or (attempt and datetime.now(UTC) - attempt.at < _FORGET_AFTER)
    return Listing(report.name, entries, attempt, past_attempts(report)) if is_listed else None


def list_of_reports(listings: list[Listing], templates: Path | None = None) -> str:
    listings = sorted(listings, key=lambda one: (one.entries[-1].title if one.entries else one.name).casefold())
    helpers = {"sparkline": sparkline, "overdue": overdue_after, "is_watched": is_watched}
    return f"{_page('site/index.html', templates, listings=listings, **helpers)}\n{_SIGNATURE}\n"


def _page(name: str, templates: Path | None, **variables: Any) -> str:
    load = environment(templates).get_template
    return with_scripts(load(name).render(variables), load("site/scripts.js").render())


def page_of_run(stage: Staging, results: Results, templates: Path | None) -> str:
    """It only links back to the history, so that pruning breaks no link. The runs share a staged chart library."""
    library = f"assets/charts-{zlib.crc32(chart_library().encode()):08x}.js"  # old pages keep their own version
    stage.update(library, chart_library())
    past = {"is_past": True}
    return render_page(results, templates=templates, library=f"../../{library}", history=past, files=DATA_FILES)


def stage_latest(stage: Staging, results: Results, saved: Path, history: History, templates: Path | None) -> None:
    """The files at the top of a report. `saved` is the folder that holds the results' own."""
    stage.write(INDEX, index_text(history.entries))
    for name in DATA_FILES:
        if (saved / name).exists():
            shutil.copyfile(saved / name, stage.path(name))
    for name, text in summaries(results).items():
        stage.write(name, text)
    # A saved run's page never changes. It says that it is older unless this style sheet names it.
    stage.write("latest.css", f'.older[data-run="{quote(history.entries[-1].run)}"] {{ display: none; }}\n')
    stage.write("runs.html", _page("site/runs.html", templates, timeline=history))
    page = render_page(results, templates=templates, history=Trends(results, history), files=DATA_FILES)
    stage.write("index.html", page)


def redraw_latest(history: History, templates: Path | None) -> Results:
    """Returns the newest run that can be read, which is the one that is drawn."""
    for entry in history.entries[::-1]:
        if results := history.open(entry.run):
            with staging(history.folder) as stage:
                stage_latest(stage, results, history.folder / "runs" / entry.run, history, templates)
            return results
    raise RefusedError(f"{history.folder} has no run that can be read.", *history.damaged.values())


def rebuild(folder: Path, templates: Path | None = None) -> list[str]:
    """Redraw a whole site, one report, one run, or a results.json that was copied alone. Returns warnings."""
    folder = folder.resolve()
    if reports := _reports_in(folder):
        return _redraw(reports, templates, in_site=True)
    if (folder / "runs").is_dir():
        return _redraw([folder], templates, is_site(folder.parent))
    if not (folder / "results.json").is_file():
        raise RefusedError(f"{folder} holds no saved results. Name a folder that `evalreport run` wrote.")
    results = read_results(folder)
    if folder.parent.name == "runs":
        return _redraw([folder.parents[1]], templates, is_site(folder.parents[1].parent), only=folder.name)
    files = [name for name in DATA_FILES if (folder / name).is_file()]
    with staging(folder) as stage:
        stage.write("index.html", render_page(results, templates=templates, files=files))
    return _shortcomings(results, templates)


def _redraw(reports: list[Path], given: Path | None, in_site: bool, only: str | None = None) -> list[str]:
    """A report that was copied out of its site must not turn another folder into one."""
    out, warnings = reports[0].parent, []
    with locked(out) if in_site else nullcontext():
        for report in reports:
            (last_used,) = remembered_templates(report).read() or [None]
            history, templates = History(report), given or (last_used if last_used and last_used.is_dir() else None)
            for run in [only] if only else [entry.run for entry in history.entries]:
                if results := history.open(run):
                    with staging(report) as stage:
                        stage.write(f"runs/{run}/index.html", page_of_run(stage, results, templates))
            latest = redraw_latest(history, templates)
            warnings += [*_shortcomings((only and history.open(only)) or latest, templates), *history.warnings]
        if in_site:
            update_site(out, templates)
    return warnings


def _shortcomings(results: Results, templates: Path | None) -> list[str]:
    broken = with_drawing_failures(results, templates).failures[len(results.failures) :]
    warnings = [f"the section '{one.name}' of '{results.name}' could not be drawn: {one.message}" for one in broken]
    if not templates and (own := (results.provenance.config.get("report") or {}).get("templates")):
        warnings.append(f"'{results.name}' was first drawn with the templates in '{own}'. Use --config to keep them.")
    return warnings


def remembered_templates(report: Path) -> cache.Entry:
    """Kept in the user's cache: templates can run code, so a folder from elsewhere must not choose them."""
    return cache.Entry(cache.cache_folder(), ["templates", str(report.resolve())])

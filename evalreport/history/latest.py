"""The files at the top of a report's folder, all of which follow from its runs."""

import shutil
import zlib
from pathlib import Path

from evalreport.common import cache
from evalreport.history.pages.drawing import Pages
from evalreport.history.pages.junit import junit
from evalreport.history.pages.summary import summary
from evalreport.history.saved.index import INDEX
from evalreport.history.saved.notes import past_attempts
from evalreport.history.saved.runs import History
from evalreport.history.saved.staging import Staging, staging
from evalreport.history.saved.timeline import Attempt, Timeline
from evalreport.results.results import Results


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


def share_library(stage: Staging, pages: Pages) -> str:
    """The library's address from a run's page. Each version has its own name, so old pages keep theirs."""
    script = pages.library().encode()
    name = f"assets/charts-{zlib.crc32(script):08x}.js"
    if not (stage.folder / name).is_file() or (stage.folder / name).stat().st_size != len(script):
        stage.path(name).write_bytes(script)
    return f"../../{name}"


def remembered_templates(report: Path) -> cache.Entry:
    """Kept in the user's cache: templates can run code, so a folder from elsewhere must not choose them."""
    return cache.Entry(cache.cache_folder(), ["templates", str(report.resolve())])

"""The top of the published folder: its lock, its index and its badges."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evalreport.history.pages.drawing import Pages
from evalreport.history.saved.folders import BADGES, STATE
from evalreport.history.saved.index import INDEX, Entry, Index
from evalreport.history.saved.notes import current_attempt, past_attempts
from evalreport.history.saved.runs import History
from evalreport.history.saved.staging import staging
from evalreport.history.saved.timeline import Listing

_SIGNATURE = "<!-- The list of reports, written by evalreport. -->"
_FORGET_AFTER = timedelta(days=7)


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """One writer at a time. The system frees the lock of a process that dies."""
    from filelock import FileLock

    (out / STATE).mkdir(parents=True, exist_ok=True)
    with FileLock(out / STATE / "lock"):
        yield


def is_site(folder: Path) -> bool:
    return (folder / STATE).is_dir() or _is_signed(folder / "index.html")


def is_foreign(out: Path) -> bool:
    """Whether the folder has an index.html of the user's own, which must not be replaced."""
    return (out / "index.html").is_file() and not _is_signed(out / "index.html")


def _is_signed(index: Path) -> bool:
    return index.is_file() and _SIGNATURE.encode() in index.read_bytes()


def reports_in(out: Path) -> list[Path]:
    return sorted(runs.parent for runs in out.glob("[!.]*/runs/") if any(runs.glob("*/results.json")))


def update_site(out: Path, pages: Pages) -> None:
    listings = list(_listings(out))
    with staging(out) as stage:
        if not is_foreign(out):
            stage.write("index.html", f"{pages.site(listings)}\n{_SIGNATURE}\n")
        for listing in listings:
            badge, name = pages.badge(listing), f"{BADGES}/{listing.name}.svg"
            if not (out / name).is_file() or (out / name).read_bytes() != badge.encode():
                stage.write(name, badge)


def _listings(out: Path) -> Iterator[Listing]:
    names = {*(note.stem for note in (out / STATE).glob("*.json")), *(folder.name for folder in reports_in(out))}
    for name in sorted(names, key=str.casefold):
        entries, attempt = _entries(out / name), current_attempt(out / name)
        # A mistyped config never becomes a report, and should not stay on the index for good.
        if entries or (attempt and datetime.now(UTC) - attempt.at < _FORGET_AFTER):
            yield Listing(name, entries, attempt, past_attempts(out / name))


def _entries(report: Path) -> Sequence[Entry]:
    if entries := Index.read(report).entries:
        return entries
    history = History(report)
    if history.entries:  # saved, so that no later run has to open every run of this report again
        with staging(report) as stage:
            stage.write(INDEX, history.index_text())
    return history.entries

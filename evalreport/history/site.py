"""The top of the published folder: its lock, its index and its badges."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import ValidationError

from evalreport.errors import RefusedError
from evalreport.history.pages.drawing import Pages
from evalreport.history.saved.index import Index
from evalreport.history.saved.runs import History
from evalreport.history.saved.staging import staging
from evalreport.history.saved.timeline import Attempt, Listing

STATE = ".evalreport"
_SIGNATURE = "<!-- The list of reports, written by evalreport. -->"
_FORGET_AFTER = timedelta(days=7)


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """One writer at a time. The system frees the lock of a process that dies."""
    from filelock import FileLock

    try:
        (out / STATE).mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise RefusedError(f"Reports cannot be written to {out} ({error.strerror}). Choose another --out.") from None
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


def note_attempt(out: Path, name: str, attempt: Attempt | None) -> None:
    """Kept outside the report's folder, which a night without results leaves exactly as it was."""
    if attempt is None:
        (out / STATE / f"{name}.json").unlink(missing_ok=True)
        return
    with staging(out / STATE) as stage:
        stage.write(f"{name}.json", attempt.model_dump_json())


def note_source(out: Path, name: str, config_file: Path) -> None:
    (out / STATE / f"{name}.source").write_text(json.dumps(config_file.stem))


def report_from(out: Path, stem: str) -> str:
    """The report that a config file made. A file too broken to give its `name` is known only by its stem."""
    made = [path.stem for path in (out / STATE).glob("*.source") if path.read_text() == json.dumps(stem)]
    return made[0] if len(made) == 1 and not (out / stem / "runs").is_dir() else stem


def update_site(out: Path, pages: Pages) -> None:
    listings = list(_listings(out))
    with staging(out) as stage:
        if not is_foreign(out):
            stage.write("index.html", f"{pages.site(listings)}\n{_SIGNATURE}\n")
        for listing in listings:
            badge, name = pages.badge(listing), f"badges/{listing.name}.svg"
            if not (out / name).is_file() or (out / name).read_bytes() != badge.encode():
                stage.write(name, badge)


def _listings(out: Path) -> Iterator[Listing]:
    attempts = {}
    for path in (out / STATE).glob("*.json"):
        try:
            attempts[path.stem] = Attempt.model_validate_json(path.read_bytes())
        except ValidationError:
            continue
    for name in sorted({*attempts, *(folder.name for folder in reports_in(out))}, key=str.casefold):
        entries = Index.read(out / name).entries or History(out / name).entries
        attempt = attempts.get(name)
        # A mistyped config never becomes a report, and should not stay on the index for good.
        if entries or (attempt and datetime.now(UTC) - attempt.at < _FORGET_AFTER):
            yield Listing(name, entries, attempt)

"""One report's saved runs, and which of them is the baseline."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from heapq import merge
from operator import attrgetter
from pathlib import Path

from pydantic import ValidationError

from evalreport.common.errors import RefusedError
from evalreport.core.task import Record
from evalreport.history.folders import Attempt, past_attempts
from evalreport.history.index import Entry, read_index
from evalreport.results.results import Results
from evalreport.results.storage import read_results

BASELINE = "baseline.json"
_RUN_NAME = "%Y-%m-%dT%H%M%SZ"
_IS_RUN_NAME = re.compile(r"\d{4}-\d\d-\d\dT\d{6}Z").fullmatch
_REPAIR = (
    "Restore it, choose another with `evalreport baseline CONFIG [--run ID]`, "
    f"or delete {BASELINE} to use the oldest run that passed."
)


class Baseline(Record):
    run: str
    moved_after: str | None = None
    """The latest run when someone chose this baseline. No run up to it counts as `previous` any more."""


class History:
    """The runs under a report's folder, oldest first. Whoever writes what it learns holds the site's lock."""

    def __init__(self, folder: Path, own_mark: Attempt | None = None) -> None:
        self.folder, self.attempts = folder, past_attempts(folder, without=own_mark)
        self.damaged: dict[str, str] = {}
        """Why each unreadable run is skipped."""
        self.entries: list[Entry] = []
        known = {entry.run: entry for entry in read_index(folder)}
        for path in (folder / "runs").glob("[!.]*/"):
            sizes = sizes_of(path)
            if path.name in known and known[path.name].sizes == sizes:
                self.entries.append(known[path.name])
            elif results := self.open(path.name):
                self.entries.append(Entry.of(results, path.name, sizes))
        self.entries.sort(key=_order)

    def open(self, run: str) -> Results | None:
        """A run's results. If they turn out to be damaged, the run leaves the history."""
        try:
            return replace(read_results(self.folder / "runs" / run), run=run)
        except RefusedError as refusal:
            self.damaged[run] = str(refusal).replace(str(self.folder), self.folder.name)
            self.entries = [entry for entry in self.entries if entry.run != run]
            return None

    @property
    def nights(self) -> list[Entry | Attempt]:
        return interleaved(self.entries, self.attempts)

    @property
    def warnings(self) -> list[str]:
        return [
            f"The run {run} is damaged, so it is skipped. Restore it or delete its folder. {why}"
            for run, why in sorted(self.damaged.items())
        ]

    def _chosen(self) -> Baseline | None:
        """The run that was chosen, or else the first that passed."""
        try:
            return Baseline.model_validate_json((self.folder / BASELINE).read_bytes())
        except FileNotFoundError:
            return next((Baseline(run=entry.run) for entry in self.entries if entry.status == "passed"), None)
        except ValidationError:
            raise RefusedError(f"{self.folder / BASELINE} names the baseline, but is damaged. {_REPAIR}") from None

    @property
    def baseline(self) -> str | None:
        """The baseline's name for display, where a damaged record of it is no reason to stop."""
        with suppress(RefusedError):
            return baseline.run if (baseline := self._chosen()) else None
        return None

    def open_baseline(self) -> Results | None:
        if (baseline := self._chosen()) is None:
            return None
        if any(entry.run == baseline.run for entry in self.entries) and (results := self.open(baseline.run)):
            return results
        state = "damaged" if baseline.run in self.damaged else "missing"
        raise RefusedError(f"The baseline {self.folder / 'runs' / baseline.run} is {state}. {_REPAIR}")

    def open_previous(self) -> Results | None:
        """The last run that passed. Choosing a baseline accepts it, or a gate could never leave a failure."""
        baseline = self._chosen()
        moved_after = baseline.moved_after if baseline else None
        for entry in reversed(list(self.entries)):
            if moved_after is not None and _order(entry)[0] <= moved_after:
                break
            if entry.status == "passed" and (results := self.open(entry.run)):
                return results
        return self.open_baseline() if moved_after else None

    def latest_name(self) -> str:
        """A name that no run sorts after."""
        names = [_order(entry)[0] for entry in self.entries[-1:]] + list(filter(_IS_RUN_NAME, self.damaged))
        return max(names, default="")

    def next_run(self, started: datetime) -> str:
        """A name that sorts after every other, even if two runs start at once or the clock went back."""
        moment = started.astimezone(UTC)
        if (latest := self.latest_name()) >= moment.strftime(_RUN_NAME):
            moment = datetime.fromisoformat(latest) + timedelta(seconds=1)
        return moment.strftime(_RUN_NAME)

    def expire(self, keep: int, spared: set[str | None]) -> list[str]:
        """Forget all but the newest `keep` runs, the baseline and the spared ones, and name the folders to remove."""
        if self.baseline is None and (self.folder / BASELINE).exists():
            return []  # the record is damaged, so any run may be the one
        old = [entry.run for entry in self.entries[:-keep]]
        old += [run for run in self.damaged if old and _IS_RUN_NAME(run) and run < self.entries[-keep].run]
        expired = set(old) - spared - {self.baseline}
        self.entries = [entry for entry in self.entries if entry.run not in expired]
        return sorted(expired)


def interleaved(entries: Sequence[Entry], attempts: Sequence[Attempt]) -> list[Entry | Attempt]:
    """The runs, with the attempts between them."""
    return list(merge(entries, sorted(attempts, key=attrgetter("started")), key=attrgetter("started")))


def sizes_of(run: Path) -> tuple[int, ...]:
    """Sizes rather than times, since a restored CI cache or a checkout changes every file's time."""
    sizes = []
    for name in ("results.json", "replicates.npz"):
        with suppress(OSError):
            sizes.append((run / name).stat().st_size)
    return tuple(sizes)


def _order(entry: Entry) -> tuple[str, str]:
    """A folder that someone renamed takes its place by the time it started."""
    name = entry.run if _IS_RUN_NAME(entry.run) else entry.started.astimezone(UTC).strftime(_RUN_NAME)
    return name, entry.run

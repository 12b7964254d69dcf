"""What a run may use."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Protocol, TypeVar

from evalreport.common.progress import Progress
from evalreport.common.threads import few_at_a_time, release_freed_memory, reuse_freed_memory

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

LIBRARIES = 200_000_000
"""The bytes that a process takes before it has read a row."""
_FEWEST_RUNS, _LONGEST_RUN = 32, 32
_CGROUP = Path("/sys/fs/cgroup")


def room_within(memory: int, processes: int = 1) -> int:
    """What the libraries leave. A default limit may be lower than any that a config could set."""
    return max(memory - LIBRARIES * processes, memory // 3)


def default_memory() -> int:
    """Half of what the machine has available, or of a container's limit if that is less."""
    import psutil

    limits: list[int] = [psutil.virtual_memory().available]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # cgroup v2 and v1
        with suppress(OSError, ValueError):  # it says `max` if there is none
            limits.append(int((_CGROUP / name).read_text()))
    return min(limits) // 2


def least_memory() -> int:
    """The lowest limit that one process can keep to."""
    return 3 * LIBRARIES // 2


class Workers(Protocol):
    share_temporary_files: bool

    def map(self, work: Callable[[Job], Outcome], jobs: Iterable[Job]) -> Iterator[Outcome]:
        """Do the jobs in other processes, a few at a time, and yield the outcomes in order."""
        ...


@dataclass(frozen=True)
class Resources:
    memory: int
    """Bytes for the whole process."""
    workers: Workers | None = None
    """A cluster, if the config named one."""
    cache: Path | None = None
    """Where fitted predictions and embeddings are kept, unless caching is off."""
    progress: Progress = field(default_factory=Progress)
    processes: int = 1
    """How many share `memory`, as the workers of a cluster on this machine do."""

    @property
    def room(self) -> int:
        """The bytes that are left for the data."""
        return room_within(self.memory, self.processes)

    def runs(self, jobs: Iterable[Job], count: int, sends_rows: bool) -> tuple[Iterator[list[Job]], int]:
        """The jobs in runs, and about how many runs. A worker gets several jobs at once, if they are light to send."""
        length = min(max(count // _FEWEST_RUNS, 1), _LONGEST_RUN) if self.workers and not sends_rows else 1
        remaining = iter(jobs)
        return iter(lambda: list(islice(remaining, length)), []), -(-count // length)

    def spread(self, work: Callable[[Job], Outcome], jobs: Iterable[Job], at_once: int) -> Iterator[Outcome]:
        """Outcomes in order, from the cluster or else from this many threads."""
        within = partial(_within, self.memory // self.processes, work)
        try:
            yield from self.workers.map(within, jobs) if self.workers else few_at_a_time(within, jobs, at_once)
        finally:
            release_freed_memory()


def _within(memory: int, work: Callable[[Job], Outcome], job: Job) -> Outcome:
    reuse_freed_memory(memory)
    return work(job)

"""Reports the progress of long work. The command line decides how that looks."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

Step = TypeVar("Step")


class Progress:
    """Shows no progress. The command line has subclasses that do."""

    def track(self, steps: Iterable[Step], description: str, total: int) -> Iterator[Step]:
        return iter(steps)

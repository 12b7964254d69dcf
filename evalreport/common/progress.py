"""How long work reports on itself. The command line decides how that looks."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

Step = TypeVar("Step")


class Progress:
    """Says nothing."""

    def track(self, steps: Iterable[Step], description: str, total: int) -> Iterator[Step]:
        return iter(steps)

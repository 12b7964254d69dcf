"""The errors that the program raises, and helpers for their messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class RefusedError(ValueError):
    """The config or the data cannot be evaluated. Each problem says where it is and how to fix it."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class Problems:
    """Gathers refusals, so that the user hears of every mistake at once."""

    def __init__(self, found: Iterable[str] = ()) -> None:
        self.found = list(found)

    def add(self, problem: str) -> None:
        self.found.append(problem)

    @contextmanager
    def gather(self, where: str = "") -> Iterator[None]:
        """`where` starts each problem, if they do not say it themselves."""
        try:
            yield
        except RefusedError as refusal:
            self.found += [f"{where}: {problem}" if where else problem for problem in refusal.problems]

    def refuse_if_any(self) -> None:
        if self.found:
            raise RefusedError(*dict.fromkeys(self.found))


def no_effect(where: str, key: str, reason: str) -> RefusedError:
    """Refuses a key that would change nothing, since its author expects other numbers than they would get."""
    return RefusedError(f"{where}: `{key}` has no effect, since {reason}. Remove it.")


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no known name is close."""
    by_folded = {name.casefold(): name for name in known if name != typed}
    close = get_close_matches(typed.casefold(), by_folded, n=1)
    return f" Did you mean '{by_folded[close[0]]}'?" if close else ""


def describe(error: BaseException) -> str:
    """One line about an exception from someone else's code."""
    return " ".join(f"{type(error).__name__}: {error}".split())


class UndefinedError(Exception):
    """Raise this from `compute` when there is no value. The message becomes the row's note."""


class PluginError(RuntimeError):
    """A plugin that the config uses cannot be imported."""

"""What a job runs, and the filling in of its definition."""

import re
import sys
import textwrap
from dataclasses import dataclass
from datetime import time
from pathlib import Path

_BLANK = re.compile(r"@(?:\{([A-Z_]+)\}|([A-Z_]+))")  # the files are full of $ and braces
_LINE_OF_ITS_OWN = re.compile(r"^( *)@([A-Z_]+)$", re.MULTILINE)


@dataclass(frozen=True)
class Job:
    name: str
    """Fit for a unit, a workflow or a cache key."""
    configs: dict[str, Path]
    """By the name of its report's folder, each config's absolute path."""
    out: Path
    at: time
    strict: bool
    variables: tuple[str, ...]
    """The environment variables that the configs need. Their values are never written."""

    @property
    def command(self) -> list[str]:
        """By absolute paths, since a scheduler has neither the user's PATH nor their virtual environment."""
        arguments = [*map(str, self.configs.values()), "--out", str(self.out), *["--strict"] * self.strict]
        return [sys.executable, "-m", "evalreport", "run", *arguments]

    @property
    def environment_file(self) -> Path:
        return next(iter(self.configs.values())).with_suffix(".env")


def fill(template: str, **values: str) -> str:
    """A file of `templates` with each `@NAME` replaced. A blank on a line of its own indents every line it gets."""
    text = (Path(__file__).with_name("templates") / template).read_text(encoding="utf-8")
    return "".join(_fill_line(line, values) for line in text.splitlines(keepends=True))


def _fill_line(line: str, values: dict[str, str]) -> str:
    if alone := _LINE_OF_ITS_OWN.match(line):
        return textwrap.indent(values[alone[2]].rstrip("\n"), alone[1]) + "\n"
    return _BLANK.sub(lambda blank: values[blank[1] or blank[2]], line)

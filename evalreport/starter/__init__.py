"""`evalreport init`: a first config for a data file."""

import os
import re
from pathlib import Path

from evalreport.errors import RefusedError
from evalreport.starter.draft import draft
from evalreport.starter.roles import guess_roles
from evalreport.starter.sample import take_sample

__all__ = ["write_config"]


def write_config(
    data: str, target: str | None, output: Path | None, *, labelled: bool = True, encoding: str | None = None
) -> tuple[Path, list[str]]:
    """Write a commented config that runs as it is. Returns its path, and what was guessed."""
    name = _name_for(data)
    output = output or Path(f"{name}.yaml")
    taken = RefusedError(f"{output} already exists, and is left as it is. Name another file with -o.")
    if os.path.lexists(output):
        raise taken
    try:
        sample = take_sample(data, target, encoding)
    except RefusedError as refusal:
        raise RefusedError(*map(_without_a_config, refusal.problems)) from None
    roles = guess_roles(sample, target, labelled=labelled)
    if not roles.rest and not (roles.models and roles.target):
        raise RefusedError(
            f"{sample.table.name} has neither predictions nor features, so there is nothing to evaluate."
        )
    text = draft(sample, roles, name, _seen_from(output, data))
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("x", encoding="utf-8") as file:
            file.write("\n".join(text.lines) + "\n")
    except OSError as error:
        raise RefusedError(f"{output} cannot be written: {error.strerror}.") from None
    return output, text.guesses


def _without_a_config(problem: str) -> str:
    """There is no config to edit yet, so a message must name the command's option instead of the key."""
    problem = re.sub(r"`read: \{encoding: (\S+)\}`", r"`--encoding \1`", problem)
    return re.sub(r"(datasets\.data\.)?read\.encoding", "--encoding", problem)


def _name_for(data: str) -> str:
    """The file's name without its endings, or the folder's name for a glob."""
    path = Path(data).absolute()
    while not path.exists() and re.search(r"[*?[]", path.name):
        path = path.parent
    stem = re.sub(r"(\.[A-Za-z]\w{0,6}){1,2}$", "", path.name) if path.is_file() else path.name
    return re.sub(r"[^\w.-]+", "_", stem)[:60].strip("._-") or "data"


def _seen_from(output: Path, data: str) -> str:
    """Paths in a config start from its folder."""
    if Path(data).is_absolute() or data.startswith(("~/", "${")):
        return data
    return Path(os.path.relpath(Path(data).parent.resolve(), output.parent.resolve()), Path(data).name).as_posix()

"""`evalreport init`: a first config for a data file."""

import os
import re
from pathlib import Path

from evalreport.common.errors import RefusedError
from evalreport.starter.choosing import choose_guess
from evalreport.starter.draft import Draft
from evalreport.starter.sample import take_sample

__all__ = ["write_config"]


def write_config(
    data: str, target: str | None, output: Path | None, *, labelled: bool = True, encoding: str | None = None
) -> tuple[Path, list[str]]:
    """Write a commented config that runs as it is. Returns its path, and what was guessed."""
    name = _name_for(data)
    output = output or Path(f"{name}.yaml")
    if os.path.lexists(output):
        raise RefusedError(f"{output} already exists, and is left as it is. Name another file with -o.")
    sample = take_sample(data, target, encoding)
    draft = Draft(sample, *choose_guess(sample, target, labelled=labelled))
    text = draft.text(name, _seen_from(output, data))
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise RefusedError(f"{output} cannot be written: {error.strerror}.") from None
    return output, draft.said


def _name_for(data: str) -> str:
    """The file's name without its endings, or the folder's name for a glob."""
    path = Path(data.partition("?")[0] if "://" in data else data).absolute()
    while not path.exists() and re.search(r"[*?[]", path.name):
        path = path.parent
    stem = path.name if path.is_dir() else re.sub(r"(\.[A-Za-z]\w{0,6}){1,2}$", "", path.name)
    return re.sub(r"[^\w.-]+", "_", stem)[:60].strip("._-") or "data"


def _seen_from(output: Path, data: str) -> str:
    """Paths in a config start from its folder."""
    if Path(data).is_absolute() or data.startswith(("~/", "${")) or "://" in data:
        return data
    return Path(os.path.relpath(Path(data).parent.resolve(), output.parent.resolve()), Path(data).name).as_posix()

"""`evalreport init`: a first config for some data files."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import quoted
from evalreport.common.plugins import is_built_in
from evalreport.config.kind_keys import OpenKeys
from evalreport.config.schema import DatasetSpec, ModelSpec
from evalreport.core.kinds import DEFAULT_KIND, KINDS
from evalreport.guessing.any_table import AnyTable
from evalreport.guessing.files import DataFile, Flags, TypedPath, name_apart, stem_of
from evalreport.guessing.tools import TOOLS, Keys

_SPECS: dict[str, type[OpenKeys]] = {"datasets": DatasetSpec, "models": ModelSpec}
_ENDING = """
# Without `metrics`, a set that suits the task is used. The first ranks the models.
# To fail a run that is worse than the baseline beyond noise, add `gates: [{metric: NAME, max_drop: 0.01}]`.
"""


def write_config(paths: Sequence[str], flags: Flags, output: Path | None) -> tuple[Path, list[str]]:
    """Write a commented config that runs as it is. Returns its path, and what to tell the user."""
    output = output or Path(f"{_name(paths[0])}.yaml")
    if os.path.lexists(output):
        raise RefusedError(f"{output} already exists, and is left as it is. Name another file with -o.")
    config, notes = _draft(paths, flags)
    config["datasets"] = {key or _name(keys["path"]): keys for key, keys in config["datasets"].items()}
    config = _tidy(config, output)
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("x", encoding="utf-8") as file:
            file.write("\n".join(_lines(config, notes)) + "\n" + _ENDING)
    except OSError as error:
        raise RefusedError(f"{output} cannot be written: {error.strerror}.") from None
    entries = [(part[:-1], *entry) for part in _SPECS for entry in config[part].items()]
    return output, [*(f"{part} {quoted(key)}: {quoted(keys)[1:-1]}" for part, key, keys in entries), *notes]


def _name(path: str | list[str]) -> str:
    if isinstance(path, list):
        return "data"
    return stem_of(str(Path(path).resolve()) if Path(path).is_dir() else path)


def _draft(paths: Sequence[str], flags: Flags) -> tuple[Keys, list[str]]:
    KINDS.get(flags.task or DEFAULT_KIND)  # which refuses an unknown one
    read = {key: value for key in ("encoding", "sheet", "rows") if (value := getattr(flags, key))}
    files = [DataFile(path, read) for path in paths]
    name_apart(files)
    is_overruled = flags.prediction or flags.fit or flags.no_target
    for tool in () if is_overruled else (one(flags) for one in sorted(TOOLS.classes(), key=is_built_in)):
        if any(map(tool.recognises, files)):
            config = tool.draft(files)
            dataset = next(iter(config["datasets"].values()))
            is_target = tool.takes_target or flags.target in (None, dataset.get("target"))
            if is_target and flags.task in (None, dataset.get("task", flags.task)):
                return config, [f"Read as: {tool.name}.", *dict.fromkeys(tool.notes)]
    table = AnyTable(flags)
    return table.draft(files), list(dict.fromkeys(table.notes))


def _tidy(value: Any, output: Path) -> Any:
    """Without keys that hold nothing, and with paths that start from the config's folder."""
    if isinstance(value, dict):
        tidied = {key: _tidy(one, output) for key, one in value.items()}
        return {key: one for key, one in tidied.items() if one not in (None, {}, [])}
    if isinstance(value, list):
        return [_tidy(one, output) for one in value]
    if not isinstance(value, TypedPath) or Path(value).is_absolute() or re.match(r"~/|\$\{|.*://", value):
        return value
    return Path(os.path.relpath(Path(value).parent.resolve(), output.parent.resolve()), Path(value).name).as_posix()


def _lines(config: Keys, notes: Sequence[str]) -> Iterator[str]:
    """The first use of each key is explained as the schema explains it."""
    yield from ("# " + "".join(one if one.isprintable() else " " for one in note) for note in notes)
    for part, spec in _SPECS.items():
        fields = (one for keys in (spec, *spec.keys_of_kinds()) for one in keys.model_fields.items())
        about = {key: field.description for key, field in fields}
        yield f"\n{part}:"
        for name, keys in config[part].items():
            yield f"  {quoted(name)}:"
            for key, value in keys.items():
                yield f"    {key}: {quoted(value)}" + (f"  # {why}" if (why := about.pop(key, None)) else "")
    yield from (f"\n{key}: {quoted(value)}" for key, value in config.items() if key not in _SPECS)

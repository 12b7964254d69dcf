"""The harnesses whose logs `init` knows by their signature, and what they have in common."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

import polars as pl

from evalreport.data.chunks.extracting import as_grades
from evalreport.guessing.files import DataFile, name_apart
from evalreport.guessing.readings import FEW
from evalreport.guessing.tools import Keys, Tool

_MOST_SLICES = 3


class Harness(Tool):
    """Each of its logs is a model, also where a folder or a glob names them."""

    def wrote(self, file: DataFile) -> bool:
        raise NotImplementedError

    def recognises(self, file: DataFile) -> bool:
        return any(map(self.wrote, islice(_members(file), 5)))

    def logs(self, files: Sequence[DataFile]) -> list[DataFile]:
        self.require(files)
        name_apart(found := [one for file in files for one in _members(file) if self.wrote(one)])
        return found


def _members(given: DataFile) -> Iterator[DataFile]:
    """Each file of a folder or glob on this machine, or else the one that was given."""
    if len(given.files) == 1 or "://" in given.path:
        return iter([given])
    return (DataFile(os.path.relpath(file.location), given.read) for file in given.files)


def grades_in(file: DataFile, column: str) -> pl.Series | None:
    """As numbers, unless the column holds something else."""
    cells = file.cells(column).to_series().drop_nulls()
    numbers = as_grades(cells).cast(pl.Float64, strict=False)
    return numbers if len(cells) and not numbers.has_nulls() else None


def mean_of(measure: str) -> Keys:
    return {"mean": {"of": measure, "better": "higher", "as": f"mean_{measure}"}}


def slices_among(file: DataFile, columns: Iterable[str], case: str | None = None) -> list[str]:
    """Those with a few short words that many cases share."""
    names = list(columns)[:50]
    frame = file.cells(*names, *filter(None, [case])) if names else pl.DataFrame()
    frame = frame.unique(case) if case and names else frame
    few = (frame[name] for name in names if 1 < frame[name].n_unique() <= min(FEW, len(frame) // 2))
    return [one.name for one in few if one.cast(pl.String).str.contains(r"^\pL[^\n]{1,40}$").all()][:_MOST_SLICES]


def side_by_side(configs: Mapping[str, Keys]) -> Keys:
    """One config from that of each task, whose datasets and models stay apart."""
    whole: Keys = {"datasets": {}, "models": {}, "metrics": []}
    for task, config in configs.items():
        datasets = {f"{task} {name}".strip(): keys for name, keys in config["datasets"].items()}
        whole["datasets"] |= datasets
        for name, keys in config["models"].items():
            whole["models"] |= (
                {f"{name} on {task}": keys | {"datasets": [*datasets]}} if len(configs) > 1 else {name: keys}
            )
        whole["metrics"] += [metric for metric in config["metrics"] if metric not in whole["metrics"]]
    return whole

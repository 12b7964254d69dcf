"""The ways in which `init` can read a table as amounts, with predicted values or quantiles."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from evalreport import Floats, RefusedError
from evalreport.data.chunks.chunk import Column
from evalreport.guessing.fields import PREDICTION, USUAL, Family, Field
from evalreport.guessing.readings import CLEAR, FEW, Clues, Output, Reading, scaled
from evalreport.kinds.regression.levels import columns_by_level

_ESTIMATORS = {
    "linear": scaled("sklearn.linear_model.Ridge"),
    "forest": {"estimator": "sklearn.ensemble.RandomForestRegressor"},
}
_BOUNDS = {"lower", "upper", "low", "high", "lo", "hi", "min", "max", "std", "sd", "error", "residual"}


def readings(clues: Clues) -> Iterator[Reading]:
    keys, bands = {"task": "regression"}, list(_quantiles(clues.families))
    numbers = [one for one in clues.free if one.is_number and not any(one in band.fields for band in bands)]
    points = [one for one in numbers if one.distinct > 2 and not _BOUNDS & one.words]
    for truth in clues.truths(one for one in numbers if one in points or (one.rank and one.distinct > 2)):
        is_amount = truth.is_fractional or truth.distinct > FEW or bool(clues.flags.task)
        reading = Reading("amounts", truth, [], keys)
        for one in (one for one in points if one is not truth and (is_amount or one.is_fractional)):
            skill = _skill(truth.amounts, one.amounts)
            may_be_poor = is_amount and truth.rank >= USUAL and one.is_probability == truth.is_probability
            reading.add(Output(one, {"prediction": one.name}, skill) if skill > CLEAR or may_be_poor else None)
        for band in bands:  # Some truths must fall between the quantiles.
            if np.ptp((truth.amounts[:, None] <= band.matrix).mean(0)) > 0.1:
                skill = _skill(truth.amounts, np.median(band.matrix, 1))
                reading.add(Output(band, {"quantiles": band.name.replace("{class}", "{level}")}, skill, True))
        yield reading
        yield Reading("amounts", truth, [], keys, _ESTIMATORS if is_amount else {})
    named = (one for one in points if one.is_output and (one.words & PREDICTION or clues.flags.prediction))
    outputs = [Output(one, {"prediction": one.name}) for one in named if one.distinct > FEW and not one.is_probability]
    yield Reading("a regressor", None, outputs, keys)


def _skill(truth: Floats, predicted: Floats) -> float:
    """One minus the absolute error over that of the best constant, softened to compare with an agreement."""
    known = np.isfinite(truth) & np.isfinite(predicted)
    spread = np.abs(truth[known] - np.median(truth[known])).sum() if known.any() else 0
    return float(1 - (np.abs(truth - predicted)[known].sum() / spread) ** 2) if spread else 0


def _quantiles(families: Iterable[Family]) -> Iterator[Family]:
    """Columns that are named after levels, and rise with them in nearly every row. `hi-80` is no such name."""
    taken: set[Field] = set()
    for whole in sorted(families, key=lambda family: bool(re.search(r"\d[._,]?\{", family.name))):
        members = {label: one for label, one in whole.members.items() if re.fullmatch(r"\d*[.,_]?\d+", label)}
        if whole.packed or _BOUNDS & whole.words or len(members) < 2 or taken & {*members.values()}:
            continue
        with suppress(RefusedError):
            by_level = columns_by_level({label: Column(label, label) for label in members}, "")
            family = whole.only(column.name for column in by_level.values())
            if (np.diff(family.matrix) < 0).mean() < 0.1 and len(members) < len(np.unique(family.matrix)):
                taken.update(family.fields)
                yield family

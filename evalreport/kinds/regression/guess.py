"""What `init` makes of a table whose target may be an amount."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.common.errors import RefusedError
from evalreport.data.chunks.chunk import Column
from evalreport.guessing.families import Family
from evalreport.guessing.fields import Field
from evalreport.guessing.guess import Clues, Guess, Key, ModelGuess, paired, scaled, without_truth
from evalreport.guessing.names import stem
from evalreport.kinds.regression.levels import MEDIAN, columns_by_level

_ESTIMATORS = {
    "linear": scaled("sklearn.linear_model.Ridge"),
    "forest": {"estimator": "sklearn.ensemble.RandomForestRegressor"},
}
_CLEAR = 0.3
_BOUNDS = {"lower", "upper", "low", "high", "lo", "hi", "min", "max", "std", "sd", "error", "residual"}


def guesses(clues: Clues) -> Iterator[Guess]:
    numeric = [field for field in clues.fields if field.numbers is not None and field.distinct > 2]
    bands = list(_bands(clues))
    quantiles = {field for family, _ in bands for field in family.fields}
    for target in clues.candidates(
        [field for field in numeric if field not in quantiles or field.name == clues.target]
    ):
        others = [field for field in numeric if field is not target and field not in quantiles]
        points = [model for field in others if (model := _point_model(target, field))]
        ranges = [model for family, levels in bands if (model := _quantile_model(target, family, levels))]
        models = paired(points, ranges)
        if not any(model.is_evident for model in models) and clues.coverage([target], models) < 0.5:
            models = []
        guess = Guess(target.truth_hint, target.name, [target], "amounts", models=models)
        guess.keys.append(Key("task", "regression", "the target is an amount, and not a class"))
        if models:
            guess.strength += clues.strength([target], models) + _looks_observed(target, models[0].fields[0])
            yield guess
        elif target.is_named_output and not clues.target:
            if all(field.is_named_output for field in numeric) and target.is_measurement:
                yield without_truth([target], f"no column goes with '{target.name}'", strength=0.2)
        elif _is_amount(target) and (clues.target or target.truth_hint > 0):
            guess.estimators = _ESTIMATORS
            yield guess


def _is_amount(field: Field) -> bool:
    """Codes of classes run from 0 or 1 with few gaps."""
    return field.is_measurement and (field.labels is None or np.nanmax(np.abs(field.amounts)) > 1.05 * field.distinct)


def _skill(truth: Floats, predicted: Floats) -> float:
    """One minus the absolute error over that of the best constant, softened to compare with an agreement."""
    known = np.isfinite(truth) & np.isfinite(predicted)
    spread = np.abs(truth[known] - np.median(truth[known])).sum() if known.any() else 0
    return float(1 - (np.abs(truth - predicted)[known].sum() / spread) ** 2) if spread else 0


def _point_model(target: Field, field: Field) -> ModelGuess | None:
    """A prediction is on the target's scale. Whole numbers that predict a few whole numbers are classes."""
    if not (field.is_fractional or _is_amount(target)) or _BOUNDS & set(field.words):
        return None
    skill = _skill(target.amounts, field.amounts)
    is_evident = field.is_named_output and (skill > 0 or (target.truth_hint > 0 and _is_amount(target)))
    if not (is_evident or _CLEAR < skill < 1):
        return None
    return ModelGuess(stem(field.name, [target.name]), {"prediction": field.name}, [field], skill, is_evident)


def _looks_observed(target: Field, predicted: Field) -> float:
    """A tie-break: predictions spread less than the truth does, and are less often round."""
    wider = bool(np.nanstd(target.amounts) > np.nanstd(predicted.amounts))
    return 0.03 * wider + 0.05 * (predicted.is_fractional and not target.is_fractional)


def _bands(clues: Clues) -> Iterator[tuple[Family, list[float]]]:
    """Columns that are named after levels, and rise with them in nearly every row."""
    taken: set[Field] = set()
    for whole in sorted(clues.families, key=lambda family: bool(re.search(r"\d[._,]?$", family.before))):
        members = {label: one for label, one in whole.members.items() if re.fullmatch(r"\d*[.,_]?\d+", label)}
        if whole.packed or len(members) < 2 or any(one in taken or one.numbers is None for one in members.values()):
            continue
        with suppress(RefusedError):
            by_level = columns_by_level({label: Column(label, label) for label in members}, "")
            family = whole.only(column.name for column in by_level.values())
            if (np.diff(family.matrix) < 0).mean() < 0.1 and len(members) < len(np.unique(family.matrix)):
                taken.update(family.fields)
                yield family, list(by_level)


def _quantile_model(target: Field, family: Family, levels: list[float]) -> ModelGuess | None:
    """The target falls below each quantile about as often as its level says."""
    below = (target.amounts[:, None] <= family.matrix).mean(0)
    if target in family.fields or below[-1] - below[0] < (levels[-1] - levels[0]) / 4:
        return None
    skill = _skill(target.amounts, np.median(family.matrix, axis=1))
    name = stem(family.name, [target.name, "q", "quantile", "percentile"])
    model = ModelGuess(name, {"quantiles": family.pattern("{level}")}, family.fields, skill, True, levels=tuple(levels))
    model.unlabelled = None if MEDIAN in levels else "it has no median"
    return model

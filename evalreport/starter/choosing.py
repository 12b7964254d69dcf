"""Gathers every kind's readings of a table, and takes the one that names and values agree on, or asks."""

import importlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.common.phrases import listed
from evalreport.core.kinds import packages_of_kinds
from evalreport.guessing.files import OpenQuestionError
from evalreport.guessing.names import LIKELY, STATED, USUAL
from evalreport.guessing.readings import CLEAR, Clues, Reading

_MOST_LISTED = 8


def choose(clues: Clues, file: str) -> Reading:
    flags, known = clues.flags, [one.name for one in (*clues.fields, *clues.families)]
    for name in (name for name in (flags.target, *flags.prediction) if name and name not in known):
        hint = did_you_mean(name, known) or f" Its columns are {listed([one.name for one in clues.fields], 12)}."
        raise RefusedError(f"{file} has no column '{name}'.{hint}")
    found = list(_readings(clues))
    claimed = {column for one in found if one.is_exclusive and one.truth for column in one.truth.fields}
    found = [one for one in found if one.is_exclusive or not (one.truth and claimed & {*one.truth.fields})]
    ranks = [_rank(one, found, clues) for one in found]
    best = [one for one, rank in zip(found, ranks, strict=True) if rank and rank >= min(max(ranks), USUAL)]
    if len(best) == 1 and (not best[0].doubt or flags.prediction):
        return best[0]
    # Any column could be fitted, but the truth is usually named, or else comes last.
    last = None if any(one.rank for one in clues.free) else clues.fields[-1]
    found = [one for one in found if one.outputs or not one.truth or one.truth.rank or one.truth is last]
    found.sort(key=lambda one: (not one.outputs, -(one.truth.rank if one.truth else 0), -_skill(one)))
    answers = [(_described(one), _flags(one, found, clues)) for one in (best if best[1:] else found)[:_MOST_LISTED]]
    problem = "can be read in several ways" if best[1:] else "has no reading that both its names and its values support"
    advice = "Name the truth with --target and the models' columns with --prediction"
    if not answers:
        raise RefusedError(f"{file} {problem}. {advice}. If the truth is in another file, give init both.")
    raise OpenQuestionError(f"{file} {problem}. {advice}, or choose from these:", answers)


def _readings(clues: Clues) -> Iterator[Reading]:
    """Those that the flags allow."""
    flags, stated = clues.flags, {*clues.flags.prediction}
    for module in packages_of_kinds("guess"):
        task = module.split(".")[-2]
        for reading in importlib.import_module(module).readings(clues) if flags.task in (None, task) else ():
            # Beside columns that are plainly models', one that merely follows the truth is probably a feature.
            plain = [one for one in reading.outputs if one.source.is_output or (one.is_evident and not stated)]
            reading = replace(reading, task=task, outputs=plain if plain or stated else reading.outputs)
            has_models = (reading.estimators and clues.features(reading)) or (reading.outputs and not flags.fit)
            named = {one.name for one in (*reading.used, *(output.source for output in plain))}
            if has_models and stated <= named and (reading.truth or not flags.target):
                yield reading


def _skill(reading: Reading) -> float:
    return max((one.skill for one in reading.outputs), default=0) if reading.truth else 0


def _has_sure_outputs(reading: Reading, clues: Clues) -> bool:
    return any(one.is_evident or one.source.is_output for one in reading.outputs) or not clues.leaves_numbers(reading)


def _has_a_model(readings: Sequence[Reading]) -> bool:
    """One that can be evaluated without a truth."""
    return any(one.outputs and not one.truth and one.rank != 0 for one in readings)


def _rank(reading: Reading, rivals: Sequence[Reading], clues: Clues) -> int:
    """How firmly the names speak for a reading that the values bear out. It is 0 for one that must be asked about."""
    flags, truth = clues.flags, reading.truth
    if reading.estimators and truth:
        return flags.fit * truth.rank
    if reading.estimators:
        return flags.no_target * (flags.fit or not _has_a_model(rivals))
    if flags.no_target if reading.rank is None else flags.task:
        return STATED
    if not truth:
        could_be_labelled = any(one.truth and (one.truth.rank or _skill(one) > CLEAR) for one in rivals)
        return LIKELY * (bool(clues.dates) and not could_be_labelled) if reading.rank is None else reading.rank
    is_borne_out = truth.rank >= USUAL or _skill(reading) > CLEAR or flags.prediction
    if not (is_borne_out and _has_sure_outputs(reading, clues)):
        return 0
    # The only column besides some that are named as a model's, and the texts that it was given.
    others = (one for one in clues.fields if not reading.has(one) and one not in (clues.id, clues.weight))
    is_alone = all(one.is_text and one.is_unique and not one.days for one in others)
    return truth.rank or LIKELY * (is_alone and any(one.source.is_output or one.beside for one in reading.outputs))


def _described(reading: Reading) -> str:
    columns = listed([one.source.name or one.source.fields[0].name for one in reading.outputs])
    if not reading.truth:
        return f"evaluate {reading.about} from {columns}, with no truth" if columns else f"find {reading.about}"
    how = f"predicted by {columns}" if columns else "to which estimators are fitted"
    return f"'{reading.truth.name}' holds {reading.about}, {how}{f', where {reading.doubt}' * bool(reading.doubt)}"


def _flags(reading: Reading, rivals: Sequence[Reading], clues: Clues) -> dict[str, Any]:
    """Those that choose this reading among its rivals."""
    if not (truth := reading.truth):
        flags: dict[str, Any] = {"no_target": True} if reading.rank is None else {"task": reading.task}
        return flags | ({"fit": True} if reading.estimators and _has_a_model(rivals) else {})
    alike = [one for one in rivals if one is not reading and bool(one.estimators) == bool(reading.estimators)]
    flags = {"fit": True} if reading.estimators else {}
    if reading.outputs and (reading.doubt or not _has_sure_outputs(reading, clues)):
        flags["prediction"] = [one.source.name for one in reading.outputs]
    if any(one.truth is truth for one in alike):
        flags["task"] = reading.task
    is_implied = flags and all(one.truth.rank < truth.rank for one in alike if one.truth and one.truth is not truth)
    return flags if truth.rank == STATED or (truth.rank and is_implied) else {"target": truth.name} | flags

"""Divides rows into those that fit a model and those that test it."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.common.arrays import Bools, Ints
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted
from evalreport.config.schema import Split
from evalreport.core.batch import Batch
from evalreport.core.task import FOLD_SLICING, Slicing
from evalreport.data.columns.layout import Layout
from evalreport.data.columns.slices import slicing

DEFAULT_TEST_SIZE = 0.25


@dataclass(frozen=True)
class Fold:
    train: Ints
    """The training rows in scikit-learn's order, on which some estimators depend."""
    test: Ints


def is_random(split: Split | None) -> bool:
    return split is not None and not (split.column or split.train)


def _seed(layout: Layout, split: Split) -> int:
    return layout.config.seed if split.seed is None else split.seed


def in_words(layout: Layout, split: Split, grouped: bool, stratified: bool, rows: int) -> str:
    if split.column:
        return f"the rows that '{split.column}' marks as test"
    if split.train:
        return f"fitted on {split.train}"
    if split.folds == rows:
        return f"{rows:,} folds that each leave one row out"
    if split.folds:
        folds = "stratified folds" if stratified else "folds"
        repeats = f", repeated {split.repeats} times" if split.repeats > 1 else ""
        return f"{split.folds} {folds}{' of whole groups' if grouped else ''}{repeats}, seed {_seed(layout, split)}"
    size = split.test_size or DEFAULT_TEST_SIZE
    held = counted(size) if isinstance(size, int) else f"{100 * size:g}% of the {'groups' if grouped else 'rows'}"
    held = f"whole groups of about {held}" if grouped and isinstance(size, int) else held
    return f"{held} held out{', stratified' if split.stratify else ''}, seed {_seed(layout, split)}"


def _numbered(groups: pl.Series) -> Ints:
    """Numbers the groups by value, so that the folds are the same whether a file holds 10 as a number or as text."""
    numbers = groups.cast(pl.Int64, strict=False)
    are_numbers = numbers.cast(pl.String).eq_missing(groups.cast(pl.String)).all()
    return (numbers if are_numbers else groups).rank("dense").to_numpy()


def random_folds(
    layout: Layout, split: Split, rows: int, strata: NDArray[Any] | None, groups: pl.Series | None
) -> list[Fold]:
    """The very rows that scikit-learn picks. `strata` holds each row's class, if it has one."""
    if split.stratify and strata is None:
        raise RefusedError(f"{layout.where('split', 'stratify')}: `stratify` needs one class for each row. Remove it.")
    pairs = _pairs(split, _seed(layout, split), np.arange(rows), strata, None if groups is None else _numbered(groups))
    try:
        with warnings.catch_warnings(action="ignore"):  # `caveats` says it in the config's terms
            return [Fold(train, np.sort(test)) for train, test in pairs]
    except ValueError as error:
        raise RefusedError(
            f"{layout.where('split')}: {counted(rows)} cannot be split this way: {error} Change the dataset's `split`."
        ) from None


def _pairs(
    split: Split, seed: int, rows: Ints, strata: NDArray[Any] | None, groups: NDArray[Any] | None
) -> Iterator[tuple[Ints, Ints]]:
    from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold, train_test_split

    if not split.folds:
        size, strata = split.test_size or DEFAULT_TEST_SIZE, strata if split.stratify else None
        if groups is None:
            yield train_test_split(rows, test_size=size, random_state=seed, stratify=strata)
        else:
            held = _held_groups(size / len(rows) if isinstance(size, int) else size, seed, strata, groups)
            yield rows[~held], rows[held]
        return
    if groups is not None and len(np.unique(groups)) < split.folds:
        raise ValueError(f"there are fewer groups than the {split.folds} folds.")
    if split.folds == len(rows if groups is None else np.unique(groups)):
        strata = None  # each fold is one row or one group, so there is nothing to balance
    random = np.random.RandomState(seed)  # shared by the repeats, as in RepeatedStratifiedKFold
    of_rows, of_groups = (KFold, GroupKFold) if strata is None else (StratifiedKFold, StratifiedGroupKFold)
    splitter = of_rows if groups is None else of_groups
    for _ in range(split.repeats):
        for train, test in splitter(split.folds, shuffle=True, random_state=random).split(rows, strata, groups):
            if not len(test):
                raise ValueError("the groups are too uneven to fill every fold.")
            yield train, test


def _held_groups(share: float, seed: int, strata: NDArray[Any] | None, groups: NDArray[Any]) -> Bools:
    """The rows that GroupShuffleSplit tests. To stratify, a group counts as its most common class."""
    from sklearn.model_selection import train_test_split

    names, of_row = np.unique(groups, return_inverse=True)
    if strata is not None:
        pairs, counts = np.unique(np.column_stack([of_row, strata]), axis=0, return_counts=True)
        classes = dict(pairs[np.argsort(counts, kind="stable")].tolist())  # the most common comes last
        strata = np.array([classes[group] for group in range(len(names))])
    return np.isin(groups, train_test_split(names, test_size=share, random_state=seed, stratify=strata)[1])


def caveats(split: Split, strata: NDArray[Any] | None) -> Iterator[str]:
    if split.folds and strata is not None:
        rarest = int(np.unique(strata, return_counts=True)[1].min())
        if split.folds == len(strata):
            yield (
                "each fold is one row, so metrics of scores are computed over the rows of all folds together. A row's "
                "class is rarer in its own training rows, which makes ROC AUC look worse than it is for weak models."
            )
        elif rarest < split.folds:
            yield f"the rarest class has {counted(rarest)}, so some of the {split.folds} folds test none of it."


def held_out(batch: Batch, split: Split, folds: Sequence[Fold]) -> Batch:
    """The test rows of each fold, one fold after another."""
    rows = batch.take(np.concatenate([fold.test for fold in folds]))
    used = [_occurring(*pair) for pair in zip(batch.task.slicings, rows.slices, strict=True)]
    changes: dict[str, Any] = {"rows": len(rows) // split.repeats}
    if split.folds:
        numbers = np.arange(len(folds), dtype=np.min_scalar_type(len(folds)))
        fold = np.repeat(numbers, [len(fold.test) for fold in folds])
        if len(folds) < len(rows):  # a slice of one row would show nothing but that row
            used.append((slicing([FOLD_SLICING], [(str(number + 1),) for number in range(len(folds))]), fold))
        changes |= {"folds": split.folds, "repeats": split.repeats}
        rows = replace(rows, fold=fold)
    task = batch.task.model_copy(update=changes | {"slicings": tuple(each for each, _ in used)})
    return replace(rows, task=task, slices=tuple(codes for _, codes in used))


def _occurring(slices: Slicing, codes: Ints) -> tuple[Slicing, Ints]:
    kept, recoded = np.unique(codes, return_inverse=True)
    labels, keys = (tuple(names[code] for code in kept) for names in (slices.labels, slices.keys))
    return Slicing(name=slices.name, labels=labels, keys=keys), recoded.astype(codes.dtype)

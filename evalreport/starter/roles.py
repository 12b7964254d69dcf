"""Which column is what, judged by names and values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations

from evalreport.data.labels.classes import usual_positive
from evalreport.errors import RefusedError, did_you_mean
from evalreport.starter.outputs import PREDICTION_WORDS, Guess, agreement, find_models
from evalreport.starter.sample import Column, Sample
from evalreport.wording import listed

# From the surest to the weakest.
_TARGET_WORDS = (
    {"true", "truth", "actual", "actuals", "gold", "gt", "groundtruth", "ytrue", "obs", "observed", "expected"},
    {"target", "targets"},
    {"y", "label", "labels"},
    {"class", "outcome", "reference", "response"},
    {"species", "diagnosis", "survived", "churn", "churned", "fraud", "default", "decision", "result"},
)
_FILLER_WORDS = {"ground", "test", "val", "value", "values", "name", "is", "has", "id", "true"}.union(
    *_TARGET_WORDS[1:4]
)
_ID_WORDS = {"id", "uuid", "guid", "key", "index", "idx", "rowid", "row"}
_WEIGHT_WORDS = {"weight", "weights", "wt", "w"}
_CLUSTER_WORDS = {"cluster", "clusters", "kmeans", "dbscan", "hdbscan"}
_MOST_SLICES, _MOST_SLICE_VALUES = 5, 20


@dataclass
class Roles:
    target: Column | None = None
    positive: str | None = None
    renamed: dict[str, str] = field(default_factory=dict)
    models: list[Guess] = field(default_factory=list)
    id: Column | None = None
    group: Column | None = None
    weight: Column | None = None
    part: Column | None = None
    """Says train or test."""
    slices: list[Column] = field(default_factory=list)
    rest: list[Column] = field(default_factory=list)
    """Columns that could be features."""


def guess_roles(sample: Sample, target: str | None, *, labelled: bool) -> Roles:
    roles = Roles()
    if labelled:
        roles.target = _named_target(sample, target) if target else _likely_target(sample)
    rest = [column for column in sample.columns if column is not roles.target]
    keys = [
        column for column in rest if _ID_WORDS & {*column.words[-1:], *column.words[:1]} and not column.is_fractional
    ]
    roles.id = next((key for key in keys if key.distinct == len(key.values)), None)
    keys = [key for key in keys if key is roles.id or (key.distinct > _MOST_SLICE_VALUES and key.words[-1] == "id")]
    roles.group = next((key for key in keys if key.distinct < len(key.values)), None)
    roles.weight = next((c for c in rest if _WEIGHT_WORDS & set(c.words[-1:]) and c.numbers is not None), None)
    rest = [column for column in rest if column not in keys]

    clusters = [column for column in rest if _CLUSTER_WORDS & set(column.words) and column.labels is not None]
    if roles.target:
        others = [column for column in rest if column is not roles.weight and column not in clusters]
        roles.models, roles.positive, roles.renamed = find_models(roles.target, others)
    if not roles.models:
        roles.models = [Guess(column.name, {"cluster": column.name}, [column]) for column in clusters]
    used = {column for model in roles.models for column in model.columns}
    # A plain `weight` among features is more likely to be a body's than a row's.
    is_sample_weight = roles.weight is not None and bool({"sample", "case", "row"} & set(roles.weight.words))
    roles.rest = [c for c in rest if c not in used and not (c is roles.weight and is_sample_weight)]
    roles.part = next(
        (c for c in roles.rest if c.distinct == 2 and {*map(str.lower, c.classes)} == {"train", "test"}), None
    )
    roles.slices = _slices([column for column in roles.rest if column not in (roles.weight, roles.part)])
    if roles.target and not roles.positive and len(roles.target.classes) == 2 and not roles.models:
        roles.positive = None if usual_positive(roles.target.classes) else _rarer_class(roles.target)
    return roles


def _named_target(sample: Sample, target: str) -> Column:
    names = sample.table.columns
    column = next((column for column in sample.columns if column.name == sample.table.find(target)), None)
    if column is None:
        hint = did_you_mean(target, names) or f" Its columns are {listed(names, 12)}."
        raise RefusedError(f"--target: {sample.table.name} has no column '{target}'.{hint}")
    if column.labels is None:
        raise _not_classes(sample, column)
    return column


def _not_classes(sample: Sample, column: Column) -> RefusedError:
    return RefusedError(
        f"{sample.table.name}: column '{column.name}' does not hold classes. "
        f"It has {column.distinct:,} distinct values in {len(column.values):,} rows, "
        "like an id or a continuous number. Name the column of true labels with --target."
    )


def _likely_target(sample: Sample) -> Column | None:
    columns = sample.columns
    able = [c for c in columns if not (PREDICTION_WORDS | _CLUSTER_WORDS) & set(c.words) and c.labels is not None]
    for words in _TARGET_WORDS:
        for column in able:
            if words & set(column.words) and set(column.words) <= words | _FILLER_WORDS:
                return column
    for column in columns:
        if column.labels is None and column.words in (("target",), ("y", "true"), ("actual",), ("truth",)):
            raise _not_classes(sample, column)
    able = [column for column in able if 1 < column.distinct < len(column.values)]
    if named := [column for column in able if (_TARGET_WORDS[0] | _TARGET_WORDS[1]) & set(column.words)]:
        return named[0]
    predictions = [c for c in columns if PREDICTION_WORDS & set(c.words) and c.labels is not None]
    if (
        predictions
        and able
        and agreement(best := max(able, key=lambda c: agreement(c, predictions[0])), predictions[0]) > -1
    ):
        return best
    if any(_CLUSTER_WORDS & set(column.words) for column in columns):
        return None
    if len(able) == len(columns) > 1 and all(agreement(able[0], other) > 0.3 for other in able[1:]):
        return able[0]
    few = [column for column in able if column.distinct <= (10 if column.numbers is not None else 100)]
    texts = [column for column in few if column.numbers is None][:20]
    guesses = chain(
        (column for column in (*columns[-1:], *columns[:1]) if column in few),
        (first for first, second in combinations(texts, 2) if agreement(first, second) > 0.3),
        (column for column in reversed(few) if usual_positive(column.classes)),
    )
    return next(guesses, None)


def _slices(columns: Sequence[Column]) -> list[Column]:
    """Text comes first, since a few whole numbers may as well be a measurement."""
    few = [c for c in columns if 1 < c.distinct <= min(_MOST_SLICE_VALUES, len(c.values) // 2) and c.labels is not None]
    return sorted(few, key=lambda column: column.numbers is not None)[:_MOST_SLICES]


def _rarer_class(target: Column) -> str:
    assert target.labels is not None
    labels = target.labels
    return min(target.classes, key=lambda label: (labels == label).sum())

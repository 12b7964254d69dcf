"""Finding models' predicted labels and scores among the columns."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from evalreport.data.labels.classes import usual_positive
from evalreport.data.spelling import is_integer, unified
from evalreport.starter.sample import Column, words_of

PREDICTION_WORDS = {"pred", "preds", "predict", "predicted", "prediction", "predictions", "yhat", "ypred", "hat"}
_SCORE_WORDS = {"p", "prob", "probs", "proba", "probability", "probabilities", "score", "scores", "confidence"}
_MARGIN_WORDS = {"score", "scores", "logit", "logits", "margin", "decision", "function"}
_ROLE_WORDS = PREDICTION_WORDS | _SCORE_WORDS | _MARGIN_WORDS | {"y", "label", "class", "positive", "pos"}
_WORD_EDGE = re.compile(r"^|$|(?<=[\W_])|(?=[\W_])|(?<=[^\W\d])(?=\d)|(?<=[a-z])(?=[A-Z])")


@dataclass
class Guess:
    """One model."""

    name: str
    keys: dict[str, Any]
    columns: list[Column]


def agreement(target: Column, other: Column) -> float:
    """Cohen's kappa, or -1 if most of the other's values are not among the target's."""
    both = pl.DataFrame({"truth": target.keys, "other": other.keys}).drop_nulls()
    if 2 * both["other"].is_in(both["truth"].unique().implode()).sum() <= both.height:
        return -1
    shares = [dict(column.value_counts(normalize=True).rows()) for column in both]
    chance = sum(share * shares[1].get(label, 0) for label, share in shares[0].items())
    same = (both["truth"] == both["other"]).sum() / both.height
    return max(float((same - chance) / (1 - chance)), -0.99) if chance < 1 else 0


def find_models(target: Column, columns: Sequence[Column]) -> tuple[list[Guess], str | None, dict[str, str]]:
    """The models, the positive class if the config must name it, and names for the target's codes."""
    numeric = [column for column in columns if column.numbers is not None]
    scored, renamed = list(_by_class_name(target, numeric)), dict[str, str]()
    if not scored:
        scored, renamed = _by_order(target, numeric)
    taken = {column for guess in scored for column in guess.columns}
    free = [column for column in columns if column not in taken]
    labelled = _predictions(target, free, renamed, any_scores=bool(scored))
    if not labelled and not renamed and (coded := _coded_prediction(target, free)):
        labelled, renamed = [coded], {str(code): label for code, label in enumerate(target.classes)}
    positive = None
    if len(target.classes) == 2:
        singles, positive = _single_scores(
            target, [column for column in free if column not in labelled], bool(labelled)
        )
        scored += [Guess(_stem(column.name, target), {"score": column.name}, [column]) for column in singles]
    guesses = _paired([Guess(_stem(c.name, target), {"prediction": c.name}, [c]) for c in labelled], scored)
    usual = usual_positive(target.classes)
    if renamed:  # under its new name, no class is positive by default
        return guesses, positive or usual, renamed
    return guesses, None if positive == usual else positive, renamed


def _stem(name: str, target: Column) -> str:
    """What is left of a column's name to call its model by."""
    common = _ROLE_WORDS | set(target.words) | {label.casefold() for label in target.classes[:2]}
    return "_".join(word for word in words_of(name) if word not in common)


def _by_class_name(target: Column, numeric: Sequence[Column]) -> Iterator[Guess]:
    classes = {unified(label).casefold(): label for label in target.classes}
    families: dict[tuple[str, str], dict[str, Column]] = defaultdict(dict)
    for column in numeric:
        edges = [match.start() for match in _WORD_EDGE.finditer(column.name[:200])]
        for start, end in ((start, end) for start in edges for end in edges if start < end):
            if label := classes.get(unified(column.name[start:end].casefold())):
                families[column.name[:start], column.name[end:]][label] = column
    for (before, after), family in families.items():
        columns = list(family.values())
        says_so = bool((_SCORE_WORDS | _MARGIN_WORDS | PREDICTION_WORDS) & set(words_of(f"{before} {after}")))
        if len(family) == len(classes) > 1 and (says_so or _sum_to_one(columns)):
            yield Guess(_stem(f"{before} {after}", target), {"scores": f"{before}{{class}}{after}"}, columns)


def _sum_to_one(columns: Sequence[Column]) -> bool:
    """Indicator columns do too, but those are features."""
    if not all(column.is_share for column in columns) or not any(column.is_fractional for column in columns):
        return False
    totals = pl.DataFrame({column.name: column.numbers for column in columns}).drop_nulls().sum_horizontal()
    return bool(((totals - 1).abs() < 0.02).all())


def _by_order(target: Column, numeric: Sequence[Column]) -> tuple[list[Guess], dict[str, str]]:
    """Probabilities named after the classes where the target has codes, or the other way round."""
    families: dict[str, dict[str, Column]] = defaultdict(dict)
    for column in numeric:
        if column.is_share and (parts := re.fullmatch(r"([^\W_]+[_ .-]|[^\W\d]+(?=\d+$)|)(.+)", column.name)):
            families[parts[1]][parts[2]] = column
    for prefix, family in families.items():
        columns = list(family.values())
        if len(family) != len(target.classes) or not _sum_to_one(columns):
            continue
        if all(map(is_integer, family)):
            columns = [family[code] for code in sorted(family, key=int)]
            scores = {label: column.name for label, column in zip(target.classes, columns, strict=True)}
            return [Guess(_stem(prefix, target), {"scores": scores}, columns)], {}
        if all(map(is_integer, target.classes)):
            guess = Guess(_stem(prefix, target), {"scores": f"{prefix}{{class}}"}, columns)
            return [guess], dict(zip(target.classes, family, strict=True))
    return [], {}


def _predictions(target: Column, columns: Sequence[Column], renamed: dict[str, str], any_scores: bool) -> list[Column]:
    able = [column for column in columns if column.labels is not None]
    named = [
        column
        for column in able
        if (PREDICTION_WORDS & set(column.words) or column.words in (("label",), ("output",)))
        and (agreement(target, column) > -1 or set(column.classes) <= set(renamed.values()))
    ]
    alike = [c for c in able if c not in named and c.distinct <= 2 * target.distinct and agreement(target, c) > 0.3]
    # A feature can be a yes or no, or a small number, that happens to go with the target.
    by_chance = usual_positive(target.classes) or all(map(is_integer, target.classes))
    is_credible = not by_chance or named or any_scores or 2 * len(alike) >= len(columns)
    return [column for column in able if column in named or (is_credible and column in alike)]


def _coded_prediction(target: Column, columns: Sequence[Column]) -> Column | None:
    """Predictions that number the target's classes in sorted order, as label encoders do."""
    codes = set(map(str, range(len(target.classes))))
    named = (column for column in columns if PREDICTION_WORDS & set(column.words))
    return next((column for column in named if column.classes and set(column.classes) <= codes), None)


def _single_scores(target: Column, columns: Sequence[Column], any_labels: bool) -> tuple[list[Column], str | None]:
    """The columns that score one of two classes, and that class."""
    shares = [column for column in columns if column.is_share and column.is_fractional]
    found = [column for column in shares if (_SCORE_WORDS | PREDICTION_WORDS) & set(column.words)]
    found += [c for c in columns if c.numbers is not None and c not in shares and _is_margin(c, alone=len(columns) < 3)]
    if any_labels:  # The confidence in the predicted label is never under a half, and scores no one class.
        found = [c for c in found if not (c.is_share and c.numbers is not None and (c.numbers >= 0.5).all())]
    numeric = [column for column in columns if column.is_fractional]
    if not found and len(shares) == len(numeric) <= 8:
        found = [column for column in shares if abs(_lead(target, column)) > 0.1]
        found *= len(found) == len(shares)
    if not found:
        return [], None
    favoured = target.classes[_lead(target, found[0]) > 0]
    positive = _class_named(target, found[0]) or usual_positive(target.classes) or favoured
    return [column for column in found if _class_named(target, column) in (None, positive)], positive


def _is_margin(column: Column, alone: bool) -> bool:
    """`score` is a model's, where `credit_score` among other columns is a feature."""
    words = set(column.words)
    is_plain = words <= _ROLE_WORDS | {"model", "raw"} and bool(
        words & (_MARGIN_WORDS | _SCORE_WORDS | PREDICTION_WORDS)
    )
    return column.distinct > 2 and (is_plain or bool(words & {"logit", "logits"}) or (alone and "score" in words))


def _class_named(target: Column, column: Column) -> str | None:
    name = f" {' '.join(column.words)} "
    named = [label for label in target.classes if f" {' '.join(words_of(label))} " in name]
    # The 0 of `score_0` may as well number a model, so the values must bear it out.
    favoured = target.classes[_lead(target, column) > 0]
    return max((label for label in named if not is_integer(label) or label == favoured), key=len, default=None)


def _lead(target: Column, column: Column) -> float:
    """How much higher the column is, on average, for the second class than for the first."""
    assert target.labels is not None
    assert column.numbers is not None
    first, second = (column.numbers.filter(target.labels == label).drop_nulls() for label in target.classes)
    return float(second.sum()) / max(len(second), 1) - float(first.sum()) / max(len(first), 1)


def _paired(labelled: list[Guess], scored: list[Guess]) -> list[Guess]:
    """One model for a column of labels and the scores that share its name."""
    only_pair = len(labelled) == len(scored) == 1 and "" in (labelled[0].name, scored[0].name)
    for guess in labelled:
        if match := next((other for other in scored if only_pair or other.name == guess.name), None):
            guess.name = guess.name or match.name
            guess.keys, guess.columns = guess.keys | match.keys, guess.columns + match.columns
            scored = [other for other in scored if other is not match]
    return labelled + scored

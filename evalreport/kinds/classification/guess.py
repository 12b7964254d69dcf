"""The ways in which `init` can read a table as classes, with predicted labels or scores."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from evalreport import Floats, Ints, counted
from evalreport.data.spelling import is_integer, natural_order, usual_positive
from evalreport.guessing.fields import SURE, Family, Field, key_of, words_of
from evalreport.guessing.readings import CLEAR, FEW, Clues, Output, Reading, scaled

_ESTIMATORS = {
    "baseline": {"estimator": "sklearn.dummy.DummyClassifier"},
    "logistic": scaled("sklearn.linear_model.LogisticRegression", max_iter=1000),
    "forest": {"estimator": "sklearn.ensemble.RandomForestClassifier"},
}


def readings(clues: Clues) -> Iterator[Reading]:
    labels = [one for one in clues.free if one.classes]
    predicted = {one: output for one in labels if one.rank < SURE and (output := _as_prediction(clues, one))}
    is_told, most = bool(clues.flags.task), max(FEW, len(clues.fields[0].values) / 2)
    able = (one for one in labels if one not in predicted and (one.distinct > 1 or one.rank))
    for truth in clues.truths(one for one in able if is_told or one.is_number or one.distinct <= most):
        about = counted(len(truth.classes), "class", "classes")
        yield _Search(truth, predicted, about).run(clues)
        if is_told or not truth.is_number or truth.distinct <= FEW:
            yield Reading(about, truth, [], {"positive": _rarer(truth)}, _ESTIMATORS)
    shares = [Output(one, {"scores": one.name}) for one in clues.families if one.is_output and one.sums_to_one]
    scores = [Output(one, {"score": one.name}) for one in clues.free if one.is_output and one.is_probability]
    outputs = [Output(one, {"prediction": one.name}, 1, True) for one in predicted if one.distinct <= FEW]
    yield Reading("a classifier", None, outputs or shares[:1] or scores, {"task": "classification"})


def _as_prediction(clues: Clues, labels: Field) -> Output | None:
    """Labels are a model's if they are named so, follow exactly from scores, or come with their confidence."""
    output = Output(labels, {"prediction": labels.name}, is_evident=True)
    scores = [one for one in clues.free if one.is_probability and one.is_output]
    decisions = (one.highest for one in clues.families if len(one.members) >= labels.distinct and one.sums_to_one)
    if len(labels.values) >= FEW and labels.distinct > 1:
        if labels.distinct == 2 and any(abs(_lead(labels, one.amounts)) > 0.999 for one in scores):
            return output
        if any(len({*zip(labels.codes, one, strict=True)}) == len({*one}) == labels.distinct for one in decisions):
            return output
    for one in scores:  # The probability of a predicted label is never under 1 / classes.
        is_beside = clues.free.index(one) == clues.free.index(labels) + 1 or (labels.is_output and len(scores) == 1)
        if is_beside and np.nanmin(one.amounts) >= 1 / max(labels.distinct, 2) - 1e-3:
            return Output(labels, output.keys | {"confidence": one.name}, is_evident=True, beside=[one])
    return output if labels.is_output else None


class _Search:
    """For the columns that predict one truth."""

    def __init__(self, truth: Field, predicted: dict[Field, Output], about: str) -> None:
        self.truth, self.classes, self.predicted = truth, truth.classes, predicted
        self.renamed: dict[str, str] = {}
        self.reading = Reading(about, truth, [], {"labels": self.renamed})

    def run(self, clues: Clues) -> Reading:
        reading, able = self.reading, (one for one in clues.families if len(one.members) >= len(self.classes))
        if any(one.sums_to_one and one.packed for one in clues.families):  # Spark writes the margins too
            able = (one for one in able if "raw" not in one.words)
        for family in sorted(able, key=lambda one: -(self._named([*one.members]) >= 0).sum()):
            free = family.only(key for key, one in family.members.items() if one.is_number and not reading.has(one))
            reading.add(None if family.packed in reading.used else self._scores(free))
        for find in (self._labels, self._score):
            for one in clues.free:
                reading.add(None if reading.has(one) else find(one))
        usual, has_confidence = usual_positive(self.classes), any(one.beside for one in reading.outputs)
        positive = reading.keys.get("positive") or usual or (_rarer(self.truth) if has_confidence else None)
        reading.keys["positive"] = self.renamed.get(positive or "", None if positive == usual else positive)
        return reading

    def _named(self, labels: Sequence[str]) -> Ints:
        """Each label's place among the classes, or -1."""
        places = {key_of(name): at for at, one in enumerate(self.classes) for name in (self.renamed.get(one, one), one)}
        return np.array([places.get(key_of(label), -1) for label in labels], np.int64)

    def _matched(self, labels: Sequence[str], codes: Ints, most: float = 1) -> Ints:
        """The same for labels that are not the classes, by their number, or by an order that the rows bear out."""
        places, size = self._named([re.sub(r"^\D*", "", label) for label in labels]), len(self.classes)
        if (places >= 0).sum() < min(size, len(labels)):
            natural = np.argsort(sorted(range(len(labels)), key=lambda at: natural_order(labels[at])))
            orders = (np.where(one < size, one, -1) for one in (natural, np.arange(len(labels))))
            places = max(orders, key=lambda one: self._kappa(one, codes))
            if not CLEAR < self._kappa(places, codes) <= most:
                self.reading.doubt = f"'{labels[int(places.argmax())]}' stands for '{self.classes[places.max()]}'"
        return places

    def _kappa(self, places: Ints, codes: Ints) -> float:
        known = (self.truth.codes >= 0) & (codes >= 0)
        truth, given = self.truth.codes[known], places[codes[known]]
        chance = np.bincount(truth, minlength=len(self.classes))[given[given >= 0]].sum() / max(len(truth), 1) ** 2
        return float(((truth == given).mean() - chance) / (1 - chance)) if len(truth) and chance < 1 else 0

    def _scores(self, whole: Family) -> Output | None:
        """A class that no row has may have a score too."""
        named = whole.only(key for key, at in zip(whole.members, self._named([*whole.members]), strict=True) if at >= 0)
        shares = whole.only(key for key, one in whole.members.items() if one.is_probability or key in named.members)
        family = shares if shares.sums_to_one and not named.sums_to_one else named
        labels, keys = list(family.members), dict[str, object](scores=family.name)
        if len(labels) < max(len(self.classes), 2) or not any(one.is_fractional for one in family.members.values()):
            return None
        places, are_codes = self._named(labels), all(map(is_integer, self.classes))
        if len(named.members) < len(self.classes):  # numbered scores for named classes, or the other way round
            if all(map(is_integer, labels)) == are_codes or len(labels) > 2 * len(self.classes):
                return None
            places = self._matched(labels, family.highest)
            names = {self.classes[at] if at >= 0 else label: label for label, at in zip(labels, places, strict=True)}
            if are_codes:
                self.renamed |= names
            elif family.packed:
                self.reading.keys["classes"] = list(names)
            else:
                keys["scores"] = {name: family.members[label].name for name, label in names.items()}
        skill = self._kappa(places, family.highest)
        if len(labels) == 2:  # a rare class is seldom the highest
            skill = max(skill, _lead(self.truth, family.matrix[:, places.argmax()]))
        return Output(family, keys, skill, family.sums_to_one)

    def _labels(self, field: Field) -> Output | None:
        known = self.predicted.get(field) or Output(field, {"prediction": field.name})
        keys, places, codes = dict(known.keys), self._named(field.classes), field.codes
        are_codes = all(map(is_integer, [*self.classes, *field.classes]))
        if 2 * (places[codes[codes >= 0]] >= 0).sum() > (codes >= 0).sum():
            if are_codes and [int(one) + 1 for one in field.classes] == [int(one) for one in self.classes]:
                return None  # it counts from 0, and the truth from 1
        elif known.is_evident and 1 < len(field.classes) <= len(self.classes) and not are_codes:
            places = self._matched(field.classes, codes, most=0.999)  # or it is the truth in other words
            true = [self.renamed.get(self.classes[at], self.classes[at]) for at in places]
            self.renamed |= dict(zip(field.classes, true, strict=True))
        elif field.is_output and field.is_text and len(self.classes) <= FEW:
            words = "|".join(pl.escape_regex(label) for label in sorted(self.classes, key=len, reverse=True))
            keys["extract"] = rf"{'(?i)' if min(map(len, self.classes)) > 1 else ''}\b({words})\b"
            codes = self._named(field.compared.str.extract_all(keys["extract"]).list.last().fill_null("").to_list())
            places = np.arange(len(self.classes))
            if (codes < 0).mean() > 0.5:
                return None
        else:
            return None
        skill, has_words = self._kappa(places, codes), self.truth.is_text and not usual_positive(self.classes)
        if len(self.classes) > FEW and not has_words and skill < CLEAR:
            return None  # they are more likely whole amounts
        return Output(field, keys, skill, known.is_evident or (has_words and CLEAR < skill < 1), known.beside)

    def _score(self, field: Field) -> Output | None:
        if len(self.classes) != 2 or not field.is_number or field.distinct <= 2:
            return None
        lead, name = _lead(self.truth, field.amounts), f" {' '.join(words_of(field.name))} "
        favoured, settled = self.classes[lead > 0], self.reading.keys.get("positive")
        # The 0 of `score_0` may as well number a model, so the values must bear it out.
        named = [one for one in self.classes if f" {' '.join(words_of(one))} " in name]
        scored = max((one for one in named if not is_integer(one) or one == favoured), key=len, default=None)
        positive = settled or scored or usual_positive(self.classes)
        is_likely = field.is_output or (abs(lead) > CLEAR and positive in (None, favoured))
        if not is_likely or scored not in (None, positive):
            return None
        if not positive and abs(lead) < CLEAR / 2:
            self.reading.doubt = f"'{field.name}' scores '{favoured}'"
        self.reading.keys["positive"] = positive or favoured
        is_margin = not field.is_probability and np.nanmin(field.amounts) < 0 < np.nanmax(field.amounts)
        return Output(field, {"score": field.name, "threshold": 0 if is_margin else None}, abs(lead))


def _lead(labels: Field, scores: Floats) -> float:
    """From -1, when the first of two classes always scores higher, to 1, when the second does."""
    known = (labels.codes >= 0) & ~np.isnan(scores)
    is_second, ranks = labels.codes[known] == 1, pl.Series(scores[known]).rank().to_numpy()
    if is_second.all() or not is_second.any():
        return 0
    return float(2 * (ranks[is_second].mean() - ranks[~is_second].mean()) / len(ranks))


def _rarer(truth: Field) -> str | None:
    """Of two classes that do not say yes and no."""
    if len(truth.classes) != 2 or usual_positive(truth.classes):
        return None
    return truth.classes[int(np.bincount(truth.codes[truth.codes >= 0], minlength=2).argmin())]

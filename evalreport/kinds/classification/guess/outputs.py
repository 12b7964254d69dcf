"""Finds the columns that predict one target: labels, a score for each class, one score, or a confidence."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.phrases import listed
from evalreport.data.spelling import is_integer, usual_positive
from evalreport.guessing.families import Family
from evalreport.guessing.fields import Field, compared
from evalreport.guessing.guess import Clues, Key, ModelGuess, paired
from evalreport.guessing.names import SURE, VAGUE_WORDS, stem, words_of
from evalreport.kinds.classification.guess.behaviour import (
    CLEAR,
    kappa,
    lead,
    noise,
    places_by_behaviour,
    places_by_name,
    translated,
)

_MOST_EXTRACTED = 50


class OutputSearch:
    """All that follows from taking one field for the target."""

    def __init__(self, clues: Clues, target: Field) -> None:
        self.clues, self.target = clues, target
        self.free = [field for field in clues.fields if field is not target]
        self.renamed: dict[str, str] = {}
        self.order: list[str] = []
        """The classes in the order of a column of lists."""
        self.positive: str | None = None
        self.doubts: list[str] = []
        self.decided_by: str | None = None
        """Scores from which the target follows exactly, as a prediction would."""
        self._decisions: list[Ints] = []
        self._packed: set[str] = set()
        self.own_confidence = self.confidence_beside(target)
        """What would be the target's confidence, if it were a prediction."""
        scored = list(self._score_families())
        labelled = [self._with_confidence(model) for model in self._labels()]
        scored += self._single_scores(beside_labels=any(model.is_evident for model in labelled))
        if len(labelled) == len(scored) == 1 and _decides(scored[0], labelled[0].fields[0]):
            labelled[0].name = scored[0].name = labelled[0].name or scored[0].name
        sure = [model for model in labelled if "confidence" in model.keys]
        models = sure + paired([model for model in labelled if model not in sure], scored)
        self.models = self._credible(models)

    def _take(self, fields: Sequence[Field]) -> None:
        self.free = [field for field in self.free if field not in fields]

    def _stem(self, name: str) -> str:
        return stem(name, [self.target.name, *self.target.classes[:2]])

    def _score_families(self) -> Iterator[ModelGuess]:
        for by_name in (True, False):
            for whole in self.clues.families:
                able = [label for label, one in whole.members.items() if one in self.free and one.numbers is not None]
                family = whole if whole.packed else whole.only(able)
                taken = whole.packed and whole.before in self._packed
                if len(family.members) >= max(len(self.target.classes), 2) and not taken:
                    yield from self._named_scores(family) if by_name else self._ordered_scores(family)

    def _named_scores(self, family: Family) -> Iterator[ModelGuess]:
        """A class that no row has may have a score too."""
        labels = list(family.members)
        places = places_by_name(self.target, labels)
        if len(set(places[places >= 0])) < len(self.target.classes):
            return
        named = family.only(label for label, place in zip(labels, places, strict=True) if place >= 0)
        shares = family.only(label for label in labels if label in named.members or family.members[label].is_share)
        has_pattern = bool(family.before or family.after) and len(labels) <= 2 * len(named.members)
        family = named if named.sums_to_one else shares if shares.sums_to_one else family if has_pattern else named
        model = self._scored(family, places_by_name(self.target, list(family.members)), family.pattern())
        if model.is_evident or (model.skill > CLEAR and any(field.is_fractional for field in family.fields)):
            yield self._accepted(model, family)

    def _ordered_scores(self, family: Family) -> Iterator[ModelGuess]:
        """Scores that are named after the classes where the target has codes, or the other way round."""
        if not family.packed and not family.sums_to_one:
            shares = family.only(label for label, field in family.members.items() if field.is_share)
            family = shares if len(shares.members) >= len(self.target.classes) and shares.sums_to_one else family
        labels, classes = list(family.members), self.target.classes
        numbered = all(map(is_integer, labels))
        is_likely = family.sums_to_one or ((family.is_named_output or family.packed) and numbered and len(labels) > 2)
        if not (is_likely or family.packed) or len(labels) > 2 * len(classes) + 2:
            return
        places, is_usual = places_by_behaviour(self.target, labels, _highest(family))
        names = [classes[place] if place >= 0 else label for label, place in zip(labels, places, strict=True)]
        renames = not numbered and all(map(is_integer, classes))
        by_class = dict(zip(names, (field.name for field in family.fields), strict=True))
        model = self._scored(family, places, family.pattern() if family.packed or renames else by_class)
        if not (model.skill > CLEAR or (model.is_evident and len(labels) == len(classes))):
            return
        if renames:
            self.renamed |= {name: label for name, label in zip(names, labels, strict=True) if name != label}
        elif family.packed and numbered:
            self.order = self.order or names
        elif family.packed:
            self.renamed |= {label: name for name, label in zip(names, labels, strict=True) if name != label}
        self._doubt_matching(f"the scores {listed(labels, 4)}", is_usual)
        yield self._accepted(model, family)

    def _scored(self, family: Family, places: Ints, scores: Any) -> ModelGuess:
        decision = translated(_highest(family), places)
        skill = kappa(self.target.codes, decision)
        if len(self.target.classes) == len(places) == 2 and places.min() == 0:  # a rare class is seldom the highest
            skill = max(skill, lead(self.target, family.matrix[:, places.argmax()]))
        is_evident = family.sums_to_one or (family.is_named_output and any(one.is_fractional for one in family.fields))
        model = ModelGuess(self._stem(family.name), {"scores": scores}, family.fields, skill, is_evident)
        model.scores = "probabilities" if family.are_shares else "margins"
        return model

    def _accepted(self, model: ModelGuess, family: Family) -> ModelGuess:
        self._take(family.fields)
        if family.packed:
            self._packed.add(family.before)
            self._take([one for one in self.free if one.name.startswith(f"{family.before}.")])
        self._decisions.append(_highest(family))
        if _is_function_of(self.target.codes, self._decisions[-1]):
            self.decided_by = family.pattern()
        return model

    def _doubt_matching(self, what: str, is_usual: bool) -> None:
        how = "their order" if is_usual else "how often they agree, which flatters a poor model"
        self.doubts.append(f"{what} are matched to the classes by {how}. Swap them if that is wrong.")

    def _labels(self) -> Iterator[ModelGuess]:
        for field in list(self.free):
            model = self._same_labels(field) or self._other_labels(field) or self._labels_in_text(field)
            if model:
                self._take([field])
                yield model

    def _labelling(self, field: Field, given: Ints, is_evident: bool) -> ModelGuess:
        answered = compared(field.values).is_not_null().to_numpy() if field.labels is None else field.codes >= 0
        skill = kappa(self.target.codes[answered], given[answered])
        return ModelGuess(self._stem(field.name), {"prediction": field.name}, [field], skill, is_evident)

    def _is_backed(self, field: Field) -> bool:
        """Whether some scores decide this field, or a confidence stands beside it."""
        decisions = [*self._decisions, *((one.amounts >= 0.5) * 1 for one in self.free if _is_probability(one))]
        return any(_is_function_of(field.codes, one) for one in decisions) or bool(self.confidence_beside(field))

    def _same_labels(self, field: Field) -> ModelGuess | None:
        if field.labels is None:
            return None
        old = {new: old for old, new in self.renamed.items() if old in self.target.classes}
        places = places_by_name(self.target, [old.get(label, label) for label in field.classes])
        given = translated(field.codes, places)
        if 2 * (given >= 0).sum() <= (field.codes >= 0).sum() or _is_shifted(self.target, field):
            return None
        model = self._labelling(field, given, field.is_named_output)
        model.is_evident |= (model.skill > noise(self.target) or self.target.truth_hint > 0) and self._is_backed(field)
        if (places < 0).any() and not all(map(is_integer, field.classes)) and not self._decisions:
            model.keys["invalid"] = "wrong"
        is_copy = model.skill == 1 or field.truth_hint >= SURE
        return model if model.is_evident or (model.skill > CLEAR and not is_copy) else None

    def _other_labels(self, field: Field) -> ModelGuess | None:
        """Codes for the target's words, words for its codes, or codes with a prefix such as LABEL_0."""
        if not 1 < len(field.classes) <= len(self.target.classes) or self.target.is_named_output:
            return None
        if _is_shifted(self.target, field):
            if field.is_named_output:
                self.doubts.append(
                    f"'{field.name}' is left out: it counts the classes from {field.classes[0]}, and the target from "
                    f"{self.target.classes[0]}. Number them alike in the file to evaluate it."
                )
            return None
        is_numbered = all(re.fullmatch(r"\D+\d+", label) for label in field.classes)
        is_evident = field.is_named_output or self._is_backed(field)
        if not (is_evident or is_numbered):
            return None
        places, is_usual = places_by_behaviour(self.target, field.classes, field.codes)
        model = self._labelling(field, translated(field.codes, places), is_evident)
        if model.skill == 1 and not is_evident:  # another name for the same thing, as an id is for a question's text
            return None
        is_expected = self.target.truth_hint > 0 and len(field.classes) == len(self.target.classes)
        if (places < 0).any() or not (model.skill > max(CLEAR, noise(self.target)) or (is_evident and is_expected)):
            return None
        true = [self.renamed.get(self.target.classes[place], self.target.classes[place]) for place in places]
        if any(self.renamed.get(label, name) != name for label, name in zip(field.classes, true, strict=True)):
            return None
        self.renamed |= dict(zip(field.classes, true, strict=True))
        self._doubt_matching(f"the labels of '{field.name}'", is_usual)
        model.is_evident = True
        return model

    def _labels_in_text(self, field: Field) -> ModelGuess | None:
        classes = self.target.classes
        if field.values.dtype != pl.String or field.distinct <= len(classes) or len(classes) > _MOST_EXTRACTED:
            return None
        words = "|".join(pl.escape_regex(label) for label in sorted(classes, key=len, reverse=True))
        pattern = rf"{'(?i)' if min(map(len, classes)) > 1 else ''}\b({words})\b"
        found = compared(field.values).str.extract_all(pattern).list.last()
        if 2 * found.null_count() > len(found):
            return None
        model = self._labelling(field, places_by_name(self.target, found.fill_null("").to_list()), False)
        model.keys["extract"], model.is_evident = pattern, model.skill > noise(self.target)
        return model if model.skill > CLEAR or (field.is_named_output and model.is_evident) else None

    def confidence_beside(self, field: Field) -> Field | None:
        """The probability of a predicted label is never under 1 / classes, whichever label that is."""
        fields, least = list(self.clues.fields), 1 / max(len(self.target.classes), 2) - 1e-3
        place = fields.index(field)
        near = [one for at in (place + 1, place - 1) if 0 <= at < len(fields) and (one := fields[at]) in self.free]
        near += [one for one in self.free if field.is_named_output and self._stem(one.name) == self._stem(field.name)]
        for one in filter(_is_probability, near):
            is_named = one.is_named_output or bool(VAGUE_WORDS & set(one.words))
            is_sure = is_named or (np.nanmax(one.amounts) > 0.9 and np.nanmin(one.amounts) < least + 0.1)
            separates = len(field.classes) == 2 and abs(lead(field, one.amounts)) > 0.999
            if is_sure and np.nanmin(one.amounts) >= least and not separates:
                return one
        return None

    def _with_confidence(self, model: ModelGuess) -> ModelGuess:
        confidence = None if self._decisions else self.confidence_beside(model.fields[0])
        if confidence is None:
            return model
        self._take([confidence])
        scores = ModelGuess("", {"confidence": confidence.name}, [confidence], 0, model.skill > noise(self.target))
        scores.scores = "probabilities" if len(self.target.classes) == 2 else "none"
        return model.joined(scores)

    def _single_scores(self, beside_labels: bool) -> list[ModelGuess]:
        target = self.target
        if len(target.classes) != 2:
            return []
        measured = [one for one in self.free if one.is_measurement]
        leads = {one: lead(target, one.amounts) for one in measured}
        found = [one for one in measured if self._is_score(one, leads[one], len(measured), beside_labels)]
        if not found:
            return []
        favoured = target.classes[leads[found[0]] > 0]
        self.positive = self._class_named(found[0], favoured) or usual_positive(target.classes) or favoured
        sign = 1 if self.positive == target.classes[1] else -1
        models = []
        for field in (
            one for one in found if self._class_named(one, target.classes[leads[one] > 0]) in (None, self.positive)
        ):
            model = ModelGuess(self._stem(field.name), {"score": field.name}, [field], abs(leads[field]))
            model.is_evident, model.scores = field.is_named_output, "probabilities" if field.is_share else "margins"
            middle = 0.5 if field.is_share else 0
            decision = np.where(np.isnan(field.amounts), -1, field.amounts >= middle)
            if _is_function_of(target.codes, decision):
                self.decided_by = field.name
            if not field.is_share and np.nanmin(field.amounts) < 0 < np.nanmax(field.amounts):
                model.keys["threshold"] = 0
            else:
                model.suggested.append(Key("threshold", 0.5, "the lowest score that counts as positive"))
            if sign * leads[field] < -CLEAR:
                other = target.classes[sign < 0]
                self.doubts.append(
                    f"'{field.name}' is higher for '{other}'. If it scores that, make it the `positive`."
                )
            models.append(model)
        return models

    def _is_score(self, field: Field, lead_: float, measurements: int, beside_labels: bool) -> bool:
        if field is self.own_confidence and abs(lead_) < 0.5:
            return False
        if field.is_named_output:
            return True
        if abs(lead_) < max(CLEAR, noise(self.target)):
            return False
        # A probability averages about the share of its class, and a margin changes sign with the class.
        is_higher, amounts = self.target.codes == (lead_ > 0), field.amounts
        if field.is_share:
            return measurements <= 8 or bool(abs(np.nanmean(amounts) - is_higher.mean()) < 0.05)
        is_margin = bool(np.nanmean(amounts[~is_higher]) < 0 < np.nanmax(amounts)) and abs(lead_) > 0.5
        return (is_margin or "score" in field.words) and (measurements <= 2 or (beside_labels and is_margin))

    def _class_named(self, field: Field, favoured: str) -> str | None:
        name = f" {' '.join(field.words)} "
        spelled = {label: f" {' '.join(words_of(label))} " for label in self.target.classes}
        named = [label for label, words in spelled.items() if words in name]
        # The 0 of `score_0` may as well number a model, so the values must bear it out.
        return max((label for label in named if not is_integer(label) or label == favoured), key=len, default=None)

    def _credible(self, models: list[ModelGuess]) -> list[ModelGuess]:
        """A feature can be a yes or no, or a share, that happens to go with the target."""
        classes, outputs = self.target.classes, {field for model in models for field in model.fields}
        has_own_words = not usual_positive(classes) and not all(map(is_integer, classes))
        others = [field for field in self.clues.fields if field is not self.target and field not in outputs]
        is_most = len(outputs) > len(others)
        if not any(one.is_fractional for one in others):
            is_most = len(outputs) >= len(others) or any(one.is_fractional for one in outputs)
        if is_most or any(model.is_evident for model in models):
            return models
        return [model for model in models if has_own_words and "prediction" in model.keys]


def _highest(family: Family) -> Ints:
    return np.where(np.isnan(family.matrix).any(1), -1, np.nan_to_num(family.matrix).argmax(1))


def _decides(model: ModelGuess, labels: Field) -> bool:
    if labels.labels is None:
        return False
    if len(model.fields) == 1:
        return len(labels.classes) == 2 and abs(lead(labels, model.fields[0].amounts)) > 0.999
    return _is_function_of(labels.codes, _highest(Family("", "", {one.name: one for one in model.fields})))


def _is_probability(field: Field) -> bool:
    return field.is_share and field.is_fractional


def _is_shifted(target: Field, field: Field) -> bool:
    """As when the target is 1 and 2, and a model gives 0 and 1."""
    if not all(map(is_integer, [*target.classes, *field.classes])) or len(field.classes) < 2:
        return False
    return [int(label) + 1 for label in field.classes] == [int(label) for label in target.classes]


def _is_function_of(labels: Ints, decision: Ints) -> bool:
    """Whether each decision goes with a label of its own, but for rounding, in enough rows to tell."""
    known = (labels >= 0) & (decision >= 0)
    pairs, rows = np.unique(np.column_stack([decision[known], labels[known]]), axis=0, return_counts=True)
    commonest = {
        int(decided): (int(label), int(count))
        for (decided, label), count in zip(pairs[rows.argsort()], np.sort(rows), strict=True)
    }
    is_one_to_one = len({label for label, _ in commonest.values()}) == len(commonest) > 1
    total = int(known.sum())
    return is_one_to_one and total >= 20 and sum(count for _, count in commonest.values()) >= 0.995 * total

"""Tries each likely column as the true classes."""

from collections.abc import Iterator

from evalreport.common.phrases import counted
from evalreport.data.spelling import usual_positive
from evalreport.guessing.fields import Field
from evalreport.guessing.guess import Clues, Guess, Key, scaled, without_truth
from evalreport.guessing.names import SURE
from evalreport.kinds.classification.guess.outputs import OutputSearch

_ESTIMATORS = {
    "baseline": {"estimator": "sklearn.dummy.DummyClassifier"},
    "logistic": scaled("sklearn.linear_model.LogisticRegression", max_iter=1000),
    "forest": {"estimator": "sklearn.ensemble.RandomForestClassifier"},
}


def guesses(clues: Clues) -> Iterator[Guess]:
    for target in clues.candidates([field for field in clues.fields if field.labels is not None]):
        search = OutputSearch(clues, target)
        is_stated = bool(clues.target) or target.truth_hint >= SURE
        confidence = None if is_stated else search.own_confidence
        if search.decided_by and not is_stated:
            yield without_truth([target], f"'{target.name}' follows exactly from the scores '{search.decided_by}'")
        elif confidence and not any("prediction" in model.keys for model in search.models):
            yield without_truth([target], f"'{confidence.name}' behaves like the confidence in '{target.name}'")
        elif search.models:
            yield _with_models(clues, search)
        elif not target.is_named_output or clues.target:
            yield _with_estimators(clues, target)
    for family in clues.families if clues.labelled and not clues.target else ():
        if all(field.numbers is not None for field in family.fields) and family.sums_to_one:
            is_all = all(field in family.fields for field in clues.fields if field.is_measurement)
            if is_all and family.is_named_output:
                yield without_truth([], f"no column goes with the probabilities '{family.pattern()}'", strength=0.2)


def _guess(target: Field, strength: float) -> Guess:
    summary = counted(len(target.classes), "class", "classes")
    return Guess(strength + target.truth_hint, target.name, [target], summary, tuple(target.classes))


def _with_models(clues: Clues, search: OutputSearch) -> Guess:
    target, renamed = search.target, search.renamed
    guess = _guess(target, clues.strength([target], search.models))
    guess.models, guess.doubts = search.models, search.doubts
    if search.decided_by:
        guess.doubts.append(f"'{target.name}' follows exactly from '{search.decided_by}'. Check that it is the truth.")
    # Either of two columns that agree could be the prediction. The confidence is written after its label.
    if search.own_confidence and clues.fields.index(search.own_confidence) == clues.fields.index(target) + 1:
        guess.strength -= 0.5
    if renamed:
        guess.keys.append(Key("labels", renamed, "two spellings of the same classes"))
    if search.order:
        guess.keys.append(Key("classes", search.order, "in the order of the lists of scores"))
    usual = usual_positive(target.classes)
    positive = search.positive or usual
    if positive and (positive != usual or positive in renamed):  # under a new name, no class is positive by default
        guess.keys.append(Key("positive", renamed.get(positive, positive), "the class to detect"))
    elif not positive and any("confidence" in model.keys for model in search.models) and len(target.classes) == 2:
        guess.keys.append(Key("positive", _rarer_class(target), "the class to detect; this is the rarer one"))
    elif not positive and len(target.classes) == 2:
        guess.suggested.append(Key("positive", target.classes[0], "the class to detect; until then both are averaged"))
    return guess


def _with_estimators(clues: Clues, target: Field) -> Guess:
    """Without predictions only the name and the place speak for a target."""
    is_few = target.distinct <= (10 if target.numbers is not None else 100) and target.distinct < len(target.values)
    place = 0.12 if target is clues.fields[-1] else 0.09 if target is clues.fields[0] else 0
    strength = max(place, 0.07 if usual_positive(target.classes) else 0) if is_few else -0.02
    guess = _guess(target, strength)
    guess.estimators = _ESTIMATORS
    if len(target.classes) == 2 and not usual_positive(target.classes):
        guess.keys.append(Key("positive", _rarer_class(target), "the class to detect; this is the rarer one"))
    return guess


def _rarer_class(target: Field) -> str:
    return min(target.classes, key=lambda label: (target.codes == target.classes.index(label)).sum())

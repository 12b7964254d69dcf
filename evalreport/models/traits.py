"""What an estimator is and what it accepts, from its scikit-learn tags or else from its methods."""

from collections.abc import Sequence
from typing import Any, Literal

Role = Literal["classifier", "regressor", "clusterer", "predictor", "tagger"]
"""A predictor does not say whether it gives classes or amounts, so the dataset decides.
A tagger is a classifier on rows that may each have several labels."""
_WRAPPERS = (
    "SearchCV",
    "CalibratedClassifierCV",
    "ThresholdClassifier",
    "ThresholdClassifierCV",
    "FrozenEstimator",
    "OneVsRestClassifier",
    "TransformedTargetRegressor",
)


def _tags(estimator: Any) -> Any:
    try:
        return estimator.__sklearn_tags__()
    except AttributeError:
        return None


def role_of(estimator: Any) -> Role | None:
    role = getattr(_tags(estimator), "estimator_type", None) or getattr(estimator, "_estimator_type", None)
    if role == "outlier_detector":
        return None
    if role == "regressor":
        return "regressor"
    if role == "clusterer" or (role != "classifier" and hasattr(estimator, "fit_predict")):
        return "clusterer"
    if not hasattr(estimator, "predict"):
        return None
    return "classifier" if role == "classifier" else "predictor"


def steps_of(estimator: Any) -> list[Any]:
    if not hasattr(estimator, "steps"):
        return [estimator]
    return [step for _, step in estimator.steps if step not in (None, "passthrough")]


def accepts_missing(steps: Sequence[Any], role: Role) -> bool:
    """Whether rows that lack a number can go through. Distances between clusters need them filled in."""
    for step in steps:
        tags = _tags(step)
        if "Imputer" in type(step).__name__ or hasattr(step, "transformers"):
            return True
        is_sklearn = type(step).__module__.startswith(("sklearn.", "evalreport."))  # others only inherit their tags
        if tags and is_sklearn and not (tags.input_tags.allow_nan or tags.no_validation):
            return False
    return role != "clusterer"


def takes_documents(step: Any) -> bool:
    """Whether it wants a list of strings and not a table, as TfidfVectorizer does."""
    tags = _tags(step)
    return bool(tags and tags.input_tags.string and not tags.input_tags.two_d_array)


def inner_estimators(estimator: Any) -> list[Any]:
    """Those that a search, a calibrator or an ensemble hands its rows to unchanged. Fitted ones, if it is fitted."""
    for holder in ("best_estimator_", "regressor_", "_preprocessor"):  # the last is HistGradientBoosting's encoder
        if (inner := getattr(estimator, holder, None)) is not None:
            return [inner]
    if hasattr(estimator, "calibrated_classifiers_"):
        return [each.estimator for each in estimator.calibrated_classifiers_]
    if hasattr(estimator, "named_estimators_") or hasattr(estimator, "transformer_list"):
        members = getattr(estimator, "named_estimators_", None) or dict(estimator.transformer_list)
        return [each for each in members.values() if not isinstance(each, str)]
    if type(estimator).__name__.endswith(_WRAPPERS) and hasattr(estimator, "estimator"):
        if type(estimator).__name__ == "FrozenEstimator":  # it passes its estimator's attributes off as its own
            return [estimator.estimator]
        inner = getattr(estimator, "estimators_", [getattr(estimator, "estimator_", estimator.estimator)])
        return [each for each in inner if each is not None]
    return []


def innermost_steps(estimator: Any) -> list[Any]:
    """The steps that its rows go through, with pipelines opened and wrappers of one model taken off."""
    if hasattr(estimator, "steps"):
        return [inner for step in steps_of(estimator) for inner in innermost_steps(step)]
    wrapped = inner_estimators(estimator) if type(estimator).__name__.endswith(_WRAPPERS) else []
    return innermost_steps(wrapped[0]) if wrapped else [estimator]


def library_of(estimator: Any) -> str | None:
    """The library of boosted trees that an estimator or its class comes from."""
    bases = (estimator if isinstance(estimator, type) else type(estimator)).__mro__
    packages = (base.__module__.partition(".")[0] for base in bases)
    return next((package for package in packages if package in ("xgboost", "lightgbm", "catboost")), None)

"""What an estimator is and what it accepts, from its scikit-learn tags or else from its methods."""

from collections.abc import Sequence
from typing import Any

from evalreport.task import Kind


def _tags(estimator: Any) -> Any:
    try:
        return estimator.__sklearn_tags__()
    except AttributeError:
        return None


def kind_of(estimator: Any) -> Kind | None:
    role = getattr(_tags(estimator), "estimator_type", None) or getattr(estimator, "_estimator_type", None)
    if role in ("regressor", "outlier_detector"):
        return None
    if role != "classifier" and hasattr(estimator, "fit_predict"):
        return "clustering"
    if role == "clusterer":
        return "clustering"
    return "classification" if hasattr(estimator, "predict") else None


def steps_of(estimator: Any) -> list[Any]:
    if not hasattr(estimator, "steps"):
        return [estimator]
    return [step for _, step in estimator.steps if step not in (None, "passthrough")]


def accepts_missing(steps: Sequence[Any], kind: Kind) -> bool:
    """Whether rows that lack a number can go through. Distances between clusters need them filled in."""
    for step in steps:
        tags = _tags(step)
        if "Imputer" in type(step).__name__ or hasattr(step, "transformers"):
            return True
        if tags and not (tags.input_tags.allow_nan or tags.no_validation) and _is_sklearn(step):
            return False
    return kind == "classification"


def _is_sklearn(step: Any) -> bool:
    """Others inherit tags that they never set, so they are left to try."""
    return type(step).__module__.startswith(("sklearn.", "evalreport."))

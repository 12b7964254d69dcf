"""What an estimator is and what it accepts, from its scikit-learn tags or else from its methods."""

from collections.abc import Sequence
from typing import Any, Literal

Role = Literal["classifier", "regressor", "clusterer", "predictor"]
"""A predictor does not say whether it gives classes or amounts, so the dataset decides."""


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
    if role != "classifier" and hasattr(estimator, "fit_predict"):
        return "clusterer"
    if role == "clusterer":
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
        if tags and not (tags.input_tags.allow_nan or tags.no_validation) and _is_sklearn(step):
            return False
    return role != "clusterer"


def takes_documents(step: Any) -> bool:
    """Whether it wants a list of strings and not a table, as TfidfVectorizer does."""
    tags = _tags(step)
    return bool(tags and tags.input_tags.string and not tags.input_tags.two_d_array)


def encoded_columns(fitted: Any, columns: Sequence[Any]) -> dict[str, bool]:
    """For each column that a fitted encoder takes, whether its categories are numbers. '1' is not 1 to it."""
    for step in steps_of(fitted):
        if hasattr(step, "transformers_"):
            parts = [encoded_columns(part, names) for _, part, names in step.transformers_ if isinstance(names, list)]
            return {name: numeric for part in parts for name, numeric in part.items()}
        if len(getattr(step, "categories_", ())) == len(columns):
            pairs = zip(columns, getattr(step, "categories_", ()), strict=True)
            return {name: not any(isinstance(each, str) for each in known) for name, known in pairs}
    return {}


def _is_sklearn(step: Any) -> bool:
    """Others inherit tags that they never set, so they are left to try."""
    return type(step).__module__.startswith(("sklearn.", "evalreport."))

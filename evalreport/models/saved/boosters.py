"""XGBoost, LightGBM and CatBoost: their own file formats, and the categories that they remember."""

import json
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.models.traits import library_of

# How each library's files begin. Their endings are a matter of taste.
_BEGINNINGS = {
    "xgboost": re.compile(rb'\{(\s*"|L\0{7}\x07)learner'),
    "lightgbm": re.compile(rb"tree\r?\nversion="),
    "catboost": re.compile(rb'CBM1|\{\s*"(ctr_data|features_info)"'),
}
_XGBOOST_INTEGERS = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=9))


def library_that_wrote(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(64)
    return next((library for library, beginning in _BEGINNINGS.items() if beginning.match(start)), None)


def read(path: Path, library: str) -> Any:
    if library == "xgboost":
        import xgboost

        return xgboost.Booster(model_file=bytearray(path.read_bytes()))
    if library == "lightgbm":
        import lightgbm

        # It finds its trees by their offsets, and ends the process if Windows line ends have moved them.
        return lightgbm.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", path.read_text(encoding="utf-8"), count=1))
    import catboost

    with path.open("rb") as file:
        return catboost.CatBoost().load_model(str(path), "cbm" if file.read(4) == b"CBM1" else "json")


def as_estimator(model: Any) -> Any:
    """A library's bare booster with scikit-learn's methods. Anything else is returned as it is."""
    match library_of(model), type(model).__name__:
        case "xgboost", "Booster":
            import xgboost

            objective = json.loads(model.save_config())["learner"]["objective"]["name"]
            wrapper = xgboost.XGBClassifier() if objective.startswith(("binary", "multi")) else xgboost.XGBRegressor()
            wrapper.load_model(model.save_raw())
            return wrapper
        case "lightgbm", "Booster":
            classifies = model.dump_model(1).get("objective", "").startswith(("binary", "multiclass", "cross_entropy"))
            return (LightGbmClassifier if classifies else LightGbmRegressor)(model)
        case "catboost", "CatBoost":
            import catboost

            # Without its loss, a Poisson or Tweedie regressor would predict logarithms.
            loss = model.get_all_params().get("loss_function")
            wrapper = (catboost.CatBoostClassifier if len(model.classes_) else catboost.CatBoostRegressor)(
                loss_function=loss
            )
            return wrapper.load_model(blob=model._serialize_model())
    return model


class LightGbmRegressor:
    """LightGBM's own scikit-learn classes cannot load a file."""

    _estimator_type = "regressor"

    def __init__(self, booster: Any) -> None:
        self.booster_ = booster
        self.feature_names_in_, self.n_features_in_ = booster.feature_name(), booster.num_feature()

    def predict(self, rows: Any) -> Floats | Ints:
        return np.asarray(self.booster_.predict(rows))


class LightGbmClassifier(LightGbmRegressor):
    _estimator_type = "classifier"

    @property
    def classes_(self) -> Ints:
        return np.arange(max(self.booster_.num_model_per_iteration(), 2))

    def predict(self, rows: Any) -> Ints:
        return np.asarray(self.predict_proba(rows).argmax(axis=1))

    def predict_proba(self, rows: Any) -> Floats:
        scores = np.asarray(self.booster_.predict(rows))
        return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores


def categories(estimator: Any) -> dict[int, Sequence[Any] | None]:
    """By column, the categories that a booster was trained on, or None where it only takes text."""
    library = "lightgbm" if isinstance(estimator, LightGbmRegressor) else library_of(estimator)
    if library == "catboost":
        return dict.fromkeys([*estimator.get_cat_feature_indices(), *estimator.get_text_feature_indices()])
    if library == "lightgbm":
        return _lightgbm_categories(estimator.booster_)
    return _xgboost_categories(estimator.get_booster()) if library == "xgboost" else {}


def _lightgbm_categories(booster: Any) -> dict[int, Sequence[Any] | None]:
    """It lists the categories of each categorical column in turn, but not which columns those were."""
    if not (lists := booster.pandas_categorical):
        return {}
    text = booster.model_to_string(num_iteration=1)
    declared = re.search(r"\[categorical_feature: (.*)\]", text)
    columns = sorted(map(int, re.findall(r"\d+", declared[1] if declared else "")))
    if len(columns) != len(lists):  # ordered categories count as numbers from 0 up, or as `none` when unused
        ranges = text.partition("feature_infos=")[2].partition("\n")[0].split()
        coded = {f"[0:{len(known) - 1}]" for known in lists}
        columns = [column for column, span in enumerate(ranges) if column in columns or span in coded]
    return dict(zip(columns, lists, strict=True)) if len(columns) == len(lists) else {}


def _xgboost_categories(booster: Any) -> dict[int, Sequence[Any] | None]:
    columns = [column for column, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    if not columns:
        return {}
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    stored = trees.get("gbtree", trees)["model"].get("cats", {}).get("enc")
    if not stored and booster.feature_names:
        raise ValueError(
            "it has categorical features but does not hold their categories, as XGBoost does from version 3.1, so "
            "they could be mixed up. Call it from a `function`, or train it with a newer XGBoost"
        )
    return {column: _xgboost_values(stored[column]) for column in columns} if stored else {}


def _xgboost_values(stored: dict[str, Any]) -> Sequence[Any] | None:
    if "offsets" not in stored:
        return np.array(stored["values"], _XGBOOST_INTEGERS[stored["type"]])  # type: ignore[return-value]
    text = np.array(stored["values"]).astype(np.uint8).tobytes()
    # XGBoost cuts other text short as it stores it, so only XGBoost itself can match that.
    return [text[start:end].decode() for start, end in pairwise(stored["offsets"])] if text.isascii() else None

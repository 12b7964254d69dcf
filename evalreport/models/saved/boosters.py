"""XGBoost, LightGBM and CatBoost: their own file formats, and the categories that they remember."""

import json
import re
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.models.saved.categories import Categories, Cells, Counts, Text, as_number, variants
from evalreport.models.traits import library_of

# How each library's files begin. Their endings are a matter of taste.
_BEGINNINGS = {
    "xgboost": re.compile(rb'\{(\s*"|L\0{7}\x07)learner'),
    "lightgbm": re.compile(rb"tree\r?\nversion="),
    "catboost": re.compile(rb'CBM1|\{\s*"(ctr_data|features_info)"'),
}
_CATBOOST_FACTOR = 0x4906BA494954CB65  # from a category's hash to its key in the tables of target statistics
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

        if "\nend of trees" not in (text := path.read_text(encoding="utf-8")):  # it would load those that are there
            raise ValueError("the file ends before its last tree")
        # It finds its trees by their offsets, and ends the process if Windows line ends have moved them.
        return lightgbm.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text, count=1))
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
            if not model.attr("scikit_learn"):  # After early stopping, only the wrappers leave out the later trees.
                wrapper.get_booster().set_attr(best_iteration=None)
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


def categories(estimator: Any, cells: Cells) -> dict[int, Categories]:
    """By column, the categories that a booster was trained on."""
    library = "lightgbm" if isinstance(estimator, LightGbmRegressor) else library_of(estimator)
    if library == "catboost":
        return _catboost_categories(estimator, cells)
    if library == "lightgbm":
        listed = _lightgbm_categories(estimator.booster_, cells)
    else:
        listed = _xgboost_categories(estimator.get_booster()) if library == "xgboost" else {}
    return {column: Categories(known, as_dtype=True) for column, known in listed.items()}


def _catboost_categories(model: Any, cells: Cells) -> dict[int, Categories]:
    """It keeps only hashes, so it is asked which spellings of the dataset's cells it has a hash for."""
    columns = model.get_cat_feature_indices()
    found = dict.fromkeys([*columns, *model.get_text_feature_indices()], Categories())
    spellings = {column: {one for cell in {None, *cells(column)} for one in variants(cell)} for column in columns}
    if not columns or model.get_text_feature_indices() or model.get_embedding_feature_indices():
        # Such a model has no JSON form. It still tells the categories that its trees split on from any other.
        place = model._object._calc_cat_feature_perfect_hash
        for at, column in enumerate(columns):
            known = [one for one in spellings[column] if place(one, at) != place("no such category", at)]
            found[column] = Categories(known, unlisted=np.inf)
        return found
    stored = _catboost_json(model, columns, list(set().union(*spellings.values())))
    hashes = {one["value"]: np.uint32(one["hash"]).view(np.int32).item() for one in stored["cat_features_hash"]}
    counted: dict[int, set[str]] = {}
    for described, table in stored["ctr_data"].items():
        if len(parts := json.loads(described)["identifier"]) == 1:
            counted[parts[0]["cat_feature_index"]] = set(table["hash_map"][:: table["hash_stride"]])
    for at, feature in enumerate(stored["categorical_features"]):
        column, split_on = feature["flat_feature_index"], feature.get("values", ())
        if at in counted:
            known = [one for one in spellings[column] if str(hashes[one] * _CATBOOST_FACTOR**2 % 2**64) in counted[at]]
            found[column] = Categories(known)
        else:  # Of a feature with few categories, it keeps those that a tree splits on.
            others = model.get_all_params().get("one_hot_max_size", 2) - len(split_on) if split_on else np.inf
            found[column] = Categories([one for one in spellings[column] if hashes[one] in split_on], unlisted=others)
    return found


def _catboost_json(model: Any, columns: Sequence[int], texts: list[str]) -> Any:
    """Its features and their tables, with the hashes of these texts."""
    import catboost

    rows = np.zeros((-(-len(texts) // len(columns)), len(model.feature_names_)), object)
    rows[:, columns] = np.resize(np.array(texts, object), (len(rows), len(columns)))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), "json", pool=catboost.Pool(rows, cat_features=columns))
        stored = json.loads(path.read_bytes())
    return {**stored["features_info"], "ctr_data": stored.get("ctr_data", {})}


def _lightgbm_categories(booster: Any, cells: Cells) -> dict[int, Sequence[Any] | None]:
    """It lists the categories of each categorical column in turn, but not which columns the ordered ones were."""
    if not (lists := booster.pandas_categorical):
        return {}
    text = booster.model_to_string(num_iteration=1)
    listed = re.search(r"\[categorical_feature: (.*)\]", text)
    declared = set(map(int, re.findall(r"\d+", listed[1] if listed else "")))
    spans = text.partition("feature_infos=")[2].partition("\n")[0].split()
    # For each number of lists that are placed so far, the best sum of fits and its columns.
    best: dict[int, tuple[float, tuple[int, ...]]] = {0: (0, ())}
    for column, span in enumerate(spans):
        for placed, (total, columns) in list(best.items()):
            if placed < len(lists):
                fit = _lightgbm_fit(lists[placed], span, column in declared, partial(cells, column))
                if placed + 1 not in best or total + fit > best[placed + 1][0]:
                    best[placed + 1] = (total + fit, (*columns, column))
    return dict(zip(best[len(lists)][1], lists, strict=True))


def _lightgbm_fit(known: Sequence[Any], span: str, is_declared: bool, cells: Callable[[], Counts]) -> float:
    """How much better a column's cells go with these categories than with plain numbers.

    `span` is the range that training saw: of the codes for an ordered category, and `none` for an unused column.
    """
    low, high = map(float, span[1:-1].split(":")) if span.startswith("[") else (-np.inf, np.inf)
    if span.startswith("[") and not (low >= 0 and high < len(known) and low.is_integer() and high.is_integer()):
        return -np.inf
    counts, categories = cells(), Categories(known)
    unseen = categories.unseen(counts, Text(None, {}).spelt_as(categories, counts)).total()
    numbers = {cell: number for cell in filter(None, counts) if not isinstance(number := as_number(cell), str)}
    plain = sum(counts[cell] for cell, number in numbers.items() if low <= number <= high)
    present = max(counts.total() - counts[None], 1)
    return (present - unseen - plain * (not is_declared)) / present + is_declared + (not numbers and any(counts))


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

"""Opens model files. Whatever can run code as it loads needs `trust: true`."""

import importlib.util
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from evalreport.config.schema import Config
from evalreport.errors import RefusedError, describe, did_you_mean
from evalreport.models.fitting.jobs import dense, in_words, names_after
from evalreport.models.outputs import Output, amounts, as_labels, classify
from evalreport.models.saved.onnx import OnnxModel
from evalreport.models.traits import Role, accepts_missing, encoded_columns, role_of, steps_of, takes_documents
from evalreport.wording import listed

_EXTRAS = {".onnx": ("onnxruntime", "onnx"), ".skops": ("skops", "skops")}


class Loaded(Protocol):
    @property
    def role(self) -> Role: ...
    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of its features, if it knows them."""

    @property
    def width(self) -> int | None: ...
    @property
    def accepts_missing(self) -> bool: ...
    @property
    def warnings(self) -> tuple[str, ...]: ...
    def wants_number(self, feature: str) -> bool | None:
        """None if the model does not say."""

    def predict(self, frame: pl.DataFrame) -> Output: ...
    def as_regressor(self) -> "Loaded":
        """The same model, with what it predicts read as amounts."""


@dataclass(frozen=True)
class FittedEstimator:
    """A fitted scikit-learn-style object."""

    fitted: Any
    role: Role
    warnings: tuple[str, ...]

    @property
    def inputs(self) -> tuple[str, ...]:
        names = tuple(map(str, getattr(self.fitted, "feature_names_in_", ())))
        made_up = all(name == f"Column_{place}" for place, name in enumerate(names))  # by LightGBM
        return () if made_up else names

    @property
    def width(self) -> int | None:
        return getattr(self.fitted, "n_features_in_", None)

    @property
    def accepts_missing(self) -> bool:
        return accepts_missing(steps_of(self.fitted), self.role)

    @cached_property
    def _encoded(self) -> dict[str, bool]:
        return encoded_columns(self.fitted, self.inputs)

    def wants_number(self, feature: str) -> bool | None:
        return self._encoded.get(feature)

    def as_regressor(self) -> "FittedEstimator":
        return replace(self, role="regressor")

    def _rows(self, frame: pl.DataFrame) -> Any:
        steps = steps_of(self.fitted)
        if not self.inputs:
            return frame.to_series().fill_null("").to_numpy() if takes_documents(steps[0]) else frame.to_numpy()
        if importlib.util.find_spec("pandas") is None:
            return frame
        import pandas as pd  # many pipelines work with nothing else, and whoever made one has it

        rows = pd.DataFrame({series.name: series.to_numpy() for series in frame}).fillna(float("nan"))
        text = [series.name for series in frame if series.dtype == pl.String and len(steps) == 1]
        return rows.astype(dict.fromkeys(text, "category"))  # the only way a bare estimator takes text

    def predict(self, frame: pl.DataFrame) -> Output:
        rows = self._rows(frame)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            if self.role == "regressor":
                return amounts(self.fitted.predict(rows), len(frame))
            if self.role != "clusterer":
                return classify(self.fitted, rows)
            output = Output(as_labels(self.fitted.predict(rows)))
            if len(steps_of(self.fitted)) == 1:
                return output
            space = dense(self.fitted[:-1].transform(rows))
        return replace(output, space=space, space_names=names_after(self.fitted[:-1], self.inputs, space.shape[1]))


def check_file(config: Config, name: str) -> Path:
    """Refuse what shows without loading the file."""
    spec, where = config.models[name], config.where("models", name, "load")
    path = config.resolve(str(spec.load))
    if not path.is_file():
        others = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
        raise RefusedError(f"{where}: there is no file '{spec.load}'.{did_you_mean(path.name, others)}")
    if path.suffix.lower() in _EXTRAS:
        module, extra = _EXTRAS[path.suffix.lower()]
        if importlib.util.find_spec(module) is None:
            raise RefusedError(f"{where}: '{spec.load}' needs {module}. Install evalreport[{extra}].")
    elif not spec.trust:
        raise RefusedError(
            f"{where}: '{spec.load}' would be read as a joblib or pickle file, which can run any code as it "
            "loads. If you know who made it, add `trust: true`; otherwise ask for a .onnx or .skops file."
        )
    return path


def load(config: Config, name: str) -> Loaded:
    spec, where = config.models[name], config.where("models", name, "load")
    path = check_file(config, name)
    try:
        if path.suffix.lower() == ".onnx":
            return OnnxModel.read(path)
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            fitted = _read_skops(path, spec.trust, where) if path.suffix.lower() == ".skops" else _read_joblib(path)
    except RefusedError:
        raise
    except Exception as error:
        raise RefusedError(
            f"{where}: '{spec.load}' cannot be loaded ({describe(error)}). Save the model again."
        ) from None
    if not hasattr(fitted, "predict") or (role := role_of(steps_of(fitted)[-1])) is None:
        raise RefusedError(
            f"{where}: '{spec.load}' holds a {type(fitted).__name__}, not a classifier, regressor or clusterer "
            "that has `predict`."
        )
    return FittedEstimator(fitted, role, in_words(caught))


def _read_joblib(path: Path) -> Any:
    import joblib

    return joblib.load(path)


def _read_skops(path: Path, trust: bool, where: str) -> Any:
    from skops import io

    untrusted = io.get_untrusted_types(file=path)
    if untrusted and not trust:
        raise RefusedError(
            f"{where}: '{path.name}' holds types that skops does not trust: {listed(untrusted)}. "
            "If you know who made it, add `trust: true`."
        )
    return io.load(path, trusted=untrusted)

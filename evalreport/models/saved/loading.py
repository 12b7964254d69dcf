"""Opens model files. Whatever can run code as it loads needs `trust: true`."""

import importlib.util
import warnings
from pathlib import Path
from typing import Any

import joblib

from evalreport.common.errors import RefusedError, describe, did_you_mean
from evalreport.common.phrases import listed
from evalreport.config.schema import Config
from evalreport.models.fitting.jobs import in_words
from evalreport.models.saved import boosters
from evalreport.models.saved.estimator import FittedEstimator
from evalreport.models.saved.onnx import OnnxModel
from evalreport.models.traits import role_of, steps_of

_PACKAGES = {"onnx": ("onnxruntime", "onnx"), "skops": ("skops",)}


def check_file(config: Config, name: str) -> tuple[Path, str]:
    """The file and its format. Refuses what shows without loading it."""
    spec, where = config.models[name], config.where("models", name, "load")
    path = config.resolve(str(spec.load))
    if not path.is_file():
        others = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
        raise RefusedError(f"{where}: there is no file '{spec.load}'.{did_you_mean(path.name, others)}")
    ending = path.suffix.lower()[1:]
    form = ending if ending in _PACKAGES else boosters.library_that_wrote(path) or "pickle"
    if form == "pickle" and not spec.trust:
        raise RefusedError(
            f"{where}: '{spec.load}' would be read as a joblib or pickle file, which can run any code as it "
            "loads. If you know who made it, add `trust: true`; otherwise ask for a .onnx or .skops file."
        )
    for module in _PACKAGES.get(form, [form]):
        if importlib.util.find_spec(module) is None:
            package = f"evalreport[{form}]" if form in _PACKAGES else form
            raise RefusedError(f"{where}: '{spec.load}' needs {module}. Install {package}.")
    if spec.output and form != "onnx":
        raise RefusedError(f"{config.where('models', name, 'output')}: only an ONNX graph has outputs. Remove it.")
    return path, form


def load(config: Config, name: str) -> FittedEstimator | OnnxModel:
    spec, where = config.models[name], config.where("models", name, "load")
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            held = config.objects[name] if name in config.objects else _read(config, name)
            if isinstance(held, OnnxModel):
                return held
            fitted = boosters.as_estimator(held)
        if not hasattr(fitted, "predict") or (role := role_of(steps_of(fitted)[-1])) is None:
            raise RefusedError(
                f"{where}: '{spec.load}' holds a {type(fitted).__name__}, not a classifier, regressor or clusterer "
                "that has `predict`."
            )
        return FittedEstimator(fitted, role, spec.input, in_words(caught))
    except RefusedError:
        raise
    except Exception as error:
        reason = describe(error).partition(" Stack trace:")[0]
        raise RefusedError(f"{where}: '{spec.load}' cannot be loaded ({reason}). Save the model again.") from None


def _read(config: Config, name: str) -> Any:
    spec, where = config.models[name], config.where("models", name, "load")
    path, form = check_file(config, name)
    if form == "onnx":
        return OnnxModel(path, where, spec.output)
    if form != "skops":
        return joblib.load(path) if form == "pickle" else boosters.read(path, form)
    from skops import io

    untrusted = io.get_untrusted_types(file=path)
    if untrusted and not spec.trust:
        raise RefusedError(
            f"{where}: '{path.name}' holds types that skops does not trust: {listed(untrusted)}. "
            "If you know who made it, add `trust: true`."
        )
    return io.load(path, trusted=untrusted)

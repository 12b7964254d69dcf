"""Runs an ONNX model with ONNX Runtime."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from evalreport.arrays import Floats
from evalreport.data.chunks.chunk import Labels
from evalreport.data.chunks.factors import Factor
from evalreport.models.outputs import Output, Scale, amounts, as_labels, label_list, scored
from evalreport.models.traits import Role

_TYPES = {
    "float": pl.Float32,
    "double": pl.Float64,
    "int64": pl.Int64,
    "int32": pl.Int32,
    "bool": pl.Boolean,
    "string": pl.String,
}


@lru_cache(maxsize=8)
def _session(model: bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # failures arrive as exceptions
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _type(tensor: Any) -> Any:
    return _TYPES[re.sub(r"tensor\((.*)\)", r"\1", tensor.type)]


@dataclass(frozen=True)
class OnnxModel:
    """Takes one matrix of unnamed features, or one input for each column. A session cannot be pickled."""

    model: bytes
    gives_amounts: bool = False
    warnings = ()

    @staticmethod
    def read(path: Path) -> "OnnxModel":
        loaded = OnnxModel(path.read_bytes())
        if loaded.role == "regressor" and _session(loaded.model).get_outputs()[0].shape[1:] not in ([], [1], [None]):
            raise ValueError("it is not a classifier, a clusterer or a regressor with one output")
        return loaded

    @property
    def role(self) -> Role:
        names = [output.name for output in _session(self.model).get_outputs()]
        if self.gives_amounts or names == ["variable"]:  # skl2onnx's name for a regressor's or transformer's output
            return "regressor"
        if self._producer == "skl2onnx" and names == ["label", "scores"]:  # k-means
            return "clusterer"
        return "predictor" if len(names) == 1 else "classifier"

    def as_regressor(self) -> "OnnxModel":
        return replace(self, gives_amounts=True)

    @property
    def accepts_missing(self) -> bool:
        """Most graphs turn NaN into a wrong answer. Imputers and onnxmltools' boosted trees handle it."""
        return b"Imputer" in self.model or self._producer == "OnnxMLTools"

    @property
    def _producer(self) -> str:
        return str(_session(self.model).get_modelmeta().producer_name)

    @property
    def inputs(self) -> tuple[str, ...]:
        tensors = _session(self.model).get_inputs()
        return () if len(tensors) == 1 else tuple(tensor.name for tensor in tensors)

    @property
    def width(self) -> int | None:
        shape = _session(self.model).get_inputs()[0].shape
        return shape[1] if len(shape) == 2 and isinstance(shape[1], int) else None

    def wants_number(self, feature: str) -> bool | None:
        tensors = _session(self.model).get_inputs()
        tensor = next((each for each in tensors if each.name == feature), tensors[0])
        return _type(tensor) not in (pl.String, pl.Boolean)

    def predict(self, frame: pl.DataFrame) -> Output:
        session = _session(self.model)
        tensors = session.get_inputs()
        feed = {
            tensor.name: _tensor(frame if len(tensors) == 1 else frame[:, [place]], tensor)
            for place, tensor in enumerate(tensors)
        }
        if self.role == "regressor":
            return amounts(session.run(None, feed)[0], len(frame))
        labels: Labels | None = None
        classes: tuple[str, ...] = ()
        scores: Floats | None = None
        for tensor, value in zip(session.get_outputs(), session.run(None, feed), strict=True):
            if tensor.name == "class_labels":
                classes = label_list(value)
            elif isinstance(value, list):  # a map from class to score for each row
                classes, scores = label_list(list(value[0])), np.array([list(row.values()) for row in value])
            elif value.dtype.kind == "f":
                scores = value.astype(np.float64).reshape(len(frame), -1)
            elif labels is None:
                labels = as_labels(value)
        if labels is not None and (scores is None or self.role == "clusterer"):
            return Output(labels)
        assert scores is not None
        return replace(_with_scores(labels, classes, scores), from_one_score=labels is None and scores.shape[1] == 1)


def _tensor(frame: pl.DataFrame, tensor: Any) -> Any:
    cast = frame.cast(_type(tensor))
    if _type(tensor).is_integer() and not cast.cast(pl.Float64).equals(frame.cast(pl.Float64)):
        raise ValueError(f"its input '{tensor.name}' takes whole numbers, and the data has fractions")
    values = (cast.fill_null("") if _type(tensor) == pl.String else cast).to_numpy(order="c")
    return values.reshape(-1, *tensor.shape[1:]) if len(tensor.shape) != 2 else values


def _with_scores(labels: Labels | None, classes: tuple[str, ...], scores: Floats) -> Output:
    within = bool(scores.min() >= -1e-6 and scores.max() <= 1 + 1e-6)
    if scores.shape[1] == 1:  # the score of the second of two classes
        scores = np.hstack([(1 if within else 0) - scores, scores])
    scale: Scale = "probabilities" if within and np.allclose(scores.sum(axis=1), 1, atol=0.01) else "margins"
    if labels is None:  # a network's outputs are numbered from 0
        classes = classes or tuple(map(str, range(scores.shape[1])))
        labels = Factor(classes, scores.argmax(axis=1))
    if scale == "margins" and len(classes) == 2:
        # skl2onnx keeps libsvm's sign for a binary SVC, so its scores contradict its labels.
        agreement = np.mean(labels.among(frozenset(classes[1:])) == (scores[:, 1] > scores[:, 0]))
        scores = scores if agreement >= 0.5 else scores[:, ::-1]
    if classes:
        return scored(labels, scale, classes, scores)
    if not np.isfinite(scores).all():
        raise ValueError("it gives scores that are NaN or infinite")
    return Output(labels, scale, (), scores.clip(0, 1) if scale == "probabilities" else scores)

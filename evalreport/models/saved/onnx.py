"""Runs an ONNX graph with ONNX Runtime, and finds the labels, the scores or the amounts among its outputs."""

import math
import re
import uuid
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed, setting
from evalreport.models.inputs import as_matrix
from evalreport.models.outputs import Expected, Output, amounts, as_labels, from_scores, label_list, tags
from evalreport.models.saved.categories import Categories, Cells
from evalreport.models.traits import Role

Arrays = Mapping[str, NDArray[Any]]

_CLASS_LABELS = "class_labels"  # skl2onnx's list of classes, the one output that does not run along the rows
_PAIRS = "its scores compare pairs of classes, so only its labels are used. Export with decision_function_shape='ovr'."
_KEEP_COLUMNS = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Scaler")
_CATEGORY_LISTS = ("cats_strings", "cats_int64s", "keys_strings", "keys_int64s")
_SELECT_COLUMNS = ("ArrayFeatureExtractor", "Gather")

# Words in the names of outputs, from the surest to the least sure.
_LABELS = ("label|class|cluster", "pred")
_SCORES = ("prob|softmax|sigmoid", "logit", "score|margin|decision", "pred")
_AMOUNTS = ("pred|variable|mean",)
_INNER = re.compile("embed|hidden|feature|latent|pool|attention|encod", re.IGNORECASE)
_ONE_CLASS = re.compile(r"i-?\d+|s.*", re.DOTALL)  # skl2onnx's names under zipmap="columns"


@lru_cache(maxsize=8)
def _session(source: bytes | Path, reading: uuid.UUID | None) -> Any:
    """A graph with weights in other files gets a session for each reading, since those may have changed."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # failures arrive as exceptions
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


class Tensor:
    """One input of a graph."""

    def __init__(self, described: Any) -> None:
        kind = described.type.removeprefix("tensor(").removesuffix(")")
        self.name, self.dtype = described.name, np.dtype({"float": "float32", "string": "object"}.get(kind, kind))
        sizes = [size if isinstance(size, int) and size > 0 else -1 for size in described.shape]  # -1 is symbolic
        self.batch_size, *self.row_shape = sizes or [-1, -1]
        self.width = None if -1 in self.row_shape else math.prod(self.row_shape)

    def filled_from(self, frame: pl.DataFrame) -> NDArray[Any]:
        if self.row_shape.count(-1) > 1:
            raise ValueError(f"its input {self.name} leaves the shape of a row open. Export it with fixed sizes")
        if self.dtype == object:
            return frame.cast(pl.String).fill_null("").to_numpy(order="c").reshape(len(frame), *self.row_shape)
        numbers = as_matrix(frame.cast({pl.String: pl.Float64})).astype(np.float64)
        with np.errstate(all="ignore"):
            values = np.ascontiguousarray(numbers, self.dtype)
        if self.dtype.kind != "f" and (values != numbers).any():
            raise ValueError(f"its input {self.name} takes whole numbers ({self.dtype}), and the data has others")
        if np.isinf(values).any():
            raise ValueError(f"its input {self.name} takes {self.dtype}, and the data has numbers too large for that")
        return values.reshape(len(frame), *self.row_shape)


class OnnxModel:
    """Takes one matrix of unnamed features, or one input for each column. It holds no session, so it can be pickled."""

    def __init__(self, path: Path, where: str, chosen: str | None) -> None:
        """`where` is the model's place in the config, and `chosen` is the output that the config names."""
        import onnx

        content = path.read_bytes()
        model = onnx.load_model_from_string(content)
        self.where, self.chosen = where, chosen
        self._session_key = (path.absolute(), uuid.uuid4()) if _has_side_files(model.graph) else (content, None)
        session = _session(*self._session_key)
        names = [output.name for output in session.get_outputs()]
        if chosen is not None and chosen not in names:
            raise RefusedError(f"{where}: the graph has no output '{chosen}'. Its outputs are {listed(names, 12)}.")
        pairs = _pairwise_scores(model.graph).intersection(names)
        self.outputs, self.warnings = [name for name in names if name not in pairs], (_PAIRS,) if pairs else ()
        self.tensors = [Tensor(each) for each in session.get_inputs()]
        self.inputs = () if len(self.tensors) == 1 else tuple(tensor.name for tensor in self.tensors)
        self.width = self.tensors[0].width
        self.categories, self._need_numbers = _uses_of_inputs(model, self.tensors)
        self._from_skl2onnx = model.producer_name == "skl2onnx"
        classifies = any(node.op_type.endswith("Classifier") for node in model.graph.node)
        self._is_network = not classifies and not self._from_skl2onnx
        self.role: Role = "classifier" if classifies else "regressor" if names == ["variable"] else "predictor"
        if self._from_skl2onnx and names == ["label", "scores"]:
            self.role = "clusterer"

    def find_categories(self, cells: Cells) -> dict[int, Categories]:
        return self.categories

    def accepts_missing(self, place: int) -> bool:
        return (place if self.inputs or self.width else 0) not in self._need_numbers

    def wants_number(self, place: int) -> bool | None:
        return self.tensors[place if self.inputs else 0].dtype.kind in "fiub"

    def predict(self, frame: pl.DataFrame, expected: Expected) -> Output:
        arrays, classes = self._run(frame)
        floats = {name: array for name, array in arrays.items() if array.dtype.kind == "f"}
        single = {name: array for name, array in arrays.items() if array.shape[1] == 1}
        if expected.role == "regressor":
            if (amount := self._choose(single, _AMOUNTS, "prediction", arrays)) is None:
                raise RefusedError(f"{self.where}: no output has one number for each row. {_listed(arrays)}")
            return amounts(amount, len(frame))
        is_tagger = expected.role == "tagger"
        whole = {name: array for name, array in arrays.items() if name not in floats and (name in single) != is_tagger}
        given = self._choose(whole, _LABELS, "labels", arrays)
        if is_tagger:
            return tags(given, self._scores(floats, expected, given is not None, arrays))
        labels = None if given is None else as_labels(given)
        if labels is not None and (expected.role == "clusterer" or self.chosen in whole):
            return Output(labels)
        if self._from_skl2onnx and len(floats) > 1 and all(n in single and _ONE_CLASS.fullmatch(n) for n in floats):
            return from_scores(np.hstack(list(floats.values())), label_list([name[1:] for name in floats]), labels)
        if (scores := self._scores(floats, expected, labels is not None, arrays)) is not None:
            return from_scores(scores, classes, labels, logits=self._is_network)
        if labels is None:
            raise RefusedError(f"{self.where}: no output holds labels or scores. {_listed(arrays)}")
        return Output(labels)

    def _run(self, frame: pl.DataFrame) -> tuple[Arrays, tuple[str, ...]]:
        """Each output as rows by columns, and the classes of the scores where the graph names them."""
        import onnxruntime

        session, options = _session(*self._session_key), onnxruntime.RunOptions()
        options.only_execute_path_to_fetches = True
        options.log_severity_level = 4
        columns = [frame[:, [place]] for place in range(frame.width)] if self.inputs else [frame]
        feed = {tensor.name: tensor.filled_from(part) for tensor, part in zip(self.tensors, columns, strict=True)}
        fixed = self.tensors[0].batch_size
        size = fixed if fixed > 0 else len(frame)
        # A graph with a fixed batch size gets its last batch filled up with the last row.
        batches = np.arange(-(-len(frame) // size) * size).clip(max=len(frame) - 1).reshape(-1, size)
        runs = [session.run(self.outputs, {name: feed[name][rows] for name in feed}, options) for rows in batches]
        arrays, classes = {}, tuple[str, ...]()
        for name, parts in zip(self.outputs, zip(*runs, strict=True), strict=True):
            if name == _CLASS_LABELS:
                classes = label_list(parts[0])
            elif isinstance(parts[0], list) and parts[0] and isinstance(parts[0][0], dict):  # a map for each row
                classes = label_list(list(parts[0][0]))
                arrays[name] = np.array([list(row.values()) for part in parts for row in part])
            elif isinstance(parts[0], list):  # for each of several labels, the probabilities of 0 and of 1
                if all(np.shape(table) == (size, 2) for table in parts[0]):
                    arrays[name] = np.concatenate([np.stack(part)[:, :, 1].T for part in parts])
            elif np.shape(parts[0])[:1] == (size,) or fixed == 1:
                arrays[name] = np.concatenate([np.reshape(part, (size, -1)) for part in parts])
        return {name: array[: len(frame)] for name, array in arrays.items()}, classes

    def _scores(self, floats: Arrays, expected: Expected, labelled: bool, arrays: Arrays) -> NDArray[Any] | None:
        if self.chosen and self.chosen in floats:
            return floats[self.chosen]
        if len(floats) > 1 or labelled:
            floats = {name: array for name, array in floats.items() if not _INNER.search(name)}
        fitting = {name: array for name, array in floats.items() if array.shape[1] in expected.widths}
        named = {name: array for name, array in floats.items() if re.search("|".join(_SCORES), name, re.IGNORECASE)}
        both = {name: array for name, array in fitting.items() if name in named}
        return self._choose(both or named or fitting or floats, _SCORES, "scores", arrays)

    def _choose(self, candidates: Arrays, words: tuple[str, ...], what: str, arrays: Arrays) -> NDArray[Any] | None:
        if self.chosen and self.chosen in candidates:
            return candidates[self.chosen]
        matches = ([name for name in candidates if re.search(word, name, re.IGNORECASE)] for word in words)
        names = next(filter(None, matches), list(candidates))
        if len(names) > 1:
            raise RefusedError(
                f"{self.where}: several outputs could be the model's {what}. {_listed(arrays)} Name the right one "
                f"beside `load`, as in {setting('output', names[0])}."
            )
        return candidates[names[0]] if names else None


def _listed(arrays: Arrays) -> str:
    shown = (f"'{name}' ({array.dtype}, {array.shape[1]:,} a row)" for name, array in arrays.items())
    return f"Its outputs are {', '.join(shown)}."


def _has_side_files(graph: Any) -> bool:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    tensors = [*graph.initializer, *(attribute.t for attribute in attributes)]
    subgraphs = [attribute.g for attribute in attributes if attribute.HasField("g")]
    return any(tensor.external_data for tensor in tensors) or any(map(_has_side_files, subgraphs))


def _pairwise_scores(graph: Any) -> set[str]:
    """The values that hold an SVM's margin for each pair of classes. With three classes, they look like scores."""
    found = set()
    for node in graph.node:
        sizes = {each.name: len(each.floats) + len(each.ints) + len(each.strings) for each in node.attribute}
        if node.op_type == "SVMClassifier" and sizes.get("vectors_per_class", 0) > 2 and not sizes.get("prob_a"):
            found.add(node.output[1])
        elif node.op_type in ("Cast", "Identity", "ZipMap", "Slice", "Reshape") and node.input[0] in found:
            found.update(node.output)
    return found


def _uses_of_inputs(model: Any, tensors: Sequence[Tensor]) -> tuple[dict[int, Categories], set[int | None]]:
    """Each input's categories, and the inputs that reach a node which turns a missing number into a wrong answer."""
    from onnx import helper, numpy_helper

    categories: dict[int, Categories] = {}
    need_numbers: set[int | None] = set()
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    # For each value in the graph, the input that each of its columns still is, or None.
    places: dict[str, list[int | None]] = {
        one.name: [at] if len(tensors) > 1 else [*range(one.width or 1)] for at, one in enumerate(tensors)
    }
    for node in model.graph.node:
        if not (given := [place for name in node.input for place in places.get(name, ())]):
            continue
        kind, options = node.op_type, {each.name: helper.get_attribute_value(each) for each in node.attribute}
        if kind in _KEEP_COLUMNS or (kind == "Concat" and all(name in places for name in node.input)):
            places[node.output[0]] = given
        elif kind in _SELECT_COLUMNS and node.input[1] in constants and all(one.width for one in tensors):
            chosen = numpy_helper.to_array(constants[node.input[1]]).ravel()
            places[node.output[0]] = [given[at] if -len(given) <= at < len(given) else None for at in chosen]
        elif kind == "Imputer" and math.isnan(options.get("replaced_value_float", 0)):
            places[node.output[0]] = [None] * len(given)
        elif kind == "Where" and node.input[2] in places:  # skl2onnx's imputer of text
            places[node.output[0]] = places[node.input[2]]
        elif kind != "Shape" and not _takes_missing(model, options):
            known = next((options[key] for key in _CATEGORY_LISTS if key in options), [b""])
            if known != [b""] and len(given) == 1 and given[0] is not None:  # An imputer looks for empty text.
                known = [each.decode() if isinstance(each, bytes) else each for each in known]
                categories.setdefault(given[0], Categories(known))
            need_numbers.update(given)
    return categories, need_numbers


def _takes_missing(model: Any, options: Mapping[str, Any]) -> bool:
    """Whether a node accepts missing numbers, as trees do if their exporter says where those go."""
    return model.producer_name in ("OnnxMLTools", "CatBoost") or any(options.get("nodes_missing_value_tracks_true", ()))

"""Runs an ONNX graph with ONNX Runtime."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed
from evalreport.models.conversions import as_matrix
from evalreport.models.outputs import Expected, Output, label_list
from evalreport.models.saved.category_text import Categories, Cells
from evalreport.models.saved.onnx_inputs import InputUses
from evalreport.models.saved.onnx_outputs import OutputReader
from evalreport.models.traits import Role

_CLASS_LABELS = "class_labels"  # skl2onnx's list of classes, the one output that does not run along the rows
_PAIRS = (
    "its scores compare pairs of classes, so only its labels are used. Export it with decision_function_shape='ovr'."
)


@lru_cache(maxsize=8)
def _session(source: bytes | Path, checksums: tuple[bytes, ...]) -> Any:
    """The checksums of the files are only there to tell a changed model from the one in this cache."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # failures arrive as exceptions
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


@dataclass(frozen=True)
class Tensor:
    """One input of a graph."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    """None for a dimension that is symbolic."""

    @staticmethod
    def of(described: Any) -> "Tensor":
        kind = described.type.removeprefix("tensor(").removesuffix(")")
        dtype = np.dtype({"float": "float32", "string": "object"}.get(kind, kind))
        shape = tuple(size if isinstance(size, int) and size > 0 else None for size in described.shape)
        return Tensor(described.name, dtype, shape or (None, None))

    @property
    def width(self) -> int | None:
        return None if None in self.shape[1:] else math.prod(filter(None, self.shape[1:]))

    def filled_from(self, frame: pl.DataFrame) -> NDArray[Any]:
        if self.dtype == object:
            return self._shaped(frame.cast(pl.String).fill_null("").to_numpy(order="c"))
        numbers = as_matrix(frame.cast({pl.String: pl.Float64})).astype(np.float64)
        with np.errstate(all="ignore"):
            values = np.ascontiguousarray(numbers, self.dtype)
        if self.dtype.kind != "f" and (values != numbers).any():
            raise ValueError(f"its input {self.name} takes whole numbers ({self.dtype}), and the data has others")
        if np.isinf(values).any():
            raise ValueError(f"its input {self.name} takes {self.dtype}, and the data has numbers too large for that")
        return self._shaped(values)

    def _shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.shape[1:].count(None) > 1:
            raise ValueError(f"its input {self.name} leaves the shape of a row open. Export it with fixed sizes")
        return values.reshape(len(values), *(size or -1 for size in self.shape[1:]))


@dataclass(frozen=True)
class OnnxModel:
    """Takes one matrix of unnamed features, or one input for each column. It holds no session, so it can be pickled."""

    source: bytes | Path
    """The graph itself, or its path if it keeps weights in files beside it."""
    checksums: tuple[bytes, ...]
    tensors: tuple[Tensor, ...]
    outputs: tuple[str, ...]
    reader: OutputReader
    role: Role
    uses: InputUses
    warnings: tuple[str, ...]

    @staticmethod
    def read(path: Path, where: str, chosen: str | None) -> "OnnxModel":
        import onnx

        content = path.read_bytes()
        model = onnx.load_model_from_string(content)
        side_files = [path.parent / name for name in sorted(set(_side_files(model.graph)))]
        source = path.absolute() if side_files else content
        checksums = tuple(map(_checksum, [path, *side_files])) if side_files else ()
        session = _session(source, checksums)
        names = [output.name for output in session.get_outputs()]
        if chosen is not None and chosen not in names:
            raise RefusedError(f"{where}: the graph has no output '{chosen}'. Its outputs are {listed(names, 12)}.")
        operators = {node.op_type for node in model.graph.node}
        classifies = any(operator.endswith("Classifier") for operator in operators)
        from_skl2onnx, pairs = model.producer_name == "skl2onnx", _pairwise_scores(model.graph).intersection(names)
        role: Role = "classifier" if classifies else "regressor" if names == ["variable"] else "predictor"
        tensors = tuple(map(Tensor.of, session.get_inputs()))
        return OnnxModel(
            source,
            checksums,
            tensors,
            tuple(name for name in names if name not in pairs),
            OutputReader(where, chosen, from_skl2onnx, is_network=not classifies and not from_skl2onnx),
            "clusterer" if from_skl2onnx and names == ["label", "scores"] else role,
            InputUses.of(model, {tensor.name: tensor.width for tensor in tensors}),
            warnings=(_PAIRS,) if pairs else (),
        )

    @property
    def inputs(self) -> tuple[str, ...]:
        return () if len(self.tensors) == 1 else tuple(tensor.name for tensor in self.tensors)

    @property
    def width(self) -> int | None:
        return self.tensors[0].width

    def find_categories(self, cells: Cells) -> dict[int, Categories]:
        return self.uses.categories

    def with_categories(self, categories: Mapping[int, Categories]) -> "OnnxModel":
        return self

    def accepts_missing(self, place: int) -> bool:
        return (place if self.inputs or self.width else 0) not in self.uses.need_numbers

    def wants_number(self, place: int) -> bool | None:
        return self.tensors[place if self.inputs else 0].dtype.kind in "fiub"

    def predict(self, frame: pl.DataFrame, expected: Expected) -> Output:
        columns = [frame[:, [place]] for place in range(frame.width)] if self.inputs else [frame]
        feed = {tensor.name: tensor.filled_from(part) for tensor, part in zip(self.tensors, columns, strict=True)}
        size = self.tensors[0].shape[0] or len(frame)
        # A graph with a fixed batch size gets its last batch filled up with the last row.
        batches = np.arange(-(-len(frame) // size) * size).clip(max=len(frame) - 1).reshape(-1, size)
        runs = [self._run({name: values[rows] for name, values in feed.items()}) for rows in batches]
        arrays, classes = {}, tuple[str, ...]()
        for name, parts in zip(self.outputs, zip(*runs, strict=True), strict=True):
            if name == _CLASS_LABELS:
                classes = label_list(parts[0])
            elif _is_map_for_each_row(parts[0]):
                classes = label_list(list(parts[0][0]))
                arrays[name] = np.array([list(row.values()) for part in parts for row in part])
            elif isinstance(parts[0], list):  # for each of several labels, the probabilities of 0 and of 1
                if all(np.shape(table) == (size, 2) for table in parts[0]):
                    arrays[name] = np.concatenate([np.stack(part)[:, :, 1].T for part in parts])
            elif np.shape(parts[0])[:1] == (size,) or self.tensors[0].shape[0] == 1:
                arrays[name] = np.concatenate([np.reshape(part, (size, -1)) for part in parts])
        return self.reader.read({name: array[: len(frame)] for name, array in arrays.items()}, classes, expected)

    def _run(self, feed: dict[str, NDArray[Any]]) -> Sequence[Any]:
        import onnxruntime

        options = onnxruntime.RunOptions()
        options.only_execute_path_to_fetches = True
        options.log_severity_level = 4
        return list(_session(self.source, self.checksums).run(self.outputs, feed, options))


def _is_map_for_each_row(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _side_files(graph: Any) -> Iterator[str]:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        yield from (entry.value for entry in tensor.external_data if entry.key == "location")
    for attribute in attributes:
        if attribute.HasField("g"):
            yield from _side_files(attribute.g)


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

"""Finds the labels, the scores or the amounts among an ONNX graph's outputs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import setting
from evalreport.models.outputs import Expected, Output, amounts, as_labels, from_scores, label_list, tags

Arrays = Mapping[str, NDArray[Any]]

# Words in the names of outputs, from the surest to the least sure.
_LABELS = ("label|class|cluster", "pred")
_SCORES = ("prob|softmax|sigmoid", "logit", "score|margin|decision", "pred")
_AMOUNTS = ("pred|variable|mean",)
_INNER = re.compile("embed|hidden|feature|latent|pool|attention|encod", re.IGNORECASE)
_ONE_CLASS = re.compile(r"i-?\d+|s.*", re.DOTALL)  # skl2onnx's names under zipmap="columns"


@dataclass(frozen=True)
class OutputReader:
    where: str
    """The model's place in the config, to start a refusal with."""
    chosen: str | None
    """The output that the config names."""
    from_skl2onnx: bool
    is_network: bool
    """It has none of ONNX's classifier nodes, so scores that are no probabilities are logits."""

    def read(self, arrays: Arrays, classes: tuple[str, ...], expected: Expected) -> Output:
        """`arrays` holds each output as rows by columns. `classes` names the scores, where the graph does."""
        floats = {name: array for name, array in arrays.items() if array.dtype.kind == "f"}
        if expected.role == "regressor":
            single = {name: array for name, array in arrays.items() if array.shape[1] == 1}
            amount = self._choose(single, _AMOUNTS, "prediction", arrays)
            if amount is None:
                raise RefusedError(f"{self.where}: no output has one number for each row. {_listed(arrays)}")
            return amounts(amount, len(amount))
        if expected.role == "tagger":
            marks = {name: array for name, array in arrays.items() if name not in floats and array.shape[1] > 1}
            given = self._choose(marks, _LABELS, "labels", arrays)
            return tags(given, self._scores(floats, expected, given is not None, arrays))
        whole = {name: array for name, array in arrays.items() if name not in floats and array.shape[1] == 1}
        found = self._choose(whole, _LABELS, "labels", arrays)
        labels = None if found is None else as_labels(found)
        if labels is not None and (expected.role == "clusterer" or self.chosen in whole):
            return Output(labels)
        if self.from_skl2onnx and len(floats) > 1 and all(_is_one_class(*pair) for pair in floats.items()):
            return from_scores(np.hstack(list(floats.values())), label_list([name[1:] for name in floats]), labels)
        scores = self._scores(floats, expected, labels is not None, arrays)
        if scores is not None:
            return from_scores(scores, classes, labels, logits=self.is_network)
        if labels is None:
            raise RefusedError(f"{self.where}: no output holds labels or scores. {_listed(arrays)}")
        return Output(labels)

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


def _is_one_class(name: str, array: NDArray[Any]) -> bool:
    return array.shape[1] == 1 and bool(_ONE_CLASS.fullmatch(name))


def _listed(arrays: Arrays) -> str:
    shown = (f"'{name}' ({array.dtype}, {array.shape[1]:,} a row)" for name, array in arrays.items())
    return f"Its outputs are {', '.join(shown)}."

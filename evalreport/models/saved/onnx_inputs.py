"""Follows each input column through an ONNX graph, to the encoder or the imputer that receives it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from evalreport.models.saved.category_text import Categories

_KEEP_COLUMNS = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Scaler")
_CATEGORY_LISTS = ("cats_strings", "cats_int64s", "keys_strings", "keys_int64s")
_SELECT_COLUMNS = ("ArrayFeatureExtractor", "Gather")


@dataclass(frozen=True)
class InputUses:
    categories: dict[int, Categories] = field(default_factory=dict)
    need_numbers: set[int] = field(default_factory=set)
    """The inputs that reach a node which would turn a missing number into a wrong answer."""

    @staticmethod
    def of(model: Any, widths: Mapping[str, int | None]) -> "InputUses":
        from onnx import helper, numpy_helper

        uses, constants = InputUses(), {tensor.name: tensor for tensor in model.graph.initializer}
        # For each value in the graph, the input that each of its columns still is, or None.
        places: dict[str, list[int | None]] = {
            name: [at] if len(widths) > 1 else [*range(width or 1)] for at, (name, width) in enumerate(widths.items())
        }
        for node in model.graph.node:
            given = [place for name in node.input for place in places.get(name, ())]
            if not given:
                continue
            kind, options = node.op_type, {each.name: helper.get_attribute_value(each) for each in node.attribute}
            if kind in _KEEP_COLUMNS or (kind == "Concat" and all(name in places for name in node.input)):
                places[node.output[0]] = given
            elif kind in _SELECT_COLUMNS and node.input[1] in constants and all(widths.values()):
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
                    uses.categories.setdefault(given[0], Categories(known))
                uses.need_numbers.update(place for place in given if place is not None)
        return uses


def _takes_missing(model: Any, options: Mapping[str, Any]) -> bool:
    """Whether a node accepts missing numbers, as trees do if their exporter says where those go."""
    return model.producer_name in ("OnnxMLTools", "CatBoost") or any(options.get("nodes_missing_value_tracks_true", ()))

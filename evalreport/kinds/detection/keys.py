"""The config keys of detection."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from evalreport.config import forms
from evalreport.config.forms import Name
from evalreport.config.kind_keys import KindKeys

ORDERS = {
    "xywh": "left, top, width and height",
    "xyxy": "left, top, right and bottom",
    "cxcywh": "the centre's x and y, width and height",
}


class Box(NamedTuple):
    order: str
    columns: tuple[str, ...]
    """Four columns, one of lists, or none for a COCO file."""


def _box(value: Any) -> Any:
    if isinstance(value, Box):
        return value
    given = {value: []} if isinstance(value, str) else value
    if isinstance(given, Mapping) and given.keys() == {"columns", "format"}:
        given = {str(given["format"]): given["columns"]}
    if isinstance(given, Mapping) and len(given) == 1:
        [(order, columns)] = given.items()
        names = forms.as_list(columns)
        if order in ORDERS and isinstance(names, list | tuple) and len(names) in (0, 1, 4):
            return Box(str(order), tuple(str(forms.as_text(name)) for name in names))
    raise ValueError("should be xyxy, xywh or cxcywh with four columns or one of lists, as in {xyxy: [x1, y1, x2, y2]}")


def _by_number(value: Any) -> Any:
    return {str(number): name for number, name in enumerate(value)} if isinstance(value, list | tuple) else value


class BoxKeys(KindKeys):
    box: Annotated[Box, BeforeValidator(_box, json_schema_input_type=str | dict[str, str | list[str]])] | None = Field(
        default=None, description="For detection: the order and columns of a box, as in {xyxy: [x1, y1, x2, y2]}."
    )


class AnnotationKeys(BoxKeys):
    crowd: Name | None = Field(default=None, description="For detection: the column that marks a box as a crowd.")
    image_folder: Name | None = Field(default=None, description="For detection: the folder of the image files.")


class DetectorKeys(BoxKeys):
    class_names: Annotated[
        dict[Name, Name], BeforeValidator(_by_number, json_schema_input_type=list[str] | dict[str, str])
    ] = Field(default={}, description="For detection: the class for each of the model's numbers. A list starts at 0.")

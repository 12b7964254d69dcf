from collections.abc import Mapping
from typing import Any

from evalreport.report.section import Section
from evalreport.report.view import View


class InvalidAnswers(Section):
    """An answer that is empty or is not one of the classes counts as wrong. The commonest ones show whether
    the model refused, or answered in a form that was not recognised."""

    name = "invalid"
    title = "Invalid answers"
    order = 280
    kinds = ("classification",)

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        invalid = {model.name: model.invalid_answers for model in view.task.models if model.invalid}
        return {"entries": view.detailed(invalid), "invalid": invalid} if invalid else None

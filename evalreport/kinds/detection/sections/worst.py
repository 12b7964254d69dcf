from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalreport import Batch, Ints, Model, Section, Setting, Statistic, Tallies
from evalreport.kinds.detection.boxes import Boxes
from evalreport.kinds.detection.matches import Matches
from evalreport.kinds.detection.outcomes import best_cut, outcomes_at
from evalreport.kinds.detection.sections.mistakes import AtBestCut, BoxMistakes
from evalreport.kinds.matching.items import NOT_COUNTED, RIGHT
from evalreport.report.rows import Example, identities, picture, rows_allowed, size_of, within
from evalreport.report.view import DETAILED_MODELS, View
from evalreport.statistics.rows import Selected

_IMAGES, _SIDE, _MOST_BOXES = 6, 420, 60
_BYTES = 400_000


@dataclass(frozen=True)
class MostMistakes(AtBestCut[Selected]):
    def tally(self, batch: Batch, model: Model, survey: float) -> Selected:
        mistakes = outcomes_at(survey, batch.target, batch.predictions[model.name].values).mistakes()
        return Selected(batch, np.where(mistakes > 0, -mistakes, np.inf), None, _IMAGES).trimmed()


class WorstImages(Section):
    """The images with the most mistakes. They often show objects that the annotations lack."""

    name = "worst_images"
    title = "Worst images"
    order = 600
    kinds = ("detection",)
    uses_examples = True

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        models = setting.task.working_models if rows_allowed(setting) else []
        return [(model, statistic) for model in models for statistic in (Matches(), MostMistakes())]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        models, found = dict.fromkeys(model.name for model, _ in self.needs(setting)), {}
        for model in setting.task.working_models if models else ():
            rows, cut = tallies.of(model, MostMistakes()).rows, best_cut(tallies.of(model, Matches()))
            found[model.name] = within(
                _BYTES // min(len(models), DETAILED_MODELS), _examples(rows, model, cut, setting), 1
            )
        return {"models": found} if any(found.values()) else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        return {"entries": view.detailed(data["models"]), "causes": list(BoxMistakes.causes)}


def _examples(rows: Batch, model: Model, cut: float, setting: Setting) -> Iterator[Example]:
    column = setting.task.image_column
    for image, identity in enumerate(identities(rows, setting)):
        one = rows.take(np.array([image]))
        truth, detections, ours, theirs = outcomes_at(cut, one.target, one.predictions[model.name].values)
        causes = range(1, len(BoxMistakes.causes))
        counts = [*((theirs == cause).sum() for cause in causes), (ours == causes.stop).sum()]
        example: Example = {"id": identity, "right": int((ours == RIGHT).sum()), "mistakes": [*map(int, counts)]}
        path = setting.config.resolve(".") / str(one.columns[column][0]) if column and one.columns is not None else None
        if path and (size := size_of(path)) and (drawn := picture(path, _SIDE)):
            scale = size if setting.task.details["in_pixels"] else (1, 1)
            unfound = _drawn(truth, np.where(ours == RIGHT, NOT_COUNTED, ours), scale)
            example |= {"image": drawn, "unfound": unfound, "detections": _drawn(detections, theirs, scale)}
        yield example


def _drawn(boxes: Boxes, outcomes: Ints, size: tuple[int, int]) -> list[list[float]]:
    """Each box's class and outcome, and its left, top, width and height as percentages of the image. Mistakes last."""
    corners = np.array([boxes.x, boxes.y, boxes.x + boxes.width, boxes.y + boxes.height]).T / [*size, *size]
    corners = 100 * corners.clip(0, 1)
    places = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).round(1).tolist()
    order = np.argsort(outcomes > RIGHT, kind="stable")
    return [[int(boxes.label[at]), int(outcomes[at]), *places[at]] for at in order if outcomes[at] >= RIGHT][
        -_MOST_BOXES:
    ]

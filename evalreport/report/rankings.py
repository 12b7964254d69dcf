"""What the sections that draw scores have in common."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from evalreport.core.task import Model, Task
from evalreport.engine.collector import Setting, Tallies
from evalreport.feeds.kind import kind_named
from evalreport.report.section import Section
from evalreport.report.view import share
from evalreport.statistics.base import Statistic
from evalreport.statistics.confusion import Confusion
from evalreport.statistics.scores.ranked import Ranked
from evalreport.statistics.scores.ranking import Rankings


class RankingSection(Section):
    """Saves something for each model with scores and each class, taken against the rest."""

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        for model in _scored_models(setting.task):
            yield model, Rankings()
            if model.unlabelled is None:
                yield model, _mistakes(setting.task)

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        if not (models := _scored_models(setting.task)):
            return None
        rankings = {model.name: tallies.of(model, Rankings()).by_class for model in models}
        possible = [index for index, ranked in rankings[models[0].name].items() if has_both_sides(ranked)]
        shown = _hardest(possible, share(60, models, least=2, most=12), setting.task, tallies)
        classes = {
            str(index): {
                name: self.summarise(by_class[index], setting, len(shown) * len(models))
                for name, by_class in rankings.items()
            }
            for index in shown
        }
        return {"classes": classes, "possible": len(possible)} if classes else None

    def summarise(self, ranked: Ranked, setting: Setting, among: int) -> Mapping[str, Any]:
        """What to save of one ranking, given how many there are to save."""
        raise NotImplementedError


def _scored_models(task: Task) -> list[Model]:
    return [model for model in task.working_models if model.scores != "none"]


def _mistakes(task: Task) -> Statistic[Any]:
    return kind_named(task.kind).counted_as(Confusion())


def has_both_sides(ranked: Ranked) -> bool:
    return bool(ranked.positives.total > 0 and ranked.negatives.total > 0)


def _hardest(classes: list[int], most: int, task: Task, tallies: Tallies) -> list[int]:
    """The classes that the models miss most, those first."""
    missed = np.zeros(len(task.classes))
    for model in _scored_models(task):
        if model.unlabelled is None:
            missed += tallies.of(model, _mistakes(task)).observed.missed
    return sorted(classes, key=lambda index: -missed[index])[:most]

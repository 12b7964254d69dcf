"""A section is a picture of results."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from evalreport.common.errors import Problems, RefusedError
from evalreport.common.plugins import Registry
from evalreport.config.schema import Config
from evalreport.core.kinds import packages_of_kinds
from evalreport.core.task import Model
from evalreport.engine.collector import Setting, Tallies
from evalreport.feeds.kind import kind_named
from evalreport.report.view import DETAILED_MODELS, View, share
from evalreport.results.records import Finding
from evalreport.statistics.base import Statistic
from evalreport.statistics.confusion import Confusion
from evalreport.statistics.scores.ranked import Ranked
from evalreport.statistics.scores.ranking import Rankings

_SHARED = "evalreport.report.sections"
SECTIONS = Registry["Section"](
    "section", builtins=[_SHARED, *packages_of_kinds("sections")], entry_points="evalreport.sections"
)


class Section:
    """A part of the page, made once for each dataset. The docstring's first paragraph introduces it.

    `needs` and `collect` run while the data is at hand. `draw` may run much later, from saved results.
    """

    name: ClassVar[str]
    """Its name in `report.sections`, its anchor, and its template: `<name>.html`."""
    title: ClassVar[str] = ""
    order: ClassVar[int] = 1000
    """Its place on the page when the config lists no sections. The built-ins are below 1000."""
    kinds: ClassVar[tuple[str, ...]] = ()
    """The kinds of task that it applies to. All by default."""
    uses_examples: ClassVar[bool] = False
    """Whether it reads the id, the image or the `report.examples` columns, which load on demand."""
    uses_features: ClassVar[bool] = False
    """Whether it reads `Batch.features`, which are only loaded on demand."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            SECTIONS.add(cls)

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        """The statistics to count, and for which models."""
        return ()

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        """Strict JSON whose size does not grow with the rows, or None when there is nothing to show."""
        return {}

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        """The template's variables, or None when there is nothing to show. `data` is what `collect` gave."""
        return {}

    def findings(self, view: View, data: Any) -> Iterable[Finding]:
        """What a reader who decides must know. They open the section, and the first screen and summaries tell them."""
        return ()


class ModelSection(Section):
    """Saves a summary of each model's own tallies under `models`, and draws those of the best as `entries`."""

    def applies(self, model: Model, setting: Setting) -> bool:
        return model.unlabelled is None

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        raise NotImplementedError

    def summarise(self, model: Model, setting: Setting, tallies: list[Any]) -> Any:
        """From the tallies of its statistics. None leaves the model out."""
        raise NotImplementedError

    def room(self, setting: Setting, budget: int, least: int, most: int) -> int:
        """One model's share of a budget."""
        return share(budget, self._models(setting)[:DETAILED_MODELS], least, most)

    def _models(self, setting: Setting) -> list[Model]:
        return [model for model in setting.task.working_models if self.applies(model, setting)]

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [(model, one) for model in self._models(setting) for one in self.statistics(model, setting)]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        found = {}
        for model in self._models(setting):
            own = [tallies.of(model, statistic) for statistic in self.statistics(model, setting)]
            if (summary := self.summarise(model, setting, own)) is not None:
                found[model.name] = summary
        return {"models": found} if found else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        return {"entries": view.detailed(data["models"])}


class RankingSection(Section):
    """Saves something for each model with scores and each class, taken against the rest."""

    def _models(self, setting: Setting) -> list[Model]:
        return [model for model in setting.task.working_models if model.scores != "none"]

    def _mistakes(self, setting: Setting) -> list[tuple[Model, Statistic[Any]]]:
        kind = kind_named(setting.task.kind)
        return [(model, kind.counted_as(Confusion())) for model in self._models(setting) if model.unlabelled is None]

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [*((model, Rankings()) for model in self._models(setting)), *self._mistakes(setting)]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        if not (models := self._models(setting)):
            return None
        rankings = {model.name: tallies.of(model, Rankings()).by_class for model in models}
        possible = [index for index, ranked in rankings[models[0].name].items() if has_both_sides(ranked)]
        missed = [tallies.of(*one).observed.missed for one in self._mistakes(setting)]
        hardest = sorted(possible, key=lambda index: -sum(one[index] for one in missed))
        shown, classes = hardest[: share(60, models, least=2, most=12)], {}
        for index in shown:
            among = len(shown) * len(models)
            classes[str(index)] = {name: self.summarise(one[index], setting, among) for name, one in rankings.items()}
        return {"classes": classes, "possible": len(possible)} if classes else None

    def summarise(self, ranked: Ranked, setting: Setting, among: int) -> Mapping[str, Any]:
        """What to save of one ranking, given how many there are to save."""
        raise NotImplementedError


def has_both_sides(ranked: Ranked) -> bool:
    return bool(ranked.positives.total > 0 and ranked.negatives.total > 0)


def choose_sections(config: Config, *kinds: str) -> list[Section]:
    """The sections that the config lists, in its order, or else all that these kinds of task may have."""
    if config.report.sections is None:
        found = SECTIONS.all([_SHARED, *packages_of_kinds("sections", kinds)]).values()
        return [section() for section in sorted(found, key=lambda one: (one.order, one.name))]
    problems, chosen = Problems(), []
    for place, name in enumerate(dict.fromkeys(config.report.sections)):
        try:
            chosen.append(SECTIONS.get(name)())
        except RefusedError as refusal:
            known = ", ".join(sorted(SECTIONS.all()))
            problems.add(f"{config.where('report', 'sections', place)}: {refusal} The sections are {known}.")
    problems.refuse_if_any()
    return chosen

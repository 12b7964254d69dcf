from collections.abc import Iterable, Iterator, Mapping
from math import ceil
from typing import Any

from evalreport import Finding, Model, Section, Setting, Statistic, Tallies, View
from evalreport.kinds.retrieval.lists import KIND_NAME, SHOWN
from evalreport.kinds.retrieval.reach import Reach
from evalreport.report.formats import percent

_REACH = Reach(SHOWN)


class Catalog(Section):
    """How many of the items are ever recommended. A model that gives everyone the same bestsellers can score well, and
    still leave most of the catalogue unseen."""

    name = "catalog"
    title = "Catalogue reached"
    order = 400
    kinds = (KIND_NAME,)

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        is_listed = any(named.metric.name == "catalog_coverage" for named in setting.metrics)
        applies = is_listed or setting.task.details["has_catalog"]
        return [(model, _REACH) for model in setting.task.working_models if applies]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        found, size = {}, 0
        for model, _ in self.needs(setting):
            tally = tallies.of(model, _REACH)
            reached, size = tally.catalog(setting.task)
            found[model.name] = {"reached": round(reached), "commonest": round(tally.share_of_commonest(_few(size)), 4)}
        fits = found and all(one["reached"] <= size for one in found.values())
        return {"k": SHOWN, "size": size, "few": _few(size), "models": found} if fits else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        return {"entries": view.detailed(data["models"])}

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        reached = data["models"][best := view.models[0].name]["reached"]
        share = percent(reached / data["size"])
        words = f"The top {data['k']} lists of {best} reach {reached:,} of the {data['size']:,} items ({share})."
        yield Finding(label="Catalogue", words=words, model=best)


def _few(size: int) -> int:
    """A hundredth of the catalogue, and enough to fill a list."""
    return min(max(ceil(size / 100), SHOWN), size)

"""A floor or a ceiling judges a model on its own rows, whatever `missing: drop` took out for a rival."""

from collections.abc import Iterator
from dataclasses import replace

from evalreport.config.schema import Config
from evalreport.data.dataset import Dataset
from evalreport.feeds.lineup import Lineup


def lineups_alone(dataset: Dataset, lineup: Lineup) -> Iterator[Lineup]:
    """A lineup of one for each gated model that has not caused all the gaps itself."""
    layout = dataset.layout
    fitted = [recipe.model.family or recipe.model.name for recipe in lineup.recipes]
    names = dict.fromkeys([*lineup.columns, *(one.name for one in lineup.saved), *fitted])
    for name in names if len(names) > 1 else ():
        own = layout.outputs[name].columns() if name in layout.outputs else ()
        if _has_limit(layout.config, layout.name, name) and dataset.gaps - {*layout.described(), *own}:
            yield replace(
                lineup,
                columns=[one for one in lineup.columns if one == name],
                saved=[one for one in lineup.saved if one.name == name],
                recipes=[one for one, family in zip(lineup.recipes, fitted, strict=True) if family == name],
            )


def _has_limit(config: Config, dataset: str, model: str) -> bool:
    limits = [gate for gate in config.gates if (gate.min, gate.max) != (None, None) and gate.dataset in (None, dataset)]
    return any(
        gate.model is None or model in (gate.model, gate.model.partition("[")[0]) or model.startswith(f"{gate.model}[")
        for gate in limits
    )

"""A `min` or `max` gate judges a model on all its own rows, even those that `missing: drop` took out for a rival."""

from collections.abc import Iterator
from dataclasses import replace

from evalreport.config.schema import Config
from evalreport.data.dataset import Dataset
from evalreport.feeds.lineup import Lineup


def lineups_alone(dataset: Dataset, lineup: Lineup) -> Iterator[Lineup]:
    """A lineup of one for each gated model that has not caused all the gaps itself."""
    layout = dataset.layout
    for name in lineup.names if len(lineup.names) > 1 else ():
        own = layout.outputs[name].columns() if name in layout.outputs else ()
        if _has_limit(layout.config, layout.name, name) and dataset.gaps - {*layout.described(), *own}:
            yield replace(
                lineup,
                columns=[one for one in lineup.columns if one == name],
                saved=[one for one in lineup.saved if one.name == name],
                recipes=[one for one in lineup.recipes if (one.model.family or one.model.name) == name],
            )


def _has_limit(config: Config, dataset: str, model: str) -> bool:
    limits = [gate for gate in config.gates if (gate.min, gate.max) != (None, None) and gate.dataset in (None, dataset)]
    return any(
        gate.model is None or model in (gate.model, gate.model.partition("[")[0]) or model.startswith(f"{gate.model}[")
        for gate in limits
    )

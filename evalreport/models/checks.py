"""What can be refused from headers and imports alone."""

from collections.abc import Mapping
from typing import Any

from evalreport.config.schema import Config
from evalreport.data import Demand
from evalreport.data.layout import lacks, models_on, open_layout
from evalreport.data.roles import Layout
from evalreport.errors import Problems, did_you_mean
from evalreport.models.loading import check_file
from evalreport.models.recipes import recipes
from evalreport.task import Kind


def check(config: Config, demand: Demand, frames: Mapping[str, Any]) -> dict[str, Kind]:
    """Refuse what shows without reading rows or loading models, and give the kind of each model not loaded."""
    problems, layouts = Problems(), []
    for name in frames:
        if name not in config.datasets:
            problems.add(f"data['{name}']: the config has no such dataset.{did_you_mean(str(name), config.datasets)}")
    kinds = _kinds(config, problems)
    for name in config.datasets:
        with problems.gather():
            layouts.append(open_layout(config, name, demand, frames))
            refuse_unfit(layouts[-1], kinds)
    for column in config.report.examples or ():
        if len(layouts) == len(config.datasets) > 0 and all(each.table.find(column) is None for each in layouts):
            problems.add(f"{config.where('report', 'examples')}: {lacks(layouts[0].table, column)}")
    problems.refuse_if_any()
    return kinds


def _kinds(config: Config, problems: Problems) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    names = set(config.models)
    for name, spec in config.models.items():
        with problems.gather():
            if spec.load:
                check_file(config, name)
            elif spec.estimator or spec.pipeline:
                for recipe in recipes(config, name):
                    kinds[name] = recipe.kind
                    if spec.sweep and recipe.model.name in names:
                        problems.add(f"{config.where('models', name)}: two models are called '{recipe.model.name}'.")
                    names.add(recipe.model.name)
            else:
                kinds[name] = "clustering" if spec.cluster else "classification"
    return kinds


def refuse_unfit(layout: Layout, kinds: Mapping[str, Kind]) -> None:
    """Refuse the models, among those whose kind is known, that this dataset cannot serve."""
    problems = Problems()
    for name, spec in models_on(layout.config, layout.name).items():
        if kinds.get(name) == "classification" and layout.spec.target is None:
            problems.add(
                f"{layout.where()}: dataset '{layout.name}' needs a `target`, the column of true labels, to "
                f"evaluate the classifier '{name}'."
            )
        if kinds.get(name) == "clustering" and spec.threshold is not None:
            problems.add(f"{layout.config.where('models', name, 'threshold')}: a clusterer takes no `threshold`.")
        if name in kinds and (spec.estimator or spec.pipeline) and not layout.features:
            problems.add(
                f"{layout.where('features')}: {layout.table.name} has no features to fit model '{name}' on, "
                "since every column has another role. To use a slice column, name it under `features`."
            )
    problems.refuse_if_any()

"""Settles each model's kind of task, and refuses what shows in the headers and imports, and keys that do nothing."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from evalreport.common.errors import Problems, did_you_mean, no_effect
from evalreport.config.schema import Config, ModelSpec
from evalreport.core.task import Kind, Task
from evalreport.data.chunks.chunk import Column
from evalreport.data.columns.finding import lacks, open_layout
from evalreport.data.columns.layout import Layout
from evalreport.data.columns.sources import ExtraReads, Sources, models_on
from evalreport.data.splits import is_random
from evalreport.feeds.cell_feeder import feeder_of
from evalreport.feeds.feeder import Lineup
from evalreport.feeds.kind import Claim, Entrant, TaskKind, all_kinds, kind_named
from evalreport.models.code import find_function
from evalreport.models.fitting.fitter import fitting_problems
from evalreport.models.fitting.recipes import recipes
from evalreport.models.inputs import input_column
from evalreport.models.traits import Role

Roles = Mapping[str, Role | None]
Unused = Iterator[tuple[str, str]]
"""Each key, with the reason."""


class Checked(NamedTuple):
    layouts: list[Layout]
    kinds: set[Kind] | None
    """None when a saved model's kind is still unknown."""


def check(config: Config, extra: ExtraReads, frames: Mapping[str, Any]) -> Checked:
    """Open the datasets, and refuse what shows without loading models. `frames` replace the sources they name."""
    problems, layouts, kinds = Problems(), [], set[Kind]()
    for name in frames:
        if name not in config.datasets:
            problems.add(f"data['{name}']: the config has no such dataset.{did_you_mean(str(name), config.datasets)}")
    roles = _roles(config, problems)
    for name in config.datasets:
        with problems.gather():
            layouts.append(_layout(Sources(config, name, frames.get(name), extra)))
    for layout in layouts:
        with problems.gather():
            if task := _kind_where_labelled(layout, layouts, roles):
                layout.spec = layout.spec.model_copy(update={"task": task})
            kinds.update(kind.name for kind in kinds_of_models(layout, roles).values())
    for column in config.report.example_columns:
        if len(layouts) == len(config.datasets) > 0 and all(each.table.find(column) is None for each in layouts):
            problems.add(f"{config.where('report', 'examples')}: {lacks(layouts[0].table, column)}")
    problems.refuse_if_any()
    Problems(unused_top_keys(config)).refuse_if_any()  # only now, since a mistake may have taken a model out
    return Checked(layouts, kinds if len(roles) == len(config.models) else None)


def kinds_of_models(layout: Layout, roles: Roles) -> dict[str, TaskKind]:
    """The kind of each model whose role is known. Refuses those that cannot be evaluated as that."""
    problems, kinds = Problems(), {}
    for entrant in _entrants(layout, roles):
        kinds[entrant.name] = kind = _kind_of(entrant)
        problems.found += [*_problems(entrant, kind), *kind.problems(entrant)]
        with problems.gather():
            input_column(layout, entrant.name)
    problems.refuse_if_any()
    return kinds


def _layout(sources: Sources) -> Layout:
    for kind in all_kinds():
        if sources.dataset.task in (None, kind.name) and (units := kind.unit_table(sources)):
            return units.layout(sources, kind.name)
    layout = open_layout(sources)
    for kind in all_kinds():
        layout = kind.reread(layout)
    return layout


def _entrants(layout: Layout, roles: Roles) -> list[Entrant]:
    names = [name for name in layout.models if name in roles or name in layout.outputs]
    return [Entrant(layout, name, roles.get(name), roles) for name in names]


def _kind_of(entrant: Entrant) -> TaskKind:
    return max(all_kinds(), key=lambda kind: kind.claims(entrant))


def _problems(entrant: Entrant, kind: TaskKind) -> Iterator[str]:
    """Those that a model of any kind can have."""
    layout, name, spec, split = entrant.layout, entrant.name, entrant.spec, entrant.layout.spec.split
    fitted = bool(spec.estimator or spec.pipeline)
    if (fitted or spec.load) and not feeder_of(kind).takes_estimators:
        yield f"{entrant.where()}: a {kind.model_noun} of `task: {kind.name}` is given as columns or a `function`."
    if fitted:
        yield from fitting_problems(layout, name)
    if not kind.supervised:
        return
    if layout.spec.task not in (None, kind.name):
        yield (
            f"{entrant.where()}: model '{name}' is a {kind.model_noun}, but dataset '{layout.name}' has "
            f"`task: {layout.spec.task}`. Change one of them, or keep them apart with the model's `datasets`."
        )
    if layout.spec.missing == "pending" and (is_random(split) or (fitted and not split)):
        yield (
            f"{layout.where('missing')}: rows that wait for a label cannot be split at random. Name the "
            "training rows with `split: {train: FILE}` or `split: {column: NAME}`, or set `missing: drop`."
        )
    if not layout.truth and (fitted or is_random(split)):
        yield (
            f"{layout.where()}: dataset '{layout.name}' needs a `target`, the column of true labels, to "
            f"{'fit' if fitted else 'split its rows for'} the {kind.model_noun} '{name}'."
        )
    if not entrant.predicts:
        keys = [key for key in kind.shared_keys if key in ("prediction", "score", "scores")]
        named = " or ".join(f"`{key}`" for key in (*keys, *kind.model_keys.columns))
        yield f"{entrant.where()}: model '{name}' needs {named}, to say where its predictions are."


def _kind_where_labelled(layout: Layout, layouts: Sequence[Layout], roles: Roles) -> Kind | None:
    """Without labels, little shows the kind of task. Its models then are what they are on the labelled datasets."""
    own = [one for one in _entrants(layout, roles) if _kind_of(one).supervised] if len(layouts) > 1 else []
    if layout.spec.task or layout.spec.positive or any(_kind_of(one).claims(one) > Claim.BY_DATA for one in own):
        return None
    labelled = [other for other in layouts if other is not layout and other.truth]
    others = [one for other in labelled for one in _entrants(other, roles)]
    kinds = [{_kind_of(other).name for other in others if other.name == one.name} for one in own]
    if not all(kinds) or len(found := set[str]().union(*kinds)) != 1 or found == {_kind_of(one).name for one in own}:
        return None
    if layout.target_sample or any(not other.target_sample and not other.targets for other in labelled):
        return None
    return found.pop()


def _roles(config: Config, problems: Problems) -> Roles:
    """The role of each model but the saved ones."""
    roles: dict[str, Role | None] = {}
    names = set(config.models)
    for name, spec in config.models.items():
        with problems.gather():
            if spec.load:
                if name not in config.objects:
                    from evalreport.models.saved.loading import check_file

                    check_file(config, name)
            elif spec.function:
                find_function(config, name)
                roles[name] = "predictor"
            elif spec.estimator or spec.pipeline:
                for recipe in recipes(config, name):
                    roles[name] = recipe.role
                    if spec.sweep and recipe.model.name in names:
                        problems.add(f"{config.where('models', name)}: two models are called '{recipe.model.name}'.")
                    names.add(recipe.model.name)
            else:
                roles[name] = None
    return roles


def unused_top_keys(config: Config) -> Iterator[str]:
    """The problems that the config alone shows."""
    for name in config.datasets:
        if not models_on(config, name):
            yield str(no_effect(config.where("datasets", name), name, "no model lists it under `datasets`"))
    for key, reason in _of_uncertainty(config):
        yield str(no_effect(config.where("uncertainty", key), f"uncertainty.{key}", reason))


def refuse_unused_keys(layout: Layout, lineups: Sequence[Lineup]) -> None:
    """Those that show once the kind of each model is known, before any row is read."""
    refusals = [no_effect(layout.where(*key.split(".")), key, reason) for key, reason in _of_dataset(layout, lineups)]
    for lineup in lineups:
        for name in lineup.names:
            for key, reason in _of_model(layout.config.models[name], lineup.kind):
                where = layout.config.where("models", name.partition("[")[0], *key.split(".", 1))
                refusals.append(no_effect(where, key, reason))
    Problems(map(str, refusals)).refuse_if_any()


def refuse_unused_class_keys(layout: Layout, tasks: Sequence[Task]) -> None:
    spec, reason = layout.spec, "no model is judged against classes"
    if not any(task.classes for task in tasks):
        given = {"classes": spec.classes, "labels": spec.labels and not spec.builtin, "positive": spec.positive}
        Problems(str(no_effect(layout.where(key), key, reason)) for key in given if given[key]).refuse_if_any()
    elif spec.positive and all(task.positive is None for task in tasks):
        reason = f"a {kind_named(tasks[0].kind).model_noun} has no positive class"
        raise no_effect(layout.where("positive"), "positive", reason)


def unread_columns(layout: Layout, read: Collection[Column]) -> Iterator[str]:
    """Only warnings, since leaving out a section is enough to make these keys unused."""
    spec, hidden = layout.spec, layout.config.report.examples is False
    if spec.features and set(layout.features).isdisjoint(read):
        yield "no model, metric, analysis or section reads the `features`."
    if spec.image and not spec.builtin and (hidden or (spec.image.column and not layout.extra.examples)):
        yield f"no `image` is shown, since {'`report.examples` is false' if hidden else 'no section shows rows'}."


def _of_uncertainty(config: Config) -> Unused:
    if (options := config.uncertainty) is None:
        return
    if options.reference and len(config.models) == 1 and not any(one.by or one.sweep for one in config.models.values()):
        yield "reference", "there is no other model to compare with it"
    if "false_alarms" in options.given and not any(gate.max_drop is not None or gate.analysis for gate in config.gates):
        yield "false_alarms", "no gate has `max_drop` or `analysis`"


def _of_dataset(layout: Layout, lineups: Sequence[Lineup]) -> Unused:
    spec, split, noun = layout.spec, layout.spec.split, lineups[0].kind.model_noun
    supervised = [lineup for lineup in lineups if lineup.kind.supervised]
    stratified = any(feeder_of(lineup.kind).stratified for lineup in supervised)
    if split and not supervised:
        keys = [key for key in ("folds", "test_size", "column", "train") if getattr(split, key)]
        yield ".".join(["split", *keys[:1]]), f"a {noun} is fitted and judged on every row"
    elif split and split.train and not any(lineup.recipes for lineup in supervised):
        yield "split.train", "no model is fitted to predict the target"
    elif split and split.folds and split.given.get("stratify") is False and stratified:
        yield "split.stratify", "folds are stratified wherever each row has one class"
    of_kinds = sorted({key for keys in spec.kind_keys() for key in keys.given})
    for key in of_kinds:
        if not any(key in lineup.kind.dataset_keys.keys_by_name() for lineup in lineups):
            yield key, f"a {noun} has no use for it"
    by_date = any(axis.every for slicer in layout.slicers for axis in slicer.axes)
    if spec.read.dates and not (by_date or spec.filter or layout.config.analyses or of_kinds):
        yield "read.dates", "no slice or filter reads a date"


def _of_model(spec: ModelSpec, kind: TaskKind) -> Unused:
    def keys(of: TaskKind) -> set[str]:
        return {*of.shared_keys, *of.model_keys.keys_by_name()}

    for key in sorted((set[str]().union(*map(keys, all_kinds())) - keys(kind)) & spec.given.keys()):
        yield key, f"the model is a {kind.model_noun}"
    if spec.read.dates:
        yield "read.dates", "dates are read as the dataset's `read` says"
    for parameter in sorted(spec.params.keys() & spec.sweep.keys()):
        yield f"params.{parameter}", "`sweep` sets that parameter"

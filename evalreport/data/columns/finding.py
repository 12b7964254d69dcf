"""Opens a dataset's tables and finds the config's columns in their headers."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

from evalreport.common.errors import Problems, RefusedError, did_you_mean
from evalreport.common.phrases import listed
from evalreport.config.kind_keys import OpenKeys
from evalreport.config.schema import Config, DatasetSpec, ModelSpec, SliceSpec
from evalreport.core.task import FOLD_SLICING
from evalreport.data.chunks.chunk import Column
from evalreport.data.columns.builtin import load_builtin
from evalreport.data.columns.layout import ANY_COLUMN, TARGET_FILE, KindColumns, Layout, Outputs
from evalreport.data.columns.slices import Axis, Slicer
from evalreport.data.tables import ROW_NUMBER, Table, frame_table, open_table

_BLANK = re.compile(r"\{\w+\}")


@dataclass(frozen=True)
class ExtraReads:
    """What the metrics and sections want besides truth and predictions."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """For each column, the name of a metric that reads it."""
    examples: bool = False
    """Some section shows rows."""
    features: bool = False
    """Some section draws the features."""
    distances: bool = False
    """Some listed metric needs the features."""
    lists_for: Callable[[str], bool] = field(default=lambda kind: False)
    """Whether a kind of task gets listed metrics in place of its default ones."""
    partial_measures: frozenset[str] = frozenset()
    """The measures that only some rows need have."""


def models_on(config: Config, dataset: str) -> dict[str, ModelSpec]:
    return {name: spec for name, spec in config.models.items() if dataset in (spec.datasets or [dataset])}


def open_layout(
    config: Config, name: str, demand: ExtraReads, frames: Mapping[str, Any], of_models: Mapping[str, Table] = {}
) -> Layout:
    """Reads headers only, and refuses with every column that is not there. `of_models` stand in for models' files."""
    table, spec = _open_dataset(config, name, frames)
    header = _Header(config, table, Problems())
    at = ("datasets", name)
    layout = Layout(
        config,
        name,
        spec,
        tables=(table,),
        target=None,
        features=(),
        ids=header.find_id(spec.id_columns, *at, "id"),
        weight=header.find(spec.weight, *at, "weight"),
        group=header.find(spec.group, *at, "group"),
        part=header.find(spec.split.column if spec.split else None, *at, "split", "column"),
        image=header.find(spec.image.column if spec.image else None, *at, "image", "column"),
    )
    layout = _with_outputs(_with_target(layout, header), header, of_models, demand)
    layout = _with_time(_with_slicers(layout, header), header)
    with header.problems.gather():
        layout = replace(layout, training=_open_training(layout))
    features = _trained_features(layout, header) if layout.training else _features(layout, header)
    layout = replace(layout, features=features, carried=_carried(layout, header, demand))
    header.problems.refuse_if_any()
    return layout


@dataclass(frozen=True)
class _Header:
    config: Config
    table: Table
    problems: Problems
    source: int = 0

    def find(self, called: str | None, *keys: str | int, why: str = "") -> Column | None:
        if called is None:
            return None
        if (name := self.table.find(called)) is None:
            self.problems.add(f"{self.config.where(*keys)}: {why}{lacks(self.table, called)}")
            return None
        return Column(name, called, self.source)

    def find_id(self, columns: Sequence[str], *keys: str) -> tuple[Column, ...]:
        """The id as one column, or nothing."""
        found = tuple(filter(None, [self.find(called, *keys) for called in columns]))
        if len(found) < 2:
            return found
        names = tuple(column.name for column in found)
        return (Column(", ".join(names), ", ".join(columns), self.source, parts=names),)


def lacks(table: Table, called: str) -> str:
    names = table.names_near(called)
    hint = did_you_mean(called, names) or f" Its columns are {listed(names, 12)}."
    return f"{table.name} has no column '{called}'.{hint}"


def wanted_columns(config: Config, name: str) -> list[str]:
    """The names that the header of a dataset's own table should hold."""
    spec = config.datasets[name]
    wanted = [*_named_by_dataset(spec), *(feature for feature in spec.features or () if "*" not in feature)]
    if spec.target_spec and spec.target_spec.path:
        wanted = [name for name in wanted if name not in (spec.target, *_mapped(spec.target_columns))]
    wanted += [column for model in models_on(config, name).values() if not model.path for column in _named(model)]
    return wanted


def _open_dataset(config: Config, name: str, frames: Mapping[str, Any]) -> tuple[Table, DatasetSpec]:
    spec = config.datasets[name]
    if isinstance(frames.get(name), Table):
        return frames[name], spec
    if name in frames:
        return frame_table(frames[name], f"data['{name}']", spec.filter, spec.read), spec
    if spec.builtin:
        frame, spec = load_builtin(spec)
        return frame_table(frame, f"{spec.builtin} (built in)", spec.filter), spec
    if not (spec.path or spec.database):
        raise RefusedError(f"{config.where('datasets', name)}: dataset '{name}' needs `path`, `builtin` or `database`.")
    wanted = wanted_columns(config, name)
    keys = ("datasets", name)
    source: dict[str, Any] = {"path": spec.path, "database": spec.database, "query": spec.query}
    return open_table(config, keys, **source, read=spec.read, wanted=wanted, filter=spec.filter), spec


def _with_target(layout: Layout, header: _Header) -> Layout:
    spec, at = layout.spec, ("datasets", layout.name, "target")
    if spec.target_spec and (path := spec.target_spec.path):
        if not spec.id_columns:
            header.problems.add(
                f"{layout.where('target')}: labels in a file of their own are joined on an id. Set `id` on dataset "
                f"'{layout.name}' to the column that both hold."
            )
        wanted = [*filter(None, [spec.target]), *_mapped(spec.target_columns), *spec.id_columns]
        table = open_table(layout.config, at, path=path, read=spec.target_spec.read, wanted=wanted)
        shared = [name for name in spec.id_columns if table.find(name)] or spec.id_columns
        layout = replace(layout, label_key=next(iter(header.find_id(shared, *at[:2], "id")), None))
        header = replace(header, table=table, source=TARGET_FILE)
        layout = replace(layout, tables=(layout.table, table), ids=layout.ids + header.find_id(shared, *at, "path"))
    layout = replace(layout, of_kind=_of_kind(layout, header, spec, *at[:2]))
    if spec.extract and not spec.target:
        header.problems.add(f"{layout.where('extract')}: `extract` needs one column as the `target`.")
    if spec.target:
        found = header.find(spec.target, *at)
        return replace(layout, target=found and replace(found, extract=spec.extract))
    return replace(layout, targets=_several(layout, header, spec.target_columns, *at))


def _with_time(layout: Layout, header: _Header) -> Layout:
    """Adds the periods of `time` as slices, unless `slices` already lists the same ones."""
    time, at = layout.spec.time, ("datasets", layout.name, "time")
    if time is None or (column := header.find(time.column, *at, "column")) is None:
        return layout
    spec = SliceSpec(column=time.column, every=time.every)
    alike = [one for one in layout.slicers if [axis.column for axis in one.axes] == [column]]
    same = next((one for one in alike if one.axes[0].spec.every == time.every), None)
    axis = Axis(column, spec, layout.config.where(*at), layout.spec.read.dates)
    slicers = (
        *(one for one in layout.slicers if one is not same),
        Slicer((axis,), same.variant if same else len(alike)),
    )
    return replace(layout, slicers=slicers, time_slicer=len(slicers) - 1)


def _open_training(layout: Layout) -> Table | None:
    spec = layout.spec
    if not (spec.split and spec.split.train and layout.target):
        return None
    keys = ("datasets", layout.name, "split", "train")
    table = open_table(layout.config, keys, path=(spec.split.train,), read=spec.read, wanted=[layout.target.name])
    if table.find(layout.target.name) is None:
        raise RefusedError(f"{layout.config.where(*keys)}: {lacks(table, layout.target.called)}")
    return table


def _named_by_dataset(spec: DatasetSpec) -> list[str]:
    roles = [spec.target, *spec.id_columns, spec.weight, spec.group, spec.time.column if spec.time else None]
    roles += [spec.split.column if spec.split else None, spec.image.column if spec.image else None]
    return [
        *filter(None, roles),
        *_mapped(spec.target_columns),
        *_named_by_kinds(spec),
        *(axis.column for cross in spec.slices for axis in cross),
    ]


def _mapped(*keys: str | Mapping[str, str] | None) -> list[str]:
    return [name for key in keys if isinstance(key, Mapping) for name in key.values()]


def _named(model: ModelSpec) -> list[str]:
    single, mapped = (
        [model.prediction, model.score, model.packed_scores],
        _mapped(model.prediction_columns, model.scores),
    )
    return [*filter(None, single), *mapped, *_named_by_kinds(model), *model.by, *model.measures.values()]


def _named_by_kinds(spec: OpenKeys) -> list[str]:
    given = [named for named, _ in spec.kind_columns().values()]
    return [*(named for named in given if isinstance(named, str) and not _is_pattern(named)), *_mapped(*given)]


def _of_kind(layout: Layout, header: _Header, spec: OpenKeys, *at: str) -> KindColumns:
    given, single, several = spec.kind_columns(), {}, {}
    for key, (named, _) in given.items():
        if not isinstance(named, str) or _is_pattern(named):
            several[key] = _several(layout, header, named, *at, key)
        elif column := header.find(named, *at, key):
            single[key] = column
    return KindColumns(single, several, {key: contents for key, (_, contents) in given.items()})


def _with_slicers(layout: Layout, header: _Header) -> Layout:
    """A slice column that the dataset lacks may come from a model's own file."""
    lent = {}
    for called in {axis.column for cross in layout.spec.slices for axis in cross if not header.table.find(axis.column)}:
        names = {source: table.find(called) for source, table in enumerate(layout.tables)}
        if holders := [Column(name, called, source) for source, name in names.items() if name]:
            lent[called] = holders
    slicers = _slicers(header, layout.spec, ("datasets", layout.name), {name: some[0] for name, some in lent.items()})
    twins = tuple((first, other) for first, *others in lent.values() for other in others)
    return replace(layout, slicers=tuple(slicers), twins=twins)


def _slicers(header: _Header, spec: DatasetSpec, at: tuple[str, str], lent: Mapping[str, Column]) -> Iterator[Slicer]:
    seen: dict[tuple[Column, ...], list[object]] = {}
    for index, cross in enumerate(spec.slices):
        where = header.config.where(*at, "slices", index)
        columns = [lent.get(axis.column) or header.find(axis.column, *at, "slices", index) for axis in cross]
        axes = tuple(
            Axis(column, axis, where, spec.read.dates) for column, axis in zip(columns, cross, strict=True) if column
        )
        earlier = seen.setdefault(tuple(axis.column for axis in axes), [])
        division = [(axis.bins, axis.every) for axis in cross]
        if axes and division not in earlier:
            yield Slicer(axes, len(earlier))
            earlier.append(division)
        if spec.split and spec.split.folds and [axis.column for axis in cross] == [FOLD_SLICING]:
            header.problems.add(f"{where}: `folds` adds the slices {FOLD_SLICING}=1 and so on. Remove this one.")


def _with_outputs(layout: Layout, own: _Header, stand_ins: Mapping[str, Table], demand: ExtraReads) -> Layout:
    config, ids, outputs = layout.config, list(layout.ids), {}
    headers: dict[object, _Header] = {None: own}
    if layout.has_target_file:
        headers["target"] = replace(own, table=layout.tables[TARGET_FILE], source=TARGET_FILE)
    for name, model in models_on(config, layout.name).items():
        file = stand_ins.get(name) or ((model.path, model.read) if model.path else None)
        with own.problems.gather():
            if file not in headers:
                wanted = [*_named(model), *layout.spec.id_columns]
                table = stand_ins.get(name) or open_table(
                    config, ("models", name), path=model.path, read=model.read, wanted=wanted
                )
                headers[file] = _Header(config, table, own.problems, len(headers))
                ids += headers[file].find_id(layout.spec.id_columns, "models", name, "path")
            if not (model.estimator or model.pipeline or model.load or model.function):
                outputs[name] = _outputs(layout, headers[file], name, model, demand)
    return replace(layout, tables=tuple(h.table for h in headers.values()), ids=tuple(ids), outputs=outputs)


def _outputs(layout: Layout, header: _Header, name: str, model: ModelSpec, demand: ExtraReads) -> Outputs:
    at = ("models", name)
    scores = {} if model.packed_scores else _several(layout, header, model.scores, *at, "scores")
    predictions = {} if model.prediction else _several(layout, header, model.prediction_columns, *at, "prediction")
    single = {key: header.find(getattr(model, key), *at, key) for key in ("prediction", "score")}
    of_kind = _of_kind(layout, header, model, *at)
    several = {**of_kind.several, "prediction": predictions, "scores": scores}
    truth = {replace(column, extract=None) for column in layout.truth_columns}
    exempt = {key for keys in model.kind_keys() if keys.may_name_target for key in keys.columns}
    named = [*single.items(), *of_kind.single.items()]
    for key, column in [*named, *((key, one) for key, some in several.items() for one in some.values())]:
        if column and column in truth and key not in exempt:
            header.problems.add(
                f"{header.config.where(*at, key)}: '{column.called}' is the target, so the model would be "
                "compared with itself. Name the column that holds its predictions."
            )
    if model.by and not layout.spec.id:
        header.problems.add(
            f"{header.config.where(*at, 'by')}: the rows of a long table are paired on an id. "
            f"Set `id` on dataset '{layout.name}' to the column or columns that say which case a row is about."
        )
    if single["prediction"] and model.extract:
        single["prediction"] = replace(single["prediction"], extract=model.extract)
    return Outputs(
        **single,
        predictions=predictions,
        scores=scores,
        of_kind=of_kind,
        packed=header.find(model.packed_scores, *at, "scores"),
        measures={
            measure: replace(column, graded=True, partial=measure in demand.partial_measures)
            for measure, column in _several(layout, header, model.measures, *at, "measures").items()
        },
        by=tuple(filter(None, [header.find(called, *at, "by") for called in model.by])),
    )


def _several(layout: Layout, header: _Header, named: str | Mapping[str, str] | None, *keys: str) -> dict[str, Column]:
    """The columns that a pattern or a map names, by their class or level."""
    if not isinstance(named, str):
        found = {label: header.find(column, *keys) for label, column in (named or {}).items()}
        return {label: column for label, column in found.items() if column}
    if not (columns := _candidates(layout, header, named)):
        header.problems.add(
            f"{header.config.where(*keys)}: no column of {header.table.name} fits "
            f"'{named}'. Its columns are {listed(header.table.columns, 12)}."
        )
    return columns


def _candidates(layout: Layout, header: _Header, pattern: str) -> dict[str, Column]:
    """The columns that fit a pattern, less those that say what a row is."""
    spec = layout.spec
    taken = _found(header.table, filter(None, [*spec.id_columns, None if header.source else spec.target]))
    taken.update(column.name for column in layout.truth_columns if column.source == header.source)
    fitting = _fitting(header.table, pattern).items()
    return {label: Column(name, name, header.source) for name, label in fitting if name not in taken}


def _is_pattern(name: str) -> bool:
    return bool(_BLANK.search(name))


def _fitting(table: Table, pattern: str) -> dict[str, str]:
    """The class or level that each fitting column names."""
    blank, filling = (ANY_COLUMN, ".+") if ANY_COLUMN in pattern else (_BLANK.findall(pattern)[0], "[0-9]*[.,_]?[0-9]+")
    before, _, after = pattern.strip().partition(blank)
    shape = re.compile(f"{re.escape(before)}({filling}){re.escape(after)}", re.IGNORECASE | re.DOTALL)
    fitting = {name: match[1] for name in table.columns if (match := shape.fullmatch(name.strip()))}
    paths = () if fitting else table.names_near(before)
    return fitting or {name: match[1] for name in paths if (match := shape.fullmatch(name)) and table.find(name)}


def _found(table: Table, names: Iterable[str]) -> set[str]:
    return {found for name in names if (found := table.find(name)) is not None}


def named_columns(layout: Layout, table: Table) -> set[str]:
    """The columns of a table that the dataset or any model of the config names outright."""
    names = [name for model in _models_reading(layout, table) for name in _named(model)]
    return _found(table, [*_named_by_dataset(layout.spec), *names])


def _models_reading(layout: Layout, table: Table) -> list[ModelSpec]:
    """A model with a file of its own has no say over a column of the same name in another file."""
    config, is_own = layout.config, table in (layout.table, layout.training)

    def reads(model: ModelSpec) -> bool:
        if not is_own:
            return bool(model.path)
        return not model.path or [*map(config.resolve, model.path)] == [*map(config.resolve, layout.spec.path)]

    return list(filter(reads, config.models.values()))


def _features(layout: Layout, header: _Header) -> tuple[Column, ...]:
    """Score columns that are named just like their classes are taken out once the classes are known."""
    table, at = header.table, ("datasets", layout.name, "features")
    taken, models = named_columns(layout, table), _models_reading(layout, table)
    taken.update(column.name for column in layout.truth_columns)
    keys: list[object] = [key for model in models for key in (model.prediction_columns, model.scores)]
    keys += [named for model in models for named, _ in model.kind_columns().values()]
    for pattern in {key for key in keys if isinstance(key, str)}:
        taken.update(_fitting(table, pattern) if pattern != ANY_COLUMN and _is_pattern(pattern) else ())
    taken = set(map(table.outermost, taken))
    free = [name for name in table.columns if name not in taken]
    if layout.spec.features is None:
        return tuple(Column(name, name) for name in free)
    features: list[Column] = []
    for entry in layout.spec.features:
        if table.find(entry) is None and any(mark in entry for mark in "*?["):
            matches = [name for name in free if fnmatchcase(name.strip().casefold(), entry.casefold())]
            if not matches:
                header.problems.add(
                    f"{header.config.where(*at)}: '{entry}' fits no column of {table.name} that is free of "
                    f"other roles. Those are {listed(free, 12) or 'none'}."
                )
            features += [Column(name, name) for name in matches]
        elif column := header.find(entry, *at):
            for role, holder in (("target", layout.target), ("split column", layout.part)):
                if holder and table.find(holder.called) == column.name:
                    message = f"'{entry}' is the {role}, so it cannot be a feature."
                    header.problems.add(f"{header.config.where(*at)}: {message}")
            features.append(column)
    return tuple(dict.fromkeys(features))


def _trained_features(layout: Layout, header: _Header) -> tuple[Column, ...]:
    """The training file decides what the features are, and the dataset must have them all."""
    assert layout.training
    features = _features(layout, replace(header, table=layout.training))
    found = [header.find(column.called, "datasets", layout.name, "split", "train") for column in features]
    return tuple(filter(None, found))


def _carried(layout: Layout, header: _Header, demand: ExtraReads) -> tuple[Column, ...]:
    columns = [
        header.find(name, "metrics", why=f"The metric '{metric}' reads '{name}', but ")
        for name, metric in demand.columns.items()
    ]
    shows_rows = demand.examples and layout.config.report.examples is not False
    if shows_rows or layout.config.export:
        columns.append(layout.id)
        if layout.spec.filter and not (layout.id and layout.config.report.shows(layout.id.called)):
            columns.append(Column(ROW_NUMBER, ROW_NUMBER))
    if shows_rows:
        # With several datasets, each shows those that it has.
        columns.append(layout.image)
        columns += [Column(name, one) for one in layout.config.example_columns() if (name := header.table.find(one))]
    return tuple({column.called: column for column in columns if column}.values())

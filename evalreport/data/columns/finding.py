"""Opens a dataset's tables and finds the config's columns in their headers."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from evalreport.common.errors import Problems, RefusedError, did_you_mean
from evalreport.common.phrases import listed
from evalreport.config.schema import DatasetSpec, ModelSpec, SliceSpec
from evalreport.core.task import FOLD_SLICING
from evalreport.data.chunks.chunk import Column
from evalreport.data.columns.layout import ANY_COLUMN, TARGET_FILE, Key, Layout, Outputs, config_key
from evalreport.data.columns.slices import Axis, Slicer
from evalreport.data.columns.sources import Sources, describing, open_builtin
from evalreport.data.tables import ROW_NUMBER, Table, open_table

_BLANK = re.compile(r"\{\w+\}")


@dataclass(frozen=True)
class Header:
    """Finds columns in one of a layout's tables. A column that is not there adds to the problems."""

    layout: Layout
    table: Table
    source: int = 0
    problems: Problems = field(default_factory=Problems)

    def find(self, called: str | None, where: str, why: str = "") -> Column | None:
        if called is None:
            return None
        if (name := self.table.find(called)) is None:
            self.problems.add(f"{where}: {why}{lacks(self.table, called)}")
            return None
        return Column(name, called, self.source)

    def find_all(self, names: Iterable[str], where: str) -> list[Column]:
        return [column for called in names if (column := self.find(called, where))]

    def find_id(self, names: Sequence[str], where: str) -> tuple[Column, ...]:
        """The id as one column, or nothing."""
        if len(found := self.find_all(names, where)) < 2:
            return tuple(found)
        parts = tuple(column.name for column in found)
        return (Column(", ".join(parts), ", ".join(names), self.source, parts=parts),)

    def find_keys(self, spec: DatasetSpec | ModelSpec, *at: str) -> dict[Key, Column]:
        """The columns of a dataset's truth, or of a model's outputs."""
        found: dict[Key, Column | None] = {}
        for key, named in _column_keys(spec).items():
            where = self.layout.config.where(*at, key)
            if not isinstance(named, str):
                found |= {(key, label): self.find(called, where) for label, called in named.items()}
            elif _is_pattern(key, named):
                found |= {(key, label): column for label, column in self._fitting(named, where).items()}
            elif column := self.find(named, where):
                found[key] = replace(column, extract=spec.extract) if key in ("target", "prediction") else column
        return {key: column for key, column in found.items() if column}

    def slicer(self, cross: Sequence[SliceSpec], where: str, lent: Mapping[str, Column] = {}) -> Slicer:
        """`lent` has the columns that come from other tables."""
        found = [(lent.get(spec.column) or self.find(spec.column, where), spec) for spec in cross]
        order = self.layout.spec.read.dates
        return Slicer(tuple(Axis(column, spec.bins, spec.every, order, where) for column, spec in found if column))

    def _fitting(self, pattern: str, where: str) -> dict[str, Column]:
        """The columns that fit a pattern, less those that say what a row is."""
        spec, fitting = self.layout.spec, _fitting(self.table, pattern)
        taken = _found(self.table, [*spec.id_columns, *(() if self.source else _named_outright(spec))])
        taken.update(column.name for column in self.layout.truth.values() if column.source == self.source)
        if fitting.keys() <= taken:
            self.problems.add(
                f"{where}: no column of {self.table.name} fits '{pattern}'. Its columns are "
                f"{listed(self.table.columns, 12)}."
            )
        return {label: Column(name, name, self.source) for name, label in fitting.items() if name not in taken}


def open_layout(sources: Sources, table: Table | None = None, of_models: Mapping[str, Table] = {}) -> Layout:
    """Reads headers only, and refuses with every column that is not there. The tables stand in for files."""
    spec, where = sources.dataset, sources.where
    if spec.builtin and sources.frame is None and not table:
        table, spec = open_builtin(spec)
    table = table or sources.table(wanted=wanted_columns(sources)).where(spec.filter, where("filter"))
    layout = Layout(sources.config, sources.name, spec, sources.extra, (table,))
    header = Header(layout, table)
    layout.ids = header.find_id(spec.id_columns, where("id"))
    layout.weight = header.find(spec.weight, where("weight"))
    layout.group = header.find(spec.group, where("group"))
    layout.part = header.find(spec.split.column if spec.split else None, where("split", "column"))
    image = header.find(spec.image.column if spec.image else None, where("image", "column"))
    _add_truth(layout, header)
    _add_outputs(layout, header, sources, of_models)
    _add_slicers(layout, header)
    with header.problems.gather():
        layout.training = _open_training(layout)
    layout.features = _features(layout, replace(header, table=layout.training or table))
    if layout.training:  # it decides what the features are, and the dataset must have them all
        layout.features = tuple(header.find_all((one.called for one in layout.features), where("split", "train")))
    layout.carried = _carried(layout, header, image)
    header.problems.refuse_if_any()
    return layout


def lacks(table: Table, called: str) -> str:
    names = table.names_near(called)
    hint = did_you_mean(called, names) or f" Its columns are {listed(names, 12)}."
    return f"{table.name} has no column '{called}'.{hint}"


def wanted_columns(sources: Sources) -> list[str]:
    """The names that the header of a dataset's own table should hold."""
    spec = sources.dataset
    elsewhere = set(_named_outright(spec) if spec.target_spec and spec.target_spec.path else ())
    own = [*_named_by_dataset(spec), *(feature for feature in spec.features or () if "*" not in feature)]
    of_models = [name for model in sources.models.values() if not model.path for name in _named_outright(model)]
    return [*(name for name in own if name not in elsewhere), *of_models]


def named_columns(layout: Layout, table: Table) -> set[str]:
    """The columns of a table that the dataset or any model of the config names outright."""
    names = [name for model in _models_reading(layout, table) for name in _named_outright(model)]
    return _found(table, [*_named_by_dataset(layout.spec), *names])


def _column_keys(spec: DatasetSpec | ModelSpec) -> dict[str, str | Mapping[str, str]]:
    """The keys that say where the truth or a model's outputs are, each with its column, pattern or map."""
    keys: dict[str, str | Mapping[str, str] | None]
    if isinstance(spec, DatasetSpec):
        keys = {"target": spec.target_columns}
    else:
        keys = {"prediction": spec.prediction_columns, "score": spec.score, "scores": spec.scores}
        keys["measures"] = spec.measures
    keys |= {key: named for key, (named, _) in spec.kind_columns().items()}
    return {key: named for key, named in keys.items() if named}


def _is_pattern(key: str, named: str) -> bool:
    if key in ("target", "prediction", "scores"):
        return ANY_COLUMN in named
    return key != "score" and bool(_BLANK.search(named))


def _named_outright(spec: DatasetSpec | ModelSpec) -> Iterator[str]:
    """The columns of the truth or of a model that are named without a pattern."""
    for key, named in _column_keys(spec).items():
        if not isinstance(named, str):
            yield from named.values()
        elif not _is_pattern(key, named):
            yield named
    yield from spec.by if isinstance(spec, ModelSpec) else ()


def _named_by_dataset(spec: DatasetSpec) -> list[str]:
    image = spec.image.column if spec.image else None
    return [*_named_outright(spec), *spec.id_columns, *describing(spec), *filter(None, [image])]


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


def _add_truth(layout: Layout, header: Header) -> None:
    spec, at = layout.spec, ("datasets", layout.name)
    if spec.target_spec and (path := spec.target_spec.path):
        if not spec.id_columns:
            header.problems.add(
                f"{layout.where('target')}: labels in a file of their own are joined on an id. Set `id` on dataset "
                f"'{layout.name}' to the column that both hold."
            )
        wanted = [*_named_outright(spec), *spec.id_columns]
        table = open_table(layout.config, (*at, "target"), path=path, read=spec.target_spec.read, wanted=wanted)
        shared = [name for name in spec.id_columns if table.find(name)] or spec.id_columns
        layout.label_key = next(iter(header.find_id(shared, layout.where("id"))), None)
        header = replace(header, table=table, source=TARGET_FILE)
        layout.tables += (table,)
        layout.ids += header.find_id(shared, layout.where("target", "path"))
    if spec.extract and not spec.target:
        header.problems.add(f"{layout.where('extract')}: `extract` needs one column as the `target`.")
    layout.truth = header.find_keys(spec, *at)


def _add_outputs(layout: Layout, own: Header, sources: Sources, stand_ins: Mapping[str, Table]) -> None:
    headers: dict[object, Header] = {None: own}
    for name, model in layout.models.items():
        file = stand_ins.get(name) or ((model.path, model.read) if model.path else None)
        with own.problems.gather():
            if file not in headers:
                table = stand_ins.get(name) or sources.table(name, [*_named_outright(model), *layout.spec.id_columns])
                headers[file] = replace(own, table=table, source=len(layout.tables))
                layout.tables += (table,)
                layout.ids += headers[file].find_id(layout.spec.id_columns, sources.where("path", model=name))
            if not (model.estimator or model.pipeline or model.load or model.function):
                layout.outputs[name] = _outputs(layout, headers[file], name, model)
            if model.by:
                layout.by[name] = headers[file].find_all(model.by, sources.where("by", model=name))
            if model.by and not layout.spec.id:
                raise RefusedError(
                    f"{sources.where('by', model=name)}: the rows of a long table are paired on an id. Set `id` on "
                    f"dataset '{layout.name}' to the column or columns that say which case a row is about."
                )


def _outputs(layout: Layout, header: Header, name: str, model: ModelSpec) -> Outputs:
    outputs = Outputs(header.find_keys(model, "models", name))
    truth = {(column.source, column.name) for column in layout.truth.values()}
    exempt = {key for keys in model.kind_keys() if keys.may_name_target for key in keys.columns}
    for key, column in outputs.items():
        if config_key(key) == "measures":
            outputs[key] = replace(column, graded=True, partial=key[1] in layout.extra.partial_measures)
        elif (column.source, column.name) in truth and config_key(key) not in exempt:
            header.problems.add(
                f"{layout.config.where('models', name, config_key(key))}: '{column.called}' is the target, so the "
                "model would be compared with itself. Name the column that holds its predictions."
            )
    return outputs


def _add_slicers(layout: Layout, header: Header) -> None:
    spec, lent = layout.spec, {}
    # A slice column that the dataset lacks may come from a model's own file.
    for called in {axis.column for cross in spec.slices for axis in cross if not header.table.find(axis.column)}:
        names = [table.find(called) for table in layout.tables]
        if holders := [Column(name, called, source) for source, name in enumerate(names) if name]:
            lent[called] = holders[0]
            layout.twins += tuple((holders[0], other) for other in holders[1:])
    for index, cross in enumerate(spec.slices):
        where = layout.where("slices", index)
        slicer = _as_variant(header.slicer(cross, where, lent), layout.slicers)
        if slicer not in layout.slicers:
            layout.slicers += (slicer,)
        if spec.split and spec.split.folds and [axis.column for axis in cross] == [FOLD_SLICING]:
            header.problems.add(f"{where}: `folds` adds the slices {FOLD_SLICING}=1 and so on. Remove this one.")
    if time := spec.time:  # its periods come last, even if `slices` lists the same ones
        slicer = header.slicer([SliceSpec(column=time.column, every=time.every)], layout.where("time", "column"))
        others = [one for one in layout.slicers if one != slicer]
        layout.slicers, layout.time_slicer = (*others, _as_variant(slicer, layout.slicers)), len(others)


def _as_variant(slicer: Slicer, earlier: Collection[Slicer]) -> Slicer:
    alike = [one for one in earlier if one.columns == slicer.columns]
    return replace(slicer, variant=[*alike, slicer].index(slicer))


def _open_training(layout: Layout) -> Table | None:
    spec = layout.spec
    if not (spec.split and spec.split.train and layout.target):
        return None
    keys = ("datasets", layout.name, "split", "train")
    table = open_table(layout.config, keys, path=(spec.split.train,), read=spec.read, wanted=[layout.target.name])
    if table.find(layout.target.name) is None:
        raise RefusedError(f"{layout.config.where(*keys)}: {lacks(table, layout.target.called)}")
    return table


def _models_reading(layout: Layout, table: Table) -> list[ModelSpec]:
    """A model with a file of its own has no say over a column of the same name in another file."""
    config, models = layout.config, layout.config.models.values()
    if table not in (layout.table, layout.training):
        return [model for model in models if model.path]
    own = [*map(config.resolve, layout.spec.path)]
    return [model for model in models if not model.path or [*map(config.resolve, model.path)] == own]


def _features(layout: Layout, header: Header) -> tuple[Column, ...]:
    """Score columns that are named just like their classes are taken out once the classes are known."""
    table, where = header.table, layout.where("features")
    taken = named_columns(layout, table) | {column.name for column in layout.truth.values()}
    for model in _models_reading(layout, table):
        for key, named in _column_keys(model).items():
            if isinstance(named, str) and named != ANY_COLUMN and _is_pattern(key, named):
                taken.update(_fitting(table, named))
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
                    f"{where}: '{entry}' fits no column of {table.name} that is free of other roles. Those are "
                    f"{listed(free, 12) or 'none'}."
                )
            features += [Column(name, name) for name in matches]
        elif column := header.find(entry, where):
            for role, holder in (("target", layout.target), ("split column", layout.part)):
                if holder and table.find(holder.called) == column.name:
                    header.problems.add(f"{where}: '{entry}' is the {role}, so it cannot be a feature.")
            features.append(column)
    return tuple(dict.fromkeys(features))


def _carried(layout: Layout, header: Header, image: Column | None) -> tuple[Column, ...]:
    config = layout.config
    columns = [
        header.find(name, config.where("metrics"), why=f"The metric '{metric}' reads '{name}', but ")
        for name, metric in layout.extra.columns.items()
    ]
    shows_rows = layout.extra.examples and config.report.examples is not False
    if shows_rows or config.export:
        columns.append(layout.id)
        if layout.spec.filter and not (layout.id and config.report.shows(layout.id.called)):
            columns.append(Column(ROW_NUMBER, ROW_NUMBER))
    if shows_rows:  # with several datasets, each shows those that it has
        columns += [image, *(Column(name, one) for one in config.example_columns() if (name := header.table.find(one)))]
    return tuple({column.called: column for column in columns if column}.values())

"""Drafts the config for one or more tables that no known tool wrote."""

import re
from collections.abc import Sequence

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed
from evalreport.guessing.fields import COST, MODEL, REPEAT, Field, fields_of, model_name, with_header_settled
from evalreport.guessing.files import DataFile, name_apart
from evalreport.guessing.readings import FEW, Clues, Reading, choose
from evalreport.guessing.tools import Keys, Tool, equals, in_quotes, models_of

_TRAINING = r"(?i)^train(ing)?([\W_]*(set|data))?$"
_HELD_OUT = r"(?i)^(test(ing)?|val(id(ation)?)?|dev|eval(uation)?|hold.?out|oot|calib(ration)?)([\W_]*(set|data))?$"
_MOST_SLICES, _MOST_MODELS, _FEWEST_CASES = 5, 50, 10


class AnyTable(Tool):
    def draft(self, files: Sequence[DataFile]) -> Keys:
        stated = [*filter(None, [self.flags.target, *self.flags.prediction])]
        files = [with_header_settled(file.reading(*stated) if stated else file) for file in files]
        tables = {file: fields_of(file) for file in files}
        self.notes += [warning for file in tables for warning in file.table.warnings]
        for file, (first, *_) in tables.items():
            if file.table.estimated_rows() > 2 * len(first.values) >= 2000:
                self.notes.append(f"Only the first {len(first.values):,} rows of {file.path} were looked at.")
        held_out = [file for file in tables if re.match(_HELD_OUT, file.name)]
        training = [file.path for file in tables if re.match(_TRAINING, file.name)]
        if files[1:] and held_out and len(held_out) + len(training) == len(files):
            roles = Roles(self, held_out[0], tables[held_out[0]])
            split = {"split": {"train": training[0]}} if training and self.flags.fit else {}
            self.notes += [f"{path} holds training rows, which are not evaluated." for path in training]
            datasets = {file.name: file.source | roles.dataset | split for file in held_out}
            return {"datasets": datasets, "models": roles.models, "metrics": roles.reading.metrics}
        if files[1:] and len(truths := self._truth_files(tables)) == 1:
            return self._with_truth_apart(truths[0], tables.pop(truths[0]), tables)
        each = {file: Roles(self, file, fields) for file, fields in tables.items()}
        roles = next(iter(each.values()))
        same = [one.name for one in roles.reading.truth.fields] if roles.reading.truth else []
        return roles.finished(self.paired({file: one.models for file, one in each.items()}, roles.dataset, same))

    def _truth_files(self, tables: dict[DataFile, list[Field]]) -> list[DataFile]:
        """Those that name a truth, or if none does, those that name no predictions."""
        target = self.flags.target
        named = [file for file, own in tables.items() if any(one.name == target if target else one.rank for one in own)]
        bare = [file for file, own in tables.items() if not any(one.is_output for one in own)]
        return named or bare

    def _with_truth_apart(self, truth: DataFile, known: list[Field], tables: dict[DataFile, list[Field]]) -> Keys:
        """Each model's file is read as if it had the columns of the truth's too."""
        name_apart(list(tables))
        models = {}
        for file, fields in tables.items():
            own, rows = {one.name: one.values for one in fields}, pl.int_range(len(known[0].values), eager=True)
            if key := next((one for one in known if one.is_unique and one.name in own), None):
                rows = own[key.name].cast(pl.String).replace_strict(key.values.cast(pl.String), rows, default=None)
            elif len(rows) != len(fields[0].values):
                raise RefusedError(f"{truth.path} and {file.path} have other rows, and no id that pairs them.")
            roles = Roles(self, file, [*fields, *(one.at(rows) for one in known if one.name not in own)], key)
            models[file] = roles.models
        if rows.has_nulls() and len(tables) == 1:  # a log, some of whose labels are still to come
            pending = {"target": truth.source | {"column": roles.dataset["target"]}, "missing": "pending"}
            return roles.finished({"datasets": {"": file.source | roles.dataset | pending}, "models": roles.models})
        columns = {"time": roles.time, "group": roles.group}
        lacking = {name: None for name, one in columns.items() if one and not truth.has(one.name)}
        dataset = truth.source | roles.dataset | lacking
        return roles.finished({"datasets": {"": dataset}, "models": models_of(models, truth)})


class Roles:
    """A table's reading as a dataset and models, with a role for the columns that the reading leaves."""

    def __init__(self, tool: Tool, file: DataFile, fields: list[Field], key: Field | None = None) -> None:
        self.notes = tool.notes
        self.part, self.parts = _split(file, [one for one in fields if one.name != tool.flags.target])
        if self.part and not self.parts:
            raise RefusedError(f"{file.path}: '{self.part.name}' marks every row for training, so none can be tested.")
        if self.part:
            kept = (self.part.values.cast(pl.String).is_in(self.parts) | tool.flags.fit).arg_true()
            fields = [one.at(kept) if len(kept) else one for one in fields if one is not self.part]
        self.clues = clues = Clues(fields, tool.flags)
        self.reading = reading = choose(clues, file.path)
        named = (key and key.name, *reading.keys.values())
        features = clues.features(reading) if reading.estimators else []
        unused = (one for one in clues.free if not (reading.has(one) or one in features))
        self.rest = [one for one in unused if not one.is_nested and one.name not in named]
        logged = [one for one in clues.dates if one.words & {"scored", "timestamp", "predicted"} or not clues.dates[1:]]
        self.time = None if reading.estimators else next((one for one in logged if "birth" not in one.words), None)
        self.group, key = None if "id" in reading.keys else clues.group, key or clues.id
        self.dataset: Keys = {"target": reading.truth and reading.truth.name, "id": key and key.name} | reading.keys
        self.dataset["features"] = [one.name for one in features]
        self.models = reading.estimators or _models(reading)
        if reading.outputs and not ("id" in reading.keys and reading.truth):
            self._pair_long_table()
        self._describe_rows()

    def _pair_long_table(self) -> None:
        """A column named like `model` takes several values within each case, whose rows agree on the truth."""
        truth = self.reading.truth.fields if self.reading.truth else []
        others = [one for one in (self.clues.group, *self.clues.dates, *self.rest) if one]
        models = [one for one in self.rest if one.words & MODEL and 1 < one.distinct <= _MOST_MODELS]
        keys = [
            one for one in others if not (one.is_fractional or one.has_gaps or one.is_unique or _is_incidental(one))
        ]
        singles = [[one] for one in sorted(keys, key=lambda one: ("id" not in one.words, -one.distinct))[:5]]
        for case in filter(None, [*singles, [one for one in keys if one not in models]] if models else ()):
            cases = _combinations(case)
            spread = {one: _combinations([*case, one]) / cases for one in (*others, *truth)}
            by = [one for one in models if spread[one] >= 1.5]
            if by and cases >= _FEWEST_CASES and all(spread[one] == 1 for one in truth):
                break
        else:
            return
        costs = {one.name: one.name for one in self.rest if one.is_number and one.words & COST and not one.has_gaps}
        for model in self.models.values():
            model |= {"by": _names(by), "measures": model.get("measures", {}) | costs}
        self.dataset["id"] = _names(case)
        if (pairs := _combinations([*case, *by])) < cases * _combinations(by) or len(by[0].values) % pairs:
            self.dataset["missing"] = "drop"
            self.notes.append("Some models lack some cases, so only those that all of them have are evaluated.")
        self.rest = [one for one in self.rest if spread[one] == 1 and [one] != case]
        self.time, self.group = (one if one and spread[one] == 1 else None for one in (self.time, self.group))

    def _describe_rows(self) -> None:
        reading, dataset, time, weight = self.reading, self.dataset, self.time, self.clues.weight
        few = [one for one in self.rest if 1 < len(one.classes) <= min(FEW, len(one.values) // 2)]
        few = sorted((one for one in few if not (_is_incidental(one) or one.is_output)), key=lambda one: one.is_number)
        labels = [one for one in reading.used if one.classes]
        if reading.truth and labels and _combinations(labels) < len(labels[0].values) / 2:  # `is_correct` is no slice
            few = [one for one in few if _combinations([*labels, one]) > _combinations(labels)]
        if "id" in reading.keys:  # its units have several rows, which must agree
            unit = next(one for one in self.clues.fields if one.name == reading.keys["id"])
            few = [one for one in few if _combinations([unit, one]) == unit.distinct]
        dataset |= {"slices": [one.name for one in few[:_MOST_SLICES]], "group": self.group and self.group.name}
        if time:
            span = (time.days[-1] - time.days[0]).days
            dataset["time"] = {"column": time.name, "every": "day" if span < 21 else "week" if span < 365 else "month"}
        needed = [one.source for one in reading.outputs if "extract" not in one.keys and reading.task != "text"]
        gaps = [one for part in filter(None, (reading.truth, *needed)) for one in part.fields if one.has_gaps]
        if gaps and not dataset.get("label_separator"):
            dataset.setdefault("missing", "pending" if time and gaps == [reading.truth] else "drop")
            self.notes.append(f"Rows with nothing in {listed([one.name for one in gaps])} are not scored.")
        if reading.truth:
            self.notes.append(f"'{reading.truth.name}' is the truth, and holds {reading.about}.")
        elif reading.rank is None:
            self.notes.append("No column is taken for the truth. If one is, name it with --target.")
        if unused := [one.name for one in self.rest if one.is_output]:
            self.notes.append(f"Left out, although named like predictions: {listed(unused)}.")
        if weight and weight in self.rest:
            self.notes.append(f"If '{weight.name}' holds sample weights, name it under the dataset's `weight`.")

    def finished(self, config: Keys) -> Keys:
        """With a dataset for each held-out part, or for a log without labels, one to compare its later rows with."""
        dataset, part, time, reading = config["datasets"][""], self.part, self.time, self.reading
        if part and reading.estimators and reading.truth and {"train", "test"} <= {*map(str.lower, part.classes)}:
            both = (name for name in part.classes if name.lower() in ("train", "test"))
            dataset |= {"filter": equals(part.name, *both), "split": {"column": part.name}}
        elif part and reading.estimators:
            self.notes.append(f"'{part.name}' is not used. It splits the rows of a target, by train and test.")
        elif part:
            names = {name if part.is_text else "test": name for name in self.parts}
            config["datasets"] = {name: dataset | {"filter": equals(part.name, one)} for name, one in names.items()}
            self.notes.append(f"Each held-out value of '{part.name}' is a dataset. Training rows are not evaluated.")
        elif time and not reading.truth and reading.rank is None:
            column, start = in_quotes(time.name), time.days[max(len(time.days) // 4, 1)]
            earlier = dataset | {"filter": f"{column} < '{start}'", "time": None}
            config["datasets"] = {"live": dataset | {"filter": f"{column} >= '{start}'"}, "earlier": earlier}
            config["analyses"] = [{"drift": {"reference": "earlier"}}]
            self.notes.append("Drift is measured from the first quarter of the days. A test set is a better reference.")
        return config | {"metrics": reading.metrics}


def _models(reading: Reading) -> Keys:
    """Labels and scores whose columns share a name are one model."""
    models: Keys = {}
    for output in reading.outputs:
        name = model_name(output.source.name, reading.truth.name if reading.truth else "") or "model"
        both = (models.get(name, {}), output.keys)
        have_scores = all(keys.keys() & {"score", "scores", "confidence"} for keys in both)
        if have_scores or (both[0] and ("prediction" in both[0]) == ("prediction" in both[1])):
            name = output.source.fields[0].name
        models[name] = models[name] | output.keys | {"threshold": None} if name in models else dict(output.keys)
    return models


def _split(file: DataFile, fields: Sequence[Field]) -> tuple[Field | None, list[str]]:
    """The column that says which rows trained the model, and its values that mark the others, the test rows first."""
    for one in (one for one in fields if 0 < one.distinct <= FEW and not one.is_nested):
        is_named, values = bool(one.words & {"split", "set", "subset", "partition", "part", "fold"}), one.values
        if is_named and one.is_text and file.has(one.name):  # The other parts may lie below the rows that were read.
            values = file.cells(one.name).to_series()
        values = values.drop_nulls().unique().cast(pl.String).sort()
        trains, held_out = values.str.contains(_TRAINING), values.str.contains(_HELD_OUT)
        if (trains.any() and (is_named or held_out.any())) or (len(values) > 1 and held_out.all()):
            return one, sorted(values.filter(~trains), key=lambda name: not name.lower().startswith("test"))
        if (marked := one.words - {"is", "in"}) in ({"train"}, {"training"}, {"test"}) and one.distinct == 2:
            return one, [value for value in values if (value.lower() in ("1", "true", "yes")) == (marked == {"test"})]
    return None, []


def _combinations(fields: Sequence[Field]) -> int:
    return pl.DataFrame({str(at): one.values for at, one in enumerate(fields)}).n_unique()


def _names(fields: Sequence[Field]) -> str | list[str]:
    return [one.name for one in fields] if fields[1:] else fields[0].name


def _is_incidental(field: Field) -> bool:
    """A cost, or the number of a repeat."""
    return field.is_number and bool(field.words & (COST | REPEAT)) and "id" not in field.words

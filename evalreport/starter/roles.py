"""Turns a table's reading into a dataset and models, with a role for the columns that the reading leaves."""

from collections.abc import Sequence

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed
from evalreport.guessing.fields import Field
from evalreport.guessing.files import DataFile
from evalreport.guessing.names import COST, MODEL, REPEAT, model_name
from evalreport.guessing.readings import FEW, Clues, Reading
from evalreport.guessing.tools import Keys, Tool, equals, in_quotes
from evalreport.starter.choosing import choose

TRAINING = r"(?i)^train(ing)?([\W_]*(set|data))?$"
HELD_OUT = r"(?i)^(test(ing)?|val(id(ation)?)?|dev|eval(uation)?|hold[\W_]?out|oot|calib(ration)?)([\W_]*(set|data))?$"
_MOST_SLICES, _MOST_MODELS, _FEWEST_CASES = 5, 50, 10


class Roles:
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
        self.rest = [one for one in clues.free if not (reading.has(one) or one.is_nested or one.name in named)]
        logged = [one for one in clues.dates if one.words & {"scored", "timestamp", "predicted"} or not clues.dates[1:]]
        self.time = None if reading.estimators else next((one for one in logged if "birth" not in one.words), None)
        self.group, key = None if "id" in reading.keys else clues.group, key or clues.id
        self.dataset: Keys = {"target": reading.truth and reading.truth.name, "id": key and key.name} | reading.keys
        self.models = self._estimators() if reading.estimators else _models(reading)
        if reading.outputs and not ("id" in reading.keys and reading.truth):
            self._pair_long_table()
        self._describe_rows()

    def _estimators(self) -> Keys:
        features = self.clues.features(self.reading)
        self.dataset["features"] = [one.name for one in features]
        self.rest = [one for one in self.rest if one not in features]
        fill = ["sklearn.impute.SimpleImputer"] * any(one.is_number and one.has_gaps for one in features)
        pipelines = {name: one for name, one in self.reading.estimators.items() if "pipeline" in one}
        return self.reading.estimators | {
            name: one | {"pipeline": fill + one["pipeline"]} for name, one in pipelines.items()
        }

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
        if (both[0] and ("prediction" in both[0]) == ("prediction" in both[1])) or all(map(_has_scores, both)):
            name = output.source.fields[0].name
        models[name] = models[name] | output.keys | {"threshold": None} if name in models else dict(output.keys)
    return models


def _has_scores(keys: Keys) -> bool:
    return not keys.keys().isdisjoint({"score", "scores", "confidence"})


def _split(file: DataFile, fields: Sequence[Field]) -> tuple[Field | None, list[str]]:
    """The column that says which rows trained the model, and its values that mark the others, the test rows first."""
    for one in (one for one in fields if 0 < one.distinct <= FEW and not one.is_nested):
        is_named, values = bool(one.words & {"split", "set", "subset", "partition", "part", "fold"}), one.values
        if is_named and one.is_text and file.has(one.name):  # The other parts may lie below the rows that were read.
            values = file.cells(one.name).to_series()
        values = values.drop_nulls().unique().cast(pl.String).sort()
        trains, held_out = values.str.contains(TRAINING), values.str.contains(HELD_OUT)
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

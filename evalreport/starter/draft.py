"""The text of a first config."""

import re
from collections.abc import Mapping
from typing import Any

from evalreport.common.phrases import quoted
from evalreport.core.task import Model, Task
from evalreport.feeds.kind import TaskKind
from evalreport.guessing.fields import Field
from evalreport.guessing.guess import Guess
from evalreport.starter.long_tables import find_long_table, is_measure
from evalreport.starter.roles import Roles, likely_slices
from evalreport.starter.sample import Sample

_FILL = {"estimator": "sklearn.impute.SimpleImputer"}
_WHY_READ = {"encoding": "how the text was saved", "header": "the first row seems to be data"}
_MOST_CATEGORIES = 50


class Draft:
    def __init__(self, sample: Sample, kind: TaskKind, guess: Guess, roles: Roles) -> None:
        self.sample, self.kind, self.guess, self.roles = sample, kind, guess, roles
        self.said: list[str] = []
        """What to tell the user."""
        self._lines: list[str] = []
        self._outputs = [field for model in guess.models for field in model.fields]
        self._long = find_long_table(sample.fields, guess)
        used = {*guess.truth, *self._outputs, *(self._long.by + self._long.varying if self._long else ())}
        self._rest = [field for field in roles.rest if field not in used]

    def text(self, name: str, path: str) -> str:
        self._lines = ["# The columns' roles are guesses from their values and names. Check them."]
        self._lines += [f"# Unsure: {_on_one_line(doubt)}" for doubt in self.guess.doubts]
        self._lines += ["datasets:", f"  {quoted(name)}:", f"    path: {quoted(path)}"]
        self._reading()
        self._dataset()
        self._lines += ["", "models:"]
        self._column_models()
        self._estimators()
        self._metrics()
        self.said += [f"Unsure: {doubt}" for doubt in self.guess.doubts]
        return "\n".join(self._lines) + "\n"

    def _key(self, key: str, value: Any, comment: str, remark: str = "") -> None:
        self._lines.append(f"    {key}: {quoted(value)}  # {comment}")
        self.said.append(f"{key}: {quoted(value)}{remark}")

    def _suggest(self, key: str, value: Any, comment: str) -> None:
        self._lines.append(f"    # {key}: {quoted(value)}  # {comment}")

    def _reading(self) -> None:
        sample = self.sample
        self.said += sample.table.warnings
        if sample.rows_seen:
            self.said.append(f"Looked at the first {sample.rows_seen:,} rows only.")
        if sample.doubtful:
            self.said.append(f"Left out {quoted(sample.doubtful)}: bytes, or numbers that need `read.decimal`.")
        if sample.read:
            self._key("read", sample.read, "; ".join(_WHY_READ[option] for option in sample.read))

    def _dataset(self) -> None:
        guess, roles = self.guess, self.roles
        if guess.target:
            self._key("target", guess.target, "the true values", f", with {guess.summary}")
        else:
            self.said.append(
                f"No target, so this is {self.kind.name}. If a column is the truth, name it with --target."
            )
        for key in guess.keys:
            self._key(key.name, key.value, key.why)
        for key in guess.suggested:
            self._suggest(key.name, key.value, key.why)
        if self._long:
            self._key("id", _names(self._long.id), "names each case, on which the models' rows are paired")
        elif roles.id:
            self._key("id", roles.id.name, "names each row, and pairs it between runs")
        if roles.group and not (self._long and roles.group in self._long.id):
            self._suggest("group", roles.group.name, "if rows that share it are not independent")
        if roles.weight:
            self._suggest("weight", roles.weight.name, "if this is a sample weight")
        if guess.estimators or not self.kind.supervised:
            self._features()
        elif slices := likely_slices([field for field in self._rest if field is not roles.weight]):
            self._key("slices", [field.name for field in slices], "results for each value of these")
        if roles.part and self.kind.supervised:
            self._key("split", {"column": roles.part.name}, "only the rows that it marks as test are evaluated")
        elif guess.estimators and self.kind.supervised:
            self._suggest("split", {"folds": 5}, "to cross-validate; a quarter of the rows is held out by default")
        self._gaps()

    def _gaps(self) -> None:
        # Where an empty answer counts as wrong, it is no gap.
        strict = [
            one.fields[0] for one in self.guess.models if self.guess.classes and {"extract", "invalid"} & {*one.keys}
        ]
        needed = [*self.guess.truth, *(field for field in self._outputs if field not in strict)]
        may_be_empty = any(key.name == "label_separator" for key in self.guess.keys)
        gaps = [field.name for field in needed if field.gaps and not may_be_empty]
        if gaps:
            remark = f", since some rows have nothing in {quoted(gaps[:5])}"
            self._key("missing", "drop", "leaves out, and counts, rows with no label or score", remark)
        elif self._long and not self._long.is_complete:
            remark = ", since some models lack some cases"
            self._key("missing", "drop", "compares the models on the cases that all of them have", remark)

    def _features(self) -> None:
        supervised = self.kind.supervised
        features = _telling(self._rest, distances=not supervised)
        if left_out := [field.name for field in self._rest if field not in features]:
            why = "dates, or text with many values" if supervised else "only numbers make fair distances"
            self.said.append(f"Left out of the features: {quoted(left_out)} ({why}).")
        others = {*self.guess.truth, *self._outputs, self.roles.id, self.roles.part if supervised else None} - {None}
        columns = self.sample.table.columns
        if features and (len(features) + len(others) != len(columns) or any(f.name not in columns for f in features)):
            self._key("features", [field.name for field in features], "the columns to learn from")

    def _column_models(self) -> None:
        models, names = self.guess.models, set()
        for number, model in enumerate(models, 1):
            name = model.name or ("model" if len(models) == 1 else _first_word(model.keys))
            name = f"{name}_{number}" if name in names else name
            names.add(name)
            keys = dict(model.keys)
            if self._long:
                keys["by"] = _names(self._long.by)
                if measures := [field.name for field in self._long.varying if is_measure(field) and not field.gaps]:
                    keys["measures"] = measures
            self._entry(name, keys)
            for key in model.suggested:
                self._suggest(key.name, key.value, key.why)
            self.said.append(f"model {quoted(name)}: {quoted(keys)[1:-1]}")

    def _estimators(self) -> None:
        has_gaps = any(field.numbers is not None and field.gaps for field in self._rest)
        for name, keys in self.guess.estimators.items():
            fill = {"pipeline": [_FILL, *keys["pipeline"]]} if has_gaps and "pipeline" in keys else {}
            self._entry(name, {**keys, **fill})
        if self.guess.estimators and self.guess.target:
            self.said.append(
                f"No column looks like predictions, so {len(self.guess.estimators)} estimators will be fitted. "
                "To cluster the rows instead, use --no-target."
            )

    def _entry(self, name: str, keys: Mapping[str, Any]) -> None:
        self._lines.append(f"  {quoted(name)}:")
        for key, value in keys.items():
            if key == "pipeline":
                self._lines += ["    pipeline:", *(f"      - {quoted(step)}" for step in value)]
            else:
                self._lines.append(f"    {key}: {quoted(value)}")

    def _metrics(self) -> None:
        """The set that a config without `metrics` would get."""
        guess = self.guess
        models = tuple(
            Model(name="", scores=one.scores, levels=one.levels, unlabelled=one.unlabelled) for one in guess.models
        )
        models = models or (Model(name="", scores="probabilities"),)
        target = str(guess.target) if guess.target else None
        task = Task(dataset="", kind=self.kind.name, rows=0, models=models, classes=guess.classes, target=target)
        metrics = self.kind.default_metrics(task)
        self._lines += ["", "# The first metric ranks the models. `evalreport metrics` lists them all.", "metrics:"]
        self._lines += [f"  - {metric}" for metric in metrics]
        self._lines += ["", "# To fail a run that is worse than the baseline, beyond noise:", "# gates:"]
        self._lines += [f"#   - {{metric: {metrics[0]}, max_drop: 0.01}}"]


def _on_one_line(text: str) -> str:
    """Text that stays within its comment."""
    return "".join(character if character.isprintable() else " " for character in text)


def _first_word(keys: Mapping[str, Any]) -> str:
    """Of the first column or pattern that a model names."""
    return str(re.split(r"[{}\s]|_(?=\{)", str(next(iter(keys.values()))))[0]) or "model"


def _names(fields: list[Field]) -> str | list[str]:
    return fields[0].name if len(fields) == 1 else [field.name for field in fields]


def _telling(fields: list[Field], *, distances: bool) -> list[Field]:
    """Each category becomes a feature, and once scaled, a column of dates outweighs all the measurements."""
    numbers = [field for field in fields if field.numbers is not None]
    if distances and numbers:
        return numbers
    return [field for field in fields if field.numbers is not None or field.distinct <= _MOST_CATEGORIES] or fields

"""The text of a first config."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from evalreport.data.labels.classes import usual_positive
from evalreport.kinds import kind_named
from evalreport.starter.outputs import Guess
from evalreport.starter.roles import Roles
from evalreport.starter.sample import Column, Sample
from evalreport.task import Model, Task

_YAML_WORDS = {"null", "true", "false", "yes", "no", "on", "off"}
_FILL = "{estimator: sklearn.impute.SimpleImputer}"
_SCALE = "{estimator: sklearn.preprocessing.StandardScaler}"
_WHY_READ = {
    "encoding": "how the text was saved",
    "header": "the first row seems to be data",
}
_MOST_CATEGORIES = 50


def quoted(value: Any) -> str:
    """One line of YAML that means this value, whatever its text holds."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{quoted(key)}: {quoted(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(quoted, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"[^\W\d][\w./-]*", value) and value.lower() not in _YAML_WORDS:
        return value
    escaped = (f"\\{c}" if c in '"\\' else c if c.isprintable() else f"\\U{ord(c):08x}" for c in value)
    return f'"{"".join(escaped)}"'


@dataclass
class Draft:
    lines: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)

    def key(self, key: str, value: Any, comment: str, guess: str | None = None) -> None:
        self.lines.append(f"    {key}: {quoted(value)}  # {comment}")
        self.guesses.append(guess or f"{key}: {quoted(value)}")

    def suggest(self, key: str, value: Any, comment: str) -> None:
        self.lines.append(f"    # {key}: {quoted(value)}  # {comment}")


def draft(sample: Sample, roles: Roles, name: str, path: str) -> Draft:
    text = Draft(["# The columns' roles are guesses from their names and values. Check them.", "datasets:"])
    text.lines += [f"  {quoted(name)}:", f"    path: {quoted(path)}"]
    text.guesses += sample.table.warnings
    if sample.partial:
        text.guesses.append(f"Looked at the first {len(sample.columns[0].values):,} rows only.")
    usable = {column.name for column in sample.columns}
    if unusable := [column for column in sample.table.columns if column not in usable]:
        text.guesses.append(f"Left out {quoted(unusable)}: lists, bytes, or numbers that need `read.decimal`.")
    if sample.read:
        text.key("read", sample.read, "; ".join(_WHY_READ[option] for option in sample.read))
    _labels(text, roles)
    _other_roles(text, sample, roles)
    text.lines += ["", "models:"]
    if roles.models:
        _column_models(text, roles.models)
    else:
        _estimators(text, roles)
    metrics = _metrics(roles)
    text.lines += [
        "",
        "# The first metric ranks the models. `evalreport metrics` lists them all.",
        "metrics:",
    ]
    text.lines += [f"  - {metric}" for metric in metrics]
    text.lines += ["", "# To fail a run that is worse than the baseline, beyond noise:", "# gates:"]
    text.lines += [f"#   - {{metric: {metrics[0]}, max_drop: 0.01}}"]
    return text


def _labels(text: Draft, roles: Roles) -> None:
    if not roles.target:
        text.guesses.append("No target, so this is clustering. If a column holds true labels, name it with --target.")
        return
    guess = f"target: {quoted(roles.target.name)}, with {len(roles.target.classes):,} classes"
    text.key("target", roles.target.name, "the true labels", guess)
    if roles.renamed:
        guess = f"labels: {quoted(roles.renamed)}, guessed from the classes' order"
        text.key("labels", roles.renamed, "guessed from the classes' order", guess)
    if roles.positive:
        text.key("positive", roles.renamed.get(roles.positive, roles.positive), "the class to detect")
    elif len(roles.target.classes) == 2 and not usual_positive(roles.target.classes):
        text.suggest("positive", roles.target.classes[0], "name the class to detect; until then both are averaged")


def _other_roles(text: Draft, sample: Sample, roles: Roles) -> None:
    if roles.id:
        text.key("id", roles.id.name, "names each row, and pairs it between runs")
    if roles.group:
        text.suggest("group", roles.group.name, "if rows that share it are not independent")
    if roles.weight:
        text.suggest("weight", roles.weight.name, "if this is a sample weight")
    slices = [column.name for column in roles.slices]
    if not _needs_features(roles):
        if roles.part:
            text.key("split", {"column": roles.part.name}, "only the rows that it marks as test are evaluated")
        if slices:
            text.key("slices", slices, "results for each value of these")
    else:
        _features(text, sample, roles)
    needed = [*filter(None, [roles.target]), *(column for model in roles.models for column in model.columns)]
    if gaps := [column.name for column in needed if column.gaps]:
        guess = f"missing: drop, since some rows have nothing in {quoted(gaps[:5])}"
        text.key("missing", "drop", "leaves out, and counts, rows with no label or score", guess)


def _needs_features(roles: Roles) -> bool:
    return all("cluster" in model.keys for model in roles.models)


def _features(text: Draft, sample: Sample, roles: Roles) -> None:
    fits_classifiers = roles.target is not None and not roles.models
    part = roles.part if fits_classifiers else None
    candidates = [column for column in roles.rest if column is not part]
    features = _telling(candidates, distances=not fits_classifiers)
    if left_out := [column.name for column in candidates if column not in features]:
        why = "dates, or text with many values" if fits_classifiers else "only numbers make fair distances"
        text.guesses.append(f"Left out of the features: {quoted(left_out)} ({why}).")
    others = {roles.target, roles.id, part, *(column for model in roles.models for column in model.columns)}
    if features and len(features) + len(others - {None}) < len(sample.table.columns):
        text.key("features", [column.name for column in features], "the columns to learn from")
    if part:
        text.key("split", {"column": part.name}, "says which rows fit and which test")
    elif fits_classifiers:
        text.suggest("split", {"folds": 5}, "to cross-validate; a quarter of the rows is held out by default")


def _telling(columns: list[Column], *, distances: bool) -> list[Column]:
    """Each category becomes a feature, and once scaled, a column of dates outweighs all the measurements."""
    numbers = [column for column in columns if column.numbers is not None]
    if distances and numbers:
        return numbers
    return [c for c in columns if c.numbers is not None or c.distinct <= _MOST_CATEGORIES] or columns


def _column_models(text: Draft, models: list[Guess]) -> None:
    names: set[str] = set()
    for number, model in enumerate(models, 1):
        name = model.name or ("model" if len(models) == 1 else model.columns[0].name)
        name = f"{name}_{number}" if name in names else name
        names.add(name)
        text.lines += [
            f"  {quoted(name)}:",
            *(f"    {key}: {quoted(value)}" for key, value in model.keys.items()),
        ]
        if "score" in model.keys and "prediction" not in model.keys:
            text.suggest("threshold", 0.5, "the lowest score that counts as positive")
        text.guesses.append(f"model {quoted(name)}: {quoted(model.keys)[1:-1]}")


def _estimators(text: Draft, roles: Roles) -> None:
    fill = [_FILL] if any(column.numbers is not None and column.gaps for column in roles.rest) else []

    def pipeline(name: str, *steps: str) -> None:
        text.lines += [f"  {name}:", "    pipeline:", *(f"      - {step}" for step in (*fill, *steps))]

    if roles.target:
        text.lines += [
            "  baseline:  # always the commonest class",
            "    estimator: sklearn.dummy.DummyClassifier",
        ]
        pipeline(
            "logistic",
            _SCALE,
            "{estimator: sklearn.linear_model.LogisticRegression, params: {max_iter: 1000}}",
        )
        text.lines += ["  forest:", "    estimator: sklearn.ensemble.RandomForestClassifier"]
        text.guesses.append(
            "No column looks like predictions, so a baseline and two estimators will be fitted. "
            "To cluster the rows instead, use --no-target."
        )
    else:
        pipeline("kmeans", _SCALE, "{estimator: sklearn.cluster.KMeans, params: {n_init: 10}}")
        most = max(2, min(8, len(roles.rest[0].values) - 1))
        text.lines.append(f"    sweep: {{n_clusters: {list(range(2, most + 1))}}}")


def _metrics(roles: Roles) -> list[str]:
    """The set that a config without `metrics` would get."""
    clustering = roles.target is None or any("cluster" in model.keys for model in roles.models)
    offers = [_scores(model) for model in roles.models] or ["probabilities"]
    task = Task(
        dataset="",
        kind="clustering" if clustering else "classification",
        rows=0,
        models=tuple(Model(name="", scores=scores) for scores in offers),
        classes=tuple(roles.target.classes if roles.target else ()),
    )
    return kind_named(task.kind).default_metrics(task)


def _scores(model: Guess) -> Literal["none", "margins", "probabilities"]:
    columns = [column for column in model.columns if column.name != model.keys.get("prediction")]
    if not columns:
        return "none"
    return "probabilities" if all(column.is_share for column in columns) else "margins"

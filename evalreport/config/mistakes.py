"""Finds the mistakes in a config, words them for someone who wrote YAML, and takes them out."""

import math
import re
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from evalreport.common.errors import Problems, RefusedError, did_you_mean
from evalreport.common.phrases import joined
from evalreport.common.resources import least_memory
from evalreport.config.datasets import DatasetSpec
from evalreport.config.document import Keyed, KeyPath, Listed, place_in, trail, typed
from evalreport.config.forms import Keys, UnknownKeyError
from evalreport.config.kind_keys import OpenKeys
from evalreport.config.models import ModelSpec
from evalreport.config.schema import Config, GateSpec

MAX_MODELS, _MOST_CHECKS = 1000, 100_000
_EXPECTED = {
    "string_type": "should be one name or text",
    "tuple_type": "should be a list",
    **dict.fromkeys(["dict_type", "model_type"], "should hold keys with values"),
    **dict.fromkeys(["bool_type", "bool_parsing"], "should be true or false"),
    **dict.fromkeys(["byte_size", "byte_size_unit"], "should be a size such as 2GB"),
    "int_from_float": "should be a whole number",
    "too_short": "should list at least {min_length}",
    "too_long": "should list at most {max_length}",
    "value_error": "{error}",
}
"""Where pydantic's own words speak of Python's types."""
_OTHER_WORDS = {"file": "path", "label": "target", "pred": "prediction", "proba": "score", "sep": "separator"}
"""What other tools call our keys, where spelling alone would find none or the wrong one."""
_short = reprlib.Repr()
_short.maxstring, _short.maxlevel = 60, 2
_COLUMNS = ("prediction", "score", "scores")
_FITTED = ("estimator", "pipeline")
_READY = ("load", "function")
_ONLY_WITH = {
    "threshold": ("score", "scores", *_FITTED, *_READY),
    "invalid": ("prediction", *_READY),
    "extract": ("prediction", "path", *_READY),
    "params": ("estimator",),
    "input": (*_FITTED, *_READY),
    **dict.fromkeys(["read", "match"], ("path",)),
    **dict.fromkeys(["sweep", "fit_weight"], _FITTED),
    **dict.fromkeys(["trust", "output", "unseen_categories"], ("load",)),
    **dict.fromkeys(["batch_size", "timeout", "version", "cache"], ("function",)),
}
"""For a model's key, the keys of which one must stand beside it."""


@dataclass
class Mistake(Exception):
    keys: KeyPath
    message: str | None
    """None when it only follows from a mistake that was already reported."""
    lack: bool = False
    """Something is absent from the entry at `keys`, which is no news if a key was pruned from it."""
    prune: KeyPath | None = None
    """What to take out so that the rest can be checked. The entry at `keys` by default."""
    meant: str | None = None
    """The key that an unknown one was probably meant to be."""


def without_mistakes(document: Keyed, file: Path | None, problems: Problems) -> Config | None:
    """Validates again and again, each time with one more mistake reported and taken out."""
    entries = sum(len(part) for part in document.values() if isinstance(part, Keyed | Listed))
    for _ in range(1 + _MOST_CHECKS // max(entries, 500)):  # a very long config has only its first mistakes listed
        try:
            _check_rules(config := Config.model_validate(document).read_from(document, file), document)
            return config
        except ValidationError as invalid:
            mistake = _explained(invalid, document)
        except Mistake as broken:
            mistake = broken
        steps = trail(document, mistake.keys)
        entry = steps[-1][0][steps[-1][1]] if steps else document
        if mistake.message and not (mistake.lack and getattr(entry, "pruned", None)):
            problems.add(f"{place_in(document, file, mistake.keys)}: {mistake.message}")
        if not (steps := trail(document, mistake.prune or mistake.keys)):
            break
        container, key = steps[-1]
        if mistake.meant and key == mistake.keys[-1] and mistake.meant not in container:
            container.put(mistake.meant, container[key], container.places[key])
        del container[key], container.places[key]
        container.pruned.add(key)
    return None


def _explained(invalid: ValidationError, document: Keyed) -> Mistake:
    """One of pydantic's errors. A missing key comes last, since its entry can then be checked no further."""
    error = min(invalid.errors(include_url=False), key=lambda one: one["type"] == "missing")
    keys, context, given = error["loc"], error.get("ctx", {}), error["input"]
    if isinstance(unknown := context.get("error"), UnknownKeyError):
        return _unknown_key((*keys, unknown.key), unknown.known)
    if error["type"] == "missing":
        return Mistake(keys[:-1], f"`{keys[-1]}` is missing.", lack=True)
    expected = _EXPECTED.get(error["type"])
    complaint = expected.format(**context) if expected else error["msg"].removeprefix("Input ")
    if keys[:1] != ("notify",):  # any value there may be a secret URL that was put in the wrong place
        complaint += f", but it is {'empty' if given in ('', None) else _short.repr(typed(given))}"
    hint = did_you_mean(str(given), re.findall("'(.*?)'", context.get("expected", "")))
    written = [key for _, key in trail(document, keys)]
    name = next((key for key in reversed(written) if isinstance(key, str)), "")
    subject = f"an item of `{name}`" if written and isinstance(written[-1], int) else f"`{name}`"
    return Mistake(keys, f"{subject} {complaint}.{hint}", lack=error["type"] == "too_short")


def _unknown_key(keys: KeyPath, known: Mapping[str, Any]) -> Mistake:
    key = str(keys[-1])
    ours = _OTHER_WORDS.get(key.casefold(), key.casefold())
    parent = next((name for name, form in known.items() if ours in _keys_within(form)), None)
    close = [ours] if ours in known else get_close_matches(key.casefold(), known, n=1, cutoff=0.7)
    if "://" in key:
        return Mistake(keys, "a URL stands where a key should. Write it as `url: ...`, in quotes.")
    if close and not (parent and close[0].endswith(f"_{ours}")):  # `separator` is no slip for `label_separator`
        return Mistake(keys, f"unknown key '{key}'. Did you mean '{close[0]}'?", meant=close[0])
    if ":" in key:
        return Mistake(keys, f"unknown key '{key}'. Put a space after the colon.")
    hint = f"Did you mean to put it under `{parent}`?" if parent else f"The keys here are: {', '.join(known)}."
    return Mistake(keys, f"unknown key '{key}'. {hint}")


def _keys_within(form: Any) -> list[str]:
    if isinstance(form, type) and issubclass(form, Keys):
        return list(form.keys_by_name())
    return [key for part in get_args(form) for key in _keys_within(part)]


def _check_rules(config: Config, document: Keyed) -> None:
    """Raises the first `Mistake` against a rule that spans several keys."""

    def refer(part: str, name: str | None, keys: KeyPath, prune: KeyPath) -> None:
        known, pruned = getattr(config, part), [str(key) for key in document[part].pruned]
        families = tuple(f"{key}[" for key, spec in known.items() if part == "models" and (spec.sweep or spec.by))
        if name is None or name in known or name.rpartition("=")[0].startswith(families):
            return
        hint = did_you_mean(name, [*known, *pruned]) or f" The {part} are: {', '.join(list(known)[:20])}."
        is_news = name not in pruned and name.partition("[")[0] not in pruned
        raise Mistake(keys, f"there is no {part[:-1]} named '{name}'.{hint}" if is_news else None, prune=prune)

    for name, dataset in config.datasets.items():
        _dataset(dataset, ("datasets", name))
    count = 0
    for name, model in config.models.items():
        at: KeyPath = ("models", name)
        if (count := count + math.prod(map(len, model.sweep.values()))) > MAX_MODELS:
            raise RefusedError(
                f"{config.where(*at)}: with '{name}' there are more than {MAX_MODELS:,} models, "
                "which is the limit. Each combination of a sweep counts. Divide them between configs."
            )
        for wanted in model.datasets or ():
            refer("datasets", wanted, (*at, "datasets"), at)
        if choice := model.threshold_choice:
            refer("datasets", choice.choose_on, (*at, "threshold", "choose_on"), (*at, "threshold"))
        _model(model, at)
    for index, gate in enumerate(config.gates):
        _gate(gate, at := ("gates", index))
        for key in ("dataset", "model"):
            refer(f"{key}s", own := getattr(gate, key), (*at, key), at)
            refer(f"{key}s", rival := getattr(gate.against, key, None), (*at, "against"), at)
            if rival and rival == own:
                raise Mistake((*at, "against"), f"this gate compares '{own}' with itself.", prune=at)
    if config.uncertainty:
        refer("models", config.uncertainty.reference, at := ("uncertainty", "reference"), at)
    least = max(least_memory(), 10**6) * (2 if config.engine.dask == "local" else 1)  # a worker has libraries too
    if config.engine.memory is not None and config.engine.memory < least:
        advice = "with its unit, as in 2GB. The libraries of each process take most of that"
        raise Mistake(("engine", "memory"), f"`memory` should be {least // 10**6}MB or more, {advice}.")


class _Entry:
    """A mapping in the config, with the rules on which of its keys go together."""

    def __init__(self, spec: Keys, at: KeyPath) -> None:
        self.at, self.given = at, {key for key, value in spec.given.items() if value not in (None, (), {})}

    def has(self, *keys: str) -> list[str]:
        return [key for key in keys if key in self.given]

    def exclusive(self, *groups: Sequence[str]) -> None:
        present = [given[0] for group in groups if (given := self.has(*group))]
        for key in present[1:]:
            raise Mistake((*self.at, key), f"`{key}` cannot be combined with `{present[0]}`. Keep one of them.")

    def only_with(self, needs: Mapping[str, Sequence[str]]) -> None:
        for key in self.has(*needs):
            self.one_of(f"`{key}` only works with", needs[key], prune=(*self.at, key))

    def one_of(self, start: str, keys: Sequence[str], prune: KeyPath | None = None) -> None:
        if not self.has(*keys):
            raise Mistake(self.at, f"{start} {joined([f'`{key}`' for key in keys], last='or')}.", True, prune)

    def of_kinds(self, spec: OpenKeys) -> None:
        for own in spec.kind_keys():
            self.only_with(own.only_with)
            for key, others in own.not_with.items():
                self.exclusive(others, [key])


def _dataset(dataset: DatasetSpec, at: KeyPath) -> None:
    entry = _Entry(dataset, at)
    entry.of_kinds(dataset)
    # A dataset without any source may still be given a frame, so that is only refused when it is opened.
    entry.exclusive(["path"], ["builtin"], ["database", "query"])
    entry.exclusive(["builtin"], ["read"])
    if bool(dataset.database) != bool(dataset.query):
        raise Mistake(at, f"dataset '{at[-1]}' needs both `database` and `query`.", lack=True)
    for role, columns in (("id", dataset.id_columns), ("weight", [dataset.weight])):
        if dataset.target and dataset.target in columns:
            raise Mistake((*at, role), f"'{dataset.target}' is the target, so it cannot also be the `{role}`.")
    for index, cross in enumerate(dataset.slices):
        if any(part.bins and part.every for part in cross):
            raise Mistake((*at, "slices", index), "a slice takes `bins` or `every`, not both.")
    if dataset.split:
        split = _Entry(dataset.split, (*at, "split"))
        split.exclusive(["test_size"], ["folds"], ["column"], ["train"])
        split.exclusive(["column", "train"], ["seed", "stratify"])
        split.only_with({"repeats": ["folds"]} if dataset.split.repeats > 1 else {})
    if dataset.image:
        image = _Entry(dataset.image, (*at, "image"))
        image.exclusive(["shape"], ["column"])
        image.one_of("`image` needs", ["shape", "column"])


def _model(model: ModelSpec, at: KeyPath) -> None:
    entry, columns = _Entry(model, at), (*_COLUMNS, *model.kind_columns())
    # Whether a file or measures are enough is for the model's kind to say.
    if not entry.has(*columns, *_FITTED, *_READY, "path", "measures"):
        of_kinds = [key for keys in model.keys_of_kinds() for key in keys.columns if key not in keys.only_with]
        entry.one_of(f"model '{at[-1]}' needs", list(dict.fromkeys([*_COLUMNS, *of_kinds, *_FITTED, *_READY])))
    entry.exclusive(columns, *([key] for key in (*_FITTED, *_READY)))
    entry.exclusive((*_FITTED, *_READY), ["path", "by", "measures"])
    entry.exclusive(["score"], ["scores"])
    entry.of_kinds(model)
    entry.only_with(_ONLY_WITH)
    choice, at = model.threshold_choice, (*at, "threshold")
    if choice and model.datasets and choice.choose_on not in model.datasets:
        raise Mistake(at, f"to choose its threshold there, add '{choice.choose_on}' to the model's `datasets`.")
    if choice and model.prediction_columns:
        raise Mistake(at, "a chosen `threshold` would replace the labels in `prediction`. Remove one of them.")


def _gate(gate: GateSpec, at: KeyPath) -> None:
    entry = _Entry(gate, at)
    entry.one_of("a gate needs", ["metric", "analysis"])
    if gate.analysis:
        for key in entry.has("metric", "class", "slices", "min", "max", "max_drop", "against"):
            raise Mistake((*at, key), f"a gate on an analysis takes no `{key}`. Give the analysis its own options.")
        return
    entry.one_of(f"the gate on '{gate.metric}' needs", ["min", "max", "max_drop"])
    entry.only_with({"against": ["max_drop"]})
    if gate.period and gate.slices:
        raise Mistake((*at, "slices"), "a gate takes `period` or `slices`. Write two gates.")
    if entry.has("max_drop") and entry.has("min", "max"):
        raise Mistake((*at, "max_drop"), "a gate takes `min` and `max`, or `max_drop`. Write two gates.")
    if gate.min is not None and gate.max is not None and gate.min > gate.max:
        raise Mistake((*at, "min"), f"`min` ({gate.min:g}) is above `max` ({gate.max:g}), so nothing can pass.")

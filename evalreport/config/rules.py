"""Rules that span several keys."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.common.phrases import joined
from evalreport.config.document import Keyed, KeyPath
from evalreport.config.forms import Keys
from evalreport.config.kind_keys import OpenKeys
from evalreport.config.schema import AgainstDataset, AgainstModel, Config, DatasetSpec, GateSpec, ModelSpec

MAX_MODELS = 1000
_COLUMNS = ("prediction", "score", "scores")
_FITTED = ("estimator", "pipeline")
_READY = ("load", "function")


@dataclass(frozen=True)
class Mistake:
    keys: KeyPath
    message: str | None
    """None when it only follows from a mistake that was already reported."""
    lack: bool = False
    """Something is absent from the entry at `keys`, which is no news if a key was pruned from it."""
    prune: KeyPath | None = None
    """What to take out so that the rest can be checked. The entry at `keys` by default."""


def broken_rules(config: Config, document: Keyed) -> Iterator[Mistake]:
    _limit_models(config)
    for name, dataset in config.datasets.items():
        yield from _dataset(dataset, ("datasets", name))
    for name, model in config.models.items():
        yield from _model(model, ("models", name))
        for wanted in model.datasets or ():
            yield from _exists(config, document, "datasets", wanted, ("models", name, "datasets"), ("models", name))
        if choice := model.threshold_choice:
            at = ("models", name, "threshold")
            yield from _exists(config, document, "datasets", choice.choose_on, (*at, "choose_on"), at)
            if choice.choose_on in config.datasets and choice.choose_on not in (model.datasets or config.datasets):
                yield Mistake(at, f"to choose its threshold there, add '{choice.choose_on}' to the model's `datasets`.")
            if model.prediction_columns:
                yield Mistake(at, "a chosen `threshold` would replace the labels in `prediction`. Remove one of them.")
    for index, gate in enumerate(config.gates):
        yield from _gate(gate, ("gates", index))
        rival = gate.against.model if isinstance(gate.against, AgainstModel) else None
        for key, kind, named in (
            ("dataset", "datasets", gate.dataset),
            ("model", "models", gate.model),
            ("against", "models", rival),
            ("against", "datasets", gate.against.dataset if isinstance(gate.against, AgainstDataset) else None),
        ):
            yield from _exists(config, document, kind, named, ("gates", index, key), ("gates", index))
    if config.uncertainty:
        keys = ("uncertainty", "reference")
        yield from _exists(config, document, "models", config.uncertainty.reference, keys, keys)


def _limit_models(config: Config) -> None:
    count = 0
    for name, model in config.models.items():
        count += math.prod(len(values) for values in model.sweep.values())
        if count > MAX_MODELS:
            raise RefusedError(
                f"{config.where('models', name)}: with '{name}' there are more than {MAX_MODELS:,} models, "
                "which is the limit. Each combination of a sweep counts. Divide them between configs."
            )


def _given(spec: Keys, keys: Sequence[str]) -> list[str]:
    given = spec.given
    return [key for key in keys if given.get(key) not in (None, (), {})]


def _either(keys: Sequence[str]) -> str:
    return joined([f"`{key}`" for key in keys], last="or")


def _exclusive(spec: Keys, at: KeyPath, *kinds: Sequence[str]) -> Iterator[Mistake]:
    present = [given for kind in kinds if (given := _given(spec, kind))]
    for given in present[1:]:
        for key in given:
            yield Mistake((*at, key), f"`{key}` cannot be combined with `{present[0][0]}`. Keep one of them.")


def _needs(spec: Keys, at: KeyPath, key: str, others: Sequence[str]) -> Iterator[Mistake]:
    if _given(spec, [key]) and not _given(spec, others):
        yield Mistake(at, f"`{key}` only works with {_either(others)}.", lack=True, prune=(*at, key))


def _one_of(spec: Keys, at: KeyPath, what: str, keys: Sequence[str]) -> Iterator[Mistake]:
    if not _given(spec, keys):
        yield Mistake(at, f"{what} needs {_either(keys)}.", lack=True)


def _of_kinds(spec: OpenKeys, at: KeyPath) -> Iterator[Mistake]:
    for own in spec.kind_keys():
        for key, others in own.only_with.items():
            yield from _needs(spec, at, key, others)
        for key, others in own.not_with.items():
            yield from _exclusive(spec, at, others, [key])


def _dataset(dataset: DatasetSpec, at: KeyPath) -> Iterator[Mistake]:
    yield from _of_kinds(dataset, at)
    # A dataset without any source may still be given a frame, so that is only refused when it is opened.
    yield from _exclusive(dataset, at, ["path"], ["builtin"], ["database", "query"])
    yield from _exclusive(dataset, at, ["builtin"], ["read"])
    if bool(dataset.database) != bool(dataset.query) and not _given(dataset, ["path", "builtin"]):
        yield Mistake(at, f"dataset '{at[-1]}' needs both `database` and `query`.", lack=True)
    for role, columns in (("id", dataset.id_columns), ("weight", [dataset.weight])):
        if dataset.target and dataset.target in columns:
            yield Mistake((*at, role), f"'{dataset.target}' is the target, so it cannot also be the `{role}`.")
    for index, cross in enumerate(dataset.slices):
        if any(part.bins and part.every for part in cross):
            yield Mistake((*at, "slices", index), "a slice takes `bins` or `every`, not both.")
    if split := dataset.split:
        inside = (*at, "split")
        yield from _exclusive(split, inside, ["test_size"], ["folds"], ["column"], ["train"])
        yield from _exclusive(split, inside, ["column", "train"], ["seed", "stratify"])
        if split.repeats > 1:
            yield from _needs(split, inside, "repeats", ["folds"])
    if dataset.image:
        yield from _exclusive(dataset.image, (*at, "image"), ["shape"], ["column"])
        yield from _one_of(dataset.image, (*at, "image"), "`image`", ["shape", "column"])


def _model(model: ModelSpec, at: KeyPath) -> Iterator[Mistake]:
    columns = (*_COLUMNS, *model.kind_columns())
    # Whether a file or measures are enough is for the model's kind to say.
    if not _given(model, (*columns, *_FITTED, *_READY, "path", "measures")):
        of_kinds = [key for keys in model.keys_of_kinds() for key in keys.columns if key not in keys.only_with]
        yield from _one_of(
            model, at, f"model '{at[-1]}'", list(dict.fromkeys([*_COLUMNS, *of_kinds, *_FITTED, *_READY]))
        )
        return
    yield from _exclusive(model, at, columns, *([key] for key in (*_FITTED, *_READY)))
    if not _given(model, columns):
        yield from _exclusive(model, at, (*_FITTED, *_READY), ["path", "by", "measures"])
    yield from _exclusive(model, at, ["score"], ["scores"])
    yield from _of_kinds(model, at)
    for key, others in {
        "threshold": ("score", "scores", *_FITTED, *_READY),
        **dict.fromkeys(["read", "match"], ("path",)),
        "invalid": ("prediction", *_READY),
        "extract": ("prediction", "path", *_READY),
        "params": ("estimator",),
        "sweep": _FITTED,
        "fit_weight": _FITTED,
        "input": (*_FITTED, *_READY),
        **dict.fromkeys(["trust", "output", "unseen_categories"], ("load",)),
        **dict.fromkeys(["batch_size", "timeout", "version", "cache"], ("function",)),
    }.items():
        yield from _needs(model, at, key, others)


def _gate(gate: GateSpec, at: KeyPath) -> Iterator[Mistake]:
    if gate.analysis:
        for key in _given(gate, ["metric", "class_", "slices", "min", "max", "max_drop", "against"]):
            key = key.rstrip("_")
            yield Mistake((*at, key), f"a gate on an analysis takes no `{key}`. Give the analysis its own options.")
        return
    if not gate.metric:
        yield Mistake(at, "a gate needs `metric` or `analysis`.", lack=True)
        return
    yield from _one_of(gate, at, f"the gate on '{gate.metric}'", ["min", "max", "max_drop"])
    yield from _needs(gate, at, "against", ["max_drop"])
    if gate.period and gate.slices:
        yield Mistake((*at, "slices"), "a gate takes `period` or `slices`. Write two gates.")
    if isinstance(gate.against, AgainstDataset) and gate.against.dataset == gate.dataset:
        yield Mistake((*at, "against"), f"this gate compares '{gate.dataset}' with itself.", prune=at)
    if gate.max_drop is not None and _given(gate, ["min", "max"]):
        yield Mistake((*at, "max_drop"), "a gate takes `min` and `max`, or `max_drop`. Write two gates.")
    if gate.min is not None and gate.max is not None and gate.min > gate.max:
        yield Mistake((*at, "min"), f"`min` ({gate.min:g}) is above `max` ({gate.max:g}), so nothing can pass.")
    if isinstance(gate.against, AgainstModel) and gate.against.model == gate.model:
        yield Mistake((*at, "against"), f"this gate compares '{gate.model}' with itself.", prune=at)


def _exists(
    config: Config, document: Keyed, kind: str, name: str | None, keys: KeyPath, prune: KeyPath
) -> Iterator[Mistake]:
    known = getattr(config, kind)
    if name is None or name in known:
        return
    family = name.rpartition("=")[0]
    if kind == "models" and any(
        (spec.sweep or spec.by) and family.startswith(f"{key}[") for key, spec in known.items()
    ):
        return
    pruned = {str(key) for key in document[kind].pruned}
    if name in pruned or name.partition("[")[0] in pruned:
        yield Mistake(keys, None, prune=prune)
    else:
        hint = did_you_mean(name, [*known, *pruned]) or f" The {kind} are: {', '.join(list(known)[:20])}."
        yield Mistake(keys, f"there is no {kind[:-1]} named '{name}'.{hint}", prune=prune)

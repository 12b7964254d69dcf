"""From import paths, params and sweeps to estimators that are ready to fit."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

from evalreport.common.errors import Problems, RefusedError, describe, did_you_mean
from evalreport.config.schema import Config, ModelSpec
from evalreport.core.task import Model
from evalreport.models.code import imported
from evalreport.models.traits import Role, library_of, role_of, takes_documents

Relabel = Callable[[Any], Any]
_SEEDS = {"random_state", "random_seed", "seed"}
_CATBOOST_NOISE = {"verbose", "verbose_eval", "silent", "logging_level"}


@dataclass(frozen=True)
class Blueprint:
    """An estimator's class with its arguments, which may hold other blueprints."""

    estimator: type
    params: Mapping[str, Any]
    seed: int

    def build(self, relabel: Relabel = lambda label: label) -> Any:
        """`relabel` turns a class that the params name into what the estimator is fitted on."""
        params = {name: _built(value, relabel) for name, value in self.params.items()}
        for key in ("class_weight", "class_weights"):
            if isinstance(weights := params.get(key), dict):
                params[key] = {relabel(label): weight for label, weight in weights.items()}
        if params.get("strategy") == "constant" and "constant" in params:
            params["constant"] = relabel(params["constant"])
        if "random_state" in _parameters(self.estimator) and _SEEDS.isdisjoint(params):
            params["random_state"] = self.seed
        if library_of(self.estimator) == "catboost":  # it would write a folder of logs, and a line for each tree
            params.setdefault("allow_writing_files", "train_dir" in params)
            params |= {"silent": True} if _CATBOOST_NOISE.isdisjoint(params) else {}
        return self.estimator(**params)


def _built(value: Any, relabel: Relabel) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_built(item, relabel) for item in value)
    return value.build(relabel) if isinstance(value, Blueprint) else value


def _classes_in(value: Any) -> list[type]:
    if isinstance(value, list | tuple):
        return [each for item in value for each in _classes_in(item)]
    return [value.estimator, *_classes_in(list(value.params.values()))] if isinstance(value, Blueprint) else []


@dataclass(frozen=True)
class Recipe:
    """One model to fit."""

    model: Model
    spec: ModelSpec
    steps: tuple[Blueprint, ...]
    role: Role

    @property
    def classes(self) -> tuple[type, ...]:
        return tuple(_classes_in(self.steps))

    @property
    def numbers_classes(self) -> bool:
        """Whether it takes only the classes 0, 1, 2 and so on."""
        return any(library_of(each) == "xgboost" for each in self.classes)

    def build(self, relabel: Relabel = lambda label: label) -> list[Any]:
        return [step.build(relabel) for step in self.steps]


def recipes(config: Config, name: str) -> list[Recipe]:
    """One for each combination of the model's sweep."""
    spec, at = config.models[name], ("models", name)
    written: list[tuple[str, Mapping[str, Any], tuple[str | int, ...]]] = [
        (step.estimator, step.params, (*at, "pipeline", place)) for place, step in enumerate(spec.pipeline)
    ] or [(str(spec.estimator), spec.params, at)]
    problems, steps = Problems(), []
    for path, params, keys in written:
        with problems.gather():
            steps.append(_blueprint(config, path, params, keys))
    problems.refuse_if_any()
    targets = {key: _swept(config, name, key, steps) for key in spec.sweep}
    found = []
    for values in product(*spec.sweep.values()):
        swept, varied = dict(zip(spec.sweep, values, strict=True)), list(steps)
        for key, (place, param) in targets.items():
            path, _, keys = written[place]
            varied[place] = _blueprint(config, path, {**varied[place].params, param: swept[key]}, keys)
        found.append(Recipe(_model(name, swept, varied), spec, tuple(varied), _role(config, name, varied)))
    return found


def _model(name: str, swept: dict[str, Any], steps: Sequence[Blueprint]) -> Model:
    settings = ", ".join(f"{key}={_as_in_yaml(value)}" for key, value in swept.items())
    source = " → ".join(step.estimator.__name__ for step in steps)
    if not swept:
        return Model(name=name, source=source, fitted=True)
    return Model(name=f"{name}[{settings}]", source=source, fitted=True, family=name, swept=swept)


def _as_in_yaml(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)


def _blueprint(config: Config, path: str, params: Mapping[str, Any], keys: tuple[str | int, ...]) -> Blueprint:
    estimator = _estimator_class(path, config.where(*keys, "estimator"))
    accepted = inspect.signature(estimator).parameters
    Problems(
        f"{config.where(*keys, 'params', name)}: {path} has no parameter '{name}'." + did_you_mean(name, accepted)
        for name in params
        if name not in accepted and not _takes_any(estimator)
    ).refuse_if_any()
    arguments = {name: _argument(config, value, (*keys, "params", name)) for name, value in params.items()}
    for name, value in arguments.items():
        if isinstance(value, list) and name in accepted and isinstance(accepted[name].default, tuple):
            arguments[name] = tuple(value)  # YAML has no tuples
    return Blueprint(estimator, arguments, config.seed)


def _takes_any(function: Callable[..., Any]) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in inspect.signature(function).parameters.values())


@lru_cache(maxsize=256)
def _parameters(estimator: type) -> set[str]:
    """A class's own parameters, and those that it hands on to its base classes through `**kwargs`."""
    names: set[str] = set()
    for base in (base for base in estimator.__mro__[:-1] if "__init__" in vars(base)):
        names.update(inspect.signature(base).parameters)
        if not _takes_any(base):
            break
    return names


def _argument(config: Config, value: Any, keys: tuple[str | int, ...]) -> Any:
    """`{estimator: ..., params: ...}` inside params is an estimator too, as meta-estimators need."""
    if isinstance(value, dict) and "estimator" in value and set(value) <= {"estimator", "params"}:
        return _blueprint(config, str(value["estimator"]), value.get("params") or {}, keys)
    return [_argument(config, item, keys) for item in value] if isinstance(value, list) else value


def _estimator_class(path: str, where: str) -> type:
    found = imported(path, where)
    if not (inspect.isclass(found) and callable(getattr(found, "fit", None))):
        raise RefusedError(
            f"{where}: '{path}' is not an estimator. Name a class with a `fit` method, such as "
            "sklearn.linear_model.LogisticRegression."
        )
    return found


def _swept(config: Config, name: str, key: str, steps: Sequence[Blueprint]) -> tuple[int, str]:
    """The step and parameter that a sweep's key means: `n_components`, or `pca__n_components`."""
    prefix, _, param = key.rpartition("__")
    prefixes = [step.estimator.__name__.lower() for step in steps]
    places = [
        place
        for place, step in enumerate(steps)
        if prefix.lower() in ("", prefixes[place]) and param in {*_parameters(step.estimator), *step.params}
    ]
    if len(places) == 1 or (not places and not prefix and _takes_any(steps[-1].estimator)):
        return places[0] if places else len(steps) - 1, param
    where = config.where("models", name, "sweep", key)
    if places:
        choices = " or ".join(f"{prefixes[place]}__{param}" for place in places)
        raise RefusedError(f"{where}: several steps have the parameter '{param}'. Write {choices}.")
    known = [each for step in steps for each in _parameters(step.estimator)]
    raise RefusedError(f"{where}: model '{name}' has no parameter '{key}' to sweep.{did_you_mean(key, known)}")


def _takes_weights(estimator: Any) -> bool:
    """A search hands its `**params` on to its estimator."""
    return "sample_weight" in inspect.signature(estimator.fit).parameters or _takes_any(estimator.fit)


def _role(config: Config, name: str, steps: Sequence[Blueprint]) -> Role:
    where = config.where("models", name)
    try:
        *transformers, last = (step.build() for step in steps)
    except Exception as error:
        raise RefusedError(f"{where}: model '{name}' cannot be made from its params: {describe(error)}") from None
    for step in transformers:
        if not hasattr(step, "transform") and not (hasattr(step, "fit_transform") and role_of(last) == "clusterer"):
            hint = " Use evalreport.PredictableTSNE." if type(step).__name__ == "TSNE" else ""
            raise RefusedError(f"{where}: {type(step).__name__} has no `transform`, so no step can follow it.{hint}")
    if config.models[name].fit_weight and not _takes_weights(last):
        raise RefusedError(f"{where}: {type(last).__name__} cannot be fitted with weights. Remove `fit_weight`.")
    if takes_documents([*transformers, last][0]) and not config.models[name].input_column:
        raise RefusedError(
            f"{where}: {steps[0].estimator.__name__} reads text. Name its column, as in `input: {{column: text}}`."
        )
    if role := role_of(last):
        return role
    raise RefusedError(f"{where}: {type(last).__name__} is not a classifier, a regressor or a clusterer.")

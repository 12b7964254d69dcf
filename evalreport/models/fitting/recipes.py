"""From import paths, params and sweeps to estimators that are ready to fit."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from inspect import isclass, signature
from itertools import product
from typing import Any

from evalreport.common.errors import Problems, RefusedError, describe, did_you_mean
from evalreport.config.schema import Config
from evalreport.core.task import Model
from evalreport.models.code import Code, imported
from evalreport.models.traits import Role, library_of, role_of, takes_documents

Relabel = Callable[[Any], Any]
"""Turns a class that the params name into what the estimator is fitted on."""
Place = tuple[str | int, ...]
"""The keys that lead to something in the config."""
_SEEDS = {"random_state", "random_seed", "seed"}
_CATBOOST_NOISE = {"verbose", "verbose_eval", "silent", "logging_level"}


def recipes(config: Config, name: str) -> "list[Recipe]":
    """One for each combination of the model's sweep."""
    sweep = config.models[name].sweep
    return [Recipe(config, name, dict(zip(sweep, values, strict=True))) for values in product(*sweep.values())]


class Recipe:
    """One model to fit: an entry of the config, with a value for each key of its sweep."""

    def __init__(self, config: Config, name: str, swept: dict[str, Any]) -> None:
        self._config, self.spec, at = config, config.models[name], ("models", name)
        self._steps: list[tuple[str, dict[str, Any], Place]] = [
            (step.estimator, dict(step.params), (*at, "pipeline", n)) for n, step in enumerate(self.spec.pipeline)
        ] or [(str(self.spec.estimator), dict(self.spec.params), at)]
        self.classes: Sequence[type] = ()
        """Those of its estimators, and of any inside their params."""
        own = [self._class_at(path, place) for path, _, place in self._steps]
        for key, value in swept.items():
            step, param = self._swept(key, own, config.where(*at, "sweep", key))
            self._steps[step][1][param] = value
        self.role = self._role(config.where(*at))
        self.numbers_classes = "xgboost" in map(library_of, self.classes)
        """Whether it takes only the classes 0, 1, 2 and so on."""
        settings = ", ".join(f"{key}={_as_in_yaml(value)}" for key, value in swept.items())
        title, family = (f"{name}[{settings}]", name) if swept else (name, None)
        source = " → ".join(each.__name__ for each in own)
        self.model = Model(name=title, source=source, fitted=True, family=family, swept=swept)

    def build(self, relabel: Relabel = lambda label: label) -> list[Any]:
        return [self._estimator(*step, relabel) for step in self._steps]

    def pickled(self, relabel: Relabel = lambda label: label) -> bytes:
        steps = self.build(relabel)
        try:
            return pickle.dumps(steps)
        except (AttributeError, pickle.PicklingError):  # an estimator holds a lambda, say
            return Code(self.classes).portable(steps)

    def _class_at(self, path: str, place: Place) -> type:
        found = imported(path, where := self._config.where(*place, "estimator"))
        if not (isclass(found) and callable(getattr(found, "fit", None))):
            raise RefusedError(
                f"{where}: '{path}' is not an estimator. Name a class with a `fit` method, such as "
                "sklearn.linear_model.LogisticRegression."
            )
        self.classes = tuple(dict.fromkeys([*self.classes, found]))
        return found

    def _estimator(self, path: str, given: Mapping[str, Any], place: Place, relabel: Relabel) -> Any:
        estimator, where = self._class_at(path, place), partial(self._config.where, *place)
        accepted = signature(estimator).parameters
        Problems(
            f"{where('params', name)}: {path} has no parameter '{name}'.{did_you_mean(name, accepted)}"
            for name in given
            if name not in accepted and not _takes_any(estimator)
        ).refuse_if_any()
        params = {name: self._argument(value, (*place, "params", name), relabel) for name, value in given.items()}
        for name, value in params.items():
            if isinstance(value, list) and name in accepted and isinstance(accepted[name].default, tuple):
                params[name] = tuple(value)  # YAML has no tuples
            elif isinstance(value, dict) and name in ("class_weight", "class_weights"):
                params[name] = {relabel(label): weight for label, weight in value.items()}
            elif name == "constant" and params.get("strategy") == "constant":
                params[name] = relabel(value)
        if "random_state" in _parameters(estimator) and _SEEDS.isdisjoint(params):
            params["random_state"] = self._config.seed
        if library_of(estimator) == "catboost":  # it would write a folder of logs, and a line for each tree
            params.setdefault("allow_writing_files", "train_dir" in params)
            params |= {"silent": True} if _CATBOOST_NOISE.isdisjoint(params) else {}
        try:
            return estimator(**params)
        except Exception as error:
            raise RefusedError(f"{where()}: {path} cannot be made from its params: {describe(error)}") from None

    def _argument(self, value: Any, place: Place, relabel: Relabel) -> Any:
        """`{estimator: ..., params: ...}` inside params is an estimator too, as meta-estimators need."""
        if isinstance(value, dict) and "estimator" in value and set(value) <= {"estimator", "params"}:
            return self._estimator(str(value["estimator"]), value.get("params") or {}, place, relabel)
        return [self._argument(item, place, relabel) for item in value] if isinstance(value, list) else value

    def _swept(self, key: str, classes: Sequence[type], where: str) -> tuple[int, str]:
        """The step and parameter that a sweep's key means: `n_components`, or `pca__n_components`."""
        prefix, _, param = key.rpartition("__")
        prefixes = [each.__name__.lower() for each in classes]
        known = [{*_parameters(each), *params} for each, (_, params, _) in zip(classes, self._steps, strict=True)]
        steps = [step for step, names in enumerate(known) if prefix.lower() in ("", prefixes[step]) and param in names]
        if len(steps) == 1 or (not steps and not prefix and _takes_any(classes[-1])):
            return steps[0] if steps else -1, param
        if steps:
            choices = " or ".join(f"{prefixes[step]}__{param}" for step in steps)
            raise RefusedError(f"{where}: several steps have the parameter '{param}'. Write {choices}.")
        hint = did_you_mean(key, sorted(set[str]().union(*known)))
        raise RefusedError(f"{where}: the model has no parameter '{key}' to sweep.{hint}")

    def _role(self, where: str) -> Role:
        steps = self.build()
        last, role = steps[-1], role_of(steps[-1])
        for step in steps[:-1]:
            if not hasattr(step, "transform") and not (hasattr(step, "fit_transform") and role == "clusterer"):
                hint = " Use evalreport.PredictableTSNE." if type(step).__name__ == "TSNE" else ""
                raise RefusedError(
                    f"{where}: {type(step).__name__} has no `transform`, so no step can follow it.{hint}"
                )
        # A search hands its `**params` on to its estimator.
        if self.spec.fit_weight and not (_takes_any(last.fit) or "sample_weight" in signature(last.fit).parameters):
            raise RefusedError(f"{where}: {type(last).__name__} cannot be fitted with weights. Remove `fit_weight`.")
        if takes_documents(steps[0]) and not self.spec.input_column:
            fix = "Name its column, as in `input: {column: text}`."
            raise RefusedError(f"{where}: {type(steps[0]).__name__} reads text. {fix}")
        if role is None:
            raise RefusedError(f"{where}: {type(last).__name__} is not a classifier, a regressor or a clusterer.")
        return role


def _as_in_yaml(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)


def _takes_any(function: Callable[..., Any]) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in signature(function).parameters.values())


@lru_cache(maxsize=256)
def _parameters(estimator: type) -> set[str]:
    """A class's own parameters, and those that it hands on to its base classes through `**kwargs`."""
    names: set[str] = set()
    for base in (base for base in estimator.__mro__[:-1] if "__init__" in vars(base)):
        names.update(signature(base).parameters)
        if not _takes_any(base):
            break
    return names

"""The code behind an estimator or a function: importing it, sending it to a worker and noticing that it changed."""

import inspect
import pickle
import pkgutil
import sys
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from evalreport.common.cache import digest
from evalreport.common.errors import RefusedError, describe, did_you_mean
from evalreport.config.schema import Config

_NOT_THE_USERS = {*sys.stdlib_module_names, "evalreport", "__main__", "__mp_main__"}


class Code:
    def __init__(self, classes: Collection[type] = (), modules: Collection[ModuleType] = ()) -> None:
        self.classes = classes
        self.homes = [*modules, *(sys.modules[name] for name in sorted({each.__module__ for each in classes}))]
        folders = {file.parent for file in map(_own_file, self.homes) if file}
        imported = sorted(sys.modules.copy().items()) if folders else []
        self.own = [module for _, module in imported if (file := _own_file(module)) and folders & set(file.parents)]
        """The user's imported files in the estimators' folders, which workers lack and no version covers."""

    @property
    def is_scikit_learn(self) -> bool:
        return all(home.__name__.startswith("sklearn.") for home in self.homes)

    @cached_property
    def identity(self) -> str:
        versions = [getattr(sys.modules[_package(home)], "__version__", None) for home in self.homes]
        files = [_file(module) for module in [*self.homes, *self.own]]
        sources = [file.read_bytes() if file else self.portable(self.classes) for file in files]
        return digest([versions, sources])

    def portable(self, value: object) -> bytes:
        """The value pickled together with the user's own code."""
        import cloudpickle

        with ExitStack() as cleanup:
            registered = cloudpickle.list_registry_pickle_by_value()  # by whoever connected to a cluster
            for module in {module for module in self.own if module.__name__ not in registered}:
                cloudpickle.register_pickle_by_value(module)
                cleanup.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                return bytes(cloudpickle.dumps(value))
            except (TypeError, pickle.PicklingError):  # it uses a lock, say, so the worker must import it
                return pickle.dumps(value)


def _package(module: ModuleType) -> str:
    return module.__name__.partition(".")[0]


def _file(module: object) -> Path | None:
    name = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return Path(name) if isinstance(name, str) and Path(name).is_file() else None


def _own_file(module: ModuleType) -> Path | None:
    file = _file(module)
    if file is None or file.suffix != ".py" or _package(module) in _NOT_THE_USERS:
        return None
    return file if {"site-packages", "dist-packages"}.isdisjoint(file.parts) else None


def imported(path: str, where: str) -> Any:
    """What an import path of the config names."""
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:
        module, _, name = path.rpartition(".")
        hint = " Give the full import path, and install its package or list its file under `plugins`."
        with suppress(Exception):
            hint = did_you_mean(name, dir(pkgutil.resolve_name(module)))
        raise RefusedError(f"{where}: cannot import '{path}' ({describe(error)}).{hint}") from None


def find_function(config: Config, name: str) -> Callable[[Any], Any]:
    path, where = str(config.models[name].function), config.where("models", name, "function")
    found = config.objects[name] if name in config.objects else imported(path, where)
    if inspect.isclass(found) or not callable(found):
        raise RefusedError(f"{where}: '{path}' is not a function. To fit a class, name it under `estimator`.")
    if inspect.iscoroutinefunction(found):
        raise RefusedError(f"{where}: '{path}' is async. Name a plain function that calls it with asyncio.run.")
    return found  # type: ignore[no-any-return]


def function_identity(config: Config, name: str) -> str:
    """Changes with the function's code, with what its file loads at the top, and with the model's `version`."""
    spec = config.models[name]
    path = str(spec.function)
    parts = path.replace(":", ".").split(".")
    home = next(
        sys.modules[module] for end in range(len(parts), 0, -1) if (module := ".".join(parts[:end])) in sys.modules
    )
    ignored = _empty_at_first(home)
    held = [_checksum(value) for key, value in sorted(vars(home).items()) if key[:2] != "__" and key not in ignored]
    return digest([path, Code(modules=[home]).identity, held, config.expand(spec.version or "")])


@cache
def _empty_at_first(module: ModuleType) -> frozenset[str]:
    """Lists and maps that the function fills as it runs, such as a log of its calls."""
    return frozenset(key for key, value in vars(module).items() if type(value) in (dict, list) and not value)


def _checksum(value: Any, depth: int = 3) -> str | None:
    """A hash of a prompt, an array or a fitted model. Clients, keys and the like vary by run, and do not matter."""
    if isinstance(value, str):
        return digest([value]) if len(value.split()) > 1 else None
    if type(value) in (dict, list, tuple) and depth:  # such as prompts by name, or a list of messages
        inner = (_checksum(each, depth - 1) for each in (value.values() if isinstance(value, dict) else value))
        return digest(found) if (found := list(filter(None, inner))) else None
    value = getattr(value, "__self__", value)  # as in `predict = model.predict`
    if isinstance(value, np.ndarray) or (hasattr(type(value), "predict") and hasattr(type(value), "fit")):
        import joblib

        with suppress(Exception):  # it cannot be pickled
            return str(joblib.hash(value))
    return None

"""Finds a model's function, and notices when it has changed."""

import inspect
import pkgutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from evalreport.common.cache import digest
from evalreport.common.errors import RefusedError, describe
from evalreport.config.schema import Config
from evalreport.models.fitting.code import Code
from evalreport.models.fitting.recipes import import_hint


def find_function(config: Config, name: str) -> Callable[[Any], Any]:
    path, where = str(config.models[name].function), config.where("models", name, "function")
    try:
        found = config.objects[name] if name in config.objects else pkgutil.resolve_name(path)
    except Exception as error:
        raise RefusedError(f"{where}: cannot import '{path}' ({describe(error)}).{import_hint(path)}") from None
    if inspect.isclass(found) or not callable(found):
        raise RefusedError(f"{where}: '{path}' is not a function. To fit a class, name it under `estimator`.")
    if inspect.iscoroutinefunction(found):
        raise RefusedError(f"{where}: '{path}' is async. Name a plain function that calls it with asyncio.run.")
    return found  # type: ignore[no-any-return]


def identity(config: Config, name: str) -> str:
    """Changes with the function's code, with what its file loads at the top, and with the model's `version`."""
    spec = config.models[name]
    path = str(spec.function)
    parts = path.replace(":", ".").split(".")
    home = next(
        sys.modules[module] for end in range(len(parts), 0, -1) if (module := ".".join(parts[:end])) in sys.modules
    )
    ignored = _empty_at_first(home)
    held = [_checksum(value) for key, value in sorted(vars(home).items()) if key[:2] != "__" and key not in ignored]
    return digest([path, Code(modules=[home]).identity(), held, config.expand(spec.version or "")])


@cache
def _empty_at_first(module: ModuleType) -> frozenset[str]:
    """Lists and maps that the function fills as it runs, such as a log of its calls."""
    return frozenset(key for key, value in vars(module).items() if type(value) in (dict, list) and not value)


def _checksum(value: Any, depth: int = 3) -> str | None:
    """Of a prompt, an array or a fitted model. Clients, keys and the like differ between runs, and do not matter."""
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

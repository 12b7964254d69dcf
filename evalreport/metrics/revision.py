"""Notices when a metric no longer means what it did."""

import ast
import hashlib
import inspect
import json
import textwrap
from collections.abc import Iterator
from functools import cached_property
from types import FunctionType
from typing import Any

import numpy as np

from evalreport.metrics.base import Metric, plain
from evalreport.metrics.function import FunctionMetric
from evalreport.plugins import file_modules

_CONSTANTS = (int, float, str, tuple, list, dict, set, frozenset, np.ndarray, np.generic)


def revision(metric: Metric) -> str:
    """A digest of the version and the options, and for a plugin of its code, comments and layout aside."""
    parts = [metric.version, metric.better, metric.identity, *_definition(metric)]
    return hashlib.sha256(json.dumps(plain(parts), sort_keys=True).encode()).hexdigest()[:12]


def _definition(metric: Metric) -> Iterator[Any]:
    if isinstance(metric, FunctionMetric):
        if not metric.name.startswith("sklearn."):  # its code changes with each release, its meaning does not
            yield from _Reader(getattr(metric.function, "__module__", "")).read(metric.function)
        return
    if type(metric).__module__.startswith("evalreport.metrics.builtin."):
        return  # its defaults never change, and gaining an option must not cut its history
    options = {name: getattr(metric, name) for name in metric.defaults()}
    yield options
    for owner in type(metric).__mro__:
        if owner.__module__.partition(".")[0] not in ("evalreport", "abc", "builtins"):
            for name, member in sorted(vars(owner).items()):
                is_about_it = hasattr(Metric, name) and not callable(member)
                if not (name.startswith(("__", "_abc_")) or name in ("name", *options) or is_about_it):
                    yield from _Reader(owner.__module__).read(member)


class _Reader:
    """Follows a formula into the helpers and constants of its own package, and of the config's other files."""

    def __init__(self, module: str) -> None:
        self._packages = {name.partition(".")[0] for name in (module, *(one.__name__ for one in file_modules()))}
        self._seen: set[int] = set()

    def read(self, member: Any) -> Iterator[Any]:
        if isinstance(member, property | cached_property):
            member = member.fget if isinstance(member, property) else member.func
        if isinstance(member, _CONSTANTS):
            yield member
        elif inspect.isfunction(function := inspect.unwrap(member)) and id(function) not in self._seen:
            self._seen.add(id(function))
            if self._is_own(function.__module__):
                yield from self._code(function)

    def _is_own(self, module: str | None) -> bool:
        return (module or "").partition(".")[0] in self._packages

    def _code(self, function: FunctionType) -> Iterator[Any]:
        try:
            tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
        except (OSError, TypeError, SyntaxError):
            return  # no source to go by, which leaves `version`
        body = tree.body[1 if ast.get_docstring(tree) else 0 :] if isinstance(tree, ast.FunctionDef) else [tree]
        yield [ast.unparse(line) for line in body], function.__defaults__, function.__kwdefaults__
        for node in (node for line in body for node in ast.walk(line)):
            match node:
                case ast.Name(name) if name not in function.__code__.co_varnames and name in function.__globals__:
                    yield from self.read(function.__globals__[name])
                case ast.Attribute(ast.Name(name), attribute):
                    module = function.__globals__.get(name)
                    if inspect.ismodule(module) and self._is_own(module.__name__):
                        yield from self.read(getattr(module, attribute, None))

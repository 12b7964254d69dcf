"""Notices when a metric no longer means what it did."""

import ast
import hashlib
import inspect
import json
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from types import FunctionType
from typing import Any

import numpy as np

from evalreport.common.options import plain
from evalreport.common.plugins import file_modules, is_built_in
from evalreport.metrics.base import Metric
from evalreport.metrics.function import FunctionMetric

_CONSTANTS = (int, float, str, tuple, list, dict, set, frozenset, np.ndarray, np.generic)


def revision(metric: Metric) -> str:
    """A digest of the version and the options, and for a plugin of its code, comments and layout aside."""
    parts = [metric.version, metric.better, metric.identity, *_definition(metric)]
    return hashlib.sha256(json.dumps(plain(parts), sort_keys=True).encode()).hexdigest()[:12]


def _definition(metric: Metric) -> Iterator[Any]:
    if isinstance(metric, FunctionMetric):
        if not metric.name.startswith("sklearn."):  # its code changes with each release, its meaning does not
            yield from _Reader(metric.name.partition(":")[0]).read(metric.function)
        return
    if is_built_in(type(metric)):
        return  # its defaults never change, and gaining an option must not cut its history
    options = {name: getattr(metric, name) for name in metric.defaults()}
    yield options
    for owner in type(metric).__mro__:
        if owner.__module__.partition(".")[0] not in ("evalreport", "abc", "builtins"):
            for name, member in sorted(vars(owner).items()):
                is_about_it = hasattr(Metric, name) and not callable(member)
                if not (name.startswith(("__", "_abc_")) or name in ("name", *options) or is_about_it):
                    yield from _Reader(owner.__module__).read(member, owner)


class _Reader:
    """Follows a formula into the helpers and constants of its own package, and of the config's other files."""

    def __init__(self, module: str) -> None:
        self._packages = {name.partition(".")[0] for name in (module, *(one.__name__ for one in file_modules()))}
        self._seen: dict[int, Any] = {}

    def read(self, member: Any, owner: type | None = None) -> Iterator[Any]:
        if isinstance(member, property | cached_property):
            member = member.fget if isinstance(member, property) else member.func
        if isinstance(member, _CONSTANTS):
            yield member
        elif member is not None and not inspect.ismodule(member) and id(member) not in self._seen:
            self._seen[id(member)] = member
            function = inspect.unwrap(member)
            if inspect.isfunction(function) and self._is_own(function.__module__):
                yield from self._function(function)
            elif inspect.isclass(member) and self._is_own(member.__module__):
                yield from self._helper_class(member)
            else:
                yield from self._assignment(member, owner)

    def _is_own(self, module: str | None) -> bool:
        return (module or "").partition(".")[0] in self._packages

    def _function(self, function: FunctionType) -> Iterator[Any]:
        if body := _body(function):
            yield function.__defaults__, function.__kwdefaults__
            enclosed: Mapping[str, Any] = {}
            with suppress(ValueError):  # an enclosing variable that was never set
                enclosed = inspect.getclosurevars(function).nonlocals
            outer = {
                name: one for name, one in function.__globals__.items() if name not in function.__code__.co_varnames
            }
            yield from self._statements(body, {**outer, **enclosed})

    def _helper_class(self, helper: type) -> Iterator[Any]:
        if not issubclass(helper, Metric):
            for name, member in sorted(vars(helper).items()):
                if inspect.isfunction(member) or not name.startswith(("__", "_abc_")):
                    yield from self.read(member, helper)

    def _assignment(self, member: Any, owner: type | None) -> Iterator[Any]:
        """An object such as a polars expression prints differently in each release, so its source stands for it."""
        modules = [module for name, module in sorted(sys.modules.copy().items()) if self._is_own(name)]
        for home in [owner, *modules] if owner else modules:
            names = {name for name, one in getattr(home, "__dict__", {}).items() if one is member}
            for line in _body(home) if names else ():
                if isinstance(line, ast.Assign | ast.AnnAssign) and names & _assigned(line):
                    yield from self._statements([line], {**vars(inspect.getmodule(home)), **vars(home)})

    def _statements(self, body: Sequence[ast.stmt], visible: Mapping[str, Any]) -> Iterator[Any]:
        yield [ast.unparse(line) for line in body]
        for node in (node for line in body for node in ast.walk(line)):
            match node:
                case ast.Name(name, ast.Load()):
                    yield from self.read(visible.get(name))
                case ast.Attribute(ast.Name(name), attribute):
                    module = visible.get(name)
                    if inspect.ismodule(module) and self._is_own(module.__name__):
                        yield from self.read(getattr(module, attribute, None))


def _assigned(line: ast.stmt) -> set[str]:
    return {node.id for node in ast.walk(line) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _body(defined: Any) -> list[ast.stmt]:
    """A function's, class's or module's statements, without its docstring."""
    try:
        statements = ast.parse(textwrap.dedent(inspect.getsource(defined))).body
    except (OSError, TypeError, SyntaxError):
        return []  # no source to go by, which leaves `version`
    if not inspect.ismodule(defined) and isinstance(first := statements[0], ast.FunctionDef | ast.ClassDef):
        return first.body[1 if ast.get_docstring(first) else 0 :]
    return statements

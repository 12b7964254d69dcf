"""Notices when a metric no longer means what it did."""

import ast
import hashlib
import inspect
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from evalreport.metrics.base import Metric
from evalreport.metrics.function import FunctionMetric

_PLAIN = (bool, int, float, str, tuple, list, dict)


def revision(metric: Metric) -> str:
    """A digest of the version and the options, and for a plugin of its code, comments and layout aside."""
    parts = [metric.version, metric.better, metric.identity, *_definition(metric)]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _definition(metric: Metric) -> Iterator[Any]:
    if isinstance(metric, FunctionMetric):
        if not metric.name.startswith("sklearn."):  # its code changes with each release, its meaning does not
            yield from _code(metric.function)
        return
    yield sorted((name, getattr(metric, name)) for name in metric.defaults())
    for owner in type(metric).__mro__:
        if owner.__module__.partition(".")[0] not in ("evalreport", "abc", "builtins"):
            for name, member in vars(owner).items():
                if inspect.isfunction(member) and not name.startswith("__"):
                    yield from _code(member)
                elif isinstance(member, _PLAIN) and not name.startswith("__") and not hasattr(Metric, name):
                    yield name, member


def _code(function: Callable[..., Any]) -> Iterator[Any]:
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, TypeError, SyntaxError):
        return  # no source to go by, which leaves `version`
    if isinstance(tree, ast.FunctionDef):
        yield [ast.unparse(line) for line in tree.body[1 if ast.get_docstring(tree) else 0 :]]
    used = inspect.getclosurevars(function).globals if inspect.isfunction(function) else {}
    yield sorted((name, repr(value)) for name, value in used.items() if isinstance(value, _PLAIN))

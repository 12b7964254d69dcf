"""The registry of the kinds of task. A built-in kind is any folder of `kinds/` that has a `kind.py`."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from evalreport.common.plugins import Registry

DEFAULT_KIND = "classification"
"""The kind of a metric that names none."""

# Advice for a target that looks like another kind's. Nothing else outside a kind's folder may name it.
IF_AMOUNTS = "If the target is an amount to predict, set `task: regression` on the dataset."
IF_SPANS = "Set `task: spans` on the dataset to judge the entities that they mark."
FOR_SEVERAL_LABELS = "set `task: multilabel`"

_FOLDER = Path(__file__).parents[1] / "kinds"
BUILT_IN_KINDS = sorted(
    (file.parent.name for file in _FOLDER.glob("*/kind.py")), key=lambda name: (name != DEFAULT_KIND, name)
)
KINDS = Registry[Any](
    "kind of task",
    builtins=[f"evalreport.kinds.{name}.kind" for name in BUILT_IN_KINDS],
    entry_points="evalreport.kinds",
)
"""Subclasses of `TaskKind`. The packages below `feeds/` know only the members that they read."""
instance_of: Callable[[type], Any] = cache(lambda kind: kind())


def registered_kinds() -> list[Any]:
    """An instance of each kind, in their `order`."""
    return sorted(map(instance_of, KINDS.classes()), key=lambda kind: (kind.order, kind.name))


def packages_of_kinds(part: str, kinds: Iterable[str] = BUILT_IN_KINDS) -> list[str]:
    """Where the built-in kinds keep their `metrics`, `analyses`, `sections`, `tools` or `guess`."""
    having = (name for name in kinds if (_FOLDER / name / part).is_dir() or (_FOLDER / name / f"{part}.py").exists())
    return [f"evalreport.kinds.{name}.{part}" for name in having]

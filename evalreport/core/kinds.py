"""The registry of the kinds of task. A built-in kind is any folder of `kinds/` that has a `kind.py`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from evalreport.common.plugins import Registry

DEFAULT_KIND = "classification"
"""The kind of a metric that names none."""
IF_AMOUNTS = "If the target is an amount to predict, set `task: regression` on the dataset."
"""The advice for numbers that do not look like classes."""
FOR_SEVERAL_LABELS = "set `task: multilabel`"
IF_SPANS = "Set `task: spans` on the dataset to judge the entities that they mark."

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
_instances: dict[type, Any] = {}


def registered_kinds() -> list[Any]:
    """An instance of each kind, in their `order`."""
    return sorted(map(instance_of, KINDS.all().values()), key=lambda kind: (kind.order, kind.name))


def instance_of(kind: type) -> Any:
    return _instances[kind] if kind in _instances else _instances.setdefault(kind, kind())


def packages_of_kinds(part: str, kinds: Iterable[str] = BUILT_IN_KINDS) -> list[str]:
    """Where the built-in kinds keep their `metrics`, `analyses`, `sections`, `tools` or `guess`."""
    having = (name for name in kinds if (_FOLDER / name / part).is_dir() or (_FOLDER / name / f"{part}.py").exists())
    return [f"evalreport.kinds.{name}.{part}" for name in having]

"""Finds metric and section classes by name: built in, installed, or in a file beside the config."""

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

from evalreport.errors import PluginError, RefusedError, describe, did_you_mean

Plugin = TypeVar("Plugin")
_registries: list["Registry[Any]"] = []
_file_modules: dict[str, ModuleType] = {}


class Registry(Generic[Plugin]):
    """Classes by their `name` and `synonyms`. Two classes cannot share one."""

    def __init__(self, noun: str, builtins: str, entry_points: str) -> None:
        self._noun, self._builtins, self._group = noun, builtins, entry_points
        self._classes: dict[str, type[Plugin]] = {}
        self._contested: dict[str, str] = {}
        self._state = "new"
        self.broken: dict[str, str] = {}
        """Why each installed plugin that failed to import did, by its entry point's name."""
        _registries.append(self)

    def add(self, plugin: type[Plugin]) -> None:
        if not plugin.__module__.startswith(f"{self._builtins}."):
            self._load_builtins()
        names = [vars(plugin)["name"], *vars(plugin).get("synonyms", ())]
        for name in names:
            holder = self._classes.get(name, plugin)
            if _origin(holder) != _origin(plugin):  # the same class again is a notebook cell run twice
                clash = f"Both {_origin(holder)} and {_origin(plugin)} define the {self._noun} '{name}'."
                clash += " Duplicate names are not allowed: rename one."
                if self._state == "installing":
                    self._contested[name] = clash
                raise RefusedError(clash)
        self._classes.update(dict.fromkeys(names, plugin))

    def get(self, name: str) -> type[Plugin]:
        self.load()
        if name in self._contested:
            raise RefusedError(self._contested[name])
        if name in self._classes:
            return self._classes[name]
        if name in self.broken:
            raise PluginError(self.broken[name])
        unknown = f"Unknown {self._noun} '{name}'.{did_you_mean(name, self._classes)}"
        raise RefusedError(" ".join([unknown, *self.broken.values()]))

    def all(self) -> dict[str, type[Plugin]]:
        """Every class under its own name, without the synonyms."""
        self.load()
        return {vars(plugin)["name"]: plugin for plugin in self._classes.values()}

    def forget(self, module: str) -> None:
        self._classes = {name: plugin for name, plugin in self._classes.items() if plugin.__module__ != module}

    def _load_builtins(self) -> None:
        if self._state == "new":
            self._state = "built in"
            package = importlib.import_module(self._builtins)
            for module in pkgutil.iter_modules(package.__path__):
                importlib.import_module(f"{self._builtins}.{module.name}")

    def load(self) -> None:
        """Import the built-in and the installed plugins, once."""
        self._load_builtins()
        if self._state != "built in":
            return
        self._state = "installing"
        for entry in entry_points(group=self._group):
            before = set(self._classes.values())
            try:
                entry.load()
            except (Exception, SystemExit) as error:
                for plugin in set(self._classes.values()) - before:
                    if plugin.__module__ not in sys.modules:  # it stopped halfway
                        self.forget(plugin.__module__)
                failure = f"The plugin '{entry.name}' ({entry.value}) failed to import: {describe(error)}"
                self.broken[entry.name] = failure
        self._state = "ready"


def _origin(plugin: type) -> str:
    return f"{plugin.__module__}.{plugin.__qualname__}"


@contextmanager
def imported(plugins: Sequence[str | Path]) -> Iterator[None]:
    """Import modules and files. What a file defines is gone afterwards, so configs do not see each other's."""
    for registry in _registries if plugins else ():
        registry.load()  # first, so that a clash is blamed on this config and leaves the others alone
    with ExitStack() as cleanup:
        for plugin in dict.fromkeys(one.resolve() if isinstance(one, Path) else one for one in plugins):
            try:
                if isinstance(plugin, Path):
                    _import_file(plugin, cleanup)
                else:
                    importlib.import_module(plugin)
            except RefusedError:
                raise
            except (Exception, SystemExit) as error:
                name = plugin.name if isinstance(plugin, Path) else plugin
                raise PluginError(f"The plugin '{name}' failed to import: {describe(error)}") from error
        yield


def _import_file(path: Path, cleanup: ExitStack) -> None:
    name = path.stem.replace(".", "_")
    loaded_from = getattr(sys.modules.get(name), "__file__", None)
    if loaded_from and Path(loaded_from).resolve() == path:
        return
    before = set(sys.modules)
    sys.path.append(str(path.parent))  # for its neighbours, and for worker processes
    cleanup.callback(sys.path.remove, str(path.parent))
    cleanup.callback(lambda: _forget(*_neighbours(path.parent, before)))
    importlib.invalidate_caches()
    while name in sys.modules or ((holder := importlib.util.find_spec(name)) and Path(holder.origin or "") != path):
        name += "_plugin"  # a file called statistics.py must not replace Python's
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None, origin=str(path)))
    module.__file__ = str(path)
    sys.modules[name] = _file_modules[name] = module
    cleanup.callback(_forget, name)
    # Compiled afresh: cached bytecode misses an edit made within the same second.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    _file_modules.update({neighbour: sys.modules[neighbour] for neighbour in _neighbours(path.parent, before)})


def _neighbours(folder: Path, before: set[str]) -> list[str]:
    """The modules imported from a folder since `before`. Another config's folder may have others by those names."""

    def is_here(name: str) -> bool:
        members = getattr(sys.modules.get(name), "__dict__", {})
        return any(
            place and Path(place).parent == folder for place in members.get("__path__", [members.get("__file__")])
        )

    new = set(sys.modules) - before
    packages = {name for name in new if "." not in name and is_here(name)}
    return [name for name in new if name.partition(".")[0] in packages]


def file_modules() -> list[ModuleType]:
    """The modules that were made from the current config's files."""
    return list(_file_modules.values())


def _forget(*modules: str) -> None:
    for module in modules:
        _file_modules.pop(module, None)
        sys.modules.pop(module, None)
        for registry in _registries:
            registry.forget(module)

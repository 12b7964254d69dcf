"""Finds classes, such as metrics and sections, by name: built in, installed, or in a file beside the config."""

import importlib
import importlib.util
import pkgutil
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

from evalreport.common.errors import PluginError, RefusedError, describe, did_you_mean

Plugin = TypeVar("Plugin")
_registries: list["Registry[Any]"] = []
_file_modules: dict[str, ModuleType] = {}


class Registry(Generic[Plugin]):
    """Classes by their `name` and `synonyms`. Two classes can share one only if each is for another `kind`."""

    def __init__(self, noun: str, builtins: Sequence[str], entry_points: str) -> None:
        self._noun, self._group = noun, entry_points
        self._packages, self._unloaded = list(builtins), list(builtins)
        """Packages or modules of built-in classes. Each is imported only when a name is not found without it."""
        self._classes: dict[str, dict[tuple[str, str | None], type[Plugin]]] = {}
        """By the name in lower case, and then by the exact name and the kind."""
        self._contested: dict[str, str] = {}
        self._state = "new"
        self.broken: dict[str, str] = {}
        """Why each installed plugin that failed to import did, by its entry point's name."""
        _registries.append(self)

    def add(self, plugin: type[Plugin]) -> None:
        if not is_built_in(plugin):
            self.load_packages(self._packages)
        names = [vars(plugin)["name"], *vars(plugin).get("synonyms", ())]
        kind = getattr(plugin, "kind", None)
        for name in names:
            for (its_name, its_kind), holder in self._classes.get(name.lower(), {}).items():
                is_rival = its_name == name and (kind == its_kind or None in (kind, its_kind))
                if is_rival and _origin(holder) != _origin(plugin):  # the same class again is a notebook cell run twice
                    clash = (
                        f"Both {_origin(holder)} and {_origin(plugin)} define the {self._noun} '{name}'. Rename one."
                    )
                    if self._state == "installing":
                        self._contested[name] = clash
                    raise RefusedError(clash)
        for name in names:
            self._classes[name.lower()] = {**self._classes.get(name.lower(), {}), (name, kind): plugin}

    def knows(self, name: str) -> bool:
        return any(self._found(name)) or name in self._contested or name in self.broken

    def get(self, name: str) -> type[Plugin]:
        return next(self.named(name))

    def named(self, name: str) -> Iterator[type[Plugin]]:
        """Every class of this name. Built-in packages are imported only as the next one is asked for."""
        self.load()
        if name in self._contested:
            raise RefusedError(self._contested[name])
        if any(self._found(name)):
            return self._found(name)
        if name in self.broken:
            raise PluginError(self.broken[name])
        hint = did_you_mean(name, [known for alike in self._classes.values() for known, _ in alike])
        raise RefusedError(" ".join([f"Unknown {self._noun} '{name}'.{hint}", *self.broken.values()]))

    def loaded(self, name: str) -> list[type[Plugin]]:
        """Those imported so far that have this name in any letter case: exact names first, and plugins first."""
        found = [(known != name, one) for (known, _), one in self._classes.get(name.lower(), {}).items()]
        return [one for _, one in sorted(found, key=lambda pair: (pair[0], is_built_in(pair[1]), self._place(pair[1])))]

    def _place(self, plugin: type[Plugin]) -> int:
        """That of its package, so that the order in which packages were imported changes nothing."""
        return next((place for place, name in enumerate(self._packages) if plugin.__module__.startswith(name)), 0)

    def _found(self, name: str) -> Iterator[type[Plugin]]:
        self.load()
        if only := self._classes.get(name.lower(), {}).get((name, None)):  # without a kind, no other shares its name
            yield only
            return
        given: list[type[Plugin]] = []
        for place in range(len(self._packages) + 1):
            self.load_packages(self._packages[place : place + 1])
            for plugin in self.loaded(name):
                if plugin not in given and self._place(plugin) <= place:
                    given.append(plugin)
                    yield plugin

    def all(self, packages: Sequence[str] | None = None) -> dict[str, type[Plugin]]:
        """Every class under its own name, or the first of those that share one."""
        classes = self.classes(packages)
        first = {vars(plugin)["name"]: plugin for plugin in sorted(classes, key=self._place)[::-1]}
        return {vars(plugin)["name"]: first[vars(plugin)["name"]] for plugin in classes}

    def classes(self, packages: Sequence[str] | None = None) -> list[type[Plugin]]:
        """Every class. Built-ins beyond `packages` may be left out."""
        self.load()
        self.load_packages(self._packages if packages is None else packages)
        return self.imported()

    def imported(self) -> list[type[Plugin]]:
        return list(dict.fromkeys(plugin for alike in self._classes.values() for plugin in alike.values()))

    def forget(self, module: str) -> None:
        for name, alike in self._classes.items():
            self._classes[name] = {key: plugin for key, plugin in alike.items() if plugin.__module__ != module}

    def load_packages(self, names: Sequence[str]) -> None:
        for name in names:
            if name in self._unloaded:
                self._unloaded.remove(name)
                for module in pkgutil.iter_modules(getattr(importlib.import_module(name), "__path__", ())):
                    importlib.import_module(f"{name}.{module.name}")

    def load(self) -> None:
        """Import the installed plugins, once."""
        if self._state != "new":
            return
        self._state = "installing"
        for entry in sorted(_installed(*sys.path).select(group=self._group), key=str):
            try:
                with _all_or_nothing():
                    entry.load()
            except (Exception, SystemExit) as error:
                reason = str(error) if isinstance(error, RefusedError) else describe_in(entry.module, error)
                self.broken[entry.name] = f"The plugin '{entry.name}' ({entry.value}) failed to import: {reason}"
        self._state = "ready"


@lru_cache(maxsize=1)
def _installed(*path: str) -> Any:
    """Finding the entry points reads a file of every package, so the registries share one search."""
    return entry_points()


def is_built_in(plugin: type) -> bool:
    return plugin.__module__.startswith("evalreport.")


def broken_plugins() -> list[str]:
    """A warning for each installed plugin that failed to import."""
    return [f"warning: {failure}" for registry in _registries for failure in registry.broken.values()]


def describe_in(module: str, error: BaseException) -> str:
    """One line about an exception, with the last place in the module's own code that it passed."""
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == module
    ]
    return describe(error) + "".join(places[-1:])


@contextmanager
def _all_or_nothing() -> Iterator[None]:
    """A module whose import stops halfway leaves no class behind."""
    before = {one.__module__ for registry in _registries for one in registry.imported()}
    try:
        yield
    except BaseException:
        after = {one.__module__ for registry in _registries for one in registry.imported()}
        _forget(*after - before - set(sys.modules))
        raise


def _origin(plugin: type) -> str:
    return f"{plugin.__module__}.{plugin.__qualname__}"


@contextmanager
def imported(plugins: Sequence[str | Path]) -> Iterator[None]:
    """Import modules and files. What a file defines is gone afterwards, so configs do not see each other's."""
    for registry in _registries:
        registry.load()  # first, so that a clash is blamed on this config and leaves the others alone
    with ExitStack() as cleanup:
        for plugin in plugins:
            label, module = (plugin.name, _module_name(plugin)) if isinstance(plugin, Path) else (plugin, plugin)
            try:
                with _all_or_nothing():
                    if isinstance(plugin, str):
                        importlib.import_module(module)
                    elif module not in sys.modules:
                        _import_file(plugin.resolve(), module, cleanup)
            except RefusedError:
                raise
            except (Exception, SystemExit) as error:
                raise PluginError(f"The plugin '{label}' failed to import: {describe_in(module, error)}") from error
        yield


def _module_name(path: Path) -> str:
    """The file's stem, unless another module has it: a file called statistics.py must not replace Python's."""
    importlib.invalidate_caches()
    name = path.resolve().stem.replace(".", "_")
    while True:
        if name in sys.modules:
            holder = getattr(sys.modules[name], "__file__", None)
        elif spec := importlib.util.find_spec(name):
            holder = spec.origin
        else:
            return name
        if holder and Path(holder).resolve() == path.resolve():
            return name
        name += "_plugin"


def _import_file(path: Path, name: str, cleanup: ExitStack) -> None:
    before = set(sys.modules)
    sys.path.append(str(path.parent))  # for its neighbours, and for worker processes
    cleanup.callback(sys.path.remove, str(path.parent))
    cleanup.callback(lambda: _forget(*_neighbours(path.parent, before)))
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

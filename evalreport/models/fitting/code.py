"""The code behind an estimator or a function: how to send it to a worker, and how to notice that it changed."""

import pickle
import sys
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType

from evalreport.common.cache import digest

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

    def identity(self) -> str:
        versions = [getattr(sys.modules[_package(home)], "__version__", None) for home in self.homes]
        files = [_file(module) for module in [*self.homes, *self.own]]
        sources = [file.read_bytes() if file else self.portable(self.classes) for file in files]
        return digest([versions, sources])

    def portable(self, value: object) -> bytes:
        """Pickled together with the user's own code."""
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

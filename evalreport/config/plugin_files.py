"""Imports the plugins that a config lists."""

import importlib.util
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from evalreport.common import plugins
from evalreport.common.errors import PluginError, Problems, RefusedError
from evalreport.config.schema import Config


@contextmanager
def imported_plugins(config: Config, problems: Problems) -> Iterator[None]:
    """A plugin that cannot be imported ends the checks, since its metrics would all seem unknown."""
    with ExitStack() as stack:
        for index, name in enumerate(config.plugins):
            where = config.where("plugins", index)
            if (located := _locate(config, name)) is None:
                problems.add(f"{where}: '{name}' is neither a Python file nor an installed module.")
                continue
            try:
                stack.enter_context(plugins.imported([located]))
            except RefusedError as refusal:
                raise RefusedError(*problems.found, *(f"{where}: {one}" for one in refusal.problems)) from refusal
            except PluginError as error:
                raise PluginError("\n".join([*problems.found, f"{where}: {error}"])) from error.__cause__
        yield


def _locate(config: Config, name: str) -> str | Path | None:
    for path in (config.resolve(name), config.resolve(f"{name}.py")):
        if path.is_file():
            return path
    package = name.partition(".")[0]
    if name.endswith(".py") or not package.isidentifier() or importlib.util.find_spec(package) is None:
        return None
    return name

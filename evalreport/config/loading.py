"""From a file or dict to a Config, finding every mistake on the way."""

import inspect
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evalreport.common import plugins
from evalreport.common.errors import PluginError, Problems, RefusedError
from evalreport.config.document import MAX_DEPTH, Keyed, Listed, Plain, from_python, from_yaml
from evalreport.config.mistakes import without_mistakes
from evalreport.config.schema import AnalysisSpec, Config, folder_name
from evalreport.config.secrets import hide_passwords
from evalreport.core.kinds import registered_kinds

_MOST_PROBLEMS, _MOST_BYTES = 100, 1_000_000
ConfigSource = str | Path | Mapping[str, Any]
_SOURCE_KEYS = ("load", "trust", "output", "function", "estimator", "params", "pipeline", "sweep", "fit_weight")


def load_config(
    source: ConfigSource, overrides: Sequence[str] = (), objects: Mapping[str, Any] | None = None
) -> tuple[Config, list[str]]:
    """The config and its problems.

    Entries with mistakes are left out, so that the rest can still be checked against metrics and files.
    A config that comes with problems must not be run. RefusedError is raised when too little is left.
    """
    problems, config = Problems(), None
    document, file = _read(source, overrides, problems)
    for name, model in (objects or {}).items():
        _enter_object(document, name, model)
    # The plugins are needed this early only for a `task` or a key that no other kind knows.
    listed = _only(document, file, "plugins") if document.get("plugins") else None
    is_unknown = listed and not _only(document, file, "datasets", "models")
    with problems.gather(), imported_plugins(listed, Problems()) if listed and is_unknown else nullcontext():
        if config := without_mistakes(document, file, problems):
            config = _with_defaults(config.read_from(document, file, objects), problems)
    found = [hide_passwords(problem) for problem in dict.fromkeys(problems.found)][:_MOST_PROBLEMS]
    if config is None:
        raise RefusedError(*found)
    return config, found


def load_alerts(source: ConfigSource, overrides: Sequence[str] = ()) -> Config | None:
    """Only the `notify` key of a config that was refused, so that someone can be told of the refusal."""
    with suppress(RefusedError):
        return _only(*_read(source, overrides, Problems()), "notify")
    return None


def _only(document: Keyed, file: Path | None, *keys: str) -> Config | None:
    """A config that has these keys of the document and stand-ins for the rest, unless they hold a mistake."""
    with suppress(ValidationError):
        given: dict[str, Any] = {"datasets": {"any": {}}, "models": {"any": {}}}
        return Config.model_validate(given | {key: document.get(key) for key in keys}).read_from(document, file)
    return None


def _read(source: ConfigSource, overrides: Sequence[str], problems: Problems) -> tuple[Keyed, Path | None]:
    document = from_python(source) if isinstance(source, Mapping) else _from_file(Path(source), problems)
    if not isinstance(document, Keyed):
        raise RefusedError(
            f"{source}: this is not a config, which has the keys `datasets` and `models`. "
            "`evalreport init DATA` writes one for a data file."
        )
    for override in overrides:
        with problems.gather():
            _apply_override(document, override, problems)
    return document, None if isinstance(source, Mapping) else Path(source)


def _from_file(file: Path, problems: Problems) -> Any:
    try:
        with file.open("rb") as stream:
            content = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        raise RefusedError(f"{file}: cannot read this config: {error.strerror}.") from None
    if len(content) > _MOST_BYTES:
        raise RefusedError(f"{file.name}: a config may be 1 MB at most. Is this a data file?")
    return from_yaml(content, lambda line: f"{file.name}:{line + 1}", problems)


def _apply_override(node: Any, override: str, problems: Problems) -> None:
    """One `--set a.b=value`."""
    path, equals, text = override.partition("=")
    parts = path.strip().split(".")
    if not equals or not all(parts) or len(parts) > MAX_DEPTH:
        raise RefusedError(f"--set: '{override}' should look like datasets.test.path=new.csv")
    value = from_yaml(os.fsencode(text), lambda _line: "--set", problems)
    key, parts = _next_key(node, parts, path)
    while parts:
        if isinstance(node, Keyed) and not isinstance(node.get(key), Keyed | Listed):
            node.put(key, Keyed(), "--set")
        node = node[key]
        key, parts = _next_key(node, parts, path)
    node[key], node.places[key] = value, "--set"


def _next_key(node: Any, parts: list[str], path: str) -> tuple[Any, list[str]]:
    """The position after a list's end adds an item."""
    if isinstance(node, Keyed):
        # A name such as `v1.2` spans several parts.
        length = next((n for n in range(len(parts), 1, -1) if ".".join(parts[:n]) in node), 1)
        return Plain(".".join(parts[:length])), parts[length:]
    if not isinstance(node, Listed):
        raise RefusedError(f"--set: in {path}, what comes before '{parts[0]}' has no keys. Set it as a whole.")
    if not re.fullmatch("[0-9]{1,9}", parts[0]) or int(parts[0]) > len(node):
        raise RefusedError(f"--set: in {path}, '{parts[0]}' should be a position in a list, from 0 to {len(node)}.")
    if int(parts[0]) == len(node):
        node.append(Keyed())
        node.places.append("--set")
    return int(parts[0]), parts[1:]


def _enter_object(document: Keyed, name: str, model: Any) -> None:
    """A model from memory takes the place of its entry's file, function or estimator. The other keys stay."""
    if not isinstance(name, str) or inspect.isclass(model) or not (hasattr(model, "predict") or callable(model)):
        raise RefusedError(f"models[{name!r}]: give a name in text, and a fitted object with `predict` or a function.")
    for key in ("models", name):
        if not isinstance(document.get(key), Keyed):
            document.put(key, Keyed(), f"models.{name}")
        document = document[key]
    for replaced in _SOURCE_KEYS:
        document.pop(replaced, None)
    key = "load" if hasattr(model, "predict") else "function"
    document.put(key, f"{getattr(model, '__qualname__', type(model).__name__)} (from memory)", f"models.{name}.{key}")


def _with_defaults(config: Config, problems: Problems) -> Config:
    """With its file's name, and the analyses that kinds add unasked."""
    listed = {name for spec in config.analyses for name in (spec.name, spec.alias)}
    unasked = [name for kind in registered_kinds() for name in kind.unasked_analyses(config) if name not in listed]
    defaults: dict[str, Any] = {"analyses": (*config.analyses, *(AnalysisSpec(name=name) for name in unasked))}
    if config.file and "name" not in config.given:
        try:
            defaults["name"] = folder_name(config.file.stem)
        except ValueError:
            problems.add(f"{config.file}: this file's name cannot name the report's folder. Add a `name`.")
    return config.model_copy(update=defaults)


@contextmanager
def imported_plugins(config: Config, problems: Problems) -> Iterator[None]:
    """A plugin that cannot be imported ends the checks, since its metrics would all seem unknown."""
    with ExitStack() as stack:
        for index, name in enumerate(config.plugins):
            where, package = config.where("plugins", index), name.partition(".")[0]
            file = next((path for path in map(config.resolve, (name, f"{name}.py")) if path.is_file()), None)
            if not (file or (package.isidentifier() and not name.endswith(".py") and find_spec(package))):
                problems.add(f"{where}: '{name}' is neither a Python file nor an installed module.")
                continue
            try:
                stack.enter_context(plugins.imported([file or name]))
            except RefusedError as refusal:
                raise RefusedError(*problems.found, *(f"{where}: {one}" for one in refusal.problems)) from refusal
            except PluginError as error:
                raise PluginError("\n".join([*problems.found, f"{where}: {error}"])) from error.__cause__
        yield

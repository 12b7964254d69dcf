"""From a file or dict to a Config, finding every mistake on the way."""

import inspect
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from evalreport.common.errors import Problems, RefusedError
from evalreport.config.alerts import Alerts
from evalreport.config.document import MAX_DEPTH, Keyed, Listed, Plain, from_python, trail
from evalreport.config.error_messages import explain, intended_key
from evalreport.config.forms import Names
from evalreport.config.plugin_files import imported_plugins
from evalreport.config.rules import Mistake, broken_rules
from evalreport.config.schema import AnalysisSpec, Config, place_in
from evalreport.config.secrets import hide_passwords
from evalreport.config.yaml_text import parse, read_file
from evalreport.core.kinds import registered_kinds

MAX_PROBLEMS = 100
_SOURCE_KEYS = ("load", "trust", "output", "function", "estimator", "params", "pipeline", "sweep", "fit_weight")
_OVERRIDE = "--set"


def load_config(
    source: str | Path | Mapping[str, Any], overrides: Sequence[str] = (), objects: Mapping[str, Any] | None = None
) -> tuple[Config, list[str]]:
    """The config and its problems.

    Entries with mistakes are left out, so that the rest can still be checked against metrics and files.
    A config that comes with problems must not be run. RefusedError is raised when too little is left.
    """
    problems = Problems()
    file, document = _read(source, problems.found)
    if not isinstance(document, Keyed):
        raise RefusedError(
            f"{file}: this is not a config, which has the keys `datasets` and `models`. "
            "`evalreport init DATA` writes one for a data file."
        )
    for override in overrides:
        with problems.gather():
            _apply_override(document, override, problems.found)
    for name, model in (objects or {}).items():
        _enter_object(document, name, model)
    config = None
    with problems.gather(), _kinds_of_plugins(document, file):
        config = _Pruner(document, file, problems.found, objects or {}).config()
        config = config and _with_unasked_analyses(config)
    found = [hide_passwords(problem) for problem in dict.fromkeys(problems.found)][:MAX_PROBLEMS]
    if config is None:
        raise RefusedError(*found)
    return config, found


def _kinds_of_plugins(document: Keyed, file: Path | None) -> AbstractContextManager[None]:
    """Imports the config's plugins if it has a `task` or a key that only one of them could define."""
    if not document.get("plugins"):
        return nullcontext()
    try:
        Config.model_validate({key: document.get(key) for key in ("datasets", "models")})
    except ValidationError as invalid:
        if any(error["type"] == "extra_forbidden" or error["loc"][-1] == "task" for error in invalid.errors()):
            with suppress(ValidationError):
                config = Config.model_construct(plugins=TypeAdapter(Names).validate_python(document["plugins"]))
                config.read_from(document, file)
                return imported_plugins(config, Problems())
    return nullcontext()


def _with_unasked_analyses(config: Config) -> Config:
    listed = {name for spec in config.analyses for name in (spec.name, spec.alias)}
    names = [name for kind in registered_kinds() for name in kind.unasked_analyses(config) if name not in listed]
    return config.model_copy(update={"analyses": (*config.analyses, *(AnalysisSpec(name=name) for name in names))})


def _read(source: str | Path | Mapping[str, Any], problems: list[str]) -> tuple[Path | None, Any]:
    if isinstance(source, Mapping):
        return None, from_python(source)
    return Path(source), read_file(Path(source), problems)


def load_alerts(source: str | Path | Mapping[str, Any], overrides: Sequence[str] = ()) -> Config | None:
    """Only the `notify` key of a config that was refused, so that someone can be told of the refusal."""
    with suppress(RefusedError, ValidationError):
        file, document = _read(source, [])
        if isinstance(document, Keyed):
            for override in overrides:
                with suppress(RefusedError):
                    _apply_override(document, override, [])
            alerts = TypeAdapter(Alerts).validate_python(document.get("notify"))
            config = Config.model_construct(datasets={}, models={}, notify=alerts)
            config.read_from(document, file)
            return config
    return None


def _enter_object(document: Keyed, name: str, model: Any) -> None:
    """A model from memory takes the place of its entry's file, function or estimator. The other keys stay."""
    if not isinstance(name, str) or inspect.isclass(model) or not (hasattr(model, "predict") or callable(model)):
        raise RefusedError(f"models[{name!r}]: give a name in text, and a fitted object with `predict` or a function.")
    path = getattr(model, "__qualname__", type(model).__name__)
    source = {"load" if hasattr(model, "predict") else "function": f"{path} (from memory)"}
    fresh = from_python({"models": {name: source}})
    for key in ("models", name):
        if not isinstance(document.get(key), Keyed):
            document.put(key, fresh[key], fresh.places[key])
        document, fresh = document[key], fresh[key]
    [(key, value)] = source.items()
    for replaced in _SOURCE_KEYS:
        document.pop(replaced, None)
    document.put(key, value, fresh.places[key])


class _Pruner:
    """Validates again and again, each time without the entries that were wrong."""

    def __init__(self, document: Keyed, file: Path | None, problems: list[str], objects: Mapping[str, Any]) -> None:
        self.document, self.file, self.problems = document, file, problems
        self.objects = objects
        self.default_name = {"name": file.stem} if file else {}

    def config(self) -> Config | None:
        while len(self.problems) < MAX_PROBLEMS:
            given = {key: value for key, value in self.document.items() if key != "name" or value not in ("", None)}
            try:
                config = Config.model_validate(self.default_name | given)
            except ValidationError as invalid:
                if not self.repair(invalid):
                    return None
                continue
            config.read_from(self.document, self.file, self.objects)
            if not (mistakes := list(islice(broken_rules(config, self.document), MAX_PROBLEMS))):
                return config
            self.report(mistakes)
            if not self.prune(mistakes):
                return None
        return None

    def repair(self, invalid: ValidationError) -> bool:
        """Report the errors and take them out. False if that changed nothing."""
        errors = invalid.errors(include_url=False)[:MAX_PROBLEMS]
        misspelt = [error for error in errors if error["type"] == "extra_forbidden"]
        # Keys are put right first, since a misspelt key is also a missing one.
        mistakes = [explain(error, self.document) for error in misspelt or errors]
        if self.default_name and "name" not in self.document and any(m.keys == ("name",) for m in mistakes):
            self.problems.append(f"{self.file}: this file's name cannot name the report's folder. Add a `name`.")
            self.default_name = {}
            return True
        self.report(mistakes)
        renamed = [mistake for mistake in mistakes if misspelt and self.rename(mistake)]
        return self.prune([mistake for mistake in mistakes if mistake not in renamed]) or bool(renamed)

    def report(self, mistakes: list[Mistake]) -> None:
        for mistake in mistakes:
            steps = trail(self.document, mistake.keys)
            entry = steps[-1][0][steps[-1][1]] if steps else self.document
            if mistake.message and not (mistake.lack and getattr(entry, "pruned", None)):
                self.problems.append(f"{place_in(self.document, self.file, mistake.keys)}: {mistake.message}")

    def rename(self, mistake: Mistake) -> bool:
        container, key = trail(self.document, mistake.keys)[-1]
        meant = intended_key(mistake.keys)
        if meant is None or key != mistake.keys[-1] or meant in container:
            return False
        container.put(meant, container[key], container.places[key])
        container.prune(key)
        return True

    def prune(self, mistakes: list[Mistake]) -> bool:
        trails = (trail(self.document, mistake.prune or mistake.keys) for mistake in mistakes)
        wrong = {(id(steps[-1][0]), steps[-1][1]): steps[-1] for steps in trails if steps}
        # Later items go first, so that the positions of earlier ones hold.
        for container, key in sorted(wrong.values(), key=lambda step: -step[1] if isinstance(step[1], int) else 0):
            container.prune(key)
        return bool(wrong)


def _apply_override(document: Keyed, override: str, problems: list[str]) -> None:
    """One `--set a.b=value`."""
    path, equals, text = override.partition("=")
    parts = path.strip().split(".")
    if not equals or not all(parts) or len(parts) > MAX_DEPTH:
        raise RefusedError(f"{_OVERRIDE}: '{override}' should look like datasets.test.path=new.csv")
    value = parse(os.fsencode(text), lambda _line: _OVERRIDE, problems)
    node: Any = document
    while True:
        key, parts = _next_key(node, parts, path)
        if isinstance(node, Listed) and key == len(node):
            node.add(Keyed(), _OVERRIDE)
        if not parts:
            break
        if isinstance(node, Keyed) and not isinstance(node.get(key), Keyed | Listed):
            node.put(key, Keyed(), _OVERRIDE)
        node = node[key]
    node[key], node.places[key] = value, _OVERRIDE


def _next_key(node: Any, parts: list[str], path: str) -> tuple[Any, list[str]]:
    if isinstance(node, Keyed):
        # A name such as `v1.2` spans several parts.
        length = next((n for n in range(len(parts), 1, -1) if ".".join(parts[:n]) in node), 1)
        return Plain(".".join(parts[:length])), parts[length:]
    if not isinstance(node, Listed):
        raise RefusedError(f"{_OVERRIDE}: in {path}, what comes before '{parts[0]}' has no keys. Set it as a whole.")
    if not re.fullmatch("[0-9]{1,9}", parts[0]) or int(parts[0]) > len(node):
        raise RefusedError(
            f"{_OVERRIDE}: in {path}, '{parts[0]}' should be a position in a list, from 0 to {len(node)}."
        )
    return int(parts[0]), parts[1:]

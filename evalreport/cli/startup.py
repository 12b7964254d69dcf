"""Shortens the start of a process that is ours alone."""

import atexit
import dataclasses
import gc
import marshal
import sys
from contextlib import suppress
from types import CodeType
from typing import Any

from evalreport.common.cache import cache_folder, replace_file


def speed_up() -> None:
    # Most objects are libraries' that live to the end. Sweeping them over and over takes a sixth of a small run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    _keep_compiled_dataclasses()


def _keep_compiled_dataclasses() -> None:
    """Python compiles the methods of every dataclass again in each process, which takes another sixth."""
    file = cache_folder() / f"dataclasses.{sys.implementation.cache_tag}"
    kept: dict[str, CodeType] = {}
    with suppress(OSError, EOFError, ValueError, TypeError):
        kept = dict(marshal.loads(file.read_bytes()))
    used: dict[str, CodeType] = {}

    def run(source: str, *namespaces: Any) -> None:
        used[source] = kept.get(source) or compile(source, "<string>", "exec", dont_inherit=True)
        exec(used[source], *namespaces)

    def save() -> None:
        if used.keys() - kept.keys():
            replace_file(file, marshal.dumps(used if len(kept) > 4 * len(used) else kept | used))

    vars(dataclasses)["exec"] = run
    atexit.register(save)

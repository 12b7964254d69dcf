"""What the chart libraries make slowly and always alike. The cache folder keeps it for other processes."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any

from evalreport.common.cache import cache_folder, replace_file

VEGA_LITE = "v6_4"


@cache
def chart_library() -> str:
    """Vega, Vega-Lite and Vega-Embed as one script."""

    def bundle() -> str:
        import vl_convert

        # The bundle is written as a module, which a page opened from disk may not load from another file.
        return f'(()=>{{"use strict";{vl_convert.javascript_bundle(vl_version=VEGA_LITE)}\n}})();'  # type: ignore[call-arg]

    return _kept("charts/library", f"{version('vl-convert-python')}-{VEGA_LITE}", bundle)


class Layers:
    """An altair `LayerChart` that is built only when its spec is new, since importing altair is slow."""

    def __init__(self, layers: Sequence[dict[str, Any]], recurs: bool = True) -> None:
        """A spec that never `recurs`, as one that holds the times of runs, is put into an empty chart's."""
        self._layers, self._recurs = layers, recurs

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.built(), name)

    def built(self) -> Any:
        """Checking it against the schema is slow too, so the tests do that."""
        import altair as alt
        from altair.utils.schemapi import debug_mode

        with debug_mode(False):
            layers: Any = [one | {"encoding": alt.FacetedEncoding(**one["encoding"])} for one in self._layers]
            return alt.LayerChart(layer=[alt.Chart(**one) for one in layers])

    def to_dict(self, validate: bool = True) -> Any:
        if validate:
            return self.built().to_dict()
        if not self._recurs:
            return Layers([]).to_dict(validate=False) | {"layer": list(self._layers)}
        key = hashlib.sha256(repr([_altair_version(), self._layers]).encode()).hexdigest()
        # Specs share 4,096 files, so that the folder cannot grow without end.
        return json.loads(_kept(f"charts/{key[:3]}", key, lambda: json.dumps(self.built().to_dict(validate=False))))


@cache
def _altair_version() -> str:
    return version("altair")


def _kept(name: str, key: str, make: Callable[[], str]) -> str:
    file = cache_folder() / name
    with suppress(OSError, ValueError):
        found, _, text = file.read_bytes().decode().partition("\n")
        if found == f"//{key}":
            return text
    text = make()
    replace_file(file, f"//{key}\n{text}".encode())
    return text

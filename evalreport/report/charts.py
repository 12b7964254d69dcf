"""Charts as the page takes them: a spec, rows that our script hands to it, and the library that draws it."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from evalreport.common.cache import cache_folder, replace_file

if TYPE_CHECKING:
    import altair as alt

VEGA_LITE = "v6_4"
Group = Mapping[str, Any]
"""Rows in few bytes: each list is a column, and any other value is the same in every row."""
Layer = dict[str, Any]
"""The arguments of an `altair.Chart`."""
_version = cache(version)


@dataclass(frozen=True)
class Chart:
    """An altair chart with its caption. It fills the width it is given and follows the page's theme."""

    spec: "alt.TopLevelMixin | list[Layer]"
    title: str
    description: str
    """What it shows, for screen readers and for readers without JavaScript."""
    data: Mapping[str, Sequence[Group]] = field(default_factory=dict)
    """Rows for the dataset named `rows`: one entry, or one for each choice in the pickers that it follows."""
    follows: str = ""
    """Kinds of picker, between spaces. The keys of `data` are their choices, joined by newlines."""
    height: int = 280

    def payload(self) -> dict[str, Any]:
        return {"spec": self.vega_lite(), "data": self.data, "follows": self.follows.split()}

    def vega_lite(self) -> Any:
        return layered(self.spec) if isinstance(self.spec, list) else self.spec.to_dict(validate=False)


def rounded(values: Iterable[float], digits: int = 4) -> list[float]:
    """Numbers to as many significant digits as a drawing can show."""
    return [float(f"{value:.{digits}g}") for value in values]


def layered(layers: list[Layer]) -> Any:
    """The spec of an altair `LayerChart`. It is built only when it is new, since importing altair is slow."""

    def build() -> str:
        import altair as alt
        from altair.utils.schemapi import debug_mode

        with debug_mode(False):  # checking it against the schema is slow too, so the tests do that
            parts: Any = [one | {"encoding": alt.FacetedEncoding(**one["encoding"])} for one in layers]
            return json.dumps(alt.LayerChart(layer=[alt.Chart(**one) for one in parts]).to_dict(validate=False))

    key = hashlib.sha256(repr([_version("altair"), layers]).encode()).hexdigest()
    # Specs share 4,096 files, so that the folder cannot grow without end.
    return json.loads(_kept(f"charts/{key[:3]}", key, build))


@cache
def chart_library() -> str:
    """Vega, Vega-Lite and Vega-Embed as one script."""

    def bundle() -> str:
        import vl_convert

        # The bundle is written as a module, which a page opened from disk may not load from another file.
        return f'(()=>{{"use strict";{vl_convert.javascript_bundle(vl_version=VEGA_LITE)}\n}})();'  # type: ignore[call-arg]

    return _kept("charts/library", f"{version('vl-convert-python')}-{VEGA_LITE}", bundle)


def _kept(name: str, key: str, make: Callable[[], str]) -> str:
    """What is made slowly and always alike stays in the cache folder for other processes."""
    file = cache_folder() / name
    with suppress(OSError, ValueError):
        found, _, text = file.read_bytes().decode().partition("\n")
        if found == f"//{key}":
            return text
    text = make()
    replace_file(file, f"//{key}\n{text}".encode())
    return text

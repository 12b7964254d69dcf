"""The chart library: Vega, Vega-Lite and Vega-Embed as one script."""

import os
from contextlib import suppress
from functools import cache

from evalreport.common.cache import cache_folder

VEGA_LITE = "v6_4"


@cache
def chart_library() -> str:
    """The script's text. Bundling takes seconds, so the cache folder keeps it for other processes."""
    from importlib.metadata import version

    kept = cache_folder() / f"vega-{version('vl-convert-python')}-{VEGA_LITE}.js"
    with suppress(OSError):
        return kept.read_text(encoding="utf-8")

    import vl_convert

    # The bundle is written as a module, which a page opened from disk may not load from another file.
    script = f'(()=>{{"use strict";{vl_convert.javascript_bundle(vl_version=VEGA_LITE)}\n}})();'  # type: ignore[call-arg]
    with suppress(OSError):  # without a cache folder to write to, runs are only slower
        kept.parent.mkdir(parents=True, exist_ok=True)
        draft = kept.with_suffix(f".{os.getpid()}")
        draft.write_text(script, encoding="utf-8")
        draft.replace(kept)
    return script

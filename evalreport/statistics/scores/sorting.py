"""The quickest sort for this processor."""

import functools
import re
from pathlib import Path

import numpy as np
import polars as pl

from evalreport.arrays import Floats, Ints

_FEW = 10_000


def ascending(values: Floats) -> Floats:
    """Takes `values` over, and may sort it in place."""
    if len(values) > _FEW and _numpy_is_slow():
        return pl.Series(values).sort().to_numpy()
    values.sort()
    return values


def ascending_order(values: Floats) -> Ints:
    if len(values) > _FEW and _numpy_is_slow():
        return pl.Series(values).arg_sort().to_numpy()
    return np.argsort(values)


@functools.cache
def _numpy_is_slow() -> bool:
    """numpy's AVX-512 sort leans on an instruction that AMD's Zen 4 runs in microcode, and takes five times as long."""
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found", [])
    processor = Path("/proc/cpuinfo")
    return (
        any(name.startswith(("AVX512", "X86_V4")) for name in extensions)
        and processor.exists()
        and re.search(r"AuthenticAMD\ncpu family\s*: 25\n", processor.read_text()) is not None
    )

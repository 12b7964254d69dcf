"""Keeps what is slow to make in the user's cache folder, away from anything that gets published."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("EVALREPORT_CACHE") or user_cache_path("evalreport"))

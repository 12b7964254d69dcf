"""One module for each file format. A subclass of `FileFormat` in a new module here is all that one takes."""

import importlib
import pkgutil
from functools import cache
from pathlib import PurePath

from evalreport.data.tables.file import File
from evalreport.data.tables.reader import FileFormat
from evalreport.data.tables.text_files import COMPRESSIONS


@cache
def formats() -> dict[str, type[FileFormat]]:
    """Each format by its endings."""
    modules = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    classes = [one for module in modules for one in vars(module).values() if isinstance(one, type)]
    return {ending: one for one in classes if issubclass(one, FileFormat) for ending in one.endings}


def format_of(path: PurePath) -> type[FileFormat] | None:
    uncompressed = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
    return formats().get(uncompressed.suffix.lower())


def format_of_file(file: File) -> type[FileFormat]:
    return format_of(file.path) or formats()[".parquet" if file.is_parquet else ".csv"]

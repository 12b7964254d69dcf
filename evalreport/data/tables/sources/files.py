"""From the paths in a config to files: folders, globs, lists, addresses and hive partitions."""

import os
import re
import shutil
import tempfile
import weakref
from base64 import b64encode
from collections.abc import Collection, Sequence
from pathlib import Path, PurePath, PurePosixPath
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit

from evalreport.common.errors import Problems, RefusedError, did_you_mean
from evalreport.config.schema import Config
from evalreport.config.secrets import hide_passwords
from evalreport.data.spelling import natural_order
from evalreport.data.tables.file import Disk, DiskFile, File, Store
from evalreport.data.tables.formats import format_of, format_of_file, formats
from evalreport.data.tables.text_files import is_empty

_WILDCARD = re.compile(r"[*?[]")
_ADDRESS = re.compile(r"(?P<scheme>\w{2,})://(?P<bucket>[^/]*)/?(?P<key>.*)", re.DOTALL)
_PART = re.compile(r"(part-|\d{6})[\w-]*(\.(c\d+|gz|bz2|zst|snappy))*")  # as Athena, Hive and Spark name their files
_BUCKETS = ("s3", "s3a", "gs", "az", "azure", "abfs", "abfss")
_PATIENCE = 60
"""Seconds without an answer."""


def find_files(config: Config, place: str, paths: Sequence[str]) -> tuple[list[File], list[str]]:
    """The files, and warnings about those that are left out."""
    problems, files = Problems(), {}
    warnings: list[str] = []
    for written in paths:
        with problems.gather():
            for file in _matching(config, place, written, warnings):
                if (real := Path(file.location).resolve()) in files:
                    raise RefusedError(f"{place}: {file.name} is listed twice, which would count its rows twice.")
                files[real] = file
    problems.refuse_if_any()
    return list(files.values()), warnings


def _matching(config: Config, place: str, written: str, warnings: list[str]) -> list[File]:
    expanded, name = config.expand(written), hide_passwords(written)
    if (address := _ADDRESS.fullmatch(expanded.strip())) is None:
        return _Search(Disk(), name, place, warnings).files(config.resolve(written), Path(expanded))
    if (scheme := address["scheme"].lower()) in ("http", "https"):
        return [WebFile(name, address[0], place)]
    if scheme not in _BUCKETS:
        raise RefusedError(f"{place}: {name} cannot be read. An address starts with s3://, gs://, az:// or https://.")
    if ":" in address["bucket"] or re.search(r"\?.*=", address["key"].rpartition("/")[2]):
        raise RefusedError(f"{place}: a store's credentials go in its environment variables, not in the address.")
    from evalreport.data.tables.sources.buckets import Bucket

    key = PurePosixPath(address["key"])
    return _Search(Bucket(f"{scheme}://{address['bucket']}", f"{place}: {name}"), name, place, warnings).files(key, key)


class _Search:
    """Finds the files that one path of the config names."""

    def __init__(self, store: Store, name: str, place: str, warnings: list[str]) -> None:
        self.store, self.name, self.place, self.warnings = store, name, place, warnings

    def files(self, path: PurePath, written: PurePath) -> list[File]:
        if self.store.is_file(path):
            self._refuse_inside_table([path])
            return [self.store.file(path, self.name)]
        if self.store.table_format(path) == "Delta":
            folder = self.store.file(path, self.name)
            folder.is_delta = True
            return [folder]
        root, found = (path, self._in_folder(path)) if self.store.is_folder(path) else self._globbed(path, written)
        self._refuse_inside_table(found)
        files = [self._member(file, root) for file in sorted(found, key=lambda file: natural_order(file.as_posix()))]
        if not files:
            raise self._refusal(f"matches no data file. The known endings are {', '.join(formats())}.")
        files = self._without_empty(files)
        if len(kinds := {format_of_file(file): file.path.name for file in files}) > 1:
            first, second = list(kinds.values())[:2]
            raise self._refusal(f"mixes formats: {first} and {second}. Choose with a pattern such as *.csv.")
        return files

    def _refusal(self, reason: str) -> RefusedError:
        return RefusedError(f"{self.place}: {self.name} {reason}")

    def _in_folder(self, folder: PurePath) -> set[PurePath]:
        shown = (file for file in self.store.files_under(folder) if not _is_hidden(file.relative_to(folder)))
        return {
            file
            for file in shown
            if format_of(file)
            or _PART.fullmatch(file.name)
            or (not file.suffix and self.store.file(file, self.name).is_parquet)
        }

    def _globbed(self, path: PurePath, written: PurePath) -> tuple[PurePath, set[PurePath]]:
        # Only the config's own text is a pattern, not the folder that the config is in.
        parts = written.parts
        if (first := next((at for at, part in enumerate(parts) if _WILDCARD.search(part)), None)) is None:
            beside = self.store.glob(path.parent, PurePath("*")) if isinstance(path, Path) else []
            hint = "" if "${" in self.name else did_you_mean(path.name, [other.name for other, _ in beside])
            start = "" if written.is_absolute() or path is written else " Paths start from the config's folder."
            raise RefusedError(f"{self.place}: there is no file {self.name}.{hint}{start}")
        root = path.parents[len(parts) - first - 1]
        matches = self.store.glob(root, PurePath(*parts[first:]))
        found = {file for match, is_folder in matches for file in (self._in_folder(match) if is_folder else [match])}
        asks_for_hidden = parts[first].startswith(("_", "."))
        return root, {file for file in found if asks_for_hidden or not _is_hidden(file.relative_to(root))}

    def _refuse_inside_table(self, files: Collection[PurePath]) -> None:
        """Only a lakehouse table's log tells which of its files still count."""
        folders = {one.resolve() if isinstance(one, Path) else one for one in {file.parent for file in files}}
        for folder in sorted({above for one in folders for above in (one, *one.parents)}):
            if format_ := self.store.table_format(folder):
                fix = f"{format_} tables are not read. Export the current rows as Parquet, or as a Delta table."
                if format_ == "Delta":
                    fix = "Give that table's own folder as the `path`, and choose rows with a `filter`."
                raise self._refusal(
                    f"has files of the {format_} table '{folder.name}', which also hold its deleted rows. {fix}"
                )

    def _member(self, path: PurePath, root: PurePath) -> File:
        relative = path.relative_to(root)
        file = self.store.file(path, f"{relative.as_posix()} in {self.name}")
        for key, value in (folder.split("=", 1) for folder in relative.parent.parts if "=" in folder[1:]):
            file.partitions[unquote(key)] = None if value in ("", "__HIVE_DEFAULT_PARTITION__") else unquote(value)
        return file

    def _without_empty(self, files: list[File]) -> list[File]:
        """Spark writes an empty file for a part with no rows. Any other may be a failed export."""
        empty = {file for file in files if is_empty(file)}
        if len(empty) == len(files):
            raise self._refusal("holds only empty files.")
        self.warnings += [
            f"{file.name} is empty, and is left out."
            for file in files
            if file in empty and not file.path.name.startswith("part-")
        ]
        return [file for file in files if file not in empty]


def _is_hidden(relative: PurePath) -> bool:
    """Whether a file is one of Spark's markers or checksums, or the lock file of an open workbook."""
    return any(part.startswith((".", "_", "~$")) and "=" not in part for part in relative.parts)


class WebFile(DiskFile):
    """It is downloaded once, since many servers cannot send part of a file, or the same file twice."""

    portable = False

    def __init__(self, name: str, address: str, place: str) -> None:
        from http.client import HTTPException  # slow to import, and few runs need it
        from urllib.request import urlopen

        handle, copy = tempfile.mkstemp(prefix="evalreport-")
        weakref.finalize(self, Path(copy).unlink, missing_ok=True)
        try:
            with os.fdopen(handle, "wb") as file, urlopen(_request(address), timeout=_PATIENCE) as reply:
                if reply.headers.get_content_type() == "text/html" and reply.peek(1).lstrip().startswith(b"<"):
                    raise RefusedError(f"{place}: {name} is a web page. Give the address of the file itself.")
                shutil.copyfileobj(reply, file)
                if reply.length:
                    raise ConnectionError(0, "the connection was closed before the end of the file")
        except RefusedError:
            raise
        except (OSError, HTTPException, ValueError) as error:
            raise RefusedError(f"{place}: {name} cannot be downloaded: {_reason(error)}.") from None
        super().__init__(name, Path(copy))
        self.path = PurePosixPath(unquote(urlsplit(address).path))


def _request(address: str) -> Any:
    from urllib.request import Request

    parts = urlsplit(address)
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    request = Request(quote(bare, safe="%/:=&?~#+!$,;'@()*[]"), headers={"User-Agent": "evalreport"})
    if parts.username:
        login = unquote(f"{parts.username}:{parts.password or ''}").encode()
        request.add_unredirected_header("Authorization", f"Basic {b64encode(login).decode()}")
    return request


def _reason(error: Exception) -> str:
    """Never the error's own text, which may quote the address."""
    if isinstance(error, HTTPError):
        return f"the server answered {error.code} {error.reason}"
    cause = getattr(error, "reason", error)
    return getattr(cause, "strerror", None) or type(cause).__name__

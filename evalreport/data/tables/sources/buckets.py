"""Amazon S3, Google Cloud Storage and Azure, through obstore.

polars and deltalake are built on the same client, so all three take the same environment variables.
"""

import importlib.util
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePath, PurePosixPath
from typing import IO, Any

import obstore
from obstore import exceptions

from evalreport.common.errors import RefusedError
from evalreport.config.secrets import HIDDEN, hide
from evalreport.data.tables.file import File, Store

_BUFFER = 4_000_000
_SECRET_VARIABLE = re.compile(r"(AWS|AZURE|GOOGLE)_.*(KEY|SECRET|TOKEN|PASSWORD).*", re.IGNORECASE)
_AWS_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SKIP_SIGNATURE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)


class Bucket(Store):
    def __init__(self, address: str, subject: str) -> None:
        """`address` is the bucket's own, and `subject` starts its messages."""
        self.address, self.subject = address, subject
        self._listed: dict[PurePath, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker uses its own credentials."""
        return Bucket, (self.address, self.subject)

    @cached_property
    def client(self) -> Any:
        retries: Any = {"max_retries": 3, "retry_timeout": timedelta(seconds=60)}
        return obstore.store.from_url(
            self.address, client_options={"allow_http": True}, retry_config=retries, credential_provider=self._profile()
        )

    def _profile(self) -> Any:
        """Like polars, leave AWS profiles and single sign-on to boto3 where it is installed."""
        if not self.address.startswith("s3") or any(map(os.environ.get, _AWS_CREDENTIALS)):
            return None
        if not importlib.util.find_spec("boto3"):
            # obstore would ask the machine's metadata service, whatever this variable says.
            if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true" or os.environ.get("AWS_PROFILE"):
                raise OSError("no credentials: set AWS_ACCESS_KEY_ID, or `pip install boto3` to use a profile")
            return None
        from obstore.auth.boto3 import Boto3CredentialProvider

        try:
            return Boto3CredentialProvider()
        except Exception as error:
            raise OSError(f"boto3 found no credentials: {error}") from None

    def reason(self, error: BaseException) -> str:
        """A store's answer may quote the key and the signature that it was sent, so only its code is kept."""
        code = re.search(r"<Code>(\w+)</Code>", str(error))
        line = re.sub(r"<.*|\?\S*", "", str(error).partition("\n")[0]).strip(" :")
        secrets = {value: HIDDEN for name, value in os.environ.items() if _SECRET_VARIABLE.fullmatch(name)}
        return hide(f"{line}: {code[1]}" if code else line, secrets)

    @contextmanager
    def asking(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.BaseError, OSError, ValueError) as error:
            raise RefusedError(
                f"{self.subject} cannot be read ({self.reason(error)}). Check the address, and the store's "
                "credentials, region and endpoint in the environment."
            ) from None

    def head(self, path: PurePath) -> Any:
        with self.asking():
            try:
                return obstore.head(self.client, _key(path))
            except (FileNotFoundError, exceptions.NotFoundError):
                return None

    def is_file(self, path: PurePath) -> bool:
        if not path.parts or (found := self.head(path)) is None:
            return False
        self._listed[path] = found
        return bool(found["size"]) or not self.is_folder(path)  # Some tools mark a folder with an empty file.

    def is_folder(self, path: PurePath) -> bool:
        with self.asking():
            return any(batch for batch in obstore.list(self.client, _key(path) or None, chunk_size=1))

    def table_format(self, folder: PurePath) -> str | None:
        try:
            return super().table_format(folder)
        except RefusedError:  # The right to read a file does not bring the right to list the folders above it.
            return None

    def files_under(self, folder: PurePath) -> Iterable[PurePath]:
        with self.asking():
            listing: Any = obstore.list(self.client, _key(folder) or None, chunk_size=1000)
            found: dict[PurePath, Any] = {PurePosixPath(one["path"]): one for batch in listing for one in batch}
        self._listed |= found
        markers = {folder, *(path.parent for path in found)}
        return [path for path in found if path not in markers]

    def glob(self, folder: PurePath, pattern: PurePath) -> Iterable[tuple[PurePath, bool]]:
        matches = {}
        for path in self.files_under(folder):
            parts = path.relative_to(folder).parts
            for depth in range(len(parts), 0, -1):
                if _fits(parts[:depth], pattern.parts):
                    matches[folder.joinpath(*parts[:depth])] = depth < len(parts)
                    break
        return matches.items()

    def file(self, path: PurePath, name: str) -> File:
        return BucketFile(name, path, self, self._listed.get(path, {}))


def _key(path: PurePath) -> str:
    return "/".join(path.parts)


def _fits(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    if not pattern or not parts:
        return not pattern and not parts
    if pattern[0] == "**":
        return any(_fits(parts[at:], pattern[1:]) for at in range(len(parts) + 1))
    return fnmatchcase(parts[0], pattern[0]) and _fits(parts[1:], pattern[1:])


class BucketFile(File):
    def __init__(self, name: str, path: PurePath, bucket: Bucket, listed: Any) -> None:
        super().__init__(name, path, f"{bucket.address}/{_key(path)}", listed.get("size", 0))
        self._bucket, self._version = bucket, _version(listed)

    def open(self) -> IO[bytes]:
        return io.BufferedReader(_Download(self._bucket, _key(self.path)))

    def has_changed(self) -> bool:
        return _version(self._bucket.head(self.path) or {}) != self._version

    def reason(self, error: BaseException) -> str:
        return self._bucket.reason(error).replace(self.location, self.name)


def _version(listed: Any) -> tuple[int | None, str]:
    return listed.get("size"), (listed.get("e_tag") or "").strip('"')


class _Download(io.RawIOBase):
    """An object as a stream, fetched a few megabytes at a time."""

    def __init__(self, bucket: Bucket, key: str) -> None:
        self._asking = bucket.asking
        with self._asking():
            self._reader = obstore.open_reader(bucket.client, key, buffer_size=_BUFFER)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._asking():
            content = memoryview(self._reader.read(len(buffer)))
        buffer[: len(content)] = content
        return len(content)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with self._asking():
            return self._reader.seek(offset, whence)

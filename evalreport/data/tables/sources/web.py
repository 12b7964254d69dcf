"""A file at an http or https address."""

import os
import shutil
import tempfile
import urllib.request
import weakref
from base64 import b64encode
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit

from evalreport.common.errors import RefusedError
from evalreport.data.tables.file import DiskFile

_PATIENCE = 60
"""Seconds without an answer."""


class WebFile(DiskFile):
    """It is downloaded once, since many servers cannot send part of a file, or the same file twice."""

    portable = False

    def __init__(self, name: str, address: str, place: str) -> None:
        handle, copy = tempfile.mkstemp(prefix="evalreport-")
        weakref.finalize(self, Path(copy).unlink, missing_ok=True)
        try:
            with os.fdopen(handle, "wb") as file, urllib.request.urlopen(_request(address), timeout=_PATIENCE) as reply:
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


def _request(address: str) -> urllib.request.Request:
    parts = urlsplit(address)
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    request = urllib.request.Request(quote(bare, safe="%/:=&?~#+!$,;'@()*[]"), headers={"User-Agent": "evalreport"})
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

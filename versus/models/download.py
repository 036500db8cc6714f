"""Downloads model files into the cache, with retries, resumption and a checksum. No half-written file is left."""

import hashlib
import os
import re
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from urllib.parse import urlsplit

import requests

from versus.base.errors import InputError, MachineError
from versus.base.events import Listener, Stop
from versus.base.files import written_whole
from versus.base.paths import cached_models
from versus.base.units import show_bytes
from versus.models.request import Download, without_token

PAUSES_SECONDS = (1, 3, 10, 30)
"""The pause before each retry of a download. The series starts over whenever a try gets further than earlier ones."""
_LONGEST_PAUSE_SECONDS = 300
_TIMEOUT_SECONDS = 120
_WRONG_ADDRESS = (401, 403, 404, 410)
_TEMPORARY = (408, 429, 500, 502, 503, 504)
_HUB = "https://huggingface.co"


class _Failed(Exception):
    """A failed download from one address. Its message quotes no address or header, since either may hold a token."""

    def __init__(self, reason: str, *, is_wrong_input: bool = False, may_retry: bool = False, wait: float = 0) -> None:
        super().__init__(reason)
        self.is_wrong_input = is_wrong_input
        self.may_retry = may_retry
        self.wait = wait


def cached(source: Download) -> Path | None:
    """The path of the downloaded file in the cache, or None if it has not been downloaded."""
    path = _cache_path(source)
    if not path.exists():
        return None
    return path


def fetch(source: Download, name: str, listener: Listener, stop: Stop) -> Path:
    """Returns the file's path in the cache, after downloading it from the first address that has it if need be."""
    path = _cache_path(source)
    if path.exists():
        return path
    failures, wrong_input = [], True
    for url in source.urls:
        try:
            stop.wait_for(_Transfer(url, f"Downloading {name}", listener, stop).save, path, source.sha256)
            return path
        except _Failed as failure:
            failures.append(f"{without_token(url)}: {failure}")
            wrong_input &= failure.is_wrong_input
    message = [f"cannot download {name}", *failures, "check the entry and the network, or give -m a local copy"]
    if wrong_input:
        raise InputError("\n  ".join(message))
    raise MachineError("\n  ".join(message))


def _cache_path(source: Download) -> Path:
    name = PurePosixPath(urlsplit(source.urls[0]).path).name
    if not name.strip("."):
        name = "model.onnx"
    return cached_models() / source.sha256[:16] / name


class _Transfer:
    """The download of one file from one address, which is resumed after a failure."""

    def __init__(self, url: str, task: str, listener: Listener, stop: Stop) -> None:
        self._url = url
        self._task = task
        self._listener = listener
        self._stop = stop
        self._checksum = hashlib.sha256()
        # Uncompressed, so that lengths and ranges are the file's.
        self._headers = {"Accept-Encoding": "identity"}
        if url.startswith(f"{_HUB}/"):
            from huggingface_hub import get_token

            self._url = (os.environ.get("HF_ENDPOINT", "").rstrip("/") or _HUB) + url.removeprefix(_HUB)
            if token := get_token():
                # requests drops this header on a redirect to another host.
                self._headers["Authorization"] = f"Bearer {token}"

    def save(self, path: Path, sha256: str) -> None:
        """Downloads the file to `path`, where it appears only if it is whole and has this checksum."""
        try:
            with written_whole(path) as file:
                self._with_retries(file)
                if self._checksum.hexdigest() != sha256:
                    raise _Failed("the file there does not have the list's sha256", is_wrong_input=True)
        finally:
            self._listener.finish(self._task)

    def _with_retries(self, file: BinaryIO) -> None:
        pauses, furthest = list(PAUSES_SECONDS), 0
        while True:
            try:
                return self._download_rest(file)
            except _Failed as failure:
                if file.tell() > furthest:
                    pauses, furthest = list(PAUSES_SECONDS), file.tell()
                if not failure.may_retry or not pauses:
                    raise
                self._stop.sleep(max(pauses.pop(0), min(failure.wait, _LONGEST_PAUSE_SECONDS)))

    def _download_rest(self, file: BinaryIO) -> None:
        """Makes one request for the bytes that `file` does not have yet, and writes them to it."""
        headers = dict(self._headers)
        if file.tell():
            headers["Range"] = f"bytes={file.tell()}-"
        try:
            with requests.get(self._url, stream=True, timeout=_TIMEOUT_SECONDS, headers=headers) as response:
                self._read(response, file)
        except requests.exceptions.SSLError:
            raise _Failed("its certificate is not trusted; REQUESTS_CA_BUNDLE names another authority") from None
        except requests.exceptions.InvalidHeader:
            raise _Failed("the hub token is damaged; run `hf auth login`", is_wrong_input=True) from None
        except requests.RequestException as error:
            if isinstance(error, ValueError):
                raise _Failed("that is not an address", is_wrong_input=True) from None
            # With no network at all there is no use in waiting.
            is_unreachable = not file.tell() and re.search("NameResolutionError|NewConnectionError", repr(error))
            raise _Failed(f"the connection failed ({type(error).__name__})", may_retry=not is_unreachable) from None

    def _read(self, response: requests.Response, file: BinaryIO) -> None:
        """Writes the response's body to `file`. If the server ignored the range, the file starts over."""
        status = response.status_code
        if status >= 400:
            asked = response.headers.get("Retry-After", "")
            wait = int(asked) if asked.isdigit() else 0
            raise _Failed(
                f"HTTP {status}", is_wrong_input=status in _WRONG_ADDRESS, may_retry=status in _TEMPORARY, wait=wait
            )
        if status != 206:
            self._checksum = hashlib.sha256()
            file.seek(0)
            file.truncate()
        total = file.tell() + int(response.headers.get("content-length", 0))
        for chunk in response.iter_content(1 << 16):
            self._stop.check()
            file.write(chunk)
            self._checksum.update(chunk)
            self._listener.progress(self._task, file.tell(), total or None, show_bytes(file.tell()))
        if file.tell() < total:
            raise _Failed(f"it was cut off after {file.tell()} of {total} bytes", may_retry=True)

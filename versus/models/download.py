"""Downloads into the cache: verified, and never half-written."""

import hashlib
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import requests

from versus.errors import InputError, MachineError
from versus.events import Listener, Stop
from versus.files import written_whole
from versus.models.request import Download
from versus.paths import cache
from versus.units import show_bytes

_TIMEOUT_SECONDS = 120
_WRONG_ADDRESS = (401, 403, 404, 410)


class _WrongContent(Exception):
    pass


def cached(source: Download) -> Path | None:
    return _place(source) if _place(source).exists() else None


def fetch(source: Download, name: str, listener: Listener, stop: Stop) -> Path:
    """The file from the first address that has it."""
    path = _place(source)
    if path.exists():
        return path
    failures, wrong_input = [], True
    for url in source.urls:
        try:
            stop.wait_for(_save, url, source.sha256, path, f"Downloading {name}", listener, stop)
            return path
        except requests.HTTPError as error:
            failures.append(f"{url}: HTTP {error.response.status_code}")
            wrong_input &= error.response.status_code in _WRONG_ADDRESS
        except requests.RequestException as error:
            failures.append(f"{url}: {error}")
            wrong_input &= isinstance(error, ValueError)
        except _WrongContent:
            failures.append(f"{url}: the file there does not have the list's sha256")
    message = [f"cannot download {name}", *failures, "check the entry and the network, or give -m a local copy"]
    raise (InputError if wrong_input else MachineError)("\n  ".join(message))


def _place(source: Download) -> Path:
    name = PurePosixPath(urlsplit(source.urls[0]).path).name
    return cache() / "models" / source.sha256[:16] / (name if name.strip(".") else "model.onnx")


def _save(url: str, sha256: str, path: Path, task: str, listener: Listener, stop: Stop) -> None:
    # Uncompressed, so that the length announced is the file's.
    headers = {"Accept-Encoding": "identity"}
    with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS, headers=headers) as response:
        response.raise_for_status()
        total, checksum = int(response.headers.get("content-length", 0)), hashlib.sha256()
        try:
            with written_whole(path) as file:
                for chunk in response.iter_content(1 << 20):
                    stop.check()
                    file.write(chunk)
                    checksum.update(chunk)
                    listener.progress(task, file.tell(), total or None, show_bytes(file.tell()))
                if file.tell() < total:
                    raise requests.ConnectionError(f"it was cut off after {file.tell()} of {total} bytes")
                if checksum.hexdigest() != sha256:
                    raise _WrongContent
        finally:
            listener.finish(task)

"""Downloads into the cache: verified, and never half-written."""

import os
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlsplit

import requests

from versus.errors import InputError, MachineError
from versus.events import Listener
from versus.models.lists import Entry
from versus.paths import cache
from versus.record import short_hash
from versus.units import show_bytes

_TIMEOUT_SECONDS = 120


class _Downloader:
    """Streams to the file that pooch names, which pooch checks and then moves into place."""

    def __init__(self, name: str, listener: Listener, headers: dict[str, str]) -> None:
        self._task, self._listener, self._headers = f"Downloading {name}", listener, headers

    def __call__(self, url: str, output: str, _: object) -> None:
        with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS, headers=self._headers) as response:
            response.raise_for_status()
            total, done = int(response.headers.get("content-length", 0)), 0
            try:
                with open(output, "wb") as file:
                    for chunk in response.iter_content(1 << 20):
                        done += file.write(chunk)
                        self._listener.progress(self._task, done, total or None, show_bytes(done))
            finally:
                self._listener.finish(self._task)
            if done < total:
                raise requests.ConnectionError(f"it was cut off after {done} of {total} bytes")


def _urls(entry: Entry, file: str) -> list[str]:
    if entry.repo:
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        return [f"{hub}/{entry.repo}/resolve/{quote(entry.revision, safe='')}/{quote(file)}"]
    return [entry.url] if isinstance(entry.url, str) else entry.url or []


def place(entry: Entry) -> Path:
    """Where the entry's model is kept once downloaded."""
    if entry.repo:
        folder, name = short_hash(entry.repo, entry.revision, entry.file), PurePosixPath(entry.file or "").name
    else:
        folder, name = (entry.sha256 or "").lower()[:16], PurePosixPath(urlsplit(_urls(entry, "")[0]).path).name
    return cache() / "models" / folder / (name if name.strip(".") else "model.onnx")


def fetch(entry: Entry, name: str, listener: Listener, beside: str | None = None) -> Path:
    """The entry's model; or, from a Hugging Face repository, the external data `beside` it."""
    import pooch

    file = str(PurePosixPath(entry.file or "").parent / beside) if beside else entry.file or ""
    path = place(entry).parent / beside if beside else place(entry)
    token = os.environ.get("HF_TOKEN") if entry.repo else None
    downloader = _Downloader(beside or name, listener, {"Authorization": f"Bearer {token}"} if token else {})
    pooch.get_logger().setLevel("ERROR")
    failures, wrong_input = [], True
    for url in _urls(entry, file):
        try:
            checksum = f"sha256:{entry.sha256.lower()}" if entry.sha256 and not beside else None
            return Path(pooch.retrieve(url, checksum, path.name, path.parent, downloader=downloader))
        except requests.HTTPError as error:
            failures.append(f"{url}: HTTP {error.response.status_code}")
            wrong_input &= error.response.status_code in (401, 403, 404, 410)
        except requests.RequestException as error:
            failures.append(f"{url}: {error}")
            wrong_input &= isinstance(error, ValueError)
        except ValueError:
            failures.append(f"{url}: the file there does not have the list's sha256")
    raise (InputError if wrong_input else MachineError)(
        "\n  ".join([f"cannot download {name}", *failures, "check the entry and the network, or give -m a local copy"])
    )

"""Downloads files from Hugging Face with its own client, which brings the user's login and resumes downloads."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from httpx2 import HTTPError
from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from versus.base.errors import InputError, MachineError
from versus.base.events import Listener, Stop
from versus.base.paths import cached_models
from versus.base.units import show_bytes
from versus.models.download import PAUSES_SECONDS
from versus.models.request import HubFile

_WRONG_ENTRY = (
    errors.RepositoryNotFoundError,
    errors.RevisionNotFoundError,
    errors.RemoteEntryNotFoundError,
    errors.HFValidationError,
)
_XET_FAULTS = (ConnectionError, TimeoutError, RuntimeError)
"""The errors that Xet, the client's default transfer backend, raises when the network or the hub's storage fails."""


def _folder() -> Path:
    return cached_models() / "hub"


def cached(source: HubFile) -> Path | None:
    """The cached path of a Hugging Face file as it was last downloaded, or None. It does not contact the hub."""
    try:
        path = try_to_load_from_cache(source.repo, source.file, cache_dir=_folder(), revision=source.revision)
    except errors.HFValidationError as error:
        raise InputError(f"{source.repo!r} is not the name of a repository\n  {error}") from None
    if not isinstance(path, str):
        return None
    return Path(path)


def beside(source: HubFile, model: Path, location: str) -> HubFile:
    """The hub file that holds a downloaded model's external data, from the same commit."""
    file = PurePosixPath(source.file)
    commit = model.parents[len(file.parts) - 1].name
    return HubFile(repo=source.repo, file=str(file.parent / location), revision=commit)


def fetch(source: HubFile, name: str, listener: Listener, stop: Stop) -> Path:
    """Returns a Hugging Face file's path in the cache, after downloading it if need be."""
    task = f"Downloading {name}"

    class DownloadProgress(tqdm):  # type: ignore[type-arg]
        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            stop.check()
            self.n += n or 0
            listener.progress(task, self.n, self.total, show_bytes(self.n))

    download = partial(
        hf_hub_download,
        source.repo,
        source.file,
        revision=source.revision,
        cache_dir=_folder(),
        endpoint=os.environ.get("HF_ENDPOINT", "").rstrip("/") or None,
        tqdm_class=DownloadProgress,
    )
    what = f"cannot download {source.file} from {source.repo}"
    try:
        return _refuse_web_page(Path(str(_with_retries(download, stop))), what)
    except errors.GatedRepoError:
        raise InputError(f"{what}: the repository is gated\n  ask for access, then run `hf auth login`") from None
    except _WRONG_ENTRY:
        raise InputError(
            f"{what}: there is no such repository, revision or file\n"
            "  check the entry; for a private repository, run `hf auth login`"
        ) from None
    except (HTTPError, errors.LocalEntryNotFoundError, errors.FileMetadataError, *_XET_FAULTS) as error:
        first_line, _, _ = str(error.__cause__ or error).strip().partition("\n")
        # An error may quote the header with the token, or an address with a login or a signature.
        cause = re.sub(r"Bearer .*|\?\S+|(?<=//)[^/\s]*@", "…", first_line)
        raise MachineError(f"{what}: {cause}\n  check the network, or give -m a local copy") from None
    finally:
        listener.finish(task)


def _with_retries(download: Callable[[], object], stop: Stop) -> object:
    """Calls `download`, and retries it after server errors, which the hub's client does not do in mid-transfer."""
    for pause in PAUSES_SECONDS:
        try:
            return stop.wait_for(download)
        except errors.HfHubHTTPError as error:
            if error.response.status_code < 500:
                raise
        except _XET_FAULTS:
            pass
        stop.sleep(pause)
    return stop.wait_for(download)


def _refuse_web_page(path: Path, what: str) -> Path:
    """Returns `path`, unless the file is a web page, such as a proxy's login. Then it removes the file and raises."""
    with path.open("rb") as file:
        is_a_page = re.match(rb"\s*<(!doctype|html)", file.read(100), re.IGNORECASE)
    if is_a_page:
        for file_or_link in {path.resolve(), path}:
            file_or_link.unlink()
        raise MachineError(f"{what}: a web page came in its place\n  log in to the network's proxy, and try again")
    return path

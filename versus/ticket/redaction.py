"""Removes the user's name, hosts, folders and secrets from logs and error messages."""

import getpass
import os
import platform
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from versus.base.paths import cache
from versus.store.run import Run
from versus.store.secrets import MASK, Secrets
from versus.targets.images import REGISTRY
from versus.targets.target import Origin
from versus.ticket.paths import FOLDER, PathShortener

_HOMES = re.compile(r"(?:(?<![\w.])/(?:home|Users)/|\b[A-Za-z]:\\+Users\\+)([^/\\\s'\"]+)")
_PRIVATE_IN_ADDRESSES = re.compile(
    r"(?<=://)(?:[^\s/?#'\"]*|[^\s/:@]+:(?!\d+/)[^\s@]*)@"  # a user, with or without a password
    r"|(?<![\w.:/-])[\w.-]+:[^\s@/:]+@(?=[\w-]+\.)"  # the same, with no scheme before them
    r"|\?[\w.%-]+=[^\s'\"]*"  # a query, also after a path alone
    r"|\bfile://[\w.-]*"  # what is left of such an address is a path
)
_ADDRESS = re.compile(r"(://[^\s?#'\"]*)[?#][^\s'\"]*")
_GPU_ID = re.compile(r"\b(GPU|MIG)-[\da-f]{4}[\da-f-]*")
_LABELLED_SECRET = re.compile(r"((?:token|secret|password|api_?key)=|\bBearer )[^\s'\"]+", re.IGNORECASE)


class Redactor:
    """Replaces all that is private about one run with placeholders, in any text."""

    def __init__(self, run: Run, names: Iterable[str]) -> None:
        """Takes the names of the model's nodes and tensors, which are kept even where they look like paths."""
        self._secrets = Secrets(run.models)
        self._paths = PathShortener(names)
        paths = _paths_of(run)
        self._places: dict[str, str] = {}
        for folder in _private_folders(paths):
            if not self._paths.are_scopes(Path(folder).parts[1:]):
                self._places[folder] = FOLDER
        for registry in _private_registries(run):
            self._places[registry] = "registry.invalid"
        self._words = _users_and_hosts(run, paths)

    def text(self, text: str) -> str:
        """The text with placeholders for all that is private."""
        text = self._secrets.masked(text)
        text = _PRIVATE_IN_ADDRESSES.sub("", text)
        text = _ADDRESS.sub(r"\1", text)
        text = _LABELLED_SECRET.sub(rf"\1{MASK}", text)
        text = _GPU_ID.sub(rf"\1-{MASK}", text)
        text = _replaced(text, self._places)
        text = _HOMES.sub("~", text)
        text = self._paths.shortened(text)
        return _replaced(text, self._words)


def _paths_of(run: Run) -> list[str]:
    """Every path that the user gave to a run: models and their files, the review, outputs, and local targets."""
    paths = []
    for model in run.models:
        paths += [file.path for file in model.attachments()]
    paths += [path for path in (run.spec.out, run.spec.junit, run.spec.review) if path]
    paths += [model.source for model in run.models]
    paths += [target.source for target in run.targets if target.origin in (Origin.PYTHON, Origin.SIF)]
    if run.place:
        # The logs were written before any move. Only the folder of each path is of use.
        paths += [os.path.join(folder, "file") for folder in run.place.former_folders]
    return paths


def _private_folders(paths: list[str]) -> set[str]:
    """The folders of these paths, the cache and the home folder, except for folders that every system has."""
    folders = {str(Path(path).parent) for path in paths if os.path.isabs(path)}
    folders |= {str(cache()), str(Path.home())}
    return folders - {"/", "/usr/bin", "/usr/local/bin"}


def _private_registries(run: Run) -> list[str]:
    """The host and the repository path of each container image that comes from a registry other than NVIDIA's."""
    images = [run.spec.placement.base_image or ""]
    images += [target.source for target in run.targets if target.origin is Origin.IMAGE]
    registries = []
    for image in images:
        registry = image.split("/")[0]
        if "/" in image and registry != REGISTRY and re.search(r"[.:]", registry):
            registries += [image.rpartition("/")[0], registry]
    return registries


def _users_and_hosts(run: Run, paths: list[str]) -> dict[str, str]:
    """A placeholder for each user name and host name of this machine and of the run, keyed by that name."""
    this_host = platform.node()
    placeholders = {this_host: "host", this_host.split(".")[0]: "host", getpass.getuser(): "user"}
    for path in paths:
        for user in _HOMES.findall(path):
            placeholders[user] = "user"
    hosts = dict.fromkeys(slot.host for slot in run.slots)
    for number, host in enumerate(hosts, 1):
        address = urlsplit(host)
        placeholders[address.username or ""] = "user"
        placeholders[address.hostname or ""] = f"host-{number}"
        placeholders[host] = f"host-{number}"
    return {name: placeholder for name, placeholder in placeholders.items() if len(name) > 1}


def _replaced(text: str, stand_ins: dict[str, str]) -> str:
    """Replaces each key of `stand_ins` with its value, wherever no letter or digit touches it. Longer keys go first."""
    if not stand_ins:
        return text
    keys = "|".join(map(re.escape, sorted(stand_ins, key=len, reverse=True)))
    return re.sub(rf"(?<![^\W_])(?:{keys})(?![^\W_])", lambda match: stand_ins[match[0]], text)

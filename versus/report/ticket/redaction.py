"""Takes the user's name, hosts, folders and secrets out of what a product wrote: its logs and errors."""

import getpass
import os
import platform
import re
from pathlib import Path
from urllib.parse import urlsplit

from versus.paths import cache
from versus.store.run import Run
from versus.targets.images import REGISTRY
from versus.targets.target import Origin

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|API_?KEY|ACCESS_KEY|PRIVATE_KEY|_KEY$")
_SHORTEST_SECRET = 6
_HOMES = re.compile(r"(?<![\w.])/(?:home|Users)/[^/\s'\"]+")
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")
_FOLDERS = re.compile(
    r"(?<![\w/:.])(?:~|<folder>|/(?:tmp|mnt|data|srv|scratch|var|root|opt))(?:/[^/\s'\":]+)*/(?=[^/\s])"
)


class Redactor:
    def __init__(self, exact: dict[str, str], words: dict[str, str]) -> None:
        """`exact` texts are replaced wherever they stand, `words` only where they stand alone."""
        self._stand_ins = {text: other for text, other in (words | exact).items() if len(text) > 1}
        self._pattern = re.compile(
            "|".join(
                re.escape(text) if text in exact else rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"
                for text in sorted(self._stand_ins, key=len, reverse=True)
            )
        )

    @classmethod
    def for_this_machine(cls, run: Run) -> "Redactor":
        exact = {
            value: "<secret>"
            for name, value in os.environ.items()
            if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
        }
        paths = [item.path for model in run.models for item in model.attachments()]
        paths += [path for path in (run.spec.out, run.spec.junit, run.spec.review) if path]
        paths += [model.source for model in run.models] + [
            target.source for target in run.targets if target.origin in (Origin.PYTHON, Origin.SIF)
        ]
        folders = {str(Path(path).parent) for path in paths if os.path.isabs(path)} | {str(cache()), str(Path.home())}
        exact |= dict.fromkeys(folders - {"/", "/usr/bin", "/usr/local/bin"}, "<folder>")
        words = {platform.node(): "host", platform.node().split(".")[0]: "host", getpass.getuser(): "user"}
        words |= {home.rpartition("/")[2]: "user" for path in paths for home in _HOMES.findall(path)}
        for number, host in enumerate(dict.fromkeys(slot.host for slot in run.slots), 1):
            parts = urlsplit(host)
            words |= {parts.username or "": "user", parts.hostname or "": f"host-{number}", host: f"host-{number}"}
        for image in (
            run.spec.placement.base_image or "",
            *(target.source for target in run.targets if target.origin is Origin.IMAGE),
        ):
            registry = image.split("/")[0]
            if "/" in image and registry != REGISTRY and re.search(r"[.:]", registry):
                exact[image.rpartition("/")[0]] = exact[registry] = "registry.invalid"
        return cls(exact, words)

    def text(self, text: str) -> str:
        text = self._pattern.sub(lambda match: self._stand_ins[match[0]], _CREDENTIALS.sub("", text))
        return _FOLDERS.sub("<folder>/", _HOMES.sub("~", text))

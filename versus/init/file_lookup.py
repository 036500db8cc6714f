"""Finds the files that a trtexec call names, even if its paths are those of a container or of another machine."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from versus.init.reading import UNKNOWN, Call, on_host, shown

_VARIABLE = re.compile(r'(?:\$\((?:dirname|basename|realpath|readlink -f) "?)*\$\{?(\w+)|\{([\w.]+)\}|<([^<>]+)>')
"""Matches a name to which --set can give a value: a shell or Python variable, or a README's `<placeholder>`."""


def as_written(call: Call, text: str) -> str:
    """Resolves a path in a call against the call's folder and container mounts. The result may have unknown parts."""
    may_be_absolute = re.match(rf"{UNKNOWN}|[A-Za-z]:/", text)
    path = text
    if not may_be_absolute:
        path = os.path.join(call.folder, re.sub("^~(?=/)", str(Path.home()), text))
    return on_host(path, call.mounts)


@dataclass
class Finder:
    """Looks for the files of one trtexec call, and keeps a remark for each that it found in another place."""

    call: Call
    roots: Sequence[Path]
    """The folders given with --models, in which to look for files that are not where the call says."""
    remarks: list[str] = field(default_factory=list)

    def find(self, text: str) -> Path | None:
        """Returns the path as written if it exists, or else the longest tail of it that exists under one of the roots.

        A file that is found nowhere keeps its written path, unless that has unknown parts. Then the result is None.
        """
        path = as_written(self.call, text)
        if UNKNOWN not in path and os.path.exists(path):
            return Path(path)
        names = path.split("/")
        for start, name in enumerate(names):
            tail = "/".join(names[start:])
            if name in ("", "..") or UNKNOWN in tail:
                continue
            for root in self.roots:
                if os.path.isfile(root / tail):
                    self.remarks.append(f"took {root / tail} for {shown(text)}")
                    return root / tail
        if UNKNOWN in path:
            return None
        return Path(path)


def how_to_give(text: str) -> str:
    """Tells the user which options of `versus init` would supply the unknown parts of a text."""
    names = []
    for piece in text.split(UNKNOWN)[1:]:
        match = _VARIABLE.match(shown(UNKNOWN + piece))
        if match:
            names.append(match[match.lastindex or 0])
    fixes = []
    if names:
        fixes.append(" ".join(f"--set {shlex.quote(name)}=VALUE" for name in dict.fromkeys(names)))
    # If only the folder is unknown, the file can be looked for by its name.
    if "/" in text.rpartition(UNKNOWN)[2]:
        fixes.append("--models FOLDER")
    if fixes:
        return f"add {' or '.join(fixes)}"
    return "record the build, or --set the variables that decide it"

"""Writes what a process has built into the recording's folder, and finds the files that some bytes came from."""

import collections
import contextlib
import hashlib
import json
import os
import re
import sys
import time
import warnings
from typing import Any, Deque, Dict, Iterator, List, Mapping, Union

from ..journal import Json

FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
"""The recording's temporary folder, into which this package was copied."""
_CHANGES_AN_ENGINE = re.compile(
    r"NVIDIA_TF32_OVERRIDE|LD_PRELOAD|__LUNOWUD|_*MYELIN_\w+|CUBLAS_WORKSPACE_CONFIG|CUDA_(FORCE|DISABLE)_PTX_JIT"
    r"|CUDA_LAUNCH_BLOCKING|CUDA_DEVICE_MAX_CONNECTIONS|ORT_TENSORRT_\w+"
)
_IS_CODE = re.compile(r"\.(pyc?|pyi|so[.0-9]*)$")
_opened: Deque[str] = collections.deque(maxlen=200)
"""The paths of the files that this process opened last."""


def variables_that_matter(environment: Mapping[str, str]) -> Dict[str, str]:
    """The variables that are known to change an engine. No other is recorded, since it may hold a secret."""
    return {name: value for name, value in environment.items() if _CHANGES_AN_ENGINE.fullmatch(name)}


def command_line(pid: Union[int, str]) -> List[str]:
    """The words of a process's command line. There are none for a moment as a program starts, or once it has ended."""
    with open(f"/proc/{pid}/cmdline", "rb", buffering=0) as file:
        return os.fsdecode(file.readall()).split("\0")[:-1]


def write(kind: str, **facts: Any) -> None:
    """Appends an event to this process's file. The folder is gone if the process has outlived the recording."""
    line = json.dumps(dict(facts, kind=kind, time=time.time(), command=command_line("self")))
    with open(os.path.join(FOLDER, f"{os.getpid()}.events"), "a") as events:
        events.write(line + "\n")


@contextlib.contextmanager
def guarded(doing: str) -> Iterator[None]:
    """Keeps the recorder's own errors and warnings from the team's program, and reports the errors."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Exception as error:
        with contextlib.suppress(OSError):
            write("fault", doing=doing, error=f"{type(error).__name__}: {error}")


def watch_files() -> None:
    """Remembers the files that are opened from now on. Python has the hook for that from 3.8."""
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(_on_audit)


def _on_audit(event: str, arguments: Any) -> None:
    if event != "open" or not isinstance(arguments[0], (str, bytes, os.PathLike)):
        return
    with contextlib.suppress(Exception):
        path = os.path.abspath(os.fsdecode(arguments[0]))
        if path.startswith((FOLDER, "/proc/", "/dev/", "/sys/")) or _IS_CODE.search(path):
            return
        _opened.append(path)
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            write("writes", path=path)


def content(data: Any, keeps_a_copy: bool = False) -> Json:
    """Describes some bytes: their checksum, their size, and the files of that size which they may have come from.

    With `keeps_a_copy` they are also saved, since their file may be gone when the command ends, or may never have been.
    """
    view = memoryview(data)
    digest = hashlib.sha256(view).hexdigest()
    paths = [path for path in _likely_files() if os.path.isfile(path) and os.path.getsize(path) == view.nbytes]
    copy = os.path.join(FOLDER, f"{digest}.copy")
    if keeps_a_copy and not os.path.exists(copy):
        draft = f"{copy}.{os.getpid()}"
        # If the disk is full, the file itself may still be found.
        with contextlib.suppress(OSError):
            with open(draft, "wb") as file:
                file.write(view)
            os.replace(draft, copy)
    return {"sha256": digest, "size": view.nbytes, "paths": paths}


def _likely_files() -> List[str]:
    """The files that were opened last, the latest first, then those that are open or named on the command line."""
    paths = list(reversed(_opened))
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            paths.append(os.readlink(f"/proc/self/fd/{descriptor}"))
    for word in getattr(sys, "argv", []):
        paths.append(os.path.abspath(word.rpartition("=")[2]))
    return list(dict.fromkeys(paths))


def loaded_libraries() -> List[str]:
    """The paths of the shared libraries that this process has loaded."""
    with open("/proc/self/maps", "rb") as file:
        paths = re.findall(rb" r-xp \S+ \S+ \S+ +(/.*)$", file.read(), re.MULTILINE)
    return list(dict.fromkeys(map(os.fsdecode, paths)))


def caller() -> str:
    """The file and line of the team's own code that led here. If it has none, as for a tool, the program's name."""
    frame: Any = sys._getframe()
    while frame:
        path = frame.f_code.co_filename
        is_a_library = path.startswith((FOLDER, os.path.dirname(os.__file__), "<")) or "-packages/" in path
        if not is_a_library and path.endswith(".py"):
            return f"{os.path.basename(path)}, line {frame.f_lineno}"
        frame = frame.f_back
    return os.path.basename(str(getattr(sys, "argv", ["python"])[0]))

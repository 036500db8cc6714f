"""Watches the processes that a command starts, through /proc, however it names or nests them.

Tracing them would miss none, but would take their rights from programs such as sudo. So they are polled, quickly while
they are new. A real build lasts a thousand times longer than the pause between two looks.
"""

import contextlib
import ctypes
import os
import re
import time
from dataclasses import dataclass, field

from versus.worker.recording.spool import command_line, variables_that_matter

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_WHILE_NEW, _SECONDS_BETWEEN_FULL_LOOKS = 0.05, 0.05
_SHORT_PAUSE, _LONG_PAUSE = 0.00002, 0.0005
_TENSORRT_LIBRARY = re.compile(rb"/(lib(?:nvinfer|nvonnxparser|tensorrt_)[\w.]*)$", re.MULTILINE)
_NAMES_A_FILE = "--onnx="


@dataclass(kw_only=True)
class Program:
    """One program that a process has run. A process that replaces itself has run several."""

    words: list[str]
    folder: str
    """Its working folder, or that of its parent if it runs as another user."""
    variables: dict[str, str]
    parent: "Program | None"
    """The program that started it, or that it replaced."""
    is_in_a_container: bool
    libraries: set[str] = field(default_factory=set)
    """The file names of TensorRT's libraries that it was seen to have loaded."""
    model_stamp: tuple[int, int] | None = None
    """The size and time of the file that its --onnx names, as it started."""

    @property
    def name(self) -> str:
        """The name of the program's file, without its folder."""
        return os.path.basename(self.words[0])

    def ancestors(self) -> list["Program"]:
        if not self.parent:
            return []
        return [self.parent, *self.parent.ancestors()]

    def stamp_of_model(self) -> tuple[int, int] | None:
        """The size and time that the file which --onnx names has now, or None if there is none."""
        for word in self.words:
            if word.startswith(_NAMES_A_FILE):
                with contextlib.suppress(OSError):
                    status = os.stat(os.path.join(self.folder, word.removeprefix(_NAMES_A_FILE)))
                    return status.st_size, status.st_mtime_ns
        return None


class ProcessWatch:
    """Collects every program that descends from this process, from now on."""

    def __init__(self) -> None:
        self.programs: list[Program] = []
        self.fault: str | None = None
        """The error that ended the watching, if any did."""
        self._running: dict[int, Program] = {}
        self._changed_at: dict[int, float] = {}
        self._seen = _pids()
        self._newest_pid, self._last_full_look = b"", 0.0
        self._last_start = time.monotonic()
        self._namespace = os.readlink("/proc/self/ns/mnt")
        self._own = Program(
            words=command_line("self"), folder=os.getcwd(), variables={}, parent=None, is_in_a_container=False
        )
        # A process whose parent ends is then handed to us, and so is still known to be the command's.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    @property
    def running(self) -> list[Program]:
        """The programs that have not ended. One that has may still be listed in /proc, with no command line."""
        programs = []
        for pid, program in self._running.items():
            with contextlib.suppress(OSError):
                if command_line(pid):
                    programs.append(program)
        return programs

    def look(self, reads_every_process: bool = False) -> float:
        """Notes what has started or changed, and returns the seconds until the next look is due.

        It never raises, since that would disturb the command.
        """
        if not self.fault:
            try:
                self._look(reads_every_process)
            except Exception as error:
                self.fault = f"{type(error).__name__}: {error}"
        if time.monotonic() - self._last_start < _SECONDS_WHILE_NEW:
            return _SHORT_PAUSE
        return _LONG_PAUSE

    def _look(self, reads_every_process: bool) -> None:
        now = time.monotonic()
        is_full = reads_every_process or now - self._last_full_look > _SECONDS_BETWEEN_FULL_LOOKS
        for pid in list(self._running):
            if is_full or now - self._changed_at[pid] < _SECONDS_WHILE_NEW:
                self._read(pid, self._running[pid], with_libraries=is_full)
        newest_pid = _contents("/proc/loadavg").split()[-1]
        if is_full or newest_pid != self._newest_pid:
            self._newest_pid = newest_pid
            self._find_new()
        if is_full:
            self._last_full_look = now

    def _find_new(self) -> None:
        pids = _pids()
        # A parent has the lower number, unless the numbers have just gone round.
        for pid in sorted(pids - self._seen):
            parent_pid = _parent_of(pid)
            parent = self._running.get(parent_pid)
            if parent_pid == os.getpid():
                parent = self._own
            if parent:
                self._last_start = time.monotonic()
                self._running[pid], self._changed_at[pid] = parent, self._last_start
                self._read(pid, parent, with_libraries=False)
        self._seen = pids

    def _read(self, pid: int, known: Program, with_libraries: bool) -> None:
        """Reads one process. Until it runs a program of its own, it stands for the one that it was forked from."""
        try:
            words = command_line(pid)
            if words and words != known.words:
                known = self._running[pid] = self._program(pid, words, known)
                self._changed_at[pid] = time.monotonic()
                self.programs.append(known)
        except OSError:
            # It has ended.
            del self._running[pid], self._changed_at[pid]
            return
        if with_libraries and known is not self._own:
            with contextlib.suppress(OSError):
                names = _TENSORRT_LIBRARY.findall(_contents(f"/proc/{pid}/maps"))
                known.libraries.update(map(os.fsdecode, names))

    def _program(self, pid: int, words: list[str], parent: Program) -> Program:
        # These cannot be read of another user's process, as under sudo.
        folder, variables, is_in_a_container = parent.folder, parent.variables, parent.is_in_a_container
        with contextlib.suppress(PermissionError):
            folder = os.readlink(f"/proc/{pid}/cwd")
            is_in_a_container = os.readlink(f"/proc/{pid}/ns/mnt") != self._namespace
            entries = os.fsdecode(_contents(f"/proc/{pid}/environ")).split("\0")
            variables = variables_that_matter(dict(entry.partition("=")[::2] for entry in entries))
        program = Program(
            words=words, folder=folder, variables=variables, parent=parent, is_in_a_container=is_in_a_container
        )
        program.model_stamp = program.stamp_of_model()
        return program


def _contents(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def _pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def _parent_of(pid: int) -> int:
    try:
        return int(_contents(f"/proc/{pid}/stat").rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return 0

"""Runs the team's command with its own input, output and signals, while the recorder watches."""

import contextlib
import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from versus.base.errors import InputError
from versus.base.paths import PACKAGE

_WORKER = PACKAGE / "worker"
_PASSED_ON = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
_FROM_THE_KERNEL = 0x80
"""The `si_code` of a signal that the terminal sent, which the command has had as well."""


def environment_that_records(folder: Path) -> dict[str, str]:
    """Copies the recorder into a folder, and returns our environment with that folder first in PYTHONPATH."""
    shutil.copytree(_WORKER, folder / "versus_worker", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copyfile(_WORKER / "recording" / "sitecustomize.py", folder / "sitecustomize.py")
    search_path = [str(folder)]
    if os.environ.get("PYTHONPATH"):
        search_path.append(os.environ["PYTHONPATH"])
    return {**os.environ, "PYTHONPATH": os.pathsep.join(search_path)}


def run(words: Sequence[str], environment: dict[str, str], look: Callable[[], float]) -> int:
    """Runs a command to its end, and returns its exit status, or minus its signal.

    Meanwhile it calls `look`, which returns the seconds to wait before the next call.
    """
    with _signals_held() as held_before:
        child = _start(words, environment, held_before)
        while True:
            pause = look()
            if child.poll() is not None:
                return child.returncode
            received = signal.sigtimedwait(_PASSED_ON, pause)
            if received and received.si_code != _FROM_THE_KERNEL:
                child.send_signal(received.si_signo)


@contextlib.contextmanager
def _signals_held() -> Iterator[set[int]]:
    """Holds back the signals that are the command's to handle, and yields those that were held before."""
    held_before = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)
    try:
        yield set(held_before)
    finally:
        # A signal that came as the command ended was still meant for it.
        while signal.sigtimedwait(_PASSED_ON, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, held_before)


def _start(words: Sequence[str], environment: dict[str, str], held: set[int]) -> "subprocess.Popen[bytes]":
    """Starts the command with the open files and the mask of signals that we were given, such as make's job server."""
    try:
        return subprocess.Popen(
            words, env=environment, close_fds=False, preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, held)
        )
    except OSError as error:
        fix = "name a program on the PATH, or its path; a line of shell goes in quotes after `bash -c`"
        if os.path.isfile(words[0]):
            interpreter = "bash"
            if words[0].endswith(".py"):
                interpreter = "python3"
            fix = f"put what runs it first, as in: versus init --record -- {interpreter} {words[0]}"
        raise InputError(f"cannot run {words[0]}: {error.strerror}\n  {fix}") from None


def die_of(number: int) -> NoReturn:
    """Ends this process by the signal that ended the command, so that a shell or make treats the two alike."""
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    os._exit(128 + number)

"""What a process that runs TensorRT needs of the system: to die with its parent, to flush, and to name a signal."""

import ctypes
import signal
import sys
from typing import Any

_PR_SET_PDEATHSIG = 1
_LIBC: Any = None
if sys.platform == "linux":
    _LIBC = ctypes.CDLL(None)


def die_with_parent() -> None:
    """Has the kernel kill this process when its parent ends, in any way. Call it as soon as the process starts."""
    _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def flush_output() -> None:
    """Writes out all that Python and the C libraries have printed, which `os._exit` or a kill would lose."""
    sys.stdout.flush()
    sys.stderr.flush()
    _LIBC.fflush(None)


def signal_name(number: int) -> str:
    """The name of a signal, such as SIGSEGV. A number that Python has no name for gives "a signal"."""
    names = {int(known): known.name for known in signal.Signals}
    return names.get(number, "a signal")

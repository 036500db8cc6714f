"""Runs a slow program, such as an installer, in such a way that it is killed when versus stops."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from versus.base.events import Stop
from versus.worker.process import die_with_parent


def run_to_its_end(
    command: Sequence[str], environment: Mapping[str, str], stop: Stop, meanwhile: Callable[[], None] = lambda: None
) -> tuple[int, str]:
    """Runs a command, and returns its exit status and output. It runs in `/`, away from any project's settings."""
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            command,
            cwd="/",
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=die_with_parent,
        ) as process,
    ):
        try:
            while process.poll() is None:
                stop.check()
                meanwhile()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(Stop.POLL_SECONDS)
        finally:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        stop.check()
        output.seek(0)
        return process.returncode, output.read().decode(errors="replace")

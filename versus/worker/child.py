"""Runs one request in a fresh worker process, and reports how it ended, even if it crashed or hung."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import time
from typing import Callable, Dict, Optional

from . import machine, nvml
from .journal import START_UP_STAGES, Json
from .logs import Log
from .neighbours import Neighbours
from .process import die_with_parent, signal_name

_START_UP_SECONDS = 300
_LOG_CAP, _VERBOSE_LOG_CAP = 128 << 10, 16 << 20


def _tie_to_parent() -> None:
    """Makes the worker die with the supervisor, and be the first that is killed if memory runs out."""
    os.setsid()
    die_with_parent()
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")


class Child:
    """The supervisor's handle on one worker process: it starts the worker, enforces limits and collects the result."""

    def __init__(self, request: Json) -> None:
        self._request = request
        if request["verbose"]:
            self._log = Log(_VERBOSE_LOG_CAP)
        else:
            self._log = Log(_LOG_CAP)
        self._result: Json = {"stages": ["start"], "metrics": {}, "details": {}}
        self._journal = b""
        self._phase: Optional[str] = None
        self._stage_began = time.monotonic()

    def run(self, tick: Callable[[], None]) -> Json:
        """Runs the request, and returns its result. `tick` is called meanwhile; if it raises, the worker dies."""
        gpu = nvml.find(self._request["gpu"])
        neighbours = None
        if gpu:
            neighbours = Neighbours(gpu)
        with open("request.json", "w") as file:
            json.dump(self._request, file)
        oom_kills_before = machine.oom_kills()
        busy_before, cores = machine.busy_seconds()
        began = time.monotonic()
        reading, writing = os.pipe()
        process = subprocess.Popen(
            [sys.executable, "-m", str(__package__), "request.json", str(writing)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[writing],
            env=dict(os.environ, **self._request["env"]),
            preexec_fn=_tie_to_parent,
        )
        os.close(writing)
        assert process.stdout
        try:
            stopped_for = self._follow(
                process.pid, {process.stdout.fileno(): self._log.feed, reading: self._read_journal}, tick
            )
        finally:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = status
            process.stdout.close()
            os.close(reading)

        wall = time.monotonic() - began
        busy_after, _ = machine.busy_seconds()
        other_cpu_seconds = busy_after - busy_before - usage.ru_utime - usage.ru_stime
        self._result["metrics"].update(wall_seconds=wall, other_cpu_share=max(0.0, other_cpu_seconds / wall / cores))
        if neighbours:
            self._result["metrics"].update(neighbours.since())
        if "end" not in self._result:
            memory_ran_out = machine.oom_kills() > oom_kills_before
            if stopped_for:
                self._result["end"] = stopped_for
            else:
                self._result.update(self._how_it_died(status, memory_ran_out))
        if self._result["end"] in ("refused", "raised", "crash") and machine.is_disk_full():
            self._result.update(end="disk", error="the disk that it writes to is full")
        return dict(self._result, **self._log.result())

    def state(self) -> Json:
        """The worker's current stage, the seconds that it has spent there, and the builder's phase, for a heartbeat."""
        seconds = time.monotonic() - self._stage_began
        return {"stage": self._result["stages"][-1], "seconds": seconds, "phase": self._phase}

    def _follow(self, pid: int, pipes: Dict[int, Callable[[bytes], None]], tick: Callable[[], None]) -> Optional[str]:
        """Reads the pipes until the process ends. Returns `timeout` or `out-of-memory` if it must be killed."""
        while True:
            has_exited = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
            if has_exited:
                wait_seconds = 0.0
            elif pipes:
                wait_seconds = 0.1
            else:
                # The worker has closed its pipes, so it is about to exit.
                wait_seconds = 0.001
            ready = select.select(list(pipes), [], [], wait_seconds)[0]
            if has_exited and not ready:
                return None
            for descriptor in ready:
                data = os.read(descriptor, 1 << 16)
                if data:
                    pipes[descriptor](data)
                else:
                    del pipes[descriptor]
            tick()
            # Each stage has the whole limit, so that a build that times out is known to take at least that long.
            limit = self._request["timeout"]
            if self._result["stages"][-1] in START_UP_STAGES:
                limit = max(limit, _START_UP_SECONDS)
            if self._result["stages"][-1] == "build" and self._request.get("build_limit"):
                limit = min(limit, self._request["build_limit"])
            if time.monotonic() - self._stage_began > limit:
                return "timeout"
            if self._request["memory_limit"] and machine.resident_bytes(pid) > self._request["memory_limit"]:
                self._result.update(signal="SIGKILL", is_over_our_memory_limit=True)
                return "out-of-memory"

    def _read_journal(self, data: bytes) -> None:
        """Merges the journal's complete lines into the result, and keeps an unfinished line for the next call."""
        *lines, self._journal = (self._journal + data).split(b"\n")
        for line in lines:
            entry = json.loads(line.decode())
            if "stage" in entry:
                self._result["stages"].append(entry.pop("stage"))
                self._stage_began = time.monotonic()
            self._phase = entry.pop("phase", self._phase)
            for key in ("metrics", "details"):
                self._result[key].update(entry.pop(key, {}))
            self._result.update(entry)

    @staticmethod
    def _how_it_died(status: int, memory_ran_out: bool) -> Json:
        """The result's fields for a worker that ended, with this wait status, before it reported an end."""
        if not os.WIFSIGNALED(status):
            return {"end": "crash", "error": f"exited with status {os.WEXITSTATUS(status)}"}
        name = signal_name(os.WTERMSIG(status))
        if name == "SIGKILL" and memory_ran_out:
            return {"end": "out-of-memory", "signal": name}
        return {"end": "crash", "signal": name}

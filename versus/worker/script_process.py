"""The process in which an export's `build.py` runs TensorRT.

It starts with the variables that the builds were judged with, and a crash in it costs only one model.
"""

import importlib
import multiprocessing
import os
import signal
import sys
from typing import Any, List, Optional

from . import libraries, trt_engine
from .journal import Json, Refused, Unsupported
from .process import die_with_parent, flush_output, signal_name
from .trt_recipes import RecipeBuilder

_FREE = "free"
"""Asks the process to free the last build's memory."""


class BuildProcess:
    """Builds model after model in one process, since its first builder takes seconds, and starts another if it must."""

    def __init__(self, release: Json, verbose: bool) -> None:
        self._release, self._verbose = release, verbose
        self._process: Any = None
        self._pipe: Any = None
        self._plugins: Optional[List[str]] = None
        self.version = ""
        """The exact version of the TensorRT that the process has loaded."""

    def prepare(self, plugins: List[str]) -> None:
        """Gets a process ready to build with these plugin libraries. Raises Refused if it has another release."""
        if self._process and plugins == self._plugins and "error" not in self._ask(_FREE):
            return
        self.close()
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        process = context.Process(target=_serve, args=(far_end, self._release["module"], plugins, self._verbose))
        process.start()
        self._process, self._plugins = process, plugins
        far_end.close()
        greeting = self._ask(None)
        name, judged = self._release["name"], self._release["version"]
        fix = f"  run this with a Python that has {name} {judged}, or compare and export again"
        if "error" in greeting:
            raise Refused(f"{sys.executable} cannot load {name}: {greeting['error']}\n{fix}")
        self.version = greeting["version"]
        if libraries.release_name(self.version) != libraries.release_name(judged):
            raise Refused(f"this is {name} {self.version}, and the builds were judged on {judged}\n{fix}")

    def build(self, recipe: Json, caches: List[str], engine: str) -> Json:
        """Builds a recipe into the file `engine`, and returns `bytes`, `seconds` and `is_warm`. Raises Refused."""
        try:
            result = self._ask({"recipe": recipe, "caches": caches, "engine": engine})
            if "error" in result:
                raise Refused(result["error"])
        except BaseException:
            # A failure may leave CUDA unusable, and an interrupted build must not write its file later.
            self.close()
            raise
        return result

    def close(self) -> None:
        """Ends the process, which frees nothing first: old releases crash in that."""
        if self._process:
            if self._process.is_alive():
                os.kill(self._process.pid, signal.SIGKILL)
            self._process.join()
            self._pipe.close()
            self._process = None

    def _ask(self, message: object) -> Json:
        """Sends a message, unless it is None, and waits for the reply. If the process dies, the reply is an error."""
        try:
            if message is not None:
                self._pipe.send(message)
            return dict(self._pipe.recv())
        except (EOFError, ConnectionError):
            self._process.join()
        status = self._process.exitcode
        if status >= 0:
            return {"error": f"TensorRT's process exited with status {status}"}
        return {"error": f"TensorRT's process was ended by {signal_name(-status)}"}


def _serve(pipe: Any, module: str, plugins: List[str], verbose: bool) -> None:
    """The process's own side: reports the version of TensorRT, and then answers each message."""
    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    builder = None
    try:
        trt = importlib.import_module(module)
        pipe.send({"version": libraries.tensorrt_version(trt.__version__)})
        while True:
            message = pipe.recv()
            if builder is None:
                builder = RecipeBuilder(trt, plugins, verbose)
            reply: Json = {}
            if message == _FREE:
                builder.free_builds()
            else:
                reply = _build(builder, message)
            flush_output()
            pipe.send(reply)
    except Exception as error:
        flush_output()
        pipe.send({"error": _reason(error)})
    finally:
        os._exit(0)


def _build(builder: RecipeBuilder, message: Json) -> Json:
    built = builder.build(message["recipe"], message["caches"])
    trt_engine.save(built.plan, message["engine"])
    return {"bytes": built.plan.nbytes, "seconds": built.seconds, "is_warm": built.is_warm}


def _reason(error: Exception) -> str:
    if isinstance(error, (Refused, Unsupported)):
        return str(error) or "TensorRT made no engine, and its log says why"
    return f"{type(error).__name__}: {error}"

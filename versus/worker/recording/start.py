"""Waits for a process to import TensorRT or ONNX Runtime, and then watches it. Until then it costs almost nothing."""

import importlib
import sys
from typing import Any

_WATCHERS = {
    "onnxruntime": "onnxruntime_api",
    "tensorrt": "tensorrt_api",
    "tensorrt_bindings": "tensorrt_api",
    "tensorrt_rtx": "tensorrt_api",
}
"""For each library that builds engines, the module of this package whose function `watch` is given that library."""


class _Finder:
    """An import hook that finds a library as Python would, and has it watched once it has been loaded."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _WATCHERS:
            return None
        for finder in sys.meta_path:
            if finder is self or not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    _watch_after_loading(spec.loader, name)
                return spec
        return None


def _watch_after_loading(loader: Any, name: str) -> None:
    load = loader.exec_module

    def load_and_watch(module: Any) -> None:
        load(module)
        # One loader may serve many modules, as that of a zip file does.
        if module.__name__ == name:
            from . import spool

            with spool.guarded(f"watching {name}"):
                importlib.import_module(f"{__package__}.{_WATCHERS[name]}").watch(sys.modules[name])

    loader.exec_module = load_and_watch


def install() -> None:
    """Makes this process record its builds, if it comes to import a library that makes any."""
    sys.meta_path.insert(0, _Finder())

"""GO or NO-GO for a TensorRT upgrade, measured on your own ONNX models."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from versus.api import Fp16Copy, Result, compare, convert, load_run, tune, verify
    from versus.base.errors import VersusError
    from versus.base.version import __version__
    from versus.config.options import Options

__all__ = [
    "Fp16Copy",
    "Options",
    "Result",
    "VersusError",
    "__version__",
    "compare",
    "convert",
    "load_run",
    "tune",
    "verify",
]
_MODULES = {"Options": "config.options", "VersusError": "base.errors", "__version__": "base.version"}


def __getattr__(name: str) -> object:
    """Loads each name on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'versus' has no attribute {name!r}")
    import importlib

    return getattr(importlib.import_module(f"versus.{_MODULES.get(name, 'api')}"), name)

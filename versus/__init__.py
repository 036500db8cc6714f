"""GO or NO-GO for a TensorRT upgrade, measured on your own ONNX models."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from versus.api import Result, compare, load_run
    from versus.errors import VersusError
    from versus.options import Options
    from versus.version import __version__

__all__ = ["Options", "Result", "VersusError", "__version__", "compare", "load_run"]
_MODULES = {"Options": "options", "VersusError": "errors", "__version__": "version"}


def __getattr__(name: str) -> object:
    """Loads each name on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'versus' has no attribute {name!r}")
    import importlib

    return getattr(importlib.import_module(f"versus.{_MODULES.get(name, 'api')}"), name)

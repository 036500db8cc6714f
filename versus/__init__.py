"""GO or NO-GO for a TensorRT upgrade, measured on your own ONNX models."""

from typing import TYPE_CHECKING

from versus.errors import VersusError
from versus.options import Options
from versus.version import __version__

if TYPE_CHECKING:
    from versus.api import Result, compare, load_run

__all__ = ["Options", "Result", "VersusError", "__version__", "compare", "load_run"]


def __getattr__(name: str) -> object:
    """Loads the API on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'versus' has no attribute {name!r}")
    from versus import api

    return getattr(api, name)

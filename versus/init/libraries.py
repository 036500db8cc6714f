"""Tells what a shared library does from the names of its functions, without loading it."""

import re
from functools import cache

_PART_OF_A_RELEASE = re.compile(
    r"lib(nvinfer|nvonnxparser|nvparsers|nvcaffe|tensorrt|onnxruntime|torchtrt)[^/]*$|/tensorrt\w*\.(cpython|so)[^/]*$"
)
_REGISTERS_PLUGINS = rb"get(Builder)?PluginRegistry|get(Plugin)?Creators"
_BYTES_WITH_SYMBOLS = 4 << 20
"""The names of the functions that a library imports and exports stand at its start."""


def has_function(library: str, pattern: bytes) -> bool:
    """Whether a library imports or exports a function whose name matches. One that cannot be read has none."""
    try:
        with open(library, "rb") as file:
            return bool(re.search(rb"\0(%b)\0" % pattern, file.read(_BYTES_WITH_SYMBOLS)))
    except OSError:
        return False


@cache
def is_a_plugin(library: str) -> bool:
    """Whether a library registers plugins, and is not a part of TensorRT itself."""
    return not _PART_OF_A_RELEASE.search(library) and has_function(library, _REGISTERS_PLUGINS)

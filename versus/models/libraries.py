"""Tells what a shared library does from the names of its functions, without loading it."""

import mmap
import re
from functools import cache
from pathlib import Path

OFFERS_PLUGINS = rb"get(Plugin)?Creators"
"""Matches the functions through which a library offers its plugins, if it does not register them as it loads."""
_REGISTERS_PLUGINS = rb"get(Builder)?PluginRegistry|" + OFFERS_PLUGINS
_PART_OF_A_RELEASE = re.compile(
    r"lib(nvinfer|nvonnxparser|nvparsers|nvcaffe|tensorrt|onnxruntime|torchtrt)[^/]*$|/tensorrt\w*\.(cpython|so)[^/]*$"
)
_BYTES_WITH_SYMBOLS = 4 << 20
"""How much of each end of a library is searched for names, since the rest may be gigabytes of GPU code.

A linker puts the names at the start. patchelf, which prepares libraries for wheels, moves them to the end.
"""


def has_function(library: str | Path, pattern: bytes, searches_all: bool = False) -> bool:
    """Whether a library imports or exports a function whose name matches. One that cannot be read has none.

    Only the two ends of the file are searched, unless `searches_all` is given.
    """
    name = re.compile(rb"\0(%b)\0" % pattern)
    try:
        with open(library, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
            if searches_all:
                return bool(name.search(contents))
            return any(map(name.search, (contents[:_BYTES_WITH_SYMBOLS], contents[-_BYTES_WITH_SYMBOLS:])))
    except (OSError, ValueError):
        # An empty file cannot be mapped.
        return False


@cache
def is_a_plugin(library: str) -> bool:
    """Whether a library registers plugins, and is not a part of TensorRT itself."""
    return not _PART_OF_A_RELEASE.search(library) and has_function(library, _REGISTERS_PLUGINS)

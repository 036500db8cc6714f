"""Gives the builder a timing cache before a build, and saves what the cache holds afterwards."""

import contextlib
from typing import Any

from . import trt_engine
from .journal import Journal, Json, Unsupported
from .lifetime import keep

_FLAGS_AGAINST_AN_EMPTY_CACHE = ("DISABLE_TIMING_CACHE", "ERROR_ON_TIMING_CACHE_MISS")
"""With the first flag a build fills no cache. The second does nothing without a cache, and fails with an empty one."""


def attach(config: Any, request: Json, journal: Journal) -> bool:
    """Gives the builder the timing cache that the request calls for. Returns whether the builder now has one."""
    if not request["settings"]["warm_cache"]:
        return bool(request["saves_cache_as"]) and attach_to_cold_build(config, request["settings"])
    if request["timing_cache"]:
        if attach_saved(config, request["timing_cache"]):
            return True
        journal.detail(refused_cache=True)
    if not _attach_empty(config):
        raise Unsupported("the builder did not take an empty timing cache")
    return True


def attach_to_cold_build(config: Any, settings: Json) -> bool:
    """Gives the builder an empty cache in place of the one that it would make for itself and then throw away."""
    if any(settings["flags"].get(name) for name in _FLAGS_AGAINST_AN_EMPTY_CACHE):
        return False
    with contextlib.suppress(Exception):
        return _attach_empty(config)
    return False


def _attach_empty(config: Any) -> bool:
    return bool(config.set_timing_cache(keep(config.create_timing_cache(b"")), False))


def attach_saved(config: Any, path: str) -> bool:
    """Gives the builder the cache in a file. Returns False if it does not take the file's timings."""
    empty = keep(config.create_timing_cache(b""))
    with open(path.encode(), "rb") as file:
        saved = file.read()
    cache = keep(config.create_timing_cache(saved))
    if cache is None or not config.set_timing_cache(cache, False):
        return False
    # Of a file that it cannot read, TensorRT makes an empty cache, and says so only in its log.
    empty_size = _size(empty)
    return len(saved) == empty_size or _size(cache) > empty_size


def _size(cache: Any) -> int:
    serialized = cache.serialize()
    if serialized is None:
        return 0
    return int(serialized.nbytes)


def save(config: Any, request: Json, journal: Journal) -> None:
    """Writes the builder's timing cache to the file that the request names, and reports its size."""
    serialized = keep(config.get_timing_cache().serialize())
    if serialized is None:
        raise Unsupported("the builder did not save its timing cache")
    trt_engine.save(serialized, request["saves_cache_as"])
    journal.detail(saved_cache_bytes=serialized.nbytes)

"""Keeps TensorRT's objects alive until the process ends. Python would free them in an order that crashes 7.x."""

from typing import Any, List, TypeVar

T = TypeVar("T")
_KEPT: List[Any] = []


def keep(thing: T) -> T:
    """Holds a reference to the object until the process ends, and returns the object."""
    _KEPT.append(thing)
    return thing


def release(thing: Any) -> None:
    """Drops the references that `keep` holds to the object, so that Python may free it."""
    _KEPT[:] = [kept for kept in _KEPT if kept is not thing]


def kept_count() -> int:
    """The number of objects that are being kept, to give to `release_since` later."""
    return len(_KEPT)


def release_since(count: int) -> None:
    """Drops all but the first `count` objects, the newest first, so that none goes before one that depends on it."""
    while len(_KEPT) > count:
        _KEPT.pop()

"""Wraps the methods and properties of a library's classes, so that the recorder sees their use and changes nothing."""

import functools
from typing import Any, Callable, Dict, Optional, Sequence

from .spool import guarded

Before = Callable[[Any, Sequence[Any]], Optional[Callable[[Any], None]]]
"""Is called with an object and a call's arguments. It may return a function, which then gets the call's result."""


def around(owner: Any, name: str, before: Before, keywords: Sequence[str] = ()) -> None:
    """Has `before` see each call of a method, if the class has that method.

    `keywords` are the names of its parameters, by which arguments that are given by name are put in their places.
    The result is None for a call that raised.
    """
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def wrapper(self: Any, *arguments: Any, **named: Any) -> Any:
        after = None
        with guarded(f"before {name}"):
            after = before(self, [*arguments, *_in_order(named, keywords)])
        result = None
        try:
            result = original(self, *arguments, **named)
            return result
        finally:
            if after:
                with guarded(f"after {name}"):
                    after(result)

    setattr(owner, name, wrapper)


def _in_order(named: Dict[str, Any], keywords: Sequence[str]) -> Sequence[Any]:
    known = [named[keyword] for keyword in keywords if keyword in named]
    return known + [value for keyword, value in named.items() if keyword not in keywords]


def on_changes(owner: Any, note: Callable[[Any, str, Sequence[Any]], None]) -> None:
    """Has `note` see each change to an object of a class: the object, the property or method, and the new values."""
    for name, member in list(vars(owner).items()):
        if name.startswith("_"):
            continue
        if isinstance(member, property) and member.fset:
            setattr(owner, name, _noting(member, name, note))
        elif name.startswith(("set_", "mark_", "unmark_", "remove_")):
            around(owner, name, functools.partial(_note_call, note, name))


def _note_call(note: Callable[[Any, str, Sequence[Any]], None], name: str, thing: Any, values: Sequence[Any]) -> None:
    note(thing, name, values)


def _noting(member: Any, name: str, note: Callable[[Any, str, Sequence[Any]], None]) -> property:
    def set_value(thing: Any, value: Any) -> None:
        with guarded(f"setting {name}"):
            note(thing, name, [value])
        member.fset(thing, value)

    return property(member.fget, set_value, member.fdel, member.__doc__)

"""Models the values of a Python script that is read but not run. An unsupported operation raises ValueError."""

import ast
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from versus.init.arithmetic import OPERATORS
from versus.init.reading import UNKNOWN, joined, unknown

_LARGEST = 1 << 63


@dataclass(frozen=True)
class Imported:
    """An imported module, or an object in one, which is known only by its dotted name, such as `os.path.join`."""

    name: str


@dataclass(frozen=True)
class PythonFunction:
    """A function that the script defines, with the values of its default arguments."""

    definition: ast.FunctionDef
    defaults: dict[str, "Value"]


Value = str | int | None | PurePosixPath | Imported | PythonFunction | list[Any] | tuple[Any, ...]
"""Lists are real ones, so that a change shows through every name that holds them."""


def unknown_named(name: str) -> str:
    return unknown(f"{{{name}}}")


def is_known(value: Value) -> bool:
    return "\\x00" not in repr(value) and not isinstance(value, Imported)


def as_text(value: Value) -> str:
    if isinstance(value, Imported):
        return unknown_named(value.name)
    if isinstance(value, str | int | PurePosixPath) or value is None:
        return str(value)
    return unknown_named("a list or another object")


def items_of(value: Value) -> list[Value]:
    """Returns the items of a list or a tuple. Any other value gives one unknown item, which stands for any number."""
    if isinstance(value, list | tuple):
        return list(value)
    return [unknown(as_text(value))]


def operation(left: Value, sign: ast.operator, right: Value) -> Value:
    match left, sign, right:
        case int(first), ast.Add() | ast.Sub() | ast.Mult(), int(second) if abs(first) + abs(second) < _LARGEST:
            return OPERATORS[type(sign)](first, second)
        case int(first), ast.LShift() | ast.Pow(), int(second) if abs(first) < _LARGEST and 0 <= second <= 64:
            return OPERATORS[type(sign)](first, second)
        case list(items), ast.Add(), _:
            return items + items_of(right)
        case str(start), ast.Add(), str() | Imported():
            return start + as_text(right)
        case (PurePosixPath() | str(), ast.Div(), str() | PurePosixPath()):
            return PurePosixPath(as_text(left), as_text(right))
        case str(template), ast.Mod(), _:
            fillings = right if isinstance(right, tuple) else (right,)
            pieces = re.split(r"%[sd]", template)
            has_a_flag = "%d" in template and any(isinstance(item, bool) for item in fillings)
            if len(pieces) == len(fillings) + 1 and "%" not in "".join(pieces) and not has_a_flag:
                return "".join(piece + as_text(item) for piece, item in zip(pieces, [*fillings, ""], strict=True))
    raise ValueError(sign)


def result_of_function(name: str, arguments: list[Value], folder: str) -> Value:
    """Evaluates a library function on text or paths, such as `os.path.join`."""
    texts = [as_text(argument) for argument in arguments]
    match name, arguments:
        case "str", [_]:
            return texts[0]
        case "pathlib.Path", [_, *_]:
            return PurePosixPath(*texts)
        case "os.path.join", [_, *_]:
            return os.path.join(*texts)
        case "os.path.abspath", [_]:
            return joined(folder, texts[0])
        case "os.path.realpath", [_] if UNKNOWN not in folder + texts[0]:
            return os.path.realpath(os.path.join(folder, texts[0]))
        case "os.path.dirname", [path] if is_known(path):
            return os.path.dirname(texts[0])
        case "shlex.split", [str(command)]:
            return shlex.split(command)
        case "shlex.quote", [_]:
            return shlex.quote(texts[0])
    raise ValueError(name)


def result_of_method(owner: Value, name: str, arguments: list[Value], named: dict[str, Value], folder: str) -> Value:
    """Calls a method of a string, a path or a list."""
    match owner, name, arguments:
        case str(template), "format", _ if not re.search(rf"[{{}}{UNKNOWN}]", re.sub(r"\{\w*\}", "", template)):
            return template.format(*map(as_text, arguments), **{key: as_text(named[key]) for key in named})
        case _ if named:
            pass
        case list(items), "append", [item] if not isinstance(item, list | tuple):
            items.append(item)
            return None
        case list(items), "extend", [more]:
            items += items_of(more)
            return None
        case list(items), "copy", []:
            return list(items)
        case str(separator), "join", [list(items) | tuple(items)] if UNKNOWN not in separator:
            return separator.join(map(as_text, items))
        case str(text), "split", []:
            return text.split()
        case str(text), "split", [" "]:
            return text.split(" ")
        case str(text), "strip", []:
            return text.strip()
        case PurePosixPath(), "resolve", []:
            return PurePosixPath(as_text(result_of_function("os.path.realpath", [owner], folder)))
    raise ValueError(name)

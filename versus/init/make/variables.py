"""Stores and expands a Makefile's variables. A make function that is not supported gives an unknown value."""

import copy
import glob
import os
import re
from pathlib import Path

from versus.init.reading import LONGEST_VALUE, UNKNOWN, Reading, unknown

_MOST_NESTED = 30
_CLOSING = {"(": ")", "{": "}"}
_PREDEFINED = {"MAKE": "make", "RM": "rm -f", "CC": "cc", "CXX": "g++", "AR": "ar", "LD": "ld", "SHELL": "/bin/sh"}
_OF_THE_MACHINE = ("PATH", "USER", "LANG", "TERM")
_MOST_ARGUMENTS = {"subst": 3, "patsubst": 3, "foreach": 3, "addprefix": 2, "addsuffix": 2, "call": 100}
"""The number of arguments of each make function that takes several. Further commas are part of the last argument."""


def stem_in(name: str, pattern: str) -> str | None:
    """Returns the part of a name that matches the `%` of a make pattern, or None if the name does not match."""
    match = re.fullmatch(re.escape(pattern).replace("%", "(.*)", 1) + "()", name)
    if not match:
        return None
    return match[1]


def position_of(text: str, stop: str, start: int = 0) -> int:
    """Returns the position of the first `stop` character outside all brackets, or the text's length if it has none."""
    depth = 0
    for position in range(start, len(text)):
        if text[position] == stop and not depth:
            return position
        if text[position] in "({":
            depth += 1
        elif text[position] in ")}":
            depth -= 1
    return len(text)


def _split_arguments(text: str, most: int) -> list[str]:
    """Splits the arguments of a make function at commas outside brackets, into at most `most` pieces."""
    comma = position_of(text, ",")
    if most == 1 or comma == len(text):
        return [text]
    return [text[:comma], *_split_arguments(text[comma + 1 :], most - 1)]


def _substituted(old: str, new: str, word: str) -> str:
    """Evaluates make's `$(patsubst old,new,word)`, for a pattern that has a `%`."""
    stem = stem_in(word, old)
    if stem is None:
        return word
    return new.replace("%", stem, 1)


class MakeVariables:
    """The variables of a Makefile at one point of reading it, and the expansion of text that refers to them."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.texts: dict[str, str] = {}
        """The value of each variable before expansion. It is expanded each time that the variable is used."""
        self._simple: set[str] = set()
        """The variables that were set with `:=`, so that what is appended to them is expanded at once."""
        self.used: set[str] = set()
        """The names of the variables that have been expanded. All copies of this object share the set."""
        places = {"CURDIR": reading.start, "PWD": reading.start, "MAKEFILE_LIST": reading.path, "HOME": Path.home()}
        of_the_machine = {name: unknown(f"${{{name}}}") for name in _OF_THE_MACHINE}
        for name, value in {**_PREDEFINED, **places, **of_the_machine, **reading.given}.items():
            self.define(name, str(value))

    def copy(self) -> "MakeVariables":
        other = copy.copy(self)
        other.texts, other._simple = dict(self.texts), set(self._simple)
        return other

    def define(self, name: str, text: str) -> None:
        """Sets a variable to a literal text, which is never expanded."""
        self.texts[name] = text.replace("$", "$$")

    def assign(self, name: str, sign: str, text: str) -> None:
        """Applies an assignment. A value from --set is like one on make's command line, which none can change."""
        if name in self._reading.given or (sign == "?=" and name in self.texts):
            return
        if sign == ":=":
            self._simple.add(name)
        elif sign != "+=":
            self._simple.discard(name)
        if name in self._simple:
            text = self.expand(text).replace("$", "$$")
        if sign == "+=":
            text = " ".join(filter(None, [self.texts.get(name), text]))
        self.texts[name] = text

    def expand(self, text: str, depth: int = 0) -> str:
        """Expands the variables and functions in a text."""
        result, position = "", 0
        while (start := text.find("$", position)) >= 0:
            self._reading.count_steps()
            opening = text[start + 1 : start + 2]
            inside, end, value = opening, start + 1, None
            if opening in _CLOSING:
                end = position_of(text, _CLOSING[opening], start + 2)
                inside = text[start + 2 : end]
            if opening == "$":
                value = "$"
            elif depth < _MOST_NESTED:
                value = self._reference(inside, depth + 1)
            if value is None or len(result) + len(value) > LONGEST_VALUE:
                value = unknown(f"${{{inside}}}")
            result, position = result + text[position:start] + value, end + 1
        return result + text[position:]

    def _reference(self, inside: str, depth: int) -> str | None:
        """Evaluates the inside of one `$(…)`, which is a function call or a variable. Returns None if it is unknown."""
        if match := re.fullmatch(r"([a-z-]+)\s+(.*)", inside, re.DOTALL):
            return self._function(match[1], _split_arguments(match[2], _MOST_ARGUMENTS.get(match[1], 1)), depth)
        name = self.expand(inside, depth)
        if match := re.fullmatch(r"([^:]+):([^=]*)=(.*)", name):
            start = "" if "%" in match[2] else "%"
            return self._function("patsubst", [start + match[2], start + match[3], f"$({match[1]})"], depth)
        self.used.add(name)
        if name not in self.texts:
            return None
        return self.expand(self.texts[name], depth)

    def _function(self, name: str, written: list[str], depth: int) -> str | None:
        """Evaluates a make function, given its unexpanded arguments. Returns None if the result is unknown."""
        if name == "foreach" and len(written) == 3:
            inner, items, results = self.copy(), self.expand(written[1], depth), []
            for item in items.split():
                inner.define(written[0].strip(), item)
                results.append(inner.expand(written[2], depth))
            if UNKNOWN in items:
                return None
            return " ".join(results)
        arguments = [self.expand(argument, depth) for argument in written]
        if name == "call":
            inner = self.copy()
            # The arguments of an outer `call` must not show through.
            for number, argument in enumerate(arguments + [""] * 10):
                inner.define(str(number), argument)
            return inner._reference(arguments[0].strip(), depth)
        if UNKNOWN in "".join(arguments):
            return None
        return self._function_on_text(name, arguments)

    def _function_on_text(self, name: str, arguments: list[str]) -> str | None:
        words, folder = arguments[-1].split(), self._reading.start
        match [name, *arguments[:-1]]:
            case ["subst", old, new] if old:
                return arguments[-1].replace(old, new)
            case ["patsubst", old, new] if "%" in old and "\\" not in old + new and old == old.strip():
                words = [_substituted(old, new, word) for word in words]
            case ["addprefix", prefix]:
                words = [prefix + word for word in words]
            case ["addsuffix", suffix]:
                words = [word + suffix for word in words]
            case ["basename"]:
                words = [re.sub(r"\.[^./]*$", "", word) for word in words]
            case ["notdir"]:
                words = [os.path.basename(word) for word in words]
            case ["dir"]:
                words = [os.path.join(os.path.dirname(word) or ".", "") for word in words]
            case ["abspath"]:
                words = [os.path.normpath(folder / word) for word in words]
            case ["wildcard"] if len(words) == 1:
                words = sorted(glob.glob(words[0], root_dir=folder))
            case ["firstword"]:
                words = words[:1]
            case ["lastword"]:
                words = words[-1:]
            case ["shell"] if words == ["pwd"]:
                return str(folder)
            case ["strip"]:
                pass
            case _:
                return None
        return " ".join(words)

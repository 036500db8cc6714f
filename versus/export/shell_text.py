"""Writes words, messages and lists of flags as bash, in lines that are short enough to review."""

import re
import shlex
import textwrap
from collections.abc import Sequence

from versus.base.printable import on_one_line

_WIDTH = 110
_LONGEST_LIST = 80
_LIST_FLAG = re.compile(r"--(layerPrecisions|layerOutputTypes|\w*[sS]hapes(Calib)?|\w+IOFormats|tacticSources|preview)")


def quoted(word: str) -> str:
    """A word as bash reads it back. A flag's name stays outside the quotes."""
    flag, equals_sign, value = word.partition("=")
    if re.fullmatch(r"--\w+", flag) and value:
        return f"{flag}{equals_sign}{quoted(value)}"
    # In an array, a bare comma looks like a mistake for a separator.
    if "," in word and shlex.quote(word) == word:
        return f"'{word}'"
    return shlex.quote(word)


def command(name: str, words: Sequence[str], last: str = "") -> str:
    """A command on one line, or with one argument to a line if it is long. The argument `last` is bash already."""
    arguments = [quoted(word) for word in words]
    if last:
        arguments.append(last)
    line = " ".join([name, *arguments])
    if len(line) > _WIDTH:
        line = f"{name} " + " \\\n  ".join(arguments)
    return line + "\n"


def message(text: str) -> str:
    """A command that prints a text to standard error. The script's `say` joins its arguments with spaces."""
    return command("say", _wrapped(text))


def comment(text: str) -> str:
    return "".join(f"# {line}\n" for line in _wrapped(text))


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(on_one_line(text), _WIDTH - 10, break_long_words=False, break_on_hyphens=False)


def array(name: str, items: Sequence[str]) -> str:
    """The assignment of an array, with one item to a line. The items are bash already."""
    lines = "".join(f"  {item}\n" for item in items)
    return f"{name}=(\n{lines})\n"


def flags_and_lists(words: Sequence[str]) -> tuple[list[str], str]:
    """Quotes trtexec's flags, and moves each long list out of them, into a variable that gets one item on each line.

    Returns the flags, and the assignments of those variables.
    """
    flags, assignments = [], ""
    names: dict[str, str] = {}
    for word in words:
        flag, _, value = word.partition("=")
        if len(word) <= _LONGEST_LIST or "," not in value or not _LIST_FLAG.fullmatch(flag):
            flags.append(quoted(word))
            continue
        # The same layers are often listed for their precisions and for their outputs.
        if value not in names:
            name = names[value] = _variable_for(flag, taken=list(names.values()))
            first, *others = value.split(",")
            assignments += f"{name}={shlex.quote(first)}\n"
            assignments += "".join(f"{name}+=,{shlex.quote(item)}\n" for item in others)
        flags.append(f'{flag}="${names[value]}"')
    return flags, assignments


def _variable_for(flag: str, taken: Sequence[str]) -> str:
    """The name of the variable for a flag's list, such as `min_shapes`. A flag comes again for each profile."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", flag.removeprefix("--")).lower()
    if name in taken:
        return f"{name}_{len(taken)}"
    return name

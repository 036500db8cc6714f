"""Evaluates the shell's conditions: `test`, `[ … ]` and `[[ … ]]`."""

import operator
import re
from fnmatch import fnmatchcase

from versus.init.reading import UNKNOWN, Doubt, joined, undecided
from versus.init.shell.branching import opposite
from versus.init.shell.expansion import expand_pattern, expand_whole
from versus.init.shell.syntax import Script, parts
from versus.init.shell.variables import ShellVariables, Status

_COMPARISONS = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_DECIMAL = re.compile(r"0|[1-9][0-9]{0,17}")


def negated(status: Status) -> Status:
    if isinstance(status, Doubt):
        return opposite(status)
    return not status


def result_of_test(words: list[str], folder: str, line: int) -> Status:
    """Evaluates `test` with these arguments. The result is a `Doubt` if it depends on a file or an unknown value."""
    doubt = undecided(line)
    match words:
        case ["!", first, *rest] if first not in ("=", "==", "!=") and not {"-a", "-o"} & set(words):
            return negated(result_of_test([first, *rest], folder, line))
        case ["-e" | "-f" | "-s", path]:
            doubt.present_file = joined(folder, path)
        case [_, "-nt", path] | [path, "-ot", _]:
            doubt.absent_file = joined(folder, path)
        case _ if any(UNKNOWN in word for word in words):
            pass
        case [text] | ["-n", text]:
            return bool(text)
        case ["-z", text]:
            return not text
        case [left, "=" | "==" | "!=" as sign, right]:
            return (left == right) == (sign != "!=")
        case [left, sign, right] if sign in _COMPARISONS and _DECIMAL.fullmatch(left) and _DECIMAL.fullmatch(right):
            return bool(_COMPARISONS[sign](int(left), int(right)))
    return doubt


def result_of_tests(inside: str, variables: ShellVariables, line: int) -> Status:
    """Evaluates `[[ inside ]]`, which may join several tests with `&&` and `||`."""
    pieces = list(parts(inside))
    if {"(", "<", ">"} & set(pieces) or "=~" in inside:
        variables.forget("BASH_REMATCH")
        return undecided(line)
    for joint, decisive in (("||", True), ("&&", False)):
        if joint not in inside:
            continue
        if any(joint in piece for piece in pieces):
            return undecided(line)
        results = [result_of_tests(test, variables, line) for test in inside.split(joint)]
        if decisive in results:
            return decisive
        doubts = [result for result in results if isinstance(result, Doubt)]
        if not doubts:
            return not decisive
        if len(doubts) == 1:
            return doubts[0]
        return undecided(line)
    return _result_of_words([word.text for word in Script(f"test {inside}").words[1:]], variables, line)


def _result_of_words(written: list[str], variables: ShellVariables, line: int) -> Status:
    match written:
        case ["!", *rest]:
            return negated(_result_of_words(rest, variables, line))
        case [left, "=" | "==" | "!=" as sign, right]:
            text, pattern = expand_whole(left, variables), expand_pattern(right, variables)
            if UNKNOWN in text or pattern is None:
                return undecided(line)
            return fnmatchcase(text, pattern) == (sign != "!=")
    return result_of_test([expand_whole(word, variables) for word in written], variables.text("PWD"), line)

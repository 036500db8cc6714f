"""Parses a Makefile into variables and rules. An unsupported line may change any recipe, so it ends the reading."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from versus.config.read.lists import read_text
from versus.init.make.variables import MakeVariables, position_of
from versus.init.reading import DEEPEST, MENTION, OTHER_BUILDER, UNKNOWN, NotFollowed, Reading, SkipReason

_ASSIGNMENT = re.compile(r"(export\s+)?([\w.-]+)\s*([:?+]?=)\s*(.*)", re.DOTALL)
_CONDITION = re.compile(r"(?:else\s+)?if(n?)(eq|def)\s+(.*)")
_CHANGES_MAKE = re.compile(r"[VG]PATH|MAKEFILES|MAKEFLAGS|SHELL|\.(?!DEFAULT_GOAL)\w+")
_HARMLESS_SETTING = re.compile(r"SHELL (/usr)?(/bin/)?(env )?(ba)?sh\s*|MAKEFLAGS( (-[rs]|-j\d*|--no-[a-z-]+))+")
_HAS_SIDE_EFFECTS = re.compile(r"\$[({](eval|file|guile)\s|\$[({]shell\s.*--onnx")
_RUNS_ITSELF_WITH_VARIABLES = re.compile(r"^(?=.*\w=)(?!.* -C).*(\$[({]MAKE[)}]|\bmake\s)")
_CHANGES_RECIPES = re.compile(r"\.(?!PHONY|SILENT|SUFFIXES|PRECIOUS|SECONDARY|DELETE_ON_ERROR)([A-Z_]+|\w+\.\w+)")
"""Matches the special targets, such as `.ONESHELL`, and the suffix rules."""
_Lines = Iterator[tuple[range, str]]


@dataclass
class Rule:
    targets: list[str]
    prerequisites: list[str]
    order_only: list[str]
    pattern: str
    """The target pattern of a pattern rule or a static pattern rule, such as `%.plan`. Other rules have none."""
    line: int
    recipe: list[tuple[range, str]] = field(default_factory=list)
    """The line numbers and the text of each command."""


def _logical_lines(text: str, first_line: int) -> _Lines:
    """Yields each line of a Makefile together with its backslash continuations, and the line numbers that it spans."""
    for match in re.finditer(r"(?:.*\\\n)*.*\n", text + "\n"):
        lines = range(first_line, first_line + match[0].count("\n"))
        first_line = lines.stop
        yield lines, match[0][:-1]


def _joined(written: str) -> str:
    return re.sub(r"\s*\\\n\s*", " ", written)


def _body_of_define(logical: _Lines) -> Iterator[str]:
    for _, written in logical:
        if written.strip(" ") == "endef":
            return
        yield written


class Makefile:
    """The variables and rules of a Makefile, including those of the files that it includes."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.variables = reading, MakeVariables(reading)
        self.rules: list[Rule] = []
        self.exported = set(reading.given)
        self.own_variables: dict[str, dict[str, str]] = {}
        """For each target that has variables of its own, their unexpanded values."""
        self.includes: list[str] = []
        self.mentions: list[tuple[str, int, bool]] = []
        """The name and line of each variable that mentions trtexec, and whether its value contains `--onnx`."""
        self._conditions: list[list[bool]] = []
        """For each open `ifeq` or `ifdef`, whether each of its branches so far is taken."""
        self._rule: Rule | None = None
        """The rule that was read last, to which any following recipe lines belong."""

    def read(self, text: str, first_line: int, included_on: range | None = None, depth: int = 0) -> None:
        """Parses a Makefile's text. All of an included file counts as being on the line that includes it."""
        logical = _logical_lines(text, first_line)
        for own_lines, written in logical:
            lines = included_on or own_lines
            line = re.sub(r"(?<!\\)#.*", "", _joined(written)).replace("\\#", "#").lstrip()
            is_recipe = bool(self._rule) and written.startswith("\t")
            if not is_recipe and (not line or self._condition(line.rstrip(), lines[0])):
                continue
            if not is_recipe and (match := re.fullmatch(r"define\s+([\w.-]+)\s*=?\s*", line)):
                body = "\n".join(_body_of_define(logical))
                written, line = f"{written}\n{body}", f"{match[1]} = {_joined(body)}"
            mentions = [number for number, text in enumerate(written.split("\n"), lines[0]) if MENTION.search(text)]
            if included_on:
                mentions = [lines[0]] if mentions else []
            if not all(branches[-1] for branches in self._conditions):
                for number in mentions:
                    self.reading.explain(number, SkipReason.NOT_REACHED)
            elif _HAS_SIDE_EFFECTS.search(line) or (is_recipe and _RUNS_ITSELF_WITH_VARIABLES.search(line)):
                raise NotFollowed(lines[0], line)
            elif re.search(r"\\[^\S\n]+$", written) and not is_recipe and "#" not in written:
                raise NotFollowed(lines[-1], line, "has a blank after its closing backslash, so it does not go on")
            elif self._rule and is_recipe:
                self._rule.recipe.append((lines, re.sub(r"(?<=\\\n)\t", "", written).lstrip()))
            else:
                follows_a_rule, self._rule = bool(self._rule), None
                if follows_a_rule and written[0].isspace() and re.match(r"[^:=]*\s--onnx=", line):
                    raise NotFollowed(lines[0], line, "starts with spaces, and make wants a tab before a recipe")
                self._directive(line, lines, mentions, depth)

    def _directive(self, line: str, lines: range, mentions: list[int], depth: int) -> None:
        """Parses a line that is no recipe or condition: an assignment, an `include`, an `export` or a rule's head."""
        colon = position_of(line, ":")
        if match := _ASSIGNMENT.fullmatch(line):
            exports, name, sign, text = match.groups()
            if _CHANGES_MAKE.fullmatch(name) and not _HARMLESS_SETTING.fullmatch(f"{name} {text}"):
                raise NotFollowed(lines[0], line)
            self.variables.assign(name, sign, text)
            self.mentions += [(name, number, "--onnx" in text) for number in mentions]
            if exports:
                self.exported.add(name)
        elif match := re.fullmatch(r"(-?)include\s+(.*)", line):
            for name in self.variables.expand(match[2]).split():
                self._include(name, bool(match[1]), lines, depth)
        elif match := re.fullmatch(r"export\s+([\w.-]+)\s*", line):
            self.exported.add(match[1])
            if match[1] not in self.variables.texts:
                self.variables.assign(match[1], ":=", "")
        elif colon < position_of(line, "="):
            self._start_rule(line, colon, lines)
        elif not re.fullmatch(r"\$\((info|warning)\s.*\)\s*", line):
            raise NotFollowed(lines[0], line)

    def _condition(self, line: str, number: int) -> bool:
        """Processes a line such as `ifeq`, `else` or `endif`. Returns False if the line is of another kind."""
        match = _CONDITION.fullmatch(line)
        if match or line == "else":
            if not line.startswith("else") or not self._conditions:
                self._conditions.append([])
            *outer, branches = self._conditions
            is_open = all(enclosing[-1] for enclosing in outer) and not any(branches)
            branches.append(is_open and (not match or self._holds(match, number) != bool(match[1])))
        elif line == "endif" and self._conditions:
            self._conditions.pop()
        elif re.match(r"(else|ifn?eq)\b", line):
            raise NotFollowed(number, line)
        else:
            return False
        return True

    def _holds(self, condition: re.Match[str], number: int) -> bool:
        """Evaluates an `ifeq` or an `ifdef`. A variable that the file never set may come from the environment."""
        written, sides = condition[3], [UNKNOWN]
        if condition[2] == "def":
            sides = [self.variables.texts.get(written, UNKNOWN)]
        elif written.startswith("(") and written.endswith(")"):
            comma = position_of(written, ",", 1)
            sides = [written[1:comma].rstrip(), written[comma + 1 : -1].lstrip()]
            sides = [self.variables.expand(side) for side in sides]
        elif quoted := re.fullmatch(r'"([^"]*)"\s+"([^"]*)"', written):
            sides = [self.variables.expand(side) for side in quoted.groups()]
        if UNKNOWN in "".join(sides):
            raise NotFollowed(number, condition[0])
        if condition[2] == "def":
            return bool(sides[0])
        return sides[0] == sides[1]

    def _include(self, name: str, is_optional: bool, lines: range, depth: int) -> None:
        path = Path(self.reading.start, name)
        self.includes.append(name)
        is_plain = not re.search(rf"[*?\[{UNKNOWN}]", name) and depth < DEEPEST
        if is_plain and os.path.isfile(path):
            self.reading.count_steps(100)
            self.reading.included.add(path.resolve())
            self.variables.assign("MAKEFILE_LIST", "+=", name)
            text = read_text(path)
            self.read(text, 1, lines, depth + 1)
            if OTHER_BUILDER.search(text):
                self.reading.explain(lines[0], SkipReason.OTHER_BUILDER)
        elif not (is_optional and is_plain):
            raise NotFollowed(lines[0], f"include {name}")

    def _start_rule(self, line: str, colon: int, lines: range) -> None:
        head, after = self.variables.expand(line[:colon]), line[colon + 1 :]
        targets = head.split()
        if match := re.fullmatch(r"\s*(?!SHELL)(\w+)\s*=\s*(.*)", after):
            if re.search(rf"[%{UNKNOWN}]", head):
                raise NotFollowed(lines[0], line)
            for target in targets:
                self.own_variables.setdefault(target, {})[match[1]] = match[2]
            return
        end = position_of(after, ";")
        needed, _, order_only = self.variables.expand(after[:end]).partition("|")
        pattern, _, needed = needed.rpartition(":")
        has_two_patterns = "%" in head and len(targets) > 1
        is_special = any(map(_CHANGES_RECIPES.fullmatch, targets))
        if after.startswith(":") or re.search(r"[=&*?\[]", head + pattern + needed) or has_two_patterns or is_special:
            raise NotFollowed(lines[0], line)
        if "%" in head:
            targets, pattern = [], head
        self._rule = Rule(targets, needed.split(), order_only.split(), pattern.strip(), lines[0])
        self.rules.append(self._rule)
        if end < len(after):
            self._rule.recipe.append((lines, after[end + 1 :]))

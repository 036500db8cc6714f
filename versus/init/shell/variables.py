"""The variables, functions and options of a shell at one point of a script."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from tree_sitter import Node
from typing_extensions import Self

from versus.init.reading import LONGEST_VALUE, UNKNOWN, Doubt, outside, undecided, unknown
from versus.init.shell.syntax import Script

BLANKS = " \t\n"
EXPORTS_ALL = "(allexport)"
IS_PLAIN_SH = "(sh)"
"""The name of the internal switch that is on if the shell was started as `sh`, and so may not be bash."""
_OF_THE_MACHINE = ("PATH", "USER", "LOGNAME", "SHELL", "LANG", "TERM", "HOSTNAME", "HOSTTYPE", "OSTYPE", "MACHTYPE")
_OF_BASH = ("BASH", "BASH_VERSION", "BASHPID", "FUNCNAME", "LINENO", "RANDOM", "SECONDS", "SHLVL", "UID", "EUID", "_")

Status = bool | Doubt
"""Whether a command succeeded. If that is unknown, it is the doubt to attach to the path on which it did."""


@dataclass(frozen=True)
class ShellFunction:
    script: Script
    body: Node


@dataclass
class ShellVariables:
    given: Mapping[str, str]
    """The values from --set. They act as the script's environment, and also replace values that are unknown."""
    values: dict[str, list[str]] = field(default_factory=dict)
    """The items of each variable: one for a plain variable, any number for an array, and none after `unset`.

    The shell's own state, such as its options, is kept here too, under names that start with a bracket.
    """
    functions: Mapping[str, ShellFunction] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    """The names of the variables that have been read. All copies of this state share the set."""
    ever_exported: set[str] = field(default_factory=set)
    """The names of the variables that any path has exported. All copies of this state share the set."""
    moved_files: set[str] = field(default_factory=set)
    """The names of the files that the script has made or removed. All copies of this state share the set."""
    mounts: Mapping[str, str] = field(default_factory=dict)
    """If the shell runs in a container, the host's folder for each folder that is mounted in the container."""
    status: Status = True
    """The status of the last command."""
    conditions: tuple[Doubt, ...] = ()
    """The undecided conditions that must hold for the script to reach this point."""
    outside: Doubt | None = None
    """The first unsupported construct that came before this point. It may have changed any variable."""
    has_left: bool = False
    """Whether this point is unreachable, because of an earlier exit, return, break or continue."""

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        if self.outside:
            return (self.outside, *self.conditions)
        return self.conditions

    @property
    def separators(self) -> str:
        """The characters at which the shell splits a value into words, which the variable IFS holds."""
        return (self.values.get("IFS") or [BLANKS])[0]

    def get(self, name: str) -> list[str] | None:
        """Returns the items of a variable, or None if nothing has set it."""
        self.used.add(name)
        items = self.values.get(name)
        if name.isdigit() and name != "0" and "@" in self.values:
            items = self._argument(int(name[:9]))
        if name in self.given and (items is None or any(UNKNOWN in item for item in items)):
            return [self.given[name]]
        if items is None and (self.outside or name in _OF_THE_MACHINE or name in _OF_BASH):
            return [unknown(f"${name}")]
        return items

    def _argument(self, number: int) -> list[str]:
        """Returns an argument such as `$1`. It is unknown after an unknown word, which may stand for several."""
        arguments = self.values["@"]
        if any(argument.startswith(UNKNOWN) for argument in arguments[: number - 1]):
            return [unknown(f"${number}")]
        return arguments[number - 1 : number]

    def text(self, name: str) -> str:
        items = self.get(name)
        if items is None:
            return unknown(f"${name}")
        return "".join(items[:1])

    def set(self, name: str, items: list[str]) -> None:
        length = sum(len(item) + 1 for item in items)
        if length > LONGEST_VALUE:
            items = [unknown(f"${name}")]
        self.values[name] = items
        if EXPORTS_ALL in self.values and name.isidentifier() and not self.is_on(export_switch(name)):
            self.ever_exported.add(name)
            self.values[export_switch(name)] = self.values[EXPORTS_ALL]

    def forget(self, name: str) -> None:
        self.set(name, [unknown(f"${name}")])

    def is_on(self, switch: str) -> bool | None:
        """Returns whether a shell option, such as `set -e`, is on, or None if that depends on the path taken."""
        items = self.values.get(switch, [])
        if UNKNOWN in "".join(items):
            return None
        return bool(items)

    def turn(self, switch: str, is_on: bool) -> None:
        if is_on:
            self.values[switch] = ["on"]
        else:
            self.values.pop(switch, None)

    def export(self, name: str, is_exported: bool = True) -> None:
        self.ever_exported.add(name)
        self.turn(export_switch(name), is_exported)

    def environment(self) -> dict[str, str]:
        """Returns the environment variables that the script passes to a program which it starts at this point."""
        exported = {}
        for name in self.ever_exported:
            is_exported = self.is_on(export_switch(name))
            if is_exported is False:
                continue
            items = self.get(name)
            if items and is_exported:
                exported[name] = items[0]
            elif items:
                # Whether the variable is exported depends on a branch that could not be decided.
                exported[name] = unknown(f"${name}")
        return exported

    def copy(self) -> Self:
        return replace(self, values=dict(self.values))

    def has_the_values_of(self, other: Self) -> bool:
        return self.values == other.values and bool(self.outside) == bool(other.outside)

    def absorb(self, other: Self) -> None:
        """Merges another path's state into this one. Values on which the two differ become unknown."""
        line = next((doubt.line for doubt in reversed(self.conditions + other.conditions)), 1)
        # Copies share the values that they have not changed, so most are passed over at a glance.
        changed = [name for name, items in self.values.items() if other.values.get(name) is not items]
        for name in [*changed, *(other.values.keys() - self.values.keys())]:
            ours, theirs = self.values.get(name), other.values.get(name)
            if ours != theirs:
                self.values[name] = _common_start(ours or [], theirs or [], unknown(f"${name}"))
        if self.functions != other.functions:
            self.outside = self.outside or outside(line, "a function that is defined under a condition")
        if self.status is not other.status:
            self.status = undecided(line)


def export_switch(name: str) -> str:
    return f"(exported){name}"


def new_shell(given: Mapping[str, str], folder: str, environment: Mapping[str, str]) -> ShellVariables:
    """Returns the state of a shell that has just been started in `folder`, with `environment` exported."""
    variables = ShellVariables(given, {"IFS": [BLANKS], "PWD": [folder]})
    for name, value in environment.items():
        if name not in variables.values:
            variables.set(name, [value])
            variables.export(name)
    return variables


def _common_start(first: list[str], second: list[str], rest: str) -> list[str]:
    """Merges a variable's values from two paths: the words that both start with are kept, and `rest` follows them.

    A command to which only one branch adds a flag so stays readable.
    """
    is_text = len(first) == len(second) == 1
    if is_text:
        first, second = first[0].split(" "), second[0].split(" ")
    common = []
    for ours, theirs in zip(first, second, strict=False):
        if ours != theirs or UNKNOWN in ours:
            break
        common.append(ours)
    common.append(rest)
    if is_text:
        return [" ".join(common)]
    return common

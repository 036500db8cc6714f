"""Traces a shell script's simple commands: function calls, `source`, `eval`, inner shells and trtexec itself."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from tree_sitter import Node

from versus.config.read.lists import read_text
from versus.init.other_scripts import runs_a_build_script
from versus.init.reading import (
    DEEPEST,
    LIKE_A_CALL,
    OTHER_BUILDER,
    OUTSIDE_COMMAND,
    UNKNOWN,
    Call,
    Doubt,
    Reading,
    SkipReason,
    is_flag,
    joined,
    outside,
    shown,
    undecided,
    unknown,
)
from versus.init.shell import commands
from versus.init.shell.builtins import ASSIGNMENT, BUILTINS, DECLARATIONS, Builtins
from versus.init.shell.conditions import result_of_tests
from versus.init.shell.expansion import expand, inner_script, number_of
from versus.init.shell.flow import EXITS_ON_FAILURE
from versus.init.shell.syntax import Script, ShellWord, parts, unusual_syntax
from versus.init.shell.unread import why_unread
from versus.init.shell.variables import IS_PLAIN_SH, ShellFunction, Status, new_shell

_ACTIVATES_PYTHON = ("/activate", "/conda.sh")
_SUCCESS, _UNKNOWN_STATUS = ["0"], [unknown("$?")]
_MOVES_FILES = ("cp", "mv", "rm", "ln", "touch", "wget", "curl")
_AFTER_THE_SCRIPT = re.compile(r"EXIT|0|1|2|3|15|(SIG)?(INT|TERM|HUP|QUIT)")
Outcome = tuple[Status, SkipReason | None]
"""A command's exit status, and the reason to give for its mentions of trtexec if it turns out to call none."""


class Shell(Builtins):
    """A simulated shell that finds trtexec calls. It keeps its variables across several texts, such as code blocks."""

    def __init__(
        self,
        reading: Reading,
        folder: str | None = None,
        environment: Mapping[str, str] | None = None,
        doubts: tuple[Doubt, ...] = (),
    ) -> None:
        given = {"HOME": str(Path.home()), **reading.given}
        variables = new_shell(given, folder or str(reading.start), environment or {})
        variables.values |= {"0": [str(reading.path)], "BASH_SOURCE": [str(reading.path)]}
        variables.conditions = doubts
        super().__init__(reading, variables)
        self._pieces: dict[Script, Node] = {}
        self._read: set[tuple[Script, ShellWord]] = set()
        self._assignments: list[tuple[str, list[int]]] = []
        """The name and line numbers of each assignment whose value contains `--onnx`."""
        self._lines = range(1, 2)
        """The lines of the file that hold the present command."""
        self._last: Call | None = None
        """The trtexec call that the previous command made, if it made one."""
        self._texts: list[str] = []
        """The `eval` strings and sourced files that are being traced, kept to notice endless recursion."""
        self._touched: set[str] = set()
        """The names of the files that the script may have written."""

    def read(self, text: str, first_line: int = 1) -> None:
        """Traces a script, or one code block of a file, whose first line has the number `first_line`."""
        # bash ends a file's last line itself, so a backslash at the very end is no argument.
        script = Script(text + "\n", first_line)
        self._pieces[script], self.state.has_left = script.parse(), False
        self._touched.update(_file_name(word) for word in script.redirected_to)
        self.follow(script, self._pieces[script])

    def read_at(self, text: str, lines: range) -> None:
        """Traces generated text, such as an expanded make recipe, and attributes its calls to `lines` of the file."""
        self._lines = lines
        self._follow_text(text)

    def finish(self) -> None:
        """Records a reason for each mention of trtexec that tracing never reached. Call it after the last `read`."""
        for name, lines in self._assignments:
            if name not in self.state.used:
                for line in lines:
                    self.reading.explain(line, SkipReason.UNUSED)
        for script, root in self._pieces.items():
            for line, reason in script.passed_over:
                self.reading.explain(line, reason)
            for line, names in script.unfollowed_words:
                if names & self.state.functions.keys():
                    self.reading.explain(line, SkipReason.UNREAD_CODE)
            for word in script.words:
                if (script, word) not in self._read:
                    for line in script.mentions(word.start, word.text):
                        self.reading.explain(line, why_unread(script, root, word, self._read))

    def line_of(self, script: Script, node: Node) -> int:
        if script in self._pieces:
            return script.line_of(node)
        return self._lines[0]

    def leave_subset(self, line: int, construct: str) -> None:
        super().leave_subset(line, construct)
        # What was not followed may have called any function.
        if self.state.functions:
            self.reading.explain(line, SkipReason.UNREAD_CODE)

    def take_words(self, script: Script, words: list[ShellWord]) -> None:
        self._read.update((script, word) for word in words)
        lines = self._lines
        if script in self._pieces:
            self._lines = script.lines_of(words)
        if construct := unusual_syntax([word.text for word in words], bool(self.state.is_on(IS_PLAIN_SH))):
            self.leave_subset(self._lines[0], construct)
        for word in words:
            self._follow_substitutions(word.text)
        self._lines = lines

    def _follow_substitutions(self, word: str, in_quotes: bool = False) -> None:
        for part in parts(word, in_quotes):
            if text := inner_script(part):
                variables = self.state.copy()
                variables.turn(EXITS_ON_FAILURE, False)
                self.subshell(partial(self._follow_text, text), variables)
            elif part[0] == '"' and len(part) > 1:
                self._follow_substitutions(part[1:-1], in_quotes=True)
            elif part.startswith("("):
                self._follow_substitutions(part[1:-1])
            elif part.startswith(("${", "$((")) and re.search(r"\$\(|`", part[2:]):
                self.subshell(partial(self._follow_substitutions, part[2:-1]), self.under(undecided(self._lines[0])))

    def command(self, script: Script, words: list[ShellWord]) -> Status:
        self.reading.count_steps()
        is_in_file = script in self._pieces
        outer, last, calls = self._lines, self._last, len(self.reading.calls)
        mentions = []
        if is_in_file:
            self._lines = script.lines_of(words)
            for word in words:
                mentions += script.mentions(word.start, word.text)
        self.take_words(script, words)
        self._last = None
        # `$?` is known only just after a call, which is taken to succeed.
        if last and self.state.status is True:
            self.state.values["?"] = _SUCCESS
        else:
            self.state.values["?"] = _UNKNOWN_STATUS
        status, reason = self._plain([word.text for word in words], mentions, last)
        self.state.values["?"] = _UNKNOWN_STATUS
        if reason and reason.may_hide_a_build:
            mentions = mentions or [self._lines[0]]
        if reason and (reason.may_hide_a_build or len(self.reading.calls) == calls):
            for line in mentions:
                self.reading.explain(line, reason)
        self._lines = outer
        return status

    def _plain(self, written: list[str], mentions: list[int], last: Call | None) -> Outcome:
        """Traces a command and the assignments before it. `last` is the trtexec call of the previous command."""
        line, assignments = self._lines[0], []
        for word in written:
            if not (assignment := ASSIGNMENT.fullmatch(word)):
                break
            assignments.append(assignment)
        command = written[len(assignments) :]
        if not command or (command[0] in DECLARATIONS and command[0] not in self.state.functions):
            return self._assignments_only(assignments, command, mentions), SkipReason.VARIABLE
        if command[0].startswith("[["):
            return result_of_tests(command[0][2:-2], self.state, line), SkipReason.NAMED
        if command[0].startswith("(("):
            number_of(command[0], self.state)
            return undecided(line), SkipReason.NAMED
        words = expand(command, self.state)
        if not words:
            return self._assignments_only(assignments, [], mentions), SkipReason.NAMED
        if last and commands.continues_a_call(words):
            self._last = last
            last.stranded.setdefault(line, []).extend(words)
            return undecided(line), None
        if not assignments:
            return self._run(words)
        self.frames += 1
        for assignment in assignments:
            items = self.value_of(assignment)
            self.hide(assignment[1])
            self.assign(assignment[1], items, line)
            self.state.export(assignment[1])
        outcome = self._run(words)
        self.end_frame()
        return outcome

    def _assignments_only(
        self, assignments: list[re.Match[str]], declaration: list[str], mentions: list[int]
    ) -> Status:
        line = self._lines[0]
        for assignment in assignments:
            self.assign(assignment[1], self.value_of(assignment), line)
        if declaration:
            self.declare(declaration[0], declaration[1:], line)
        for assignment in [*assignments, *filter(None, map(ASSIGNMENT.fullmatch, declaration))]:
            if "--onnx" in assignment[4] and not assignment[4].lstrip('"').startswith(("$(", "`")):
                self._assignments.append((assignment[1], mentions))
        # An assignment has the status of the program whose output it takes.
        if not declaration and any(re.search(r"\$\((?!\()|`", assignment[4]) for assignment in assignments):
            return undecided(line)
        return True

    def _run(self, words: list[str], may_be_a_function: bool = True) -> Outcome:
        line = self._lines[0]
        match words:
            case [name, *arguments] if may_be_a_function and name in self.state.functions:
                return self._call_function(self.state.functions[name], arguments), SkipReason.NAMED
            case [name, *_] if is_flag(name):
                return undecided(line), SkipReason.STRANDED
            case ["time" | "command" | "builtin" as name, first, *rest] if first[:1] not in ("-", "{", "!"):
                if name != "time" or not ASSIGNMENT.match(first):
                    return self._run([first, *rest], may_be_a_function=name == "time")
            case ["exec", first, *rest] if not first.startswith("-"):
                self.state.status, reason = self._program([first, *rest])
                self.depart("exit")
                return True, reason
            case ["source" | ".", file]:
                return self._source(file)
            case ["eval", *text] if UNKNOWN not in "".join(text):
                self._follow_text(" ".join(text))
                return self.state.status, SkipReason.NAMED
            case ["trap", handler, *signals] if all(map(self._ends_the_script, signals)):
                self.subshell(partial(self._follow_text, handler), self.under(outside(line, "`trap`")))
                return True, SkipReason.NAMED
            case [name, *_] if name == OUTSIDE_COMMAND:
                self.leave_subset(line, "a command")
                return undecided(line), None
        if not BUILTINS.fullmatch(words[0]):
            return self._program(words)
        status = self.builtin(words, line)
        if words[0] in ("echo", "printf"):
            return status, SkipReason.PRINTED
        if words[0] in ("source", ".", "eval", "trap", "alias", "time", "coproc", "exec") and words[1:]:
            return status, SkipReason.UNREAD_CODE
        return status, SkipReason.NAMED

    def _ends_the_script(self, signal: str) -> bool:
        is_fatal_error = signal == "ERR" and self.state.is_on(EXITS_ON_FAILURE)
        return bool(is_fatal_error or _AFTER_THE_SCRIPT.fullmatch(signal))

    def _source(self, written: str) -> Outcome:
        line, file = self._lines[0], joined(self.state.text("PWD"), written)
        if file.endswith(_ACTIVATES_PYTHON):
            return True, SkipReason.NAMED
        if UNKNOWN in file or not os.path.isfile(file) or _file_name(file) in self._touched:
            self.leave_subset(line, f"`source` of a missing or changed file, {shown(written)}")
            return undecided(line), SkipReason.UNREAD_CODE
        self.reading.included.add(Path(file).resolve())
        mark, outer_source, text = self.mark(), self.state.values.get("BASH_SOURCE", []), read_text(Path(file))
        self.state.set("BASH_SOURCE", [file])
        self.functions_open += 1
        self._follow_text(text)
        self.functions_open -= 1
        self.rejoin("return", mark)
        self.state.set("BASH_SOURCE", outer_source)
        if OTHER_BUILDER.search(text):
            return self.state.status, SkipReason.OTHER_BUILDER
        return self.state.status, SkipReason.NAMED

    def _call_function(self, function: ShellFunction, arguments: list[str]) -> Status:
        lines = self._lines
        if self.functions_open >= DEEPEST:
            self._give_up("functions that call each other too deeply")
            return undecided(lines[0])
        mark, calls, loops = self.mark(), len(self.reading.calls), self.loops
        self.frames, self.functions_open, self.loops = self.frames + 1, self.functions_open + 1, 0
        self.hide("@")
        self.state.set("@", arguments)
        self.follow(function.script, function.body)
        self.rejoin("return", mark)
        self.end_frame()
        self.functions_open, self.loops = self.functions_open - 1, loops
        for call in self.reading.calls[calls:]:
            if call.lines == lines:
                call.called_on = None
            else:
                call.called_on = lines
        return self.state.status

    def _program(self, words: list[str]) -> Outcome:
        """Traces a command that starts a program, and records the call if that program is trtexec."""
        line, variables = self._lines[0], self.state
        place = Call(lines=self._lines, arguments=[], folder=variables.text("PWD"), mounts=dict(variables.mounts))
        launch = commands.unwrapped(words, replace(place, environment=variables.environment(), doubts=variables.doubts))
        words, place = launch.words, launch.place
        if commands.is_trtexec(words):
            self._last = replace(place, arguments=words[1:], stranded={})
            self.reading.calls.append(self._last)
            return True, None
        if (text := commands.text_for_a_shell(words)) is not None:
            inner = new_shell(variables.given, place.folder, place.environment)
            inner.conditions, inner.mounts, inner.used = place.doubts, place.mounts, variables.used
            inner.set("@", words[4:])
            inner.turn(IS_PLAIN_SH, commands.program_name(words[0]) == "sh")
            inner.turn(EXITS_ON_FAILURE, "e" in words[1])
            return self.subshell(partial(self._follow_text, text), inner), SkipReason.NAMED
        self._touched.update(map(_file_name, words[1:]))
        if commands.program_name(words[0]) in _MOVES_FILES:
            variables.moved_files.update(map(_file_name, words[1:]))
        reason = SkipReason.NAMED
        if commands.program_name(words[0]).startswith(UNKNOWN):
            self.leave_subset(line, f"the command {shown(words[0])}")
            reason = SkipReason.UNREAD_CODE
        elif runs_a_build_script(commands.program_name(words[0]), words, place):
            reason = SkipReason.OTHER_SCRIPT
        if LIKE_A_CALL.search(shown(" ".join(words))):
            reason = SkipReason.NO_CALL
        if commands.is_a_step(words):
            return self.step(line), reason
        return undecided(line), reason

    def _give_up(self, construct: str) -> None:
        self.leave_subset(self._lines[0], construct)
        self.reading.explain(self._lines[0], SkipReason.UNREAD_CODE)

    def _follow_text(self, text: str) -> None:
        """Traces commands from a string or a sourced file, and attributes them to the current command's lines."""
        if len(self._texts) >= DEEPEST or text in self._texts:
            self._give_up("code that runs itself, or is nested too deeply")
            return
        self.reading.count_steps(len(text) // 1000)
        script = Script(text)
        self._touched.update(_file_name(word) for word in script.redirected_to)
        self._texts.append(text)
        self.state.status = True
        self.follow(script, script.parse())
        self._texts.pop()
        is_unread = any((script, word) not in self._read for word in script.words if "--onnx" in word.text)
        if is_unread or any(reason.may_hide_a_build for _, reason in script.passed_over):
            self.reading.explain(self._lines[0], SkipReason.NO_CALL)


def _file_name(word: str) -> str:
    return os.path.basename(word.strip("'\""))

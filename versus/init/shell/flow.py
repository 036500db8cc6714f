"""Traces the control flow of a shell script: its `&&` and `||` lists, pipelines, branches and loops."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial

from tree_sitter import Node

from versus.init.reading import UNKNOWN, Doubt, Reading, outside, undecided, unknown
from versus.init.shell.branching import Branching, opposite
from versus.init.shell.conditions import negated
from versus.init.shell.expansion import expand, expand_pattern, expand_whole, number_of
from versus.init.shell.syntax import Script, ShellWord
from versus.init.shell.variables import ShellFunction, ShellVariables, Status

EXITS_ON_FAILURE = "(errexit)"
_COUNTED = re.compile(r"\(\((\w+)=([^;]+);\$?\1<(=?)([^;]+);(?:\1\+\+|\+\+\1|\1\+=([1-9][0-9]{0,9}))\)\)")
_ARGUMENTS = re.compile(r"\$\{?[1-9#@*]|\bgetopts\b")
Ways = tuple[list[ShellVariables], list[ShellVariables]]
"""The shell's possible states after a command: those in which it succeeded, and those in which it failed."""


class Flow(Branching, ABC):
    """The part of the shell reader that traces control flow. A subclass traces the single commands."""

    def __init__(self, reading: Reading, variables: ShellVariables) -> None:
        super().__init__(reading, variables)
        self.loops = 0
        """The number of loops that `break` can leave."""
        self._tests = 0
        """The number of open conditions, inside which a failure does not end a script that has `set -e`."""
        self._subshells = 0
        self._steps: list[Doubt] = []
        """The undecided status of the latest command that is assumed to succeed, such as `mkdir`."""

    @abstractmethod
    def command(self, script: Script, words: list[ShellWord]) -> Status:
        """Traces one simple command, and returns whether it succeeds."""

    @abstractmethod
    def take_words(self, script: Script, words: list[ShellWord]) -> None:
        """Marks words as read, such as those in a loop's head, and traces the command substitutions in them."""

    @abstractmethod
    def line_of(self, script: Script, node: Node) -> int:
        """Returns the line number to report for a syntax node, which may be inside a string or a sourced file."""

    def leave_subset(self, line: int, construct: str) -> None:
        """Records an unsupported construct, which marks every later trtexec call of this shell as not understood."""
        if not self.state.outside:
            self.state.outside = outside(line, construct)

    def step(self, line: int) -> Doubt:
        """Returns the undecided status of a command such as `mkdir`, which a later `&&` may assume to be success."""
        self._steps[:] = [undecided(line)]
        return self._steps[0]

    def subshell(self, follow: Callable[[], object], variables: ShellVariables | None = None) -> Status:
        """Traces code in a copy of this shell, or in a new shell with the given variables. Returns its status."""
        loops, tests = self.loops, self._tests
        self.loops = 0
        if variables:
            self._tests = 0
        self._subshells += 1
        end = self.aside(follow, variables or self.state.copy())
        self._subshells -= 1
        self.loops, self._tests = loops, tests
        return end.status

    def exit(self, has_failed: bool) -> None:
        if self._subshells:
            # The script goes on after it.
            self.depart("failure" if has_failed else "exit")
        else:
            super().exit(has_failed)

    def follow(self, script: Script, node: Node) -> None:
        """Traces one node of the script's syntax tree. A kind of node that is not listed here is unsupported."""
        words = script.words_of(node)
        if self.state.has_left or not (words or node.is_error):
            return
        line = self.line_of(script, node)
        match node.type:
            case "program" | "compound_statement" | "do_group":
                self._sequence(script, node.children)
            case _ if node.has_error:
                self.leave_subset(line, "syntax")
            case "command":
                self._finish(self.command(script, words))
            case "function_definition" if body := node.child_by_field_name("body"):
                name = words[0]
                if name.text == "function" and len(words) > 1:
                    name = words[1]
                self.state.functions = {**self.state.functions, name.text: ShellFunction(script, body)}
                self.take_words(script, [name])
                self.state.status = True
            case "subshell":
                self._finish(self.subshell(partial(self._sequence, script, node.children)))
            case "pipeline":
                self._pipeline(script, node)
            case "negated_command":
                with self._testing():
                    self._sequence(script, node.children)
                self.state.status = negated(self.state.status)
            case "list":
                mark = self.mark()
                succeeded, failed = self._list(script, node, is_a_condition=False)
                self.join(succeeded + failed, mark)
            case "if_statement":
                self._if(script, node)
            case "case_statement":
                self._case(script, node)
            case "for_statement" if words[0].text == "for":
                self._for(script, node)
            case "while_statement":
                self._while(script, node)
            case _:
                self.leave_subset(line, f"`{words[0].text}`")

    def _finish(self, status: Status) -> None:
        """Records a command's exit status. Under `set -e`, a certain failure ends the script."""
        if self.state.has_left:
            return
        self.state.status = status
        if status is False and not self._tests and self.state.is_on(EXITS_ON_FAILURE) is not False:
            self.exit(has_failed=True)

    @contextmanager
    def _testing(self, is_a_test: bool = True) -> Iterator[None]:
        """Marks the block as a condition, in which a failing command does not trigger `set -e`."""
        tests_outside = self._tests
        if is_a_test:
            self._tests += 1
        yield
        self._tests = tests_outside

    def _sequence(self, script: Script, nodes: list[Node]) -> None:
        for node, following in zip(nodes, [*nodes[1:], None], strict=False):
            if node.is_named and following and following.type == "&" and not self.state.has_left:
                self.subshell(partial(self.follow, script, node))
                self.state.status = True
            elif node.is_named:
                self.follow(script, node)

    def _pipeline(self, script: Script, node: Node) -> None:
        parts = [child for child in node.children if child.is_named]
        statuses = [self.subshell(partial(self.follow, script, part)) for part in parts]
        # With `pipefail` any part decides the status, and `!` before the first part applies to all.
        if parts[0].type != "negated_command" and all(status is True for status in statuses[:-1]):
            self._finish(statuses[-1])
        else:
            self._finish(undecided(self.line_of(script, node)))

    def _ways(self, script: Script, node: Node) -> Ways:
        """Splits the current state in two: one in which the command just traced succeeded, and one where it failed."""
        status = self.state.status
        if self.state.has_left or status is True:
            return [self.state], []
        if status is False:
            return [], [self.state]
        if status not in self._steps:
            status = replace(status, is_lifted=False)
        status.is_about_arguments = any(_ARGUMENTS.search(word.text) for word in script.words_of(node))
        succeeded, failed = self.under(status), self.under(opposite(status))
        succeeded.status, failed.status = True, False
        return [succeeded], [failed]

    def _list(self, script: Script, node: Node, is_a_condition: bool) -> Ways:
        """Traces commands that are joined by `&&` and `||`. Returns the states in which they succeed and fail."""
        links: list[tuple[str, Node]] = []
        while node.type == "list":
            operands = [child for child in node.children if child.is_named]
            links.append((node.children[1].type, operands[-1]))
            node = operands[0]
        links.append(("&&", node))
        mark, steps, has_a_fallback = self.mark(), [], False
        succeeded, failed = [self.state], list[ShellVariables]()
        while links:
            joint, node = links.pop()
            waiting = succeeded if joint == "&&" else failed
            if not waiting:
                continue
            self.state, calls = self.merged(waiting, mark), len(self.reading.calls)
            waiting.clear()
            with self._testing(is_a_condition or bool(links)):
                self.follow(script, node)
            has_a_fallback |= joint == "||" and len(self.reading.calls) > calls
            steps += [step for step in self._steps if step is self.state.status]
            more_succeeded, more_failed = self._ways(script, node)
            succeeded += more_succeeded
            failed += more_failed
            self._steps.clear()
        has_a_fallback |= any(departure.goal != "failure" for departure in self._departures[mark.departures :])
        for step in steps:
            step.is_lifted = not (is_a_condition or has_a_fallback or self._tests)
        return succeeded, failed

    def _if(self, script: Script, node: Node) -> None:
        later = [child for child in node.children if child.type in ("elif_clause", "else_clause")]
        clauses = [[child for child in node.children if child not in later], *(child.children for child in later)]
        mark, ends = self.mark(), []
        for clause in clauses:
            then = next((position for position, child in enumerate(clause) if child.type == "then"), 0)
            tests = [child for child in clause[:then] if child.is_named]
            with self._testing():
                self._sequence(script, tests[:-1])
            if tests:
                succeeded, failed = self._list(script, tests[-1], is_a_condition=True)
            else:
                # An `else` has no test.
                succeeded, failed = [self.state], []
            if succeeded:
                self.state = self.merged(succeeded, mark)
                self._sequence(script, clause[then:])
                ends.append(self.state)
            if not failed:
                break
            self.state = self.merged(failed, mark)
        else:
            self.state.status = True
            ends.append(self.state)
        self.join(ends, mark)

    def _case(self, script: Script, node: Node) -> None:
        head, line = script.words_of(node)[1:2], self.line_of(script, node)
        self.take_words(script, head)
        subject = expand_whole(head[0].text, self.state)
        items = [child for child in node.children if child.type == "case_item"]
        if any(_falls_through(item) for item in items):
            self.leave_subset(line, "a `case` that falls through")
            subject = UNKNOWN
        mark, ends = self.mark(), []
        self.state.status = True
        for item in items:
            written = item.children_by_field_name("value")
            is_taken = _matches(subject, [expand_pattern(word, self.state) for word in _words_in(script, written)])
            if is_taken is False:
                continue
            before = self.state
            if is_taken is None:
                doubt = replace(undecided(line), is_about_arguments=bool(_ARGUMENTS.search(head[0].text)))
                before, self.state = self.under(opposite(doubt)), self.under(doubt)
            self._sequence(script, [child for child in item.children if child not in written])
            ends.append(self.state)
            if is_taken:
                break
            self.state = before
        else:
            ends.append(self.state)
        self.join(ends, mark)

    def _for(self, script: Script, node: Node) -> None:
        body, line = [child for child in node.children if child.type == "do_group"], self.line_of(script, node)
        head = [word for word in script.words_of(node) if word.start < body[0].start_byte]
        self.take_words(script, head)
        name, *rest = [word.text for word in head[1:]]

        def follow_round(item: str) -> None:
            self.state.set(name, [item])
            self._round(script, body)

        self.state.status = True
        with self._loop():
            if name.startswith("(("):
                self._count(script, name, body, line)
                return
            # A loop with no `in` goes over the script's arguments.
            item_words = rest[1:] if rest else ['"$@"']
            for item in expand(item_words, self.state):
                self.reading.count_steps()
                if self.state.has_left:
                    break
                if UNKNOWN in item:
                    doubt = replace(undecided(line), is_about_arguments=item == unknown("$@"))
                    self.repeat(partial(follow_round, item), doubt)
                else:
                    follow_round(item)

    def _count(self, script: Script, head: str, body: list[Node], line: int) -> None:
        """Traces a loop such as `((i=0; i<4; i++))`, for as long as its counter and its limit are known."""
        if match := _COUNTED.fullmatch("".join(head.split())):
            name, first, is_inclusive, last, increment = match.groups()
            counter = number_of(first, self.state)
            while counter is not None and (limit := number_of(last, self.state)) is not None:
                self.reading.count_steps()
                self.state.set(name, [str(counter)])
                if counter >= limit + bool(is_inclusive):
                    return
                self._round(script, body)
                if self.state.has_left:
                    return
                counter = number_of(f"{name} + {increment or 1}", self.state)
        number_of(head, self.state)
        self.repeat(partial(self._round, script, body), undecided(line))

    def _while(self, script: Script, node: Node) -> None:
        doubt = undecided(self.line_of(script, node))
        tests = [child for child in node.children if child.type != "do_group"]
        doubt.is_about_arguments = any(_ARGUMENTS.search(word) for word in _words_in(script, tests))

        def follow_round() -> None:
            with self._testing():
                self._sequence(script, tests)
            # The loop may end after its test.
            self.depart(f"break {self.loops}")
            self.state.has_left = False
            self._round(script, [child for child in node.children if child.type == "do_group"])

        with self._loop():
            self.repeat(follow_round, doubt)

    @contextmanager
    def _loop(self) -> Iterator[None]:
        mark = self.mark()
        self.loops += 1
        yield
        self.rejoin(f"break {self.loops}", mark)
        self.loops -= 1

    def _round(self, script: Script, body: list[Node]) -> None:
        mark = self.mark()
        self._sequence(script, body)
        self.rejoin(f"continue {self.loops}", mark)


def _words_in(script: Script, nodes: list[Node]) -> list[str]:
    words = []
    for node in nodes:
        words += [word.text for word in script.words_of(node)]
    return words


def _falls_through(case_item: Node) -> bool:
    return any(child.type in (";&", ";;&") for child in case_item.children)


def _matches(subject: str, patterns: list[str | None]) -> bool | None:
    """Returns whether a value matches one of the patterns of a `case` branch, or None if that is unknown."""
    if "*" in patterns:
        return True
    if UNKNOWN in subject or None in patterns:
        return None
    return any(fnmatchcase(subject, pattern) for pattern in patterns if pattern is not None)

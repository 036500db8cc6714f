"""Traces every path through a shell script without running it.

Where a condition cannot be evaluated, both paths are traced, each marked with a `Doubt` that says it may not be taken.
Where the paths meet again those doubts end, and any variable on which they disagree becomes unknown.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from versus.init.reading import Doubt, Reading, undecided
from versus.init.shell.variables import ShellVariables

_MOST_ROUNDS = 8


@dataclass(frozen=True)
class Departure:
    """A break, continue, return or exit whose destination the reader has not reached yet, with the state at it."""

    goal: str
    state: ShellVariables


@dataclass(frozen=True)
class Mark:
    """A bookmark at the start of an `if`, a loop or a function, at whose end several paths may meet again."""

    conditions: tuple[Doubt, ...]
    departures: int
    """The number of jumps that were already pending when the construct began."""


def opposite(doubt: Doubt) -> Doubt:
    """Given the doubt for the true branch of an undecided condition, returns the doubt for its false branch."""
    return replace(doubt, present_file=doubt.absent_file, absent_file=doubt.present_file)


class Branching:
    """The part of the shell reader that holds its state, and splits and merges it at branches, loops and jumps."""

    def __init__(self, reading: Reading, state: ShellVariables) -> None:
        self.reading, self.state = reading, state
        self._departures: list[Departure] = []

    def mark(self) -> Mark:
        return Mark(self.state.conditions, len(self._departures))

    def under(self, doubt: Doubt) -> ShellVariables:
        """Returns a copy of the current state for a branch that may not be taken, with `doubt` added to it."""
        state = self.state.copy()
        state.conditions += (doubt,)
        return state

    def depart(self, goal: str) -> None:
        """Records a jump to the end of a loop, of a function or of the script, and ends the current path."""
        self._departures.append(Departure(goal, self.state.copy()))
        self.state.has_left = True

    def exit(self, has_failed: bool) -> None:
        """Ends the current path at an exit. A path that fails, or only answers an argument like --help, is dropped."""
        conditions = self.state.conditions
        if any(doubt.is_about_arguments for doubt in conditions):
            calls = self.reading.calls
            has_built_on_this_path = calls and set(calls[-1].doubts) & set(conditions)
            if not has_built_on_this_path:
                has_failed = True
        if has_failed:
            self.state.has_left = True
        else:
            self.depart("exit")

    def merged(self, ways: list[ShellVariables], mark: Mark) -> ShellVariables:
        """Merges the states of some of the paths that split after `mark`. Paths that have jumped away are ignored."""
        live = [way for way in ways if not way.has_left]
        if not live:
            return ways[0]
        result = live[0]
        if len(live) == 1:
            return result
        new_doubts: list[Doubt] = []
        for way in live:
            new_doubts += way.conditions[len(mark.conditions) :]
        for way in live[1:]:
            result.absorb(way)
            if not result.outside:
                result.outside = way.outside
        # One doubt stands for the conditions of all the merged paths.
        result.conditions = mark.conditions
        if new_doubts:
            result.conditions += (undecided(new_doubts[0].line),)
        return result

    def join(self, ways: list[ShellVariables], mark: Mark) -> None:
        """Merges all the paths that split after `mark`, and makes the result the current state."""
        self.state = self.merged(ways, mark)
        if self.state.has_left or len(self._departures) > mark.departures:
            return
        # No way jumped past this point. So if only one is left, the others failed, and its conditions hold.
        for doubt in self.state.conditions[len(mark.conditions) :]:
            doubt.is_lifted = True
        self.state.conditions = mark.conditions

    def arrivals(self, goal: str, mark: Mark) -> list[ShellVariables]:
        """Removes the pending jumps to `goal` that were made since `mark`, and returns their states."""
        recent = self._departures[mark.departures :]
        self._departures[mark.departures :] = [departure for departure in recent if departure.goal != goal]
        return [departure.state for departure in recent if departure.goal == goal]

    def rejoin(self, goal: str, mark: Mark) -> None:
        """Merges the current path with the paths that jumped to `goal`, such as a loop's breaks at the loop's end."""
        self.join([self.state, *self.arrivals(goal, mark)], mark)

    def aside(self, follow: Callable[[], object], state: ShellVariables) -> ShellVariables:
        """Traces code that cannot change the current state, such as a subshell, and returns that code's final state."""
        before, departures = self.state, len(self._departures)
        self.state = state
        follow()
        ends = [self.state, *(departure.state for departure in self._departures[departures:])]
        del self._departures[departures:]
        self.state = before
        return self.merged(ends, self.mark())

    def repeat(self, follow_round: Callable[[], object], doubt: Doubt) -> None:
        """Traces a loop of unknown length, until a pass makes no more values unknown. Its trtexec calls get `doubt`."""
        calls = len(self.reading.calls)
        for _ in range(_MOST_ROUNDS):
            del self.reading.calls[calls:]
            mark, before, skipped = self.mark(), self.state, self.under(opposite(doubt))
            self.state = self.under(replace(doubt))
            follow_round()
            self.join([skipped, self.state], mark)
            if self.state.has_the_values_of(before):
                return
        self.state.outside = self.state.outside or doubt

"""Reads a worker's output as it comes: keeps a capped copy, the errors and warnings, and the tactics tried."""

import collections
import re
import time
from typing import Deque, Dict, List

from .journal import Json

_SEVERITY = re.compile(r"\[(F|E|W)\] (?:\[TRT\] )?(.*)|\[TensorRT\] (INTERNAL ERROR|ERROR|WARNING): (.*)")
_RUNNER = re.compile(r"Timing Runner: (.*?) ?\((\w+)(?:\[0x\w+\])?\)\s*$")
_TACTIC = re.compile(r"(?<!Fastest )Tactic: \S+ (?:A valid tactic|[Tt]ime)")
_RUNNER_END = ("Fastest Tactic", "has no valid tactics", "Chose Runner Type")
_MOST_MESSAGES, _MOST_SURVIVED, _LONGEST_LINE = 20, 5, 2000
SURVIVED = re.compile(r"Skipping tactic|Could not register plugin creator")
"""Matches the errors after which TensorRT goes on. A build that succeeds may log hundreds of them."""


class Log:
    """A worker's log, parsed as it arrives. Of its text, only the first and the last `cap` / 2 characters are kept."""

    def __init__(self, cap: int) -> None:
        self._half = cap // 2
        self._head: List[str] = []
        self._tail: Deque[str] = collections.deque()
        self._head_size = self._tail_size = self._dropped = 0
        self._partial = b""
        self._messages: Dict[str, List[str]] = {"errors": [], "warnings": []}
        self._survived: Deque[str] = collections.deque(maxlen=_MOST_SURVIVED)
        """The last errors after which TensorRT went on, the latest first."""
        self._backends: Dict[str, Dict[str, float]] = {}
        self._layers: Dict[str, Dict[str, float]] = {}
        self._current_costs: List[Dict[str, float]] = []
        """The running totals of the backend and of the layer whose tactics the builder is timing now."""
        self._since = 0.0

    def feed(self, data: bytes) -> None:
        """Takes the next chunk of the worker's output, which may end in the middle of a line."""
        *lines, self._partial = (self._partial + data).split(b"\n")
        self._partial = self._partial[: 4 * _LONGEST_LINE]
        for line in lines:
            text = line.decode("utf-8", "replace").rstrip()
            self._keep(text[:_LONGEST_LINE] + "\n")
            self._note_message(text[:_LONGEST_LINE])
            self._note_tactic(text)

    def _keep(self, line: str) -> None:
        """Adds a line to the start of the log or, once that is full, to its end, dropping the oldest lines there."""
        if self._head_size < self._half:
            self._head.append(line)
            self._head_size += len(line)
            return
        self._tail.append(line)
        self._tail_size += len(line)
        while self._tail_size > self._half:
            self._tail_size -= len(self._tail.popleft())
            self._dropped += 1

    def _note_message(self, line: str) -> None:
        """Keeps the line's message if it is an error or a warning that was not seen before, up to a limit."""
        match = _SEVERITY.search(line)
        if not match:
            return
        # The pattern has two groups for each of TensorRT's two styles of log line.
        if match[1]:
            severity, text = match[1], match[2]
        else:
            severity, text = match[3], match[4]
        messages = self._messages["errors"]
        if severity.startswith("W"):
            messages = self._messages["warnings"]
        elif SURVIVED.search(text):
            if text not in self._survived:
                self._survived.appendleft(text)
            return
        if text and text not in messages and len(messages) < _MOST_MESSAGES:
            messages.append(text)

    def _note_tactic(self, line: str) -> None:
        """Adds the time since the last line, and any tactic on this one, to the current backend and layer."""
        now = time.monotonic()
        for cost in self._current_costs:
            cost["seconds"] += now - self._since
            if _TACTIC.search(line):
                cost["tactics"] += 1
        if self._current_costs and any(end in line for end in _RUNNER_END):
            self._current_costs = []
        if "Timing Runner" in line:
            runner = _RUNNER.search(line)
            if runner:
                layer, backend = runner[1][:_LONGEST_LINE], runner[2]
                self._current_costs = [
                    self._backends.setdefault(backend, {"seconds": 0.0, "tactics": 0}),
                    self._layers.setdefault(layer, {"seconds": 0.0, "tactics": 0}),
                ]
        self._since = now

    def result(self) -> Json:
        """The capped log, its errors and warnings, and the cost of timing tactics by backend and by layer.

        The errors that TensorRT survived come after the others, so that the first error is the likeliest cause.
        """
        if self._partial:
            self.feed(b"\n")
        text = "".join(self._head)
        if self._dropped:
            text += f"[... {self._dropped} lines left out ...]\n"
        text += "".join(self._tail)
        return {
            "log": text,
            "backends": self._backends,
            "timed_layers": self._layers,
            "errors": [*self._messages["errors"], *self._survived],
            "warnings": self._messages["warnings"],
        }

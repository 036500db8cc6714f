"""The result of reading a script or a log: its trtexec calls, and a reason for each other line that names trtexec."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from versus.base.errors import InputError
from versus.base.limits import MOST_SCRIPT_COMMANDS

UNKNOWN = "\0"
"""The marker that is put before any part of a text whose value is unknown. The part is kept as it was written."""
_SYNTAX = " '\"`\\()<>;&|$/:,"
_STAND_INS = "".join(chr(0xFDD0 + position) for position in range(len(_SYNTAX)))
"""Unicode noncharacters that replace shell syntax inside an unknown part, so that the part is never split."""
MENTION = re.compile(r"trt_?exec|tensorrt_rtx|--onnx(?![\w-])", re.IGNORECASE)
LIKE_A_CALL = re.compile(r"--onnx(?![\w-])|trt_?exec\S*\s+--", re.IGNORECASE)
OTHER_BUILDER = re.compile(
    r"polygraphy\W+(run|convert)\b|\b(trt|tensorrt\w*)\.Builder\b|createInferBuilder|build_?serialized_?network"
    r"|\.build_(cuda_)?engine\(|engine_?(bytes_?)?from_?network\b|(torch_tensorrt|torch_trt|torchtrt|trtorch)\.\w"
    r"|torch2trt\w*\(|\b(trtllm-build|onnx2trt|torchtrtc|tao-converter|gen_trt_engine)\b|Tensorrt\w*ExecutionProvider"
    r"|TrtGraphConverter\w*\(|(format|backend|include)\W{1,4}(engine|(torch_)?tensorrt)\b|^\s*onnx-file\s*[=:]"
    r"|^\s*from (tensorrt\w*|torch_tensorrt|torch2trt) import|^\s*import (torch_tensorrt|onnx_tensorrt)"
    r"|\.create_builder_config\(",
    re.IGNORECASE | re.MULTILINE,
)
"""Matches the signs of an engine build that does not use trtexec, such as TensorRT's Python API or Polygraphy."""
CANNOT_BE_RECORDED = re.compile(
    r"createInferBuilder|buildSerializedNetwork|onnx2trt|tao-converter"
    r"|TrtGraphConverter|torch_?tensorrt|torch_?trt|trtorch|torch2trt|trtllm-build"
)
"""Matches those of the other builders that work in C++ or with no ONNX file, where --record sees nothing."""
OUTSIDE_COMMAND = f"{UNKNOWN}outside"
"""The made-up shell command that replaces an unsupported line when another language is translated to shell."""
RECORD_IT = "record its build with `versus init --record -- YOUR_COMMAND`, or give init a log of it"
LONGEST_VALUE = 1 << 16
"""A variable with a longer value is unknown, so that one which doubles in a loop cannot fill the memory."""
DEEPEST = 10
"""The greatest depth to which nested functions, included files and inner shells are traced."""


def unknown(written: str) -> str:
    """Makes the placeholder for an expression of unknown value. It has no character that ends a word, path or item."""
    plain = re.sub(r"\s+", " ", written.replace(UNKNOWN, ""))
    return UNKNOWN + plain.translate(str.maketrans(_SYNTAX, _STAND_INS))


def shown(text: str) -> str:
    """Returns a text for display, with each unknown part restored to the way the script wrote it."""
    if UNKNOWN not in text:
        return text
    return text.translate(str.maketrans(_STAND_INS, _SYNTAX, UNKNOWN))


def is_flag(word: str) -> bool:
    return bool(re.match(r"--[A-Za-z]", word))


def joined(folder: str, path: str) -> str:
    """Joins a path to a folder. A path that starts with an unknown part may be absolute, so it stays as it is."""
    if path.startswith(UNKNOWN):
        return path
    whole = os.path.join(folder, path)
    if UNKNOWN in whole:
        return whole
    return os.path.normpath(whole)


def may_build(text: str) -> bool:
    """Whether a file's text mentions trtexec or another way to build an engine."""
    return bool(MENTION.search(text) or OTHER_BUILDER.search(text))


def on_host(path: str, mounts: Mapping[str, str]) -> str:
    """Translates a path inside a container to the host's path. A path that is in no mounted folder is unchanged."""
    for inside in sorted(mounts, key=len, reverse=True):
        if f"{path}/".startswith(inside.rstrip("/") + "/"):
            return os.path.join(mounts[inside], path[len(inside) :].lstrip("/"))
    return path


class SkipReason(Enum):
    """The reason why a line that mentions trtexec, or another builder, gives no model for the review file."""

    COMMENT = "a comment"
    PRINTED = "it is only printed"
    VARIABLE = "it sets a variable, which is followed where it is used"
    NAMED = "trtexec is only named"
    UNUSED = "it sets a variable that no call uses"
    NEVER_CALLED = "it is in a function that is never called"
    NOT_REACHED = "it is not reached, with the values that the variables have; --set gives others"
    HERE_DOCUMENT = "it is in a here-document"
    PROSE = "it is outside the blocks of code"
    SYNTAX = "the syntax around it cannot be read"
    NOT_READ = "it is not read"
    NO_CALL = "it is not a plain call of trtexec"
    OTHER_BUILDER = "it builds without trtexec"
    CANNOT_BE_RECORDED = "it builds in C++ or with no ONNX file; write an ONNX model and its settings into a table"
    OTHER_LANGUAGE = "it is in a kind of file that init does not read"
    OTHER_SCRIPT = "it runs another script that may build"
    UNREAD_CODE = "it runs code that cannot be read, and that may build"
    STRANDED = "its flags stand on a line of their own, which is part of no call"
    WRAPPED = "its command is wrapped or cut off; join it into one line, or give the log as trtexec wrote it"

    @property
    def may_hide_a_build(self) -> bool:
        return self not in (SkipReason.COMMENT, SkipReason.PRINTED, SkipReason.VARIABLE, SkipReason.NAMED)


@dataclass(eq=False)
class Doubt:
    """A reason why later trtexec calls in a script may not happen, or may have other arguments than were read."""

    line: int
    cause: str
    """The reason, worded to follow "line N" in a message, such as "has a condition that cannot be worked out"."""
    present_file: str | None = None
    """The file that must exist for this branch to be taken, if the condition only tests for a file."""
    absent_file: str | None = None
    """The file that must be absent for this branch to be taken, if the condition only tests for a file."""
    is_about_arguments: bool = False
    """Whether the condition tests the script's own command-line arguments."""
    is_lifted: bool = False
    """Whether the condition turned out to hold in every successful run of the script, so that it can be ignored."""


class NotFollowed(Exception):
    """Raised by the readers of Python and make at the first line that they do not support, where they stop."""

    def __init__(self, line: int, written: str, mistake: str | None = None) -> None:
        """`mistake` says what is wrong with a line that its own program would not take either."""
        first_line = shown(written).strip().partition("\n")[0]
        self.doubt = outside(line, f"`{first_line[:60]}`")
        if mistake:
            self.doubt.cause = mistake
        elif first_line.startswith("if"):
            self.doubt.cause = f"has `{first_line[:60]}`, which cannot be worked out; --set may give its variables"


def outside(line: int, construct: str) -> Doubt:
    """Makes the doubt that follows from a construct which the reader does not support."""
    return Doubt(line, f"has {construct}, which init does not follow")


def undecided(line: int) -> Doubt:
    """Makes the doubt that follows from a condition or a loop which cannot be evaluated."""
    return Doubt(line, "has a condition or a loop that cannot be worked out")


@dataclass(kw_only=True)
class Call:
    """One call of trtexec that was found in a script or a log."""

    lines: range
    arguments: list[str]
    folder: str
    """The working folder of the call. It may have unknown parts."""
    environment: dict[str, str] = field(default_factory=dict)
    """The environment variables that the script exports to trtexec. A value may be unknown."""
    doubts: tuple[Doubt, ...] = ()
    mounts: dict[str, str] = field(default_factory=dict)
    """If the call runs in a container, the host's folder for each folder that is mounted in the container."""
    stranded: dict[int, list[str]] = field(default_factory=dict)
    """The flags on later lines that a missing backslash has cut off from the call, keyed by line number."""
    called_on: range | None = None
    """If the call is inside a function, the lines on which that function is called."""
    make_target: str | None = None
    """If the call is in a Makefile's recipe, the target that the recipe makes."""
    version: str | None = None
    """The TensorRT version as a log's banner gives it, such as "v8601". A call in a script has none."""
    ended_on: int | None = None
    """In a log, the line number of the PASSED or FAILED banner that ends the call."""
    has_failed: bool = False

    def doubt(self) -> Doubt | None:
        """Returns the first reason why the call is not understood, or None if it is understood.

        A call that is made only if its own model exists, or only if its own engine does not, is understood.
        """
        models, engines = self._files_of("--onnx="), self._files_of("--saveEngine=")
        for doubt in self.doubts:
            needs_its_model = doubt.present_file in models and os.path.exists(doubt.present_file or "")
            if not (doubt.is_lifted or needs_its_model or doubt.absent_file in engines):
                return doubt
        return None

    def values_of(self, flag: str) -> list[str]:
        """Returns the text after each use of a flag, which is given with its equals sign, as in `--onnx=`."""
        return [argument.removeprefix(flag) for argument in self.arguments if argument.startswith(flag)]

    def _files_of(self, flag: str) -> list[str]:
        return [joined(self.folder, path) for path in self.values_of(flag)]

    def all_lines(self) -> set[int]:
        return {*self.lines, *self.stranded, *(self.called_on or ()), self.ended_on or self.lines[0]}


@dataclass(kw_only=True)
class Reading:
    """One script or log that is being read, with the trtexec calls that have been found in it so far."""

    path: Path
    start: Path
    """The working folder in which the script is assumed to start."""
    given: Mapping[str, str] = field(default_factory=dict)
    """The values that the user gave to the script's variables with --set."""
    calls: list[Call] = field(default_factory=list)
    reasons: dict[int, SkipReason] = field(default_factory=dict)
    """The reason why each line that mentions a builder gave no model, keyed by line number."""
    included: set[Path] = field(default_factory=set)
    """The files that were read as a part of this one, with links resolved."""
    stops: list[Doubt] = field(default_factory=list)
    """The lines at which reading stopped. A README may have one for each block of code."""
    steps: int = 0

    def explain(self, line: int, reason: SkipReason) -> None:
        """Records why a line gives no model. Of two reasons, one that may hide a build is kept."""
        if line not in self.reasons or not self.reasons[line].may_hide_a_build:
            self.reasons[line] = reason

    def count_steps(self, steps: int = 1) -> None:
        """Counts the work of tracing the script, and raises past a limit, so that an endless loop is refused."""
        self.steps += steps
        if self.steps > MOST_SCRIPT_COMMANDS:
            raise InputError(f"{self.path} runs over {MOST_SCRIPT_COMMANDS:,} commands\n  {RECORD_IT}")

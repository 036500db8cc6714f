"""Reads the banners that trtexec prints at its start and its end, each of which repeats its command line."""

import re
from dataclasses import dataclass
from itertools import pairwise

from versus.init.reading import Call, Reading, SkipReason

_BANNER = re.compile(
    r"&&&& (RUNNING|PASSED|FAILED) TensorRT[\w.-]*(?: \[TensorRT\S* (v\d+)\])?[^#\n]{0,40}# (.*?)(?:\s+(-.*))?$",
    re.MULTILINE,
)
_TERMINAL_CODE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])")
"""Matches a terminal's escape sequence, such as one for a colour or for the window's title."""
_NEXT_ENTRY = re.compile(r"\[\d\d/\d\d/\d{4}-\d\d:.*")
"""Matches an entry of trtexec's log, which may follow a banner on the same line where two streams were mixed."""
_ONLY_FLAGS = re.compile(r"(?=(.*\s)?--[A-Za-z])\S+(\s+-\S*)*")
"""Matches what a wrapped command has on its next line: flags, perhaps after the end of a word."""


@dataclass(kw_only=True)
class _Run:
    """One run of trtexec, as far as its banners have been read."""

    line: int
    version: str
    command: str
    """The arguments, as the first of its banners has them."""
    is_cut: bool
    ended_on: int | None = None
    has_failed: bool = False


def is_a_log(text: str) -> bool:
    return bool(_BANNER.search(_TERMINAL_CODE.sub("", text)))


def _is_wrapped(before_banner: str, command: str, next_line: str) -> bool:
    """Whether a banner's command goes on in the next line, which may start with a time or a name as every line does."""
    if "--onnx=" in command and "--onnx=" in next_line:
        return False
    without_prefix = " ".join(next_line.split()[len(before_banner.split()) :])
    return any(_ONLY_FLAGS.fullmatch(text) for text in (next_line.strip(), without_prefix))


def _run_that_ends(running: list[_Run], version: str, command: str) -> _Run | None:
    """Finds the run that a closing banner belongs to, even if either of its banners has lost its end."""
    same_release = [run for run in reversed(running) if run.version == version]
    for run in same_release:
        if run.command == command:
            return run
    for run in same_release:
        if run.command.startswith(command) or command.startswith(run.command):
            return run
    return None


def _runs_in(lines: list[str], first_line: int) -> list[_Run]:
    runs: list[_Run] = []
    running: list[_Run] = []
    for number, (line, next_line) in enumerate(pairwise([*lines, ""]), first_line):
        match = _BANNER.search(line)
        if not match:
            continue
        event, version, program, command = match.groups(default="")
        command = _NEXT_ENTRY.sub("", command).strip()
        if program.lower().endswith(".exe") or re.search(r"--onnx=[^\s/]*\\", command):
            command = command.replace("\\", "/")
        if event != "RUNNING" and (run := _run_that_ends(running, version, command)):
            running.remove(run)
            run.ended_on = number
            run.is_cut |= len(command) > len(run.command)
        else:
            is_cut = _is_wrapped(line[: match.start()], command, next_line)
            run = _Run(line=number, version=version, command=command, is_cut=is_cut)
            runs.append(run)
            if event == "RUNNING":
                running.append(run)
        run.has_failed = event == "FAILED"
    return runs


def read_log(text: str, first_line: int, reading: Reading) -> None:
    """Adds a call to `reading` for each run of trtexec in a log. The closing banner is enough if the start is lost."""
    lines = _TERMINAL_CODE.sub("", text).split("\n")
    for run in _runs_in(lines, first_line):
        if run.is_cut:
            for number in (run.line, run.ended_on or run.line):
                reading.explain(number, SkipReason.WRAPPED)
            continue
        # The banner has lost the quotes, so only the next flag ends a value.
        arguments = []
        if run.command:
            arguments = re.split(r"\s+(?=--?[A-Za-z])", run.command)
        call = Call(
            lines=range(run.line, run.line + 1),
            arguments=arguments,
            folder=str(reading.start),
            version=run.version or None,
            ended_on=run.ended_on,
            has_failed=run.has_failed,
        )
        reading.calls.append(call)
    models: set[str] = set()
    for call in reading.calls:
        models.update(argument for argument in call.arguments if argument.startswith("--onnx="))
    for number, line in enumerate(lines, first_line):
        # The command as it was typed, which the banner then repeats.
        if "--onnx=" in line and "&&&&" not in line and models & set(line.replace("\\", "/").split()):
            reading.explain(number, SkipReason.PRINTED)

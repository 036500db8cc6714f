"""Finds the builds among the programs that a command ran: calls of trtexec, and those that cannot be recorded."""

import os
import re
import shlex
from collections.abc import Collection, Sequence

from versus.init.calls import add_call
from versus.init.draft import Findings
from versus.init.reading import Call
from versus.record.processes import Program

_TRTEXEC = re.compile(r"(trtexec|tensorrt_rtx)([-_.]?[0-9][\w.]*|\.real|\.bin)?")
_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[0-9.]*")
_CONTAINER_TOOLS = ("docker", "podman", "nerdctl", "docker-compose", "apptainer", "singularity", "enroot", "kubectl")
_STARTS_A_CONTAINER = {"run", "exec", "up", "build", "start", "shell"}
_RUNS_ELSEWHERE = ("ssh", "srun", "sbatch")
_LIBRARY_VERSION = re.compile(r"lib(?:nvinfer|tensorrt_rtx)\.so\.(\d+\.\d+\.\d+)")
_BUILDS, _MAY_BUILD = "builder_resource", "onnxparser"
"""Parts of the names of libraries. The first is loaded with a builder, and the second by whatever can parse a model."""
_LONGEST_COMMAND = 100
BY_HAND = (
    "copy its ONNX file, profiles, precision flags, pins, plugins, calibration cache and workspace "
    "into a [[model]] table"
)


def _shown(program: Program) -> str:
    """A program's name and first arguments. Options are left out, since they may hold a password."""
    words = [program.name]
    for word in program.words[1:3]:
        if word.startswith("-") or "=" in word:
            break
        words.append(word)
    return shlex.join(words)[:_LONGEST_COMMAND]


def _without_interpreter(program: Program) -> list[str]:
    """A program's command line as it was typed, if the program is a script."""
    if len(program.words) > 1 and _INTERPRETER.fullmatch(program.name):
        return program.words[1:]
    return program.words


def _trtexec_arguments(program: Program) -> list[str] | None:
    """The arguments of a call of trtexec, or of a script of that name. Any other program has None."""
    words = _without_interpreter(program)
    if _TRTEXEC.fullmatch(os.path.basename(words[0])):
        return words[1:]
    return None


def add_trtexec_calls(programs: Sequence[Program], findings: Findings) -> None:
    """Adds a draft for each call of trtexec, in the folder and with the variables that it ran with."""
    calls = [program for program in programs if _trtexec_arguments(program) is not None]
    # A script called trtexec may add arguments, and the call that it makes has them all.
    wrappers: list[list[str]] = []
    for program in calls:
        wrappers += [ancestor.words for ancestor in program.ancestors() if ancestor.words != program.words]
    for number, program in enumerate([program for program in calls if program.words not in wrappers], 1):
        origin = f"call {number} of trtexec"
        if program.is_in_a_container:
            findings.unread.append(f"{origin}: it ran in a container, where its paths mean other files; record there")
            continue
        if program.model_stamp and program.stamp_of_model() != program.model_stamp:
            arguments = shlex.join(_trtexec_arguments(program) or [])
            fix = "have the command keep each model in a file of its own"
            findings.unread.append(f"{origin}: its model was replaced or removed afterwards; {fix}. It had {arguments}")
            continue
        versions = [match[1] for match in map(_LIBRARY_VERSION.fullmatch, program.libraries) if match]
        call = Call(
            lines=range(0),
            arguments=_trtexec_arguments(program) or [],
            folder=program.folder,
            environment=program.variables,
            version=max(versions, default=None),
        )
        add_call(call, origin, (), findings)


def name_unrecorded(
    programs: Sequence[Program], watched: Collection[tuple[str, ...]], building: Collection[tuple[str, ...]]
) -> list[str]:
    """A message for each program that may have built an engine unseen.

    `watched` has the command lines of the Python processes in which TensorRT was watched, and `building` those in
    which a builder was seen, or whose settings were read.
    """
    messages = []
    for program in programs:
        name, words = program.name, tuple(program.words)
        has_a_builder = any(_BUILDS in library for library in program.libraries)
        may_build = has_a_builder or any(_MAY_BUILD in library for library in program.libraries)
        file, *arguments = _without_interpreter(program)
        tool = os.path.basename(file)
        verbs = [word for word in arguments if word in _STARTS_A_CONTAINER]
        if tool in _CONTAINER_TOOLS and verbs:
            messages.append(
                f"{tool} {verbs[0]}: a build inside another container cannot be recorded from here; run "
                "`versus init --record` in it, or give `versus init` the script or the log of trtexec"
            )
        elif name in _RUNS_ELSEWHERE:
            messages.append(f"{name}: a build on another machine cannot be recorded from here; record it there")
        elif not may_build or _trtexec_arguments(program) is not None or words in building:
            continue
        elif name == "gst-plugin-scanner":
            # GStreamer loads each of its elements once, only to list them.
            continue
        elif words in watched:
            if has_a_builder:
                messages.append(f"{_shown(program)}: it builds through a library in C++, which is not seen; {BY_HAND}")
        elif name.startswith("python"):
            messages.append(
                f"{_shown(program)}: it loads TensorRT, but not through a Python module that the recorder saw. If the "
                f"command sets PYTHONPATH, keep what is there, as in PYTHONPATH=.:$PYTHONPATH, and drop -I, -E and -S. "
                f"If a library builds in C++, {BY_HAND}"
            )
        else:
            messages.append(f"{_shown(program)}: it uses TensorRT from C++, which cannot be recorded; {BY_HAND}")
    return list(dict.fromkeys(messages))


def name_unfinished(running: Sequence[Program]) -> list[str]:
    """A message for each Python or TensorRT program that the command has left running."""
    messages = []
    for program in running:
        may_build_later = program.name.startswith("python") or program.libraries
        if may_build_later and program.parent and _trtexec_arguments(program) is None:
            messages.append(f"{_shown(program)}: it was still running when the command ended; have the command wait")
    return list(dict.fromkeys(messages))

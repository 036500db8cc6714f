"""Runs a build script with the real bash, make or Python, and holds what `init` reads in it against what it built."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from versus.init.reading import UNKNOWN
from versus.init.scripts import read_script

WATCHED = "NVIDIA_TF32_OVERRIDE"
RECORDER = (
    f'#!/bin/sh\nprintf "%s\\037" "$(pwd -P)" "${{{WATCHED}-none}}" "$@" >> "$RECORD"\nprintf "\\036" >> "$RECORD"\n'
)
PROGRAMS = {".sh": ["bash"], ".mk": ["make", "-k", "-f"], ".py": [sys.executable]}
FILES = {
    "models/a.onnx": "",
    "models/b.onnx": "",
    "sub/deep/note": "",
    "env.sh": "LEVEL=4\nbuild() { trtexec --onnx=$1 --builderOptimizationLevel=$LEVEL; }\n",
    "env.mk": "LEVEL = 4\n",
    "bin/trtexec": RECORDER,
    # Programs whose answers `init` cannot know.
    "bin/holds": "#!/bin/sh\n",
    "bin/fails": "#!/bin/sh\nexit 1\n",
}


def prepare():
    for name, text in FILES.items():
        if not Path(name).exists():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
            Path(name).chmod(0o755)


def really_built(text, name):
    """The exit status, and for each call its folder, the watched variable and its arguments."""
    prepare()
    record, script = Path("record").absolute(), Path(name).absolute()
    record.write_text("")
    script.write_text(text)
    environment = {"PATH": f"{Path.cwd()}/bin:{os.environ['PATH']}", "RECORD": str(record)}
    command = [*PROGRAMS[script.suffix], str(script)]
    ran = subprocess.run(command, env=environment, capture_output=True, stdin=subprocess.DEVNULL, timeout=60)
    return ran.returncode, [tuple(call.split("\x1f")[:-1]) for call in record.read_text().split("\x1e")[:-1]]


def as_recorded(call):
    return (call.folder, call.environment.get(WATCHED, "none"), *call.arguments)


def reading_of(text, name):
    return read_script(text, Path(name).absolute(), Path.cwd(), {})


def check_exact(text, name):
    """`init` reports the very builds that the script makes, and doubts none."""
    _, built = really_built(text, name)
    reading = reading_of(text, name)
    calls = reading.calls
    assert reading.stops == [], text
    assert [call.doubt() for call in calls if call.doubt()] == [], text
    order = sorted if name.endswith(".mk") else list
    assert order(map(as_recorded, calls)) == order(built), text


def check_honest(text, name, is_generated=True):
    """Every build that `init` reports was made, and every other build is named. Gives the numbers of both kinds.

    In a generated script, each call has a first argument of its own, and the line that holds it must be named.
    """
    status, built = really_built(text, name)
    reading, unreported = reading_of(text, name), Counter(built)
    named = {number for number, reason in reading.reasons.items() if reason.may_hide_a_build}
    reported = 0
    for call in reading.calls:
        read = as_recorded(call)
        if call.doubt() or UNKNOWN in "".join(read):
            named.update(call.lines)
        if call.doubt():
            continue
        # What is known of a call with unknown parts must be right too.
        fitting = [real for real in built if _fits(read, real)]
        # Only runs that do not fail are read, so a run that failed may have stopped before it.
        assert fitting or (is_generated and status and not any(real[2:3] == read[2:3] for real in built)), (
            read,
            built,
            text,
        )
        unreported[read] = 0
        reported += UNKNOWN not in "".join(read)
    lines = text.split("\n")
    for real in +unreported:
        is_named = any(not is_generated or real[2] in lines[number - 1] for number in named)
        assert is_named or _runs_unread_code(reading), (real, text)
    return reported, sum((+unreported).values())


def _runs_unread_code(reading):
    return reading.stops or any(reason.name in ("UNREAD_CODE", "OTHER_SCRIPT") for reason in reading.reasons.values())


def _fits(read, real):
    if UNKNOWN not in "".join(read):
        return read == real
    has_its_place = all(UNKNOWN in own or own == theirs for own, theirs in zip(read[:2], real[:2], strict=True))
    return has_its_place and all(UNKNOWN in word or word in real for word in read[2:])

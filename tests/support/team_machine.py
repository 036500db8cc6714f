"""A team's machine, on which the manual's commands for a GPU run as they are written.

It has the doubles of a GPU, of TensorRT and of trtexec. A version such as `8.6` is replaced by its double, since
NGC's images are not here.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support.command_line import versus
from tests.support.recording import script
from tests.support.scripted_models import DOUBLES, RELEASES, double

_NEAREST_DOUBLE = {"11.1": "11.4"}
_BUILD_ENGINES = """\
    import sys
    import tensorrt as trt

    logger = trt.Logger(trt.Logger.WARNING)
    builder = trt.Builder(logger)
    network, config = builder.create_network(1), builder.create_builder_config()
    assert trt.OnnxParser(network, logger).parse_from_file("models/net.onnx")
    profile = builder.create_optimization_profile()
    profile.set_shape("x", (1, 8), (2, 8), (4, 8))
    config.add_optimization_profile(profile)
    config.set_flag(trt.BuilderFlag.FP16)
    with open("net.plan", "wb") as file:
        file.write(builder.build_serialized_network(network, config))
"""


class TeamMachine:
    def __init__(self, folder, monkeypatch):
        self.folder, self.programs = folder, folder / "bin"
        monkeypatch.setenv("PATH", f"{self.programs}:{os.environ['PATH']}")
        self.install("8.6")

    def install(self, release):
        """Gives `python3` and `trtexec` this release of TensorRT."""
        variables = f"DOUBLE_VERSION={RELEASES[release][0]} DOUBLE_DRIVER_READY=1 CALLS={os.devnull}"
        python = f'PYTHONPATH="$PYTHONPATH":{shlex.quote(str(DOUBLES))} {variables} exec {shlex.quote(sys.executable)}'
        script(self.programs / "python3", f'#!/bin/sh\n{python} "$@"\n')
        script(
            self.programs / "trtexec", f'#!/bin/sh\n{python} {shlex.quote(str(DOUBLES / "tools/trtexec.py"))} "$@"\n'
        )

    @staticmethod
    def write_build_scripts():
        """Writes what builds `models/net.onnx` today, in FP16: a Python script, and two ways to call it."""
        script("build_engines.py", _BUILD_ENGINES)
        script("build.sh", "python3 build_engines.py\n")
        Path("Makefile").write_text("engines:\n\tpython3 build_engines.py\n")

    def target(self, word):
        """The double of the release that a word names, or else the word."""
        release = _NEAREST_DOUBLE.get(word, word)
        if release in RELEASES:
            return double(self.folder, release)
        return word

    def save_review(self, text):
        """Writes `review.toml`, with doubles for the releases in its `targets`."""

        def with_doubles(match):
            return f"targets = {json.dumps([self.target(name) for name in json.loads(match[1])])}"

        Path("review.toml").write_text(re.sub(r"^targets = (.*)", with_doubles, text, flags=re.MULTILINE))

    def type(self, text, statuses=None):
        """Runs each command of a block, and returns what each printed. All must exit with 0, or with `statuses`."""
        typed = []
        for line in text.replace("\\\n", "").splitlines():
            typed += line.split(" && ")
        statuses = statuses or [0] * len(typed)
        return [self._run(command, status) for command, status in zip(typed, statuses, strict=True)]

    def _run(self, command, status):
        program, *words = shlex.split(command, comments=True)
        if Path(program).name != "versus":
            done = subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            assert done.returncode == status, done.stdout
            return done.stdout
        said = versus(*map(self.target, words), expect=status)
        if words[0] == "export":
            self._install_the_release_of(Path(words[words.index("--out") + 1]))
        return said

    def _install_the_release_of(self, export):
        """A team installs the new release before it runs an export's scripts."""
        version = json.loads((export / "manifest.json").read_text())["models"][0]["measured"][0]["version"]
        self.install(".".join(version.split(".")[:2]))

import os
import pty
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support.command_line import ROOT, compare, finish, report, start, versus
from tests.support.scripted_models import scripted
from versus import __version__


def test_help_imports_nothing_heavy_and_starts_with_an_example():
    heavy, env = r"(?m)\| +(pandas|onnx|numpy|docker|pydantic|rich|jinja2)$", {"PYTHONPROFILEIMPORTTIME": "1"}
    assert not re.findall(heavy, versus("--help", env=os.environ | env))
    said = versus("compare", "--help", env=os.environ | env)
    assert set(re.findall(heavy, said)) <= {"pydantic"}  # Typer's own, for a command's parameters
    places = [
        said.index(text)
        for text in ("versus compare 8.0 8.5", "Common options:", "Builder:", "Judging:", "Where it runs:")
    ]
    assert places == sorted(places)


def test_version_versions_and_completion():
    assert versus("--version") == f"versus {__version__}\n"
    assert re.search(r"8\.5\.1\.7 +22\.12-py3", versus("versions"))
    completing = {"_VERSUS_COMPLETE": "complete_bash", "COMP_WORDS": "versus compare --opt-l", "COMP_CWORD": "2"}
    assert versus(env={**os.environ, **completing}).split() == ["--opt-level"]


@pytest.mark.parametrize("no_color", [False, True])
def test_a_terminal_gets_a_bar_and_colour_unless_no_color(trt, no_color):
    ours, theirs = pty.openpty()
    env = {**os.environ, "NO_COLOR": "1" * no_color, "TERM": "xterm"}
    command = [sys.executable, "-m", "versus", "compare", *trt("8.0", "8.5"), "-m", scripted(Path("m.onnx"))]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        shown = subprocess.run(["cat"], stdin=ours, capture_output=True, check=False).stdout.decode()
    os.close(ours)
    assert "\x1b[?25l" in shown
    assert ("\x1b[32mGO" in shown) != no_color


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("compare 8.0", "needs two targets"),
        ("compare 8.0 eight", "cannot read 'eight'"),
        ("compare 8.0 8.5 -m a.onnx b.onnx", "put -m before each"),
        ("compare 8.0 8.5 --rounds many", "--rounds"),
        ("compare 8.0 8.5 --budget soon", "not a duration"),
        ("compare 21.11 23.03 --run-in venv", "needs Docker"),
        ("compare 8.0 8.5 --shard 3/2", "I/N"),
        ("compare 8.0 8.5 --host nowhere", "no Docker context"),
        ("compare 8.0 8.5 --infer --soak 9 --idle 20", "20ms"),
        ("compare 8.0 8.5 --infer --inputs no.npz", "numpy.savez"),
        ("bisect 8.0 rtx-1.7", "two of one kind"),
        ("resume .", "not a run folder"),
        ("ticket nowhere", "there is no run folder nowhere"),
    ],
)
def test_wrong_input_is_exit_2_with_a_message(words, text):
    assert text in versus(*words.split(), expect=2)


def test_a_reader_that_leaves_does_not_turn_a_go_into_exit_1(trt):
    compare(*trt("8.0", "8.5"), "-m", scripted(Path("m.onnx")))
    process = start("report", "run")
    process.stdout.close()
    assert process.wait() == 0


@pytest.mark.network
@pytest.mark.parametrize("way", [pytest.param("wheel", marks=pytest.mark.slow), "git"])
def test_it_installs_into_a_clean_environment_and_runs_the_main_job(way, inputs, tmp_path):
    def run(*command, **options):
        subprocess.run(command, check=True, capture_output=True, **options)

    uv = find_uv_bin()
    if way == "wheel":
        run(uv, "build", "--out-dir", "dist", ROOT)
        (source,) = Path("dist").glob("*.whl")
        shipped = [
            "data/containers/Dockerfile",
            "data/model_lists/zoo.toml",
            "export/templates/build.py.j2",
            "ticket/templates/repro.py.j2",
            "py.typed",
        ]
        assert {f"versus/{name}" for name in shipped} < set(zipfile.ZipFile(source).namelist())
    else:
        for name in ("versus", "containers", "model_lists", "pyproject.toml", "README.md"):
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / "repo" / name)
        for words in ("init", "add .", "-c user.name=test -c user.email=test@example.invalid commit -m test"):
            run("git", *words.split(), cwd="repo")
        source = f"git+file://{tmp_path}/repo"
    run(uv, "venv", "-p", sys.executable, "clean")
    run(uv, "pip", "install", "-p", "clean", source)
    command = ["clean/bin/versus", "compare", "rtx-1.6", "rtx-1.7", "--gate", "size", "--out", "run"]
    # The starter models take long to build, so only one way builds them.
    command += ["-m", inputs / "plain.onnx"] if way == "git" else []
    finish(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True), 0)
    assert len({row["model"] for row in report()["comparisons"]}) == (1 if way == "git" else 3)
    assert "<style>:root" in Path("run/report.html").read_text()

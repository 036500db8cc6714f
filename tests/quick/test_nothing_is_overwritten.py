"""An output option replaces only an earlier output of its own kind."""

import os
import zipfile
from pathlib import Path

import pytest

from tests.support.command_line import in_process
from tests.support.fake_runtime import Behaviour, World, faked, files
from tests.support.reviews import compared, written
from versus import Options, VersusError, compare

REVIEW = 'targets = ["8.0", "8.5"]\ninclude = ["a.onnx"]\n'
OTHERS = {
    "pytest.xml": '<testsuites name="pytest tests"><testsuite name="versus"/></testsuites>',
    "jest.xml": '<testsuites name="versus"><testsuite><testcase name="adds"/></testsuite></testsuites>',
    "odd.xml": '<?xml version="1.0" encoding="none"?><a/>',
    "empty.xml": "",
}


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.parts[0] != "locks"}


@pytest.mark.parametrize(
    "file",
    [
        *("review.toml", "a.onnx", "link", "missing/../review.toml", "pipe", "a.onnx/j.xml", *OTHERS),
        *("new", "new/run", "new/run/samples.jsonl", "new/run/report.md", "new/run/logs", "new/run/run.json/j.xml"),
        *("new/run/engines", "new/run/caches", "new/run/made-models"),
        "ahead",
    ],
)
def test_junit_is_refused_before_anything_starts(file, capsys):
    written(REVIEW, "a")
    for name, text in OTHERS.items():
        Path(name).write_text(text)
    Path("link").symlink_to("review.toml")
    Path("ahead").symlink_to("new/run/run.json")
    os.mkfifo("pipe")
    before, world = contents(), World()
    assert compared(world, "review.toml", "--junit", file, out="new/run") == 2
    assert "choose another file with --junit" in capsys.readouterr().err
    assert not world.opened and contents() == before


def test_every_way_to_ask_for_junit_is_checked():
    written(REVIEW, "a")
    assert compared(World(), "review.toml", "--junit", "j.xml") == 0
    Path("j.xml").write_text("mine now")
    written(f'junit = "a.onnx"\n{REVIEW}', "a", name="other.toml")
    before = contents()
    with faked(World()) as world:
        for command in (
            "report run --junit run/samples.jsonl",
            "report run --margin build=1% --junit review.toml",
            "report run --out new --junit new/run.json",
            "resume run --junit a.onnx",
            "resume run",
            "bisect 8.0 8.5 -m a.onnx --junit review.toml",
            "compare other.toml",
        ):
            assert in_process(*command.split()) == 2, command
        with pytest.raises(VersusError, match="not an earlier JUnit file"):
            compare(["review.toml"], Options(junit="review.toml"))
    assert not world.opened and contents() == before


def test_an_earlier_junit_file_is_replaced_also_through_a_link():
    Path("old.xml").write_text(
        '<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="versus">\n'
        '<testsuite name="7.2 to 8.0"><testcase classname="7_2 to 8_0" name="verdict" /></testsuite></testsuites>\n'
    )
    Path("link").symlink_to("old.xml")
    assert compared(World(), written(REVIEW, "a"), "--junit", "link") == 0
    assert Path("link").is_symlink() and "8.0 to 8.5" in Path("old.xml").read_text()
    assert in_process("report", "run", "--junit", "old.xml") == 0


def test_a_file_that_appears_during_the_run_stays():
    def behave(*_):
        Path("j.xml").write_text("mine")
        return Behaviour()

    assert compared(World(behave), written(REVIEW, "a"), "--junit", "j.xml") == 2
    assert Path("j.xml").read_text() == "mine" and Path("run/report.html").exists()


def test_a_ticket_replaces_only_a_ticket_that_nobody_has_added_to():
    compared(World(), "8.0", "8.5", "-m", *files("a"))
    assert in_process("ticket", "run", "--out", "t.zip") == in_process("ticket", "run", "--out", "t.zip") == 0
    with zipfile.ZipFile("t.zip", "a") as archive:
        archive.writestr("notes.txt", "mine")
    Path("run/report.md").unlink()
    before = contents()
    for file in ("t.zip", "missing/../a.onnx", "run/report.md"):
        assert in_process("ticket", "run", "--out", file) == 2
    assert contents() == before


@pytest.mark.parametrize("file", ["logs/mine.log", ".lock"])
def test_a_draft_that_another_run_left_does_not_make_a_folder_free(file):
    Path("own/.versus-draft-1-other/logs").mkdir(parents=True)
    Path("own", file).parent.mkdir(exist_ok=True)
    Path("own", file).write_text("mine")
    assert compared(World(), "8.0", "8.5", "-m", *files("a"), out="own") == 2
    assert Path("own", file).read_text() == "mine"


def test_a_folder_that_a_killed_run_had_begun_to_move_into_is_free():
    Path("own/logs").mkdir(parents=True)
    Path("own/.versus-draft-1-other").mkdir()
    for name in ("samples.jsonl", "run.json"):
        Path("own/.versus-draft-1-other", name).touch()
    assert compared(World(), "8.0", "8.5", "-m", *files("a"), out="own") == 0

"""`versus init` on scripts and logs that a terminal, a web page or an editor has changed."""

import textwrap
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.command_line import in_process
from tests.support.fake_runtime import files
from tests.support.recording import tables
from tests.support.scripted_models import scripted
from versus.targets.target import numbers

COMMAND = "trtexec --onnx=a.onnx --saveEngine=a.plan --builderOptimizationLevel=5 --noTF32 --fp16"
TABLE = {"name": "a", "path": "a.onnx", "save_engine": "a.plan", "opt_level": 5, "tf32": False, "precision": "fp16"}
TABLE |= {"avg_timing": 8, "workspace": "native"}
START, END = (f"&&&& {event} TensorRT.trtexec [TensorRT v8601] # {COMMAND}" for event in ("RUNNING", "PASSED"))
ENTRY = "[01/02/2024-10:00:00] [I] === Model Options ==="
EN_DASH, EM_DASH, NO_BREAK = "\u2013", "\u2014", "\u00a0"


def status_for(name, text):
    files("a")
    Path(name).write_text(text)
    return in_process("init", name)


def in_log(change):
    return "".join(f"{change(line)}\n" for line in (START, ENTRY, END))


def cut_at(line, width):
    return "\n".join(line[start : start + width] for start in range(0, len(line), width))


SAVED = {
    "en dashes": ("a.sh", COMMAND.replace("--", EN_DASH)),
    "em dashes in Python": ("a.py", f"import subprocess\nsubprocess.run({COMMAND.replace('--', EM_DASH).split()})"),
    "from a web page": ("a.md", f"```\n$ {COMMAND}\u200b\n```".replace(" ", NO_BREAK).replace("a.plan", "“a.plan”")),
    "tabs in a Dockerfile": ("Dockerfile", f"FROM\tbase\nRUN\t{COMMAND}"),
    "times of a CI": ("a.log", in_log(lambda line: f"2024-01-02T10:00:00.123Z {line}")),
    "colours of tput": ("a.log", in_log(lambda line: f"\x1b[32m{line}\x1b(B\x1b[m")),
    "a terminal's title": ("a.log", in_log(lambda line: f"{line}\x1b[?2004h\x1b]0;me@box: ~\x07")),
    "a coloured word": ("a.log", END.replace("PASSED", "\x1b[32mPASSED\x1b[0m")),
    "mixed streams": ("a.log", f"{START}{ENTRY}\n{END}"),
    "a log without its end": ("a.log", f"{START}\n{ENTRY}\n{END[:-20]}"),
    "a log with the next command": ("a.log", f"{END}\n{COMMAND}\n{END}"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_build_is_read_however_it_was_saved(how):
    assert status_for(*SAVED[how]) == 0
    assert tables() == [TABLE]


WRAPPED = {
    "at words": in_log(lambda line: textwrap.fill(line, 100, break_on_hyphens=False)),
    "with times": "".join(f"10:00:00 {line}\n" for line in textwrap.wrap(START, 100, break_on_hyphens=False)),
    "in a word": cut_at(END, 100),
    "in the last word": in_log(lambda line: cut_at(line, len(START) - 2)),
    "cut off": in_log(lambda line: line[: len(START) - len(" --fp16") + 1].removesuffix(" ")),
}


@pytest.mark.parametrize("how", WRAPPED)
def test_a_wrapped_log_gives_no_table_with_only_some_of_its_flags(how, capsys):
    assert status_for("a.log", WRAPPED[how]) == 2
    assert "its command is wrapped or cut off" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("Makefile", f"all:\n    {COMMAND}\n", "line 2: not understood, since it starts with spaces"),
        ("Makefile", f"X = a \\ \n  b\nall:\n\t{COMMAND}\n", "line 1: not understood, since it has a blank after"),
        ("a.py", f"import os\n\nos.system(“{COMMAND}”)\n", "line 3: not understood, since it is not Python 3"),
    ],
)
def test_a_script_that_its_own_program_refuses_gets_the_line_and_the_cause(name, text, says, capsys):
    assert status_for(name, text) == 2
    assert says in " ".join(capsys.readouterr().err.split())


def test_flags_with_a_typeset_dash_that_no_backslash_leads_to_are_not_carried():
    assert status_for("a.sh", f"trtexec --onnx=a.onnx\n  {EN_DASH}fp16\n") == 0
    assert tables()[0]["not_carried"] == ["--fp16"]


def test_curly_quotes_in_a_script_are_pointed_out(capsys):
    assert status_for("a.sh", COMMAND.replace("a.plan", "“a.plan”")) == 0
    assert "has curly quotes" in capsys.readouterr().out


def test_an_engine_on_a_drive_of_windows_gets_no_place_here():
    assert status_for("a.bat", COMMAND.replace("a.plan", "C:\\built\\a.plan")) == 0
    assert "save_engine" not in tables()[0]


ACCELERATORS = 'execution_accelerators { gpu_execution_accelerator: [ { name: "tensorrt" } ] }'


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ("maxBatchSize: 8", "maxBatchSize"),
        (f"optimisation {{ {ACCELERATORS} }}", "optimisation"),
        (ACCELERATORS, "execution_accelerators"),
        (f"optimization {{ {ACCELERATORS.replace('tensorrt', 'TensorRT')} }}", "'TensorRT'"),
        ("instance_group [ { kind: KIND_GPU }, { cuont: 2 } ]", "cuont"),
    ],
)
def test_a_misspelt_field_of_triton_is_not_passed_over(config, named, capsys):
    scripted(Path("repository/net/1/model.onnx"))
    status = status_for("repository/net/config.pbtxt", f'name: "net"\nresponse_cache {{ enable: true }}\n{config}')
    if named in ("optimisation", "execution_accelerators") and numbers(version("protobuf")) < (6, 31):
        assert status == 2 and "misspelt or misplaced" in capsys.readouterr().err
        return
    assert status == 0
    (not_carried,) = tables()[0]["not_carried"]
    assert named in not_carried


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-8-sig", "cp1252"])
def test_a_folders_script_is_found_in_every_encoding_in_which_it_is_read(encoding):
    files("a")
    Path("build.sh").write_bytes(f"# café\r\n{COMMAND}\r\n".encode(encoding))
    assert in_process("init", ".") == 0
    assert tables() == [TABLE]


@pytest.mark.parametrize("source", ["build.sh", "."])
@pytest.mark.parametrize(("first", "second"), [("utf-16", "utf-8"), ("utf-8", "utf-16-le")])
def test_a_build_that_was_appended_in_another_encoding_is_not_lost_in_silence(source, first, second, capsys):
    files("a")
    Path("build.sh").write_bytes(f"{COMMAND}\r\n".encode(first) + f"{COMMAND} --noTF32\r\n".encode(second))
    assert in_process("init", source) == 2
    assert "as UTF-8" in capsys.readouterr().err

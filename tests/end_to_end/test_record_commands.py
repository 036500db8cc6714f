"""`init --record` runs a command unchanged, and sees the programs that it starts. trtexec is a stand-in here."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rigs.services import wait_for
from tests.support.compiler import compile_library, compile_program
from tests.support.recording import RECORD, record, script, tables
from tests.support.scripted_models import scripted

TRTEXEC = """\
#!/bin/sh
sleep 0.3
for word; do case $word in --saveEngine=*) echo engine > "${word#*=}";; esac; done
"""


@pytest.fixture
def trtexec(monkeypatch):
    for name in ("a", "sub folder/b"):
        scripted(Path(f"{name}.onnx"))
    path = script("bin/trtexec", TRTEXEC)
    monkeypatch.setenv("PATH", f"{path.parent}:{os.environ['PATH']}")
    return path


def test_calls_on_the_path_and_by_full_path_are_recorded_with_their_folders(trtexec):
    lines = f"""\
        #!/bin/bash
        level=$(python3 -c 'print(1 + 1)')
        while read -r name; do
            trtexec --onnx="$name.onnx" --builderOptimizationLevel=$level --saveEngine=a.plan
        done <<< a
        (cd 'sub folder' && NVIDIA_TF32_OVERRIDE=0 timeout 9 {trtexec} --onnx=b.onnx --fp16 --saveEngine=b.plan) &
        trtexec --loadEngine=a.plan
        wait
    """
    said = record(script("build.sh", lines)).stderr
    first, second = tables()
    assert (first["path"], first["opt_level"], first["save_engine"], first["avg_timing"]) == ("a.onnx", 2, "a.plan", 8)
    assert (second["path"], second["save_engine"]) == ("sub folder/b.onnx", "sub folder/b.plan")
    assert (second["precision"], second["tf32"]) == ("fp16", False)
    assert "it runs an engine that is already built" in said
    assert Path("sub folder/b.plan").exists()


def test_a_wrapper_called_trtexec_counts_once_with_what_it_adds(trtexec):
    record(script("wrapper/trtexec", f'#!/bin/sh\n{trtexec} --fp16 "$@"\necho done\n'), "--onnx=a.onnx")
    assert [table["precision"] for table in tables()] == ["fp16"]


def test_a_model_file_that_the_command_reuses_is_not_taken_for_the_last_one(trtexec):
    lines = "for m in a 'sub folder/b'; do cp \"$m.onnx\" t.onnx; trtexec --onnx=t.onnx; done"
    said = record("sh", "-c", lines).stderr
    assert "call 1 of trtexec: its model was replaced or removed afterwards" in said
    assert len(tables()) == 1


def test_input_output_and_status_are_the_commands_own(trtexec):
    done = record("sh", "-c", "trtexec --onnx=a.onnx; cat; echo oh >&2; exit 9", input="typed\n", expect=9)
    assert done.stdout == "typed\n"
    assert done.stderr.startswith("oh\n")
    assert "any build that it did not reach is missing" in done.stderr
    assert len(tables()) == 1


def test_the_commands_own_flags_and_signal_handling_are_left_alone():
    shows = "grep -E 'SigBlk|SigIgn' /proc/self/status; echo \"$@\""
    command = ["sh", "-c", shows, "sh", "--out", "--help", "--", "a b"]
    assert record(*command).stdout == subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_the_command_and_ends_us_as_it_ends_that(trtexec, number):
    process = subprocess.Popen([*RECORD, "--", "sh", "-c", "trtexec --onnx=a.onnx; touch ready; exec sleep 60"])
    wait_for(Path("ready").exists, "the command to start", 30)
    process.send_signal(number)
    assert process.wait(30) == -number
    assert len(tables()) == 1


def test_ctrl_c_at_a_terminal_reaches_the_command_once():
    counts = """\
        import signal, sys, time
        seen = []
        signal.signal(signal.SIGINT, lambda *_: seen.append(1))
        assert sys.stdin.isatty() and sys.stdout.isatty()
        open("ready", "w")
        while not seen:
            time.sleep(0.01)
        time.sleep(0.3)
        sys.exit(40 + len(seen))
    """
    terminal, its_end = pty.openpty()
    words = ["setsid", "--ctty", *RECORD, "--", sys.executable, script("counts.py", counts)]
    process = subprocess.Popen(words, stdin=its_end, stdout=its_end, stderr=its_end)
    wait_for(Path("ready").exists, "the command to start", 30)
    os.write(terminal, b"\x03")
    assert process.wait(30) == 41


def test_a_program_in_cpp_is_named_with_what_to_copy():
    compile_library("libnvonnxparser.so.8", "int f;")
    code = (
        '#include <dlfcn.h>\n#include <unistd.h>\nint main() { dlopen("./libnvonnxparser.so.8", 1); usleep(300000); }'
    )
    compile_program("serialize", code, "-ldl")
    said = record("./serialize", "--password=hunter2").stderr
    assert "serialize: it uses TensorRT from C++, which cannot be recorded; copy its ONNX file, profiles" in said
    assert "hunter2" not in said


def test_a_build_in_another_container_is_named(trtexec):
    script("bin/docker", "#!/usr/bin/env python3\nimport time; time.sleep(0.3)\n")
    said = record("sh", "-c", "trtexec --onnx=a.onnx; docker run --rm image trtexec --onnx=b.onnx").stderr
    assert "NOT CARRIED OVER: docker run: a build inside another container cannot be recorded" in said
    assert len(tables()) == 1


def test_a_command_that_builds_nothing_writes_nothing():
    assert "true built no engine that could be recorded" in record("true").stderr
    assert not Path("review.toml").exists()


def test_nothing_is_run_if_the_review_file_exists():
    Path("review.toml").write_text("ours")
    assert "versus overwrites nothing" in record("touch", "ran", expect=2).stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize(("name", "fix"), [("no-such-program", "on the PATH"), ("build.py", "-- python3 build.py")])
def test_a_command_that_cannot_start_is_refused(name, fix):
    Path("build.py").write_text("")
    assert fix in record(name, expect=2).stderr

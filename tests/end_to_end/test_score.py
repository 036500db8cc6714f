"""A score function in a process of its own, through every command; and the examples."""

import re
import runpy
import textwrap
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from tests.quick.test_ticket_secrets import unpacked
from tests.support.command_line import ROOT, in_process, is_alive, report, row, rows, samples, versus
from tests.support.fake_runtime import Behaviour, World, by_side, faked, files
from tests.support.manual import assert_prints, commands, runs
from tests.support.reviews import compared

pytestmark = pytest.mark.slow

LABEL = 0x5EC2E75EC2E7
LEVEL = """
open("calls", "a").write("loaded\\n")
print("what a function prints is no result: 0.5")

def level(outputs, samples):
    assert sum(len(each["y"]) for each in outputs) == sum(len(each["labels"]) for each in samples) == 70
    return np.concatenate([each["y"] for each in outputs]).mean()
"""


def scored_by(code, name="level"):
    """The options that score 70 items, whose mean is 2, by this code."""
    Path("acme.py").write_text("import os, sys, time\nimport numpy as np\n" + textwrap.dedent(code))
    np.savez("data.npz", x=np.linspace(1, 3, 560, dtype=np.float32).reshape(70, 8), labels=np.full(70, LABEL))
    return ["--infer", "--inputs", "data.npz", "--score", f"acme.py:{name}", "--dim", "batch=4", "--tolerance", "50%"]


def lower(*targets):
    return by_side({(target, "net"): Behaviour(scale=0.95) for target in targets})


def calls():
    return Path("calls").read_text().count("loaded")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return {}['boxes']", "it raised KeyError at line 4 of acme.py: 'boxes'"),
        ("return np.nan", "it returned nan"),
        ("print(0.9)", "it returned None, and not one number"),
        ("return np.ones(2)", "it returned a value of the type ndarray"),
        ("sys.exit(0)", "it called sys.exit(0) at line 4"),
        ("print('last words', flush=True); os.kill(os.getpid(), 9)", "killed by signal 9, after printing: last words"),
        ("raise OSError(os.environ['ACME_TOKEN'])", "it raised OSError at line 4 of acme.py: <secret>"),
        ("return (", "cannot be loaded: it raised SyntaxError"),
        ("pass\ndel level", "cannot be loaded: acme.py has no function level"),
    ],
)
def test_a_function_that_fails_ends_the_run_with_its_cause_before_any_build(body, cause, capsys, monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", "hunter2-hunter2")
    options = scored_by(f"def level(outputs, samples):\n    {body}")
    assert compared(world := World(), "8.0", "8.5", "-m", *files("net"), *options) == 2
    assert cause in capsys.readouterr().err
    assert {model for (_, model), builds in world.attempts.items() if builds} == {"canary"}


def test_a_function_that_hangs_is_ended_with_what_it_started(capsys):
    options = scored_by("if child := os.fork():\n    open('pid', 'w').write(str(child))\ntime.sleep(60)")
    assert compared(World(), "8.0", "8.5", "-m", *files("net"), *options, "--sample-timeout", "2s") == 2
    assert "it did not end within 2" in capsys.readouterr().err
    time.sleep(0.1)
    assert not is_alive(int(Path("pid").read_text()))


def test_a_lower_score_through_every_command(capsys):
    command = ["8.0", "8.5", "8.6", "-m", *files("net"), *scored_by(LEVEL)]
    assert compared(lower("8.5"), *command) == 1
    said = " ".join(capsys.readouterr().out.split())
    assert "net gets a lower score (2 → 1.9)" in said
    assert "the score fell by 5% (1% allowed), from 2 to 1.9, on 18 samples; ONNX Runtime scores 2" in said
    assert [each["outcome"] for each in rows(metric="score")] == ["regressed", "within-margin"]
    # Once to see that it loads, once for the referee, and once for each build.
    assert calls() == 2 + len(samples())

    before = calls()
    assert in_process("report", "run", "--margin", "score=10%", "--out", "lenient") == 0
    assert in_process("export", "run", "--out", "upgraded") == 0
    assert 'score = "../acme.py:level"' in Path("upgraded/review.toml").read_text()
    assert in_process("init", "net.onnx", "--out", "review.toml") == 0
    with faked(World()):
        assert in_process("compare", "upgraded/review.toml", "--dry-run") == 0
        assert in_process("reduce", "run") == 2
    assert "is worse in its score, and a part of a model has none" in capsys.readouterr().err
    assert in_process("ticket", "run", "--include-model", "--include-inputs") == 0
    packed = unpacked("run/ticket.zip")
    assert "score regressed: 2 → 1.9" in packed["ticket.md"].decode()
    private = (b"acme", b"level(", str(LABEL).encode(), np.int64(LABEL).tobytes())
    assert [name for name, data in packed.items() if any(each in data for each in private)] == []
    with faked(lower("8.5")):
        assert in_process("ticket", "run", "--stand-in") == 0
    assert compared(lower("8.5"), *command, "--reuse", "run", out="same") == 1
    assert row("same", metric="score", candidate="8.5")["reused"]
    assert calls() == before

    Path("acme.py").write_text(Path("acme.py").read_text().replace(".mean()", ".size"))
    with faked(World()):
        assert in_process("resume", "run") == 2
    assert "acme.py, a file of the model net, has changed" in capsys.readouterr().err
    assert compared(lower("8.5"), *command, "--reuse", "run", "--rounds", "1", out="changed") == 3
    assert {(each["reused"], each["candidate_median"]) for each in rows("changed", metric="score")} == {(False, 560)}


def test_what_it_raises_on_the_candidate_is_in_the_report_and_not_in_a_ticket():
    code = "def level(outputs, samples):\n    assert outputs[0]['y'][0, 0] >= 1, samples[0]['labels']\n    return 1"
    assert compared(lower("8.5"), "8.0", "8.5", "-m", *files("net"), *scored_by(code)) == 3
    assert str(LABEL) in row(metric="score")["note"]
    assert in_process("ticket", "run") == 0
    assert not any(str(LABEL).encode() in data or b"acme" in data for data in unpacked("run/ticket.zip").values())


def test_a_bisection_finds_the_release_that_lost_it(capsys):
    with faked(lower("8.5")):
        assert in_process("bisect", "8.4", "8.5", "-m", *files("net"), *scored_by(LEVEL), "--out", "run") == 0
    assert "The first release that is worse than 8.4.2.4 is 8.5.3.1" in " ".join(capsys.readouterr().out.split())


def test_the_detectors_function_matches_each_box_once():
    f1 = runpy.run_path(str(ROOT / "examples/detector/boxes.py"))["f1"]
    boxes = np.array([[0.2, 0.2, 0.2, 0.2], [0.7, 0.7, 0.2, 0.4]])

    def found(classes, places):
        output = {"logits": 10 * np.eye(3)[None, classes], "pred_boxes": places[None]}
        return f1([output], [{"classes": np.array([0, 1]), "boxes": boxes}])

    assert found([1, 2, 0], boxes[[1, 1, 0]] + 0.01) == 1
    assert found([0, 0], boxes[[0, 0]]) == found([0, 1], boxes[:, [0, 1, 3, 2]]) == 0.5
    assert found([1, 0], boxes) == 0


@pytest.mark.network
@runs("recipes.md", "A score of your own", "python", name="function")
@runs("recipes.md", "Is our accuracy the same?", "shellsession", name="session")
def test_the_recipe_takes_an_honest_int8_classifier_and_not_a_damaged_one(session, function):
    (script,) = re.findall(r"^\$ python (\S+)$", session, re.MULTILINE)
    runpy.run_path(str(ROOT / script), run_name="__main__")
    ((words, shown),) = commands(session)
    said = versus(*words, "--dim", "batch=100", "--out", "run", expect=1)
    # The figures depend on the release of scikit-learn, and are checked below.
    assert_prints(said, shown, as_compared=lambda line: re.sub(r"\d[\d.]*", "#", line))
    assert [each["verdict"] for each in report()["verdicts"]] == ["go", "no-go"]
    with np.load("digits.npz") as data:
        pixels, labels = data["pixels"], data["labels"]
    right = [
        (onnxruntime.InferenceSession(f"digits{form}.onnx").run(None, {"pixels": pixels})[0].argmax(1) == labels).mean()
        for form in ("", "-int8", "-damaged")
    ]
    honest, damaged = (row(metric="score", candidate=each["candidate"]) for each in report()["verdicts"])
    found = [honest["baseline_median"], honest["candidate_median"], damaged["candidate_median"]]
    assert found == pytest.approx(right, abs=2 / len(labels))
    assert (honest["samples"], honest["referee"]) == (8, right[0])

    # The recipe's own function computes what `top1` does.
    Path("own.py").write_text(function)
    own_words = " ".join(words).replace("top1", "own.py:accuracy").split()
    versus(*own_words, "--dim", "batch=100", "--out", "own", expect=1)
    assert row("own", metric="score", candidate=damaged["candidate"])["candidate_median"] == pytest.approx(found[2])

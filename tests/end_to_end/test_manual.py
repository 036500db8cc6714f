"""Runs the manual's commands that need no GPU, as they stand, on the real TensorRT-RTX and ONNX Runtime.

Those of an `sh` block must work. In a `console` block, a command must print the lines that are shown under it, and exit
with 2 if they show an error. Those of a `shell` block need a GPU or files of the user's, and are in test_manual_gpu.py.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import versus as package
from tests.support.command_line import ROOT, report, versus
from tests.support.manual import PAGES, TESTED, Place, assert_prints, blocks_of, commands, needs_nothing, runs

pytestmark = [pytest.mark.slow, pytest.mark.network]

VERDICTS = (0, 1, 3)
UPGRADE_REVIEW = ROOT / "docs/upgrade-review.md"
FILES_OF_THE_UPGRADE_REVIEW = OLD_SCRIPT, REVIEW, ACCEPTANCE = (
    Place(UPGRADE_REVIEW.name, "1. Describe your models", "bash"),
    Place(UPGRADE_REVIEW.name, "1. Describe your models", "toml"),
    Place(UPGRADE_REVIEW.name, "5. Or accept what you can live with", "toml"),
)
TESTED.update(FILES_OF_THE_UPGRADE_REVIEW)


@pytest.fixture(autouse=True)
def models(inputs):
    for names, source in ((("model", "detector"), "gated_dynamic_batch"), (("other", "classifier"), "plain")):
        for name in names:
            shutil.copy(inputs / f"{source}.onnx", f"{name}.onnx")


def allowed_statuses(command, shown):
    if any(line.startswith("error:") for line in shown):
        return 2
    if command in ("compare", "report", "resume"):
        return VERDICTS
    return 0


def check(block):
    for words, shown in commands(block.text):
        # A command imports what it needs only when it runs, and only a new interpreter shows that it can.
        assert_prints(versus(*words, expect=allowed_statuses(words[0], shown), fresh=words[0] != "compare"), shown)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page != UPGRADE_REVIEW and any(map(needs_nothing, blocks_of(page)))],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_commands(page):
    for name in set(re.findall(r"versus report (reports/\S+)", page.read_text())):
        shutil.copytree(ROOT / name, name)
    for block in filter(needs_nothing, blocks_of(page)):
        check(block)


def test_the_upgrade_review():
    review = Path("review.toml")
    for block in blocks_of(UPGRADE_REVIEW):
        if needs_nothing(block):
            check(block)
        elif block.place == OLD_SCRIPT:
            Path("build.sh").write_text(block.text)
        elif block.place == REVIEW:
            written = [line for line in review.read_text().splitlines() if line and not line.startswith("#")]
            assert [line for line in block.text.splitlines() if line][2:] == written
            review.write_text(block.text)
        elif block.place == ACCEPTANCE:
            review.write_text(review.read_text() + block.text)
    assert "error" not in versus("doctor", review)


@runs("README.md", "versus", "sh")
def test_the_first_command_installs_and_compares(block, monkeypatch):
    # The second command runs the tests, and .ci/run does that.
    first, _ = block.splitlines()
    shutil.copytree(ROOT, "clone", ignore=shutil.ignore_patterns(".*", "__pycache__", "reports", "tests"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    done = subprocess.run(["bash", "-c", first], cwd="clone", capture_output=True, text=True)
    assert done.returncode in VERDICTS, done.stderr
    (run,) = Path("clone/reports").iterdir()
    assert len(report(run)["models"]) == 3


@runs("model-lists.md", "TOML lists", "toml")
def test_the_model_list(block):
    Path("list.toml").write_text(block)
    versus("compare", "rtx-1.6", "rtx-1.7", "-m", "list.toml", "--rounds", "1", "--out", "run", expect=3)
    sizes = [row for row in report()["comparisons"] if row["metric"] == "engine_bytes"]
    assert [row["pairs"] for row in sizes] == [1] * 5


@runs("commands.md", "Python", "python")
def test_the_python_api(block):
    names = {}
    exec(block, names)
    assert names["result"].verdict == names["result"].report()["verdict"] == "inconclusive"
    assert list(names["samples"].target) == ["rtx-1.6", "rtx-1.7"]
    with pytest.raises(package.VersusError, match="two targets"):
        package.compare(["8.0"])

"""Runs the manual's `sh` blocks; its `console` blocks need a GPU or a cluster, so they get a dry run."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import versus as package
from tests.support.command_line import ROOT, versus

PAGES = [ROOT / "README.md", ROOT / "reports/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page, language):
    lines = (
        line.removeprefix("$ ") for block in blocks(page, language) for line in block.replace("\\\n", "").splitlines()
    )
    return [shlex.split(line)[1:] for line in lines if line.startswith("versus ")]


@pytest.fixture(autouse=True)
def models(inputs):
    shutil.copy(inputs / "gated_dynamic_batch.onnx", "model.onnx")
    shutil.copy(inputs / "plain.onnx", "other.onnx")


@pytest.mark.network
@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page, "sh") + commands(page, "console")], ids=lambda page: page.name
)
def test_commands(page):
    for words in commands(page, "sh"):
        assert versus(*words, expect=(0, 1, 3) if words[0] in ("compare", "report", "resume") else 0)
    for words in commands(page, "console"):
        # The manual's hosts are not ours to reach.
        local = re.sub(r" --host \S+", "", shlex.join(words))
        assert "a round" in versus(*shlex.split(local), "--dry-run")


def test_the_model_list():
    Path("list.toml").write_text(blocks(ROOT / "docs/model-lists.md", "toml")[0])
    assert "10 builds a round" in versus("compare", "8.6", "10.8", "-m", "list.toml", "--dry-run")


@pytest.mark.network
def test_the_python_api():
    names = {}
    exec(blocks(ROOT / "docs/commands.md", "python")[0], names)
    assert names["result"].verdict == names["result"].report()["verdict"] == "inconclusive"
    assert list(names["samples"].target) == ["rtx-1.6", "rtx-1.7"]
    with pytest.raises(package.VersusError, match="two targets"):
        package.compare(["8.0"])


def test_the_review_file():
    Path("review.toml").write_text(blocks(ROOT / "docs/review-files.md", "toml")[0])
    assert "4 builds a round" in versus("compare", "review.toml", "--dry-run")

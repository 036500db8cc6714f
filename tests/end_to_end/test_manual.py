"""Runs the manual's commands.

Those of an `sh` block must work. In a `console` block, a command must print the lines that are shown under it, and exit
with 2 if they show an error. One with no lines needs a GPU or a cluster, and gets a dry run.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import versus as package
from tests.support.command_line import ROOT, versus
from tests.support.manual import PAGES, block, blocks, text_of

pytestmark = pytest.mark.slow

VERDICTS = (0, 1, 3)


@pytest.fixture(autouse=True)
def models(inputs):
    for names, source in ((("model", "detector"), "gated_dynamic_batch"), (("other", "classifier"), "plain")):
        for name in names:
            shutil.copy(inputs / f"{source}.onnx", f"{name}.onnx")


def commands(content):
    """Each command's words, with the lines under it."""
    for each in re.split(r"^(?:\$ )?(?=versus )", content.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *shown = each.splitlines()
        yield shlex.split(command)[1:], [line for line in shown if line.strip()]


def lasting(line):
    """What is the same on every machine: nothing from the first timing on, and not whether that counts as improved."""
    line = re.split(r"[\d.]+ [µm]?s\b|…", " ".join(line.split()))[0]
    return line.replace("1 improved", "1 fine").strip()


def allowed_statuses(command, shown):
    if any(line.startswith("error:") for line in shown):
        return 2
    if command in ("compare", "report", "resume"):
        return VERDICTS
    return 0


def check(language, content):
    for words, shown in commands(content):
        if language == "console" and not shown:
            # The manual's hosts are not ours to reach.
            local = re.sub(r" --host \S+", "", shlex.join(words))
            assert "a round" in versus(*shlex.split(local), "--dry-run")
            continue
        # A command imports what it needs only when it runs, and only a new interpreter shows that it can.
        said = versus(*words, expect=allowed_statuses(words[0], shown), fresh=words[0] != "compare")
        printed = map(lasting, said.splitlines())
        for wanted in filter(None, map(lasting, shown)):
            assert any(line.startswith(wanted) for line in printed), f"{wanted}\nis not in its place in:\n{said}"


@pytest.mark.network
@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if page.name != "upgrade-review.md" and re.search("^(\\$ )?versus ", page.read_text(), re.MULTILINE)
    ],
    ids=lambda page: page.name,
)
def test_commands(page):
    for name in set(re.findall(r"versus report (reports/\S+)", page.read_text())):
        shutil.copytree(ROOT / name, name)
    for language, content in blocks(page.read_text()):
        if language in ("sh", "console"):
            check(language, content)


@pytest.mark.network
def test_the_upgrade_review():
    review = Path("review.toml")
    for language, content in blocks(text_of("upgrade-review.md")):
        if language == "bash":
            Path("build.sh").write_text(content)
        elif language == "console":
            check(language, content)
        elif content.startswith("[[accept]]"):
            review.write_text(review.read_text() + content)
        elif language == "toml":
            written = [line for line in review.read_text().splitlines() if line and not line.startswith("#")]
            assert [line for line in content.splitlines() if line][2:] == written
            review.write_text(content)
    assert "error" not in versus("doctor", review)


@pytest.mark.network
def test_the_workflows_steps_leave_a_summary_and_a_junit_file_after_a_no_go():
    Path(".venv").symlink_to(sys.prefix)
    Path("review.toml").write_text(
        'targets = ["rtx-1.4", "rtx-1.7"]\ngate = "size"\n[[model]]\npath = "model.onnx"\ndims = { batch = "1:2:4" }'
    )
    # The second job needs a GPU, so the tests of `verify` run its last step.
    first_job = block("ci.md", "yaml").partition("  engines:")[0]
    _install, *steps = re.findall(r"^ +run: (.*)", first_job, re.MULTILINE)
    variables = os.environ | {"GITHUB_STEP_SUMMARY": "summary.md", "PYTHONPATH": str(ROOT)}
    assert [subprocess.run(["bash", "-e", "-c", step], env=variables, check=False).returncode for step in steps] == [
        1,
        0,
    ]
    assert Path("summary.md").read_text().startswith("## ✗ NO-GO")
    assert "<failure" in Path("review/junit.xml").read_text()


def test_the_model_list():
    Path("list.toml").write_text(block("model-lists.md", "toml"))
    assert "10 builds a round" in versus("compare", "8.6", "10.8", "-m", "list.toml", "--dry-run")


@pytest.mark.network
def test_the_python_api():
    names = {}
    exec(block("commands.md", "python"), names)
    assert names["result"].verdict == names["result"].report()["verdict"] == "inconclusive"
    assert list(names["samples"].target) == ["rtx-1.6", "rtx-1.7"]
    with pytest.raises(package.VersusError, match="two targets"):
        package.compare(["8.0"])


def test_the_review_file():
    Path("review.toml").write_text(block("review-files.md", "toml"))
    assert "4 builds a round" in versus("compare", "review.toml", "--dry-run")

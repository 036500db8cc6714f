"""The terminal's summary, `report.md` and `ticket.md`, word for word.

After a change of wording, run this with VERSUS_TEST_REWRITE=1, and read the difference. Figures are pinned elsewhere.
"""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

from tests.support.command_line import FIXTURES, ROOT, in_process
from tests.support.released import restore

RECORDED = {"h100": "h100-tensorrt-8.5-to-8.6", "fleet": "fleet-four-versions"}


@pytest.mark.parametrize("name", [*RECORDED, "levels-and-preview", "same-version", "example-h200-does-not-load"])
def test_the_words(name, capsys):
    if name in RECORDED:
        shutil.copytree(ROOT / "reports" / RECORDED[name], "run")
    else:
        restore(name)
    in_process("report", "run")
    found = {"terminal.txt": capsys.readouterr().out, "report.md": Path("run/report.md").read_text()}
    assert in_process("ticket", "run") == 0
    with zipfile.ZipFile("run/ticket.zip") as archive:
        found["ticket.md"] = archive.read("ticket.md").decode()
    for file, text in found.items():
        golden = FIXTURES / "golden" / name / file
        if os.environ.get("VERSUS_TEST_REWRITE"):
            golden.parent.mkdir(parents=True, exist_ok=True)
            golden.write_text(text)
        assert text == golden.read_text()
    if name in RECORDED:
        assert found["report.md"] == (ROOT / "reports" / RECORDED[name] / "report.md").read_text()

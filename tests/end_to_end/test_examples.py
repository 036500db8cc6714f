"""Real run folders of format 1, which every release must open whole."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from tests.support.command_line import ROOT, report, row, rows, samples, versus
from versus.store.folder import RunFolder

EXAMPLES = {"slower-builds": (1, 79), "h200-inference": (0, 29), "h200-does-not-load": (1, 3)}
"""The exit status of each, and its number of samples."""


def copy(name):
    return shutil.copytree(ROOT / f"reports/example-{name}", Path("run"))


def lost(old, new, place=""):
    """The places where `new` lacks a value of `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [each for key in old for each in lost(old[key], new.get(key, ...), f"{place}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [
            each for index, pair in enumerate(zip(old, new, strict=True)) for each in lost(*pair, f"{place}.{index}")
        ]
    return [] if new == (pytest.approx(old) if isinstance(old, float) else old) else [place]


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_value_of_the_record_is_read(name):
    folder = RunFolder.open(copy(name))
    assert len(folder.samples) == EXAMPLES[name][1]
    assert not lost(json.loads(Path("run/run.json").read_text()), folder.run.model_dump(mode="json"))
    assert not lost(samples(purpose=None), [sample.model_dump(mode="json") for sample in folder.samples])
    assert all(folder.log(sample) for sample in folder.samples if sample.log)


@pytest.mark.parametrize("name", EXAMPLES)
def test_it_is_judged_as_its_report_says_and_makes_a_ticket(name):
    kept = report(copy(name))
    versus("report", "run", expect=EXAMPLES[name][0])
    assert not lost(kept, report())
    versus("ticket", "run")
    assert any(each.endswith("ticket.md") for each in zipfile.ZipFile("run/ticket.zip").namelist())


def test_an_engine_that_does_not_load_is_newly_failing():
    said = versus("report", copy("h200-does-not-load"), expect=1)
    assert (row()["outcome"], row()["stage"], row()["gpu"]) == ("newly-failing", "load", "NVIDIA H200")
    assert "The engine cannot run on this GPU" in row()["error"]
    assert "its engines do not load" in said


def test_what_a_real_gpu_showed_is_said():
    said = versus("report", copy("h200-inference"))
    assert [each["candidate_median"] < 0.001 for each in rows(metric="outputs")] == [True] * 3
    assert "Batching pays: an item takes 511 µs at batch 1 and 46.0 µs at batch 64" in said
    assert "did not shift: 1.72 ms over 1,000 runs. From the start, that is 3.4 times the 511 µs" in said
    assert "Enqueueing takes most of the latency of resnet18 · batch 1, so" in said

"""Outputs that are broken, and outputs that only look it, on real releases. `make_cases.py` says what each one is."""

from pathlib import Path

import pytest

from tests.inputs import make_cases, make_faults
from tests.support.command_line import compare, row, rows, versus

pytestmark = [pytest.mark.network, pytest.mark.slow]
EXPECTED = {
    "empty_mask": ("regressed", "output-differs"),
    "shifted_ids": ("regressed", "output-differs"),
    "second_choice": ("regressed", "output-differs"),
    "new_infinities": ("regressed", "new-non-finite"),
    "ignores_input": ("regressed", "output-differs"),
    "log_energies": ("within-margin", "outputs-compared"),
    "shared_overflow": ("within-margin", "both-sides-wrong"),
}


def test_broken_outputs_regress_and_a_shared_fault_is_named_in_every_format():
    for name in EXPECTED:
        getattr(make_cases, name)(Path(name))
    models = [f"--model={name}.toml" for name in EXPECTED]
    options = ["--infer", "--rounds", "2", "--gate", "outputs", "--junit", "run/junit.xml"]
    said = compare("ort-1.22", "ort-1.23", *options, *models, expect=1)
    assert {found["model"]: (found["outcome"], found["code"]) for found in rows(metric="outputs")} == EXPECTED
    (output,) = row(model="shared_overflow", metric="outputs")["outputs"]["outputs"]
    assert output["gap_from_referee"]["worst"]["place"][1] in (100, 400, 700)
    for text in (said, *(Path("run", name).read_text() for name in ("report.html", "report.md", "junit.xml"))):
        assert "y is wrong on both sides" in " ".join(text.split())
        assert "give real" not in text.lower()

    versus("report", "run", "--tolerance", "50%", expect=1)
    assert row(model="ignores_input", metric="outputs")["outcome"] == "within-margin"


@pytest.mark.parametrize(
    ("name", "status", "says"),
    [
        ("pressure", 1, "NaN or infinite"),
        ("float_classes", 1, "of its ids"),
        ("item_ids", 1, "of its ids"),
        ("heat_peaks", 0, "near ties can flip"),
        ("cut_pixels", 0, "image differs from the baseline by 0%"),
    ],
)
def test_each_output_is_judged_by_its_kind(name, status, says):
    make_faults.write(name, Path.cwd())
    compare(f"{name}.toml", expect=status)
    assert says in row(metric="outputs")["note"]

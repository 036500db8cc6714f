"""From wrong outputs to a cure: on the double of a GPU with the real referee, and on the real builder."""

import hashlib
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from tests.inputs.make_models import model, value
from tests.support.command_line import compare, report, row, samples, versus
from tests.support.scripted_models import overflowing, scripted

FP16 = ["--precision", "fp16", "--infer", "--gate", "outputs"]


@pytest.mark.usefixtures("gpu")
class TestOnTheDoubleOfAGpu:
    def test_the_overflow_is_named_and_pinned_and_the_pasted_lines_pass(self, trt):
        overflowing(Path("m.onnx"), {"8.6": {"overflows_unless": ["grow", "shrink"]}})
        targets = trt("8.5", "8.6")
        said = compare(*targets, "-m", "m.onnx", *FP16, "--try-remedies", "--keep-engines", expect=1)
        assert "fp16-overflow" in report()["findings_codes"]
        assert "grow (Mul)" in said
        (remedy,) = report()["remedies"]
        assert remedy["cures"]
        assert "--precisionConstraints=obey" in remedy["trtexec"]
        # One build of the baseline, two to be sure of the fault, and two of the first remedy, which is free.
        assert len(samples()) == 5
        kept = json.loads(Path("run/run.json").read_text())["slots"][0]["engines"]
        assert len(kept) == 3
        assert all(
            hashlib.sha256(Path("run", each["file"]).read_bytes()).hexdigest() == each["sha256"]
            for each in kept.values()
        )

        Path("run").rename("first")
        Path("review.toml").write_text(f'[[model]]\npath = "m.onnx"\n{remedy["review"]}')
        assert "3 builds of each case" in compare(*targets, "review.toml", *FP16, expect=0)
        assert report()["overflows"] == []

    def test_outputs_that_both_sides_lose_are_cured_and_exported_too(self, trt):
        overflowing(Path("m.onnx"), {"*": {"overflows_unless": ["grow", "shrink"]}})
        said = compare(*trt("8.5", "8.6"), "-m", "m.onnx", *FP16, "--max-rounds", "2", "--try-remedies", expect=3)
        assert "y is wrong on both sides: it is constant" in said
        assert "fp16-overflow" in report()["findings_codes"]
        versus("export", "run", "--out", "upgraded")
        assert "--layerPrecisions='grow:fp32,shrink:fp32'" in Path("upgraded/build.sh").read_text()

    @pytest.mark.slow
    def test_engines_that_may_be_right_by_chance_are_built_until_one_is_not_and_then_pinned(self, trt, tmp_path):
        lucky = {"overflows_unless": ["grow", "shrink"], "counter": str(tmp_path / "builds"), "unlucky_builds": [5]}
        overflowing(Path("m.onnx"), {"8.6": lucky})
        said = compare(*trt("8.5", "8.6"), "-m", "m.onnx", *FP16, "--try-remedies", expect=1)
        assert "in 1 of 5 builds" in said
        assert "grow (Mul)" in said
        assert [each["cures"] for each in report()["remedies"]] == [True]

    @pytest.mark.slow
    def test_a_go_that_no_pins_secure_rests_on_more_builds_and_says_so(self, trt):
        overflowing(Path("m.onnx"))
        said = compare(*trt("8.5", "8.6"), "-m", "m.onnx", *FP16, "--max-rounds", "5", expect=0)
        assert "5 builds of each case" in said
        assert [each["target"] for each in samples()].count("python:trt-8.5") == 3
        assert "the builder picks precisions by timing" in said
        assert report()["overflows"][0]["pinned"] == ["grow", "shrink"]
        assert "are not pinned" in versus("export", "run", "--out", "upgraded")

    @pytest.mark.slow
    def test_with_a_warm_cache_each_build_against_chance_gets_a_cache_of_its_own(self, trt):
        overflowing(Path("m.onnx"))
        warm = ["--timing-cache", "warm", "--max-rounds", "4"]
        assert "4 builds of each case" in compare(*trt("8.5", "8.6"), "-m", "m.onnx", *FP16, *warm, expect=0)
        taken = [json.loads(line) for line in Path("run/samples.jsonl").read_text().splitlines()]
        purposes = [each["purpose"] for each in taken if (each["target"], each["model"]) == ("python:trt-8.6", "m")]
        assert " ".join(purposes).count("priming timed") == 4

    def test_where_nothing_overflows_it_says_so_and_the_remedies_end_in_fp32(self, trt):
        scripted(Path("m.onnx"), {"8.6": {"overflows_unless": ["no such node"]}})
        compare(*trt("8.5", "8.6"), "-m", "m.onnx", *FP16, "--try-remedies", expect=1)
        assert "no-fp16-overflow" in report()["findings_codes"]
        cures = [each["change"] for each in report()["remedies"] if each["cures"]]
        assert cures == ["fp32"]
        assert len(report()["remedies"]) > 3


@pytest.mark.network
def test_the_real_builder_gets_a_converted_copy_and_the_model_is_left_alone():
    before = overflowing(Path("m.onnx")).read_bytes()
    assert "--convert" in compare("rtx-1.6", "rtx-1.7", "-m", "m.onnx", "--precision", "fp16", "--dry-run", expect=2)
    compare("rtx-1.6", "rtx-1.7", "-m", "m.onnx", "--precision", "fp16", "--convert", "--rounds", "1", expect=3)
    assert [each["status"] for each in samples()] == ["ok", "ok"]
    assert row(metric="interface")["outcome"] == "within-margin"
    (copy,) = json.loads(Path("run/run.json").read_text())["models"][0]["target_files"].values()
    assert copy["converted"]["in_fp32"] == ["grow", "shrink"]
    assert [each["shown_to_pass"] for each in report()["fp16_files"]] == [True]
    assert "grow, shrink" in Path("run/report.html").read_text()
    assert Path("m.onnx").read_bytes() == before


@pytest.mark.network
def test_without_infer_a_copy_is_made_for_the_given_inputs_and_simulated_on_them():
    nodes = [make_node("Mul", ["x", "x"], ["squares"], "square"), make_node("Sqrt", ["squares"], ["root"], "back")]
    nodes.append(make_node("Neg", ["root"], ["y"], "last"))
    onnx.save(model(nodes, [value("x", [1, 8])], [value("y", [1, 8])]), "m.onnx")
    np.savez("large.npz", x=np.linspace(1, 1000, 8, dtype=np.float32).reshape(1, 8))
    asked = ["--vs", "precision=fp16", "--convert", "--inputs", "large.npz", "--rounds", "1"]
    said = compare("rtx-1.7", "-m", "m.onnx", *asked, expect=3)
    (copy,) = json.loads(Path("run/run.json").read_text())["models"][0]["target_files"].values()
    assert "With FP16 rounding simulated on 1 sample, it passes" in said
    assert "generated values" not in said
    assert "sides are the same" not in said
    assert copy["converted"]["in_fp32"] == ["square", "back", "last"]

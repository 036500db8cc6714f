"""Outputs over the whole profile: which shapes are tried, what they are fed, and how they are judged."""

import json
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.support.command_line import in_process
from tests.support.fake_runtime import Behaviour, by_side, files, measure, outcome_of
from tests.support.made_up_runs import judged, load, reported
from versus.base.errors import InputError
from versus.inputs import sweep_feeds
from versus.inputs.generated import generate
from versus.inputs.sweep_feeds import points_to_sweep, write_sweep_feeds
from versus.measure.sweeps import SWEEPS_PER_BUILD
from versus.models import shapes
from versus.models.model import Role, Sizes
from versus.models.request import ShapeRequest
from versus.models.sweep import points_of
from versus.models.tensors import Input
from versus.report import html, junit, markdown
from versus.store.sample import REFEREE

RANGE = {"infer": True, "dim": ["batch=1:4:32"]}
DECODER = {"ids": [1, "n"], "cache": [1, "past", 4], "mask": [1, "total"]}
CRASHES = Behaviour(ends=("infer", "crash"))


def points(inputs, **asked):
    inputs = [Input(name=name, dtype="float32", dims=dims) for name, dims in inputs.items()]
    return points_of(inputs, shapes.resolve("net", inputs, ShapeRequest(**asked)).sizes)


def at(batches, behaviour):
    return Behaviour(at_shape=lambda shape: behaviour if shape[0] in batches else None)


def rows_of(analysis):
    return {row["metric"]: row for row in reported(analysis)["comparisons"]}


def sweeps_on(world, target):
    return [request for name, request in world.runs if name == target and request["output_room"]]


def test_a_fixed_shape_has_no_sweep():
    assert points({"x": [1, 3]}) == points({"x": ["batch", 3]}) == {}


def test_the_ends_and_odd_sizes_between_are_tried_and_names_move_together():
    found = points({"ids": ["batch", "n"], "mask": ["batch", "n"]}, dims={"batch": (1, 4, 16), "n": (2, 64, 512)})
    smallest, *_, largest = found
    assert (smallest, largest) == ("batch=1, n=2", "batch=16, n=512")
    assert {"batch=1, n=512", "batch=16, n=2"} <= found.keys()
    assert all(each.shapes["ids"] == each.shapes["mask"] for each in found.values())
    assert sum(each.shapes["ids"][1] % 2 for each in found.values()) == 2
    assert len(found) <= 8


def test_a_size_between_keeps_the_stride_that_the_range_has():
    found = points({"x": [1, 3, "h", "w"]}, dims={"h": (64, 224, 640), "w": (64, 224, 640)})
    between = [each.shapes["x"][2:] for each in found.values() if not {64, 224, 640} & set(each.shapes["x"])]
    assert [size for size in between if size[0] % 32 == size[1] % 32 == 0]


def test_a_sum_of_dimensions_follows_them():
    inputs = {"ids": [1, "n"], "cache": [1, "past", 4], "mask": [1, "past + n"]}
    found = points(inputs, dims={"n": (1, 4, 16), "past": (0, 8, 100)}).values()
    assert len(found) > 4
    assert all(each.shapes["mask"][1] == each.shapes["ids"][1] + each.shapes["cache"][1] for each in found)


def test_a_sum_can_be_said_of_a_dimension_that_only_has_a_name():
    found = points(DECODER, dims={"n": (1, 4, 16), "past": (0, 8, 100), "total": "past + n"}).values()
    assert max(each.shapes["mask"][1] for each in found) == 116
    assert all(each.shapes["mask"][1] == each.shapes["ids"][1] + each.shapes["cache"][1] for each in found)


def test_where_a_sum_is_capped_each_of_its_parts_goes_as_far_as_it_can():
    sizes = ((1, 0, 1), (4, 8, 12), (64, 64, 64))
    ends = [{"ids": [1, n], "cache": [1, past, 4], "mask": [1, total]} for n, past, total in sizes]
    found = points(DECODER, dims={"total": "past + n"}, minimum=ends[0], optimum=ends[1], maximum=ends[2])
    assert {label for label, each in found.items() if each.role is Role.TOP} == {"n=63, past=1", "n=1, past=63"}
    assert all(each.shapes["mask"][1] == each.shapes["ids"][1] + each.shapes["cache"][1] for each in found.values())


def test_one_dimension_can_be_said_to_equal_another():
    found = points({"ids": [1, "n"], "mask": [1, "m"]}, dims={"n": (1, 4, 16), "m": "n"}).values()
    assert len(found) > 3 and all(each.shapes["ids"] == each.shapes["mask"] for each in found)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"dims": {"total": "pats + n"}}, "no dimension is called 'pats'.*did you mean past"),
        ({"dims": {"total": "past + n", "past": "total - n"}}, "past has a formula too"),
        (
            {"dims": {"total": "past + n"}, "run": {"ids": [1, 2], "cache": [1, 3, 4], "mask": [1, 9]}},
            r"is to run at 9, and past \+ n is 5",
        ),
    ],
)
def test_a_formula_that_cannot_hold_is_refused(asked, message):
    with pytest.raises(InputError, match=message):
        points(DECODER, **asked)


@pytest.mark.parametrize("text", ["total=past**2", "total=open(past)", "total=1+2", "batch=many"])
def test_text_that_is_no_formula_is_refused(text):
    with pytest.raises(InputError, match="cannot read"):
        load(*files("net"), dim=[text])


def test_height_and_width_part_and_a_mask_follows_its_image():
    ends = ({"image": [1, 3, size, size], "mask": [1, size, size]} for size in (32, 64, 128))
    inputs = {"image": [1, 3, None, None], "mask": [1, None, None]}
    found = points(inputs, **dict(zip(("minimum", "optimum", "maximum"), ends, strict=True))).values()
    apart = [each.shapes for each in found if each.role is Role.APART]
    assert [each["image"][2:] for each in apart] == [each["mask"][1:] for each in apart] == [[32, 64], [64, 32]]


def test_axes_of_one_made_up_name_never_part():
    ends = ({"a": [1, size, size], "b": [1, size]} for size in (1, 20, 99))
    inputs = {"a": [1, "unk__1", "unk__1"], "b": [1, "unk__1"]}
    found = points(inputs, **dict(zip(("minimum", "optimum", "maximum"), ends, strict=True))).values()
    assert not any(each.role.is_a_trial for each in found)


def test_unnamed_axes_of_two_inputs_part_only_in_trials_that_cannot_broadcast():
    ends = ({"a": [1, size], "b": [1, size]} for size in (1, 20, 99))
    found = points({"a": [1, None], "b": [1, None]}, **dict(zip(("minimum", "optimum", "maximum"), ends, strict=True)))
    parted = [each for each in found.values() if each.shapes["a"] != each.shapes["b"]]
    assert {(each.role, each.shapes["a"][1], each.shapes["b"][1]) for each in parted} == {
        (Role.UNTIED, 99, 20),
        (Role.UNTIED, 20, 99),
    }


def swept_rows(real, **options):
    """By the label of each shape of the sweep: the values of x, and whether they count as real."""
    np.savez("real.npz", x=real)
    (model,) = load(*files("net"), inputs=["real.npz"], infer=True, **options)
    feeds = write_sweep_feeds(model, model.file, None, "", points_to_sweep(model, None, "", []), Path("f"))
    found = {}
    for label, feed in feeds.items():
        place = feed.timed["x"]
        values = np.fromfile("f", "f", place.size // 4, offset=place.offset).reshape(place.shape)
        found[label] = values, not feed.generated
    return found


def test_a_batch_is_made_of_different_samples_and_stays_real():
    real = np.random.default_rng(0).random((40, 8), "f")
    for values, is_real in swept_rows(np.repeat(real, 2, axis=0), dim=["batch=1:1:32"]).values():
        assert is_real and len(np.unique(values, axis=0)) == len(values)
        assert {row.tobytes() for row in values} <= {row.tobytes() for row in real}


@pytest.mark.parametrize("samples", [1, 3])
def test_too_few_samples_are_also_run_with_their_repeats_altered(samples):
    real = np.random.default_rng(0).random((samples, 8), "f") + 1
    found = swept_rows(real, dim=["batch=1:1:32"])
    (repeated, is_real), (varied, counts_as_real) = found["batch=32"], found["batch=32 with varied rows"]
    assert (len(np.unique(repeated, axis=0)), is_real) == (samples, True)
    assert (len(np.unique(varied, axis=0)), counts_as_real) == (32, False)
    assert varied.min() > 0 and varied.max() <= real.max()


def test_the_generated_rows_of_a_large_batch_differ():
    item, sizes = Input(name="x", dtype="float32", dims=["batch", 8]), Sizes(shapes=([64, 8],) * 3, batched=True)
    for number in range(4):
        assert len(np.unique(generate(item, number, [item], {"x": [64, 8]}, sizes), axis=0)) == 64


def test_the_users_values_are_cut_and_repeated(tmp_path):
    real = np.arange(32, dtype="f").reshape(4, 8)
    np.savez("real.npz", x=real)
    (model,) = load(*files("net"), inputs=["real.npz"], **RANGE)
    feeds = write_sweep_feeds(model, model.file, None, "", points_of(model.file.inputs, model.profiles[""]), Path("f"))
    for label, rows in (("batch=1", real[:1]), ("batch=32", np.tile(real, (8, 1)))):
        place = feeds[label].timed["x"]
        assert np.array_equal(np.fromfile("f", "f", place.size // 4, offset=place.offset), rows.ravel())
        assert feeds[label].generated == []


@pytest.mark.parametrize("batch", [1, 32])
def test_wrong_outputs_at_one_end_are_a_no_go_that_names_the_shape(batch):
    analysis = outcome_of(by_side({("8.5", "net"): at({batch}, Behaviour(scale=2))}), **RANGE)
    assert reported(analysis)["verdicts"][0]["reason"] == f"net gives wrong outputs at batch={batch}"
    assert rows_of(analysis)["outputs"]["shape"]["shapes"] == {"x": [batch, 8]}


def test_a_fault_that_both_sides_share_at_one_shape_passes_and_is_named():
    wrong = at({32}, Behaviour(scale=2))
    analysis = outcome_of(by_side({("8.0", "net"): wrong, ("8.5", "net"): wrong}), **RANGE)
    row = rows_of(analysis)["outputs"]
    assert (analysis.verdict, row["code"], row["shape"]["label"]) == ("go", "both-sides-wrong", "batch=32")


def test_a_crash_at_one_shape_is_newly_failing_and_the_others_are_still_compared():
    analysis = outcome_of(by_side({("8.5", "net"): at({1}, CRASHES)}), **RANGE)
    rows = rows_of(analysis)
    assert reported(analysis)["verdicts"][0]["reason"] == "net no longer runs at batch=1"
    assert (rows["status"]["outcome"], rows["status"]["status"]) == ("newly-failing", "crash")
    assert "batch=32" in rows["outputs"]["swept"] and rows["latency_seconds"]["outcome"] == "within-margin"


def test_a_crash_at_one_shape_now_and_then_is_no_go_either():
    analysis = outcome_of(by_side({("8.5", "net"): [Behaviour(), at({32}, CRASHES)]}), **RANGE)
    assert (analysis.verdict, rows_of(analysis)["status"]["outcome"]) == ("inconclusive", "flaky")


def test_a_shape_that_the_baseline_does_not_run_is_named_and_tried_only_once():
    fails, why = at({32}, CRASHES), "the baseline fails there"
    world = by_side({("8.0", "net"): fails, ("8.5", "net"): fails})
    (verdict,) = reported(outcome_of(world, **RANGE))["verdicts"]
    assert (verdict["verdict"], verdict["not_tested"]) == ("go", [f"net at batch=32 ({why})"])
    largest = [each["sets"][-1]["x"]["shape"][0] for side in ("8.0", "8.5") for each in sweeps_on(world, side)]
    assert largest.count(32) == 1


def test_a_shape_past_the_bound_is_named(monkeypatch):
    monkeypatch.setattr(sweep_feeds, "MOST_SWEPT_BYTES", 31 * 8 * 4)
    (verdict,) = reported(outcome_of(by_side({}), **RANGE))["verdicts"]
    assert (verdict["verdict"], verdict["not_tested"]) == ("go", ["net at batch=27 (too large to try)"])
    assert "batch=32" in verdict["rests_on"]["swept"]["net"]


def test_a_top_that_is_too_large_is_no_go(monkeypatch):
    monkeypatch.setattr(sweep_feeds, "MOST_TOP_BYTES", 31 * 8 * 4)
    analysis = outcome_of(by_side({}), **RANGE)
    row = rows_of(analysis)["outputs"]
    assert (analysis.verdict, row["code"], row["shape"]["label"]) == ("inconclusive", "top-not-run", "batch=32")


def test_a_slow_top_gets_the_whole_time_limit_once_and_is_no_go_past_that():
    slow = at({32}, Behaviour(ends=("infer", "timeout")))
    world = by_side({("8.0", "net"): slow, ("8.5", "net"): slow})
    analysis = outcome_of(world, sample_timeout="1h", **RANGE)
    assert analysis.verdict == "inconclusive" and "raise --sample-timeout" in rows_of(analysis)["outputs"]["note"]
    at_the_top = [each for each in sweeps_on(world, "8.0") if each["sets"][-1]["x"]["shape"][0] == 32]
    assert [each["timeout"] for each in at_the_top] == [120, 3600]


def test_a_shape_that_the_model_refuses_is_blamed_on_nobody():
    refuses = at({27, 32}, Behaviour(ends=("infer", "raised")))
    # The baseline runs the shape between and gives nonsense, which proves nothing against the candidate.
    lenient = at({32}, Behaviour(ends=("infer", "refused")))
    world = by_side({(REFEREE, "net"): refuses, ("8.0", "net"): lenient, ("8.5", "net"): refuses})
    (verdict,) = reported(outcome_of(world, **RANGE))["verdicts"]
    assert verdict["verdict"] == "go"
    assert verdict["not_tested"] == ["net at batch=27 and batch=32 (the model itself cannot run there)"]


def test_only_a_builds_first_samples_sweep():
    world = by_side({})
    measure(world, rounds=6, **RANGE)
    assert len(sweeps_on(world, "8.5")) == SWEEPS_PER_BUILD


def test_a_ticket_has_the_inputs_of_the_shape_that_fails():
    folder = measure(by_side({("8.5", "net"): at({32}, CRASHES)}), **RANGE)
    in_process("ticket", folder.path)
    with zipfile.ZipFile(folder.path / "ticket.zip") as packed:
        assert json.loads(packed.read("inputs/values.json"))["x"]["shape"] == [32, 8]
        page = packed.read("ticket.md").decode()
    assert "running at batch=32 newly-failing" in page and "--shapes=x:32x8" in page


def test_every_format_says_what_a_go_rests_on():
    analysis = outcome_of(by_side({}), rounds=3, gate=["latency,outputs"], **RANGE)
    basis = reported(analysis)["verdicts"][0]["rests_on"]
    assert basis["margins"]["latency_seconds"] == 0.1 and basis["fewest_builds"] == 3
    assert basis["swept"]["net"][0] == "batch=1"
    in_junit = ElementTree.fromstring(junit.render(analysis)).find(".//system-out").text
    for text in (basis["text"], html.render(analysis), markdown.render(analysis), in_junit):
        assert all(part in text for part in ("10% in latency", "batch=32", "3 builds", "unseen 51% of the time"))


def test_a_no_go_rests_on_nothing():
    assert reported(judged([1, 1, 1], [9, 9, 9]))["verdicts"][0]["rests_on"] is None


def test_every_gating_metric_has_its_row_on_screen(capsys):
    folder = measure(by_side({}), infer=True, gate=["size,host-memory,gpu-memory,interface"])
    in_process("report", folder.path)
    rows = capsys.readouterr().out.partition("How sure")[0]
    assert all(title in rows for title in ("size", "host memory", "GPU memory", "interface"))

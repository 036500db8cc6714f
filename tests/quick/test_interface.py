"""The names, types, sizes, formats and order of an engine's inputs and outputs."""

from pathlib import Path

import pytest

from tests.support.command_line import in_process
from tests.support.fake_runtime import Behaviour, by_side, faked, files, measure, outcome_of
from tests.support.made_up_runs import INTERFACE, judged, reported
from versus import load_run
from versus.base.errors import InputError
from versus.base.events import Listener
from versus.reduce.start import folder_for
from versus.report import html

X, Y = INTERFACE
WIDER = {("8.5", "net"): Behaviour(interface=(X | {"dtype": "int64"}, Y))}
DETECTOR = IMAGE, BOXES, SCORES = (
    X | {"sizes": [None, 8], "index": 0},
    Y | {"name": "boxes", "sizes": [None, 4], "index": 1},
    Y | {"name": "scores", "sizes": [None, 80], "index": 2},
)
IN_ORDER, SWAPPED = ["x", "boxes", "scores"], ["x", "scores", "boxes"]


def interface_row(report):
    return next(row for row in report["comparisons"] if row["metric"] == "interface")


@pytest.mark.parametrize(
    ("ports", "to_do"),
    [
        ((X | {"dtype": "int64"}, Y), "feed x as int64, not float32"),
        ((X, Y | {"rank": 3}), "read y with rank 3, not 2"),
        ((X, Y | {"name": "logits"}), "read y under the name logits"),
        ((X | {"format": "chw4"}, Y), "feed x in the format chw4, not linear"),
        ((Y,), "stop feeding x"),
        ((X, X | {"name": "mask"}, Y), "also feed mask: float32, rank 2, linear"),
    ],
)
def test_a_change_is_a_no_go_that_says_what_the_client_must_do(ports, to_do):
    analysis = outcome_of(by_side({("8.5", "net"): Behaviour(interface=ports)}))
    report = reported(analysis)
    assert (report["verdict"], interface_row(report)["outcome"]) == ("no-go", "regressed")
    assert f"Client: The code that calls net must {to_do}." in report["findings"]
    assert sum(each["changed"] for each in interface_row(report)["interface"]) == 1
    assert "<h4>Interface</h4>" in html.render(analysis)
    assert not [sample for sample in analysis.samples if sample.step == "verbose"]


@pytest.mark.parametrize("ports", [(Y, X), (X, Y | {"rank": None})])
def test_an_order_that_was_not_recorded_or_an_unknown_rank_is_no_change(ports):
    assert outcome_of(by_side({("8.5", "net"): Behaviour(interface=ports)})).verdict == "go"


def test_a_folder_without_sizes_and_order_is_not_judged_between_tensorrt_and_rtx():
    world = by_side({("rtx-1.7", "net"): WIDER["8.5", "net"]})
    report = reported(outcome_of(world, targets=("10.8", "rtx-1.7"), infer=True))
    assert (report["verdict"], interface_row(report)["outcome"]) == ("go", "not-applicable")


def judged_between(old, new, targets=("8.0", "8.5"), **options):
    sides = {(target, "net"): Behaviour(interface=ports) for target, ports in zip(targets, (old, new), strict=True)}
    return reported(outcome_of(by_side(sides), targets=targets, **options))


@pytest.mark.parametrize(
    ("ports", "note", "to_do"),
    [
        (
            (IMAGE, BOXES, SCORES | {"sizes": [None, 81]}),
            "output scores changes its size from ?×80 to ?×81",
            "read scores with the size ?×81, not ?×80",
        ),
        (
            (IMAGE, SCORES | {"index": 1}, BOXES | {"index": 2}),
            "output boxes moves from index 1 to 2 and output scores moves from index 2 to 1",
            "read boxes by name or at index 2, not 1 and read scores by name or at index 1, not 2",
        ),
    ],
)
def test_another_fixed_size_or_order_is_a_no_go(ports, note, to_do):
    report = judged_between(DETECTOR, ports)
    assert (report["verdict"], interface_row(report)["note"]) == ("no-go", note)
    assert f"Client: The code that calls net must {to_do}." in report["findings"]


@pytest.mark.parametrize("unknown", [{"sizes": [None, None]}, {"sizes": [4, 80]}, {"sizes": None, "rank": None}])
def test_a_size_that_only_one_release_works_out_is_no_change(unknown):
    report = judged_between(DETECTOR, (IMAGE, BOXES, SCORES | unknown))
    assert (report["verdict"], interface_row(report)["note"]) == ("go", "same names, types, sizes, formats and order")


@pytest.mark.parametrize(
    ("old_orders", "new_orders", "verdict"),
    [
        ([SWAPPED], [IN_ORDER], "no-go"),
        ([IN_ORDER], [IN_ORDER, SWAPPED], "no-go"),
        ([SWAPPED], [SWAPPED], "go"),
        ([SWAPPED], [[]], "go"),
        ([SWAPPED, IN_ORDER], [IN_ORDER], "go"),
    ],
)
def test_the_order_of_the_engines_counts_where_both_were_loaded_and_the_baselines_is_steady(
    old_orders, new_orders, verdict
):
    def builds(orders):
        recorded = [{"interface": DETECTOR, "binding_order": order} for order in (orders * 3)[:3]]
        return [{"metrics": {"build_seconds": 1, "engine_bytes": 1e6}, "details": details} for details in recorded]

    assert judged(builds(old_orders), builds(new_orders)).verdict == verdict


@pytest.mark.parametrize("infer", [False, True])
def test_a_change_between_tensorrt_and_rtx_is_a_no_go(infer):
    report = judged_between(DETECTOR, (IMAGE | {"dtype": "int64"}, BOXES, SCORES), ("8.6", "rtx-1.7"), infer=infer)
    assert report["verdict"] == "no-go" and "client-must-change" in report["findings_codes"]


@pytest.mark.parametrize(
    ("options", "verdict"), [({}, "inconclusive"), ({"infer": True}, "go"), ({"gate": ["interface"]}, "go")]
)
def test_the_same_interface_on_rtx_does_not_stand_in_for_gates_that_cannot_be_compared(options, verdict):
    assert judged_between(DETECTOR, DETECTOR, ("10.8", "rtx-1.7"), **options)["verdict"] == verdict


def test_onnx_runtime_has_another_api():
    report = judged_between(DETECTOR, (IMAGE, BOXES), ("10.8", "ort-1.23"), infer=True)
    assert interface_row(report)["outcome"] == "not-applicable"


def test_an_accepted_change_still_tells_the_client():
    accepted = '[[accept]]\nmodel = "net"\nmetric = "interface"\nreason = "the client is changed"\n'
    Path("review.toml").write_text(f'[[model]]\npath = "{files("net")[0]}"\n{accepted}')
    with faked(by_side(WIDER)):
        in_process("compare", "8.0", "8.5", "review.toml", "--out", "run")
    report = load_run("run").report()
    assert report["verdict"] == "go" and "client-must-change" in report["findings_codes"]


def test_two_builds_that_fail_prove_nothing_by_their_interface():
    fails = Behaviour(ends=("build", "refused"))
    analysis = outcome_of(by_side({("8.0", "net"): fails, ("8.5", "net"): fails}), gate=["interface"])
    assert analysis.verdict == "inconclusive"


def test_it_has_no_margin_and_cannot_be_reduced():
    with pytest.raises(InputError, match="has no margin"):
        measure(by_side({}), margin=["interface=5%"])
    with pytest.raises(InputError, match="only the interface of net has changed"):
        folder_for(measure(by_side(WIDER)).path, None, None, Listener())

"""What near ties can explain and what they cannot: in altered samples, in loops, in lists, and against the referee."""

from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.inputs.make_faults import FLOAT, INT64, Graph, dense, ints, noise
from versus.base.stretch import NO_STRETCH, Stretch
from versus.config.output_rules import OutputRule
from versus.models.inspection import inspect
from versus.models.tensors import Output
from versus.models.value_sources import ValueSource
from versus.outputs.evidence import OutputEvidence
from versus.outputs.findings import Finding
from versus.outputs.gaps import Traits, gaps
from versus.outputs.records import Content, Gap
from versus.outputs.rounding import ROUNDING
from versus.outputs.rule import judge_output
from versus.outputs.tensors import Tensor

PASSES, NO_GO, UNDECIDED = "within-margin", "regressed", "undecided"
HALF = ROUNDING["fp16"]
CLASSES = Output(name="y", is_selected=True, keeps_its_order=True, sources=[ValueSource.INDEX])
LISTED_IDS = CLASSES.but(keeps_its_order=False)
LISTED_VALUES = LISTED_IDS.but(sources=[ValueSource.CHOSEN])
TOKENS = CLASSES.but(is_fed_back=True)


def gap_of(ours, theirs, output, stretch=NO_STRETCH, beside=None):
    """The gap of `y`, given as a list of samples. `beside` maps other listed outputs to both sides' samples."""
    sides, declared = {"y": (ours, theirs), **(beside or {})}, [output]
    declared += [LISTED_VALUES.but(name=name) for name in beside or {}]
    new, old = ({name: list(map(Tensor.of, pair[side])) for name, pair in sides.items()} for side in (0, 1))
    return gaps(new, old, Traits(rounding=HALF, declared=declared, batch=None, stretch=stretch))["y"]


def judged(output, real=True, **gaps_by_role):
    evidence = {"apart": [Gap()], "own_spread": [Gap()], "baseline_off": [Gap()], "candidate_off": [Gap()]}
    outcome, report = judge_output(
        OutputEvidence(
            name="y",
            rule=OutputRule(),
            tolerance=HALF.tolerance,
            content=Content.VARIED,
            is_random=False,
            is_selected=output.is_selected,
            inputs_are_real=real,
            has_guessed_inputs=False,
            knows_own_spread=True,
            **evidence | gaps_by_role,
        )
    )
    return outcome.value, report.finding


def outcome(ours, theirs, output, stretch=NO_STRETCH, real=True, beside=None):
    gap = gap_of(ours, theirs, output, stretch, beside)
    return judged(output, real and not stretch.is_altered, apart=[gap], candidate_off=[gap])[0]


def ids(*shape, classes=20):
    return np.random.default_rng(0).integers(0, classes, shape)


def changed(values, where):
    values = values.copy()
    values[where] += 1
    return values


# Samples that were repeated or altered


@pytest.mark.parametrize("wrong", [np.s_[:], np.s_[:, 64:], np.s_[3]], ids=["all", "late tokens", "one item"])
def test_most_ids_being_wrong_is_a_fault_on_altered_samples_and_undecided_on_generated_ones(wrong):
    tags = ids(8, 256)
    assert outcome([changed(tags, wrong)], [tags], CLASSES, Stretch(8, 8, is_altered=True)) == NO_GO
    assert outcome([changed(tags, wrong)], [tags], CLASSES, real=False) == UNDECIDED


@pytest.mark.parametrize(("batch", "expected"), [(41, PASSES), (4, UNDECIDED)])
def test_a_tie_among_many_varied_rows_does_not_bar_a_go(batch, expected):
    classes = ids(batch, classes=1000)
    assert outcome([changed(classes, 1)], [classes], CLASSES, Stretch(batch, is_altered=True)) == expected


@pytest.mark.parametrize("is_altered", [False, True])
def test_one_tie_in_a_row_that_fills_the_batch_is_still_one_tie(is_altered):
    classes = np.tile([3, 7], 32)
    assert outcome([changed(classes, np.s_[::2])], [classes], CLASSES, Stretch(32, 1, is_altered)) == UNDECIDED


@pytest.mark.parametrize("is_altered", [False, True])
def test_one_wrong_item_is_no_tie_however_often_the_rows_repeat(is_altered):
    tags = np.tile(ids(1, 32), (64, 1))
    assert outcome([changed(tags, 63)], [tags], CLASSES, Stretch(64, 1, is_altered)) == NO_GO


def test_one_flipped_row_that_repeats_with_its_batch_is_still_one_tie():
    keypoints = np.tile(noise(0, 1, 8, 2), (16, 1, 1))
    moved = keypoints.copy()
    moved[:, 2] = keypoints[:, 5]
    output = CLASSES.but(sources=[ValueSource.CHOSEN])
    assert outcome([moved], [keypoints], output, Stretch(16)) == UNDECIDED
    assert outcome([moved], [keypoints], output) == NO_GO


# Lists


def test_labels_that_left_their_boxes_are_wrong_labels():
    scores, boxes, labels = np.linspace(1, 0.1, 20, dtype="f")[None], noise(0, 1, 20, 4), ids(1, 20)
    rolled = [np.roll(labels, 1, axis=1)]
    beside = {"scores": ([scores], [scores]), "boxes": ([boxes], [boxes])}
    assert outcome(rolled, [labels], LISTED_IDS, beside=beside) == NO_GO
    beside["boxes"] = ([np.roll(boxes, 1, axis=1)], [boxes])
    assert outcome(rolled, [labels], LISTED_IDS, beside=beside) == UNDECIDED


@pytest.mark.parametrize("batch", [1, 4, 5])
def test_rows_that_tie_may_swap_in_a_batch_of_any_size(batch):
    scores = np.tile(np.repeat(np.linspace(1, 0.5, 50, dtype="f"), 2), (batch, 1))
    boxes = noise(0, batch, 100, 4)
    swapped = boxes[:, np.arange(100) ^ 1]
    tables = [[np.concatenate([side, scores[..., None]], axis=2)] for side in (swapped, boxes)]
    assert outcome(*tables, LISTED_VALUES) == PASSES
    assert outcome([swapped], [boxes], LISTED_VALUES, beside={"scores": ([scores], [scores])}) == PASSES


def test_one_other_row_in_a_list_that_shows_no_scores_is_one_tie_though_it_moves_the_rest():
    boxes = noise(0, 1, 60, 4)
    others = np.concatenate([boxes[:, :10], boxes[:, 11:], boxes[:, :1] / 2], axis=1)
    assert outcome([others], [boxes], LISTED_VALUES) == UNDECIDED
    assert outcome([noise(1, 1, 60, 4)], [boxes], LISTED_VALUES) == NO_GO


# Control flow


def subgraph(g, make, inputs, kinds):
    """The nodes that `make` adds, as a graph of their own. They stay in the main graph's count, for their names."""
    start = len(g.nodes)
    outputs = [helper.make_tensor_value_info(name, kind, None) for name, kind in zip(make(), kinds, strict=True)]
    graph = helper.make_graph(
        g.nodes[start:], "body", [helper.make_tensor_value_info(*typed) for typed in inputs], outputs
    )
    g.nodes[start:] = [helper.make_node("Identity", ["x"], [f"unused{at}"]) for at in range(start, len(g.nodes))]
    return graph


def state_and_ids(operator, feeds_back=False):
    """What `versus` reads of a graph whose If, Loop or Scan gives measurements, and ids that it chose among them."""
    g = Graph()
    g.input("x", [8, 8])

    def body(state):
        chosen = g.op("ArgMax", g.op("MatMul", state, dense(0, 8, 8)), axis=1, keepdims=0)
        added = g.op("Gather", noise(0, 8, 8), chosen) if feeds_back else "x"
        return [g.op("Tanh", g.op("Add", state, added)), chosen]

    if operator == "If":
        branches = {name: subgraph(g, lambda: body("x"), [], [FLOAT, INT64]) for name in ("then_branch", "else_branch")}
        state = g.op("If", np.array(True), **branches)
    elif operator == "Loop":
        inputs = [("round", INT64, []), ("goes_on", TensorProto.BOOL, []), ("state", FLOAT, [8, 8])]
        kinds = [TensorProto.BOOL, FLOAT, INT64]
        graph = subgraph(g, lambda: [g.op("Identity", "goes_on"), *body("state")], inputs, kinds)
        state = g.op("Loop", ints(4), np.array(True), "x", body=graph)
    else:
        graph = subgraph(g, lambda: body("state"), [("state", FLOAT, [8, 8]), ("row", FLOAT, [8])], [FLOAT, INT64])
        state = g.op("Scan", "x", "x", body=graph, num_scan_inputs=1)
    g.nodes[-1].output.append("chosen")
    g.output(state, "last", None).output("chosen", "y", None, INT64).save(Path("m.onnx"))
    return inspect(Path("m.onnx")).outputs


@pytest.mark.parametrize("operator", ["If", "Loop", "Scan"])
def test_each_output_of_control_flow_has_its_own_kind(operator):
    state, chosen = state_and_ids(operator)
    assert (state.sources, chosen.sources) == ([ValueSource.MEASURED], [ValueSource.INDEX])
    assert not chosen.is_fed_back


def test_one_tie_in_a_decoders_loop_changes_the_rest_of_its_text():
    _, output = state_and_ids("Loop", feeds_back=True)
    texts = list(ids(8, 1, 32, classes=500))
    assert outcome([changed(texts[0], np.s_[:, 2:]), *texts[1:]], texts, output) == UNDECIDED
    assert outcome([text + 1 for text in texts], texts, output) == NO_GO


def test_the_logits_of_such_a_loop_may_part_too():
    logits = noise(0, 1, 32, 50)
    parted = np.concatenate([logits[:, :4], noise(1, 1, 28, 50)], axis=1)
    assert outcome([parted], [logits], TOKENS.but(sources=[ValueSource.MEASURED])) == UNDECIDED


# Against the referee

BOXES, TAGS = noise(0, 100, 4), ids(1, 100)


@pytest.mark.parametrize(
    ("ours", "referees", "output", "real", "are_wrong"),
    [
        pytest.param(BOXES[:99], BOXES, LISTED_VALUES, True, False, id="one detection fewer"),
        pytest.param(BOXES[:80], BOXES, LISTED_VALUES, False, False, id="a fifth fewer, on generated inputs"),
        pytest.param(BOXES[:80], BOXES, LISTED_VALUES, True, True, id="a fifth fewer"),
        pytest.param(BOXES[:0], BOXES, LISTED_VALUES, False, True, id="no detections"),
        pytest.param(changed(TAGS[:, :4], (0, 1)), TAGS[:, :4], CLASSES, True, False, id="one id"),
        pytest.param(changed(TAGS, np.s_[:, :30]), TAGS, CLASSES, False, False, id="30 ids, on generated inputs"),
        pytest.param(changed(TAGS, np.s_[:, :30]), TAGS, CLASSES, True, True, id="30 ids"),
        pytest.param(TAGS + 1, TAGS, CLASSES, False, True, id="all ids, on generated inputs"),
    ],
)
def test_what_near_ties_can_explain_is_not_known_to_be_wrong(ours, referees, output, real, are_wrong):
    off = [gap_of([ours], [referees], output)]
    on_both_sides = judged(output, real, baseline_off=off, candidate_off=off)
    assert on_both_sides == (PASSES, Finding.BOTH_WRONG if are_wrong else Finding.AGREES)
    assert judged(output, real, baseline_off=off, apart=off)[0] == ("fixed" if are_wrong else PASSES)


def test_a_baseline_with_one_tie_is_not_wrong_beside_a_candidate_that_is_just_past_the_tolerance():
    one_tie, rounded = Gap(error=0.9, weighed=0.8, beyond_near_ties=0), Gap(error=0.08, weighed=0.06)
    assert judged(LISTED_VALUES, baseline_off=[one_tie], candidate_off=[rounded]) == (PASSES, Finding.AGREES)

"""Arrays in, an outcome out: the measures and the judge of one output together."""

import numpy as np
import pytest

from tests.inputs import make_cases
from versus.base.errors import InputError
from versus.config.output_rules import rule_for
from versus.config.read.options import read_value
from versus.models.tensors import Output
from versus.models.value_sources import ValueSource
from versus.outputs import tensors
from versus.outputs.contents import content
from versus.outputs.evidence import OutputEvidence
from versus.outputs.format_2 import with_tail_undecided
from versus.outputs.gaps import Traits, gaps
from versus.outputs.records import Gap
from versus.outputs.rounding import ROUNDING
from versus.outputs.rule import judge_output
from versus.outputs.tensors import Tensor

RANDOM = np.random.default_rng


def measured(ours, theirs, precision="fp16", selected=False, referee=None):
    ours, theirs, referee = (
        None if side is None else {"y": [Tensor.of(np.asarray(values)) for values in side]}
        for side in (ours, theirs, referee)
    )
    sources = [ValueSource.MEASURED] if theirs["y"][0].is_float and not selected else []
    output = Output(name="y", is_selected=selected, sources=sources)
    traits = Traits(rounding=ROUNDING[precision], declared=[output], wants_rows=lambda _: True)
    return gaps(ours, theirs, traits, referee)["y"]


def outcome(*sides, **options):
    return judged(*sides, **options)[0].value


def judged(ours, theirs, rule="elements", referee=None, precision="fp16", selected=False, **changes):
    def gap(one, other, referee=None):
        return [] if other is None else [measured(one, other, precision, selected, referee)]

    evidence = {
        "name": "y",
        "rule": rule_for("y", read_value("output", f"y={rule}")["outputs"]),
        "tolerance": ROUNDING[precision].tolerance,
        "content": content([Tensor.of(np.asarray(each)) for each in theirs], ROUNDING[precision].underflow, False),
        "apart": gap(ours, theirs, referee),
        "own_spread": gap(theirs, theirs),
        "baseline_off": gap(theirs, referee),
        "candidate_off": gap(ours, referee),
        "is_random": False,
        "is_selected": selected,
        "inputs_are_real": True,
        "has_guessed_inputs": False,
        "knows_own_spread": True,
    }
    return with_tail_undecided(judge_output(OutputEvidence(**evidence | changes)))


def half(samples):
    with np.errstate(over="ignore"):
        return [values.astype(np.float16).astype(np.float32) for values in samples]


@pytest.mark.parametrize("seed", range(40))
def test_a_wrong_channel_is_caught_in_any_layout_beside_large_values_and_rounding_is_not(seed):
    random = RANDOM(seed)
    shape = list(random.integers(4, 12, random.integers(2, 5)))
    axis = random.integers(len(shape))
    small = random.permutation(shape[axis])[: random.integers(1, shape[axis])]
    samples = [random.uniform(200, 1000, shape) for _ in range(2)]
    for values in samples:
        np.moveaxis(values, axis, 0)[small] /= 1000
    assert outcome(half(samples), samples) == "within-margin"
    wrong = half(samples)
    np.moveaxis(wrong[1], axis, 0)[small[0]] *= 0.7
    assert outcome(wrong, samples) == "regressed"


@pytest.mark.parametrize("fill", [-100, -1e4, -3.4e38, -np.inf, 1e9])
def test_fill_values_are_equal_and_hide_nothing(fill):
    values = RANDOM(0).normal(size=(4, 16, 16)).astype(np.float32)
    values[..., 10:] = fill
    assert outcome(half([values]), [values]) == "within-margin"
    for place, wrong_value in (((1, 2, 3), 4), ((1, 2, 12), 0)):
        wrong = values.copy()
        wrong[place] = wrong_value
        assert outcome([wrong], [values]) == "regressed"


@pytest.mark.parametrize("seed", range(20))
def test_a_logit_that_is_near_zero_by_chance_is_as_noisy_as_its_siblings(seed):
    random = RANDOM(seed)
    logits = random.normal(0, 3, (1, random.choice([10, 1000])))
    samples = [logits + random.normal(0, 0.05, logits.shape) for _ in range(4)]
    assert outcome([each + random.normal(0, 0.005, each.shape) for each in samples], samples) == "within-margin"


def test_underflow_is_no_error():
    values = np.array([0, 0, 1e-7, 1.0, 2.0])
    assert outcome([values + 2e-8], [values], precision="fp32") == "within-margin"


def test_an_integer_may_be_off_by_a_step_but_a_label_may_not():
    pixels = RANDOM(0).integers(2, 250, (8, 8)).astype(np.uint8)
    steps = RANDOM(1).integers(-1, 2, (8, 8))
    assert outcome([pixels + steps], [pixels], precision="fp32") == "within-margin"
    assert outcome([pixels + steps], [pixels], selected=True) == "regressed"
    assert outcome([pixels + 5 * steps], [pixels], precision="fp32") == "regressed"
    assert outcome([pixels % 2 == 0], [pixels % 2 == 1]) == "regressed"
    assert outcome([pixels + 1], [pixels], selected=True, inputs_are_real=False) == "undecided"


def detections(seed=0):
    table = RANDOM(seed).uniform(0, 640, (1, 20, 5))
    table[0, :, 4] = np.linspace(0.9, 0.3, 20)
    table[0, 6, 4] = table[0, 5, 4] - 1e-5
    return table


def test_near_ties_may_swap_rows_and_other_orders_need_the_rows_measure():
    table, swapped = detections(), detections()
    swapped[0, [5, 6], :4] = table[0, [6, 5], :4]
    assert outcome([swapped], [table], selected=True) == "within-margin"
    swapped[0, [0, 15], :4] = table[0, [15, 0], :4]
    assert outcome([swapped], [table], selected=True) == "regressed"
    assert outcome([table[:, ::-1]], [table], selected=True) == "undecided"
    assert outcome([table[:, ::-1]], [table], "rows") == "within-margin"
    assert outcome([detections(1)], [table], "rows") == "regressed"


def test_cosine_and_top1_ask_only_what_they_name():
    values = RANDOM(0).normal(size=(4, 64))
    one_item_wrong = np.vstack([values[:3], values[:1]])
    for rule in ("cosine:0.999", "top1"):
        assert outcome([values * 2], [values], rule) == "within-margin"
        assert outcome([one_item_wrong], [values], rule) == "regressed"
        assert outcome([values * np.nan], [values], rule) == "regressed"
    assert outcome([one_item_wrong], [values], "top1:75%") == "within-margin"


def test_the_referee_vouches_only_within_the_tolerance_and_never_for_a_wrong_shape():
    truth = RANDOM(0).uniform(1, 2, (4, 8)) * [[1], [-1], [1], [-1]]
    assert outcome([truth * 0.5], [truth * 1.5], referee=[truth]) == "regressed"
    assert outcome([truth], [truth * 1.5], referee=[truth]) == "fixed"
    assert outcome([truth.reshape(8, 4)], [truth * 1.02], referee=[truth], precision="fp32") == "regressed"
    assert outcome([truth * 0.96], [truth * 1.04], referee=[truth]) == "within-margin"


@pytest.mark.parametrize(
    ("values", "expected"),
    [(np.zeros((2, 3)), "not-measured"), (np.zeros((0, 3)), "not-measured"), (np.full(3, np.nan), "undecided")],
)
def test_an_output_with_nothing_in_it_cannot_pass(values, expected):
    assert outcome([values, values], [values, values]) == expected


def test_random_and_guessed_never_pass():
    values = [RANDOM(0).normal(size=8)]
    assert outcome(values, values, is_random=True) == "undecided"
    assert outcome([-values[0]], values, is_random=True) == "undecided"
    assert outcome(values, values, has_guessed_inputs=True) == "not-measured"


@pytest.mark.parametrize("shape", [(3, 5, 7), (100,), (2, 50), (50, 2, 1)])
def test_the_size_of_a_block_changes_nothing(shape, monkeypatch):
    theirs = [RANDOM(number).normal(size=shape) for number in range(2)]
    ours = [values + RANDOM(9).normal(0, 0.3, shape) for values in theirs]
    whole = measured(ours, theirs)
    monkeypatch.setattr(tensors, "_BLOCK", 4)
    pieces = measured(ours, theirs)
    assert pieces.worst == whole.worst
    assert [pieces.error, pieces.cosine, pieces.top1] == pytest.approx([whole.error, whole.cosine, whole.top1])


@pytest.mark.parametrize(
    ("text", "says"), [("y=cosin", "did you mean cosine"), ("y=cosine:0.001", "0.5 to 1"), ("y=ignore:1%", "no limit")]
)
def test_a_wrong_rule_is_refused(text, says):
    with pytest.raises(InputError, match=says):
        read_value("output", text)


def test_an_outputs_own_name_comes_before_a_pattern():
    rules = read_value("output", ["embed[0]=top1", "embed*=cosine:0.999"])["outputs"]
    assert [rule_for(name, rules).text() for name in ("embed[0]", "embed[1]", "y")] == [
        "embed[0]=top1",
        "embed*=cosine:0.999",
        "*=elements",
    ]


def test_the_long_tail_of_rounding_passes_and_a_value_that_stands_apart_does_not():
    values = RANDOM(0).normal(size=(400, 50))
    noisy = values + RANDOM(1).normal(0, 0.12, values.shape) ** 3
    assert measured([noisy], [values]).error > 0.1
    assert outcome([noisy], [values]) == "within-margin"
    assert outcome([noisy], [values], "elements:5%") == "regressed"
    lone = values.copy()
    lone[3, 4] += 0.1 * max(1, abs(lone[3, 4]))
    assert outcome([lone], [values]) == "regressed"


def test_a_tail_that_was_stored_in_format_2_stays_undecided():
    values = [RANDOM(0).normal(size=8)]
    assert outcome(values, values, apart=[Gap(error=0.1, typical=0.002, background=0.02)]) == "undecided"
    assert outcome(values, values, apart=[Gap(error=0.9, typical=0.002, background=0.02)]) == "regressed"


def case(name, monkeypatch):
    """The referee's, the baseline's and the candidate's samples, as the case's models give them."""
    found = []
    monkeypatch.setattr(make_cases, "save_outputs", lambda stem, *sides: found.extend(sides))
    getattr(make_cases, name)(None)
    truth, *sides = (list(side[:, None]) for side in found)
    return truth, *(half(side) if side[0].dtype.kind == "f" else side for side in sides)


@pytest.mark.parametrize("name", ["empty_mask", "shifted_ids", "second_choice", "new_infinities", "ignores_input"])
@pytest.mark.parametrize("samples", [1, 4])
def test_broken_outputs_regress_with_a_referee_and_without(name, samples, monkeypatch):
    truth, old, new = (side[:samples] for side in case(name, monkeypatch))
    assert outcome(new, old, referee=truth) == outcome(new, old) == "regressed"
    assert outcome(old, truth, referee=truth) == "within-margin"


@pytest.mark.parametrize(
    ("name", "code"), [("log_energies", "outputs-compared"), ("shared_overflow", "both-sides-wrong")]
)
@pytest.mark.parametrize("samples", [1, 4])
def test_what_both_sides_get_wrong_passes_and_hides_no_other_fault(name, code, samples, monkeypatch):
    truth, old, new = (side[:samples] for side in case(name, monkeypatch))
    result, report = judged(new, old, referee=truth)
    assert (result.value, report.finding.value) == ("within-margin", code)
    new[0][0, 7] = 0
    assert outcome(new, old, referee=truth) == "regressed"


@pytest.mark.parametrize(("shared", "own"), [(np.s_[3], np.s_[9]), (np.s_[:, 3], np.s_[:, 9]), ((3, 3), (9, 9))])
def test_a_fault_of_the_baseline_excuses_none_in_another_place(shared, own):
    truth = RANDOM(0).normal(size=(64, 64))
    old, moved = truth.copy(), truth.copy()
    old[shared] += 2
    moved[own] += 2
    assert outcome([moved], [old], referee=[truth]) == "regressed"
    assert outcome([moved + old - truth], [old], referee=[truth]) == "regressed"


def test_a_baseline_that_is_wrong_everywhere_excuses_nothing():
    truth = RANDOM(0).normal(size=(64, 64))
    assert outcome([truth * 1.5], [truth * 1.2], referee=[truth]) == "regressed"
    assert outcome([truth * 0], [truth * 2], referee=[truth]) == "regressed"
    assert judged([truth * 2], [truth * 2], referee=[truth])[1].finding.value == "both-sides-wrong"


def test_a_lost_class_regresses_beside_a_large_one_and_a_ragged_edge_does_not():
    mask = np.zeros((128, 128), np.int32)
    mask[:60], mask[100:106, :6] = 1, 2
    ragged = mask.copy()
    ragged[60, :40], ragged[100, :2] = 1, 0
    assert outcome([ragged], [mask]) == "within-margin"
    assert outcome([np.where(mask == 2, 0, mask)], [mask]) == "regressed"


def test_an_offset_hides_nothing_in_one_channel_among_others():
    truth = RANDOM(0).normal(0, 3, (1, 3, 32, 32))
    truth[:, 1] += 290
    flat = truth.copy()
    flat[:, 1] = 290
    assert outcome(half([truth]), [truth]) == "within-margin"
    assert outcome([flat], [truth]) == "regressed"


def test_the_likeliest_words_of_a_large_vocabulary_are_not_too_rare_to_count():
    truth = RANDOM(0).normal(-25, 3, (4, 50_000))
    truth[:, :2] = np.log([0.62, 0.34])
    rounded = truth + RANDOM(1).normal(0, 0.01, truth.shape)
    assert outcome([rounded], [truth], referee=[truth]) == "within-margin"
    rounded[:, :2] = rounded[:, 1::-1]
    assert outcome([rounded], [truth], referee=[truth]) == "regressed"


@pytest.mark.parametrize("truth", [[2.0], [2.0, -1.0], [[290.0, 291.0, 289.0]]])
def test_a_tiny_output_is_judged_too(truth):
    truth = np.array(truth)
    assert outcome([truth * 1.004], [truth * 0.997], referee=[truth]) == "within-margin"
    assert outcome([truth * 1.3], [truth * 0.997], referee=[truth]) == "regressed"

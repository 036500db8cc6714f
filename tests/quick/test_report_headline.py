"""The first lines of a report: which version to take, why, and how many models are in each state."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import versus
from tests.support.analyses import FAILS, FINE, NOISY, QUICK, SLOW, review
from tests.support.command_line import report
from tests.support.fake_runtime import Behaviour, by_side, files
from tests.support.made_up_runs import judged, reported
from tests.support.released import FOLDERS
from tests.support.reviews import compared
from versus.report import markdown


@pytest.mark.parametrize(
    ("results", "recommended", "first_line"),
    [
        ({"8.0": [FINE], "8.5": [FINE]}, "8.5", "**Take 8.5.3.1**"),
        ({"8.0": [FINE], "8.5": [SLOW]}, None, "**Stay with 8.0.3.4**"),
        ({"8.0": [FINE], "8.5": [NOISY]}, "8.5", "**No answer yet**"),
        ({"8.0": [FAILS], "8.5": [FAILS]}, None, "**No answer yet**"),
        ({"8.0": [FINE], "10.16": [FINE], "10.8": [FINE]}, "10.16", "## ✓ Take 10.16.1.11"),
        ({"8.0": [FINE], "10.16": [FINE], "10.8": [QUICK]}, "10.8", "## ✓ Take 10.8.0.43"),
        ({"8.0": [FINE], "8.5": [FINE], "8.6": [NOISY], "10.8": [SLOW]}, "8.5", "## ✓ Take 8.5.3.1"),
        ({"8.0": [FINE], "8.5": [FAILS], "8.6": [SLOW]}, None, "## ✗ Stay with 8.0.3.4"),
        ({"8.0": [FINE, FAILS], "8.5": [FINE, FAILS], "8.6": [NOISY, FINE]}, "8.6", "## ? 8.6.3 is the best so far"),
    ],
)
def test_which_version_to_take(results, recommended, first_line):
    analysis = review(results)
    assert reported(analysis)["recommended"] == recommended
    assert first_line in "".join(markdown.render(analysis).splitlines()[:3])


def test_a_go_that_builds_half_the_models_says_so_and_names_the_release_that_builds_all():
    text = markdown.render(review({"8.0": [FINE, FAILS], "8.5": [FINE, FAILS], "8.6": [SLOW, FINE]}))
    assert "It builds only 1 of the 2 models; more are built by 8.6.3." in text
    assert "2 models: 1 failing on both sides, 1 fine" in text
    assert "2 models: 1 regressed, 1 fixed. In its favour: m1 now builds." in text


def test_a_no_go_names_its_models_and_what_got_better():
    (verdict,) = reported(review({"8.0": [FINE] * 4, "8.5": [SLOW, [30, 30.1, 30.2], FAILS, QUICK]}))["verdicts"]
    assert verdict["reason"] == "m2 no longer builds; m1 and m0 take up to 2.98× as long to build"
    assert verdict["gains"] == ["m3 takes 50% less time to build (10.1 s → 5.05 s)"]


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(*[st.sampled_from([FINE, SLOW, QUICK, NOISY, FAILS, [10, "crash", 10]])] * 2), min_size=1, max_size=4
    )
)
def test_every_model_is_counted_once_and_as_its_rows_show_it(pairs):
    analysis = review({"8.6": [old for old, _ in pairs], "10.8": [new for _, new in pairs]}, opt_level=["0,3"])
    total, counts = re.search(r"^(\d+) models?: ([^·.]*)", markdown.render(analysis), re.MULTILINE).groups()
    assert int(total) == len(pairs) == sum(map(int, re.findall(r"\d+", counts)))
    report = reported(analysis)
    for name, state in report["verdicts"][0]["models"].items():
        outcomes = {row["outcome"] for row in report["comparisons"] if row["model"] == name and row["gating"]}
        assert (state in ("broken", "regressed")) == bool(outcomes & {"newly-failing", "regressed"})
        assert state not in ("fine", "improved", "fixed") or not outcomes & {"undecided", "flaky", "both-failing"}


def test_failures_that_were_seen_once_are_not_called_a_quick_look_at_timings():
    (verdict,) = versus.load_run(FOLDERS["data-dependent-outputs"]).report()["verdicts"]
    assert verdict["reason"] == "nonzero and nms failed, which is not yet confirmed"


def test_a_run_that_never_got_its_turn_is_not_called_a_quick_look():
    assert reported(judged([], [], rounds=1))["verdicts"][0]["code"] == "stopped-early"


def test_a_go_under_load_claims_only_the_shapes_of_the_inputs():
    load = {"throughput_per_second": 99, "latency_p99_seconds": 1, "inferences": 999, "checked_inferences": 9}
    world = by_side({(side, "a"): Behaviour(more=load | {"differing_samples": 0}) for side in ("8.0", "8.5")})
    assert compared(world, "8.0", "8.5", "-m", *files("a"), "--infer", "--streams", "4") == 0
    (verdict,) = report()["verdicts"]
    assert "on 4 streams at once, at the shapes of the inputs only." in verdict["rests_on"]["text"]
    assert "outputs-agree" in verdict["gains_codes"]

"""The verdict and its words when the baseline's own outputs are wrong, in some builds or in all."""

import pytest

from tests.support.analyses import recorded
from tests.support.made_up_runs import planned, reported, samples_of
from versus.explain.analysis import analyse
from versus.outputs.records import Content, Gap, OutputCheck, Worst
from versus.report import html, markdown


def wrong_on_both_sides(content):
    run = planned(infer=True, gate="outputs", rounds=3)
    far = {"y": Gap(error=1, worst=Worst(sample=0, place=[0], value="0", expected="2"))}
    check = OutputCheck(
        samples=2,
        generated=[],
        contents={"y": content},
        from_builds={run.slots[0].pairings[0].baseline.id: {"y": Gap()}},
        from_referee=far,
    )
    ran = {
        "stages": {"build": "ok", "infer": "ok"},
        "metrics": {"build_seconds": 1},
        "details": {"output_check": check},
    }
    return analyse(run, samples_of(run, lambda _: [ran] * 3))


def test_a_go_with_outputs_that_are_wrong_on_both_sides_says_so_on_the_first_screen():
    analysis = wrong_on_both_sides(Content.VARIED)
    assert analysis.verdict == "go"
    assert "y is wrong on both sides" in html.render(analysis).partition("</header>")[0]


def test_outputs_that_both_sides_lose_are_settled_by_a_remedy():
    (verdict,) = reported(wrong_on_both_sides(Content.CONSTANT))["verdicts"]
    assert verdict["settle"] == ["Cure the outputs that are wrong on both sides: --try-remedies looks for a fix."]


def built_right_and_wrong(baseline, candidate):
    """Each side is a letter for each build: r for right outputs, and w for all zeros."""
    run = planned(infer=True, gate="outputs", rounds=3)
    baseline_id = run.slots[0].pairings[0].baseline.id

    def gap(one, other):
        return {"y": Gap() if one == other else Gap(error=1, worst=Worst(sample=0, place=[0], value="0", expected="2"))}

    def built(build):
        own = baseline if build.id == baseline_id else candidate
        checks = [
            OutputCheck(
                samples=2,
                generated=[],
                contents={"y": Content.VARIED if each == "r" else Content.CONSTANT},
                from_builds={baseline_id: gap(each, baseline[0])},
                from_own_first=gap(each, own[0]) if number else {},
                from_referee=gap(each, "r"),
            )
            for number, each in enumerate(own)
        ]
        ran = {"stages": {"build": "ok", "infer": "ok"}, "metrics": {"build_seconds": 1}}
        return [ran | {"details": {"output_check": check}} for check in checks]

    return analyse(run, samples_of(run, built))


@pytest.mark.parametrize("baseline", ["rww", "wrw", "wwr"])
@pytest.mark.parametrize(
    ("candidate", "verdict", "said"),
    [
        ("www", "no-go", "y differs from ONNX Runtime by 100%"),
        ("rrr", "go", "y differs from ONNX Runtime by 0%"),
        ("rwr", "inconclusive", "y is wrong on both sides, but not always: in 1 of the candidate"),
        ("wwr", "inconclusive", "--try-remedies looks for a fix"),
    ],
)
def test_a_baseline_with_right_and_wrong_builds_gives_one_verdict_in_any_order(baseline, candidate, verdict, said):
    analysis = built_right_and_wrong(baseline, candidate)
    assert analysis.verdict == verdict
    page = html.render(analysis)
    assert said in page
    assert "the baseline was itself wrong in 2 of 3 builds" in page


@pytest.mark.parametrize(("candidate", "verdict"), [("rwr", "inconclusive"), ("wrr", "inconclusive"), ("rrr", "go")])
def test_a_candidate_that_is_sometimes_right_is_no_worse_than_a_baseline_that_never_is(candidate, verdict):
    assert built_right_and_wrong("www", candidate).verdict == verdict


@pytest.mark.parametrize(
    ("name", "verdict", "said"),
    [
        ("h100-t5-overflow", "no-go", "the baseline was itself wrong in 3 of 8 builds"),
        ("h100-t5-upgraded", "go", "differs from ONNX Runtime by 0.39%"),
        ("h100-whisper-8.5-to-8.6", "go", "is wrong on both sides, which is no regression"),
    ],
)
def test_the_verdicts_on_real_encoders_that_overflow(name, verdict, said):
    analysis = recorded(name)
    assert analysis.verdict == verdict
    assert said in markdown.render(analysis)

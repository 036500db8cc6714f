"""How scores are judged and shown, from made-up samples."""

import re
from datetime import date

import pytest

from tests.support.made_up_runs import planned, reported, samples_of
from versus.config.acceptance import Acceptance
from versus.config.rules import RuleChanges
from versus.explain.analysis import analyse
from versus.models.model import Point, Role
from versus.outputs.records import Content, Gap, OutputCheck
from versus.report import junit
from versus.report.publish import documents
from versus.store.sample import LeftOut, ShapeRun

SAME, WRONG = Gap(), Gap(error=0.5)
NEAR_TIES = Gap(error=0.5, rows=0, are_labels=True)


def analysed(old, new, gap=SAME, accepted=(), changes=None, at_the_top=None, **options):
    """Each side has a score for each build, or the text of why it has none.

    `gap` is that of the outputs. `at_the_top` is their gap at the top of the profile, or why that was left out.
    """
    run = planned(infer=True, score="top1", **{"gate": "outputs", **options})
    spec = run.spec.but(accepted=list(accepted))
    run = run.but(spec=spec.rejudged(changes) if changes else spec)
    baseline = run.slots[0].pairings[0].baseline

    def result(score, gaps):
        failed = isinstance(score, str)
        check = OutputCheck(samples=50, generated=[], guessed=[], contents={"y": Content.VARIED}, from_builds=gaps)
        scored = {"samples": 50, "of_referee": 0.8125, "error": score if failed else ""}
        top = ShapeRun(point=Point(shapes={"x": [64]}, role=Role.TOP))
        if isinstance(at_the_top, Gap):
            top = top.but(output_check=check.but(from_builds={name: {"y": at_the_top} for name in gaps}))
        else:
            top = top.but(left_out=at_the_top)
        return {
            "stages": {"build": "ok", "infer": "ok"},
            "metrics": {"build_seconds": 1, "latency_seconds": 1e-3, "load_seconds": 1}
            | ({} if failed else {"score": score}),
            "details": {"score": scored, "output_check": check, "shapes": {"n=64": top} if at_the_top else {}},
        }

    def results(build):
        if build == baseline:
            return [result(each, {}) for each in old]
        return [result(each, {baseline.id: {"y": gap}}) for each in new]

    return analyse(run, samples_of(run, results))


def judged(*arguments, **options):
    report = reported(analysed(*arguments, **options))
    return report["verdict"], {row["metric"]: row for row in report["comparisons"]}


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        (0.8, 0.8, "within-margin"),
        (0.8, 0.792, "within-margin"),
        (0.8, 0.7919, "regressed"),
        (0.8, 0.81, "improved"),
        (0.8, 0.0, "regressed"),
        (0.8, -0.8, "regressed"),
        (-2.0, -2.02, "within-margin"),
        (-2.0, -2.03, "regressed"),
        (-2.0, -1.0, "improved"),
        (0.0, -1e-6, "regressed"),
        (0.0, 0.5, "improved"),
    ],
)
def test_a_score_may_fall_by_one_percent_of_its_size_and_every_page_shows_all_three(old, new, outcome):
    analysis = analysed([old] * 3, [new] * 3)
    report = reported(analysis)
    (row,) = (each for each in report["comparisons"] if each["metric"] == "score")
    assert (row["outcome"], report["verdict"]) == (outcome, "no-go" if outcome == "regressed" else "go")
    assert (row["baseline_median"], row["candidate_median"], row["referee"]) == (old, new, 0.8125)
    assert (row["better"], row["margin"], row["samples"]) == ("higher", 0.01, 50)
    pages = documents(analysis)
    for name in ("report.md", "report.html"):
        assert f"{old:g} → {new:g}" in " ".join(pages[name].split())
        assert "ONNX Runtime scores 0.8125" in pages[name]
    failures = re.findall(r'name="net: (\w+)">\s*<failure', junit.render(analysis))
    assert failures == ["score"] * (outcome == "regressed")


def test_the_html_charts_each_builds_score():
    assert "Score of each sample" in documents(analysed([0.8] * 3, [0.7] * 3))["report.html"]


def test_a_margin_of_its_own():
    assert judged([0.8] * 3, [0.77] * 3, margin=["score=5%"])[0] == "go"


@pytest.mark.parametrize("new", [[0.8], [0.8, 0.8], [0.8, 0.8, 0.6]])
def test_few_builds_or_one_bad_one_are_no_go_ahead(new):
    verdict, rows = judged([0.8] * len(new), new)
    assert (verdict, rows["score"]["outcome"]) == ("inconclusive", "undecided")


@pytest.mark.parametrize(
    ("scores", "gap", "outcome", "verdict"),
    [
        ((0.8, 0.8), NEAR_TIES, "undecided", "go"),
        ((0.8, 0.8), WRONG, "regressed", "no-go"),
        ((0.8, 0.7), NEAR_TIES, "undecided", "no-go"),
        ((0.0, 0.0), NEAR_TIES, "undecided", "inconclusive"),
        ((0.8, "it raised"), NEAR_TIES, "undecided", "inconclusive"),
    ],
)
def test_a_score_that_passes_settles_only_undecided_outputs(scores, gap, outcome, verdict):
    found, rows = judged([scores[0]] * 3, [scores[1]] * 3, gap)
    assert (found, rows["outputs"]["outcome"]) == (verdict, outcome)
    assert rows["outputs"].get("left_to_score", False) == (verdict == "go")


@pytest.mark.parametrize("gap", [SAME, NEAR_TIES])
@pytest.mark.parametrize(
    ("at_the_top", "verdict"), [(SAME, "go"), (NEAR_TIES, "inconclusive"), (LeftOut.TOO_LARGE, "inconclusive")]
)
def test_a_score_excuses_only_the_shapes_that_it_ran(gap, at_the_top, verdict):
    found, rows = judged([0.8] * 3, [0.8] * 3, gap, at_the_top=at_the_top)
    assert (found, "shape" in rows["outputs"]) == (verdict, verdict != "go")


@pytest.mark.parametrize(
    ("old", "new"),
    [([0.8] * 3, ["no luck"] * 3), ([0.8] * 4, [0.8, 0.8, 0.8, "no luck"]), (["no luck"] * 3, [0.8] * 3)],
)
def test_a_function_that_fails_on_a_build_blames_nobody_and_is_no_go_ahead(old, new):
    verdict, rows = judged(old, new)
    assert (verdict, rows["score"]["outcome"]) == ("inconclusive", "not-measured")
    assert rows["score"]["note"].endswith("builds: no luck")
    assert "status" not in rows


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [(0.8, 0.77, "go"), (0.8, 0.75, "no-go"), (0.8, 0.0, "no-go"), (-1.0, -1.04, "go"), (-1.0, -1.06, "no-go")],
)
def test_up_to_is_how_many_times_worse_it_may_be(old, new, verdict):
    entry = Acceptance(model="net", metric="score", reason="known", up_to=1.05, until=date(2099, 1, 1))
    assert judged([old] * 3, [new] * 3, accepted=[entry])[0] == verdict


def test_an_accepted_fall_settles_no_undecided_outputs():
    entry = Acceptance(model="net", metric="score", reason="known")
    assert judged([0.8] * 3, [0.7] * 3, NEAR_TIES, accepted=[entry])[0] == "inconclusive"


def test_other_gates_do_not_drop_it_when_a_run_is_judged_again():
    assert judged([0.8] * 3, [0.7] * 3, changes=RuleChanges(gates=["outputs"]))[0] == "no-go"

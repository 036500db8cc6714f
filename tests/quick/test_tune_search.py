"""`versus tune` finds the best settings that pass, in few builds: the real loop over a made-up builder."""

import pytest

from tests.support.fake_runtime import Behaviour
from tests.support.tuning import START_UP, Builder, Engine, by_level, tune
from versus.judge.verdict import Verdict
from versus.report.words.tuning import label

TOO_SLOW = Engine(seconds=5, latency=1.5)


def chosen(analysis):
    return {choice.as_it_is.planned.model: choice.chosen and label(choice.chosen) for choice in analysis.choices}


def findings(analysis):
    return {label(attempt): attempt.result.value for attempt in analysis.choices[0].tries}


def test_the_quickest_level_within_the_margin_is_chosen_and_confirmed_in_three_fresh_rounds():
    builder = by_level(level0=TOO_SLOW, level1=Engine(20, 1.04), level2=Engine(25))
    analysis = tune(builder)
    assert chosen(analysis) == {"net": "level 1"}
    assert analysis.verdict is Verdict.GO
    assert not analysis.partial
    # Level 2 is never built, since it lies between the choice and the default.
    assert sorted(builder.tried(), key=str) == [0, 1, 1, 1, 1, None, None, None]
    assert {row.figures.pairs for row in analysis.cases[0].case.rows if row.metric.key == "latency"} == {3}


def test_a_lucky_first_build_does_not_count_and_the_search_goes_on_from_the_next_best():
    latencies = iter([1.0])

    def make(target, model, settings):
        if settings["level"] == 1:
            return Engine(10, next(latencies, 1.2))
        return {0: TOO_SLOW, 2: Engine(25)}.get(settings["level"], Engine())

    builder = Builder(make=make)
    analysis = tune(builder)
    assert chosen(analysis) == {"net": "level 2"}
    assert findings(analysis)["level 1"] == "past-a-margin"
    assert builder.tried().count(1) == 3


def test_a_build_that_is_slower_than_the_best_is_ended_and_is_no_failure():
    builder = Builder(make=lambda target, model, settings: Engine(500 if settings["level"] == 1 else 40))
    analysis = tune(builder)
    assert findings(analysis)["level 1"] == "ended"
    assert max(seconds for *_, seconds in builder.builds) == START_UP + 40
    assert chosen(analysis) == {"net": "as it is"}
    assert analysis.verdict is Verdict.GO


def test_a_build_that_was_ended_is_tried_again_when_the_best_drops_out():
    latencies = iter([1.0])

    def make(target, model, settings):
        if settings["level"] == 1:
            return Engine(10, next(latencies, 1.3))
        return {0: Engine(20)}.get(settings["level"], Engine())

    assert chosen(tune(Builder(make=make), opt_level=["1,0"])) == {"net": "level 0"}


def test_a_model_that_stays_as_it_is_is_its_own_reference():
    builder = by_level(level0=TOO_SLOW, level1=TOO_SLOW, level2=TOO_SLOW)
    analysis = tune(builder)
    assert chosen(analysis) == {"net": "as it is"}
    assert builder.tried().count(None) == 3
    assert sum(settings["warm_cache"] for _, _, settings, _ in builder.builds) == 1


@pytest.mark.parametrize(
    ("acts", "finding"),
    [
        (Behaviour(scale=2), "wrong-outputs"),
        (Behaviour(ends=("build", "crash")), "fails"),
        (Behaviour(ends=("first_run", "crash")), "fails"),
        (Behaviour({"engine_bytes": 3}), "past-a-margin"),
        (Behaviour({"peak_gpu_bytes": 3}), "past-a-margin"),
    ],
)
def test_the_quickest_build_is_not_chosen_if_any_other_row_fails(acts, finding):
    analysis = tune(by_level(level0=Engine(5, acts=acts), level1=Engine(20)))
    assert chosen(analysis) == {"net": "level 1"}
    assert findings(analysis)["level 0"] == finding
    assert analysis.verdict is Verdict.GO


def test_outputs_gate_even_if_the_gates_leave_them_out():
    builder = by_level(level0=Engine(5, acts=Behaviour(scale=2)), level1=Engine(20, latency=2))
    assert chosen(tune(builder, gate="build,size")) == {"net": "level 1"}


def test_outputs_that_go_wrong_only_in_the_confirmation_rule_the_settings_out():
    scales = iter([1, 1, 2])

    def make(target, model, settings):
        if settings["level"] == 0:
            return Engine(5, acts=Behaviour(scale=next(scales, 1)))
        return Engine()

    assert chosen(tune(Builder(make=make))) == {"net": "as it is"}


def test_changes_add_up():
    def make(target, model, settings):
        seconds = {0: 5, 1: 30, 2: 35}.get(settings["level"], 60)
        seconds *= (0.7 if settings["threads"] else 1) * (0.7 if settings["tactics"] else 1)
        return Engine(seconds, 2 if settings["level"] == 0 else 1)

    (choice,) = tune(Builder(make=make, cores=4, operators={"Conv"})).choices
    settings = choice.chosen.case.planned.candidate.settings
    assert (settings.level, settings.threads, set(settings.tactics.values())) == (1, 4, {False})


@pytest.mark.parametrize(
    ("release", "levels", "tactics"),
    [("8.5", {None}, {"CUBLAS", "CUBLAS_LT", "CUDNN"}), ("8.6", {None, 0, 1, 2}, set())],
)
def test_settings_that_cannot_matter_to_a_model_or_a_release_are_not_built(release, levels, tactics):
    builder = Builder()
    tune(builder, targets=[release])
    # The model has no convolution, 8.5 has no levels, and 8.6 draws on no library by default.
    assert set(builder.tried()) == levels
    assert {name for sources in builder.tried(setting="tactics") for name in sources} == tactics


def test_a_change_that_gave_the_same_engine_twice_is_not_tried_again():
    builder = Builder(make=lambda target, model, settings: Engine(digest="same"))
    tune(builder, list("abc"))
    assert [len(set(builder.tried(model))) for model in "abc"] == [4, 4, 1]


def test_what_won_for_one_model_is_tried_first_for_the_next():
    builder = by_level(level0=Engine(5), level1=Engine(35), level2=Engine(38))
    assert chosen(tune(builder, ["a", "b"])) == {"a": "level 0", "b": "level 0"}
    assert builder.tried("a")[1] == 1
    assert set(builder.tried("b")) == {None, 0}


def test_a_single_value_stays_and_a_list_is_tried_as_given():
    builder = by_level(level0=Engine(5), level2=Engine(20))
    assert chosen(tune(builder, opt_level=["3"], out="single")) == {"net": "as it is"}
    assert set(builder.tried()) == {None}
    builder = by_level(level0=Engine(5), level2=Engine(20))
    assert chosen(tune(builder, opt_level=["2,4"], out="list")) == {"net": "level 2"}
    assert set(builder.tried()) == {None, 2, 4}


def test_a_list_of_precisions_gives_one_choice_against_the_first():
    builder = Builder(
        make=lambda target, model, settings: Engine(latency=0.5 if settings["precision"] == "fp16" else 1)
    )
    assert chosen(tune(builder, goal="latency", precision=["fp32,fp16"])) == {"net": "fp16"}


def test_for_latency_takes_the_fastest_engine_however_long_it_builds():
    builder = by_level(level5=Engine(900, 0.8), level4=Engine(100, 0.9), level0=Engine(5))
    analysis = tune(builder, goal="latency")
    assert chosen(analysis) == {"net": "level 5"}
    assert analysis.verdict is Verdict.GO


def test_for_latency_does_not_take_one_engine_for_a_faster_one():
    builder = Builder(make=lambda target, model, settings: Engine(40, 0.9 if settings["level"] else 1, digest="same"))
    assert chosen(tune(builder, goal="latency")) == {"net": "as it is"}


def on_8_6(**engines):
    """A builder for which 8.5 makes the default Engine, and `levelN` says what 8.6 makes."""
    return Builder(
        make=lambda target, model, settings: (
            engines.get(f"level{settings['level']}", engines["levelNone"]) if target == "8.6" else Engine()
        )
    )


def test_the_reference_is_on_the_old_release_and_a_slower_build_than_there_still_passes():
    builder = on_8_6(levelNone=Engine(160, 0.7), level1=Engine(90, 0.9), level0=Engine(60, 1.05))
    analysis = tune(builder, targets=["8.5", "8.6"])
    assert chosen(analysis) == {"net": "level 0"}
    assert analysis.verdict is Verdict.GO
    assert sum(target == "8.6" and settings["level"] != 0 for target, _, settings, _ in builder.builds) == 2


def test_a_higher_level_is_tried_if_nothing_else_passes():
    analysis = tune(on_8_6(levelNone=Engine(40, 1.4), level5=Engine(300)), targets=["8.5", "8.6"])
    assert chosen(analysis) == {"net": "level 5"}


@pytest.mark.parametrize("engine", [Engine(40, 1.4), Engine(acts=Behaviour(scale=2))])
def test_a_model_with_no_settings_that_pass_is_a_no_go(engine):
    analysis = tune(on_8_6(levelNone=engine), targets=["8.5", "8.6"])
    assert chosen(analysis) == {"net": None}
    assert analysis.verdict is Verdict.NO_GO
    assert not analysis.partial


@pytest.mark.parametrize("acts", [Behaviour(scale=2), Behaviour(ends=("build", "refused"))])
def test_a_model_that_is_wrong_or_fails_as_it_ships_is_a_no_go(acts):
    analysis = tune(Builder(make=lambda *_: Engine(acts=acts)))
    assert chosen(analysis) == {"net": None}
    assert analysis.verdict is Verdict.NO_GO


def test_without_a_reference_to_hold_latency_against_nothing_is_changed():
    def make(target, model, settings):
        if target == "8.5":
            return Engine(acts=Behaviour(ends=("build", "refused")))
        return TOO_SLOW if settings["level"] == 0 else Engine()

    builder = Builder(make=make)
    assert chosen(tune(builder, targets=["8.5", "8.6"])) == {"net": "as it is"}
    assert set(builder.tried()) == {None}


def test_with_remedies_the_search_starts_from_the_cure():
    def make(target, model, settings):
        is_wrong = target == "8.6" and settings["flags"].get("TF32", True)
        seconds = {1: 20, 0: 5}.get(settings["level"], 40)
        return Engine(seconds, 2 if settings["level"] == 0 else 1, acts=Behaviour(scale=2 if is_wrong else 1))

    (choice,) = tune(Builder(make=make), targets=["8.5", "8.6"], try_remedies=True).choices
    settings = choice.chosen.case.planned.candidate.settings
    assert (settings.level, settings.flags) == (1, {"TF32": False})


def beside_other_work_until_level_2(level_2):
    """A builder that shares its GPU, and so is twice as slow, while level 1 is confirmed and fails."""
    latencies = iter([1.0])
    builder = Builder()

    def make(target, model, settings):
        engine = {0: TOO_SLOW, 2: level_2}.get(settings["level"], Engine())
        if settings["level"] == 1:
            engine = Engine(10, next(latencies, 1.13))
        if 2 in [*builder.tried(), settings["level"]]:
            return engine
        return Engine(2 * engine.seconds, 2 * engine.latency, acts=Behaviour(more={"other_gpu_processes": 1}))

    builder.make = make
    return builder


@pytest.mark.parametrize(
    ("level_2", "choice"),
    [(Engine(25, 1.5), "as it is"), (Engine(), "as it is"), (Engine(25), "level 2")],
    ids=["slower-engine", "no-gain", "real-gain"],
)
def test_settings_get_no_credit_for_other_work_that_slowed_the_reference_and_has_ended(level_2, choice):
    analysis = tune(beside_other_work_until_level_2(level_2), gate=["latency,outputs"])
    assert chosen(analysis) == {"net": choice}
    assert analysis.verdict is Verdict.GO

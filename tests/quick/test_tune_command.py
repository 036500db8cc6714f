"""`versus tune` as a command: its reports, and its budget, resume, reuse, shards, GPUs and export."""

from pathlib import Path

import pytest

import versus
from tests.support import build_counts
from tests.support.command_line import in_process, report
from tests.support.fake_gpus import Machine, on_machine
from tests.support.fake_runtime import Behaviour, files
from tests.support.manual import ROOT
from tests.support.tuning import Builder, Engine, building_with, by_level
from versus.jobs.schedulers.waiting_cases import unfinished_groups
from versus.store.folder import RunFolder

WRONG = Engine(acts=Behaviour(scale=2))


def make(target, model, settings):
    """Level 1 halves the build at no cost, level 0 is too slow, and a cache saves three quarters."""
    seconds = {0: 4, 1: 20, 2: 30}.get(settings["level"], 40)
    return Engine(seconds / 4 if settings["warm_cache"] else seconds, 1.5 if settings["level"] == 0 else 1)


def command(*arguments, builder=None):
    with building_with(builder or Builder(make=make)):
        return in_process(*arguments)


def tune(*flags, models="ab", targets=("8.6",), out="run", builder=None):
    return command("tune", *targets, *build_counts.models(models), "--out", out, *flags, builder=builder)


def choices(folder="run"):
    return {
        model["model"]: model["choice"] and model["choice"]["label"] for model in report(folder)["tuning"]["models"]
    }


def finding(code, folder="run"):
    return dict(zip(report(folder)["findings_codes"], report(folder)["findings"], strict=True))[code]


def test_the_reports_have_each_choice_and_the_fleets_time_cold_and_cached(capsys):
    assert tune() == 0
    assert choices() == {"a": "level 1", "b": "level 1"}
    (fleet,) = report()["tuning"]["fleets"]
    assert fleet["cold_seconds"] == pytest.approx({"before": 100, "after": 60}, abs=0.1)
    assert fleet["cached_seconds"] == pytest.approx({"before": 40, "after": 30}, abs=0.1)
    sentence = finding("fleet-build-time").removeprefix("Build time: ")
    page = Path("run/report.html").read_text().replace("\xa0", " ")
    assert all(part in page for part in sentence.split(". "))
    assert sentence in Path("run/report.md").read_text()
    assert page.count('class="try good chosen"') == 2
    assert page.count('aria-label="Latency against build time') == 2
    assert "Take the tuned settings for 2 models" in capsys.readouterr().out


@pytest.mark.parametrize("targets", [("8.6",), ("8.5", "8.6")])
def test_the_export_has_one_engine_for_each_model_and_passes_as_a_review(targets):
    assert tune("--opt-level", "0,1,3", targets=targets) == 0
    assert command("export", "run", "--out", "tuned") == 0
    script = Path("tuned/build.sh").read_text()
    assert script.count("--onnx") == script.count("--builderOptimizationLevel=1") == 2
    assert command("compare", "tuned/review.toml", "--out", "again") == 0


def test_a_model_that_stays_as_it_is_is_exported(capsys):
    assert tune(builder=Builder()) == 0
    assert command("export", "run", "--out", "tuned") == 0
    assert "builderOptimizationLevel" not in Path("tuned/build.sh").read_text()
    assert "Wrote 2 cases for 8.6" in capsys.readouterr().out


def test_shapes_are_not_said_to_tell_nothing_when_the_budget_ended_before_they_were_compared():
    assert tune("--dim", "batch=1:4:8", models="a", builder=Builder(make=make, builds_left=2)) == 3
    assert "tell nothing" not in Path("run/report.md").read_text()


@pytest.mark.parametrize("builds", range(1, 19))
def test_a_budget_that_ends_anywhere_gives_no_false_answer_and_a_resume_ends_the_same(builds):
    status = tune(builder=Builder(make=make, builds_left=builds))
    assert report()["partial"]
    assert status == (0 if all(choices().values()) else 3)
    assert command("resume", "run") == 0
    assert choices() == {"a": "level 1", "b": "level 1"}
    assert report()["tuning"]["fleets"][0]["cached_seconds"]
    assert not report()["partial"]


@pytest.mark.parametrize("targets", [("8.6",), ("8.5", "8.6")])
def test_a_resume_or_a_reuse_of_a_finished_search_builds_nothing_again(targets):
    tune(out="first", targets=targets)
    builder = Builder(make=make)
    assert command("resume", "first", builder=builder) == 0
    assert tune("--reuse", "first", models="abc", targets=targets, builder=builder) == 0
    assert {model for _, model, _, _ in builder.builds} == {"c"}
    assert set(choices().values()) == {"level 1"}


def test_a_review_and_a_tuning_can_reuse_each_others_builds():
    named = build_counts.models("a")
    command("compare", "8.5", "8.6", *named, "--infer", "--out", "review")
    builder = Builder(make=make)
    assert tune("--reuse", "review", models="a", targets=("8.5", "8.6"), builder=builder) == 0
    assert not [target for target, _, settings, _ in builder.builds if target == "8.6" and settings["level"] is None]
    assert command("compare", "8.5", "8.6", *named, "--infer", "--reuse", "run", "--out", "again") == 0
    assert {row["pairs"] for row in report("again")["comparisons"] if row["metric"] == "build_seconds"} == {3}


def test_a_tighter_margin_takes_the_choice_back_and_a_resume_finds_another():
    def slower(target, model, settings):
        return {0: Engine(4, 2), 1: Engine(20, 1.06), 2: Engine(30)}.get(settings["level"], Engine())

    tune(models="a", builder=Builder(make=slower))
    assert command("report", "run", "--margin", "latency=2%", "--out", "tight") == 3
    assert choices("tight") == {"a": None}
    assert command("resume", "tight", builder=Builder(make=slower)) == 0
    assert choices("tight") == {"a": "level 2"}


def test_shards_join_into_one_fleet():
    for shard in (1, 2):
        assert tune("--shard", f"{shard}/2", out=f"shard{shard}") == 0
    assert command("report", "shard1", "shard2", "--out", "run") == 0
    assert [fleet["models"] for fleet in report()["tuning"]["fleets"]] == [2]


def test_hosts_that_each_tune_the_same_shard_have_a_fleet_each():
    hosts = ["one", "two"]
    assert tune("--shard", "1/2", *(f"--host={host}" for host in hosts)) == 0
    assert {fleet["host"]: fleet["models"] for fleet in report()["tuning"]["fleets"]} == dict.fromkeys(hosts, 1)


@pytest.mark.parametrize(
    ("limits", "status", "choice"),
    [('up_to = "2x"', 0, "level 1"), ('up_to = "2x"\nuntil = 2020-01-01', 1, None), ("", 0, "as it is")],
)
def test_a_try_may_be_as_slow_as_the_ceiling_of_an_accepted_regression(limits, status, choice):
    def slower(target, model, settings):
        if target == "8.5":
            return Engine()
        return {0: Engine(4, 3), 1: Engine(20, 1.45)}.get(settings["level"], Engine(40, 1.4))

    (path,) = files("a")
    entry = f'[[accept]]\nmodel = "a"\nmetric = "latency"\nreason = "known"\n{limits}\n'
    Path("review.toml").write_text(f'targets = ["8.5", "8.6"]\n[[model]]\npath = "{path}"\n{entry}')
    assert command("tune", "review.toml", "--out", "run", builder=Builder(make=slower)) == status
    assert choices() == {"a": choice}


def test_a_tuned_run_does_not_join_one_with_another_goal(capsys):
    tune(models="a", out="first")
    tune("--for", "latency", models="b", out="second")
    assert command("report", "first", "second", "--out", "run") == 2
    assert "goals of tuning" in capsys.readouterr().err


def test_several_gpus_share_the_models():
    builder = Builder(make=make)
    with building_with(builder), on_machine(Machine(), builder):
        named = build_counts.models("abcde")
        assert in_process("tune", "8.6", *named, "--gpu", "all", "--out", "run") == 0
    assert choices() == dict.fromkeys("abcde", "level 1")


def test_a_gpu_has_work_left_once_a_tighter_margin_takes_its_choice_back():
    tune(models="a", builder=by_level(level1=Engine(20, 1.06), level2=Engine(30)))
    folder = RunFolder.open("run")
    assert not unfinished_groups(folder, folder.run.slots[0])
    assert command("report", "run", "--margin", "latency=2%") == 3
    folder = RunFolder.open("run")
    assert len(unfinished_groups(folder, folder.run.slots[0])) == 1


def test_without_inference_it_says_that_latency_and_outputs_were_not_tested(capsys):
    assert tune("--no-infer") == 0
    assert set(choices().values()) == {"level 0"}
    assert "Latency and outputs of a and b were not tested" in finding("tuned-without-inference")
    assert "their latency and outputs were not tested" in capsys.readouterr().out


def test_a_cache_that_gives_a_wrong_engine_is_named_and_saves_nothing():
    def spoilt(target, model, settings):
        is_wrong = settings["warm_cache"] and settings["level"] == 1
        return Engine(1, acts=Behaviour(scale=2)) if is_wrong else make(target, model, settings)

    assert tune(models="a", builder=Builder(make=spoilt)) == 0
    assert "Build a cold" in finding("cache-did-not-pass")
    (fleet,) = report()["tuning"]["fleets"]
    assert fleet["cached_seconds"]["after"] == fleet["cold_seconds"]["after"]


def test_one_model_without_a_choice_makes_status_1_and_the_others_are_exported():
    def wrong(target, model, settings):
        return Engine(acts=Behaviour(scale=2)) if model == "b" else make(target, model, settings)

    assert tune("--junit", "junit.xml", builder=Builder(make=wrong)) == 1
    assert choices() == {"a": "level 1", "b": None}
    assert "b has no settings that pass" in Path("junit.xml").read_text()
    assert command("export", "run", "--out", "tuned") == 1
    assert Path("tuned/build.sh").read_text().count("--onnx") == 1


def test_a_list_on_the_command_line_leaves_the_reference_as_the_review_file_has_it():
    files("a")
    Path("review.toml").write_text('targets = ["8.6"]\nopt_level = 2\n[[model]]\npath = "a.onnx"\n')
    builder = Builder(make=make)
    assert command("tune", "review.toml", "--opt-level", "0,1", "--out", "run", builder=builder) == 0
    assert set(builder.tried("a")) == {0, 1, 2}
    assert builder.tried("a")[0] == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--for", "speed"], "--for build or --for latency"),
        (["--for", "latency", "--no-infer"], "drop --no-infer"),
        (["--rounds", "2"], "confirmed in 3 rounds"),
        (["8.5", "10.8"], "got 3 targets"),
        (["--preview", "+NO_SUCH", "--preview", "default"], "NO_SUCH"),
    ],
)
def test_wrong_input_is_refused_before_any_build(flags, message, capsys):
    assert tune(*flags) == 2
    assert message in capsys.readouterr().err
    assert not Path("run").exists()


def test_a_dry_run_builds_nothing(capsys):
    builder = Builder()
    assert tune("--dry-run", builder=builder) == 0
    assert "looks for the quickest build" in capsys.readouterr().out
    assert not builder.builds


def test_the_python_function_gives_the_same_choices():
    with building_with(Builder(make=make)):
        result = versus.tune(["8.6"], versus.Options(model=files("a"), out="run"))
    assert result.verdict == "go"
    assert result.report()["tuning"]["models"][0]["choice"]["settings"] == {"opt_level": 1}


def test_the_fleets_sentence_is_not_repeated_for_the_caches(capsys):
    tune()
    assert "Timing cache:" not in capsys.readouterr().out


def test_each_batch_size_gets_a_choice_and_an_engine():
    assert tune("--batch", "1,8", models="a") == 0
    assert [(model["batch"], model["choice"]["label"]) for model in report()["tuning"]["models"]] == [
        (1, "level 1"),
        (8, "level 1"),
    ]
    assert command("export", "run", "--out", "tuned") == 0
    assert Path("tuned/build.sh").read_text().count("--builderOptimizationLevel=1") == 2


@pytest.mark.parametrize("builder", [Builder(make=make), Builder(), Builder(make=lambda *_: WRONG)])
@pytest.mark.parametrize("targets", [("8.6",), ("8.5", "8.6")])
def test_a_tuned_run_can_be_packed_as_a_ticket(builder, targets):
    tune(models="a", builder=builder, targets=targets)
    assert command("ticket", "run") == 0
    assert Path("run/ticket.zip").exists()


def test_fail_fast_stops_only_after_a_models_whole_search():
    def slow(target, model, settings):
        return Engine(latency=2) if target == "8.6" and (model == "a" or settings["level"] != 5) else Engine()

    assert tune("--fail-fast", models="b", targets=("8.5", "8.6"), builder=Builder(make=slow), out="cured") == 0
    assert tune("--fail-fast", targets=("8.5", "8.6"), builder=Builder(make=slow)) == 1
    assert choices() == {"a": None, "b": None}


@pytest.mark.parametrize(("seconds", "is_suggested"), [(40, False), (90, True)])
def test_a_review_whose_builds_got_slower_points_to_tuning(seconds, is_suggested):
    builder = Builder(make=lambda target, model, settings: Engine(seconds if target == "8.6" else 40))
    command("compare", "8.5", "8.6", "-m", *files("a"), "--out", "run", builder=builder)
    assert ("try-tuning" in report()["findings_codes"]) == is_suggested


def test_a_tuning_across_releases_says_what_the_new_one_costs_untuned_and_claims_no_gain_from_slower_caches():
    found = versus.load_run(ROOT / "reports/h200-tuned-8.5-to-8.6").report()
    sentence = found["findings"][found["findings_codes"].index("fleet-build-time")]
    assert "35.5 s tuned on 8.6.0 (61.3 s untuned), against 30.1 s" in sentence
    assert "sooner" not in sentence

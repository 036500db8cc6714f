"""The timing caches that builds leave and start from, on the double of TensorRT."""

import json
import shlex
import shutil
import zipfile
from pathlib import Path

import pytest

from tests.support.command_line import compare, report, samples, versus
from tests.support.scripted_models import scripted
from versus.explain.analysis import judge_all
from versus.plan.case import builds_of
from versus.report.commands import repeat_command
from versus.store.folder import RunFolder

ONCE = ("--rounds", "1")


def with_layers(name, *layers, **more):
    """A model whose builds log which share of these layers their timing cache held."""
    return scripted(Path(f"{name}.onnx"), {"*": {"timed_layers": layers, **more}})


def held(sample):
    """The percentage of the model's layers that were in the cache from which a sample started."""
    (warning,) = [text for text in sample["warnings"] if "were in the timing cache" in text]
    return int(warning.partition("%")[0])


def warm_samples(folder="run"):
    return [sample for sample in samples(folder) if sample["details"]["read_back"]["timing_cache"] == "warm"]


def caches(folder="run"):
    """The path of each build's timing cache, or None, in the order of the plan."""
    opened = RunFolder.open(folder)
    paths = []
    for slot in opened.run.slots:
        for build in builds_of(slot.pairings):
            kept = slot.caches.get(build.id)
            paths.append(opened.cache(kept) if kept else None)
    return paths


class TestCacheOfAColdBuild:
    def test_each_build_keeps_one_and_stays_cold(self, trt):
        compare(*trt("7.2", "8.0", "8.6"), "-m", with_layers("m", "a"), "--rounds", "2", expect=3)
        without_caches, *paths = caches()
        assert without_caches is None
        assert sorted(paths) == sorted(Path("run/caches").resolve().iterdir())
        assert [held(sample) for sample in samples()] == [0] * 6
        assert warm_samples() == []

    def test_a_warm_build_starts_from_it_whichever_was_asked_for_first(self, trt):
        compare(*trt("8.5", "8.6"), "-m", with_layers("m", "a"), "--timing-cache", "warm,cold", *ONCE, expect=3)
        assert samples(purpose="priming") == []
        assert [held(sample) for sample in warm_samples()] == [100, 100]

    def test_a_variation_starts_from_it_too(self, trt):
        compare(*trt("8.6"), "--vs", "timing-cache=warm", "-m", with_layers("m", "a"), *ONCE, expect=3)
        assert samples(purpose="priming") == []
        assert [held(sample) for sample in samples()] == [0, 100]

    def test_a_resume_primes_nothing_and_knows_that_its_builds_repeat_one_cache(self, trt):
        compare(*trt("8.5", "8.6"), "-m", with_layers("m", "a"), "--timing-cache", "warm", *ONCE, expect=3)
        versus("resume", "run", "--rounds", "2", expect=3)
        assert len(samples(purpose="priming")) == 2
        assert [sample["details"].get("repeats_cache", False) for sample in samples()] == [False, False, True, True]
        assert [held(sample) for sample in samples()] == [100] * 4

    def test_one_that_has_changed_or_gone_is_made_again(self, trt):
        compare(*trt("8.5", "8.6"), "-m", with_layers("m", "a"), "--timing-cache", "warm", *ONCE, expect=3)
        changed, gone = caches()
        changed.write_bytes(b"something else")
        gone.unlink()
        versus("resume", "run", "--rounds", "2", expect=3)
        assert len(samples(purpose="priming")) == 4
        assert [held(sample) for sample in samples()] == [100] * 4

    def test_one_that_has_changed_is_not_exported(self, trt):
        compare(*trt("8.5", "8.6"), "-m", with_layers("m", "a"), "--gate", "size")
        _, changed = caches()
        changed.write_bytes(b"something else")
        versus("export", "run", "--out", "upgraded")
        assert "its timing cache has changed or gone" in Path("upgraded/manifest.json").read_text()
        assert not list(Path("upgraded").rglob("*.cache"))

    def test_it_follows_reuse_and_joining_and_stays_out_of_a_ticket(self, trt):
        slower = scripted(Path("m.onnx"), {"*": {"timed_layers": ["a"]}, "8.6": {"bytes": 50 << 20}})
        command = ["compare", *trt("8.5", "8.6"), "-m", slower, "--gate", "size"]
        versus(*command, "--out", "first", expect=1)
        versus(*command, "--timing-cache", "cold,warm", "--reuse", "first", "--out", "run", expect=1)
        assert samples(purpose="priming") == []
        assert {held(sample) for sample in warm_samples()} == {100}
        versus("compare", *trt("8.5", "8.6"), "-m", with_layers("other", "a"), *ONCE, "--out", "other", expect=3)
        versus("report", "first", "other", "--out", "joined", expect=1)
        shutil.rmtree("first")
        assert len(set(caches("joined"))) == 4
        assert all(path.is_file() for path in caches("joined"))
        versus("ticket", "run")
        ticket = zipfile.ZipFile("run/ticket.zip")
        assert not [name for name in ticket.namelist() if name.endswith(".cache") or b"caches/" in ticket.read(name)]

    @pytest.mark.usefixtures("gpu")
    def test_a_build_with_wrong_outputs_keeps_none(self, trt):
        compare(*trt("8.5", "8.6"), "-m", scripted(Path("m.onnx"), {"8.6": {"scale": 2}}), "--infer", expect=1)
        right, wrong = caches()
        assert wrong is None
        assert list(Path("run/caches").resolve().iterdir()) == [right]

    @pytest.mark.parametrize("machine", ["cannot-save-caches", "dies-saving-caches"])
    def test_a_build_is_good_though_its_cache_cannot_be_saved(self, trt, machine):
        compare(*trt("8.5", "8.6", machine=machine), "-m", with_layers("m", "a"), *ONCE, expect=3)
        assert [sample["status"] for sample in samples()] == ["ok", "ok"]
        assert caches() == [None, None]

    @pytest.mark.parametrize("flag", ["DISABLE_TIMING_CACHE", "ERROR_ON_TIMING_CACHE_MISS"])
    def test_a_flag_that_rules_out_an_empty_cache_gets_none(self, trt, flag):
        compare(*trt("10.0", "10.8"), "-m", with_layers("m", "a"), "--builder-flag", f"+{flag}", *ONCE, expect=3)
        assert [sample["status"] for sample in samples()] == ["ok", "ok"]
        assert caches() == [None, None]


def suite():
    """Two models that have one of their two layers in common."""
    return "-m", with_layers("one", "a", "b"), "-m", with_layers("two", "b", "c")


def first_builds(release, folder="run"):
    """How much of its model each priming build on a release found in the cache, in the order of the builds."""
    return [held(sample) for sample in samples(folder, "priming") if sample["target"] == f"python:trt-{release}"]


def teams_file(trt, release, name="team.cache", **options):
    """The cache that a team's nightly build of the suite has left on a release."""
    command = ["compare", *trt(release, **options), "--vs", "threads=2", *suite(), "--timing-cache", "shared"]
    versus(*command, *ONCE, "--out", "nightly", expect=3)
    return shutil.copyfile(caches("nightly")[0], Path(name))


def stage_seconds(sample):
    return sum(sample["metrics"][f"{stage}_seconds"] for stage in ("import", "builder", "parse", "settings", "build"))


class TestSuiteThatSharesACache:
    def test_a_later_model_gains_only_for_the_layers_that_an_earlier_one_timed(self, trt):
        said = compare(*trt("8.5", "8.6"), *suite(), "--timing-cache", "shared", *ONCE, expect=3)
        assert first_builds("8.5") == first_builds("8.6") == [0, 50]
        assert [held(sample) for sample in samples()] == [100] * 4
        assert len(set(caches())) == len(list(Path("run/caches").iterdir())) == 2
        assert "The models share one cache, which starts empty." in said

        old, new = report()["timing_caches"]
        for entry in (old, new):
            for key, purpose in (("first_build_seconds", "priming"), ("later_build_seconds", "timed")):
                measured = [sample for sample in samples(purpose=purpose) if sample["target"] == entry["target"]]
                assert entry[key] == pytest.approx(sum(map(stage_seconds, measured)))
        assert "the first build of the 2 models takes" in old["text"]
        assert "the first build of the 2 models after the upgrade takes" in new["text"]
        for text in (said, Path("run/report.md").read_text(), Path("run/report.html").read_text()):
            assert "models after the upgrade takes" in text

    def test_other_settings_of_the_same_models_are_another_suite(self, trt):
        said = compare(*trt("8.6", "10.8"), *suite(), "--timing-cache=shared", "--opt-level=0,2,3", *ONCE, expect=3)
        assert first_builds("10.8") == [0, 0, 0, 0, 50, 50]
        assert len(report()["timing_caches"]) == 6
        assert "the builder ignores the cache of one and two" in said

    def test_a_cold_build_is_the_same_whichever_cache_is_beside_it(self, trt):
        command = ["compare", *trt("8.5", "8.6"), *suite(), "--gate", "size"]
        versus(*command, "--timing-cache", "cold,warm", "--out", "own")
        assert "each model has a cache of its own" in report("own")["timing_caches"][0]["text"].lower()
        assert report("own")["timing_caches"][0]["first_build_seconds"]
        said = versus(*command, "--timing-cache", "cold,shared", "--reuse", "own", "--out", "run")
        assert "Reusing 2 of 4 cases" in said
        assert first_builds("8.6") == [0, 50]


class TestTeamsFile:
    def test_the_release_that_wrote_it_starts_from_it_and_the_upgrade_starts_empty(self, trt):
        file = teams_file(trt, "8.5", "team, nightly.cache")
        before = file.read_bytes(), file.stat().st_mtime_ns
        said = compare(*trt("8.5", "8.6", "10.8"), *suite(), "--timing-cache", file, "--gate", "size")
        assert (file.read_bytes(), file.stat().st_mtime_ns) == before
        assert first_builds("8.5") == [100, 100]
        # One release refuses the cache, and the other only logs that it will not use it.
        assert first_builds("8.6") == first_builds("10.8") == [0, 50]
        assert {held(sample) for sample in samples()} == {100}
        assert not any("errors" in sample for sample in samples())
        texts = [entry["text"] for entry in report()["timing_caches"]]
        assert ["does not take team, nightly.cache" in text for text in texts] == [False, True, True]
        assert "No release here takes" not in said
        assert [model["refused"] for model in report()["timing_caches"][1]["models"]] == [True, True]

        opened = RunFolder.open("run")
        words = shlex.split(repeat_command(opened.run, judge_all(opened.run, opened.samples)[0]))
        assert f"--timing-cache={file.resolve()}" in words

    @pytest.mark.parametrize("fault", ["another GPU", "damaged", "cut short"])
    def test_one_that_no_release_takes_is_named_and_is_no_failure(self, trt, fault):
        file = teams_file(trt, "8.5", machine="another-gpu")
        if fault == "damaged":
            file.write_bytes(bytes(64))
        elif fault == "cut short":
            file.write_bytes(file.read_bytes()[:-5])
        said = compare(*trt("8.5", "8.6"), *suite(), "--timing-cache", file, "--gate", "size")
        assert f"No release here takes {file.resolve()}" in said
        assert {sample["status"] for sample in samples(purpose=None)} == {"ok"}
        assert first_builds("8.5") == [0, 50]

    def test_a_model_that_fails_is_not_excused_by_it(self, trt):
        file, failing = teams_file(trt, "8.5"), scripted(Path("m.onnx"), {"8.6": {"error": "No implementation."}})
        compare(*trt("8.5", "8.6"), "-m", failing, "--timing-cache", file, expect=1)
        assert {sample["error"] for sample in samples() if sample["status"] != "ok"} == {"No implementation."}
        versus("ticket", "run")
        ticket = zipfile.ZipFile("run/ticket.zip")
        assert not [name for name in ticket.namelist() if b"team.cache" in ticket.read(name)]

    def test_a_review_gives_each_release_its_own_and_its_export_plans_the_same_builds(self, trt):
        file = teams_file(trt, "8.5")
        suite()
        Path("review.toml").write_text(
            'timing_cache = "shared"\nby_target."8.5".timing_cache = "team.cache"\ngate = ["size"]\n'
            '[[model]]\npath = "one.onnx"\n[[model]]\npath = "two.onnx"\n'
        )
        compare(*trt("8.5", "8.6"), "review.toml")
        assert [entry["models"][0]["cache"] for entry in report()["timing_caches"]] == ["file", "shared"]
        versus("export", "run", "--out", "upgraded")
        assert "Reusing 2 of 2" in versus("compare", "upgraded/review.toml", "--reuse", "run", "--out", "again")
        # The export names the team's file from its own folder.
        again = json.dumps(report("again")["timing_caches"]).replace("/upgraded/..", "")
        assert json.loads(again) == report()["timing_caches"]

        file.write_bytes(file.read_bytes() + b" ")
        assert "Reusing 0 of 2" in versus("compare", "upgraded/review.toml", "--reuse", "run", "--out", "changed")
        assert "has changed or gone" in versus("resume", "run", "--rounds", "9", expect=2)

    @pytest.mark.slow
    def test_tuning_searches_cold_and_uses_it_only_for_its_last_builds(self, trt):
        file = teams_file(trt, "8.5")
        settings = ["--opt-level", "1,2", "--threads", "1", "--no-infer", "--timing-cache", file]
        versus("tune", *trt("8.5", "8.6"), *suite(), *settings, "--out", "run")
        assert first_builds("8.5") == [100, 100]
        assert first_builds("8.6")[0] == 0
        assert {held(sample) for sample in samples() if sample not in warm_samples()} == {0}
        assert [entry["models"][0]["refused"] for entry in report()["timing_caches"]] == [False, True]

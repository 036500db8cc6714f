"""The timing caches that builds leave and start from, on the double of TensorRT."""

import shutil
import zipfile
from pathlib import Path

import pytest

from tests.support.command_line import compare, samples, versus
from tests.support.scripted_models import scripted
from versus.plan.case import builds_of
from versus.store.folder import RunFolder
from versus.store.timing_caches import timing_cache_of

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
        paths += [timing_cache_of(opened, slot, build) for build in builds_of(slot.pairings)]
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

    def test_one_that_has_changed_or_gone_is_not_given_out_and_is_made_again(self, trt):
        compare(*trt("8.5", "8.6"), "-m", with_layers("m", "a"), "--timing-cache", "warm", *ONCE, expect=3)
        changed, gone = caches()
        changed.write_bytes(b"something else")
        gone.unlink()
        assert caches() == [None, None]
        versus("resume", "run", "--rounds", "2", expect=3)
        assert len(samples(purpose="priming")) == 4
        assert [held(sample) for sample in samples()] == [100] * 4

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
        assert len(set(caches("joined")) - {None}) == 4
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

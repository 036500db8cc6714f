"""Which timing caches an export holds."""

import hashlib
from pathlib import Path

import pytest

from tests.support.build_counts import models
from tests.support.command_line import in_process
from tests.support.exports import exported, manifest
from tests.support.fake_runtime import Behaviour, World, files
from tests.support.reviews import compared, plan_of
from tests.support.tuning import Builder, Engine, building_with
from versus.store.folder import RunFolder
from versus.store.timing_caches import replace_caches


def compare(*flags, world=None):
    return compared(world or World(), "8.5", "8.6", *models("ab"), *flags)


def tune(*flags, wrong_from_a_cache=False):
    def make(target, model, settings):
        if wrong_from_a_cache and settings["warm_cache"] and settings["level"] == 1:
            return Engine(1, acts=Behaviour(scale=2))
        return Engine(20 if settings["level"] == 1 else 40)

    files("a")
    with building_with(Builder(make=make)):
        return in_process("tune", "8.6", "-m", "a.onnx", "--out", "run", *flags)


def caches():
    return [model["timing_cache"] for model in manifest()["models"]]


@pytest.mark.parametrize(("kind", "file_count"), [("cold", 2), ("warm", 2), ("shared", 1)])
def test_each_judged_build_has_its_cache(kind, file_count):
    assert compare("--timing-cache", kind) == 0
    assert exported() == 0
    assert len(list(Path("up/caches").iterdir())) == file_count
    for model in manifest()["models"]:
        cache, (measured,) = model["timing_cache"], model["measured"]
        assert hashlib.sha256(Path("up", cache["path"]).read_bytes()).hexdigest() == cache["sha256"]
        assert (cache["release"], cache["gpu"]) == (measured["version"], None)
        assert measured["timing_cache"] == cache


def test_a_cache_that_has_changed_is_left_out():
    assert compare() == 0
    for path in Path("run/caches").glob("a-*"):
        path.write_text("other")
    assert exported() == 0
    assert [bool(cache) for cache in caches()] == [False, True]
    assert "timing cache has changed" in manifest()["models"][0]["cautions"][-1]


def test_a_cache_that_gave_wrong_outputs_is_left_out():
    assert compare("--timing-cache", "warm") == 0
    folder = RunFolder.open("run")
    (slot,) = folder.run.slots
    replace_caches(folder, slot.id, {key: kept.but(gave_wrong_outputs=True) for key, kept in slot.caches.items()})
    assert exported() == 0
    assert caches() == [None, None]
    assert not Path("up/caches").exists()


def test_the_cache_of_one_slow_engine_among_good_ones_is_left_out():
    def behave(target, model, number):
        if (target, model, number) == ("8.6", "a", 1):
            return Behaviour({"latency_seconds": 1.15})
        return Behaviour()

    assert compare("--infer", "--rounds", "12", world=World(behave)) == 0
    assert exported() == 0
    assert [bool(cache) for cache in caches()] == [False, True]
    assert "past the margin of" in manifest()["models"][0]["cautions"][-1]


@pytest.mark.parametrize("kind", ["warm", "shared", "team.cache"])
def test_a_tuned_model_keeps_the_cache_that_it_shipped_with(kind):
    Path("team.cache").write_bytes(b"timings\0")
    assert tune("--timing-cache", kind) == 0
    assert exported() == 0
    assert all(caches())
    (case,) = plan_of("up/review.toml").cases
    assert all(build.settings.warm_cache for build in case.builds)
    assert f'timing_cache = "{kind.replace("team", "../team")}"' in Path("up/review.toml").read_text()


def test_a_tuned_model_that_shipped_cold_is_reviewed_cold():
    assert tune() == 0
    assert exported() == 0
    assert all(caches())
    assert "timing_cache" not in Path("up/review.toml").read_text()


def test_a_choice_whose_cached_build_did_not_pass_gets_no_cache():
    assert tune("--timing-cache", "warm", wrong_from_a_cache=True) == 0
    assert exported() == 0
    assert caches() == [None]
    assert "timing_cache" not in Path("up/review.toml").read_text()
    assert "did not pass" in manifest()["models"][0]["cautions"][-1]

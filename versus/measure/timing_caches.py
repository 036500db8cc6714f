"""Keeps the timing caches that builds leave, and gives each build with a warm cache the one that it starts from.

A cold build leaves its cache as a by-product, and the same build with a warm cache starts from that. Where there is
none, a priming build fills one. In a suite that shares a cache, each model's priming build adds to it, and the first
starts from the team's file if there is one. All caches are in the run folder, so no restart or resume loses them.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress

from versus.base.files import copy_whole, sha256
from versus.base.paths import as_file_name
from versus.base.record import short_hash
from versus.config.cache_kinds import OWN_CACHE, SHARED_CACHE
from versus.measure.open_target import NEW_CACHE, WARM_CACHE, OpenTarget, Task
from versus.measure.recorder import Recorder
from versus.measure.status import error_of
from versus.measure.wire import End, Reply
from versus.models.model import Attachment
from versus.plan.case import Build
from versus.plan.timing_caches import suite_number
from versus.runtimes import scratch
from versus.store.run import KeptCache
from versus.store.sample import Purpose, Sample, Stage
from versus.store.timing_caches import is_intact, replace_caches


def file_to_leave(build: Build, recorder: Recorder) -> str | None:
    """The name under which a timed build is to save its timing cache, or None unless it is a cold one that can."""
    environment = recorder.slot.environments[build.target]
    if build.settings.warm_cache or not environment.capabilities.timing_cache:
        return None
    return NEW_CACHE


def keep_by_product(target: OpenTarget, build: Build, sample: Sample, recorder: Recorder) -> None:
    """Keeps the timing cache that a cold sample left, if the sample went well and its build has no cache yet."""
    if build.settings.warm_cache or not (sample.details.saved_cache_bytes and sample.ran_every_shape):
        return
    if not _own_cache(build, recorder):
        # No measurement depends on this cache, so a full disk is no reason to stop here.
        with suppress(OSError):
            _record(recorder, {build.id: _fetch(target, build, recorder)})


def cold_builds_first(builds: Sequence[Build], recorder: Recorder) -> list[Build]:
    """Reorders a round so that a warm build without a cache comes after the cold build that will leave it one."""
    cold_cases = {build.case for build in builds if not build.settings.warm_cache}
    return sorted(builds, key=lambda build: build.cold_case in cold_cases and build.id not in recorder.slot.caches)


def warm_up(target: OpenTarget, task: Task, recorder: Recorder, is_fresh: bool) -> Reply | None:
    """Sends the worker the cache that a warm build starts from. With `is_fresh`, a priming build makes a new one.

    Returns the reply of a priming build that failed, and otherwise None.
    """
    build = task.build
    suite, kept = None, None
    if not is_fresh:
        suite = _suite_of(build, recorder)
        kept = _own_cache(build, recorder) or _cache_of_cold_build(build, recorder)
    if kept:
        _record(recorder, {build.id: kept})
    else:
        primed = _prime(target, task, recorder, suite)
        if primed.end is not End.OK:
            return primed
    _send(target, recorder.slot.caches[build.id], recorder)
    return None


def _suite_of(build: Build, recorder: Recorder) -> str | None:
    """The id of the suite whose cache a build shares, or None if it has a cache of its own."""
    choice = recorder.folder.run.cache_choice(build)
    if choice == OWN_CACHE:
        return None
    return short_hash(build.target, choice, suite_number(build, recorder.slot.pairings))


def _prime(target: OpenTarget, task: Task, recorder: Recorder, suite: str | None) -> Reply:
    """Takes a model's first build, and keeps the cache that it fills. In a suite, it adds to the suite's cache."""
    build, choice = task.build, recorder.folder.run.cache_choice(task.build)
    so_far = _cache_of_suite(suite, recorder)
    if so_far:
        _send(target, so_far, recorder)
        primed = target.prime(task, WARM_CACHE)
        # Each model's sample tells of it, since a later run may reuse only some of them.
        if so_far.began_refused:
            primed = primed.but(details=primed.details.but(refused_cache=True))
    elif suite and isinstance(choice, Attachment):
        primed = _prime_from_file(target, task, choice)
    else:
        primed = target.prime(task)
    if recorder.keep(primed, build, Purpose.PRIMING).ok:
        filled = _fetch(target, build, recorder, suite).but(began_refused=primed.details.refused_cache)
        records = {build.id: filled}
        for build_id, kept in recorder.slot.caches.items():
            if so_far and (kept.suite, kept.file) == (suite, so_far.file):
                records[build_id] = kept.but(file=filled.file, sha256=filled.sha256, size=filled.size)
        _record(recorder, records)
    return primed


def _prime_from_file(target: OpenTarget, task: Task, file: Attachment) -> Reply:
    """Takes a first build from the team's file. If that fails, the file may be the cause, so it is left out once."""
    with_file = target.prime(task, target.connection.stage(file))
    if with_file.end in (End.OK, End.TIMEOUT) or with_file.stage not in (Stage.SETTINGS, Stage.BUILD):
        return with_file
    without = target.prime(task)
    if without.end is not End.OK:
        return without
    return without.but(
        details=without.details.but(refused_cache=True),
        errors=[error_of(with_file), *without.errors],
        log=with_file.log + without.log,
    )


def with_repeat_noted(reply: Reply, build: Build, recorder: Recorder) -> Reply:
    """Notes in the reply of a timed build whether an earlier one started from the same timing cache."""
    if not build.settings.warm_cache:
        return reply
    for sample in reversed(recorder.samples()):
        if sample.build == build.id and sample.purpose in (Purpose.TIMED, Purpose.PRIMING):
            return reply.but(details=reply.details.but(repeats_cache=sample.purpose is Purpose.TIMED))
    return reply


def _own_cache(build: Build, recorder: Recorder) -> KeptCache | None:
    kept = recorder.slot.caches.get(build.id)
    if kept and is_intact(recorder.folder, kept):
        return kept
    return None


def _cache_of_cold_build(build: Build, recorder: Recorder) -> KeptCache | None:
    """Finds the cache that the same build left when it was made without a warm cache."""
    wanted = (recorder.folder.run.installation(build.target), build.cold_case)
    for kept in recorder.slot.caches.values():
        if (kept.target, kept.case) == wanted and not kept.gave_wrong_outputs and is_intact(recorder.folder, kept):
            return kept
    return None


def _cache_of_suite(suite: str | None, recorder: Recorder) -> KeptCache | None:
    """Finds the cache that the earlier models of a suite have filled."""
    for kept in recorder.slot.caches.values():
        if suite and kept.suite == suite and is_intact(recorder.folder, kept):
            return kept
    return None


def _record(recorder: Recorder, caches: dict[str, KeptCache]) -> None:
    replace_caches(recorder.folder, recorder.slot.id, recorder.slot.caches | caches)


def _fetch(target: OpenTarget, build: Build, recorder: Recorder, suite: str | None = None) -> KeptCache:
    """Copies the cache that the worker has just saved into the run folder, and returns a record of it."""
    owner = SHARED_CACHE if suite else build.model
    words = as_file_name(f"{owner}-{build.target}", longest=100)
    with scratch.temporary() as folder:
        fetched = folder / NEW_CACHE
        target.connection.get(NEW_CACHE, fetched)
        digest = sha256([fetched])
        kept = KeptCache(
            file=f"caches/{words}-{recorder.slot.id}-{digest[:12]}.cache",
            sha256=digest,
            size=fetched.stat().st_size,
            target=recorder.folder.run.installation(build.target),
            case=build.case,
            suite=suite,
        )
        copy_whole(fetched, recorder.folder.cache(kept))
    return kept


def _send(target: OpenTarget, kept: KeptCache, recorder: Recorder) -> None:
    with scratch.temporary() as folder:
        # A connection may move the file that it is given.
        shutil.copyfile(recorder.folder.cache(kept), folder / WARM_CACHE)
        target.connection.put(WARM_CACHE, folder / WARM_CACHE)

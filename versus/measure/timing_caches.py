"""Keeps the timing caches that builds leave, and gives each build with a warm cache the one that it starts from.

A cold build leaves its cache as a by-product, and the same build with a warm cache starts from that. Where there is
none, a priming build fills one. All caches are in the run folder, so neither a restart nor a resume loses them.
"""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress

from versus.base.files import copy_whole, sha256
from versus.measure.open_target import NEW_CACHE, WARM_CACHE, OpenTarget, Task
from versus.measure.recorder import Recorder
from versus.measure.wire import Reply
from versus.plan.case import Build
from versus.runtimes import scratch
from versus.store.run import KeptCache
from versus.store.sample import Purpose, Sample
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
    build, kept = task.build, None
    if not is_fresh:
        kept = _own_cache(build, recorder) or _cache_of_cold_build(build, recorder)
    if not kept:
        primed = target.prime(task)
        if not recorder.keep(primed, build, Purpose.PRIMING).ok:
            return primed
        kept = _fetch(target, build, recorder)
    _record(recorder, {build.id: kept})
    _send(target, kept, recorder)
    return None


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
    wanted = (_installation(build, recorder), build.cold_case)
    for kept in recorder.slot.caches.values():
        if (kept.target, kept.case) == wanted and not kept.gave_wrong_outputs and is_intact(recorder.folder, kept):
            return kept
    return None


def _installation(build: Build, recorder: Recorder) -> str:
    """The id of a build's target, or of the target that --vs copied it from."""
    return recorder.folder.run.target(build.target).varies or build.target


def _record(recorder: Recorder, caches: dict[str, KeptCache]) -> None:
    replace_caches(recorder.folder, recorder.slot.id, recorder.slot.caches | caches)


def _fetch(target: OpenTarget, build: Build, recorder: Recorder) -> KeptCache:
    """Copies the cache that the worker has just saved into the run folder, and returns a record of it."""
    words = re.sub(r"[^A-Za-z0-9.]+", "-", f"{build.model}-{build.target}").strip("-.")[:100]
    with scratch.temporary() as folder:
        fetched = folder / NEW_CACHE
        target.connection.get(NEW_CACHE, fetched)
        digest = sha256([fetched])
        kept = KeptCache(
            file=f"caches/{words}-{recorder.slot.id}-{digest[:12]}.cache",
            sha256=digest,
            size=fetched.stat().st_size,
            target=_installation(build, recorder),
            case=build.case,
        )
        copy_whole(fetched, recorder.folder.cache(kept))
    return kept


def _send(target: OpenTarget, kept: KeptCache, recorder: Recorder) -> None:
    with scratch.temporary() as folder:
        # A connection may move the file that it is given.
        shutil.copyfile(recorder.folder.cache(kept), folder / WARM_CACHE)
        target.connection.put(WARM_CACHE, folder / WARM_CACHE)

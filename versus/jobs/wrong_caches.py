"""Keeps the timing caches of builds with wrong outputs from being used again, since they hold the wrong tactics."""

from collections.abc import Iterable

from versus.judge.case import JudgedCase
from versus.measure.recorder import Recorder
from versus.store.timing_caches import replace_caches


def discard_wrong_caches(recorder: Recorder, cases: Iterable[JudgedCase]) -> None:
    """Deletes the cache of each cold build of which any engine gave wrong outputs.

    A warm build needs its cache for its further rounds, so that is only marked.
    """
    caches = dict(recorder.slot.caches)
    for case in cases:
        baseline_is_wrong = any(row.is_wrong_on_baseline for row in case.rows)
        candidate_is_wrong = case.wrong_outputs is not None
        for build, is_wrong in zip(case.planned.builds, (baseline_is_wrong, candidate_is_wrong), strict=True):
            if not is_wrong or build.id not in caches:
                continue
            if build.settings.warm_cache:
                caches[build.id] = caches[build.id].but(gave_wrong_outputs=True)
            else:
                del caches[build.id]
    replace_caches(recorder.folder, recorder.slot.id, caches)

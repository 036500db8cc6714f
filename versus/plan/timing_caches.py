"""Says which timing cache a warm build starts from: one of its own, one that a suite shares, or the team's file."""

from collections.abc import Iterable

from versus.config.cache_kinds import OWN_CACHE
from versus.models.model import Attachment, Model
from versus.plan.case import Build, Case, builds_of
from versus.targets.keys import most_exact
from versus.targets.target import Target


def cache_choice(model: Model, target: Target) -> Attachment | str:
    """The team's file that a model's warm builds start from on a target, or else `OWN_CACHE` or `SHARED_CACHE`."""
    key = most_exact(filter(target.is_called, model.timing_caches))
    if key is None:
        return OWN_CACHE
    return model.timing_caches[key]


def suite_number(build: Build, cases: Iterable[Case]) -> int:
    """Counts the warm builds of the same model on the same target that are planned before this one.

    A suite builds each model once. A model's build with other settings belongs to another suite, with its own cache,
    so that it neither gains from the first build's timings nor repeats its tactics.
    """
    number = 0
    for other in builds_of(cases):
        if other.id == build.id:
            break
        if other.settings.warm_cache and (other.model, other.target) == (build.model, build.target):
            number += 1
    return number

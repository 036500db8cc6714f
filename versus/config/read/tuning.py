"""Splits the builder settings of `versus tune` into those with which a model ships, and those that are to be tried."""

from collections.abc import Iterable

from versus.config.rules import FEWEST_ROUNDS
from versus.config.settings import Settings
from versus.config.spec import Spec
from versus.config.tuning import Goal, Tuning

Axes = dict[str, list[Settings]]
"""The values that were given for each builder setting, by the setting's name."""
TUNED = "tuned settings"
"""The name of the candidate, if the reference is on the same release."""
_CACHE = "warm_cache"


def split_for_tuning(sections: Iterable[Axes], goal: Goal) -> tuple[Axes, Tuning]:
    """Merges the settings of a model's sections, and returns those of the reference and the options of the search.

    A setting with one value is fixed at it. A setting with a list of values is searched, and the reference keeps the
    value that an earlier section gave, or else the release's default. There are two exceptions. With no earlier
    precision, the reference takes the first in the list. Each batch size in a list is an engine that is tuned apart.
    """
    shipped: Axes = {}
    listed: Axes = {}
    builds_with_cache, ships_with_cache = True, False
    for axes in sections:
        for name, values in axes.items():
            if name == _CACHE:
                # The search builds cold, and only its choice is built from a cache.
                builds_with_cache = any(value.warm_cache for value in values)
                if len(values) == 1:
                    ships_with_cache = builds_with_cache
            elif len(values) == 1 or name == "batch":
                shipped[name] = values
                listed.pop(name, None)
            else:
                listed[name] = values
                if name == "precision":
                    shipped.setdefault(name, values[:1])
    fixed = [name for name in shipped if name not in listed]
    tuning = Tuning(
        goal=goal, listed=listed, fixed=fixed, builds_with_cache=builds_with_cache, ships_with_cache=ships_with_cache
    )
    return shipped, tuning


def tuning_problems(spec: Spec) -> list[str]:
    """The error messages for options under which no choice could ever be shown to be good."""
    problems = []
    all_terms = spec.all_terms()
    if spec.goal is Goal.LATENCY and not all(terms.sampling.infer for terms in all_terms):
        problems.append("--for latency must run every engine\n  drop --no-infer, and any infer = false")
    if any(terms.rules.round_limit < FEWEST_ROUNDS for terms in all_terms):
        problems.append(
            f"a choice is confirmed in {FEWEST_ROUNDS} rounds or more, while every other try gets one build\n"
            f"  raise --rounds or --max-rounds to {FEWEST_ROUNDS}, or drop it"
        )
    return problems

"""Sums up a tuned run: its verdict, and the build time of the whole fleet before and after."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from versus.base.note import Note
from versus.config.metrics import TOTAL
from versus.explain.hosts import models_on_several_hosts
from versus.judge.verdict import Judgement, Verdict
from versus.plan.case import Pair
from versus.search.choice import Choice
from versus.search.proof import has_no_engine
from versus.search.tries import figure_of


@dataclass(frozen=True, kw_only=True)
class Fleet:
    """The seconds that one machine takes to build every model that has a choice, with start-up and parsing."""

    host: str
    tuned: int
    """The number of models that the sums hold."""
    of: int
    """The number of models that the machine was to tune."""
    cold: Pair[float]
    """The seconds of the reference and of the choices, with no timing cache."""
    cached: Pair[float] | None
    """The same from each build's timing cache. It is None unless every choice was also built that way."""
    untuned: float | None
    """The seconds of the same models as they are on the candidate, or None if one of them does not build that way."""


def with_verdict_of(choices: Sequence[Choice], judgement: Judgement) -> Judgement:
    """Adapts a verdict to tuning: it is GO only if every model has a choice, and NO-GO only after a whole search."""
    lacking = [choice for choice in choices if not choice.chosen]
    hopeless = [choice.as_it_is.planned.title for choice in lacking if _has_nothing_to_ship(choice)]
    unfinished = [choice.as_it_is.planned.title for choice in lacking if not choice.is_search_over]
    if hopeless:
        reasons = [Note("no-settings-pass", cases=hopeless)]
        if judgement.verdict is Verdict.NO_GO:
            reasons += judgement.reasons
        return replace(judgement, verdict=Verdict.NO_GO, reasons=reasons, basis=None)
    if lacking and judgement.verdict is Verdict.GO:
        unfinished = [choice.as_it_is.planned.title for choice in lacking]
    if unfinished:
        reasons = [Note("stopped-early", cases=unfinished)]
        return replace(judgement, verdict=Verdict.INCONCLUSIVE, reasons=reasons, basis=None)
    return judgement


def _has_nothing_to_ship(choice: Choice) -> bool:
    """Whether a whole search found nothing, and the model as it is has been shown to be unfit."""
    case = choice.as_it_is
    return choice.is_search_over and (case.is_bad or has_no_engine(case) or case.shared_fault is not None)


def fleets_of(choices: Sequence[Choice]) -> list[Fleet]:
    """The fleet's build time on each machine. The shards of a run, and the GPUs of a host, share one fleet."""
    slots = {choice.as_it_is.slot.id: choice.as_it_is.slot for choice in choices}
    repeated_models = models_on_several_hosts(slots.values())
    by_host: dict[str, list[Choice]] = defaultdict(list)
    for choice in choices:
        host = ""
        if choice.as_it_is.planned.model in repeated_models:
            host = choice.as_it_is.slot.host
        by_host[host].append(choice)
    fleets = [_fleet(host, host_choices) for host, host_choices in by_host.items()]
    return [fleet for fleet in fleets if fleet.tuned]


def _fleet(host: str, choices: Sequence[Choice]) -> Fleet:
    cold, cached, untuned = [], [], []
    for choice in choices:
        if seconds := cold_seconds(choice):
            cold.append(seconds)
            if as_it_is := figure_of(choice.as_it_is.samples.candidate, TOTAL):
                untuned.append(as_it_is)
            if from_cache := cached_seconds(choice):
                cached.append(from_cache)
    cached_sums = None
    if cached and len(cached) == len(cold):
        cached_sums = _sums(cached)
    untuned_sum = None
    if len(untuned) == len(cold):
        untuned_sum = sum(untuned)
    return Fleet(host=host, tuned=len(cold), of=len(choices), cold=_sums(cold), cached=cached_sums, untuned=untuned_sum)


def _sums(pairs: Sequence[Pair[float]]) -> Pair[float]:
    return Pair(sum(pair.baseline for pair in pairs), sum(pair.candidate for pair in pairs))


def cold_seconds(choice: Choice) -> Pair[float] | None:
    """The seconds that the reference and the choice take to build with no timing cache, start-up included."""
    if not choice.chosen:
        return None
    before, after = figure_of(choice.as_it_is.samples.baseline, TOTAL), choice.chosen.figure(TOTAL)
    if before is None or after is None:
        return None
    return Pair(before, after)


def cached_seconds(choice: Choice) -> Pair[float] | None:
    """The same as `cold_seconds`, from the timing caches. A cache that gave a bad engine saves nothing."""
    cold = cold_seconds(choice)
    if not choice.cached or not cold:
        return None
    before, after = figure_of(choice.cached.case.samples.baseline, TOTAL), choice.cached.figure(TOTAL)
    if before is None or not choice.cached.case.samples.candidate:
        return None
    if after is None or not choice.has_a_good_cache:
        after = cold.candidate
    return Pair(before, after)

"""Works out what a suite's first build costs, while it fills its timing caches, and what each later build costs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from versus.config.metrics import Phase
from versus.explain.hosts import models_on_several_hosts
from versus.judge.paired_samples import typical
from versus.models.model import Attachment
from versus.plan.case import Build, Case, builds_of
from versus.plan.timing_caches import suite_number
from versus.store.run import Run
from versus.store.sample import Purpose, Sample, Stage, Status


@dataclass(frozen=True, kw_only=True)
class ModelCost:
    """The measured seconds of one model's builds with a timing cache. They include the builder's start-up."""

    build: Build
    choice: Attachment | str
    """The team's file that the first build was to start from, or else `OWN_CACHE` or `SHARED_CACHE`."""
    first_seconds: float | None
    """The seconds of the build that filled the cache, or None if the run has no sample of such a build."""
    later_seconds: float
    """The typical seconds of a build from the filled cache."""
    refusal: Sample | None
    """The first build, if the release did not take the cache that it was given there."""
    refuses_own_cache: bool
    """Whether a later build did not take the cache that the release itself had made."""


@dataclass(frozen=True, kw_only=True)
class SuiteCost:
    """The cost of building each of some models once, with timing caches, on one target."""

    target: str
    host: str | None
    """The host that measured the suite, if several hosts measured the same models."""
    is_alternative: bool
    """Whether the suite's builds are alternatives or remedies, which do not count for the verdict."""
    models: list[ModelCost]

    @property
    def first_seconds(self) -> float | None:
        """The seconds of the suite's first build, or None unless that of every model was measured."""
        measured = [model.first_seconds for model in self.models if model.first_seconds is not None]
        if len(measured) < len(self.models):
            return None
        return sum(measured)

    @property
    def later_seconds(self) -> float:
        return sum(model.later_seconds for model in self.models)


class _SuiteKey(NamedTuple):
    target: str
    host: str | None
    is_alternative: bool
    number: int


def suite_costs(run: Run, samples: Sequence[Sample]) -> list[SuiteCost]:
    """The cost of each suite that the run built with timing caches, in the order of the targets."""
    built: dict[tuple[str, str], list[Sample]] = defaultdict(list)
    for sample in samples:
        if sample.purpose in (Purpose.TIMED, Purpose.PRIMING) and sample.stages.get(Stage.BUILD) is Status.OK:
            built[sample.host, sample.model].append(sample)
    cases: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for slot in run.slots:
        for case in slot.pairings:
            cases[slot.host, case.model].append(case)

    repeated_models = models_on_several_hosts(run.slots)
    suites: dict[_SuiteKey, list[ModelCost]] = defaultdict(list)
    for (host, model), its_cases in cases.items():
        gating = {build.id for build in builds_of(case for case in its_cases if not case.is_alternative)}
        named_host = None
        if model in repeated_models:
            named_host = host
        for build in builds_of(its_cases):
            if build.settings.warm_cache and (cost := _model_cost(run, build, built[host, model])):
                key = _SuiteKey(build.target, named_host, build.id not in gating, suite_number(build, its_cases))
                suites[key].append(cost)

    order = [target.id for target in run.targets]
    return [
        SuiteCost(target=key.target, host=key.host, is_alternative=key.is_alternative, models=suites[key])
        for key in sorted(suites, key=lambda key: order.index(key.target))
    ]


def _model_cost(run: Run, build: Build, samples: list[Sample]) -> ModelCost | None:
    """The cost of a warm build, from the samples of its model that built. None if it has no timed one."""
    later = [sample for sample in samples if sample.build == build.id and sample.purpose is Purpose.TIMED]
    if not later:
        return None
    # Any further priming build started from another cache than a suite's first build does.
    first = [sample for sample in samples if sample.build == build.id and sample.purpose is Purpose.PRIMING][:1]
    installation = run.installation(build.target)
    for sample in samples:
        if sample.case == build.cold_case and run.installation(sample.target) == installation:
            first.append(sample)
    first_seconds = None
    if first:
        first_seconds = _typical_seconds(first)
    return ModelCost(
        build=build,
        choice=run.cache_choice(build),
        first_seconds=first_seconds,
        later_seconds=_typical_seconds(later),
        refusal=next((sample for sample in first if sample.details.refused_cache), None),
        refuses_own_cache=any(sample.details.refused_cache for sample in later),
    )


def _typical_seconds(samples: list[Sample]) -> float:
    """The typical time from importing TensorRT to having the engine."""
    metrics = [f"{stage}_seconds" for stage in Stage if stage.phase is Phase.BUILD]
    totals = []
    for sample in samples:
        totals.append(sum(sample.metrics.get(metric, 0) for metric in metrics))
    return typical(totals)

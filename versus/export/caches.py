"""Chooses the timing caches that go into an export's `caches/`: those of the judged builds, unless known to be bad."""

from collections.abc import Sequence
from dataclasses import replace

from versus.base.units import listing
from versus.config.metrics import Check
from versus.explain.analysis import Analysis
from versus.export.choice import ExportedCache, Shipped
from versus.export.files import Files
from versus.judge.case import JudgedCase
from versus.judge.one_engine import one_engine
from versus.report.words import rows
from versus.search.choice import Choice
from versus.store.folder import RunFolder
from versus.store.run import KeptCache
from versus.store.timing_caches import file_of, is_intact


def with_timing_caches(
    shipped: Sequence[Shipped], analysis: Analysis, folder: RunFolder, files: Files
) -> list[Shipped]:
    """Gives each shipped build its timing caches, which `files` is to copy, and a caution for any that is left out."""
    return [_with_its_caches(build, analysis, folder, files) for build in shipped]


def _with_its_caches(shipped: Shipped, analysis: Analysis, folder: RunFolder, files: Files) -> Shipped:
    caches, cautions = {}, []
    has_a_bad_cache = False
    for case in shipped.cases:
        choice = _choice_of(case, analysis)
        # A tuned choice was built once more from a cache, so that is the cache which was put to the test.
        tested = case
        if choice and choice.cached:
            tested = choice.cached.case
        kept = case.slot.caches.get(tested.planned.candidate.id)
        if fault := _fault(tested, kept, choice):
            has_a_bad_cache = True
            cautions.append(f"its timing cache is left out, since {fault}")
        elif kept and not is_intact(folder, kept):
            cautions.append("its timing cache has changed or gone, and is left out")
        elif kept:
            environment = case.slot.environments[case.candidate_id]
            gpu = environment.gpu.name if environment.gpu else None
            name = "shared" if kept.suite else files.stems[shipped.name]
            if gpu and len(shipped.cases) > 1:
                name += f".{gpu}"
            path = files.add_timing_cache(file_of(folder, kept), name)
            release = environment.capabilities.version
            caches[case.slot.id] = ExportedCache(path=path, sha256=kept.sha256, release=release, gpu=gpu)

    was_set_aside = files.timing_cache(shipped.build) is not None and not shipped.build.settings.warm_cache
    return replace(
        shipped,
        timing_caches=caches,
        was_tuned_without_its_cache=was_set_aside and not has_a_bad_cache,
        cautions=[*shipped.cautions, *dict.fromkeys(cautions)],
    )


def _choice_of(case: JudgedCase, analysis: Analysis) -> Choice | None:
    """The choice of `versus tune` that a shipped case stands for, or None if it is not one."""
    for choice in analysis.choices:
        chosen = choice.chosen
        if chosen and (chosen.case.slot.id, chosen.case.planned.id) == (case.slot.id, case.planned.id):
            return choice
    return None


def _fault(case: JudgedCase, kept: KeptCache | None, choice: Choice | None) -> str | None:
    """Says why builds must not start from the cache of a case's candidate. Returns None if nothing is known of that."""
    if choice and choice.cached and not choice.has_a_good_cache:
        return "the engine that was built from it did not pass"
    if not kept:
        return None
    if kept.gave_wrong_outputs or case.wrong_outputs:
        return "the build gave wrong outputs"
    if case.planned.candidate.settings.warm_cache:
        return None
    # Cold builds differ, and a cache repeats the tactics of the one build that left it.
    for sample in case.samples.candidate:
        if sample.details.saved_cache_bytes == kept.size and sample.ran_every_shape:
            failing = [row for row in one_engine(case, sample).failing if row.metric.check is not Check.OUTPUTS]
            if failing:
                titles = [rows.metric_title(row) for row in failing]
                return f"the one build that left it was past the margin of {listing(titles)}"
            break
    return None

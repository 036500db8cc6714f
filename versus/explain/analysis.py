"""The analysis of a whole run: everything that a report shows."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from versus.base.note import Note
from versus.config.placement import Shard
from versus.explain.blame import Blame, blame
from versus.explain.caveats import caveats
from versus.explain.inference import InferenceAnalysis, study
from versus.explain.reduction import Reduced, reduced
from versus.explain.slow_builds import Why, why_slower
from versus.explain.tuning import with_verdict_of
from versus.judge.accepted import EntryUse, uses_of_entries
from versus.judge.bisection import Bisection, bisection
from versus.judge.case import JudgedCase, with_their_alternatives
from versus.judge.judge import Judge
from versus.judge.recommendation import Recommendation, recommend
from versus.judge.verdict import Judgement, Verdict, judge_candidate, worst_of
from versus.models.overflow import Overflow
from versus.plan.case import Build, Pair
from versus.search.assessment import Remedy, never_finishes, remedies_for
from versus.search.choice import Choice, cases_of, choices_of, with_choices
from versus.search.cure import needs_a_cure
from versus.store.run import Run, RunKind, Slot
from versus.store.sample import Diagnostic, Sample

_Diagnostics = dict[tuple[str, str, Diagnostic], Sample]
"""The untimed samples that were taken for diagnosis, by slot id, build id and kind."""


@dataclass(frozen=True, kw_only=True)
class Explained:
    """A judged case, with the diagnosis of its regression and the remedies that were tried."""

    case: JudgedCase
    why: Why | None
    """The breakdown of build time on both releases, if the builds recorded one."""
    blame: Blame | None
    """The ONNX nodes in which the fault lies, if they could be found."""
    overflow: Overflow | None
    """The result of the search for FP16 overflow, if the case gives wrong outputs."""
    remedies: list[Remedy]
    """The alternatives that were tried against the fault, the best first."""
    verbose: Pair[Sample | None]
    """The sample of each release that was built with verbose logging, if there is one."""


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """Everything that a report shows of one run: verdicts, cases, diagnoses and caveats."""

    run: Run
    samples: list[Sample]
    cases: list[Explained]
    """The cases, worst first. Each case that counts for the verdict is followed by its alternatives."""
    verdict: Verdict
    """The worst verdict among the candidates."""
    judgements: list[Judgement]
    recommendation: Recommendation | None
    partial: bool
    """Whether the run stopped while some case still needed builds."""
    caveats: list[Note]
    inference: InferenceAnalysis
    bisection: Bisection | None
    reduced: Reduced | None
    entry_uses: list[EntryUse]
    choices: list[Choice]
    """The tries and the choice of `versus tune` for each model. Other runs have none."""

    @property
    def recommended(self) -> Judgement | None:
        """The verdict on the candidate that is recommended, if any is."""
        if self.recommendation is None:
            return None
        return self.recommendation.best

    def gating(self) -> list[Explained]:
        """The cases that count for the verdict, which are all but the alternatives."""
        return [explained for explained in self.cases if not explained.case.planned.is_alternative]

    def worse(self) -> list[Explained]:
        """The cases that make the verdict NO-GO."""
        return [explained for explained in self.gating() if explained.case.is_bad]

    def to_mend(self) -> list[Explained]:
        """The cases that need a fix, with those that make the verdict NO-GO first.

        Cases that are wrong on both releases, or overflow FP16, follow. With `--try-remedies`, cases that neither
        release finishes come last.
        """
        wrong, stuck = [], []
        for explained in self.gating():
            if explained.case.is_bad:
                continue
            if explained.case.shared_fault or (explained.overflow and explained.overflow.nodes):
                wrong.append(explained)
            elif self.run.spec.try_remedies and never_finishes(explained.case):
                stuck.append(explained)
        return self.worse() + wrong + stuck


def judge_all(run: Run, samples: list[Sample]) -> list[JudgedCase]:
    """Judges every case of a run. In a tuned run, the choice for each model stands for all that was tried."""
    return with_choices(_judge_as_planned(run, samples), run.spec.goal)


def _judge_as_planned(run: Run, samples: list[Sample]) -> list[JudgedCase]:
    """Judges every planned case. The samples of each host and GPU are judged apart."""
    by_slot: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        by_slot[sample.slot].append(sample)
    cases = []
    for slot in run.slots:
        cases += Judge(run, slot, by_slot[slot.id]).cases(by_slot[slot.id])
    return cases


def is_partial(run: Run, cases: list[JudgedCase]) -> bool:
    """Whether the run has work left: a case that needs more builds, or a host that was never planned."""
    return any(case.rounds_to_go for case in cases) or any(slot.lacks_plan for slot in run.slots)


def stopped_at_a_fault(run: Run, cases: list[JudgedCase]) -> bool:
    """Whether `--fail-fast` was given and a case has made the verdict NO-GO."""
    return run.spec.fail_fast and any(case.is_bad and not case.planned.is_alternative for case in cases)


def analyse(run: Run, samples: list[Sample]) -> Analysis:
    """Works out all that a report shows of a run.

    One shard is judged on its own models, but a joined run must have every shard.
    """
    cases = _judge_as_planned(run, samples)
    choices = []
    if run.spec.goal:
        choices = choices_of(cases, run.spec.goal)
        cases = cases_of(choices)
    partial = is_partial(run, cases) and _was_cut_short(run, samples)
    absent = _absent_shards(run)
    judgements = _judgements(run, cases, absent, partial)
    if run.spec.goal:
        judgements = [with_verdict_of(choices, judgement) for judgement in judgements]
    notes = caveats(run, cases, samples)
    if absent and run.kind is not RunKind.JOINED:
        notes.insert(0, Note("one-shard"))
    if partial and stopped_at_a_fault(run, cases):
        notes.insert(0, Note("failed-fast"))
    elif partial:
        notes.insert(0, Note("partial-run"))

    reduction, bisection_state = None, None
    if run.reduction:
        reduction = reduced(run.reduction, cases)
    if run.kind is RunKind.BISECT:
        bisection_state = bisection(run, cases)
    return Analysis(
        run=run,
        samples=samples,
        cases=_explained(cases, samples),
        verdict=worst_of([judgement.verdict for judgement in judgements]),
        judgements=judgements,
        recommendation=recommend(run, judgements, cases),
        partial=partial,
        caveats=notes,
        reduced=reduction,
        entry_uses=uses_of_entries(run, cases),
        inference=study(cases, samples),
        bisection=bisection_state,
        choices=choices,
    )


def _judgements(run: Run, cases: list[JudgedCase], absent: list[Shard], partial: bool) -> list[Judgement]:
    """The verdict on each candidate that was not skipped."""
    is_joined = run.kind is RunKind.JOINED
    if not is_joined:
        # Only a joined run claims to hold every shard.
        absent = []
    not_run = [model.name for model in run.models if not run.spec.terms_for(model.name).sampling.infer]
    judgements = []
    for target in run.targets[1:]:
        slots = [slot for slot in run.slots if target.id in slot.targets and not slot.skipped]
        if not slots:
            continue
        measured: set[str] = set()
        for slot in slots:
            measured.update(slot.models)
        models = [model.name for model in run.models if model.name in measured or is_joined]
        target_cases = [case for case in cases if case.candidate_id == target.id]
        missing = _missing(slots, absent)
        judgements.append(
            judge_candidate(target.id, target_cases, models=models, missing=missing, partial=partial, not_run=not_run)
        )
    return judgements


def _was_cut_short(run: Run, samples: list[Sample]) -> bool:
    """Whether the run lacks builds under the rules that it began with, and not only under tighter, later ones."""
    if not any(terms.first_rules for terms in run.spec.all_terms()):
        return True
    as_begun = run.but(spec=run.spec.with_each_terms(lambda terms: terms.but(rules=terms.first_rules or terms.rules)))
    return is_partial(as_begun, judge_all(as_begun, samples))


def _absent_shards(run: Run) -> list[Shard]:
    """The shards that a run lacks. Each should appear once per host, and so as often as the most frequent shard."""
    present = Counter(slot.shard for slot in run.slots if slot.shard)
    if not present:
        return []
    total, copies = next(iter(present)).total, max(present.values())
    all_shards = [Shard(number, total) for number in range(1, total + 1)]
    return [shard for shard in all_shards if present[shard] < copies]


def _missing(slots: list[Slot], absent: list[Shard]) -> Note | None:
    """The note that names the shards and hosts which were not measured, or None if all were."""
    unplanned = [slot for slot in slots if slot.lacks_plan]
    shards = [slot.shard for slot in unplanned if slot.shard] + absent
    hosts = [slot.host for slot in unplanned if not slot.shard]
    if not shards and not hosts:
        return None
    return Note("parts-missing", shards=shards, hosts=hosts)


def _explained(cases: list[JudgedCase], samples: list[Sample]) -> list[Explained]:
    """Adds the diagnosis to each case, and sorts the cases worst first, each followed by its alternatives."""
    diagnostics = {(sample.slot, sample.build, sample.step): sample for sample in samples if sample.step}
    ordered = []
    for case, alternatives in sorted(with_their_alternatives(cases), key=lambda pair: pair[0].rank):
        has_remedies = any(alternative.planned.remedy for alternative in alternatives)
        remedies = []
        if case.is_bad or (has_remedies and needs_a_cure(case)):
            remedies = remedies_for(case, alternatives)
            # The alternatives are then shown in the order of the remedies, the best first.
            alternatives = [remedy.case for remedy in remedies]
        ordered.append(_explain(case, remedies, diagnostics))
        for alternative in alternatives:
            ordered.append(_explain(alternative, [], diagnostics))
    return ordered


def _explain(case: JudgedCase, remedies: list[Remedy], diagnostics: _Diagnostics) -> Explained:
    """Diagnoses one case from its verbose builds, its layer profiles and its search for FP16 overflow."""

    def diagnostic(build: Build, step: Diagnostic) -> Sample | None:
        return diagnostics.get((case.slot.id, build.id, step))

    def layer_profile(build: Build) -> Sample | None:
        detailed = diagnostic(build, Diagnostic.DETAILED_PROFILE)
        if detailed and detailed.ok:
            return detailed
        return diagnostic(build, Diagnostic.PROFILE)

    baseline, candidate = case.planned.builds
    verbose_candidate = diagnostic(candidate, Diagnostic.VERBOSE)
    if not verbose_candidate:
        # The build that confirmed a failure was verbose too.
        verbose_candidate = next((sample for sample in case.samples.candidate if sample.details.nodes), None)
    verbose = Pair(diagnostic(baseline, Diagnostic.VERBOSE), verbose_candidate)

    overflow = None
    ranges = diagnostic(candidate, Diagnostic.RANGES)
    if ranges and case.wrong_outputs:
        overflow = ranges.details.overflow
    return Explained(
        case=case,
        why=why_slower(case, *verbose),
        blame=blame(case, verbose, Pair(layer_profile(baseline), layer_profile(candidate))),
        overflow=overflow,
        remedies=remedies,
        verbose=verbose,
    )

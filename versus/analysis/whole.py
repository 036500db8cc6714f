"""The analysis of a whole run: everything that a report shows."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from versus.analysis.bisection import Bisection, bisection
from versus.analysis.caveats import caveats
from versus.analysis.comparison import Case
from versus.analysis.inference import Inference, study
from versus.analysis.judge import Judge
from versus.analysis.verdict import Verdict, verdict_on, worst_of
from versus.analysis.why import Remedy, Why, remedies_for, why_slower
from versus.plan.planner import Build
from versus.plan.rules import Rules
from versus.store.records import Run, Sample
from versus.units import count


@dataclass(frozen=True)
class Explained:
    """A case, with why it is worse and what helps."""

    case: Case
    why: Why | None
    remedies: list[Remedy]
    verbose: tuple[Sample | None, Sample | None]

    @property
    def fix(self) -> str | None:
        if not self.remedies:
            return None
        if self.remedies[0].helps:
            return f"Best alternative tried: {self.remedies[0].describe()}."
        if len(self.remedies) == 1:
            return f"The alternative tried was not shown to help: {self.remedies[0].describe()}."
        return f"None of the {count(len(self.remedies), 'alternative')} tried was shown to help."


@dataclass(frozen=True)
class Analysis:
    run: Run
    rules: Rules
    samples: list[Sample]
    cases: list[Explained]
    """Worst first, each gating case followed by its alternatives."""
    verdict: str
    verdicts: list[Verdict]
    partial: bool
    caveats: list[str]
    inference: Inference
    bisection: Bisection | None

    def worse(self) -> list[Explained]:
        return [each for each in self.cases if each.case.pairing.gating and each.case.is_bad]


def judge_all(run: Run, rules: Rules, samples: list[Sample]) -> list[Case]:
    by_slot: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        by_slot[sample.slot].append(sample)
    return [case for slot in run.slots for case in Judge(run, rules, slot, by_slot[slot.id]).cases(by_slot[slot.id])]


def is_partial(run: Run, cases: list[Case]) -> bool:
    return any(case.rounds_to_go for case in cases) or any(not slot.pairings and not slot.skipped for slot in run.slots)


def analyse(run: Run, samples: list[Sample], rules: Rules | None = None, all_shards: bool = True) -> Analysis:
    """Without `all_shards`, a shard is judged on its own share."""
    as_measured = judge_all(run, run.rules, samples)
    rules = rules or run.rules
    cases = as_measured if rules == run.rules else judge_all(run, rules, samples)
    partial, absent = is_partial(run, as_measured), _missing_shards(run)
    verdicts = []
    for target in run.targets[1:]:
        slots = [slot for slot in run.slots if target.id in slot.targets and not slot.skipped]
        missing = [
            f"shard {slot.shard[0]}/{slot.shard[1]}" if slot.shard else slot.host for slot in slots if not slot.pairings
        ]
        own = [case for case in cases if case.candidate_id == target.id]
        if slots:
            verdicts.append(verdict_on(target.id, own, rules, missing + (absent if all_shards else []), partial))
    notes = caveats(run, rules, cases, samples)
    if absent and not all_shards:
        notes.insert(
            0, "This is one shard's share of the models. `versus report RUN… --out DIR` judges all shards together."
        )
    if partial:
        notes.insert(0, "This report is partial: the run stopped early, and `versus resume` finishes it.")
    return Analysis(
        run,
        rules,
        samples,
        _explained(cases, samples),
        worst_of([each.verdict for each in verdicts]),
        verdicts,
        partial,
        notes,
        study(cases, samples, rules),
        bisection(run, cases) if run.kind == "bisect" else None,
    )


def _missing_shards(run: Run) -> list[str]:
    """Every shard must be there as often as the most frequent one, which is once per host."""
    present = Counter(slot.shard for slot in run.slots if slot.shard)
    total, copies = next(iter(present), (0, 0))[1], max(present.values(), default=0)
    return [f"shard {index}/{total}" for index in range(1, total + 1) if present[index, total] < copies]


def _explained(cases: list[Case], samples: list[Sample]) -> list[Explained]:
    verbose = {(sample.slot, sample.build): sample for sample in samples if sample.step == "verbose"}
    alternatives: dict[tuple[str, str | None], list[Case]] = defaultdict(list)
    for case in cases:
        alternatives[case.slot.id, case.pairing.alternative_to].append(case)

    def explain(case: Case, remedies: list[Remedy]) -> Explained:
        def diagnostic(build: Build) -> Sample | None:
            return verbose.get((case.slot.id, build.id))

        sides = diagnostic(case.pairing.baseline), diagnostic(case.pairing.candidate)
        return Explained(case, why_slower(case, *sides), remedies, sides)

    ordered = []
    for case in sorted(
        (case for case in cases if case.pairing.gating), key=lambda case: (not case.is_bad, case.worst.rank)
    ):
        own = alternatives[case.slot.id, case.pairing.id]
        remedies = remedies_for(case, own) if case.is_bad else []
        ordered.append(explain(case, remedies))
        ordered += [explain(other, []) for other in [remedy.case for remedy in remedies] or own]
    return ordered

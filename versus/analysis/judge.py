"""Judges the cases of one slot, and from that says which builds are still wanted."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from versus.analysis.comparison import STATUS, Comparison, JudgedCase, Outcome, paired
from versus.analysis.failures import judge_failures
from versus.analysis.figures import judge_figure
from versus.analysis.outputs import default_tolerance, judge_outputs
from versus.analysis.row_notes import CannotBeExpressed, NotMeasuredYet, RejectsGpu
from versus.analysis.sequential import FIRST_LOOK, Question, next_look
from versus.plan.pairing import NextRound, Pair, Pairing, builds_of
from versus.spec.metrics import OUTPUTS, Phase
from versus.spec.rules import Rules
from versus.spec.spec import Terms
from versus.store.run import Run, Slot
from versus.store.sample import Purpose, Sample, Status

REMEDY_ROUNDS = 8


def _rejections(samples: Iterable[Sample], slot: Slot) -> dict[str, Sample]:
    """The candidates whose latest canary rejected the GPU."""
    latest = {sample.target: sample for sample in samples if sample.purpose is Purpose.CANARY}
    return {
        name: sample
        for name, sample in latest.items()
        if sample.status is Status.GPU_REJECTED and name != slot.targets[0]
    }


class Judge:
    """All samples given to it must be its slot's."""

    def __init__(self, run: Run, slot: Slot, samples: Iterable[Sample]) -> None:
        self._run, self._slot, self._rejections = run, slot, _rejections(samples, slot)
        self._pairings: dict[str, list[Pairing]] = defaultdict(list)
        for pairing in slot.pairings:
            self._pairings[pairing.model].append(pairing)

    def cases(self, samples: Iterable[Sample], model: str | None = None) -> list[JudgedCase]:
        by_build: dict[str, list[Sample]] = defaultdict(list)
        for sample in samples:
            if sample.purpose is Purpose.TIMED:
                by_build[sample.build].append(sample)
        pairings = self._slot.pairings if model is None else self._pairings[model]
        cases = [self._case(each, Pair(by_build[each.baseline.id], by_build[each.candidate.id])) for each in pairings]
        # Only what gates prolongs a run: an alternative rides along with its case, unless it was asked for as a remedy.
        to_go = {case.pairing.id: case.rounds_to_go for case in cases}
        return [
            case
            if not case.pairing.is_alternative or case.pairing.remedy or case.rules.settle_alternatives
            else replace(case, rounds_to_go=0 if _is_over(case) else to_go[str(case.pairing.alternative_to)])
            for case in cases
        ]

    def worse(self, samples: Iterable[Sample]) -> list[JudgedCase]:
        """The cases that make a NO-GO, of those whose candidate was tried."""
        return [
            case
            for case in self.cases(samples)
            if not case.pairing.is_alternative and case.is_bad and case.samples.candidate
        ]

    def next_round(self, model: str, samples: Sequence[Sample]) -> NextRound:
        """The rule for stopping. An alternative is always built in the same round as the case that it varies."""
        due = [case for case in self.cases(samples, model) if case.rounds_to_go]
        names = {name for case in due for name in (case.pairing.id, case.pairing.alternative_to)}
        builds = builds_of(pairing for pairing in self._pairings[model] if pairing.id in names)
        return NextRound(builds, max((case.rounds_to_go for case in due), default=0))

    def _case(self, pairing: Pairing, samples: Pair[list[Sample]]) -> JudgedCase:
        terms, to_go = self._run.terms_for(pairing.model, pairing.candidate.target), 0
        if pairing.unsupported:
            note = CannotBeExpressed(why=pairing.unsupported)
            rows = [Comparison(metric=STATUS, outcome=Outcome.UNSUPPORTED, gates=True, note=note)]
        elif rejection := self._rejections.get(pairing.candidate.target):
            rows = [
                Comparison(
                    metric=STATUS, outcome=Outcome.NEWLY_FAILING, gates=True, failure=rejection, note=RejectsGpu()
                )
            ]
        else:
            rows, to_go = self._compare(pairing, samples, terms)
        return JudgedCase(
            slot=self._slot, pairing=pairing, rules=terms.rules, samples=samples, comparisons=rows, rounds_to_go=to_go
        )

    def _compare(self, pairing: Pairing, samples: Pair[list[Sample]], terms: Terms) -> tuple[list[Comparison], int]:
        status, pairs, rules = judge_failures(samples), paired(*samples), terms.rules
        rows = [status] if status else []
        if status and (
            status.outcome is not Outcome.FLAKY or not all(any(each.ok for each in side) for side in samples)
        ):
            return rows, (
                1 if all(samples) else _to_next_look(0, rules.round_limit, rules)
            ) if status.wants_rounds else 0

        model = self._run.model(pairing.model)
        products = {self._slot.environments[build.target].capabilities.product for build in pairing.builds}
        for metric in terms.metrics():
            gates = metric.name in rules.gates and (len(products) == 1 or metric.phase is Phase.RUN)
            if metric is OUTPUTS:
                tolerance = default_tolerance(pairing, model) if rules.tolerance is None else rules.tolerance
                row = judge_outputs(
                    pairing, samples, tolerance=tolerance, own_inputs=bool(model.input_files), gates=gates
                )
            else:
                question = Question(
                    margin=rules.margin(metric),
                    floor=metric.floor,
                    round_limit=rules.round_limit,
                    comparisons=self._run.comparison_count,
                )
                row = judge_figure(metric, pairs, question, gates)
            rows += [row] if row else []
        rows = rows or [Comparison(metric=STATUS, outcome=Outcome.UNDECIDED, gates=True, note=NotMeasuredYet())]

        limit = (
            min(rules.round_limit, REMEDY_ROUNDS)
            if pairing.remedy and not rules.settle_alternatives
            else rules.round_limit
        )
        timeouts = sum(any(sample.status is Status.TIMEOUT for sample in pair) for pair in pairs)
        unsettled = any(row.gates and row.wants_rounds for row in rows)
        more = timeouts < 2 and (rules.all_rounds or unsettled or len(pairs) < FIRST_LOOK)
        return rows, _to_next_look(len(pairs), limit, rules) if more else 0


def _to_next_look(rounds: int, limit: int, rules: Rules) -> int:
    return max(0, (limit if rules.all_rounds else next_look(rounds, limit)) - rounds)


def _is_over(case: JudgedCase) -> bool:
    """Whether building the alternative again could tell nothing new."""
    has_just_failed = any(not sample.ok for sample in case.samples.candidate[-1:])
    return (not case.rounds_to_go and has_just_failed) or bool(case.pairing.unsupported)

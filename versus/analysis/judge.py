"""Judges the cases of one slot, and from that says which builds are still wanted."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from versus.analysis import failures
from versus.analysis.comparison import STATUS, Case, Comparison, paired
from versus.analysis.figures import judge_figure
from versus.analysis.outputs import default_tolerance, judge_outputs
from versus.analysis.sequential import FIRST_LOOK, LOOKS
from versus.plan.planner import Build, Pairing, builds_of
from versus.plan.rules import OUTPUTS, Rules
from versus.store.records import Run, Sample, Slot

REMEDY_ROUNDS = 8


def rejections(samples: Iterable[Sample], slot: Slot) -> dict[str, Sample]:
    """The targets whose latest canary rejected the GPU."""
    latest = {sample.target: sample for sample in samples if sample.purpose == "canary" and sample.slot == slot.id}
    return {
        name: sample for name, sample in latest.items() if sample.status == "gpu-rejected" and name != slot.targets[0]
    }


class Judge:
    def __init__(self, run: Run, rules: Rules, slot: Slot, samples: Iterable[Sample]) -> None:
        self._run, self._rules, self._slot, self._rejections = run, rules, slot, rejections(samples, slot)
        self._models = {model.name: model for model in run.models}
        self._pairings: dict[str, list[Pairing]] = defaultdict(list)
        for pairing in slot.pairings:
            self._pairings[pairing.model].append(pairing)

    def cases(self, samples: Iterable[Sample], model: str | None = None) -> list[Case]:
        by_build: dict[str, list[Sample]] = defaultdict(list)
        for sample in samples:
            if sample.purpose == "timed" and sample.slot == self._slot.id:
                by_build[sample.build].append(sample)
        pairings = self._slot.pairings if model is None else self._pairings[model]
        cases = [
            self._case(pairing, by_build[pairing.baseline.id], by_build[pairing.candidate.id]) for pairing in pairings
        ]
        # Only what gates prolongs a run: an alternative rides along with its case, unless it was asked for as a remedy.
        to_go = {case.pairing.id: case.rounds_to_go for case in cases}
        return [
            case
            if case.pairing.gating or case.pairing.remedy or self._rules.settle_alternatives
            else replace(case, rounds_to_go=0 if _is_over(case) else to_go[str(case.pairing.alternative_to)])
            for case in cases
        ]

    def wanted(self, model: str, samples: Sequence[Sample]) -> tuple[list[Build], int]:
        """The rule for stopping. An alternative is always built in the same round as the case that it varies."""
        due = [case for case in self.cases(samples, model) if case.rounds_to_go]
        names = {name for case in due for name in (case.pairing.id, case.pairing.alternative_to)}
        builds = builds_of(pairing for pairing in self._pairings[model] if pairing.id in names)
        return builds, max((case.rounds_to_go for case in due), default=0)

    def _case(self, pairing: Pairing, old: list[Sample], new: list[Sample]) -> Case:
        if pairing.unsupported:
            rows, to_go = [Comparison(STATUS, "unsupported", True, stage="plan", error=pairing.unsupported)], 0
        elif rejection := self._rejections.get(pairing.candidate.target):
            rows, to_go = [failures.row("newly-failing", rejection, "it rejects this GPU even for a tiny model")], 0
        else:
            rows, to_go = self._compare(pairing, old, new)
        rows = rows if pairing.gating else [replace(row, gating=False) for row in rows]
        return Case(self._slot, pairing, old, new, rows, to_go)

    def _compare(self, pairing: Pairing, old: list[Sample], new: list[Sample]) -> tuple[list[Comparison], int]:
        status, retry = failures.judge_failures(old, new)
        rows, pairs, rules = [status] if status else [], paired(old, new), self._rules
        if status and (status.outcome != "flaky" or not all(any(sample.ok for sample in side) for side in (old, new))):
            return rows, (1 if old and new else self._to_next_look(0, rules.limit)) if retry else 0

        engines = {
            self._slot.environments[build.target].capabilities.engine for build in (pairing.baseline, pairing.candidate)
        }
        unsettled = False
        for metric in rules.metrics():
            gates = metric.name in rules.gates and (len(engines) == 1 or metric.needs_inference)
            if metric is OUTPUTS:
                tolerance = (
                    default_tolerance(pairing, self._models[pairing.model])
                    if rules.tolerance is None
                    else rules.tolerance
                )
                row, more = judge_outputs(pairing, old, new, tolerance, bool(self._run.inputs_digest), gates), False
            else:
                row, more = judge_figure(metric, pairs, rules, self._run.cases, gates)
            rows += [row] if row else []
            unsettled |= more and gates
        rows = rows or [failures.row("undecided", None, "no round was completed")]

        limit = min(rules.limit, REMEDY_ROUNDS) if pairing.remedy and not rules.settle_alternatives else rules.limit
        timeouts = sum("timeout" in (pair[0].status, pair[1].status) for pair in pairs)
        more = timeouts < 2 and (rules.fixed or unsettled or len(pairs) < FIRST_LOOK)
        return rows, self._to_next_look(len(pairs), limit) if more else 0

    def _to_next_look(self, rounds: int, limit: int) -> int:
        look = limit if self._rules.fixed else min(limit, next((look for look in LOOKS if look > rounds), limit))
        return max(0, look - rounds)


def _is_over(case: Case) -> bool:
    """Whether building the alternative again could tell nothing new."""
    return (not case.rounds_to_go and any(not sample.ok for sample in case.candidate[-1:])) or bool(
        case.pairing.unsupported
    )

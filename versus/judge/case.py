"""The result of comparing one model, under one set of builder settings, on the baseline and one candidate."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from versus.base.outcome import Outcome
from versus.config.acceptance import Acceptance
from versus.config.metrics import INTERFACE, Metric, Phase
from versus.config.rules import Rules
from versus.judge.paired_samples import paired
from versus.judge.row import BOTH, Row, worst_first
from versus.judge.tries import Tries
from versus.models.overflow import Overflow
from versus.plan.case import Case, Noise, Pair
from versus.store.run import Slot
from versus.store.sample import Sample


@dataclass(frozen=True, kw_only=True)
class JudgedCase:
    """One model and its settings, compared on the baseline and one candidate: the results, and the builds still due."""

    slot: Slot
    planned: Case
    rules: Rules
    samples: Pair[list[Sample]]
    """The timed samples of the baseline and of the candidate."""
    rows: list[Row]
    """The results: any failures to build or run, then one row per metric, and per workload for inference metrics."""
    noise: dict[str, Noise]
    """The measurement noise of each metric, as estimated from the other cases on the same machine."""
    rounds_to_go: int
    """The fewest further rounds of builds that could settle the case, or 0 if none are due."""
    sides_to_build: Pair[bool] = BOTH
    """Whether the next round must build the baseline, and whether it must build the candidate."""
    not_carried: Sequence[str] = ()
    """The parts of the user's production build of the model that this comparison does not reproduce."""
    left_to_chance: Overflow | None = None
    """The model's FP16 overflow, if the outputs pass although nothing forces the overflowing nodes into FP32."""
    ended_at: float | None = None
    """The longest time after which `versus tune` ended a build of the candidate, for being slower than the best."""

    @property
    def worst(self) -> Row:
        """The worst row that counts for the verdict, or the worst of all rows if none counts."""
        gating = [row for row in self.rows if row.gates]
        return worst_first(gating or self.rows)[0]

    @property
    def faults(self) -> list[Row]:
        """The rows that make a NO-GO or are accepted, the worst first."""
        return worst_first(row for row in self.rows if row.is_a_fault)

    @property
    def has_only_changed_interface(self) -> bool:
        """Whether the only fault is a change to the engine's inputs or outputs, which no log or setting helps with."""
        return {row.metric for row in self.faults} == {INTERFACE}

    @property
    def wrong_outputs(self) -> Row | None:
        """The worst row whose outputs are wrong."""
        return _worst_or_none(row for row in self.rows if row.has_wrong_outputs)

    @property
    def shared_fault(self) -> Row | None:
        """The worst row in which both releases give wrong outputs, leaving out rows that the user has accepted."""
        return _worst_or_none(row for row in self.rows if row.is_wrong_on_both_sides and not row.is_accepted)

    @property
    def has_wrong_baseline(self) -> bool:
        """Whether the baseline gives wrong outputs, leaving out faults of both releases that the user has accepted."""
        for row in self.rows:
            if row.is_accepted and row.is_wrong_on_both_sides:
                continue
            if row.is_wrong_on_baseline:
                return True
        return False

    @property
    def candidate_builds(self) -> bool:
        """Whether the candidate has built an engine at least once."""
        return bool(Tries.of(self.samples.candidate, Phase.BUILD).finished)

    @property
    def has_a_time_to_explain(self) -> bool:
        """Whether a slowdown or a time-out makes the case a NO-GO. A verbose build log explains no other fault."""
        return any(row.blocks and (row.metric.is_a_time or row.has_timed_out) for row in self.rows)

    @property
    def lead_row(self) -> Row:
        """The row to show first: the worst fault, even an accepted one, or else the worst row."""
        faults = self.faults
        if faults:
            return faults[0]
        return self.worst

    @property
    def outcome(self) -> Outcome:
        return self.worst.outcome

    @property
    def is_bad(self) -> bool:
        """Whether the case makes the verdict NO-GO."""
        return any(row.blocks for row in self.rows)

    @property
    def rank(self) -> tuple[bool, bool, bool, tuple[int, float]]:
        """A sort key that puts NO-GO cases first, then cases wrong on both releases, then accepted regressions."""
        return not self.is_bad, not self.shared_fault, not self.acceptances, self.worst.rank

    @property
    def candidate_id(self) -> str:
        return self.planned.candidate.target

    def title_for(self, row: Row) -> str:
        """The case's title, followed by the name of the row's workload unless that is the default one."""
        if row.workload.name:
            return f"{self.planned.title} ({row.workload.name})"
        return self.planned.title

    def row_of(self, metric: Metric) -> Row | None:
        """The row of a metric. If several workloads measured the metric, the worst of their rows is returned."""
        return _worst_or_none(row for row in self.rows if row.metric is metric)

    def row_at(self, metric: Metric, workload: str) -> Row | None:
        """The row of a metric under the workload of this name, if there is one."""
        for row in self.rows:
            if row.metric is metric and row.workload.name == workload:
                return row
        return None

    def samples_by_workload(self) -> dict[str, Pair[list[Sample]]]:
        """The samples of both sides, by the name of each workload. There are none if the engines are not run."""
        return {row.workload.name: row.samples for row in self.rows if row.metric.phase is Phase.RUN}

    @property
    def is_reused(self) -> bool:
        """Whether any of the candidate's paired samples was taken over from an earlier run."""
        return any(pair.candidate.is_reused for pair in paired(*self.samples))

    @property
    def acceptances(self) -> set[Acceptance]:
        """The `[[accept]]` entries that keep a row of this case from counting against the verdict."""
        return {row.covered.entry for row in self.rows if row.covered and row.is_accepted}

    def bad_metrics(self) -> set[Metric]:
        """The metrics on which the case makes the verdict NO-GO."""
        return {row.metric for row in self.rows if row.blocks}

    def decides_verdict(self, row: Row) -> bool:
        return row.gates and not self.planned.is_alternative


def rows_of(cases: Iterable[JudgedCase]) -> list[Row]:
    """All rows of these cases, in one list."""
    rows = []
    for case in cases:
        rows += case.rows
    return rows


def with_their_alternatives(cases: Sequence[JudgedCase]) -> list[tuple[JudgedCase, list[JudgedCase]]]:
    """Pairs each case that counts for the verdict with its alternatives on the same machine, in the order given."""
    alternatives: dict[tuple[str, str | None], list[JudgedCase]] = defaultdict(list)
    for case in cases:
        alternatives[case.slot.id, case.planned.alternative_to].append(case)
    gating = [case for case in cases if not case.planned.is_alternative]
    return [(case, alternatives[case.slot.id, case.planned.id]) for case in gating]


def titles_where(condition: Callable[[JudgedCase], bool], cases: Iterable[JudgedCase]) -> list[str]:
    """The distinct titles of the cases that meet a condition."""
    return list(dict.fromkeys(case.planned.title for case in cases if condition(case)))


def _worst_or_none(rows: Iterable[Row]) -> Row | None:
    return min(rows, key=lambda row: row.rank, default=None)

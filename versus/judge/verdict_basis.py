"""What a GO rests on: its margins, the shapes that were run, and the number of builds."""

from collections.abc import Iterable
from dataclasses import dataclass

from versus.config.metrics import OUTPUTS, Metric
from versus.judge.case import JudgedCase
from versus.judge.case_states import was_compared
from versus.judge.right_by_chance import independent_builds
from versus.judge.row import Row
from versus.plan.workloads import stream_counts

RARE_FAULT = 1 / 5
"""The fault rate, per build, that a report uses as its example of what a few builds can miss."""


@dataclass(frozen=True, kw_only=True)
class Basis:
    """The extent of the testing behind a GO."""

    margins: dict[Metric, list[float]]
    """The margins of each metric that was compared, the smallest first. For outputs, they are the tolerances."""
    swept: dict[str, list[str]]
    """The labels of the extra input shapes that were run, for each case and workload whose outputs were compared."""
    streams: list[int]
    """The numbers of concurrent CUDA streams under which something was compared. Extra shapes are not run on them."""
    fewest_builds: int
    most_builds: int
    """The fewest and the most builds of the candidate in any one case. Builds from one timing cache count as one."""
    are_engine_files: bool = False
    """Whether the candidate of every case is an engine file, so that there is no other build for a fault to hit."""

    @property
    def chance_to_miss(self) -> float:
        """The probability of missing a fault that hits one build in five, for the case with the fewest builds."""
        return (1 - RARE_FAULT) ** self.fewest_builds


def margins_of(rows: Iterable[Row]) -> dict[Metric, list[float]]:
    """The margins of each metric of the rows, the smallest first. A metric that has no margin has an empty list."""
    margins: dict[Metric, set[float]] = {}
    for row in rows:
        of_its_metric = margins.setdefault(row.metric, set())
        if row.margin is not None:
            of_its_metric.add(row.margin)
    return {metric: sorted(values) for metric, values in margins.items()}


def basis_of(cases: list[JudgedCase]) -> Basis:
    """Collects the margins, input shapes and numbers of builds with which these cases were compared."""
    compared: list[Row] = []
    swept, builds = {}, []
    for case in cases:
        rows = list(filter(was_compared, case.rows))
        compared += rows
        if rows or case.acceptances:
            builds.append(independent_builds(case.samples.candidate))
        for row in rows:
            if row.metric is OUTPUTS and not row.workload.is_a_repeat:
                labels = []
                if row.swept:
                    labels = row.swept.compared
                swept[case.title_for(row)] = labels
    return Basis(
        margins=margins_of(compared),
        swept=swept,
        streams=stream_counts(row.workload for row in compared),
        fewest_builds=min(builds, default=0),
        most_builds=max(builds, default=0),
        are_engine_files=all(case.planned.candidate.is_loaded for case in cases),
    )

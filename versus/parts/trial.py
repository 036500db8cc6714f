"""Tests one subgraph on both releases, with as few builds as it takes to tell whether it shows the fault."""

from functools import partial
from pathlib import Path
from statistics import median

from versus.base.outcome import Outcome
from versus.config.metrics import METRICS, OUTPUTS, SIZE
from versus.config.settings import Settings
from versus.explain.reduction import fails_alike, gaps
from versus.judge.case import JudgedCase
from versus.judge.judge import Judge
from versus.measure.bench import Bench
from versus.measure.recorder import Recorder
from versus.models.inspection import layer_names
from versus.models.model import Model, ModelFile
from versus.plan.case import Build, Case
from versus.plan.planner import plan
from versus.store.folder import RunFolder
from versus.store.reduction import Fault
from versus.store.run import Run, offers_of
from versus.store.sample import Sample
from versus.worker.pins import named_by

_MOST_PAIRS = 5


def planned_for(run: Run, model: Model) -> Run:
    """Returns the run with this model in place of its own, and with its cases planned again."""
    slot, spec = run.slots[0], run.spec.but(models=[model.as_request()])
    offers = offers_of(slot.environments)
    cases = [_for_a_part(case, run, model) for case in plan(spec, run.targets, offers, [model])]
    return run.but(spec=spec, models=[model], slots=[slot.but(models=[model.name], pairings=cases)])


def _for_a_part(case: Case, run: Run, part: Model) -> Case:
    """Fits a case to a subgraph.

    It drops the precisions of layers that were cut away, and I/O formats meant for other tensors.
    """
    whole = part.file
    if run.reduction:
        whole = run.reduction.source.file
    pins = [*case.asked.baseline.pinned_names(), *case.asked.candidate.pinned_names()]
    kept = set()
    if pins:
        kept = _pins_left_in(part.file, whole, pins)

    def narrowed(settings: Settings) -> Settings:
        settings = settings.with_pins_changed(lambda asked: {pin: kind for pin, kind in asked.items() if pin in kept})
        if [tensor.name for tensor in part.file.inputs] != [tensor.name for tensor in whole.inputs]:
            settings = settings.but(input_format=None)
        if [tensor.name for tensor in part.file.outputs] != [tensor.name for tensor in whole.outputs]:
            settings = settings.but(output_format=None)
        return settings

    candidate_settings = None
    if case.candidate_settings:
        candidate_settings = narrowed(case.candidate_settings)
    return case.but(
        settings=narrowed(case.settings),
        candidate_settings=candidate_settings,
        baseline=case.baseline.but(settings=narrowed(case.baseline.settings)),
        candidate=case.candidate.but(settings=narrowed(case.candidate.settings)),
    )


def _pins_left_in(part: ModelFile, whole: ModelFile, pins: list[str]) -> set[str]:
    """The layer names and patterns that still match a node of the subgraph. They are resolved in the whole model."""
    all_names, left = layer_names(Path(whole.path)), layer_names(Path(part.path))
    return {pin for pin in pins if left.intersection(named_by(pin, all_names, are_all_nodes=True))}


class PartTrial:
    """Builds and runs one subgraph on both releases. The samples go to a temporary run folder."""

    def __init__(self, bench: Bench, run: Run, model: Model, scratch: Path) -> None:
        self._bench, self._run = bench, planned_for(run, model)
        self._recorder = Recorder(RunFolder.create(scratch / "run", self._run), run.slots[0].id)
        self._case, self._round = self._run.slots[0].pairings[0], 0
        bench.stage(model, partial(self._run.terms_for, model.name))

    @property
    def can_be_built(self) -> bool:
        return not self._case.unsupported

    def _take(self, build: Build, is_brief: bool = False) -> Sample:
        """Takes one sample of a build. The candidate's outputs are compared with the baseline's."""
        baselines = []
        if build is self._case.candidate:
            baselines.append(self._case.baseline.id)
        return self._bench.timed(
            build,
            self._recorder,
            round=self._round,
            baselines=baselines,
            run=True,
            keep_engine=False,
            digest=False,
            is_brief=is_brief,
        )

    def _after_a_round(self, is_brief: bool = False) -> JudgedCase:
        """Takes one more sample of each release, in alternating order, and judges all the samples so far."""
        self._round += 1
        builds = list(self._case.builds)
        if self._round % 2 == 0:
            builds.reverse()
        for build in builds:
            self._take(build, is_brief)
        samples = self._recorder.samples()
        return Judge(self._run, self._recorder.slot, samples).cases(samples)[0]

    def fails_alike(self, fault: Fault, names: set[str]) -> bool:
        """Whether the candidate fails on the part as on the model, and the baseline does not."""
        failed = self._take(self._case.candidate)
        return fails_alike(fault, [failed], names) and self._take(self._case.baseline).under(fault.profile).ok

    def is_wrong(self) -> bool:
        """Whether the part's outputs regress.

        Two rounds are needed, to see how far the baseline's own builds differ. Nobody reads their latencies.
        """
        for _ in range(2):
            row = self._after_a_round(is_brief=True).row_of(OUTPUTS)
            if not row or row.outcome not in (Outcome.REGRESSED, Outcome.UNDECIDED):
                return False
        return row is not None and row.outcome is Outcome.REGRESSED

    def gap(self, fault: Fault, threshold: float, least_pairs: int) -> float:
        """Measures the median amount by which the candidate is worse on this part.

        Pairs of samples are taken until all lie on one side of the threshold, or five have been taken.
        """
        if METRICS[fault.metric] is SIZE:
            # An engine's size hardly varies between builds.
            least_pairs = 1
        for _ in range(_MOST_PAIRS):
            measured = gaps(self._after_a_round(), fault)
            if not measured:
                return 0
            are_over = [gap > threshold for gap in measured]
            if len(measured) >= least_pairs and (all(are_over) or not any(are_over)):
                break
        return median(measured)

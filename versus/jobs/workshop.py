"""Makes the builds and model copies that a search for better settings asks for, and stores the results."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from versus.config.settings import Settings
from versus.fp16 import diagnosis
from versus.fp16.job import Job
from versus.jobs.conversions import job_of, make_copies
from versus.jobs.diagnostics import file_before_rounding, overflow_in
from versus.jobs.slot_cases import judged_cases
from versus.judge.case import JudgedCase
from versus.measure.bench import Bench
from versus.measure.recorder import Recorder
from versus.models.folding import write_folded
from versus.models.inspection import inspect, operators
from versus.models.model import FOLDED, Model, ModelFile
from versus.models.overflow import Pinned
from versus.parts.wrong_part import wrong_part
from versus.plan.case import Build, Case
from versus.plan.side import Side
from versus.search.workshop import Workshop


class BenchWorkshop(Workshop):
    """Measures alternatives to one case on running targets. The base class `Workshop` documents each method."""

    def __init__(self, bench: Bench, recorder: Recorder, case: JudgedCase, measure: Callable[[str], None]) -> None:
        """The function `measure` is given a model's name, and takes the samples that its planned cases still need."""
        self._bench = bench
        self._recorder = recorder
        self._folder = recorder.folder
        self._case = case
        self._measure = measure

    @property
    def model(self) -> Model:
        return self._folder.run.model(self._case.planned.model)

    @property
    def baseline(self) -> Side:
        return self._side(self._case.planned.baseline, self._case.planned.asked.baseline)

    @property
    def candidate(self) -> Side:
        return self._side(self._case.planned.candidate, self._case.planned.asked.candidate)

    def _side(self, build: Build, asked: Settings) -> Side:
        run, offers = self._folder.run, self._case.slot.environments[build.target].capabilities
        return Side.of(run.target(build.target), offers, asked, run.spec.terms_for(build.model).convert)

    @property
    def _candidate_file(self) -> ModelFile:
        return self._case.planned.candidate.file(self.model)

    def planned(self) -> list[Case]:
        return self._recorder.slot.pairings

    def plan(self, case: Case) -> None:
        by_id = {planned.id: planned for planned in self.planned()}
        by_id[case.id] = case
        self._folder.change_slot(self._recorder.slot.id, pairings=list(by_id.values()))

    def measure(self) -> None:
        self._measure(self._case.planned.model)

    def judged_case(self) -> JudgedCase:
        return next(case for case in self._judged() if case.planned.id == self._case.planned.id)

    def judged_alternatives(self) -> list[JudgedCase]:
        return [case for case in self._judged() if case.planned.alternative_to == self._case.planned.id]

    def _judged(self) -> list[JudgedCase]:
        return judged_cases(self._recorder, self._case.planned.model)

    def operators(self) -> set[str]:
        return operators(Path(self._candidate_file.path))

    def chosen_pins(self) -> Pinned:
        overflow = overflow_in(self._bench, self._recorder, self._case)
        if not overflow or not overflow.chosen:
            return Pinned()
        # A file that is in FP16 already leaves a search nothing to choose.
        if overflow.chosen == Pinned():
            return overflow.pinned
        return overflow.chosen

    def cautious_pins(self) -> list[Pinned]:
        return diagnosis.cautious_pins(self._fp16_job())

    def _fp16_job(self) -> Job:
        run, build = self._folder.run, self._case.planned.candidate
        return job_of(self._bench, run, build, file_before_rounding(run, build))

    def pins_for_the_wrong_part(self) -> Pinned:
        case, row = self._case.planned, self._case.wrong_outputs
        # A part is cut from one file, which both sides must build.
        if case.files_differ or case.loads_an_engine:
            return Pinned()
        if not row or not row.outcome.is_bad or not self._bench.referee():
            return Pinned()
        nodes = case.wrong_part
        if nodes is None:
            nodes = wrong_part(self._bench, self._folder.run, self._case, row)
            # The part took many builds to find, so it is kept for a resume.
            self.plan(case.but(wrong_part=nodes))
        return diagnosis.pins_for(self._fp16_job(), nodes)

    def convert_for(self, build: Build) -> bool:
        return make_copies(self._bench, self._folder, [build])

    def fold_constants(self) -> str | None:
        name, file = self._case.planned.model, self._candidate_file
        key = FOLDED + file.digest[:12]
        with self._folder.making_a_copy:
            if key not in self.model.target_files:
                path = self._folder.path / "models" / f"{Path(file.path).stem}.{key}.onnx"
                if not write_folded(Path(file.path), path):
                    return None
                self._folder.add_file(name, key, inspect(path))
        self._bench.stage(self.model, partial(self._folder.run.terms_for, name))
        return key

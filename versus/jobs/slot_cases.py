"""Judges the cases of the slot that is being measured, on the samples that it has so far."""

from versus.judge.case import JudgedCase
from versus.judge.judge import Judge
from versus.measure.recorder import Recorder


def judge_for(recorder: Recorder) -> Judge:
    """Makes a judge that knows the slot's present plan, and the noise in its samples."""
    return Judge(recorder.folder.run, recorder.slot, recorder.samples())


def judged_cases(recorder: Recorder, model: str | None = None) -> list[JudgedCase]:
    """Judges every planned case of the slot, or only the cases of one model."""
    return judge_for(recorder).cases(recorder.samples(), model)

"""Hands a build's outputs and the user's samples to the score function, in a process of its own."""

import json
import os
import pickle
import sys
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from versus.base.arrays import Array
from versus.base.errors import InputError
from versus.base.events import Stop
from versus.base.printable import printable
from versus.base.units import show_seconds
from versus.config.metrics import SCORE
from versus.inputs.feeds import scored_samples
from versus.inputs.files import Stored, values_of
from versus.inputs.samples import Piece
from versus.inputs.scored import ScoredSample
from versus.measure.open_target import Task
from versus.measure.wire import Reply, SavedOutput
from versus.models.model import Model
from versus.models.request import TOP1, script_and_function
from versus.runtimes.programs import run_to_its_end
from versus.store.sample import REFEREE, Scored
from versus.store.secrets import Secrets

_HERE = Path(__file__).parent
_ALIGNMENT, _LONGEST_ERROR = 64, 500
Places = list[dict[str, tuple[int, np.dtype[Any], Sequence[int]]]]
"""The offset, type and shape of each array in a file: one dict for each sample, keyed by the array's name."""


class _NoScore(Exception):
    pass


class _Written(NamedTuple):
    """The user's samples, written to a file that the score function's process can map."""

    path: Path
    places: Places
    filled_up: dict[int, Piece]
    """One input of each sample that was padded to a whole batch, keyed by the sample's index."""


class Scorer:
    """Computes the score of an engine's outputs, with the user's function or the built-in top-1 accuracy."""

    def __init__(self, folder: Path, stop: Stop) -> None:
        self._folder, self._stop = folder, stop
        self._written: dict[tuple[str, int | None, str], _Written] = {}
        """The file of samples for each model, batch size and profile."""
        self._of_referee: dict[tuple[str, int | None, str], float] = {}
        """The score of ONNX Runtime's outputs for each model, batch size and profile."""

    def with_score(self, task: Task, reply: Reply, outputs: Path) -> Reply:
        """Scores the outputs in the file `outputs`, and adds the score, or the reason for having none, to the reply.

        A failure on ONNX Runtime's outputs must be the function's own fault, so it is raised.
        """
        if not task.sampling.score:
            return reply
        batch, profile = task.build.settings.batch, task.workload.profile
        key = task.model.name, batch, profile
        if key not in self._written:
            path = self._folder / uuid.uuid4().hex
            self._written[key] = _write(task.model, scored_samples(task.model, batch, profile), path)
        samples = self._written[key]
        scored, metrics = Scored(samples=len(samples.places)), reply.metrics
        try:
            if samples.places:
                value = self._score(task, samples, reply.saved_outputs or [], outputs)
                metrics = metrics | {SCORE.name: value}
                if task.build.target == REFEREE:
                    self._of_referee[key] = value
        except _NoScore as error:
            if task.build.target == REFEREE:
                raise _refusal(
                    task, f"fails on the outputs that ONNX Runtime gives for {task.model.name}", error
                ) from None
            scored = scored.but(error=str(error))
        scored = scored.but(of_referee=self._of_referee.get(key))
        return reply.but(metrics=metrics, details=reply.details.but(score=scored))

    def was_tried(self, model: str) -> bool:
        """Whether the score function has worked on ONNX Runtime's outputs for this model."""
        return any(name == model for name, _batch, _profile in self._of_referee)

    def load(self, task: Task) -> None:
        """Loads the task's score function without calling it, and raises if that fails."""
        try:
            self._call(task, arrays=None)
        except _NoScore as error:
            raise _refusal(task, "cannot be loaded", error) from None

    def _score(self, task: Task, samples: _Written, saved: list[SavedOutput], path: Path) -> float:
        renamed = task.model.renamed_outputs(task.build.file(task.model))
        outputs: Places = [{} for _ in samples.places]
        for output in saved:
            name = renamed.get(output.name, output.name)
            for sample_outputs, place in zip(outputs, output.values or [], strict=False):
                if place:
                    sample_outputs[name] = place.offset, np.dtype(place.dtype), place.shape
        # Items that only padded a batch must not count towards the score.
        trimmed = []
        for number, piece in samples.filled_up.items():
            for name, (_, _, shape) in outputs[number].items():
                trimmed.append((number, name, _own_items(name, shape, piece)))
        arrays = [(str(path), outputs), (str(samples.path), samples.places)]
        value = float(self._call(task, arrays=arrays, trimmed=trimmed))
        if not value and task.build.target == REFEREE and not task.model.score_script:
            raise _NoScore("not one item has the class of its label; check that both number the classes alike")
        return value

    def _call(self, task: Task, **job: object) -> Any:
        """Runs the score function in a child process, within the sample time limit, and returns its value."""
        result, limit = self._folder / "score.json", task.sampling.timeout_seconds
        result.unlink(missing_ok=True)
        (self._folder / "score.job").write_bytes(pickle.dumps(job | _function_of(task) | {"result": str(result)}))
        deadline = time.monotonic() + limit

        def check_time() -> None:
            if time.monotonic() > deadline:
                raise _NoScore(f"it did not end within {show_seconds(limit)}, which --sample-timeout sets")

        command = [sys.executable, "-B", str(_HERE / "child.py"), str(self._folder / "score.job")]
        status, printed = run_to_its_end(command, _environment(), self._stop, check_time)
        if status or not result.exists():
            raise _NoScore(_short(task, _how_it_ended(status, printed)))
        answer = json.loads(result.read_text())
        if "error" in answer:
            raise _NoScore(_short(task, answer["error"]))
        return answer["value"]


def _how_it_ended(status: int, printed: str) -> str:
    message = f"its process ended with status {status}"
    if status < 0:
        message = f"its process was killed by signal {-status}"
    lines = printed.strip().splitlines()
    if lines:
        message += f", after printing: {lines[-1]}"
    return message


def _environment() -> dict[str, str]:
    """Returns our environment with PYTHONPATH made absolute, since the score function runs in another folder."""
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    paths = [os.path.abspath(entry) for entry in entries if entry]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}


def _function_of(task: Task) -> dict[str, object]:
    text = task.sampling.score or ""
    if script := task.model.score_script:
        _, function_name = script_and_function(text)
        return {"script": script.path, "function": function_name, "arguments": [], "is_built_in": False}
    output = text.partition(":")[2] or task.model.file.outputs[0].name
    return {"script": str(_HERE / "top1.py"), "function": TOP1, "arguments": [output], "is_built_in": True}


def _short(task: Task, text: str) -> str:
    """Reduces an error's text to one short line without secrets, which is safe to store in the run folder."""
    return printable(" ".join(Secrets([task.model]).masked(text).split()))[:_LONGEST_ERROR]


def _refusal(task: Task, what: str, error: _NoScore) -> InputError:
    fix = "it is called with two lists of dicts of arrays, outputs and samples, and must return one finite number"
    if not task.model.score_script:
        fix = "--score FILE.py:NAME takes a function of your own"
    return InputError(f"the score {task.sampling.score} {what}: {error}\n  {fix}")


def _own_items(name: str, shape: Sequence[int], piece: Piece) -> tuple[slice, ...]:
    """Returns the NumPy index that selects an output's real items, without those that only padded the batch."""
    batch = len(piece.items or ())
    real_count = len(piece.own_items or ())
    for axis in (piece.axis or 0, 0):
        if list(shape[axis : axis + 1]) == [batch]:
            earlier_axes = [slice(None)] * axis
            return (*earlier_axes, slice(real_count))
    raise _NoScore(
        f"the last batch was filled up from {real_count} items to {batch}, "
        f"and the output {name}, which is {list(shape)}, "
        "has no batch axis to take the extra ones off; give a whole number of batches"
    )


def _write(model: Model, samples: list[ScoredSample], path: Path) -> _Written:
    """Writes the samples' inputs and other arrays, such as labels, to one file."""
    places: Places = [{} for _ in samples]
    types = {item.name: item.dtype for item in model.file.inputs}
    names: list[str] = []
    filled_up = {}
    for number, sample in enumerate(samples):
        names += [*sample.inputs, *sample.others]
        if piece := sample.filled_up:
            filled_up[number] = piece
    with path.open("wb") as out:
        # One name at a time, so that only one stored tensor is in memory.
        for name in dict.fromkeys(names):
            loaded: tuple[Stored, Array] | None = None
            for sample_places, sample in zip(places, samples, strict=True):
                part = sample.inputs.get(name) or sample.others.get(name)
                if not part:
                    continue
                if loaded is None or loaded[0].read is not part.tensor.read:
                    loaded = part.tensor, values_of(part.tensor)
                if isinstance(part, Piece):
                    values = part.without_filling().cut_from(loaded[1], types[name])
                else:
                    values = part.cut_from(loaded[1])
                if values.dtype.hasobject:
                    values = values.astype(str)
                sample_places[name] = _append(out, values)
    return _Written(path, places, filled_up)


def _append(out: BinaryIO, values: Array) -> tuple[int, np.dtype[Any], Sequence[int]]:
    out.write(bytes(-out.tell() % _ALIGNMENT))
    offset = out.tell()
    out.write(values.tobytes())
    return offset, values.dtype, values.shape

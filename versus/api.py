"""The Python API."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from versus.base.events import Listener
from versus.config.options import Options
from versus.config.read.command import read_conversion, read_spec, read_tuning
from versus.config.spec import Spec
from versus.explain.analysis import Analysis, analyse
from versus.jobs import compare as jobs
from versus.jobs import convert as conversion_job
from versus.jobs.convert import WrittenCopy
from versus.jobs.judged_run import JudgedRun
from versus.report import json_report, samples_table
from versus.report.words.copies import of_a_copy
from versus.store.folder import RunFolder
from versus.verifying import running

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """A run with its verdict, as `compare`, `tune`, `verify` and `load_run` return it."""

    def __init__(self, path: Path, analysis: Analysis) -> None:
        self.path = path
        """The run folder."""
        self.verdict: str = analysis.verdict.value
        """The verdict: `go`, `no-go` or `inconclusive`."""
        self._analysis = analysis

    def report(self) -> dict[str, Any]:
        """The contents of `report.json`, as a dictionary."""
        return json_report.document(self._analysis)

    def samples(self) -> "pd.DataFrame":
        """One row per timed sample, in the order taken, with the columns of `samples.csv`."""
        return samples_table.frame(self._analysis)

    def __repr__(self) -> str:
        return f"<Result {self.verdict} in {self.path}>"


def compare(targets: Sequence[str], options: Options | None = None) -> Result:
    """Does what `versus compare` does, silently. Raises VersusError where the command would exit with 2 or 4."""
    return _measured(read_spec(targets, options or Options()))


def tune(targets: Sequence[str], options: Options | None = None, goal: str = "build") -> Result:
    """Does what `versus tune` does, silently. `goal` is the value of `--for`. The choices are in the report."""
    return _measured(read_tuning(targets, options or Options(), goal))


def verify(export: str | Path, target: str | None = None, options: Options | None = None) -> Result:
    """Does what `versus verify` does, silently. The verdict is `go` if the engines are fit to deploy."""
    return _result_of(running.verify(export, target, options or Options(), Listener()))


def _measured(spec: Spec) -> Result:
    return _result_of(jobs.compare(spec, Listener()))


def _result_of(judged: JudgedRun) -> Result:
    if judged.stopped:
        raise judged.stopped
    return Result(judged.folder.path, judged.analysis)


class Fp16Copy:
    """The FP16 copy of one model."""

    def __init__(self, written: WrittenCopy) -> None:
        self.model: str = written.model
        self.path: Path | None = written.path
        """The path of the FP16 file, or None if no copy passed its checks and so none was written."""
        self.is_shown_to_pass: bool = written.record.is_shown_to_pass
        self.in_fp32: dict[str, list[str]] = {reason.value: names for reason, names in written.record.reasons.items()}
        """The names of the nodes that stay in FP32, by the reason, such as `overflow`."""
        self.summary: str = written.record.problem or of_a_copy(written.record)
        """A description of how the copy was made and checked, or of why it failed."""

    def __repr__(self) -> str:
        return f"<Fp16Copy of {self.model} in {self.path}>"


def convert(source: str | Path, out: str | Path, options: Options | None = None) -> list[Fp16Copy]:
    """Does what `versus convert` does, silently. Raises VersusError where the command would exit with 2 or 4."""
    spec = read_conversion(str(source), options or Options())
    return [Fp16Copy(written) for written in conversion_job.convert(spec, out, Listener())]


def load_run(path: str | Path) -> Result:
    """Judges a run folder as `versus report` does, and writes nothing."""
    folder = RunFolder.open(path)
    return Result(folder.path, analyse(folder.run, folder.samples))

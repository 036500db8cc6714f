"""Runs `versus convert`, prints its results, and chooses its exit status."""

from contextlib import closing

from versus.base.errors import InputError
from versus.base.paths import short
from versus.cli.screen import Screen, console, line
from versus.config.options import Options
from versus.config.read.command import read_conversion
from versus.jobs import convert
from versus.models.copy_records import Simulated
from versus.report.words.copies import kept_nodes, of_a_simulation

_FAILS, _NOT_SHOWN = 1, 3


def run_conversion(source: str, options: Options, out: str | None, own_file: str | None) -> int:
    """Converts the models to FP16, or checks the user's own FP16 file, and returns the exit status."""
    if (out is None) == (own_file is None):
        raise InputError("convert needs either --out or --check\n  for example: --out model.fp16.onnx")
    spec = read_conversion(source, options)
    if own_file is not None:
        with closing(Screen()) as screen:
            simulated = convert.check(spec, own_file, screen)
        line(console(), f"{own_file}: {of_a_simulation(simulated)}")
        return _status([simulated])
    with closing(Screen()) as screen:
        copies = convert.convert(spec, str(out), screen)
    for copy in copies:
        _show(copy)
    return _status([copy.record.simulated for copy in copies if copy.record.simulated])


def _show(copy: convert.WrittenCopy) -> None:
    record = copy.record
    if copy.path is None:
        line(console(), f"{copy.model}: nothing was written, since {record.problem}.")
        return
    line(console(), f"{copy.model}: wrote {short(copy.path)}, with {record.nodes_in_fp16} of its nodes in FP16.")
    for kept in kept_nodes(record):
        line(console(), f"- It keeps {kept}.")
    if record.simulated:
        line(console(), f"- {of_a_simulation(record.simulated)}")


def _status(results: list[Simulated]) -> int:
    """The exit status: 1 if any FP16 copy fails its check, 0 if all are shown to pass, and otherwise 3."""
    if any(not result.passes and not result.cannot_run for result in results):
        return _FAILS
    if all(result.is_shown_to_pass for result in results):
        return 0
    return _NOT_SHOWN

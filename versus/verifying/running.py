"""Carries out `versus verify`, which is a comparison of the spec that `request` makes."""

from pathlib import Path

from versus.base.errors import MachineError
from versus.base.events import Listener
from versus.base.paths import absolute
from versus.config.options import Options
from versus.jobs.compare import compare
from versus.jobs.judged_run import JudgedRun
from versus.verifying.request import spec_for, with_the_way_around


def verify(export: str | Path, target: str | None, options: Options, listener: Listener) -> JudgedRun:
    """Runs and judges the engines that were built from an export, on `target` or else on the export's candidate."""
    spec = spec_for(absolute(str(export)), target, options)
    try:
        return compare(spec, listener)
    except MachineError as error:
        if target is not None:
            raise
        raise with_the_way_around(error, spec.targets[-1].asked) from None

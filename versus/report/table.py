"""The timed samples as a table, and as `samples.csv`."""

from typing import TYPE_CHECKING

from versus.analysis.whole import Analysis
from versus.plan.planner import builds_of
from versus.report.text import cell

if TYPE_CHECKING:
    import pandas as pd

_FIELDS = ("target", "model", "status", "host", "gpu", "case", "segment", "round", "time", "signal", "error")


def frame(analysis: Analysis) -> "pd.DataFrame":
    """One row per timed sample, in the order taken."""
    import pandas as pd

    labels = {build.id: build.settings.label() for slot in analysis.run.slots for build in builds_of(slot.pairings)}
    timed = [sample for sample in analysis.samples if sample.purpose == "timed"]
    rows = [
        {name: getattr(s, name) for name in _FIELDS} | {"settings": labels.get(s.build, "")} | s.metrics for s in timed
    ]
    metrics = sorted({name for sample in timed for name in sample.metrics} - {"build_seconds"})
    return pd.DataFrame(
        rows, columns=["target", "model", "settings", "status", "build_seconds", *metrics, *_FIELDS[3:]]
    )


def render(analysis: Analysis) -> str:
    return frame(analysis).map(cell).to_csv(index=False, lineterminator="\n")

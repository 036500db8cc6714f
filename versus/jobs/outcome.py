"""What a job that judges a run hands back."""

from dataclasses import dataclass

from versus.analysis.whole import Analysis
from versus.store.folder import RunFolder


@dataclass(frozen=True)
class Outcome:
    folder: RunFolder
    analysis: Analysis
    stopped: BaseException | None = None
    """What ended the run early, for the caller to raise once it has shown what there is."""

"""What `versus tune` is asked to find for a model, and which settings it may vary."""

from collections.abc import Sequence

from versus.base.record import Record, TextEnum
from versus.config.metrics import BUILD, INTERFACE, LATENCY, OUTPUTS, TOTAL, Metric
from versus.config.settings import Settings


class Goal(TextEnum):
    """The figure that `versus tune` makes as small as it can."""

    BUILD = "build"
    LATENCY = "latency"

    @property
    def metric(self) -> Metric:
        if self is Goal.BUILD:
            return BUILD
        return LATENCY


class Tuning(Record):
    """The options of the search for one model's best settings."""

    goal: Goal
    listed: dict[str, list[Settings]] = {}
    """The values that the user listed for a setting, by the setting's name. These are tried, and no others."""
    fixed: list[str] = []
    """The names of the settings that the user gave a single value. These are not varied."""
    builds_with_cache: bool = True
    """Whether the choice is also built from its timing cache. `--timing-cache cold` turns that off."""
    ships_with_cache: bool = False
    """Whether the team builds the model with a timing cache. The search builds cold all the same."""


def gates_when_tuning(gates: Sequence[str]) -> list[str]:
    """The metrics on which a tuned build must pass: the user's without the build times, and always the outputs."""
    kept = [name for name in gates if name not in (BUILD.name, TOTAL.name, OUTPUTS.name)]
    # Engines that are not run have no outputs, and a verdict needs one row that was compared.
    return [*(kept or [INTERFACE.name]), OUTPUTS.name]

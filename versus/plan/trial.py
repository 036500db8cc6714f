"""The record of how far `versus tune` has taken one set of builder settings."""

from versus.base.record import Record, TextEnum
from versus.config.settings import Settings


class TrialStep(TextEnum):
    """The amount of measuring that a case gets in a search for the best settings."""

    SCREEN = "screen"
    """One build, which shows whether the settings are worth more."""
    CONFIRM = "confirm"
    """Fresh rounds until the settings pass or fail. The build for which they were picked does not count."""
    CACHE = "cache"
    """One build of the reference and of the chosen settings, each from its timing cache."""


class TuningTrial(Record):
    """The place of one case in a search for the best settings."""

    step: TrialStep = TrialStep.SCREEN
    based_on: str | None = None
    """The id of the case whose settings this one adds to. It is None for the model as it is."""
    added: Settings = Settings()
    """The one change that this case makes to the settings that it is based on."""
    build_limit: float | None = None
    """The seconds after which the build is ended, because another one is known to be that quick."""
    is_search_over: bool = False
    """Whether nothing is left to try. Only the case of the model as it is records this."""

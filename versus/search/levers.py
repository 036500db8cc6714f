"""The builder settings that `versus tune` varies, and the values that it tries for each."""

from dataclasses import dataclass

from versus.config.settings import Settings
from versus.config.tuning import Goal, Tuning
from versus.search import changes
from versus.targets.capabilities import Capabilities, Offers

_MOST_THREADS = 8
_CONVOLUTIONS = {"Conv", "ConvTranspose", "ConvInteger", "QLinearConv", "FusedConv"}
_QUICKER_LEVELS = {2: 0.22, 1: 0.24, 0: 0.13}
_FASTER_LEVELS = {4: 0.03, 5: 0.04}
_FEWER_TACTICS = {8: 0.10, 2: 0.08}
_TILING_LEVELS = {"MODERATE": 0.02, "FULL": 0.01}
_OF_A_PREVIEW, _OF_TACTIC_SOURCES, _OF_THREADS, _OF_A_LISTED_VALUE = 0.2, 0.06, 0.05, 1.0
"""The shares that settings are expected to save, before any model has shown more. They only order the tries."""


@dataclass(frozen=True)
class Value:
    """One change of settings to try."""

    change: Settings
    expected_saving: float


@dataclass(frozen=True)
class Lever:
    """The values to try for one setting. Each goes further than the one before it, unless the user listed them."""

    setting: str
    values: list[Value]
    is_listed: bool = False


@dataclass(frozen=True, kw_only=True)
class Subject:
    """The facts about a model and a release that decide which settings can make any difference."""

    now: Settings
    """The builder settings with which the model ships."""
    offers: Capabilities
    operators: set[str]
    has_dynamic_inputs: bool
    cores: int


def levers_for(goal: Goal, tuning: Tuning, subject: Subject, all_offers: Offers) -> list[Lever]:
    """The levers for a goal: what the user listed, and then each setting that the user has left open."""
    levers = []
    for name, listed in tuning.listed.items():
        values = [Value(change.respelt(all_offers), _OF_A_LISTED_VALUE) for change in listed]
        levers.append(Lever(name, values, is_listed=True))
    if goal is Goal.BUILD:
        own = _for_build_time(subject)
    else:
        own = _for_latency(subject)
    for lever in own:
        if lever.setting not in (*tuning.listed, *tuning.fixed):
            levers.append(lever)
    return levers


def _for_build_time(subject: Subject) -> list[Lever]:
    levers = [_ladder("level", _QUICKER_LEVELS, subject), _ladder("max_tactics", _FEWER_TACTICS, subject)]
    levers += [lever for lever in _previews(subject) if all(lever.values[0].change.previews.values())]
    levers += _tactic_sources(subject)
    if subject.cores > 1:
        levers.append(_ladder("threads", {min(subject.cores, _MOST_THREADS): _OF_THREADS}, subject))
    return levers


def _for_latency(subject: Subject) -> list[Lever]:
    levers = [_ladder("level", _FASTER_LEVELS, subject), _ladder("tiling_level", _TILING_LEVELS, subject)]
    return levers + _previews(subject) + _tactic_sources(subject)


def _ladder(setting: str, savings: dict[int, float] | dict[str, float], subject: Subject) -> Lever:
    values = []
    for value, saving in savings.items():
        change = Settings(**{setting: value})
        if change.is_offered(subject.offers):
            values.append(Value(change, saving))
    return Lever(setting, values)


def _previews(subject: Subject) -> list[Lever]:
    """A lever for each preview feature that affects speed. The one for dynamic shapes needs a model that has some."""
    levers = []
    for change in changes.previews_toggled(subject.now, subject.offers):
        if subject.has_dynamic_inputs or changes.FOR_DYNAMIC_SHAPES not in change.previews:
            levers.append(Lever("previews", [Value(change, _OF_A_PREVIEW)]))
    return levers


def _tactic_sources(subject: Subject) -> list[Lever]:
    """A lever for each group of tactic sources that the builder may draw on for this model."""
    previews = changes.previews_in_effect(subject.now, subject.offers)
    levers = []
    for change in changes.fewer_tactic_sources(subject.now, subject.offers):
        if set(change.tactics) <= set(changes.CONVOLUTION_SOURCES):
            is_used = bool(subject.operators & _CONVOLUTIONS)
        else:
            is_used = not previews.get(changes.WITHOUT_LIBRARIES)
        if is_used:
            levers.append(Lever("tactics", [Value(change, _OF_TACTIC_SOURCES)]))
    return levers

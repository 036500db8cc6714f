"""The builder settings that are worth trying for each kind of fault: one change at a time, the likeliest first.

In each function, `now` is the candidate's present settings, and `offers` is what its release can do.
"""

from versus.config.metrics import BUILD, Metric, Phase
from versus.config.settings import Settings
from versus.targets.capabilities import Capabilities

_MORE_WORKSPACE = 4
_HIGHEST_LEVEL = 5
WITHOUT_LIBRARIES, FOR_DYNAMIC_SHAPES = "DISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805", "FASTER_DYNAMIC_SHAPES_0805"
_PREVIEWS = (WITHOUT_LIBRARIES, FOR_DYNAMIC_SHAPES)
_ATTENTION_OPERATORS = {"Attention", "TRT_Attention"}
CONVOLUTION_SOURCES = ("EDGE_MASK_CONVOLUTIONS", "JIT_CONVOLUTIONS")
_TACTIC_GROUPS = (("CUBLAS", "CUBLAS_LT", "CUDNN"), CONVOLUTION_SOURCES)


def for_figures(now: Settings, offers: Capabilities, regressed: set[Metric]) -> list[Settings]:
    """The builder settings that may win back a time or a size.

    If a build time regressed, those that shorten a build come first.
    """
    lower, higher = _other_levels(now, offers)
    previews, fewer_tactics = previews_toggled(now, offers), fewer_tactic_sources(now, offers)
    build_times = {metric for metric in regressed if metric.is_a_time and metric.phase is Phase.BUILD}
    if not build_times:
        return higher + previews + fewer_tactics + lower
    changes = previews + lower + fewer_tactics
    if offers.timing_cache and not now.warm_cache:
        changes.append(Settings(warm_cache=True))
    if regressed != build_times:
        changes += higher
    return changes


def for_a_failure(now: Settings, offers: Capabilities) -> list[Settings]:
    """The changes that may get a build past an error.

    Another level takes other paths through the builder, and many a tactic is passed over for lack of workspace.
    """
    lower, higher = _other_levels(now, offers)
    changes = lower + higher
    if now.workspace:
        changes.append(Settings(workspace=now.workspace * _MORE_WORKSPACE))
    return changes


def for_a_timeout(now: Settings, offers: Capabilities) -> list[Settings]:
    """The builder settings that shorten a build, and then those that may get it past a hang."""
    # To fill a timing cache would take as long as the build that timed out.
    quicker = [change for change in for_figures(now, offers, {BUILD}) if not change.warm_cache]
    return quicker + [change for change in for_a_failure(now, offers) if change not in quicker]


def for_operators(now: Settings, offers: Capabilities, operators: set[str]) -> list[Settings]:
    """The changes that a model with these operators may need to build. An attention in FP32 has no fused kernel."""
    decomposable = Settings(decomposable_attention=True)
    if operators & _ATTENTION_OPERATORS and decomposable.is_offered(offers) and not now.decomposable_attention:
        return [decomposable]
    return []


def for_outputs(now: Settings, offers: Capabilities) -> list[Settings]:
    """The builder settings that may steer the builder past a wrong kernel or fusion."""
    lower, higher = _other_levels(now, offers)
    changes = lower + higher
    for name, is_on in previews_in_effect(now, offers).items():
        if is_on and "PROFILE" not in name:
            changes.append(Settings(previews={name: False}))
    if (offers.flags | now.flags).get("TF32") and not now.precision:
        changes.append(Settings(flags={"TF32": False}))
    return changes


def _other_levels(now: Settings, offers: Capabilities) -> tuple[list[Settings], list[Settings]]:
    """The optimization levels to try below the present one, the nearest first, and those to try above it."""
    if "level" not in offers.numbers:
        return [], []
    level = now.level
    if level is None:
        level = offers.numbers["level"]
    lower, higher = [], []
    if level > 1:
        lower.append(Settings(level=level - 1))
    if level > 0:
        lower.append(Settings(level=0))
    if level < _HIGHEST_LEVEL:
        higher.append(Settings(level=_HIGHEST_LEVEL))
    return lower, higher


def previews_in_effect(now: Settings, offers: Capabilities) -> dict[str, bool]:
    """The release's preview features, and whether each is on."""
    return offers.switches.get("previews", {}) | now.previews


def previews_toggled(now: Settings, offers: Capabilities) -> list[Settings]:
    """One change for each preview feature that affects speed: on if it is off, and off if it is on."""
    is_on = previews_in_effect(now, offers)
    return [Settings(previews={name: not is_on[name]}) for name in _PREVIEWS if name in is_on]


def fewer_tactic_sources(now: Settings, offers: Capabilities) -> list[Settings]:
    """One change for each group of tactic sources that is in use, which switches that group off."""
    is_on = offers.switches.get("tactics", {}) | now.tactics
    changes = []
    for group in _TACTIC_GROUPS:
        if in_use := [name for name in group if is_on.get(name)]:
            changes.append(Settings(tactics=dict.fromkeys(in_use, False)))
    return changes

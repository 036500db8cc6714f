"""The usual remedies for a regression, as alternatives to the case that regressed."""

from versus.models.model import Model
from versus.plan.planner import Pairing, Side
from versus.plan.rules import BUILD
from versus.plan.settings import Settings
from versus.record import short_hash

_PREVIEWS = ("DISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805", "FASTER_DYNAMIC_SHAPES_0805")
_TACTIC_GROUPS = (("CUBLAS", "CUBLAS_LT", "CUDNN"), ("EDGE_MASK_CONVOLUTIONS", "JIT_CONVOLUTIONS"))


def remedies(pairing: Pairing, model: Model, candidate: Side, metrics: set[str]) -> list[Pairing]:
    """One change at a time to the candidate, among those that its release has. `metrics` are what regressed."""
    offers, now = candidate.offers, pairing.candidate.settings
    changes = [
        Settings(previews={name: not now.previews.get(name, offers.previews[name])})
        for name in _PREVIEWS
        if name in offers.previews
    ]
    if offers.level is not None:
        level = offers.level if now.level is None else now.level
        changes += [Settings(level=lower) for lower in sorted({0, level - 1}) if 0 <= lower < level]
        changes += [Settings(level=5)] if level < 5 and metrics != {BUILD.name} else []
    for group in _TACTIC_GROUPS:
        if used := [name for name in group if now.tactics.get(name, offers.tactics.get(name))]:
            changes.append(Settings(tactics=dict.fromkeys(used, False)))
    if offers.timing_cache and not now.warm_cache and BUILD.name in metrics:
        changes.append(Settings(warm_cache=True))

    found = []
    for change in changes:
        settings = pairing.settings.plus(change)
        build = candidate.build(model, settings, candidate.resolve(settings))
        found.append(
            pairing.but(
                id=short_hash(pairing.baseline.id, build.id, settings.precision),
                settings=settings,
                candidate=build,
                alternative_to=pairing.id,
                change=change.label(),
                remedy=True,
            )
        )
    return found

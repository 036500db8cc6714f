"""Plans a verification: one case for each engine, whose baseline is the record in an export's manifest."""

from collections.abc import Sequence

from versus.base.errors import InputError
from versus.base.record import short_hash
from versus.base.units import listing
from versus.config.spec import Spec
from versus.config.verification import MANIFEST, Expected, Verification
from versus.models.model import Model
from versus.plan.case import Case
from versus.plan.side import Side
from versus.targets.capabilities import Capabilities, Offers
from versus.targets.target import numbers


def plan_verification(spec: Spec, offers: Offers, models: Sequence[Model]) -> list[Case]:
    """Plans the case of each model, or none until the target has been probed.

    Raises if the target is another release than the export's, or if a model's shapes are not the manifest's.
    """
    verification, target = spec.verification, spec.targets[-1]
    assert verification
    for model in models:
        (settings,) = spec.terms_for(model.name).variants
        _refuse_other_shapes(model, settings.batch, verification.expected[model.name], spec.review)
    if target.id not in offers:
        return []
    _refuse_another_release(verification, target.asked, offers[target.id])
    cases = []
    for model in models:
        (settings,) = spec.terms_for(model.name).variants
        # The manifest says which file the engine is built from, whatever the precision.
        file_key = next(iter(model.target_files), None)
        engine = Side.of(target, offers[target.id], settings).build(model, file_key)
        record = engine.but(id=short_hash(MANIFEST, engine.id), target=MANIFEST, engine_key=None)
        cases.append(
            Case(
                id=short_hash(record.id, engine.id),
                model=model.name,
                settings=settings,
                baseline=record,
                candidate=engine,
                is_verification=True,
            )
        )
    return cases


def _refuse_another_release(verification: Verification, target: str, offers: Capabilities) -> None:
    """Raises unless the target has the release on which the builds were judged, in all but the build number."""
    releases = [numbers(version)[:3] for version in verification.versions]
    if offers.product is not verification.product or numbers(offers.version)[:3] not in releases:
        raise InputError(
            f"the export was judged on {verification.product.full_name} {listing(verification.versions)}, "
            f"and {target} has {offers.full_name}\n"
            "  name that release with --target, or compare and export again for this one"
        )


def _refuse_other_shapes(model: Model, batch: int | None, expected: Expected, review: str | None) -> None:
    """Raises if the review file was edited, so that the engine would run at other shapes than were judged."""
    shapes = {}
    for profile in model.profiles:
        sizes_by_input = model.sizes_at(batch, profile)
        shapes[profile] = {name: sizes.range_and_run_shape for name, sizes in sizes_by_input.items()}
    if expected.shapes and shapes != expected.shapes:
        raise InputError(
            f"{review} gives {model.name} other shapes than the manifest has\n  restore it, or compare and export again"
        )

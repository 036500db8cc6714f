"""Decides what is built for each pair of baseline and candidate, and which cases count for the verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from versus.base.record import short_hash
from versus.config.settings import Settings
from versus.config.spec import Spec
from versus.models.model import Model
from versus.plan.case import Build, Case, Pair, PlanNote, Quirk
from versus.plan.side import Side, as_found
from versus.plan.trial import TuningTrial
from versus.targets.capabilities import Offers
from versus.targets.target import Target

T = TypeVar("T")


def _distinct(items: list[T]) -> list[T]:
    """The items in order, without repeats. They need not be hashable."""
    return [item for position, item in enumerate(items) if item not in items[:position]]


SideOf = Callable[[Target, Settings], Side]
"""A function that fits a set of builder settings to one release."""


@dataclass(frozen=True)
class _Template:
    """One set of builder settings fitted to a baseline and a candidate, from which a case is made for each model."""

    settings: Pair[Settings]
    sides: Pair[Side]
    notes: list[PlanNote]

    @classmethod
    def of(cls, variant: Settings, targets: Pair[Target], side_of: SideOf) -> "_Template":
        """Fits a set of builder settings to both releases, and drops the tuning that neither has."""
        baseline, candidate = side_of(targets.baseline, variant), side_of(targets.candidate, variant)
        sides = Pair(baseline, candidate)
        unheard_of = []
        for side in sides:
            for part in side.settings.tuning():
                is_offered = part.is_offered(baseline.offers) or part.is_offered(candidate.offers)
                # Layer precisions need no support from the builder where they go into a converted copy of the model.
                goes_into_the_file = side.converts and part.pinned_names()
                if not is_offered and not goes_into_the_file:
                    unheard_of.append(part)
        settings = Pair(baseline.settings.without(unheard_of), candidate.settings.without(unheard_of))
        notes = []
        if settings.baseline != settings.candidate and candidate.target.varies != baseline.target.id:
            notes.append(PlanNote(quirk=Quirk.OWN_SETTINGS, target=candidate.target.id, setting=settings.candidate))
        return cls(settings, sides, notes)

    def case(self, model: Model) -> Case:
        """Plans the case of one model, with notes on every way in which its builds depart from what was asked."""
        baseline, candidate = self.sides
        old, new = baseline.build(model), candidate.build(model)
        files_differ = old.file(model).digest != new.file(model).digest
        notes = [*baseline.lacks(old), *candidate.lacks(new)]
        if not new.is_loaded:
            notes += self.notes
        notes += [PlanNote(quirk=Quirk.ONE_BUILD, target=build.target) for build in (old, new) if build.is_loaded]
        if files_differ:
            notes.append(PlanNote(quirk=Quirk.FILES_DIFFER))
        if candidate.target.varies == baseline.target.id and (old.case, old.conversion) == (new.case, new.conversion):
            notes.append(PlanNote(quirk=Quirk.VARIATION_CHANGES_NOTHING, target=candidate.target.id))
        notes += _notes_on_precision(baseline, old, model)
        notes += _notes_on_precision(candidate, new, model)
        settings, asked_of_candidate = self.settings
        obstacle = baseline.obstacle(model, old) or candidate.obstacle(model, new)
        if obstacle and obstacle.quirk is Quirk.NO_PRECISION_FLAG and all(map(_asks_for_strong_typing, self.sides)):
            notes.append(PlanNote(quirk=Quirk.PRECISION_FLAG_DROPPED, setting=obstacle.setting))
            obstacle, settings, asked_of_candidate = (
                None,
                settings.but(precision=None),
                asked_of_candidate.but(precision=None),
            )
        candidate_settings = None
        if asked_of_candidate != settings:
            candidate_settings = asked_of_candidate
        return Case(
            id=short_hash(old.id, new.id, settings.precision),
            model=model.name,
            settings=settings,
            candidate_settings=candidate_settings,
            baseline=old,
            candidate=new,
            unsupported=obstacle,
            files_differ=files_differ,
            notes=_distinct(notes),
        )


def _notes_on_precision(side: Side, build: Build, model: Model) -> list[PlanNote]:
    """The notes on where one build's low precision comes from: its calibration cache, or an FP16 file."""
    notes = []
    target, file, cache = side.target, build.file(model), build.calibration(model)
    if cache and cache.release and not target.is_called(cache.release):
        notes.append(PlanNote(quirk=Quirk.CACHE_OF_ANOTHER_RELEASE, target=target.id))
    if build.conversion and not side.obstacle(model, build):
        notes.append(PlanNote(quirk=Quirk.CONVERTED, target=target.id, converted=file.converted))
    if file.simulated and not file.simulated.is_shown_wrong:
        notes.append(PlanNote(quirk=Quirk.OWN_FILE_SIMULATED, target=target.id, simulated=file.simulated))
    if build.makes_up_ranges(model):
        notes.append(PlanNote(quirk=Quirk.NO_CALIBRATION, target=target.id))
    return notes


def _asks_for_strong_typing(side: Side) -> bool:
    return side.settings.strongly_typed and side.offers.strongly_typed


@dataclass(frozen=True)
class _Choice:
    """The cases that one set of builder settings leads to.

    Tuning that only the candidate has is split off as an alternative. TensorRT 8.5 has no optimization levels, so with
    `--opt-level 0` the verdict compares the two defaults, and level 0 on 8.6 is shown beside it.
    """

    gating: _Template
    alternative: _Template | None
    change: Settings


def _choice(variant: Settings, targets: Pair[Target], side_of: SideOf, offers: Offers) -> _Choice:
    old, new = offers[targets.baseline.id], offers[targets.candidate.id]
    extra = [part for part in variant.tuning() if part.is_offered(new) and not part.is_offered(old)]
    gating = _Template.of(variant.without(extra), targets, side_of)
    alternative = None
    if extra:
        alternative = _Template.of(variant, targets, side_of)
    return _Choice(gating=gating, alternative=alternative, change=Settings.together(extra))


def _side_of(spec: Spec, offers: Offers, model: str, target: Target, variant: Settings) -> Side:
    settings = spec.settings_on(model, target, variant).respelt(offers)
    return Side.of(target, offers[target.id], settings, spec.terms_for(model).convert)


def plan(spec: Spec, targets: Sequence[Target], offers: Offers, models: Sequence[Model]) -> list[Case]:
    """Plans the cases of a run. The first target is the baseline, and the others are candidates.

    Builds whose settings are equal, once fitted to their release, share an id and are made once.
    """
    probed = [as_found(target, offers[target.id]) for target in targets]
    choices: dict[tuple[int, ...], list[_Choice]] = {}
    cases: dict[str, Case] = {}
    for model in models:
        shared, terms = spec.terms_for(model.name), [spec.terms_for(model.name, target) for target in probed]
        # Most models share their terms, and so the work of fitting the settings.
        key = tuple(map(id, [shared, *terms]))
        if key not in choices:
            side_of = partial(_side_of, spec, offers, model.name)
            choices[key] = []
            for variant in shared.variants:
                for candidate in probed[1:]:
                    choices[key].append(_choice(variant.respelt(offers), Pair(probed[0], candidate), side_of, offers))
        for choice in choices[key]:
            if spec.goal:
                # A setting that only the candidate has was given as a single value, so the search starts with it.
                start = _as_start_of_a_search((choice.alternative or choice.gating).case(model))
                cases[start.id] = start
                continue
            parent = choice.gating.case(model)
            if known := cases.get(parent.id):
                parent = known.but(notes=_distinct([*known.notes, *parent.notes]), alternative_to=None)
            cases[parent.id] = parent
            if choice.alternative:
                alternative = choice.alternative.case(model)
                cases.setdefault(alternative.id, alternative.but(alternative_to=parent.id, change=choice.change))
    return list(cases.values())


def _as_start_of_a_search(case: Case) -> Case:
    """Marks the case of a model as it is for `versus tune`. If its candidate is the reference, they share one build."""
    case = case.but(trial=TuningTrial())
    notes = [note for note in case.notes if note.quirk is not Quirk.VARIATION_CHANGES_NOTHING]
    if notes == case.notes:
        return case
    shared = case.candidate.but(id=case.baseline.id)
    return case.but(id=short_hash(case.id, shared.id), candidate=shared, notes=notes)

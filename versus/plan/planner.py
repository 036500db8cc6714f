"""Decides, per pair of baseline and candidate, what is built and which comparisons gate."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from versus.errors import InputError, raise_all
from versus.models.model import Model, ModelFile
from versus.plan.settings import SWITCH_KINDS, Settings
from versus.record import Record, short_hash
from versus.targets.capabilities import Capabilities
from versus.targets.target import Target

_CONVERT = (
    "convert the model (for FP16: `python -m modelopt.onnx.autocast`), and name the result in a model list, "
    'as in files = { "11" = "model.fp16.onnx" }'
)


class Build(Record):
    id: str
    target: str
    model: str
    case: str
    """A hash of the model's content and the settings."""
    settings: Settings
    """Only what this target has, and what differs from its defaults."""
    file_key: str | None = None
    """The key of the model's file for this target, if it has one of its own."""
    plugins: list[int] = []
    """Positions in the model's plugins."""

    def file(self, model: Model) -> ModelFile:
        return model.file if self.file_key is None else model.target_files[self.file_key]


class Pairing(Record):
    """One case on the baseline and on one candidate."""

    id: str
    model: str
    settings: Settings
    baseline: Build
    candidate: Build
    alternative_to: str | None = None
    """The gating pairing that this one varies. An alternative does not gate."""
    change: str = ""
    """What the alternative changes."""
    remedy: bool = False
    unsupported: str | None = None
    files_differ: bool = False
    notes: list[str] = []

    @property
    def gating(self) -> bool:
        return self.alternative_to is None

    @property
    def title(self) -> str:
        return " · ".join(filter(None, [self.model, self.settings.label()]))


@dataclass(frozen=True)
class Side:
    target: Target
    offers: Capabilities

    def default_of(self, part: Settings) -> Settings | None:
        """This release's default for a single tuning setting; None if it lacks the setting."""
        offers = self.offers
        for kind in SWITCH_KINDS:
            for name, on in part.switches(kind).items():
                # A flag that a release lacks is as good as off.
                default = getattr(offers, kind).get(name, False if kind == "flags" and not on else None)
                return None if default is None else Settings().but(**{kind: {name: default}})
        if part.level is not None:
            return None if offers.level is None else Settings(level=offers.level)
        if part.threads is not None:
            return None if offers.threads is None else Settings(threads=offers.threads)
        return Settings() if offers.timing_cache else None

    def has(self, settings: Settings) -> list[str]:
        return [label for label, part in settings.tuning().items() if self.default_of(part) is not None]

    def resolve(self, settings: Settings) -> Settings:
        changed = [label for label, part in settings.tuning().items() if self.default_of(part) not in (None, part)]
        flags = [part for part in settings.reduced_precisions() if part.upper() in self.offers.flags]
        return settings.keeping(changed).but(
            precision="+".join(flags) or None,
            workspace=None if self.offers.engine == "ort" else settings.workspace,
            compute_capability=settings.compute_capability if self.offers.engine == "rtx" else None,
        )

    def file_key(self, model: Model, settings: Settings) -> str | None:
        """The most exact key wins. A converted file is not used for a case that asks for another precision."""
        fitting = [
            key
            for key, file in model.target_files.items()
            if self.target.is_called(key)
            and (
                not settings.precision
                or set(file.precisions) <= {*model.file.precisions, *settings.reduced_precisions()}
            )
        ]
        return max(fitting, key=len, default=None)

    def build(self, model: Model, asked: Settings, resolved: Settings) -> Build:
        key = self.file_key(model, asked)
        plugins = [index for index, plugin in enumerate(model.plugins) if self.target.is_called(plugin.target)]
        file = model.file if key is None else model.target_files[key]
        case = short_hash(file.digest, [model.plugins[index].digest for index in plugins], model.sizes, resolved)
        name = short_hash(self.target.id, model.name, case)
        return Build(
            id=name,
            target=self.target.id,
            model=model.name,
            case=case,
            settings=resolved,
            file_key=key,
            plugins=plugins,
        )

    def obstacle(self, file: ModelFile, settings: Settings) -> str | None:
        """Why this release cannot express the case."""
        name, offers = self.target.id, self.offers
        for part in settings.reduced_precisions():
            if part.upper() not in offers.flags and part not in file.precisions and file.digest:
                return f"{name} has no {part.upper()} flag, and takes precision from the model's types: {_CONVERT}"
        if settings.precision == "fp32" and "FP16" not in offers.flags and {"fp16", "bf16"} & set(file.precisions):
            return f"{name} takes precision from the model's types, which are not FP32: give an FP32 model"
        if offers.engine == "rtx" and settings.compute_capability not in (None, *offers.compute_capabilities):
            return f"{name} cannot build for SM{settings.compute_capability}: choose another --compute-capability"
        return None


def sides(targets: Sequence[Target], offers: Mapping[str, Capabilities]) -> list[Side]:
    """What a target is called in a model list follows from what was found in it."""
    return [Side(t.but(engine=offers[t.id].engine, version=offers[t.id].version), offers[t.id]) for t in targets]


class Recipe:
    """One set of settings on one pair of targets, ready to be applied to any model."""

    def __init__(self, old: Side, new: Side, settings: Settings) -> None:
        self._old, self._new = old, new
        has = {side.target.id: side.has(settings) for side in (old, new)}
        self.settings = settings.keeping([label for labels in has.values() for label in labels])
        self._resolved = old.resolve(settings), new.resolve(settings)
        self._notes = [
            "A timing cache does nothing on TensorRT-RTX, so none was used."
            if part.warm_cache and side.offers.engine == "rtx"
            else f"{side.target.id} lacks {label}, and was built without it."
            for side in (old, new)
            for label, part in settings.tuning().items()
            if label not in has[side.target.id]
        ]

    def pairing(self, model: Model) -> Pairing:
        old = self._old.build(model, self.settings, self._resolved[0])
        new = self._new.build(model, self.settings, self._resolved[1])
        differ, notes = old.file(model).digest != new.file(model).digest, list(dict.fromkeys(self._notes))
        if differ:
            notes.append("The files differ: each side builds its own, so the model itself may explain a difference.")
        typed = ["FP16" not in side.offers.flags for side in (self._old, self._new)]
        if typed[0] != typed[1] and "fp16" in model.file.precisions and not self.settings.precision:
            notes.append(
                "Only one side takes FP16 from the model's types: add --precision fp16 to compare like with like."
            )
        return Pairing(
            id=short_hash(old.id, new.id, self.settings.precision),
            model=model.name,
            settings=self.settings,
            baseline=old,
            candidate=new,
            unsupported=self._old.obstacle(old.file(model), self.settings)
            or self._new.obstacle(new.file(model), self.settings),
            files_differ=differ,
            notes=notes,
        )


def plan(targets: Sequence[Side], models: Sequence[Model], variants: Sequence[Settings]) -> list[Pairing]:
    """The first target is the baseline. Builds with equal resolved settings have one id, and are made once."""
    old, recipes = targets[0], []
    for variant in variants:
        for new in targets[1:]:
            extra = [label for label in new.has(variant) if label not in old.has(variant)]
            without = variant.keeping([label for label in variant.tuning() if label not in extra])
            recipes.append((Recipe(old, new, without), Recipe(old, new, variant) if extra else None, ", ".join(extra)))
    pairings: dict[str, Pairing] = {}
    for model in models:
        for gating, alternative, change in recipes:
            parent = gating.pairing(model)
            known = pairings.get(parent.id, parent)
            pairings[parent.id] = known.but(
                notes=list(dict.fromkeys([*known.notes, *parent.notes])), alternative_to=None
            )
            if alternative:
                other = alternative.pairing(model)
                pairings.setdefault(other.id, other.but(alternative_to=parent.id, change=change))
    return list(pairings.values())


def check_models(targets: Sequence[Side], models: Sequence[Model], variants: Sequence[Settings]) -> None:
    """Refuses what would quietly build something other than what was asked."""
    int8 = next((variant for variant in variants if "int8" in variant.reduced_precisions()), None)
    problems = []
    for model in models:
        if int8 and model.file.digest and not any("int8" in file.precisions for file in model.files()):
            problems.append(
                f"{model.name} has no QuantizeLinear/DequantizeLinear nodes, so INT8 would need a calibration\n"
                "  quantize it first, for example with `python -m modelopt.onnx.quantization`"
            )
    keys = {plugin.target for model in models for plugin in model.plugins if plugin.from_flag}
    problems += [
        (
            f"--plugin names the target {key!r}, which is not in this run\n"
            f"  use one of: {', '.join(s.target.id for s in targets)}"
        )
        for key in sorted(keys)
        if targets and not any(side.target.is_called(key) for side in targets)
    ]
    raise_all(problems)


def check_something_gates(pairings: Sequence[Pairing]) -> None:
    reasons = [pairing.unsupported for pairing in pairings if pairing.gating]
    if reasons and all(reasons):
        raise InputError("\n  ".join(["no case can be built on both sides", *dict.fromkeys(map(str, reasons))]))


def builds_of(pairings: Iterable[Pairing]) -> list[Build]:
    """Each distinct build once; a baseline's build comes just before the first build held against it."""
    wanted = (
        build for pairing in pairings if not pairing.unsupported for build in (pairing.baseline, pairing.candidate)
    )
    return list({build.id: build for build in wanted}.values())

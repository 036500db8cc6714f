"""Fits a model and its builder settings to what one release can do, which gives that release's build."""

from dataclasses import dataclass
from typing import Any

from versus.base.record import short_hash
from versus.config.cache_kinds import OWN_CACHE
from versus.config.settings import Settings
from versus.models.model import CONVERTED, Model, ModelFile, digest_or_word
from versus.plan.case import Build, Conversion, PlanNote, Quirk
from versus.plan.timing_caches import cache_choice
from versus.targets.capabilities import Capabilities
from versus.targets.keys import most_exact
from versus.targets.target import Product, Target

_FLAGS_FOR_RUNNING = ("FP16", "BF16", "INT8", "FP8", "INT4", "STRIP_PLAN", "WEIGHTLESS")
"""The builder flags that still matter for an engine file: they tell its precision, or that it needs its weights.

VERSION_COMPATIBLE must stay out, since a worker that is given it lets the engine's host code run.
"""


def as_found(target: Target, offers: Capabilities) -> Target:
    """The target with its actual product and version, which a review file's per-release keys are matched against."""
    return target.but(product=offers.product, version=offers.version)


@dataclass(frozen=True)
class Side:
    """The baseline or the candidate of a case: a release, its features, and the builder settings asked of it."""

    target: Target
    offers: Capabilities
    """The features of the release, less those that a strongly typed network rules out if one is asked for."""
    settings: Settings
    """The builder settings that the user asked of this release."""
    fitted: Settings
    """The builder settings that remain once those which this release lacks are dropped."""
    converts: bool
    """Whether the release may be given an FP16 copy of the ONNX file, if it has no FP16 builder flag."""

    @classmethod
    def of(cls, target: Target, offers: Capabilities, settings: Settings, converts: bool = False) -> "Side":
        """Fits the builder settings to a release."""
        turns_strongly_typed = settings.strongly_typed and Settings(strongly_typed=True).fitted(offers).strongly_typed
        usable = offers
        if turns_strongly_typed:
            usable = offers.when_strongly_typed()
        fitted = settings.fitted(usable).but(strongly_typed=turns_strongly_typed)
        return cls(as_found(target, offers), usable, settings, fitted, converts)

    def plus(self, change: Settings) -> "Side":
        """The same release, with this change made to the builder settings that are asked of it."""
        return Side.of(self.target, self.offers, self.settings.plus(change), self.converts)

    def _as_build(self, model: Model, case: str, **fields: Any) -> Build:
        """Makes the record of a build on this release. `case` is the hash of its files, shapes and settings."""
        build_id = short_hash(self.target.id, model.name, case)
        return Build(id=build_id, target=self.target.id, model=model.name, case=case, **fields)

    def _file_key(self, model: Model) -> str | None:
        """Picks the ONNX file that the user gave for this release, or None for the model's main file.

        The key that names the release most exactly wins. A low-precision file is not used for a case that asks for
        another precision.
        """
        if self.target.varies and self.target.id in model.target_files:
            return self.target.id
        allowed = {*model.file.precisions, *self.settings.reduced_precisions()}
        fitting = []
        for key, file in model.target_files.items():
            has_allowed_precision = not self.settings.precision or set(file.precisions) <= allowed
            if self.target.is_called(key) and has_allowed_precision:
                fitting.append(key)
        return most_exact(fitting)

    def _with_flags_for(self, file: ModelFile) -> Settings:
        """Adds the precision flags that the file's tensor types call for, on a release that has such flags.

        Such a release refuses Q/DQ nodes without their flag. It would also build an FP16 file in FP32, which should
        happen only if the user asks for `fp32`.
        """
        is_up_to_the_file = self.settings.precision != "fp32"
        needed = [name.upper() for name in file.precisions if is_up_to_the_file or name not in ("fp16", "bf16")]
        given = self.settings.builder_flags()
        flags = {name: True for name in needed if name in self.offers.flags and name not in given}
        if not flags:
            return self.fitted
        return self.fitted.plus(Settings(flags=flags))

    def _conversion(self, model: Model, key: str | None) -> Conversion | None:
        """Plans the FP16 copy of an ONNX file, if the release needs one. Any other precision must be in the file."""
        file, settings = model.file_for(key), self.settings
        lacking = set(settings.reduced_precisions()) - set(file.precisions)
        if not (self.converts and self.offers.strongly_typed) or lacking != {"fp16"} or "bf16" in file.precisions:
            return None
        pins = settings.layer_output_type | settings.layer_precision
        return Conversion(key=CONVERTED + short_hash(file.digest, pins, settings.batch), source_key=key, pins=pins)

    def _engine_key(self, model: Model) -> str | None:
        """Picks the engine file that this release loads, or None if it builds.

        A variation of a release always builds, since no file has the change that makes the variation.
        """
        if self.target.varies:
            return None
        return most_exact(filter(self.target.is_called, model.engines))

    def _loading(self, model: Model, engine_key: str, file_key: str | None, plugins: list[int]) -> Build:
        """Plans to load an engine file. Of the builder settings, only those remain that say how to run and judge it."""
        asked = self.settings
        settings = Settings(
            precision=asked.precision,
            input_format=asked.input_format,
            output_format=asked.output_format,
            batch=asked.batch,
            flags={name: on for name, on in asked.flags.items() if name in _FLAGS_FOR_RUNNING},
        )
        digests = [model.engines[engine_key].digest, *(model.plugins[index].digest for index in plugins)]
        case = short_hash(model.file_for(file_key).digest, digests, model.shape_identity(), settings)
        return self._as_build(model, case, settings=settings, file_key=file_key, plugins=plugins, engine_key=engine_key)

    def build(self, model: Model, file_key: str | None = None) -> Build:
        """Plans this release's build of a model. Until an FP16 copy has been made, the build has the file to copy."""
        key = file_key or self._file_key(model)
        plugins = [index for index, plugin in enumerate(model.plugins) if self.target.is_called(plugin.target)]
        if engine_key := self._engine_key(model):
            return self._loading(model, engine_key, key, plugins)
        conversion = self._conversion(model, key)
        if conversion and conversion.key in model.target_files:
            key = conversion.key
        file = model.file_for(key)
        digests = [model.plugins[index].digest for index in plugins]
        settings = self._with_flags_for(file)
        is_calibrated = "int8" in settings.reduced_precisions() and "int8" not in file.precisions
        cache_key, cache = None, None
        if is_calibrated:
            cache_key = most_exact(filter(self.target.is_called, model.target_calibrations))
            cache = model.target_calibrations.get(cache_key or "", model.calibration)
        if cache:
            digests.append(cache.digest)
        cold_case = None
        if settings.warm_cache:
            timing_cache = cache_choice(model, self.target)
            if timing_cache == OWN_CACHE:
                cold_case = short_hash(file.digest, digests, model.shape_identity(), settings.but(warm_cache=False))
            else:
                digests.append(digest_or_word(timing_cache))
        case = short_hash(file.digest, digests, model.shape_identity(), settings)
        return self._as_build(
            model,
            case,
            cold_case=cold_case,
            settings=settings,
            is_calibrated=bool(cache),
            calibration_key=cache_key,
            file_key=key,
            conversion=conversion,
            plugins=plugins,
        )

    def obstacle(self, model: Model, build: Build) -> PlanNote | None:
        """The reason why this release cannot build the model as it was asked for, or None if it can."""
        name, offers, settings, file = self.target.id, self.offers, self.settings, build.file(model)
        if build.is_loaded:
            return None
        if file.converted and file.converted.problem:
            return PlanNote(quirk=Quirk.CONVERSION_FAILED, target=name, converted=file.converted)
        if file.simulated and file.simulated.is_shown_wrong:
            return PlanNote(quirk=Quirk.OWN_FILE_IS_WRONG, target=name, simulated=file.simulated)
        lacking = [precision for precision in settings.reduced_precisions() if precision.upper() not in offers.flags]
        lacking = [precision for precision in lacking if precision not in file.precisions]
        if lacking and file.is_checked and not build.conversion:
            # ModelOpt does in one step all that is asked for, where --convert does only FP16.
            asked = lacking
            if file.precisions:
                asked = list(dict.fromkeys([*lacking, *file.precisions]))
            return PlanNote(quirk=Quirk.NO_PRECISION_FLAG, target=name, setting=Settings(precision="+".join(asked)))
        if settings.precision == "fp32" and offers.strongly_typed and {"fp16", "bf16"} & set(file.precisions):
            return PlanNote(quirk=Quirk.MODEL_IS_NOT_FP32, target=name)
        if offers.product is Product.RTX and settings.compute_capability not in (None, *offers.compute_capabilities):
            generation = Settings(compute_capability=settings.compute_capability)
            return PlanNote(quirk=Quirk.NO_SUCH_COMPUTE_CAPABILITY, target=name, setting=generation)
        return None

    def lacks(self, build: Build) -> list[PlanNote]:
        """The notes on tuning settings that this release is built without.

        Layer precisions are not among them if a converted copy of the model holds them in its tensor types.
        """
        if build.is_loaded:
            return []
        notes = []
        for part in self.settings.tuning():
            if build.conversion and (part.pinned_names() or part.precision_constraints):
                continue
            if part.warm_cache and self.offers.product is Product.RTX:
                notes.append(PlanNote(quirk=Quirk.TIMING_CACHE_DOES_NOTHING))
            elif part.io_types() and self.offers.strongly_typed and part.is_offered(self.offers):
                notes.append(PlanNote(quirk=Quirk.IO_TYPES_FROM_FILE, target=self.target.id, setting=part))
            elif not part.is_offered(self.offers):
                notes.append(PlanNote(quirk=Quirk.LACKS_SETTING, target=self.target.id, setting=part))
        return notes

"""The records of a plan: builds, and the cases that compare a baseline's build with a candidate's."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from typing_extensions import NamedTuple

from versus.base.record import Record, TextEnum
from versus.config.settings import Settings
from versus.models.copy_records import Converted, Simulated
from versus.models.model import CalibrationCache, EngineFile, Model, ModelFile, Plugin
from versus.plan.trial import TrialStep, TuningTrial

T = TypeVar("T")


class Pair(NamedTuple, Generic[T]):
    """Two values of one kind: the baseline release's and the candidate release's."""

    baseline: T
    candidate: T


class Conversion(Record):
    """The FP16 copy of an ONNX file that a build needs, because its release has no FP16 builder flag."""

    key: str
    """The key of the copy among the model's files, once the copy has been made."""
    source_key: str | None
    pins: dict[str, str]


class Build(Record):
    """The plan to build one model, with one set of builder settings, on one release."""

    id: str
    target: str
    model: str
    case: str
    """A hash of the model's content and the settings."""
    settings: Settings
    """The builder settings, reduced to those that this release has and that differ from its defaults."""
    file_key: str | None = None
    """The key of the ONNX file that this release builds, if that is not the model's main file."""
    conversion: Conversion | None = None
    plugins: list[int] = []
    """The plugin libraries to load, as indices into the model's list of plugins."""
    is_calibrated: bool = False
    calibration_key: str | None = None
    """The key of the calibration cache for this target, if it has one of its own."""
    cold_case: str | None = None
    """For a build with a warm timing cache, the `case` that it would have with a cold one."""
    engine_key: str | None = None
    """The key of the model's engine file that this release loads, if it builds nothing."""

    @property
    def is_loaded(self) -> bool:
        """Whether the engine comes from a file, so that every sample is a run of the same build."""
        return self.engine_key is not None

    def engine(self, model: Model) -> EngineFile:
        """The engine file that this side loads. Only a side that `is_loaded` has one."""
        assert self.engine_key is not None
        return model.engines[self.engine_key]

    def calibration(self, model: Model) -> CalibrationCache | None:
        """The INT8 calibration cache that this build uses, if it uses one."""
        if not self.is_calibrated:
            return None
        if self.calibration_key is None:
            return model.calibration
        return model.target_calibrations[self.calibration_key]

    def plugin_files(self, model: Model) -> list[Plugin]:
        """The plugin libraries that this build loads, in the order in which they load."""
        return [model.plugins[index] for index in self.plugins]

    def makes_up_ranges(self, model: Model) -> bool:
        """Whether the build is INT8 with neither a calibration cache nor Q/DQ nodes.

        Such an engine can be timed, but its outputs mean nothing.
        """
        is_quantized = self.is_loaded or self.is_calibrated or "int8" in self.file(model).precisions
        return "int8" in self.settings.reduced_precisions() and not is_quantized

    def file(self, model: Model) -> ModelFile:
        return model.file_for(self.file_key)


class Quirk(TextEnum):
    """A way in which the baseline's and the candidate's builds differ in setup, or depart from what was asked."""

    LACKS_SETTING = "lacks-setting"
    TIMING_CACHE_DOES_NOTHING = "timing-cache-does-nothing"
    FILES_DIFFER = "files-differ"
    ONE_SIDE_STRONGLY_TYPED = "one-side-strongly-typed"
    """This quirk occurs only in run folders of formats 1 and 2, where an FP16 file got no FP16 flag."""
    NO_PRECISION_FLAG = "no-precision-flag"
    MODEL_IS_NOT_FP32 = "model-is-not-fp32"
    NO_SUCH_COMPUTE_CAPABILITY = "no-such-compute-capability"
    OWN_SETTINGS = "own-settings"
    VARIATION_CHANGES_NOTHING = "variation-changes-nothing"
    NEEDS_OWN_WORKSPACE = "needs-own-workspace"
    CACHE_OF_ANOTHER_RELEASE = "cache-of-another-release"
    PRECISION_FLAG_DROPPED = "precision-flag-dropped"
    IO_TYPES_FROM_FILE = "io-types-from-file"
    NO_CALIBRATION = "no-calibration"
    CONVERTED = "converted"
    CONVERSION_FAILED = "conversion-failed"
    OWN_FILE_SIMULATED = "own-file-simulated"
    OWN_FILE_IS_WRONG = "own-file-is-wrong"
    ONE_BUILD = "one-build"


class PlanNote(Record):
    """A remark from the planner on how a case departs from what was asked, with the facts for a report."""

    quirk: Quirk
    target: str | None = None
    setting: Settings = Settings()
    """The builder setting that the note is about, if any."""
    converted: Converted | None = None
    """The record of how the FP16 copy that the note is about was made."""
    simulated: Simulated | None = None
    """The result of simulating the FP16 rounding of the user's own file, if the note is about that file."""


class Noise(Record):
    """How much one metric's ratio varies between pairs of samples, as estimated from other cases."""

    variance: float
    """The variance of log(candidate ÷ baseline)."""
    freedom: int
    """The degrees of freedom that this estimate adds to a case's own."""


class Reuse(Record):
    """The statistical context that a reused case had in its earlier run. Keeping it keeps the case's outcome."""

    created: str
    comparison_count: int
    noise: dict[str, Noise]


class Case(Record):
    """A planned comparison of one model, under one set of builder settings, on the baseline and one candidate."""

    id: str
    model: str
    settings: Settings
    """The builder settings asked of the baseline, without any tuning that neither release has."""
    candidate_settings: Settings | None = None
    """The builder settings asked of the candidate, if they differ from the baseline's."""
    baseline: Build
    candidate: Build
    alternative_to: str | None = None
    """The id of the case that this one varies. Such an alternative does not count for the verdict."""
    change: Settings = Settings()
    """The builder settings that an alternative changes."""
    is_folded: bool = False
    """Whether the alternative builds a copy of the model with its constants folded."""
    remedy: bool = False
    """Whether --try-remedies added the alternative."""
    unsupported: PlanNote | None = None
    """The reason why one release cannot build the case as it was asked for. Such a case is never built."""
    files_differ: bool = False
    notes: list[PlanNote] = []
    wrong_part: list[str] | None = None
    """The nodes of the smallest part that gives wrong outputs. None until --try-remedies has searched for it."""
    reuse: Reuse | None = None
    trial: TuningTrial | None = None
    """The case's place in the search of `versus tune`, if it is part of one."""
    is_verification: bool = False
    """Whether the baseline is only the record in an export's manifest, so that it is neither built nor run."""

    @property
    def is_alternative(self) -> bool:
        return self.alternative_to is not None

    @property
    def has_own_workspace(self) -> bool:
        """Whether the case was planned again, because the default workspace limit of `versus` was too small."""
        return any(note.quirk is Quirk.NEEDS_OWN_WORKSPACE for note in self.notes)

    @property
    def builds(self) -> Pair[Build]:
        return Pair(self.baseline, self.candidate)

    @property
    def loads_an_engine(self) -> bool:
        """Whether either side loads an engine file in place of building the model."""
        return self.baseline.is_loaded or self.candidate.is_loaded

    @property
    def is_still_tuned(self) -> bool:
        """Whether the case is part of a search of `versus tune`, and has no record that the search is over."""
        return self.trial is not None and not self.trial.is_search_over

    def is_at(self, step: TrialStep) -> bool:
        """Whether the case is part of a search of `versus tune`, and is at this step of it."""
        return self.trial is not None and self.trial.step is step

    @property
    def change_label(self) -> str:
        """The text that tells a reader what this alternative changes."""
        named = [setting.label(value) or setting.name_of(value) for setting, value in self.change.given()]
        if (self.remedy or self.trial) and (pinned := self.change.pinned_names()):
            pins = dict.fromkeys(pinned, "fp32")
            named = [self.change.but(layer_precision=pins, layer_output_type={}).label()]
        if self.is_folded:
            named.append("folded constants")
        return ", ".join(named)

    @property
    def asked(self) -> Pair[Settings]:
        """The builder settings asked of the baseline and of the candidate."""
        return Pair(self.settings, self.candidate_settings or self.settings)

    @property
    def title(self) -> str:
        return " · ".join(filter(None, [self.model, self.settings.label()]))


class NextRound(NamedTuple):
    """The builds of one model that the next round of measuring must make, and how to make them."""

    cases: list[Case]
    """All cases of the model."""
    builds: list[Build]
    rounds_to_go: int
    """The fewest further rounds that could settle all cases of the model."""
    not_to_run: set[str]
    """The ids of builds whose engines are known to hang. They are still built, to time the build, but not run."""
    to_explain: set[str]
    """The ids of builds that are likely to get a verbose build afterwards."""
    is_worse: bool
    """Whether the model is confirmed to make a NO-GO."""
    looks_worse: bool
    """Whether the candidate looks worse so far, even if that is not yet confirmed."""
    joining: dict[str, int]
    """The earlier round with which a build's new sample is to be paired, by build id."""
    verbose: set[str]
    """The ids of builds that are to log verbosely."""
    fresh_caches: set[str]
    """The ids of builds that must not start from a timing cache that they have used before."""


def builds_of(cases: Iterable[Case]) -> list[Build]:
    """The distinct builds of these cases. A baseline's build comes just before the first build compared with it."""
    builds = {}
    for case in cases:
        if case.is_verification:
            builds[case.candidate.id] = case.candidate
        elif not case.unsupported:
            builds[case.baseline.id] = case.baseline
            # The reference of `versus tune` may be its own candidate, and is then built as the baseline.
            builds.setdefault(case.candidate.id, case.candidate)
    return list(builds.values())


def lead_builds(cases: Iterable[Case]) -> list[Build]:
    """The first build of each model on each release, which is the one that gets a long run and a layer profile."""
    lead: dict[tuple[str, str], Build] = {}
    for build in builds_of(case for case in cases if not case.is_alternative):
        lead.setdefault((build.model, build.target), build)
    return list(lead.values())

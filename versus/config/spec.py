"""The spec: all that a run was asked to do. Jobs take it, and the run folder stores it."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from versus.base.errors import InputError
from versus.base.record import Record
from versus.base.units import GIB
from versus.config.acceptance import Acceptance
from versus.config.gates import gating_metrics, missing_option
from versus.config.metrics import METRICS, Metric, Phase
from versus.config.placement import Placement
from versus.config.rules import RuleChanges, Rules
from versus.config.settings import Settings
from versus.config.tuning import Goal, Tuning, gates_when_tuning
from versus.config.verification import Verification
from versus.models.request import InputSource, ModelRequest, ShapeRequest
from versus.targets.keys import exactness
from versus.targets.target import Target

DEFAULT_WORKSPACE = 4 * GIB
"""The workspace limit for every target, since TensorRT's own default went from nothing to the whole GPU in 8.4."""


class Sampling(Record):
    """The options that say what is measured in one sample, which is one build of a model and its inference."""

    timeout_seconds: float = 3600
    """The time limit for each stage of a sample, such as parsing or building."""
    infer: bool = False
    """Whether each engine is run as well as built."""
    inputs: list[InputSource] = []
    """The user's files of input values. Values are generated for the input tensors that they do not cover."""
    score: str | None = None
    """The accuracy measure, if any: `top1`, `top1:OUTPUT`, or a script's absolute path and `:FUNCTION`."""
    sweeps: bool = True
    """Whether outputs are also compared at other shapes of the optimization profile.

    `versus reduce` turns this off, to keep to the shape that failed.
    """
    cuda_graph: bool | None = None
    """Whether latency in a CUDA graph decides the verdict.

    With None it does so only where CPU launch time dominates the latency. With False it is not measured.
    """
    streams: int | None = None
    """The number of execution contexts that run at once in the test of throughput. None skips that test."""
    soak: int | None = None
    """The number of consecutive inferences to time in a soak test, after the usual rounds. None skips it."""
    idle_seconds: float = 0
    """The pause between two inferences of the soak test."""


class HeldBack(Record):
    """The inference options of a model that this run only builds. They are kept so that an export can write them."""

    sampling: Sampling
    rules: Rules


class Terms(Record):
    """The options that say how one model is built, run and judged."""

    variants: list[Settings]
    """The combinations of builder settings to try. Each is compared between the versions as a case of its own."""
    own_settings: Settings = Settings()
    """The builder settings that one target gets on top of every variant."""
    replaced: list[str] = []
    """The names of the builder settings that this target does not take from the variants."""
    may_drop_workspace: bool = False
    """Whether the workspace limit is only the default, so that a build that needs more may go without it."""
    convert: bool = False
    """Whether a release that has no FP16 builder flag gets a copy of the ONNX file converted to FP16."""
    sampling: Sampling
    rules: Rules
    first_rules: Rules | None = None
    """The rules that the run began with, if they were changed afterwards."""
    held_back: HeldBack | None = None
    """The unused inference options of a model that is only built. None if it is run, and in old run folders."""
    tuning: Tuning | None = None
    """The options of the search for the model's best settings. Only `versus tune` has them."""

    @property
    def sampling_if_run(self) -> Sampling:
        """The sampling options including those of inference, even if this run only builds the model."""
        if self.held_back:
            return self.held_back.sampling
        return self.sampling

    @property
    def has_own_gates(self) -> bool:
        """Whether the metrics that decide the verdict differ from the default ones."""
        return set(self.rules.gates) != set(gating_metrics(self.sampling))

    def metrics(self) -> list[Metric]:
        return [metric for metric in METRICS.values() if self.sampling.infer or metric.phase is Phase.BUILD]

    def changed(self, changes: RuleChanges) -> "Terms":
        """A copy with changed rules. It remembers the original rules if the change can affect the verdict."""
        first_rules = self.first_rules or self.rules
        rules = changes.applied_to(self.rules)
        if self.tuning:
            rules = rules.but(gates=gates_when_tuning(rules.gates))
        rules = rules.but(gates=gating_metrics(self.sampling, rules.gates))
        if rules.deciding_part() == first_rules.deciding_part():
            return self.but(rules=rules, first_rules=None)
        return self.but(rules=rules, first_rules=first_rules)


class Override(Record):
    """The options that replace the run's usual ones for one model, for one target, or for one model on one target."""

    model: str | None = None
    target: str | None = None
    """The key of the targets that the override is for, such as `10` or `rtx-1.7`. None is for all targets."""
    version: str | None = None
    """A version key that the target must fit too, if `target` is a name such as `22.12` or `python:python3`.

    Only a probe tells which version is behind a name, so a name has an override for each version key beside it.
    """
    terms: Terms

    def is_for(self, target: Target | None) -> bool:
        """Whether the override applies on a target. With no target, only an override for all targets does."""
        if target is None:
            return self.target is None
        return all(target.is_called(key) for key in (self.target, self.version) if key is not None)

    def rank(self) -> tuple[object, ...]:
        """A sort key by which an override for one model wins, and then the one with the most exact keys."""
        return self.model is not None, exactness(self.target), exactness(self.version)


class Variation(Record):
    """The changes to builder settings or to the ONNX file with which --vs makes an extra candidate from a target."""

    settings: Settings = Settings()
    replaced: list[str] = []
    """The names of the builder settings that the variation does not inherit from the original target."""
    path: str | None = None
    """The path of another ONNX export of the model to build instead, or of a folder of such exports."""


class Spec(Record):
    """All that a run was asked to do: its versions, models, options and machines."""

    targets: list[Target]
    """The versions to compare. The first is the baseline, and the others are candidates."""
    models: list[ModelRequest]
    shapes: ShapeRequest = ShapeRequest()
    """The shapes given on the command line, which override each model's own."""
    terms: Terms
    overrides: list[Override] = []
    variations: dict[str, Variation] = {}
    """The changes that --vs makes, by the id of the target that each one adds."""
    accepted: list[Acceptance] = []
    review: str | None = None
    """The path of the review file, if one was given."""
    is_whole_review: bool = True
    """Whether the run has all the models of its review file. It is False if -m chose only some."""
    verification: Verification | None = None
    """What an export's manifest expects of the engines, if `versus verify` made the run."""
    placement: Placement = Placement()
    try_remedies: bool = False
    keep_engines: bool = False
    fail_fast: bool = False
    reuse: str | None = None
    """The path of an earlier run folder whose finished measurements are reused."""
    junit: str | None = None
    out: str | None = None
    budget_seconds: float | None = None
    """The time budget of the command that began the run. `versus resume` takes a budget of its own."""

    @cached_property
    def _overrides(self) -> dict[str | None, list[Override]]:
        by_model = defaultdict(list)
        for override in self.overrides:
            by_model[override.model].append(override)
        return dict(by_model)

    def overrides_of(self, model: str) -> list[Override]:
        return [*self._overrides.get(None, ()), *self._overrides.get(model, ())]

    def terms_for(self, model: str, target: Target | None = None) -> Terms:
        """The options for a model, on one target if that is given.

        An override for the model wins over one for a target alone, and a more exact target key wins over a wider one.
        """
        fitting = [override for override in self.overrides_of(model) if override.is_for(target)]
        if not fitting:
            return self.terms
        return max(fitting, key=Override.rank).terms

    def settings_on(self, model: str, target: Target, variant: Settings) -> Settings:
        """The builder settings for a model on one target: the variant, then the target's own, then those of --vs."""
        terms = self.terms_for(model, target)
        variation = self.variations.get(target.id, Variation())
        settings = variant.replaced(terms.replaced, terms.own_settings)
        return settings.replaced(variation.replaced, variation.settings)

    def inputs_for(self, model: str) -> list[InputSource]:
        """The files of input values for a model. Every version gets the same, so that outputs can be compared."""
        return self.terms_for(model).sampling.inputs

    def is_scored(self, model: str) -> bool:
        return bool(self.terms_for(model).sampling.score)

    def names_a_score(self, model: str) -> bool:
        """Whether a score is configured for the model, even if this run only builds it.

        Its input files may then hold extra arrays, such as labels.
        """
        return bool(self.terms_for(model).sampling_if_run.score)

    def case_count(self) -> int:
        return sum(len(self.terms_for(model.name).variants) for model in self.models)

    def all_terms(self) -> list[Terms]:
        """Every set of options that some model of the run has: the usual one, and each override."""
        all_terms = [override.terms for override in self.overrides]
        overridden_models = {override.model for override in self.overrides if override.target is None}
        if not self.models or any(model.name not in overridden_models for model in self.models):
            all_terms.insert(0, self.terms)
        return all_terms

    @property
    def goal(self) -> Goal | None:
        """The figure that `versus tune` makes as small as it can, or None if another command made the run."""
        if self.terms.tuning:
            return self.terms.tuning.goal
        return None

    @property
    def infers(self) -> bool:
        return any(terms.sampling.infer for terms in self.all_terms())

    def with_each_terms(self, change: Callable[[Terms], Terms]) -> "Spec":
        """A copy in which `change` was applied to the usual options and to those of every override."""
        overrides = [override.but(terms=change(override.terms)) for override in self.overrides]
        return self.but(terms=change(self.terms), overrides=overrides)

    def accepting(self, entries: list[Acceptance]) -> "Spec":
        """A copy with these `[[accept]]` entries instead of its own. New ones are marked as added after the run."""
        accepted = []
        for entry in entries:
            if entry not in self.accepted:
                entry = entry.but(added_after_run=True)
            accepted.append(entry)
        return self.but(accepted=accepted)

    def rejudged(self, changes: RuleChanges) -> "Spec":
        """A copy with changed rules. Raises InputError if they need a metric that the run did not measure."""
        if changes.needs_inference and not self.infers:
            raise InputError(
                "latency, GPU memory and outputs are only measured with --infer\n  compare with --infer to judge them"
            )
        for name in changes.gates or ():
            metric = METRICS[name]
            if all(missing_option(metric, terms.sampling) for terms in self.all_terms()):
                fix = f"compare with --{metric.needs_option} to get it"
                raise InputError(f"this run has no {metric.title} to gate on\n  {fix}")
        return self.with_each_terms(lambda terms: terms.changed(changes))

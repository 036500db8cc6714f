"""Copies from a run the part that a ticket may share: one case of one model, without private data.

Every record is made anew from a list of its fields, so a field that run folders gain later stays out of tickets until
it is listed here. The only free text passed on is the logs and errors of TensorRT or ONNX Runtime, after redaction.
"""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from packaging.requirements import Requirement

from versus.base.record import Record
from versus.base.wildcards import matches
from versus.config.cache_kinds import OWN_CACHE, SHARED_CACHE
from versus.config.metrics import Trace
from versus.config.placement import Placement
from versus.config.spec import Sampling, Spec, Terms
from versus.explain.analysis import Analysis, Explained, analyse
from versus.judge.case import JudgedCase
from versus.models.copy_records import Converted
from versus.models.model import CalibrationCache, InputFile, Model, ModelFile, Plugin, is_made
from versus.outputs.records import OutputCheck
from versus.plan.case import Build, Case, PlanNote, Reuse
from versus.report.logs import ROLES, telling_samples
from versus.report.words.overflow import is_caused_by_overflow
from versus.store.run import Environment, Run, Slot
from versus.store.sample import REFEREE, Details, Node, Sample
from versus.targets.images import REGISTRY
from versus.targets.target import Origin, Target
from versus.ticket.private_inputs import saw_inputs, without_numbers, without_values
from versus.ticket.redaction import Redactor

R = TypeVar("R", bound=Record)
_FACTS = (
    *("OS", "Python", "CPU", "Architecture", "Cores", "Runs in", "CUDA", "cuDNN", "CUDA_VERSION", "CUDNN_VERSION"),
    *("CUDA_MODULE_LOADING", "CUDA_CACHE_DISABLE", "NVIDIA_TF32_OVERRIDE"),
)
_PUBLIC_WHEEL = re.compile(r"(nvidia-)?tensorrt([-_]rtx)?([-_]cu\d+)?|onnxruntime(-gpu)?")
_HOST = "host"
_NOT_TOLD = "the cause is not included"
"""Replaces an error of the user's score function, which may quote its code, its paths or the labels."""
_CONVERSION_FAILED = "it could not be made, or was not like the model"


def _only(record: R, fields: str, **others: object) -> R:
    """A new record with only the space-separated `fields` of the given one, and with the values in `others`."""
    return type(record)(**{name: getattr(record, name) for name in fields.split()}, **others)


def _only_if_any(record: R | None, fields: str, **others: object) -> R | None:
    """Copies the listed fields of an optional record as `_only` does, or returns None if there is no record."""
    if record is None:
        return None
    return _only(record, fields, **others)


@dataclass(frozen=True)
class Extract:
    """The shareable part of a run, analysed afresh as a run of its own."""

    analysis: Analysis
    logs: dict[str, str]
    """The redacted text of each log, keyed by its path in the archive."""
    overflowing: list[Node]
    """The nodes whose values exceed FP16's range. The values are left out, since they follow from the inputs."""

    @property
    def subject(self) -> Explained:
        return self.analysis.gating()[0]


def extract(
    whole: Analysis, subject: Explained, logs: dict[str, str], *, names: list[str], with_inputs: bool
) -> Extract:
    """Copies the case `subject` and its remedies out of a run.

    `logs` has the text of the logs of `telling_samples`, and `names` the node and tensor names of the model, if known.
    """
    case, telling = subject.case, telling_samples(subject)
    known_names = list(names)
    for sample in whole.samples:
        if sample.model == case.planned.model:
            known_names += [node.name for node in sample.details.nodes]
    lister = _Lister(whole.run, case, Redactor(whole.run, known_names), with_inputs)
    cases = [case, *(remedy.case for remedy in subject.remedies)]
    build_ids: set[str] = set()
    for listed in cases:
        build_ids.update(build.id for build in listed.planned.builds)
    log_paths = {id(sample): f"logs/{name}.log" for name, sample in telling.items()}
    samples = []
    for sample in whole.samples:
        is_reference = sample.target == REFEREE and sample.model == case.planned.model
        if sample.slot == case.slot.id and (sample.build in build_ids or is_reference or sample is case.worst.failure):
            samples.append(lister.sample(sample, log_paths.get(id(sample))))
    texts = {f"logs/{name}.log": lister.text(telling[name], text) for name, text in logs.items()}
    return Extract(analyse(lister.run(cases), samples), texts, _overflowing(subject, whole.run))


def _overflowing(subject: Explained, run: Run) -> list[Node]:
    if not subject.overflow or not is_caused_by_overflow(subject, run):
        return []
    return [Node(node.name, node.operator) for node in subject.overflow.nodes]


def _converted(record: Converted | None) -> Converted | None:
    if record is None:
        return None
    problem = _CONVERSION_FAILED if record.problem else record.problem
    return _only(record, "in_fp32 nodes_in_fp16 overflowing is_checked", problem=problem)


def file_name(path: str) -> str:
    """The last part of a path, with `_` for each character that is not plain ASCII or is unsafe in a shell."""
    return re.sub(r"[^\w.-]", "_", Path(path).name, flags=re.ASCII)


def _model_file(file: ModelFile) -> ModelFile:
    listed = "digest sha256 inputs size opset precisions rounds_to outputs"
    return _only(file, listed, path=file_name(file.path), converted=_converted(file.converted))


class _Lister:
    """Copies the records of one case, keeping only the fields that are listed in its methods."""

    def __init__(self, run: Run, case: JudgedCase, redactor: Redactor, with_inputs: bool) -> None:
        self._run, self._case, self._model = run, case, run.model(case.planned.model)
        self._redactor = redactor
        self._hides_inputs = bool(self._model.input_files) and not with_inputs
        self._is_about_latency = any(
            row.metric.trace is Trace.LAYER_TIMES and (row.is_a_fault or row is case.lead_row) for row in case.rows
        )
        self._name = Path(file_name(case.planned.candidate.file(self._model).path)).stem
        # A target's id may hold a private path, so each is called by its version, or by its role if those are equal.
        ids = [case.slot.environments[build.target].capabilities.version for build in case.planned.builds]
        if ids[0] == ids[1]:
            ids = list(ROLES)
        self._ids = {build.target: new_id for build, new_id in zip(case.planned.builds, ids, strict=True)}

    def run(self, cases: list[JudgedCase]) -> Run:
        model, targets = self._listed_model(cases), [self._target(name) for name in self._ids]
        placement = self._run.spec.placement
        slot = Slot(
            id=self._case.slot.id,
            host=_HOST,
            targets=[target.id for target in targets],
            models=[model.name],
            environments={new_id: self._environment(name) for name, new_id in self._ids.items()},
            pairings=[self._planned_case(case) for case in cases],
            segments=self._case.slot.segments,
        )
        spec = Spec(
            targets=targets,
            models=[model.as_request()],
            terms=self._terms(),
            placement=Placement(forbids_gpu=placement.forbids_gpu, memory_limit=placement.memory_limit),
            try_remedies=self._run.spec.try_remedies,
        )
        return _only(self._run, "versus created", spec=spec, models=[model], comparison_count=1, slots=[slot])

    def _target(self, name: str) -> Target:
        """A target with a public source. A private image or interpreter is described only by the version in it."""
        target, offers = self._run.target(name), self._case.slot.environments[name].capabilities
        known = {"id": self._ids[name], "product": offers.product, "version": offers.version}
        if self._is_from_ngc(name):
            source = f"{REGISTRY}/nvidia/tensorrt:{target.source.rpartition(':')[2]}"
            return Target(**known, asked=source, origin=Origin.IMAGE, source=source)
        if target.origin is Origin.WHEEL and _PUBLIC_WHEEL.fullmatch(package := Requirement(target.source).name):
            source = f"{package}=={offers.version}"
            return Target(**known, asked=f"pip:{source}", origin=Origin.WHEEL, source=source)
        return Target(**known, asked="python:python3", origin=Origin.PYTHON, source="python3")

    def _is_from_ngc(self, name: str) -> bool:
        target = self._run.target(name)
        return target.origin is Origin.IMAGE and target.product is not None

    def _environment(self, name: str) -> Environment:
        environment = self._case.slot.environments[name]
        listed = list(_FACTS)
        if self._is_from_ngc(name):
            listed.append("Image digest")
        return Environment(
            capabilities=environment.capabilities,
            facts={key: environment.facts[key].rpartition("@")[2] for key in listed if key in environment.facts},
            gpu=_only_if_any(environment.gpu, "index name compute_capability driver max_sm_mhz", uuid=""),
            image="an image" if environment.image else environment.image,
        )

    def _terms(self) -> Terms:
        """The options by which the case was run and judged, without any rule for the outputs of other models."""
        terms = self._run.terms_for(self._model.name, self._case.candidate_id)
        outputs = []
        for rule in terms.rules.outputs:
            if any(matches(rule.pattern, output.name) for output in self._model.file.outputs):
                outputs.append(rule)
        rules = _only(
            terms.rules,
            "margins gates strict tolerance method round_limit all_rounds settle_alternatives",
            outputs=outputs,
        )
        sampling: Sampling = _only(terms.sampling, "timeout_seconds infer sweeps cuda_graph streams soak idle_seconds")
        if terms.sampling.score and self._model.score_script:
            sampling = sampling.but(score="score.py:score")
        elif terms.sampling.score:
            sampling = sampling.but(score=terms.sampling.score)
        return Terms(variants=[self._case.planned.settings], sampling=sampling, rules=rules)

    def _listed_model(self, cases: list[JudgedCase]) -> Model:
        """The model with the files that these cases build, and neutral names for its plugins, caches and inputs."""
        model = self._model
        main_file = _model_file(self._case.planned.baseline.file(model))
        target_files = {}
        for case in cases:
            for build in case.planned.builds:
                if key := self._file_key(build):
                    target_files[key] = _model_file(build.file(model))
        plugins = [
            Plugin(path=f"plugin-{number}.so", digest="", target="*", waits_to_be_asked=plugin.waits_to_be_asked)
            for number, plugin in enumerate(model.plugins, 1)
        ]
        caches: dict[str, CalibrationCache] = {}
        for role, build in zip(ROLES, self._case.planned.builds, strict=True):
            if build.calibration_key:
                cache = model.target_calibrations[build.calibration_key]
                caches[self._ids[build.target]] = _only(cache, "algorithm", path=f"calibration.{role}.cache", digest="")
        timing_caches = {}
        for build in self._case.planned.builds:
            # The team's file does not leave. Like a suite's cache, it holds the timings of other models.
            if build.settings.warm_cache and self._run.cache_choice(build) != OWN_CACHE:
                timing_caches["*"] = SHARED_CACHE
        return _only(
            model,
            "real_inputs profiles batch_assumed",
            name=self._name,
            file=main_file,
            source=main_file.path,
            target_files=target_files,
            plugins=plugins,
            calibration=_only_if_any(model.calibration, "algorithm", path="calibration.cache", digest=""),
            target_calibrations=caches,
            timing_caches=timing_caches,
            input_files=[InputFile(path="inputs.npz", digest="")] if model.input_files else [],
        )

    def _file_key(self, build: Build) -> str | None:
        """The key of a build's ONNX file in the copied model, or None if it builds the baseline's file."""
        if build.file(self._model) == self._case.planned.baseline.file(self._model):
            return None
        if build.file_key == self._case.planned.candidate.file_key:
            return self._ids[build.target]
        # A remedy builds the model's own file, or a copy that the run made, whose key is a hash.
        if is_made(build.file_key):
            return build.file_key
        return "original"

    def _build(self, build: Build) -> Build:
        target = self._ids[build.target]
        return _only(
            build,
            "id case cold_case settings plugins is_calibrated",
            target=target,
            model=self._name,
            conversion=_only_if_any(build.conversion, "key pins", source_key=None),
            file_key=self._file_key(build),
            calibration_key=target if build.calibration_key else None,
        )

    def _note(self, note: PlanNote) -> PlanNote:
        target = self._ids.get(note.target) if note.target else None
        return _only(note, "quirk setting", target=target, converted=_converted(note.converted))

    def _planned_case(self, case: JudgedCase) -> Case:
        planned = case.planned
        # What it learnt of the noise from the other cases comes with it, so that it keeps its outcome without them.
        created, count = self._run.created, self._run.case_count_in(case.slot)
        if planned.reuse:
            created, count = planned.reuse.created, planned.reuse.comparison_count
        return _only(
            planned,
            "id settings candidate_settings alternative_to change is_folded remedy files_differ",
            model=self._name,
            baseline=self._build(planned.baseline),
            candidate=self._build(planned.candidate),
            unsupported=self._note(planned.unsupported) if planned.unsupported else None,
            notes=[self._note(note) for note in planned.notes],
            reuse=Reuse(created=created, comparison_count=count, noise=case.noise),
        )

    def text(self, sample: Sample, text: str) -> str:
        """Redacts a log or error of a sample. If private inputs were fed in it, its numbers are removed too."""
        text = self._redactor.text(text)
        if self._hides_inputs and saw_inputs(sample):
            return without_numbers(text)
        return text

    def _output_check(self, check: OutputCheck | None) -> OutputCheck | None:
        if check and self._hides_inputs:
            return without_values(check)
        return check

    def _details(self, sample: Sample, details: Details) -> Details:
        shapes = {}
        for label, result in details.shapes.items():
            listed = "point left_out status stages seconds limit_seconds"
            error, check = self.text(sample, result.error), self._output_check(result.output_check)
            shapes[label] = _only(result, listed, error=error, output_check=check)
        score = None
        if details.score:
            score_error = _NOT_TOLD if details.score.error else details.score.error
            score = _only(details.score, "samples of_referee", error=score_error)
        listed = (
            "read_back repeats_cache refused_cache interface binding_order phases backends timed_layers nodes "
            "limit_seconds outputs soak"
        )
        if self._is_about_latency:
            listed += " layers layer_nodes"
        return _only(details, listed, output_check=self._output_check(details.output_check), score=score, shapes=shapes)

    def sample(self, sample: Sample, log: str | None) -> Sample:
        """A shareable copy of a sample. `log` is the path of its log in the archive, if that is packed."""
        text = partial(self.text, sample)
        runs = {}
        for name, result in sample.profile_runs.items():
            details = self._details(sample, result.details)
            runs[name] = _only(result, "status stages metrics", error=text(result.error), details=details)
        return _only(
            sample,
            "format slot gpu case build segment round purpose step time status stages signal metrics",
            host=_HOST,
            target=self._ids.get(sample.target, REFEREE),
            model=self._name,
            error=text(sample.error),
            errors=list(map(text, sample.errors)),
            warnings=list(map(text, sample.warnings)),
            details=self._details(sample, sample.details),
            profile_runs=runs,
            log=log,
        )

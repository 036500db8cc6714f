"""Reads the parts of an export's `manifest.json` that say where its engines are, and what is expected of them."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from versus.base.errors import InputError
from versus.base.paths import absolute, short
from versus.base.tree import real
from versus.config.metrics import SCORE, SIZE
from versus.config.settings import Settings
from versus.config.verification import MANIFEST_FORMAT, Expected, Figure, MeasuredOn
from versus.models.model import ONLY_PROFILE, Attachment
from versus.models.port import Port
from versus.plan.workloads import Workload
from versus.targets.target import Product

_SAVE_ENGINE = "--saveEngine="


class ListedFile(BaseModel):
    """A file that a manifest names, with its checksum. Each record here ignores any key that it has no field for."""

    path: str
    sha256: str | None = None
    sha256_with_data: str | None = None
    external_data: list[str] = []

    def attachment(self, export: Path) -> Attachment:
        """The file at its absolute path. Its digest is empty if the manifest has none."""
        digest = self.sha256_with_data or self.sha256 or ""
        return Attachment(path=str(absolute(self.path, export)), digest=digest, external=self.external_data)


class _Row(BaseModel):
    title: str
    metric: str
    profile: str | None = None
    streams: int | None = None
    typical: float | None = None
    worst: float | None = None

    @property
    def workload(self) -> str:
        return Workload.from_json(self.model_dump()).name


class _KeptFigure(BaseModel):
    title: str
    value: float


class _KeptEngine(BaseModel):
    size: int
    figures: list[_KeptFigure] = []


class _Gpu(BaseModel):
    name: str


class _Measured(BaseModel):
    version: str
    gpu: _Gpu | None = None
    engine: _KeptEngine | None = None
    rows: list[_Row]
    interface: list[Port] = []
    binding_order: list[str] = []
    output_errors: dict[str, float] = {}

    def figures(self) -> dict[str, dict[str, Figure]]:
        """The figures by workload and metric. An older manifest has only those of an engine that the run kept."""
        of_the_kept = {}
        if self.engine:
            of_the_kept = {figure.title: figure.value for figure in self.engine.figures}
        figures: dict[str, dict[str, Figure]] = {}
        for row in self.rows:
            kept_value = of_the_kept.get(row.title)
            if self.engine and row.metric == SIZE.name:
                kept_value = self.engine.size
            if row.typical is not None and row.worst is not None:
                figures.setdefault(row.workload, {})[row.metric] = Figure(typical=row.typical, worst=row.worst)
            elif kept_value is not None:
                figures.setdefault(row.workload, {})[row.metric] = Figure(typical=kept_value, worst=kept_value)
        return figures


class _Sizes(BaseModel):
    shapes: tuple[list[int], list[int], list[int]]
    run: list[int] | None = None


class _Profile(BaseModel):
    name: str | None
    inputs: dict[str, _Sizes]


class ListedBuild(BaseModel):
    """One entry of a manifest's `models`: a build that the export ships."""

    name: str
    settings: Settings
    file: ListedFile
    """The ONNX file from which the engine is built, which may be a converted copy of `original`."""
    original: ListedFile
    plugins: list[ListedFile] = []
    inputs: list[ListedFile] = []
    score_script: ListedFile | None = None
    profiles: list[_Profile] = []
    engine_path: str | None = None
    command: list[str] | None = None
    measured: list[_Measured]

    def engine_file(self, export: Path) -> Path:
        """Where the export's script puts the engine. An older manifest says so only in its trtexec command."""
        # An older export puts all its engines into this folder, and may have no command for one.
        place = f"built/{self.name}.engine"
        for word in self.command or ():
            if word.startswith(_SAVE_ENGINE):
                place = word.removeprefix(_SAVE_ENGINE)
        path = absolute(self.engine_path or place, export)
        return real(path.parent) / path.name

    def files(self) -> list[ListedFile]:
        """Every file that the verification of this build reads, besides the engine."""
        return [self.file, self.original, *self.plugins, *self.inputs, *filter(None, [self.score_script])]

    def expected(self) -> Expected:
        """What is expected of the engine. Its interface and its accuracy hold on any GPU, and its figures do not."""
        measured_on = []
        output_errors: dict[str, float] = {}
        scores: dict[str, float] = {}
        for measured in self.measured:
            figures = measured.figures()
            gpu_name = measured.gpu.name if measured.gpu else None
            measured_on.append(MeasuredOn(gpu=gpu_name, figures=figures))
            for name, error in measured.output_errors.items():
                output_errors[name] = max(error, output_errors.get(name, error))
            for workload, by_metric in figures.items():
                if score := by_metric.get(SCORE.name):
                    scores[workload] = min(score.worst, scores.get(workload, score.worst))
        shapes = {}
        for profile in self.profiles:
            by_input = {name: [*sizes.shapes, sizes.run or sizes.shapes[1]] for name, sizes in profile.inputs.items()}
            shapes[profile.name or ONLY_PROFILE] = by_input
        return Expected(
            interface=self.measured[0].interface,
            binding_order=self.measured[0].binding_order,
            output_errors=output_errors,
            scores=scores,
            shapes=shapes,
            measured=measured_on,
        )


class _Candidate(BaseModel):
    product: Product


class _LeftOut(BaseModel):
    name: str


class Manifest(BaseModel):
    candidate: _Candidate
    models: list[ListedBuild]
    left_out: list[_LeftOut] = []

    def versions(self) -> list[str]:
        """The exact versions on which the builds were judged."""
        versions = []
        for build in self.models:
            versions += [measured.version for measured in build.measured]
        return list(dict.fromkeys(versions))


def read_manifest(export: Path) -> Manifest:
    """Reads the manifest in an export's folder. Raises InputError if there is none, or if it cannot be used."""
    path = export / "manifest.json"
    if not export.exists():
        raise InputError(f"there is no folder {short(export)}\n  write it first: versus export RUN --out FOLDER")
    if not path.is_file():
        raise InputError(f"{short(export)} has no manifest.json\n  name the folder that `versus export` wrote")
    fix = "restore it, or export the run again"
    try:
        document: Any = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}\n  {fix}") from None
    if isinstance(document, dict) and document.get("format", MANIFEST_FORMAT) != MANIFEST_FORMAT:
        raise InputError(
            f"{path} has format {document['format']}, and this versus reads {MANIFEST_FORMAT}\n  upgrade versus"
        )
    try:
        manifest = Manifest.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{path} is damaged at {place or 'its top'}: {first['msg']}\n  {fix}") from None
    if not manifest.models or not all(build.measured for build in manifest.models):
        raise InputError(f"{path} lacks its models, or what was measured of one\n  {fix}")
    return manifest

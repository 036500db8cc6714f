"""Chooses the case that a bug report is about, gathers its files, and writes the zip archive."""

import re
import zipfile
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from versus.base.errors import InputError, NotFound
from versus.base.events import Listener, Stop
from versus.base.files import sha256, written_whole
from versus.config.placement import Placement
from versus.explain.analysis import Analysis, Explained, analyse
from versus.jobs.restoring import restore_files
from versus.judge.case import JudgedCase
from versus.measure.bench import Bench
from versus.models import graph, weights
from versus.models.model import Model, ModelFile, refuse_if_changed
from versus.parts.one_case import subject_of
from versus.parts.part_model import fed_part
from versus.reduce.search import reduce_run
from versus.report.logs import telling_samples
from versus.report.publish import documents
from versus.report.recipes import worker_copies
from versus.report.words.reduction import reduction
from versus.runtimes import scratch
from versus.runtimes.host import Host
from versus.store.destination import destination
from versus.store.folder import RunFolder
from versus.ticket import pages
from versus.ticket.extract import extract
from versus.ticket.inputs import write_inputs
from versus.ticket.raw_inputs import write_raw_inputs
from versus.ticket.stand_in import measure_stand_in

_PACKED = re.compile(
    r"ticket\.md|repro\.py|report\.(html|md|json)|samples\.(csv|jsonl)|calibration\.cache|(logs|model|inputs|runner)/.+"
)


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """The options of `versus ticket`."""

    out: str | None = None
    name: str | None = None
    include_model: bool = False
    include_inputs: bool = False
    stand_in: bool = False
    reduce: bool = False


@dataclass(frozen=True)
class Packed:
    """A ticket that was written: its path, the size of each file in it, and remarks to show the user."""

    path: Path
    sizes: dict[str, int]
    remarks: list[str]


def ticket(path: str, wanted: Wanted, listener: Listener) -> Packed:
    """Writes a ticket about one case of the run folder at `path`, first reducing or disguising the model if asked."""
    if wanted.stand_in and (wanted.include_model or wanted.include_inputs):
        raise InputError(
            "--stand-in keeps the model and its inputs secret\n  drop --include-model and --include-inputs"
        )
    folder = RunFolder.open(path)
    default_name = "ticket-stand-in.zip" if wanted.stand_in else "ticket.zip"
    out = wanted.out or folder.path / default_name
    archive = destination(out, folder.path, option="--out", kind="ticket", is_of_kind=_is_ticket)

    # `analysis` and `subject` move on to the run of a reduced model or of a stand-in, if one is made.
    original_analysis = analysis = analyse(folder.run, folder.samples)
    original_subject = subject = subject_of(analysis, wanted.name)
    if wanted.reduce and not analysis.reduced:
        folder, analysis = _reduced(folder, wanted, listener)
        subject = subject_of(analysis, None)
    with_model = wanted.include_model or wanted.stand_in or wanted.reduce
    if with_model or wanted.include_inputs:
        restore_files(folder.run, [subject.case.planned.model], listener)
        _check_files_of(subject.case.planned.model, folder)
    context = pages.context_of(
        original_analysis,
        original_subject.case,
        analysis.reduced,
        with_model=with_model,
        with_inputs=wanted.include_inputs,
    )
    with scratch.temporary() as room:
        if wanted.stand_in:
            real_case = subject.case
            stand_in = measure_stand_in(folder.run, real_case, room, listener)
            folder, analysis = stand_in.folder, stand_in.analysis
            subject = subject_of(analysis, None)
            context = context.of_a_stand_in(real_case, subject.case)
        elif wanted.include_inputs and folder.run.reduction and pages.runs_the_engine(subject.case):
            folder = _with_part_inputs(folder, room, listener)
        sizes = _pack(archive, folder, analysis, subject, context, room)
    remarks = [context.remark()]
    if not with_model:
        remarks += _where_copies_are(folder, subject.case)
    return Packed(archive, sizes, remarks)


def _check_files_of(model_name: str, folder: RunFolder) -> None:
    """Raises if a model's files have changed since the run. Its score script is not packed, so that may change."""
    models = [model for model in folder.run.models_on_disk() if model.name == model_name]
    refuse_if_changed(model.but(score_script=None) for model in models)


def _where_copies_are(folder: RunFolder, case: JudgedCase) -> list[str]:
    """Tells the user where each ONNX file that --convert made lies, since the ticket's commands expect that file."""
    paths = []
    for build in case.planned.builds:
        file = build.file(folder.run.model(build.model))
        if file.converted and file.path not in paths:
            paths.append(file.path)
    return [f"The converted file that was built is {path}; --include-model packs it." for path in paths]


def _is_ticket(path: Path) -> bool:
    """Whether a file is a ticket archive to which nobody has added anything, so that it is safe to replace."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = set(archive.namelist())
    except zipfile.BadZipFile:
        return False
    return {"ticket.md", "repro.py"} <= names and all(map(_PACKED.fullmatch, names))


def _reduced(folder: RunFolder, wanted: Wanted, listener: Listener) -> tuple[RunFolder, Analysis]:
    """Runs `versus reduce`, and returns the new run's folder and analysis. Raises if no part shows the fault."""
    judged = reduce_run(folder.path, listener, name=wanted.name, out=None, budget_seconds=None)
    if judged.stopped:
        raise judged.stopped
    assert judged.analysis.reduced
    if not judged.analysis.reduced.is_found:
        raise NotFound(f"{reduction(judged.analysis.reduced).text}\n  make the ticket without --reduce")
    return judged.folder, judged.analysis


def _with_part_inputs(folder: RunFolder, room: Path, listener: Listener) -> RunFolder:
    """The run folder of a reduced model, with that model's input values recomputed in `room`.

    The folder does not keep those values, and nothing is written to it.
    """
    with closing(Bench(Host(Placement(), None, infer=True), listener, Stop())) as bench:
        return RunFolder(folder.path, folder.run.but(models=[fed_part(bench, folder.run, room)]), folder.samples)


def _names_in(file: ModelFile) -> list[str]:
    """The names of the nodes and tensors in an ONNX file. The list is empty if the file has changed or gone."""
    if not file.is_unchanged():
        return []
    model = weights.load_without_weights(Path(file.path))
    names: list[str] = []
    for node in graph.nodes(model):
        names += map(str, (node.name, *node.input, *node.output))
    return names


def _pack(
    archive: Path, folder: RunFolder, analysis: Analysis, subject: Explained, context: pages.Context, room: Path
) -> dict[str, int]:
    """Gathers the ticket's files and pages, writes the archive, and returns the size of each file in it."""
    case, model = subject.case, folder.run.model(subject.case.planned.model)
    logs = {name: folder.log(sample) for name, sample in telling_samples(subject).items()}
    built = {build.file_key: build.file(model) for build in case.planned.builds}
    names = []
    for file in built.values():
        names += _names_in(file)
    shareable = extract(analysis, subject, logs, names=names, with_inputs=context.with_inputs)

    onnx_files = {}
    for place, build in zip(pages.model_places(shareable), case.planned.builds, strict=True):
        onnx_files[place] = build.file(model)
    files = _files_to_pack(case, model, onnx_files, context, room)
    raw_inputs, inferences = write_raw_inputs(case, model, files, room)
    files |= raw_inputs

    checksums = _all_checksums(onnx_files, context.with_model)
    texts = {
        **pages.pages(shareable, context, checksums, inferences),
        **worker_copies("runner", _runner_modules(case)),
        **documents(shareable.analysis),
        **shareable.logs,
        "samples.jsonl": "".join(sample.line() for sample in shareable.analysis.samples),
    }
    return _write_archive(archive, texts, files)


def _files_to_pack(
    case: JudgedCase, model: Model, onnx_files: dict[str, ModelFile], context: pages.Context, room: Path
) -> dict[str, Path]:
    """The model, calibration cache and inputs that go into the archive, keyed by their paths in it."""
    files: dict[str, Path] = {}
    if context.with_model:
        for place, file in onnx_files.items():
            files |= _paths(place, file)
    if context.stand_in and model.calibration:
        files["calibration.cache"] = Path(model.calibration.path)
    if pages.runs_the_engine(case):
        files |= write_inputs(case, model, context.with_inputs, room)
    return files


def _write_archive(archive: Path, texts: dict[str, str], files: dict[str, Path]) -> dict[str, int]:
    """Writes the zip archive whole or not at all, and returns the uncompressed size of each file in it."""
    with (
        written_whole(archive) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as packed,
    ):
        for name, text in texts.items():
            packed.writestr(name, text)
        for name, source in files.items():
            packed.write(source, name)
        return {entry.filename: entry.file_size for entry in packed.infolist()}


def _paths(place: str, file: ModelFile) -> dict[str, Path]:
    """The paths on disk of an ONNX file and its external data, keyed by their paths in the archive."""
    folder = place.rpartition("/")[0]
    external = [f"{folder}/{location}" for location in file.external]
    return dict(zip([place, *external], file.paths(), strict=True))


def _without_own_folders(name: str, places: Iterable[str]) -> str:
    """A file's path in the archive, without the user's subfolders for external data, whose names may be private."""
    model_folders = [place.rpartition("/")[0] + "/" for place in places]
    folder = next(folder for folder in model_folders if name.startswith(folder))
    return folder + PureWindowsPath(name).name


def _all_checksums(onnx_files: dict[str, ModelFile], is_packed: bool) -> dict[str, str | None]:
    """The SHA-256 of each ONNX file and of its external data, by path in the archive, with None where it is unknown."""
    checksums: dict[str, str | None] = {}
    for place, file in onnx_files.items():
        checksums |= dict.fromkeys(_paths(place, file))
    for place, file in onnx_files.items():
        checksums |= _checksums(place, file)
    if is_packed:
        return checksums
    return {_without_own_folders(name, onnx_files): checksum for name, checksum in checksums.items()}


def _checksums(place: str, file: ModelFile) -> dict[str, str | None]:
    """The SHA-256 of an ONNX file, and of its external data if that is still as it was when it was measured."""
    if file.external and file.is_unchanged():
        return {name: sha256([path]) for name, path in _paths(place, file).items()}
    return {place: file.sha256}


def _runner_modules(case: JudgedCase) -> list[str]:
    """The names of the modules of `versus.worker` that the ticket's `repro.py` imports to build and run an engine."""
    if not pages.runs_the_engine(case):
        return ["trt_recipes"]
    return ["trt_recipes", "timing", "trt_io", *case.lead_row.workload.worker_modules]

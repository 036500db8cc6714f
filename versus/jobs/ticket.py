"""`versus ticket`: one archive with all that the vendor asks for, and nothing that names the user."""

import tempfile
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from versus.analysis.whole import Analysis, Explained, analyse
from versus.errors import InputError
from versus.events import Listener
from versus.jobs.compare import compare
from versus.models.inspection import all_paths, digest
from versus.models.shape_text import show_shapes
from versus.models.stand_in import write_stand_in
from versus.paths import absolute
from versus.report import ticket as pages
from versus.report.commands import settings_options
from versus.report.privacy import Scrubber
from versus.report.publish import documents
from versus.store.folder import RunFolder

_NOT_FOR_A_STAND_IN: dict[str, Any] = {
    **dict.fromkeys(["shapes", "dim"], ()),
    **dict.fromkeys(["shard", "slurm", "junit", "inputs", "soak", "idle", "budget"]),
}


@dataclass(frozen=True)
class Packed:
    path: Path
    sizes: dict[str, int]
    remark: str


def ticket(
    path: str, out: str | None, name: str | None, include_model: bool, stand_in: bool, listener: Listener
) -> Packed:
    if include_model and stand_in:
        raise InputError("--include-model packs the model, and --stand-in keeps it secret\n  give one of them")
    folder = RunFolder.open(path)
    archive = absolute(out) if out else folder.path / ("ticket-stand-in.zip" if stand_in else "ticket.zip")
    if archive.exists() and not _is_ticket(archive):
        raise InputError(f"{archive} exists, and is not an earlier ticket\n  choose another name with --out")
    subject = _subject(analyse(folder.run, folder.samples), name)
    if include_model or stand_in:
        model = folder.run.model(subject.case.pairing.model)
        for file in model.files():
            if not all(part.is_file() for part in all_paths(file)) or digest(all_paths(file)) != file.digest:
                raise InputError(f"{file.path} has changed or gone since the run\n  put it back, or compare again")
    if not stand_in:
        remark = "The model is included." if include_model else "No model is included; the logs do name its layers."
        return Packed(archive, _pack(archive, folder, subject, include_model, None), remark)
    with tempfile.TemporaryDirectory(prefix="versus-stand-in-") as scratch:
        copy = _measure_stand_in(folder, subject, Path(scratch), listener)
        again = _subject(analyse(copy.run, copy.samples), None)
        remark = pages.stand_in_remark(subject.case, again.case)
        return Packed(archive, _pack(archive, copy, again, True, remark), remark)


def _is_ticket(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {"ticket.md", "repro.py"} <= set(archive.namelist())


def _subject(analysis: Analysis, name: str | None) -> Explained:
    """The worst case that gates; of a bisection, on the first bad release."""
    first_bad = analysis.bisection and analysis.bisection.first_bad
    cases = [
        each for each in analysis.cases if each.case.pairing.gating and first_bad in (None, each.case.candidate_id)
    ]
    if not cases:
        raise InputError("nothing was measured in this run\n  finish it first, with `versus resume`")
    for each in cases:
        if name in (None, each.case.pairing.model):
            return each
    raise InputError(
        f"the run has no model {name!r}\n  choose from: {', '.join(model.name for model in analysis.run.models)}"
    )


def _measure_stand_in(folder: RunFolder, subject: Explained, scratch: Path, listener: Listener) -> RunFolder:
    """The whole ticket then comes from this run, whose logs and reports never saw the real names."""
    run, pairing = folder.run, subject.case.pairing
    model = run.model(pairing.model)
    if pairing.files_differ:
        raise InputError(
            f"the two sides built different files of {model.name}\n"
            "  a stand-in is made from one; compare one file first"
        )
    names = write_stand_in(Path(pairing.candidate.file(model).path), scratch / "stand-in.onnx")
    ends = [
        (show_shapes({names[name]: (sizes.values or sizes.shapes)[end] for name, sizes in model.sizes.items()}),)
        for end in range(3)
    ]
    builds = (pairing.baseline, pairing.candidate)
    options = replace(
        run.options,
        **settings_options(pairing.settings),
        model=(str(scratch / "stand-in.onnx"),),
        plugin=tuple(
            f"{run.target(build.target).asked}={model.plugins[index].path}"
            for build in builds
            for index in build.plugins
        ),
        min_shapes=ends[0],
        opt_shapes=ends[1],
        max_shapes=ends[2],
        host=(subject.case.slot.address,) if subject.case.slot.address else (),
        out=str(scratch / "run"),
        **_NOT_FOR_A_STAND_IN,
    )
    outcome = compare([run.target(build.target).asked for build in builds], options, listener)
    if outcome.stopped:
        raise outcome.stopped
    return outcome.folder


def _pack(
    archive: Path, folder: RunFolder, subject: Explained, with_model: bool, stand_in: str | None
) -> dict[str, int]:
    scrubber = Scrubber.for_this_machine(folder.run)
    analysis = analyse(scrubber.run(folder.run), [scrubber.sample(sample) for sample in folder.samples])
    same = next(
        each
        for each in analysis.cases
        if (each.case.slot.id, each.case.pairing.id) == (subject.case.slot.id, subject.case.pairing.id)
    )
    files = pages.model_files(folder.run, subject.case.pairing) if with_model else {}
    texts = {**pages.pages(analysis, same, with_model, stand_in), **documents(analysis)}
    texts["samples.jsonl"] = "".join(
        sample.model_dump_json(exclude_defaults=True) + "\n" for sample in analysis.samples
    )
    texts |= {name: scrubber.text(folder.log(sample)) for name, sample in pages.logs(subject, folder.samples).items()}
    archive.parent.mkdir(parents=True, exist_ok=True)
    partial = archive.with_name(f".{archive.name}.partial")
    try:
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as packed:
            for name, text in texts.items():
                packed.writestr(name, text)
            for name, source in files.items():
                packed.write(source, name)
            sizes = {item.filename: item.file_size for item in packed.infolist()}
        partial.replace(archive)
    finally:
        partial.unlink(missing_ok=True)
    return sizes

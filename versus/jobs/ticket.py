"""`versus ticket`: one archive with all that the vendor asks for, and nothing that names the user."""

import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from versus.analysis.analyse import Analysis, Explained, analyse
from versus.errors import InputError
from versus.events import Listener
from versus.files import written_whole
from versus.jobs.compare import compare
from versus.models.request import LocalFile, PluginRequest
from versus.models.stand_in import write_stand_in
from versus.paths import absolute
from versus.report import ticket as pages
from versus.report.privacy import Scrubber
from versus.report.publish import documents
from versus.spec.placement import Threads
from versus.spec.spec import Override, Spec, Terms
from versus.store.folder import RunFolder


@dataclass(frozen=True)
class Packed:
    path: Path
    sizes: dict[str, int]
    remark: str


def ticket(
    path: str, listener: Listener, *, out: str | None, name: str | None, include_model: bool, stand_in: bool
) -> Packed:
    if include_model and stand_in:
        raise InputError("--include-model packs the model, and --stand-in keeps it secret\n  give one of them")
    folder = RunFolder.open(path)
    archive = absolute(out) if out else folder.path / ("ticket-stand-in.zip" if stand_in else "ticket.zip")
    if archive.exists() and not _is_ticket(archive):
        raise InputError(f"{archive} exists, and is not an earlier ticket\n  choose another name with --out")
    subject = _subject(analyse(folder.run, folder.samples), name)
    if include_model or stand_in:
        for file in folder.run.model(subject.case.pairing.model).files():
            if not file.is_unchanged():
                raise InputError(f"{file.path} has changed or gone since the run\n  put it back, or compare again")
    if not stand_in:
        remark = "The model is included." if include_model else "No model is included; the logs do name its layers."
        return Packed(archive, _pack(archive, folder, subject, with_model=include_model, stand_in=None), remark)
    with tempfile.TemporaryDirectory(prefix="versus-stand-in-") as scratch:
        # The whole ticket then comes from this run, whose logs and reports never saw the real names.
        copy = compare(_stand_in_spec(folder, subject, Path(scratch)), listener)
        if copy.stopped:
            raise copy.stopped
        again = _subject(copy.analysis, None)
        remark = pages.stand_in_remark(subject.case, again.case)
        return Packed(archive, _pack(archive, copy.folder, again, with_model=True, stand_in=remark), remark)


def _is_ticket(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {"ticket.md", "repro.py"} <= set(archive.namelist())


def _subject(analysis: Analysis, name: str | None) -> Explained:
    """The worst case that gates; of a bisection, on the first bad release."""
    first_bad = analysis.bisection and analysis.bisection.first_bad
    cases = [each for each in analysis.gating() if first_bad in (None, each.case.candidate_id)]
    if not cases:
        raise InputError("nothing was measured in this run\n  finish it first, with `versus resume`")
    for each in cases:
        if name in (None, each.case.pairing.model):
            return each
    raise InputError(
        f"the run has no model {name!r}\n  choose from: {', '.join(model.name for model in analysis.run.models)}"
    )


def _stand_in_spec(folder: RunFolder, subject: Explained, scratch: Path) -> Spec:
    run, pairing, address = folder.run, subject.case.pairing, subject.case.slot.address
    model = run.model(pairing.model)
    if pairing.files_differ:
        raise InputError(
            f"the two sides built different files of {model.name}\n"
            "  a stand-in is made from one; compare one file first"
        )
    path = scratch / "stand-in.onnx"
    names = write_stand_in(Path(pairing.candidate.file(model).path), path)
    profiles = {key: {names[name]: sizes for name, sizes in each.items()} for key, each in model.profiles.items()}
    plugins = [
        PluginRequest(target=build.target, path=model.plugins[index].path, from_flag=True)
        for build in pairing.builds
        for index in build.plugins
    ]
    request = model.but(profiles=profiles).as_request()

    def terms_on(target: str) -> Terms:
        terms = run.terms_for(model.name, target)
        return terms.but(variants=[pairing.settings], sampling=terms.sampling.but(inputs=[], soak=None, idle_seconds=0))

    return Spec(
        targets=[run.target(build.target) for build in pairing.builds],
        models=[request.but(name="stand-in", source=LocalFile(path=str(path)), files={}, plugins=plugins)],
        terms=terms_on(pairing.candidate.target),
        overrides=[Override(target=pairing.baseline.target, terms=terms_on(pairing.baseline.target))],
        variations={name: each for name, each in run.spec.variations.items() if name == pairing.candidate.target},
        placement=run.spec.placement.but(hosts=[address] if address else [], shard=None, scheduler=Threads()),
        try_remedies=run.spec.try_remedies,
        out=str(scratch / "run"),
    )


def _pack(
    archive: Path, folder: RunFolder, subject: Explained, *, with_model: bool, stand_in: str | None
) -> dict[str, int]:
    scrubber = Scrubber.for_this_machine(folder.run)
    # What the team has accepted is a regression all the same, and their reasons are their own.
    run = scrubber.run(folder.run)
    analysis = analyse(run.but(spec=run.spec.but(accepted=[])), [scrubber.sample(sample) for sample in folder.samples])
    same = next(
        each
        for each in analysis.cases
        if (each.case.slot.id, each.case.pairing.id) == (subject.case.slot.id, subject.case.pairing.id)
    )
    files = pages.model_files(folder.run, subject.case.pairing) if with_model else {}
    texts = {**pages.pages(analysis, same, with_model, stand_in), **documents(analysis)}
    texts["samples.jsonl"] = "".join(sample.line() for sample in analysis.samples)
    texts |= {name: scrubber.text(folder.log(sample)) for name, sample in pages.logs(subject, folder.samples).items()}
    with (
        written_whole(archive) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as packed,
    ):
        for name, text in texts.items():
            packed.writestr(name, text)
        for name, source in files.items():
            packed.write(source, name)
        return {item.filename: item.file_size for item in packed.infolist()}

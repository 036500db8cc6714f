"""Runs `versus export`, and writes its folder whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from versus.base.errors import InputError, MachineError
from versus.base.events import Listener
from versus.base.paths import absolute, nearest_existing, short
from versus.explain.analysis import analyse
from versus.export.build_line import line_for
from versus.export.caches import with_timing_caches
from versus.export.choice import LeftOutBuild, Shipped, candidate_of, choose
from versus.export.files import Files
from versus.export.manifest import manifest
from versus.export.places import with_engine_places
from versus.export.python_script import python_script
from versus.export.review_file import review
from versus.export.script import script
from versus.export.variables import BuildVariables
from versus.jobs.restoring import restore_files
from versus.report.words.sentence import release_key
from versus.report.words.targets import names_of
from versus.runtimes.locks import owner, owner_is_dead
from versus.store.folder import RunFolder

_DRAFT = ".versus-export-"
_GIT_ATTRIBUTES = "# Git on Windows would change the ends of lines, with which the scripts do not run.\n* -text\n"


@dataclass(frozen=True, kw_only=True)
class Exported:
    """The result of `versus export`: which builds were shipped, which were left out, and remarks for the user."""

    path: Path
    """The export's folder, which is not created if nothing is shipped."""
    candidate: str
    """The name of the candidate's release, as reports show it."""
    shipped: list[Shipped]
    left_out: list[LeftOutBuild]
    remarks: list[str]

    @property
    def makes_engines(self) -> bool:
        """Whether the export's scripts build anything. ONNX Runtime makes no engines."""
        return any(build.offers.candidate.product.makes_engines for build in self.shipped)

    @property
    def exit_status(self) -> int:
        """The command's exit status: 0 if all was shipped, 3 if only undecided builds were left out, and else 1."""
        if not self.left_out:
            return 0
        if all(build.is_undecided for build in self.left_out):
            return 3
        return 1


def export(run: str, target: str | None, out: str) -> Exported:
    """Exports the builds that passed on the candidate `target` of the run folder `run`, into the new folder `out`."""
    folder, path = RunFolder.open(run), absolute(out)
    if path.resolve().is_relative_to(folder.path.resolve()):
        raise InputError(f"--out {out} is in the run folder, which export leaves as it is\n  choose one beside it")
    _check_free(path)
    analysis = analyse(folder.run, folder.samples)
    judgement = candidate_of(analysis, target)
    shipped, left_out = choose(analysis, judgement.candidate)
    files = Files(folder, shipped, path)
    shipped = [replace(build, cautions=build.cautions + files.engines_left_out[build.name]) for build in shipped]
    shipped = with_engine_places(shipped, left_out, folder, files, path)
    shipped = with_timing_caches(shipped, analysis, folder, files)
    lines = [line_for(build, files) for build in shipped]
    environments = []
    for build in shipped:
        environments += [case.slot.environments[case.candidate_id] for case in build.cases]
    variables = BuildVariables.of(environments)
    remarks = variables.cautions()
    for build, line in zip(shipped, lines, strict=True):
        if build.remedy:
            remarks.append(f"{build.name}: with the remedy: {build.remedy}")
        remarks += [f"{build.name}: {caution}" for caution in (*build.cautions, *line.cautions)]
    if shipped:
        texts = {
            "build.sh": script(shipped, lines, left_out, files, variables),
            **python_script(analysis, shipped, left_out, files, variables),
            "review.toml": review(folder.run, shipped, left_out, files, variables.cautions()),
            "manifest.json": manifest(analysis, judgement, shipped, lines, left_out, files, variables),
            ".gitattributes": _GIT_ATTRIBUTES,
        }
        restore_files(folder.run, [build.model.name for build in shipped], Listener())
        with _drafted(path) as draft:
            files.copy_to(draft)
            for name, text in texts.items():
                mode = 0o777 if name in ("build.sh", "build.py") else 0o666
                (draft / name).parent.mkdir(exist_ok=True)
                (draft / name).touch(mode)
                (draft / name).write_bytes(text.encode())
    candidate = names_of(folder.run)[release_key(judgement.candidate)]
    return Exported(path=path, candidate=candidate, shipped=shipped, left_out=left_out, remarks=remarks)


def _check_free(path: Path) -> None:
    """Raises unless `path` is absent, or is a folder that holds nothing but the drafts of exports."""
    is_empty = path.is_dir() and all(name.startswith(_DRAFT) for name in os.listdir(path))
    if os.path.lexists(path) and not is_empty:
        problem = f"{short(path)} is not an empty folder, and versus overwrites nothing"
        raise InputError(f"{problem}\n  choose a new one for --out")


def _remove_abandoned_drafts(folder: Path) -> None:
    """Removes the hidden draft folders of exports that were killed. A draft's name tells which process made it."""
    for draft in folder.glob(f"{_DRAFT}*"):
        if owner_is_dead(draft.name.removeprefix(_DRAFT).rpartition("-")[0]):
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _drafted(path: Path) -> Iterator[Path]:
    """Yields a hidden folder to fill, and then renames it to `path`. If `path` exists, the files move into that."""
    nearest = nearest_existing(path)
    try:
        _remove_abandoned_drafts(nearest)
        holder = TemporaryDirectory(prefix=f"{_DRAFT}{owner()}-", dir=nearest)
    except (PermissionError, NotADirectoryError, FileNotFoundError) as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror}\n  choose another with --out") from None
    with holder:
        draft = Path(holder.name, "draft")
        draft.mkdir()
        try:
            yield draft
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            fix = "free some space, or name a folder on another disk with --out"
            raise MachineError(f"cannot write {path}: {error.strerror}\n  {fix}") from None
        _check_free(path)
        if nearest == path:
            for entry in list(draft.iterdir()):
                entry.rename(path / entry.name)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(path)

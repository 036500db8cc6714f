"""Decides which files are copied into an export and under which names, and checks that none has changed."""

import re
from collections.abc import Sequence
from pathlib import Path

from versus.base.errors import InputError, raise_all
from versus.base.paths import cache
from versus.export.choice import Shipped
from versus.judge.case import JudgedCase
from versus.judge.one_engine import kept_engine_of
from versus.models.model import CONVERTED, FOLDED, Attachment, Model, ModelFile
from versus.models.request import script_and_function
from versus.plan.case import Build
from versus.report.words import rows
from versus.store.folder import RunFolder
from versus.store.path_fields import tree_for
from versus.store.run import Run

_LONGEST_STEM = 100


class Files:
    """The models, plugins, caches and engines that an export refers to.

    A user's own files stay where they are. Those that versus made or fetched are copied, since a cache may be cleared.
    """

    def __init__(self, folder: RunFolder, shipped: Sequence[Shipped], export_folder: Path) -> None:
        self._folder = folder
        self._export_folder = export_folder
        self._tree = tree_for(export_folder, folder.run)
        self._taken: set[str] = set()
        self._used: dict[tuple[str, str], Attachment] = {}
        """The user's files that stay where they are, keyed by path and digest."""
        self._copies: dict[str, tuple[Attachment, str]] = {}
        """Each file to copy, with its path in the export. A model is keyed by its digest, all else by that path."""
        self._engines: dict[tuple[str, str], str] = {}
        """The path in the export of each engine, keyed by the name of its build and the id of its host and GPU."""
        self._timing_caches: dict[tuple[str, str], str] = {}
        """The path in the export of each timing cache, keyed by the name that was wanted for it and its digest."""
        self.stems = {build.name: self._free_stem(build.name) for build in shipped}
        """A file name that any file system takes, for the name of each shipped build."""
        self.engines_left_out: dict[str, list[str]] = {build.name: [] for build in shipped}
        """For the name of each shipped build, the reasons why any engine that the run kept is not exported."""
        for build in shipped:
            self._add_files(build)
            for case in build.cases:
                self._add_engine(build, case)

    def _free_stem(self, name: str) -> str:
        """Reserves a safe file name for `name`, unique in the export even where the file system ignores case."""
        stem = wanted = re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("-.")[:_LONGEST_STEM] or "net"
        number = 1
        while stem.lower() in self._taken:
            number += 1
            stem = f"{wanted}-{number}"
        self._taken.add(stem.lower())
        return stem

    def _add_files(self, shipped: Shipped) -> None:
        """Registers every file that a shipped build needs: models, plugins, caches, inputs and score."""
        model, builds = shipped.model, shipped.planned.builds
        requests = self._folder.run.spec.models
        is_fetched = any(request.name == model.name and request.is_remote for request in requests)
        self._add_model(shipped, model.file, "original", is_fetched)
        plugins = []
        for build in builds:
            plugins += build.plugin_files(model)
            if not build.file_key:
                continue
            if build.file_key.startswith(CONVERTED):
                self._add_model(shipped, build.file(model), CONVERTED.rstrip("-"), is_ours=True)
            elif build.file_key.startswith(FOLDED):
                self._add_model(shipped, build.file(model), FOLDED.rstrip("-"), is_ours=True)
            else:
                self._add_model(shipped, build.file(model), "other", is_ours=False)
        caches: list[Attachment | None] = [build.calibration(model) for build in builds]
        caches += [cache for cache in map(self.timing_cache, builds) if isinstance(cache, Attachment)]
        for file in filter(None, [*plugins, *caches, *model.input_files, model.score_script]):
            # A file of inputs has no digest if neither the run nor the export could read it.
            if file.digest:
                self._used[file.path, file.digest] = file

    def _add_model(self, shipped: Shipped, file: ModelFile, kind: str, is_ours: bool) -> None:
        """Registers an ONNX file. It is to be copied if versus made or fetched it, and `kind` goes into its name."""
        path = Path(file.path)
        if not (is_ours or path.is_relative_to(cache())):
            self._used[file.path, file.digest] = file
        elif file.digest not in self._copies:
            # Each has a folder of its own, since it names its external data.
            stem = self._free_stem(f"{self.stems[shipped.name]}.{kind}")
            self._copies[file.digest] = file, f"models/{stem}/{stem}.onnx"

    def _add_engine(self, shipped: Shipped, case: JudgedCase) -> None:
        """Registers the engine that the run kept for a case, if that very engine passed and has not changed."""
        if not (kept := case.slot.engines.get(shipped.build.id)):
            return
        source = Attachment(path=str(self._folder.engine(kept)), digest=kept.sha256)
        if not source.is_unchanged():
            self.engines_left_out[shipped.name].append("its kept engine has changed or gone, and is left out")
            return
        engine = kept_engine_of(case)
        if not engine or engine.failing:
            titles = "any row"
            if engine:
                titles = ", ".join(map(rows.metric_title, engine.failing))
            why = f"its kept engine was not itself shown to pass on {titles}, and is left out"
            self.engines_left_out[shipped.name].append(why)
            return
        stem = self.stems[shipped.name]
        if len(shipped.cases) > 1:
            gpu_name = case.slot.gpu.name if case.slot.gpu else ""
            stem = self._free_stem(f"{stem}.{gpu_name}")
        place = f"engines/{stem}.engine"
        self._engines[shipped.name, case.slot.id] = place
        self._copies[place] = source, place

    def path(self, file: Attachment) -> str:
        """The path by which the export refers to a file: that of its copy, or else as `path_to` gives it."""
        if file.digest not in self._copies:
            return self.path_to(file.path)
        _, place = self._copies[file.digest]
        return place

    def path_to(self, path: str) -> str:
        """Makes an absolute path relative to the export if both lie in one tree. The file need not exist."""
        if self._tree is None:
            return path
        return self._tree.path_from(self._export_folder, path)

    def score(self, model: Model) -> str | None:
        """The value of --score for a model as the export gives it, or None if the model has no score."""
        score = self._folder.run.spec.terms_for(model.name).sampling_if_run.score
        if not score or not model.score_script:
            return score or None
        _, function_name = script_and_function(score)
        return f"{self.path(model.score_script)}:{function_name}"

    def timing_cache(self, build: Build) -> Attachment | str | None:
        """The team's file or the word of --timing-cache with which the team makes a build, or None if that is cold."""
        run = self._folder.run
        tuning = run.terms_for(build.model, build.target).tuning
        if build.settings.warm_cache or (tuning and tuning.ships_with_cache):
            return run.cache_choice(build)
        return None

    def add_timing_cache(self, source: Attachment, name: str) -> str:
        """Registers a timing cache of the run to be copied, once for each name, and returns its path in the export."""
        if (name, source.digest) not in self._timing_caches:
            self._timing_caches[name, source.digest] = f"caches/{self._free_stem(name + '.timing')}.cache"
        place = self._timing_caches[name, source.digest]
        self._copies[place] = source, place
        return place

    def engine(self, shipped: Shipped, case: JudgedCase) -> str | None:
        """The path in the export of the engine that was kept for a case, or None if no engine is exported."""
        return self._engines.get((shipped.name, case.slot.id))

    def copy_to(self, folder: Path) -> None:
        """Copies the files into `folder`. Raises if any copy, or any file that stays, is not what the run measured."""
        changed = [file for file in self._used.values() if not file.is_unchanged()]
        for file, _ in self._copies.values():
            if not file.exists():
                changed.append(file)
        raise_all([_has_changed(file, self._folder.run) for file in changed])
        for file, place in self._copies.values():
            copy = file.copied_to(folder / place)
            if not copy.is_unchanged():
                raise InputError(_has_changed(file, self._folder.run))


def _has_changed(file: Attachment, run: Run) -> str:
    what = file.path
    if file.external:
        what += ", or its external data,"
    lines = [f"{what} has changed or gone since the run measured it"]
    if run.place and (search := run.place.search_for(file.path)):
        lines.append(search)
    return "\n  ".join([*lines, "put it back, or compare again with --reuse"])

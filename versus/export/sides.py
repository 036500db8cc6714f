"""Decides how an exported review file names its two targets, and gives each its own settings and files."""

import re
from dataclasses import dataclass

from versus.config.options import OPTIONS
from versus.config.setting_rows import Number, Setting
from versus.config.settings import Settings
from versus.config.spec import DEFAULT_WORKSPACE
from versus.config.write import Keys, setting_keys
from versus.export.choice import Shipped
from versus.export.files import Files
from versus.models.model import Attachment, Model
from versus.parts.one_case import without_what_was_converted
from versus.plan.case import Build, Case, Pair
from versus.store.run import Run
from versus.targets.capabilities import Capabilities
from versus.targets.target import Origin, Target

_BASELINE, _CANDIDATE = 0, 1
_UNDOING = {"tf32": True, "precision": "fp32"}
"""The value that turns each of these keys off again, which the table of options cannot supply for them."""


@dataclass(frozen=True)
class Sides:
    """The baseline and the candidate, as an exported review file refers to them."""

    names: Pair[str]
    """The two entries of the file's `targets` list."""
    keys: Pair[str]
    """The key for each side in the file's `by_target`, `files` and `plugins` tables."""
    means_both: Pair[bool]
    """Whether each side's key also matches the other side, as `8.6` matches `8.6.1`. At most one does."""

    @classmethod
    def of(cls, run: Run, case: Case) -> "Sides":
        """The sides of a case. A candidate that --vs made becomes its release, with its own settings and files."""
        old, new = (_on_its_own(run.as_found(build.target)) for build in case.builds)
        if old.is_called(new.id) and new.is_called(old.id):
            # Two names of one version are told apart by naming it twice.
            if old.id != new.id:
                new = old
            new = new.but(id=f"{old.id}#2")
        means_both = Pair(new.is_called(old.id), old.is_called(new.id))
        return cls(Pair(old.asked, new.asked), Pair(old.key_beside(new), new.key_beside(old)), means_both)

    def setting_keys(self, shipped: Shipped, files: Files, is_our_workspace: bool) -> Keys:
        """A model's builder settings as keys: one side's for the model itself, and any differences under `by_target`.

        With `is_our_workspace`, the workspace is left out if it is the default of versus.
        """
        planned = shipped.planned
        old = _beside_its_file(shipped.asked.asked.baseline, planned.baseline, shipped.model)
        new = _beside_its_file(planned.asked.candidate, planned.candidate, shipped.model)
        asked = _offered(Pair(old, new), shipped.offers)
        side_keys = [setting_keys(settings) for settings in asked]
        for keys, build in zip(side_keys, planned.builds, strict=True):
            if cache := build.calibration(shipped.model):
                keys["calibration"] = files.path(cache)
            if shipped.keeps_a_cache(build):
                timing_cache = files.timing_cache(build)
                if isinstance(timing_cache, Attachment):
                    keys["timing_cache"] = files.path(timing_cache)
                elif timing_cache:
                    keys["timing_cache"] = timing_cache

        # A side whose key matches both targets cannot be singled out, so all its settings must be the model's.
        usual, unusual = _BASELINE, _CANDIDATE
        if self.means_both.candidate:
            usual, unusual = _CANDIDATE, _BASELINE
        shared = dict(side_keys[usual])
        if not self.means_both[usual]:
            shared = {key: value for key, value in shared.items() if key in side_keys[unusual]}

        by_target = {}
        for name, keys, offers in zip(self.keys, side_keys, shipped.offers, strict=True):
            if overrides := _overrides(shared, keys, offers):
                by_target[name] = overrides
        if is_our_workspace and asked[usual].workspace == DEFAULT_WORKSPACE:
            del shared["workspace"]
        return shared | {"by_target": by_target}

    def file_keys(self, shipped: Shipped, files: Files) -> Keys:
        """A model's `files`, `engines` and `plugins` tables, which give each side its own files."""
        return {
            "files": self._onnx_files(shipped, files),
            "engines": self._engines(shipped, files),
            "plugins": self._plugins(shipped, files),
        }

    def _engines(self, shipped: Shipped, files: Files) -> dict[str, str]:
        """The baseline's engine file by its target key, unless that key would have the candidate load it too."""
        baseline = shipped.planned.baseline
        if not baseline.is_loaded or self.means_both.baseline:
            return {}
        return {self.keys.baseline: files.path(baseline.engine(shipped.model))}

    def _onnx_files(self, shipped: Shipped, files: Files) -> dict[str, str]:
        """The ONNX file of each side by its target key. The table is empty if both build the model's main file."""
        main_path = files.path(shipped.model.file)
        paths = [files.path(build.file(shipped.model)) for build in shipped.planned.builds]
        if set(paths) == {main_path}:
            return {}
        by_key = {}
        for key, means_both, path in zip(self.keys, self.means_both, paths, strict=True):
            if means_both:
                by_key["*"] = path
            elif any(self.means_both) or path != main_path:
                by_key[key] = path
        return by_key

    def _plugins(self, shipped: Shipped, files: Files) -> dict[str, list[str]]:
        """The paths of the plugin libraries that the builds load, by the target key of the sides that load them."""
        plugins: dict[str, list[str]] = {}
        for index, plugin in enumerate(shipped.model.plugins):
            users = [side for side, build in enumerate(shipped.planned.builds) if index in build.plugins]
            if not users:
                continue
            if len(users) == 2:
                key = "*"
            elif self.means_both[users[0]]:
                key = plugin.target
            else:
                key = self.keys[users[0]]
            plugins.setdefault(key, []).append(files.path(plugin))
        return plugins


def _overrides(shared: Keys, wanted: Keys, offers: Capabilities) -> Keys:
    """The keys that one target needs under `by_target` to get the settings `wanted`, if the model has `shared`."""
    undone = {key: _default(key, offers) for key in shared if key not in wanted}
    overrides = {}
    for key, value in (undone | wanted).items():
        if value not in (None, shared.get(key)):
            overrides[key] = value
    return overrides


def _on_its_own(target: Target) -> Target:
    """A target as an exported review names it: without relative paths, credentials or a --vs variation."""
    name = target.asked
    if target.origin is Origin.PYTHON:
        name = f"python:{target.source}"
    elif target.origin is Origin.SIF:
        name = target.source
    elif target.origin is Origin.WHEEL and name.startswith("pip:"):
        name = f"pip:{target.source}"
    plain_id = re.sub(r"#[0-9]+$", "", target.varies or target.id)
    return target.but(id=plain_id, asked=without_credentials(name), varies=None)


def without_credentials(name: str) -> str:
    """A target's name or source without the user, password and query of any URL in it."""
    return re.sub(r"://(?:[^/\s]*@)?([^?\s]*)\S*", r"://\1", name)


def _beside_its_file(asked: Settings, build: Build, model: Model) -> Settings:
    """The builder settings to write for a build, given that the review names the ONNX file that was really built.

    A converted copy needs no precision, but keeps it if the copy is FP16. With many layers pinned to FP32 it may not
    be, and a review that asked for `fp16` with it would be refused.
    """
    settings = without_what_was_converted(asked, build)
    if "fp16" in build.file(model).precisions:
        return settings.but(precision=asked.precision)
    return settings


def _offered(asked: Pair[Settings], offers: Pair[Capabilities]) -> Pair[Settings]:
    """Both sides' settings, without the tuning options that their releases lack.

    An option that the baseline keeps stays on the candidate too. One that only the candidate has would make the case
    an alternative, which does not decide the verdict.
    """
    old = asked.baseline.without([part for part in asked.baseline.tuning() if not part.is_offered(offers.baseline)])
    lacking = [part for part in asked.candidate.tuning() if not part.is_offered(offers.candidate)]
    new = asked.candidate.without([part for part in lacking if part not in old.parts()])
    if not offers.baseline.compute_capabilities and not offers.candidate.compute_capabilities:
        return Pair(old.but(compute_capability=None), new.but(compute_capability=None))
    return Pair(old, new)


def _default(key: str, offers: Capabilities) -> object:
    """The value that resets a review key to a target's default, or None if the key needs no resetting there."""
    option = OPTIONS[key]
    if isinstance(option, Number):
        return offers.numbers.get(option.name)
    if key in _UNDOING or not isinstance(option, Setting):
        return _UNDOING.get(key)
    return option.as_key(option.option_value(getattr(Settings(), option.name)))

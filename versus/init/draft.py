"""The models and remarks that `versus init` collects from its sources, before it writes the review file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from versus.base.errors import InputError
from versus.config.read.options import read_value
from versus.models.inspection import inspect
from versus.models.model import ModelFile
from versus.targets.target import Version


@dataclass
class Draft:
    """A model and its build settings, which will become one `[[model]]` table of the review file."""

    path: Path
    name: str | None = None
    """The model's name in the review file. If this is None, the model is named after its file."""
    keys: dict[str, Any] = field(default_factory=dict)
    """The table's other keys and their values. File names among the values are `Path` objects."""
    origins: list[str] = field(default_factory=list)
    """The file and line of each trtexec call that builds this model."""
    not_carried: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    release: Version | None = None
    """The version of the trtexec that built the model, if a log gives it."""
    timing_cache: str | None = None
    """The path of the call's timing cache, which need not exist, and may have unknown parts."""
    engine_places: list[Path] = field(default_factory=list)
    """The paths at which the team keeps this build's engine. There are several if several calls make the same one."""

    def carry(self, key: str, value: object) -> bool:
        """Sets a key of the table if a review file takes that value for it, and returns whether it does."""
        try:
            read_value(key, value)
        except InputError:
            return False
        self.keys[key] = value
        return True

    def set_largest_batch(self, size: int) -> None:
        """Lets the batch run from 1 to `size`, which is also its optimum, as Triton and DeepStream build it."""
        self.keys["dims"] = {"batch": f"1:{size}:{size}"}


@dataclass
class Findings:
    """Everything that was found in the sources: the models, and the mentions of trtexec that gave no model."""

    drafts: list[Draft] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """A message for each line or model that may be a build, but that could not be carried over to the review file."""
    unread_texts: list[tuple[str, str]] = field(default_factory=list)
    """The location and the text of each build that was not understood. The texts are searched for model names."""
    no_builds: list[str] = field(default_factory=list)
    """A message for each line that mentions trtexec but is known to build nothing."""
    advice: list[str] = field(default_factory=list)
    """For each file that was not wholly understood, the `versus init --record` command that would carry it over."""
    targets: set[str] = field(default_factory=set)
    """The TensorRT versions that wrote the logs, as target names."""
    _files: dict[Path, ModelFile] = field(default_factory=dict)

    def inspected(self, path: Path) -> ModelFile:
        """Checks and describes a model's file. It is read only once, however many builds use it."""
        if path not in self._files:
            self._files[path] = inspect(path)
        return self._files[path]

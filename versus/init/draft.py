"""The models and remarks that `versus init` collects from its sources, before it writes the review file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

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

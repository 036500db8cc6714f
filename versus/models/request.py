"""What the user said about a model: where its file is, its input shapes, and the files that go with it."""

import re

from pydantic import field_serializer

from versus.base.record import Record

Shapes = dict[str, list[int]]
"""A shape for each input, keyed by the input's name."""


def without_token(url: str) -> str:
    """Removes the login, query and fragment from a URL, since any of them may hold a token."""
    return re.sub(r"(?<=//)[^/]*@|[?#].*", "", url)


class LocalFile(Record):
    path: str
    sha256: str | None = None


class Download(Record):
    urls: list[str]
    """The addresses of the file, which are tried in order."""
    sha256: str

    @field_serializer("urls")
    def _without_tokens(self, urls: list[str]) -> list[str]:
        """The addresses as they are stored in a run folder. The file is cached by then, so they need not work."""
        return list(map(without_token, urls))


class HubFile(Record):
    repo: str
    file: str
    revision: str = "main"
    sha256: str | None = None


class Starter(Record):
    starter: str
    """The name of a model that versus generates."""


Source = LocalFile | Download | HubFile | Starter


class ShapeRequest(Record):
    """The input shapes and dimension sizes that the user asked for, with flags or in a list of models."""

    dims: dict[str, tuple[int, int, int] | str] = {}
    """The minimum, optimum and maximum of each named dynamic dimension, or a formula such as `past + sequence`."""
    minimum: Shapes = {}
    optimum: Shapes = {}
    maximum: Shapes = {}
    run: Shapes = {}
    """The shapes at which inference is timed. They also serve as the optimum where none is given."""
    values: Shapes = {}
    """The values of shape tensors. As in trtexec, the other fields may hold them too."""

    def ranges(self) -> dict[str, tuple[int, int, int]]:
        """The entries of `dims` that give a minimum, optimum and maximum."""
        return {name: sizes for name, sizes in self.dims.items() if not isinstance(sizes, str)}

    def formulas(self) -> dict[str, str]:
        """The entries of `dims` that give a formula."""
        return {name: formula for name, formula in self.dims.items() if isinstance(formula, str)}

    def by_input(self) -> dict[str, Shapes]:
        """The fields whose keys are names of inputs. In those names, `*` stands for any text."""
        return {field: getattr(self, field) for field in ("minimum", "optimum", "maximum", "run", "values")}


TOP1 = "top1"
"""The name of the built-in score."""


def script_and_function(score: str) -> tuple[str, str]:
    """Splits a score of the form `FILE.py:NAME` into the script's path, which may hold colons, and the name."""
    script, _, function_name = score.rpartition(":")
    return script, function_name


class InputSource(Record):
    """A file of input values."""

    path: str
    name: str | None = None
    """The name of the model input that the file is for, if the user gave one."""


class PluginRequest(Record):
    """A plugin library that the user asked to load, and the releases that should load it."""

    target: str
    """The key that names the releases which load the library, such as `8.6`, or `*` for all."""
    path: str
    from_flag: bool = False
    """Whether the --plugin flag gave the library. Its release must then be in the run, unlike one named in a list."""


class ModelRequest(Record):
    """A model as the user asked for it, before its file has been downloaded or read."""

    name: str
    """The model's name, which is unique within a run."""
    source: Source
    listed_in: str | None = None
    """The path of the TOML list that names the model, if one does."""
    shapes: ShapeRequest = ShapeRequest()
    inherited_shapes: list[ShapeRequest] = []
    """The shapes at the top of the lists that name the model, outermost first. Some may be for other models."""
    profiles: dict[str, ShapeRequest] = {}
    """Named optimization profiles of one engine, each on top of `shapes`. With none, `shapes` is the only one."""
    files: dict[str, str] = {}
    """The paths of ONNX files that replace the model's own file on some releases, keyed by those releases."""
    engines: dict[str, str] = {}
    """The paths of engine files that some releases load in place of building the model, keyed by those releases."""
    plugins: list[PluginRequest] = []
    calibration: str | None = None
    """The path of an INT8 calibration cache."""
    target_calibrations: dict[str, str] = {}
    """The paths of calibration caches that replace `calibration` on some releases, keyed by those releases."""
    timing_caches: dict[str, str] = {}
    """The timing cache of the model's warm builds, by target key: `warm` for their own, `shared`, or a file's path."""
    save_engine: str | None = None
    """The path at which the team keeps the model's engine. Only an export uses it, and no id depends on it."""
    not_carried: list[str] = []
    options_in_files: list[str] = []
    """The options that the model's review file and lists set. To undo one, a flag has to spell out the default."""

    @property
    def is_remote(self) -> bool:
        return isinstance(self.source, Download | HubFile)

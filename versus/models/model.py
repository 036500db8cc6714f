"""A model that has been found, checked and given its shapes."""

from versus.record import Record

Dimension = int | str | None
"""A fixed size, a named dynamic one, or an unnamed dynamic one."""
Range = tuple[list[int], list[int], list[int]]
"""Minimum, optimum and maximum."""
BATCH_ASSUMED = "No batch size was given, so it is 1."


class Input(Record):
    name: str
    dtype: str
    dims: list[Dimension] | None
    """None where the file does not even give the rank."""
    is_shape_tensor: bool = False
    index_limit: int | None = None
    """The rows of the smallest table that the input indexes, as token ids do."""

    def describe(self) -> str:
        dims = "unknown rank" if self.dims is None else ", ".join("?" if d is None else str(d) for d in self.dims)
        return f"{self.name}  {self.dtype}  [{dims}]"


class ModelFile(Record):
    path: str
    digest: str
    """Of the file and its external data."""
    external: list[str] = []
    """Files of weights, relative to the model's folder."""
    inputs: list[Input] = []
    opset: int = 0
    precisions: list[str] = []
    """What the file itself holds beyond FP32: fp16, bf16, int8, fp8."""


class Plugin(Record):
    target: str
    path: str
    digest: str
    from_flag: bool = False
    """A list may name targets that a run does not have; a flag may not."""


class Sizes(Record):
    """What one input is built for, and run with."""

    shapes: Range
    values: Range | None = None
    batched: bool = False
    """Whether the first axis is a dynamic batch."""


class Model(Record):
    name: str
    file: ModelFile
    source: str
    """What to give to -m to get this model again."""
    target_files: dict[str, ModelFile] = {}
    plugins: list[Plugin] = []
    sizes: dict[str, Sizes] = {}
    notes: list[str] = []

    def files(self) -> list[ModelFile]:
        return [self.file, *self.target_files.values()]

    def everything(self) -> list[ModelFile | Plugin]:
        return [*self.files(), *self.plugins]

    def content(self) -> object:
        """Everything that decides what is built, wherever the files are."""
        return [[file.digest for file in self.files()], [plugin.digest for plugin in self.plugins], self.sizes]

    def sizes_at(self, batch: int | None) -> dict[str, Sizes]:
        def resized(sizes: Sizes) -> Sizes:
            if batch is None or not sizes.batched:
                return sizes
            return sizes.but(shapes=tuple([batch, *shape[1:]] for shape in sizes.shapes))

        return {name: resized(sizes) for name, sizes in self.sizes.items()}

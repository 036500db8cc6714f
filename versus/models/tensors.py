"""The records of an ONNX model's inputs and outputs, with what its graph tells about each of them."""

import re

from versus.base.record import Record
from versus.models.value_sources import ValueSource

Dimension = int | str | None
"""One axis of a declared shape: a fixed size, the name of a dynamic size, or None for an unnamed dynamic size."""
NOT_A_TENSOR = "not a tensor"
"""The type of an input that is a sequence or a map."""


class Input(Record):
    """One input of an ONNX model, and what the graph tells about the values that it takes."""

    name: str
    dtype: str
    dims: list[Dimension] | None
    """The input's declared shape. It is None if the file does not even give the rank."""
    is_shape_tensor: bool = False
    index_limit: int | None = None
    """The number of rows in the smallest table that the input indexes, as token ids do."""
    picks_a_branch: bool = False
    """Whether the input's values decide which branch of an If runs."""
    telling_values: list[float] = []
    """Values worth feeding to the input: some on both sides of each constant that the graph compares it with."""

    @property
    def can_be_fed(self) -> bool:
        return self.dtype != NOT_A_TENSOR

    @property
    def has_fixed_shape(self) -> bool:
        return self.dims is not None and all(isinstance(size, int) for size in self.dims)

    @property
    def could_be_shape_tensor(self) -> bool:
        if self.dims is None or len(self.dims) > 1 or self.dtype not in ("int32", "int64"):
            return False
        return all(isinstance(size, int) and size <= 64 for size in self.dims)

    @property
    def element_bytes(self) -> int:
        bits = re.search(r"\d+", self.dtype)
        return max(1, int(bits[0]) // 8) if bits else 1

    def describe(self) -> str:
        """The input's name, type and shape as one line for a message, such as `image  float32  [batch, 3, ?, ?]`."""
        if self.dims is None:
            return f"{self.name}  {self.dtype}  [unknown rank]"
        dims = ", ".join("?" if dim is None else str(dim) for dim in self.dims)
        return f"{self.name}  {self.dtype}  [{dims}]"


class Output(Record):
    """One output of an ONNX model, and what the graph tells about how rounding can change it."""

    name: str
    is_selected: bool = False
    """Whether the output depends on a selection, such as a top-k, whose result a near tie can change."""
    keeps_its_order: bool = False
    """Whether the only selections before the output are ArgMax or ArgMin, which leave each row in its place."""
    is_fed_back: bool = False
    """Whether the output comes from a loop that feeds a selection back, as in a decoder. One tie changes the rest."""
    is_random: bool = False
    is_fixed: bool = False
    """Whether the output depends only on the shapes of the inputs, and not on their values."""
    sources: list[ValueSource] = []
    """The ways in which the graph makes the output's values. Run folders of format 3 or older did not record any."""

    @property
    def is_a_list(self) -> bool:
        """Whether a selection, such as a top-k, chooses the output's rows and their order."""
        return self.is_selected and not self.keeps_its_order

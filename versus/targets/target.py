"""A target is one version under test: a release of TensorRT, TensorRT-RTX or ONNX Runtime, and where it comes from."""

import re
from functools import lru_cache

from versus.base.record import Record, TextEnum

Version = tuple[int, ...]
VERSION_KEY = re.compile(r"(rtx|ort)?-?([0-9.]*?)(\.x)?")
"""Matches a key that selects targets by product, by version prefix, or by both: `rtx`, `10`, `rtx-1.7`."""


@lru_cache(maxsize=1024)
def numbers(version: str) -> Version:
    """The leading numbers of a version, so that 10.10 sorts after 10.9 and `.post1` is ignored."""
    match = re.match(r"[0-9]{1,9}(\.[0-9]{1,9})*", version)
    if not match:
        return ()
    return tuple(map(int, match[0].split(".")))


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


class Product(TextEnum):
    TENSORRT = "tensorrt"
    RTX = "rtx"
    ORT = "ort"

    @property
    def full_name(self) -> str:
        return {Product.TENSORRT: "TensorRT", Product.RTX: "TensorRT-RTX", Product.ORT: "ONNX Runtime"}[self]

    @property
    def package(self) -> str:
        return {Product.TENSORRT: "tensorrt", Product.RTX: "tensorrt-rtx", Product.ORT: "onnxruntime"}[self]

    @property
    def module(self) -> str:
        """The name by which Python imports the product."""
        return self.package.replace("-", "_")

    @property
    def makes_engines(self) -> bool:
        """Whether the product builds an engine and runs it on a GPU. ONNX Runtime opens a CPU session instead."""
        return self is not Product.ORT


class Origin(TextEnum):
    """Where a target's libraries come from."""

    IMAGE = "image"
    SIF = "sif"
    """A container image in a `.sif` file, as Apptainer makes them."""
    WHEEL = "wheel"
    PYTHON = "python"


class Target(Record):
    """One version under test, and the image, wheel or interpreter that provides it."""

    id: str
    asked: str
    """The target's name as the user typed it."""
    origin: Origin
    source: str
    """The name or path of the image, the pip requirement, or the path of the interpreter."""
    product: Product | None = None
    version: str | None = None
    """The version that the name implies. Only probing the installed library tells which is really there."""
    driver: str | None = None
    """The version of the NVIDIA driver that the image was built for."""

    varies: str | None = None
    """The id of the target that this one was copied from, if --vs added it with other settings or another file."""

    def key_beside(self, other: "Target") -> str:
        """A key for a review file that selects this target and not `other`.

        A release number is preferred to the target's id, since it is portable.
        """
        release = dotted(numbers(self.version or "")[:2])
        if self.product is not Product.TENSORRT:
            release = f"{self.product}-{release}"
        if VERSION_KEY.fullmatch(self.id) or other.is_called(release):
            return self.id
        return release

    def is_called(self, key: str) -> bool:
        """Whether a target key of a model list (`*`, `8.5`, `11`, `rtx`, `rtx-1.7`) means this target."""
        if key in ("*", self.id, self.asked, self.varies):
            return True
        match = VERSION_KEY.fullmatch(key.lower())
        if not match or self.product != (match[1] or Product.TENSORRT):
            return False
        wanted = numbers(match[2])
        return bool(match[1] or wanted) and numbers(self.version or "")[: len(wanted)] == wanted

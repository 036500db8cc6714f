"""A target: one version to test."""

import re
from typing import Literal

from versus.record import Record

Engine = Literal["tensorrt", "rtx", "ort"]
ENGINE_NAMES: dict[str, str] = {"tensorrt": "TensorRT", "rtx": "TensorRT-RTX", "ort": "ONNX Runtime"}
Version = tuple[int, ...]


def numbers(version: str) -> Version:
    """The leading numbers of a version, so that 10.10 sorts after 10.9 and `.post1` is ignored."""
    match = re.match(r"[0-9]{1,9}(\.[0-9]{1,9})*", version)
    return tuple(map(int, match[0].split("."))) if match else ()


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


class Target(Record):
    id: str
    asked: str
    kind: Literal["image", "wheel", "python"]
    source: str
    """The image, the pip requirement or the interpreter."""
    engine: Engine | None = None
    version: str | None = None
    """What is expected. The probe tells what is really there."""
    driver: str | None = None
    """The driver that the image was built for."""
    remark: str = ""

    @property
    def reading(self) -> str:
        """How the name was read."""
        what = f"{ENGINE_NAMES[self.engine]} {self.version or ''}".strip() if self.engine else "whatever TensorRT is"
        where = {"image": "in the image", "wheel": "from the wheel", "python": "installed for"}[self.kind]
        return f"{what} {where} {self.source}" + (f" ({self.remark})" if self.remark else "")

    def is_called(self, name: str) -> bool:
        """Whether a per-target key of a model list (`*`, `8.5`, `11`, `rtx`, `rtx-1.7`) means this target."""
        if name in ("*", self.id, self.asked):
            return True
        match = re.fullmatch(r"(rtx|ort)?-?([0-9.]*?)(\.x)?", name.lower())
        if not match or self.engine != (match[1] or "tensorrt"):
            return False
        wanted = numbers(match[2])
        return bool(match[1] or wanted) and numbers(self.version or "")[: len(wanted)] == wanted
